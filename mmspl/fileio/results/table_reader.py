"""Parsing of detections in a table with the columns video, start, end, label and score."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mmspl.errors import InputError
from mmspl.fileio.annotations.columns import Column, find_header, resolve_columns, split_unit
from mmspl.fileio.annotations.name_column import NameColumn
from mmspl.fileio.names import clean_text
from mmspl.fileio.results.coverage_columns import parse_coverage_columns
from mmspl.fileio.results.results import Results
from mmspl.fileio.results.validation import parse_sources, unify_label_spellings, validate_results
from mmspl.fileio.tables import Table, parse_number, unescape_cell
from mmspl.fileio.times import parse_time_column
from mmspl.formatting import format_names

_REQUIRED_ROLES = ('video', 'start', 'end', 'label')
_SCORE_COLUMN_NAMES = ('score', 'scores', 'confidence', 'conf', 'probability', 'prob')


def has_score_column(table: Table) -> bool:
    """Return whether a table has a header with a score column."""
    header_index = find_header(table, {})
    return header_index is not None and bool(_find_score_columns(table.rows[header_index]))


def parse_results_table(table: Table) -> Results:
    """Return the validated detections of a table. A row with only a video name lists that video."""
    header_index, columns, score_position = _parse_header(table)
    header, body = table.rows[header_index], table.select_body(header_index)
    videos = _parse_names(body.get_column(columns['video'].position))
    row_videos = [videos.names[index] for index in videos.ids.tolist()]
    coverage = parse_coverage_columns(header, body, row_videos)
    value_positions = [columns[role].position for role in ('start', 'end', 'label')]
    is_filled = [
        [bool(cell.strip()) for cell in body.get_column(position)]
        for position in [*value_positions, score_position]
    ]
    detection_rows = np.flatnonzero(np.any(is_filled, axis=0))
    body = body.select_rows(detection_rows.tolist())

    row_errors = body.find_overlong_rows(len(header))
    endpoints = []
    for column in columns['start'], columns['end']:
        unit = column.unit or columns['start'].unit or 'seconds'
        cells = body.get_column(column.position)
        seconds, time_errors = parse_time_column(cells, unit, body.has_decimal_comma)
        endpoints.append(seconds)
        row_errors = time_errors | row_errors  # Each row reports only its first error.
    labels = _parse_names(body.get_column(columns['label'].position))
    results = Results(
        videos=videos.names,
        labels=labels.names,
        video_ids=videos.ids[detection_rows],
        label_ids=labels.ids,
        spans=np.stack(endpoints, axis=1),
        scores=np.array([parse_number(cell) for cell in body.get_column(score_position)], float),
        sources=parse_sources(
            body.get_column(header.index('source')) if 'source' in header else ()
        ),
        **coverage,
    )

    def format_location(row: int) -> str:
        return f'{table.source}:{body.line_numbers[row]}'

    validate_results(results, table.source, format_location, row_errors)
    return unify_label_spellings(results)


def _parse_header(table: Table) -> tuple[int, dict[str, Column], int]:
    """Return the header's row index, the columns by role, and the score column's position."""
    header_index = find_header(table, {})
    header = table.rows[header_index or 0] if table.rows else ()
    try:
        columns = resolve_columns(header, None, _REQUIRED_ROLES)
    except InputError as error:
        raise InputError.from_diagnostics(
            replace(diagnostic, location=table.source) for diagnostic in error.diagnostics
        ) from None
    score_positions = _find_score_columns(header)
    if (
        header_index is None
        or len(columns) < len(_REQUIRED_ROLES)
        or len(score_positions) != 1
        or columns['start'].unit == 'frames'
    ):
        raise InputError(
            'a results table requires the columns video, start, end (in seconds), label and '
            f'score, but has {format_names(header)}.',
            code='missing_column',
            location=table.source,
        )
    return header_index, columns, score_positions[0]


def _find_score_columns(header: Sequence[str]) -> list[int]:
    names = [split_unit(cell)[0] for cell in header]
    return [position for position, name in enumerate(names) if name in _SCORE_COLUMN_NAMES]


def _parse_names(cells: list[str]) -> NameColumn:
    column = NameColumn.from_names(cells)
    return column.map_names(lambda cell: clean_text(unescape_cell(cell.strip())))

"""Recognition of tables with a row for each frame, and of their columns."""

import math
from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mmspl.errors import InputError
from mmspl.fileio.names import clean_text, normalize_text
from mmspl.fileio.tables import HEADER_SEARCH_ROWS, Table, is_numeric, parse_number, unescape_cell
from mmspl.fileio.times import parse_time_column

from .columns import Column, find_header, resolve_columns
from .options import ReadOptions

GROUP_ROLES = ('video', 'annotator', 'subject')
BACKGROUND_LABELS = frozenset(
    ('', '-', 'background', 'other', 'none', 'nothing', 'no behavior', 'no behaviour', 'na', 'nan')
)

_INDEX_NAMES = ('', 'unnamed: 0', 'index')
_WORD_VALUES = {'': 0.0, 'false': 0.0, 'true': 1.0}
# BORIS writes the number of point events in a row.
MAX_INDICATOR_COUNT = 9

_MIN_ROW_COUNT = 20
_DETECTION_ROW_COUNT = 5000
# Nobody clicks this fast and regularly, so such a table may omit its background rows.
_MAX_FINE_STEP_SECONDS = 0.11
_MAX_STEP_SECONDS = 1.0
_MAX_STEP_FRAMES = 30


class FrameLayout(NamedTuple):
    """The layout of a per-frame table.

    Attributes:
        header: The header's cells.
        body: The rows below it.
        columns: The time as ``start``, and any ``fps``, ``video``, ``annotator`` and ``subject``.
        label_columns: The columns whose cells are class names.
        indicator_columns: The 0/1 columns, whose headers are class names.
    """

    header: tuple[str, ...]
    body: Table
    columns: dict[str, Column]
    label_columns: list[Column]
    indicator_columns: list[Column]


def find_frame_layout(table: Table, options: ReadOptions) -> FrameLayout | None:
    """Return the layout of a table whose rows are frames, or None if they are events.

    Args:
        table: A file or sheet.
        options: The reading options. ``rows`` overrides the detection.
    """
    is_forced = options.rows == 'frames'
    if options.rows == 'events' or not (is_forced or len(table.rows) > _MIN_ROW_COUNT):
        return None
    table = _add_frame_column(table)
    header_index = find_header(table, options.columns)
    if header_index is None:
        return None
    header = table.rows[header_index]
    first_rows = table.select_rows(range(min(len(table.rows), header_index + _DETECTION_ROW_COUNT)))
    try:
        sample = _classify_columns(header, first_rows.select_body(header_index), options)
        if sample is None or not (is_forced or _has_frame_rows(sample, options)):
            return None
        return _classify_columns(header, table.select_body(header_index), options)
    except InputError:
        return None  # The reader of plain tables reports it.


def parse_indicator(cell: str) -> float | None:
    """Return the finite number in a cell, 0 for an empty one, or None for any other text."""
    text = normalize_text(cell)
    value = _WORD_VALUES.get(text, parse_number(text))
    return value if value is not None and math.isfinite(value) else None


def _add_frame_column(table: Table) -> Table:
    """Return the table with a ``frame`` column, if its rows have only an unnamed index or none."""
    if find_header(table, {}) is not None:
        return table
    for index, row in enumerate(table.rows[:HEADER_SEARCH_ROWS]):
        if len(row) < 2 or any(map(is_numeric, row)):
            continue
        body = table.select_rows(range(index + 1, min(index + _MIN_ROW_COUNT, len(table.rows))))
        for position, name in enumerate(row):
            numbers = set(map(parse_number, body.get_column(position)))
            if normalize_text(name) in _INDEX_NAMES and len(numbers - {None}) > 2:
                header = (*row[:position], 'frame', *row[position + 1 :])
                return replace(table, rows=[*table.rows[:index], header, *table.rows[index + 1 :]])
        if all(_is_binary(body.get_column(position)) for position in range(len(row))):
            frames = [(str(frame), *cells) for frame, cells in enumerate(table.rows[index + 1 :])]
            return replace(table, rows=[*table.rows[:index], ('frame', *row), *frames])
    return table


def _find_numbers(cells: list[str]) -> set[float] | None:
    """Return the distinct values of a column, or None if most of its filled cells are text."""
    counts = Counter(cell for cell in cells if cell.strip())
    values = {cell: parse_indicator(cell) for cell in counts}
    text_count = sum(count for cell, count in counts.items() if values[cell] is None)
    if 2 * text_count >= counts.total():
        return None
    return {value for value in values.values() if value is not None}


def _is_binary(cells: list[str]) -> bool:
    numbers = _find_numbers(cells)
    return numbers is not None and numbers <= {-1, 0, 1}


def _classify_columns(
    header: tuple[str, ...], body: Table, options: ReadOptions
) -> FrameLayout | None:
    """Return the columns of a possible per-frame table, or None if it has columns of events."""
    # A class may have the name of a role, such as "stop".
    is_binary = [_is_binary(body.get_column(position)) for position in range(len(header))]
    role_header = ['' if is_binary[position] else name for position, name in enumerate(header)]
    if resolve_columns(role_header, {}, ['start', 'end', 'duration', 'status']):
        return None
    columns = resolve_columns(header, options.columns, ['fps', *GROUP_ROLES])
    columns |= resolve_columns(role_header, options.columns, ['time', 'label'])
    if 'time' not in columns:
        return None
    columns['start'] = columns.pop('time')
    if label_column := columns.pop('label', None):
        return FrameLayout(header, body, columns, [label_column], [])

    role_positions = {column.position for column in columns.values()}
    text_columns, numbers_by_column = [], {}
    for position, name in enumerate(header):
        if position not in role_positions and name.strip():
            column = Column(position, clean_text(unescape_cell(name)))
            numbers = _find_numbers(body.get_column(position))
            if numbers is None:
                text_columns.append(column)
            else:
                numbers_by_column[column] = numbers
    if indicator_columns := _select_indicator_columns(numbers_by_column):
        return FrameLayout(header, body, columns, [], indicator_columns)
    return FrameLayout(header, body, columns, text_columns, []) if text_columns else None


def _select_indicator_columns(numbers_by_column: dict[Column, set[float]]) -> list[Column]:
    has_measurements = any(
        len(numbers) > MAX_INDICATOR_COUNT + 1 or any(number % 1 for number in numbers)
        for numbers in numbers_by_column.values()
    )
    if not has_measurements:
        return list(numbers_by_column)
    # Among measurements, as SimBA writes them, a class is binary and not constantly 1.
    return [
        column
        for column, numbers in numbers_by_column.items()
        if numbers <= {-1, 0, 1} and numbers != {1}
    ]


def _has_frame_rows(layout: FrameLayout, options: ReadOptions) -> bool:
    """Return whether the times lie on a grid, with classes that persist from row to row."""
    body, time_column = layout.body, layout.columns['start']
    unit = time_column.unit or options.unit or 'seconds'
    times, _ = parse_time_column(
        body.get_column(time_column.position), unit, body.has_decimal_comma
    )
    steps = np.diff(times)
    steps = steps[steps > 0]  # The time restarts with each video.
    if len(steps) < _MIN_ROW_COUNT - 1:
        return False
    step = np.median(steps)
    regular_fraction = np.mean(np.abs(steps - step) <= 0.4 * step)
    label_cells = [body.get_column(column.position) for column in layout.label_columns]
    if not label_cells:
        return bool(regular_fraction >= 0.9)

    labels = np.array(label_cells)
    persists = np.mean((labels[:, 1:] == labels[:, :-1]).all(axis=0)) >= 0.5
    if step <= (1 if unit == 'frames' else _MAX_FINE_STEP_SECONDS):
        return bool(persists and regular_fraction >= 0.7)
    # A coarse grid may be regular points, unless it is exact, complete and has several labels.
    max_step = _MAX_STEP_FRAMES if unit == 'frames' else _MAX_STEP_SECONDS
    is_complete = np.nanmin(times) <= step and np.allclose(steps, step, rtol=0.02)
    has_background = bool(BACKGROUND_LABELS & set(map(normalize_text, np.unique(labels))))
    is_dense = has_background or (step <= max_step and len(np.unique(labels)) > 1)
    return bool(persists and is_complete and is_dense)

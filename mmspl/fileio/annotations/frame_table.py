"""Reader of tables with a row for each frame, in which each run of a class is an interval.

BORIS, DeepEthogram, SimBA and Solomon Coder write such tables.
"""

from pathlib import Path

import numpy as np

from mmspl.errors import MAX_DISPLAYED_DIAGNOSTICS, InputError
from mmspl.fileio.names import normalize_label
from mmspl.fileio.tables import unescape_cell
from mmspl.formatting import format_names
from mmspl.structures.array_types import BoolArray, FloatArray, IntArray

from .columns import Column
from .frame_layout import (
    BACKGROUND_LABELS,
    GROUP_ROLES,
    MAX_INDICATOR_COUNT,
    FrameLayout,
    parse_indicator,
)
from .records import NO_FPS, Records
from .time_columns import read_time_columns

# Rows further apart than this many steps have a gap between them.
_MAX_GAP_STEPS = 1.75


def read(layout: FrameLayout, records: Records) -> None:
    """Read each run of a class as an interval; or, as reviewed ranges, the time that rows cover.

    Args:
        layout: The result of ``find_frame_layout``.
        records: Receives the events and errors.
    """
    body = layout.body
    error_count = len(records.errors)
    records.mark_used('rows', *(f'columns={role}' for role in records.options.columns))
    groups = _read_groups(layout, records)
    for index, diagnostic in body.find_overlong_rows(len(layout.header)).items():
        records.report_diagnostic(body.line_numbers[index], diagnostic)
    times = read_time_columns(body, layout.columns, groups['video'], [], records)
    masks = _read_class_masks(layout, records)
    if len(records.errors) > error_count or not body.rows:
        return
    if records.kind == 'ranges':
        masks = {'reviewed': np.ones(len(body.rows), dtype=bool)}

    rows_by_group: dict[tuple[str, ...], list[int]] = {}
    for row, key in enumerate(zip(*groups.values(), strict=True)):
        rows_by_group.setdefault(key, []).append(row)
    starts = np.array(times['start'])
    for key, row_list in rows_by_group.items():
        rows = np.array(row_list)[np.argsort(starts[row_list], kind='stable')]
        group = dict(zip(groups, key, strict=True))
        _add_runs(layout, rows, starts[rows], times['fps'][rows[0]], masks, group, records)
    class_names = format_names(masks) or 'a class'
    records.notes.append(
        f'{body.source}: read its rows as frames, and each run of {class_names} as an interval. '
        'If each row is an event, use `rows=events`.'
    )


def _read_groups(layout: FrameLayout, records: Records) -> dict[str, list[str]]:
    """Return each row's video, and its annotator and subject if the table has those."""
    body = layout.body
    groups = {
        role: list(map(unescape_cell, body.get_column(layout.columns[role].position)))
        for role in GROUP_ROLES
        if role in layout.columns
    }
    if 'video' not in groups:
        # DeepEthogram names the file VIDEO_labels.csv.
        default_name = body.sheet or Path(body.source).stem.removesuffix('_labels')
        video = records.add_implicit_video(default_name, 'has no video column')
        groups['video'] = [video] * len(body.rows)
    return groups


def _read_class_masks(layout: FrameLayout, records: Records) -> dict[str, BoolArray]:
    """Return the (N,) rows in which each class occurs, without the background."""
    masks: dict[str, BoolArray] = {}
    spellings: dict[str, str] = {}
    for column in layout.label_columns + layout.indicator_columns:
        cells, cell_ids, counts = np.unique(
            layout.body.get_column(column.position), return_inverse=True, return_counts=True
        )
        for cell_id in np.argsort(-counts, kind='stable'):
            if len(records.errors) > MAX_DISPLAYED_DIAGNOSTICS:
                return {}
            mask = cell_ids == cell_id
            with records.reading(layout.body.line_numbers[mask.argmax()]):
                label = _parse_label(str(cells[cell_id]), column, column in layout.label_columns)
                if normalize_label(label) not in BACKGROUND_LABELS:
                    # A run continues across spellings. Single letters differ by case.
                    key = normalize_label(label) if len(label) > 1 else label
                    label = spellings.setdefault(key, label)
                    masks[label] = masks.get(label, False) | mask
    return masks


def _parse_label(cell: str, column: Column, is_label_column: bool) -> str:
    """Return the class that a cell stands for, or an empty string."""
    value = parse_indicator(cell)
    if value == -1:
        raise InputError(
            'this frame is unlabeled (-1), and would be read as background. Finish labeling the '
            'video; in DeepEthogram, finalize its labels.',
            code='unlabeled_frames',
        )
    if is_label_column:
        return unescape_cell(cell).strip()
    if value is None or not 0 <= value <= MAX_INDICATOR_COUNT:
        raise InputError(
            f'{column.name!r} is {cell!r:.60}, which is neither 0 nor 1.', code='invalid_indicator'
        )
    return column.name if value else ''


def _add_runs(
    layout: FrameLayout,
    rows: IntArray,
    starts: FloatArray,
    fps: float,
    masks: dict[str, BoolArray],
    group: dict[str, str],
    records: Records,
) -> None:
    """Add the runs of one video, whose ``rows`` are in the order of their ``starts``."""
    line_numbers = layout.body.line_numbers
    steps = np.diff(starts)
    if not (len(steps) and steps.all()):
        records.report_error(
            line_numbers[rows[steps.argmin() + 1 if len(steps) else 0]],
            'a table of frames needs two or more rows for each video, each with a different '
            'time. If it joins several videos, add a video column.',
            code='repeated_frame',
        )
        return
    is_contiguous = steps <= _MAX_GAP_STEPS * np.median(steps)
    # The mean step is exact even if the times are rounded.
    ends = starts + steps[is_contiguous].mean()
    ends[:-1][is_contiguous] = starts[1:][is_contiguous]
    for label, table_mask in masks.items():
        mask = table_mask[rows]
        continues = mask[:-1] & mask[1:] & is_contiguous
        first_indices = np.flatnonzero(mask & ~np.r_[False, continues])
        last_indices = np.flatnonzero(mask & ~np.r_[continues, False])
        for first, last in zip(first_indices, last_indices, strict=True):
            position = line_numbers[rows[first]]
            records.add(
                position, label=label, start=starts[first], end=ends[last], fps=fps, **group
            )

    duration = None
    if is_contiguous.all() and starts[0] <= steps[0]:
        frame_rate = records.fps_lookup(group['video']) if np.isnan(fps) else fps
        if frame_rate is not None:
            duration = ends[-1] if frame_rate == NO_FPS else ends[-1] / frame_rate
    records.add_video(group['video'], duration)

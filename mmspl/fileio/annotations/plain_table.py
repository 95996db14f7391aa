"""Reader of plain tables, including the point files of SF-Net, LACP and HR-Pro."""

from pathlib import Path
from typing import Any

from mmspl.fileio.names import clean_text, normalize_text
from mmspl.fileio.tables import Table, unescape_cell
from mmspl.fileio.times import parse_time_column

from .columns import Column
from .records import WHOLE_FILE, Records
from .state_rows import has_state_statuses, pair_state_rows
from .table_layout import find_layout
from .time_columns import read_time_columns

_NAME_ROLES = ('video', 'label', 'annotator', 'subject')


def read(table: Table, records: Records) -> None:
    """Read one event from each row, or from each pair of start and stop rows.

    Args:
        table: A file or sheet.
        records: Receives the events and errors.
    """
    layout = find_layout(table, records)
    if layout is None:
        return
    columns, body = layout
    events: dict[str, list[Any]] = {'position': body.line_numbers}
    for role in _NAME_ROLES:
        if role in columns:
            cells = body.get_column(columns[role].position)
            names = {cell: unescape_cell(cell) for cell in set(cells)}
            events[role] = [names[cell] for cell in cells]
    if 'video' not in columns:
        default_name = table.sheet or Path(table.source).stem
        video = records.add_implicit_video(default_name, 'has no video column')
        events['video'] = [video] * len(body.rows)

    videos = events['video']
    if 'subset' in columns:
        _read_subsets(body, columns['subset'], videos, records)
    if 'video_duration' in columns:
        _read_video_durations(body, columns['video_duration'], videos, records)
    statuses = body.get_column(columns['status'].position) if 'status' in columns else []
    has_state_rows = has_state_statuses(statuses)
    with records.reading(WHOLE_FILE):
        events |= read_time_columns(body, columns, videos, events.get('label', []), records)
        if has_state_rows:
            events = pair_state_rows(events, statuses, records)
        records.add_columns(**events)


def _read_subsets(body: Table, column: Column, videos: list[str], records: Records) -> None:
    cells = body.get_column(column.position)
    for video, cell in dict.fromkeys(zip(videos, cells, strict=True)):
        subset = clean_text(cell)
        if not subset:
            continue
        first_subset = records.subsets.setdefault(video, subset)
        if normalize_text(first_subset) != normalize_text(subset):
            records.report_error(
                WHOLE_FILE,
                f'{video!r} is in two subsets, {first_subset!r} and {subset!r}.',
                code='conflicting_subsets',
            )


def _read_video_durations(body: Table, column: Column, videos: list[str], records: Records) -> None:
    if column.unit == 'frames':
        return
    durations, errors = parse_time_column(
        body.get_column(column.position), column.unit or 'seconds', body.has_decimal_comma
    )
    records.skipped_counts['invalid video durations'] += len(errors)
    # If the events have another unit, a duration without a unit is ambiguous.
    if column.unit or records.options.unit in (None, 'seconds'):
        for video, duration in zip(videos, durations.tolist(), strict=True):
            if duration > 0:
                records.durations[video] = duration

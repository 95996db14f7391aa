"""Parsing of a plain table's times: in any unit, as timecodes, or split over several columns."""

import re
from itertools import zip_longest

import numpy as np

from mmspl.errors import Diagnostic, InputError
from mmspl.fileio.names import normalize_text
from mmspl.fileio.per_video import parse_positive_number
from mmspl.fileio.tables import Table
from mmspl.fileio.times import (
    MISSING_TIME_ERROR,
    TIMECODE_PATTERN,
    TimeParseError,
    parse_time_column,
    parse_timecode,
)
from mmspl.formatting import format_names
from mmspl.structures.array_types import FloatArray

from .columns import Column
from .records import NEGATIVE_PREFIX_PATTERN, NO_END, NO_FPS, UNKNOWN_FPS, Records

# Diagnostics without a location, by row index.
RowErrors = dict[int, Diagnostic]

_INTERVAL_ROLES: tuple[str, ...] = ('start', 'end', 'duration')
_SECONDS_PER_UNIT = {'hours': 3600, 'minutes': 60, 'seconds': 1, 'ms': 0.001}
_FRAME_TOLERANCE = 1e-3


def read_time_columns(
    body: Table, columns: dict[str, Column], videos: list[str], labels: list[str], records: Records
) -> dict[str, list[float]]:
    """Return the ``start``, ``end`` and ``fps`` of each row. An invalid row's start is NaN.

    Args:
        body: The N event rows.
        columns: The column of each role.
        videos: (N,) video names.
        labels: (N,) labels; empty if the table has none.
        records: Provides the options, and receives the errors of single rows.

    Raises:
        InputError: If the unit or the frame rate of the whole table is unclear.
    """
    if 'time' not in columns:
        times = _parse_row_times(body, columns, videos, records)
    else:
        point_rows, interval_rows = _partition_rows(body, columns, labels, records)
        point_columns = {'start': columns['time']}
        if 'fps' in columns:
            point_columns['fps'] = columns['fps']
        times = np.empty((3, len(body.rows)))
        for rows, row_columns in (point_rows, point_columns), (interval_rows, columns):
            if rows:
                row_videos = [videos[row] for row in rows]
                table = body.select_rows(rows)
                times[:, rows] = _parse_row_times(table, row_columns, row_videos, records)
    starts, ends, frame_rates = times.tolist()
    return {'start': starts, 'end': ends, 'fps': frame_rates}


def _partition_rows(
    body: Table, columns: dict[str, Column], labels: list[str], records: Records
) -> tuple[list[int], list[int]]:
    """Return the rows to read from the ``time`` column, and those to read as intervals."""
    time_cells = body.get_column(columns['time'].position)
    start_cells = body.get_column(columns['start'].position)
    # The boundaries in a point's row are ignored unless intervals are requested.
    prefers_intervals = records.kind != 'points' or records.options.intervals == 'keep'
    point_rows, interval_rows = [], []
    cells = zip_longest(time_cells, start_cells, labels, fillvalue='')
    for row, (time, start, label) in enumerate(cells):
        if start.strip() and (
            prefers_intervals or not time.strip() or NEGATIVE_PREFIX_PATTERN.match(label)
        ):
            interval_rows.append(row)
        else:
            point_rows.append(row)
    return point_rows, interval_rows


def _parse_row_times(
    body: Table, columns: dict[str, Column], videos: list[str], records: Records
) -> FloatArray:
    """Return the (3, N) starts, ends and frame rates, in the conventions of ``Records``."""
    time_columns = {role: columns[role] for role in _INTERVAL_ROLES if role in columns}
    unit = _resolve_unit(body, time_columns, records)
    fps_cells = body.get_column(columns['fps'].position) if 'fps' in columns else [''] * len(videos)
    fps_by_cell = {cell: parse_positive_number(cell) for cell in set(fps_cells)}
    row_fps = [fps_by_cell[cell] for cell in fps_cells]

    times = {'end': np.full(len(videos), NO_END)}
    for role, column in time_columns.items():
        cells = body.get_column(column.position)
        if column.components:
            override_role = role if len(time_columns) > 1 else 'time'
            values, errors = _sum_component_columns(body, column.components, override_role)
        else:
            values, errors = parse_time_column(cells, column.unit or unit, body.has_decimal_comma)
        if unit == 'frames':
            errors |= _find_fractional_frames(cells, values)
        elif timecodes := _find_timecodes(cells, errors):
            video_fps = {video: records.fps_lookup(video) for video in set(videos)}
            frame_rates = {row: row_fps[row] or video_fps[videos[row]] for row in timecodes}
            _convert_timecodes(timecodes, frame_rates, role, values, errors, records)
        if role == 'start':
            for row in np.flatnonzero(np.isnan(values)).tolist():
                errors.setdefault(row, MISSING_TIME_ERROR)
        for row in sorted(errors):
            records.report_diagnostic(body.line_numbers[row], errors[row])
        times[role] = values
        times['start'][list(errors)] = np.nan

    starts = times['start']
    ends = starts + times['duration'] if 'duration' in times else times['end']
    if unit != 'frames':
        return np.stack([starts, ends, np.full_like(starts, NO_FPS)])

    first_frame = records.options.first_frame
    if isinstance(first_frame, str):  # A timecode does not apply to frame numbers.
        first_frame = 0
    if first_frame:
        records.mark_used('first_frame')
    invalid_count = sum(bool(cell.strip()) and not fps_by_cell[cell] for cell in fps_cells)
    records.skipped_counts['invalid frame rates'] += invalid_count
    return np.stack(
        [starts - first_frame, ends - first_frame, [fps or UNKNOWN_FPS for fps in row_fps]]
    )


def _resolve_unit(body: Table, time_columns: dict[str, Column], records: Records) -> str:
    """Return the unit of plain numbers: from the header, else the option, else the default."""
    options = records.options
    start_column = time_columns['start']
    header_unit = next((column.unit for column in time_columns.values() if column.unit), None)
    if header_unit and header_unit != 'clock':
        unit = header_unit
    elif options.unit:
        unit = options.unit
    elif normalize_text(start_column.name) == 'point':  # LACP's and HR-Pro's frame number.
        unit = 'frames'
    else:
        unit = 'seconds'

    is_frames = unit == 'frames'
    if any(((column.unit or unit) == 'frames') != is_frames for column in time_columns.values()):
        raise InputError(
            'the start and the end must both be frames, or both be times.',
            code='time_unit_mismatch',
        )
    records.mark_used('unit')
    if header_unit and options.unit not in (None, unit):
        records.notes.append(f"{body.source}: used the header's unit, {header_unit}, not `unit`.")

    is_default_unit = not (header_unit or options.unit or is_frames)
    if options.fps and is_default_unit and body.rows:
        start_cells = body.get_column(start_column.position)
        if all(cell.strip().isdecimal() for cell in start_cells):
            raise InputError(
                'the times are integers and `fps` is set, so they may be frames. Use '
                '`unit=frames` or `unit=seconds`.',
                code='ambiguous_time_unit',
                option='unit',
            )
    return unit


def _find_fractional_frames(cells: list[str], frames: FloatArray) -> RowErrors:
    is_fractional = np.abs(frames - np.round(frames)) > _FRAME_TOLERANCE
    return {
        row: Diagnostic(
            f'{cells[row]} is not an integer frame number. For seconds, use `unit=seconds`.',
            'fractional_frame',
            option='unit',
        )
        for row in np.flatnonzero(is_fractional).tolist()
    }


def _sum_component_columns(
    body: Table, components: tuple[Column, ...], role: str
) -> tuple[FloatArray, RowErrors]:
    """Return the (N,) seconds of a time that is split over columns, and the errors by row."""
    component_values = []
    errors: RowErrors = {}
    for component in components:
        cells = body.get_column(component.position)
        numbers, component_errors = parse_time_column(cells, 'seconds', body.has_decimal_comma)
        component_values.append(numbers)
        errors |= component_errors
    values = np.stack(component_values)
    scales = np.array([[_SECONDS_PER_UNIT[str(component.unit)]] for component in components])

    # Only the last component may be fractional, and each is less than the preceding unit.
    is_invalid = (values[:-1] % 1 > 0) | (values[1:] * scales[1:] >= scales[:-1]) | (values[1:] < 0)
    if is_invalid.any():
        line_number = body.line_numbers[is_invalid.any(axis=0).argmax()]
        raise InputError(
            f'the columns {format_names(component.name for component in components)} look like '
            'the components of one time, but are inconsistent in this row. Fix it or, if one '
            f'column contains the whole time, name that with `columns={role}=NAME`.',
            code='inconsistent_time_components',
            location=f'{body.source}:{line_number}',
            option='columns',
        )

    is_empty = np.isnan(values)
    is_empty_row = is_empty.all(axis=0)
    seconds = np.where(is_empty_row, np.nan, np.nansum(values * scales, axis=0))
    message = f'{components[-1].name!r} is empty. Enter a value, which may be 0.'
    for row in np.flatnonzero(is_empty[-1] & ~is_empty_row).tolist():
        errors.setdefault(row, Diagnostic(message, 'missing_time'))
    return seconds.round(9), errors


def _find_timecodes(cells: list[str], errors: RowErrors) -> dict[int, str]:
    """Return the timecodes among the cells that did not parse as times, by row."""
    texts = {row: cells[row].strip() for row in errors}
    return {row: text for row, text in texts.items() if TIMECODE_PATTERN.fullmatch(text)}


def _convert_timecodes(
    timecodes: dict[int, str],
    frame_rates: dict[int, float | None],
    role: str,
    seconds: FloatArray,
    errors: RowErrors,
    records: Records,
) -> None:
    """Set the ``seconds`` of the rows with timecodes, and update their ``errors``, in place."""
    first_timecode = records.options.first_frame
    if not isinstance(first_timecode, str) or role == 'duration':
        if role == 'start' and not any(re.match(r'0+\D', text) for text in timecodes.values()):
            raise InputError(
                'all timecodes are 01:00:00:00 or later, where video editors start counting. Set '
                "the timecode of a video's first frame, as in `first_frame=01:00:00:00`.",
                code='ambiguous_timecode_origin',
                option='first_frame',
            )
        first_timecode = '00:00:00:00'
    if not any(frame_rates.values()):
        raise InputError(
            'the times are timecodes (hh:mm:ss:ff), which need a frame rate. Use `fps=RATE`, or '
            '`fps=FILE` with the rate of each video.',
            code='missing_frame_rate',
            option='fps',
        )
    records.mark_used('fps')
    if first_timecode == records.options.first_frame:
        records.mark_used('first_frame')

    for row, timecode in timecodes.items():
        fps = frame_rates[row]
        if not fps:
            message = f'{timecode!r} is a timecode, and its video has no frame rate.'
            errors[row] = Diagnostic(message, 'missing_frame_rate', option='fps')
            continue
        # The origin takes the timecode's last separator, so both are drop-frame or neither is.
        origin = first_timecode[:-3] + timecode[-3] + first_timecode[-2:]
        try:
            seconds[row] = parse_timecode(timecode, fps) - parse_timecode(origin, fps)
        except TimeParseError as error:
            errors[row] = error.to_diagnostic(timecode)
        else:
            del errors[row]

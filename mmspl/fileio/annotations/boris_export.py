"""Reader of BORIS's tabular and aggregated exports, from before and since version 8."""

import math
import re
from collections import defaultdict
from typing import Any

from mmspl.errors import InputError
from mmspl.fileio.names import clean_text, normalize_text
from mmspl.fileio.per_video import PerVideoLookup, parse_positive_number
from mmspl.fileio.tables import HEADER_SEARCH_COLUMNS, HEADER_SEARCH_ROWS, Table
from mmspl.fileio.times import MISSING_TIME_ERROR, parse_time_column

from .boris_observation import Observation
from .records import NO_END, Records, time_of

# Cells by normalized column name, and the derived fields "_line" and "_video".
Row = dict[str, Any]
# The values of the "key, value" rows above an old export's header, by normalized key.
Preamble = dict[str, list[str]]

_MEDIA_COLUMNS = ('mediafilename', 'mediafilepath', 'mediafile')
# A BORIS header has a column from each of these sets.
_REQUIRED_COLUMNS = (
    {'behavior'},
    {'time', 'start(s)'},
    {'status', 'behaviortype'},
    {*_MEDIA_COLUMNS, 'source'},
)
_OFFSET_KEY = 'timeoffset(s)'
_MISSING_MEDIA_NAMES = ('', 'NA', 'Not found')


def find_header(table: Table) -> int | None:
    """Return the index of the row that is a BORIS header, or None."""
    for index, row in enumerate(table.rows[:HEADER_SEARCH_ROWS]):
        if len(row) >= len(_REQUIRED_COLUMNS):
            keys = set(map(_normalize_key, row[:HEADER_SEARCH_COLUMNS]))
            if all(keys & alternatives for alternatives in _REQUIRED_COLUMNS):
                return index
    return None


def read(table: Table, header_index: int, records: Records) -> None:
    """Read the observations of media files or, if there are none, the live observations.

    Args:
        table: The export.
        header_index: The result of :func:`find_header`.
        records: Receives the events and errors.
    """
    preamble = defaultdict(list)
    for cells in table.rows[:header_index]:
        if len(cells) > 1:
            preamble[_normalize_key(cells[0])].append(cells[1].strip())
    rows_by_observation = defaultdict(list)
    for row in _parse_rows(table, header_index, records):
        name = row.get('observationid') or ''.join(preamble['observationid'])
        rows_by_observation[clean_text(name)].append(row)

    media_observations = {
        name for name, rows in rows_by_observation.items() if any(_list_videos(rows, preamble))
    }
    for name, rows in rows_by_observation.items():
        with records.reading(rows[0]['_line']):
            if name in media_observations or not media_observations:
                _read_events(rows, _build_observation(name, rows, preamble, records), records)
            else:
                records.skipped_counts['rows of observations without a video'] += len(rows)


def _normalize_key(name: str) -> str:
    return normalize_text(name).replace(' ', '')


def _parse_rows(table: Table, header_index: int, records: Records) -> list[Row]:
    """Return the valid rows below the header, with ``time`` and ``stop(s)`` in seconds."""
    header, body = table.rows[header_index], table.select_body(header_index)
    # User-defined variables precede BORIS's columns, so the last column of a name takes priority.
    columns: dict[str, list[Any]] = {
        _normalize_key(name): [cell.strip() for cell in body.get_column(index)]
        for index, name in enumerate(header)
    }
    columns['time'] = columns.get('start(s)', columns.get('time', []))
    media_columns = [columns[key] for key in _MEDIA_COLUMNS if key in columns]
    columns['_video'] = media_columns[0] if media_columns else [''] * len(body.rows)
    columns['_line'] = body.line_numbers

    errors = body.find_overlong_rows(len(header))
    for key in ('time', 'stop(s)'):
        if key not in columns:
            continue
        seconds, parse_errors = parse_time_column(columns[key], has_decimal_comma=True)
        columns[key] = seconds.tolist()
        for index, time in enumerate(columns[key]):
            if math.isnan(time):
                errors.setdefault(index, parse_errors.get(index, MISSING_TIME_ERROR))
    for index in sorted(errors):
        records.report_diagnostic(body.line_numbers[index], errors[index])
    return [
        dict(zip(columns, cells, strict=True))
        for index, cells in enumerate(zip(*columns.values(), strict=True))
        if index not in errors
    ]


def _sort_by_time(rows: list[Row]) -> list[Row]:
    return sorted(rows, key=lambda row: row['time'])


def _list_videos(rows: list[Row], preamble: Preamble) -> list[str]:
    """Return the queue of player 1, or one empty name for a live observation."""
    if match := re.match(r'player #1:([^|]*)', rows[0].get('source', ''), re.IGNORECASE):
        return [video.strip() for video in match[1].split(';')]
    if preamble['player#1']:
        return preamble['player#1']
    # The media column is the fallback, because BORIS fills it without regard to the offset.
    row_videos = dict.fromkeys(row['_video'] for row in _sort_by_time(rows))
    return [video for video in row_videos if video not in _MISSING_MEDIA_NAMES] or ['']


def _build_observation(
    name: str, rows: list[Row], preamble: Preamble, records: Records
) -> Observation:
    videos = _list_videos(rows, preamble)
    offset = _parse_offset(rows, preamble)
    durations = _resolve_durations(name, rows[0], videos, records)
    if len({row.get('source') for row in rows}) > 1:
        raise InputError(
            f'the rows of observation {name!r} differ in their Source.', code='inconsistent_source'
        )
    for video, duration in zip(videos, durations, strict=True):
        records.add_video(video, duration)
    observation = Observation(records, name, videos, durations, offset or 0)
    if offset is None:
        records.notes.append(
            f'{records.source}: this export records neither time offsets nor queued videos without '
            'events. If an observation has either, read the .boris project instead.'
        )
        _validate_row_videos(rows, observation)
    return observation


def _resolve_durations(
    name: str, row: Row, videos: list[str], records: Records
) -> list[float | None]:
    """Return each video's seconds, from the export if it has them all, else from ``durations``."""
    player_1_cell = row.get('mediaduration(s)', '').split('|')[0]
    durations = list(map(parse_positive_number, player_1_cell.split(';')))
    if len(durations) == len(videos) and all(durations):
        return durations
    durations = list(map(PerVideoLookup(records.options.durations, 'duration'), videos))
    total = parse_positive_number(row.get('totallength'))
    if total and all(durations) and abs(sum(filter(None, durations)) - total) > 1:
        raise InputError(
            f'the durations of the videos in observation {name!r} do not sum to its {total:g} s, '
            'so their start times are unknown. Read the .boris project instead.',
            code='inconsistent_durations',
        )
    return durations


def _validate_row_videos(rows: list[Row], observation: Observation) -> None:
    """Validate that each row's time lies in the video that the row names."""
    for row in rows:
        time, video = row['time'], row['_video']
        expected_video = observation.videos[observation.find_video_index(time)]
        if video in observation.videos and video != expected_video:
            raise InputError(
                f'according to the video durations, {time:g} s is not in {video!r}.',
                code='inconsistent_durations',
            )


def _parse_offset(rows: list[Row], preamble: Preamble) -> float | None:
    """Return an observation's time offset in seconds, or None if the export has none."""
    cells = {row[_OFFSET_KEY] for row in rows} if _OFFSET_KEY in rows[0] else preamble[_OFFSET_KEY]
    offsets = {time_of(cell, ',') for cell in sorted(cells)}
    if len(offsets) > 1:
        raise InputError(
            'the rows of one observation differ in their time offset.', code='inconsistent_offset'
        )
    return min(offsets, default=None)


def _read_events(rows: list[Row], observation: Observation, records: Records) -> None:
    status_key = 'behaviortype' if 'behaviortype' in rows[0] else 'status'
    if 'stop(s)' not in rows[0]:
        rows = _sort_by_time(rows)  # Pairing starts with stops needs time order.
    for row in rows:
        line_number = row['_line']
        with records.reading(line_number):
            status = normalize_text(row[status_key])
            subject, label = row.get('subject', ''), row['behavior']
            if status in ('start', 'stop'):
                modifiers = [value for key, value in row.items() if key.startswith('modifier')]
                state_key = (subject, label, *modifiers)
                observation.toggle_state(line_number, state_key, row['time'], status)
            elif status in ('point', 'state'):
                end = row['stop(s)'] if status == 'state' else NO_END
                observation.add_event(line_number, subject, label, row['time'], end)
            else:
                raise InputError(
                    f'{row[status_key]!r} is not POINT, STATE, START or STOP.',
                    code='invalid_status',
                )
    observation.flush_open_states()

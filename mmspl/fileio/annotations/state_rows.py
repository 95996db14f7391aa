"""Tables that have one row for the start of an interval and another for its stop.

Noldus Observer and EthoVision export them.
"""

import math
from collections import defaultdict, deque
from dataclasses import replace
from itertools import compress
from typing import Any

from mmspl.fileio.names import normalize_label
from mmspl.fileio.tables import HEADER_SEARCH_COLUMNS, HEADER_SEARCH_ROWS, Table, is_numeric

from .records import OPEN_END, Records

_START_STATUSES = frozenset(('start', 'state start', 'begin', 'onset'))
_STOP_STATUSES = frozenset(('stop', 'state stop', 'end', 'offset'))
_POINT_STATUSES = frozenset(('', 'point', 'point event', 'state point'))
# The columns of Observer and EthoVision, with their standard names. The first match is used.
_STANDARD_NAMES = {
    'time (s)': ('time relative sf', 'recording time'),
    'time': ('time relative hmsf',),
    'video': ('observation',),
}
_STATUS_NAMES = ('event type', 'event', 'type')
_BEHAVIOR_NAMES = ('behavior', 'behaviour', 'label', 'class', 'action')
_KEY_ROLES = ('video', 'label', 'annotator', 'subject')


def standardize_header(table: Table, records: Records) -> Table:
    """Return the table with standard column names if it has start and stop rows, or else as is.

    Args:
        table: A file or sheet.
        records: Provides the ``columns`` option, whose names and roles are left alone.
    """
    for index, row in enumerate(table.rows[:HEADER_SEARCH_ROWS]):
        names = [normalize_label(cell) for cell in row[:HEADER_SEARCH_COLUMNS]]
        if not set(names) & set(_BEHAVIOR_NAMES) or any(map(is_numeric, names)):
            continue
        body = table.select_body(index)
        for position, name in enumerate(names):
            if name in _STATUS_NAMES and has_state_statuses(body.get_column(position)):
                header = _rename_columns(list(row), names, records)
                header[position] = 'status'
                rows = [*table.rows[:index], tuple(header), *body.rows]
                line_numbers = [*table.line_numbers[: index + 1], *body.line_numbers]
                return replace(table, rows=rows, line_numbers=line_numbers)
    return table


def has_state_statuses(cells: list[str]) -> bool:
    """Return whether a column marks rows as starts and stops."""
    statuses = set(map(normalize_label, set(cells)))
    has_both = statuses & _START_STATUSES and statuses & _STOP_STATUSES
    return bool(has_both or statuses & {'state start', 'state stop'})


def pair_state_rows(
    events: dict[str, list[Any]], statuses: list[str], records: Records
) -> dict[str, list[Any]]:
    """Return the events with each start and stop joined into one interval.

    Args:
        events: One event for each row, as the arguments of ``Records.add_columns``.
        statuses: Each row's status cell.
        records: Receives the errors.
    """
    times, ends = events['start'], list(events['end'])
    key_columns = [events[role] for role in _KEY_ROLES if role in events]
    open_rows: dict[tuple[str, ...], deque[int]] = defaultdict(deque)
    valid_rows = (row for row, time in enumerate(times) if not math.isnan(time))
    for row in sorted(valid_rows, key=times.__getitem__):
        status = normalize_label(statuses[row])
        starts = open_rows[tuple(normalize_label(column[row]) for column in key_columns)]
        if status in _START_STATUSES:
            ends[row] = OPEN_END
            starts.append(row)
        elif status in _STOP_STATUSES and starts:
            ends[starts.popleft()] = times[row]
        elif status in _STOP_STATUSES:
            message = 'this interval stops without a start.'
            records.report_error(events['position'][row], message, code='unopened_interval')
        elif status not in _POINT_STATUSES:
            message = f'{statuses[row]!r} is not a start, a stop or a point.'
            records.report_error(events['position'][row], message, code='unknown_status')
    is_event = [normalize_label(status) not in _STOP_STATUSES for status in statuses]
    return {
        name: list(compress(column, is_event)) for name, column in dict(events, end=ends).items()
    }


def _rename_columns(header: list[str], names: list[str], records: Records) -> list[str]:
    assigned_roles = {*records.options.columns, *names}
    for standard_name, tool_names in _STANDARD_NAMES.items():
        role = standard_name.split()[0]
        matches = [name for name in tool_names if name in names]
        if matches and role not in assigned_roles:
            header[names.index(matches[0])] = standard_name
            assigned_roles.add(role)
    return header

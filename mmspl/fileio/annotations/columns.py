"""Recognition of a table's header, and of the role and unit of each column in it."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from mmspl.errors import Diagnostic, InputError
from mmspl.fileio.names import normalize_text
from mmspl.fileio.tables import HEADER_SEARCH_COLUMNS, HEADER_SEARCH_ROWS, Table, is_numeric
from mmspl.formatting import format_names

# The column names of each role, without spaces and units. Bars separate groups of decreasing
# priority, and two columns from the same group are ambiguous. An empty group stands for a name
# that is only a unit, such as "frame" or "seconds".
_NAMES_BY_ROLE = {
    'video': 'video | videoname videofile videofilename videopath | filename file filepath path '
    'mediafile mediafilename mediafilepath | videoid vid clip clipname clipid recording '
    'recordingid movie media videourl fileid 视频 vidéo vídeo datei fichier archivo '
    '| session sessionid trial sequence',
    'label': 'label | class action behavior behaviour activity event labels labelname classname '
    'actionname actionlabel actionclass classlabel behaviorname behaviourname eventname '
    'eventtype eventlabel activityname activitylabel 标签 类别 行为 动作 verhalten etiqueta '
    '| category annotation tag code gesture phase step '
    '| type labelid classid classindex classidx actionid',
    'time': 'time t point clicktime pointtime videotime timeinvideo eventtime timepoint '
    '时间 zeit temps tiempo | timestamp click timecode position elapsed elapsedtime |',
    'start': 'start starttime timestart tstart begin begintime onset onsettime starttimestamp '
    'from 开始时间 | first',
    'end': 'end endtime timeend tend stop stoptime finish endtimestamp stoptimestamp to '
    '结束时间 | offset offsettime last',
    'duration': 'duration length',
    'annotator': 'annotator annotatorid annotatorname coder coderid rater raterid observer '
    'observerid labeler labeller scorer annotatedby | reviewer user username worker workerid',
    'subject': 'subject subjectid individual animal animalid actor participant participantid',
    'subset': 'subset split',
    'fps': 'fps framerate videofps',
    'video_duration': 'videoduration videolength',
    'status': 'status state behaviortype behaviourtype',
}
TIME_ROLES = ('time', 'start', 'end', 'duration')
NON_TIME_ROLES = tuple(role for role in _NAMES_BY_ROLE if role not in TIME_ROLES)

# A lower rank has priority.
_ROLE_AND_RANK_BY_NAME = {
    name: (role, rank)
    for role, names in _NAMES_BY_ROLE.items()
    for rank, group in enumerate(names.split('|'))
    for name in group.split() or ['']
}
_FRAME_RANK_PENALTY = 10  # Frames need a frame rate, so any other time column has priority.
_CONCLUSIVE_ROLE_COUNT = 3  # A row that names this many roles is the header.

_UNIT_PATTERNS = {
    'clock': r'\b(h+:)?m+(in)?:s+(ec)?(\.\w+|[:;]f+)?(?![:\w])',
    'frames': r'frames?( ?(id|index|idx|number|num|no|nr))?\b|帧',
    'ms': r'\b(ms|msecs?|milli(s|secs?|seconds?))\b',
    'seconds': r'\b(ss?|secs?|seconds?)\b|秒',
    'minutes': r'\b(mins?|minutes?)\b',
}
# The components of a time that is split over several columns, in decreasing size.
_COMPONENT_PATTERNS = {
    'hours': r'\b(hh?|hrs?|hours?)\b',
    'minutes': r'\b(mm?|mins?|minutes?)\b',
    'seconds': _UNIT_PATTERNS['seconds'],
    'ms': _UNIT_PATTERNS['ms'],
}


class Column(NamedTuple):
    """A table column.

    Attributes:
        position: Its 0-based index.
        name: Its header cell; empty if the table has no header.
        unit: The unit that the header cell declares, if any.
        components: If the time is split over columns such as ``h``, ``m`` and ``s``, all of these
            columns, including this one.
    """

    position: int
    name: str = ''
    unit: str | None = None
    components: tuple['Column', ...] = ()


def split_unit(
    cell: str, unit_patterns: Mapping[str, str] = _UNIT_PATTERNS
) -> tuple[str, str | None]:
    """Return a header cell's normalized name and its unit, or None if it has no unit.

    Args:
        cell: For example ``Start time (s)``, which yields ``('starttime', 'seconds')``.
        unit_patterns: A regular expression for each unit, in order of priority.
    """
    text = re.sub(r'(?<=[a-z])(?=[A-Z])', ' ', cell[:100])  # Split camelCase.
    text = normalize_text(text).replace('_', ' ')
    for unit, pattern in unit_patterns.items():
        remainder, match_count = re.subn(rf'(\bin )?({pattern})', '', text, count=1)
        if match_count:
            name = re.sub(r'\W', '', remainder)
            if name != 'rate':  # "Frame rate" is not measured in frames.
                return name, unit
    return re.sub(r'\W', '', text), None


def find_header(table: Table, overrides: Mapping[str, str]) -> int | None:
    """Return the index of the row that names the most roles, or None if no row names a time.

    Args:
        table: The table.
        overrides: Column names by role, from the ``columns`` option.
    """
    best_index, best_role_count = None, 0
    for index, full_row in enumerate(table.rows[:HEADER_SEARCH_ROWS]):
        row = full_row[:HEADER_SEARCH_COLUMNS]
        text_cell_count = sum(not is_numeric(cell) for cell in row)
        # A row with numbers is more likely an event, so it needs more evidence.
        min_role_count = 1 if text_cell_count == len(row) else _CONCLUSIVE_ROLE_COUNT
        if text_cell_count < min_role_count:
            continue
        roles = _find_candidates(row, overrides).keys()
        if roles & {'time', 'start'} and len(roles) >= max(min_role_count, best_role_count + 1):
            best_index, best_role_count = index, len(roles)
        if best_role_count >= _CONCLUSIVE_ROLE_COUNT:
            break
    return best_index


def resolve_columns(
    header: Sequence[str], overrides: Mapping[str, str] | None, roles: Sequence[str]
) -> dict[str, Column]:
    """Return the column of each role that a header has.

    Args:
        header: The header's cells.
        overrides: Column names by role, or None if the ``columns`` option does not apply.
        roles: The roles to look for.

    Raises:
        InputError: Without a location, if an override is not in the header or a role is ambiguous.
    """
    candidates = _find_candidates(header, overrides or {})
    errors = [
        Diagnostic(
            f'there is no column {name!r} for the {role}. The columns are {format_names(header)}.',
            'missing_column',
            option='columns',
        )
        for role, name in (overrides or {}).items()
        if name and role not in candidates
    ]
    columns = {}
    for role in roles:
        if role not in candidates:
            continue
        best_rank = min(rank for rank, _ in candidates[role])
        best_columns = [column for rank, column in candidates[role] if rank == best_rank]
        columns[role] = best_columns[0]
        if len(best_columns) > 1 and role != 'status':
            errors.append(_make_ambiguity_error(role, best_columns, overrides is not None))
    if errors:
        raise InputError.from_diagnostics(errors)
    return columns


def find_time_components(
    header: Sequence[str], overrides: Mapping[str, str]
) -> dict[int, tuple[Column, ...]]:
    """Find the times that are split over several columns, such as ``start_min,start_sec``.

    Args:
        header: The header's cells.
        overrides: Column names by role. These columns are never components.

    Returns:
        The components of each such time in decreasing size, by the position of the column that
        represents the time: its seconds, or else its minutes.
    """
    override_names = {normalize_text(str(name)) for name in overrides.values()}
    columns_by_name: dict[str, dict[str | None, Column]] = defaultdict(dict)
    for position, cell in enumerate(header):
        if normalize_text(cell) not in override_names:
            name, unit = split_unit(cell, _COMPONENT_PATTERNS)
            columns_by_name[name][unit] = Column(position, cell.strip(), unit)
    components_by_position = {}
    for by_unit in columns_by_name.values():
        if 'minutes' not in by_unit:
            by_unit.pop('hours', None)  # Without minutes, "h" is a height.
        components = tuple(by_unit[unit] for unit in _COMPONENT_PATTERNS if unit in by_unit)
        if len(components) > 1:
            representative = by_unit.get('seconds') or by_unit['minutes']
            components_by_position[representative.position] = components
    return components_by_position


def _make_ambiguity_error(role: str, columns: list[Column], can_override: bool) -> Diagnostic:
    names = format_names(column.name for column in columns)
    remedy = f'Select one with `columns={role}=NAME`.' if can_override else 'Rename one.'
    return Diagnostic(
        f'the columns {names} could each be the {role}. {remedy}',
        'ambiguous_column',
        option='columns' if can_override else None,
    )


def _find_candidates(
    header: Sequence[str], overrides: Mapping[str, str]
) -> dict[str, list[tuple[int, Column]]]:
    """Return the ranked candidate columns of each role that has any."""
    candidates: dict[str, list[tuple[int, Column]]] = {}
    override_roles = {normalize_text(str(name)): role for role, name in overrides.items() if name}
    for position, cell in enumerate(header):
        name, unit = split_unit(cell)
        role, rank = _ROLE_AND_RANK_BY_NAME.get(name, ('', 0)) if name or unit else ('', 0)
        if normalize_text(cell) in override_roles:
            role = override_roles[normalize_text(cell)]
        elif role in overrides:
            continue  # The user selected another column for this role, or disabled it.
        elif unit and role not in (*TIME_ROLES, 'video_duration'):
            continue
        if role:
            if unit == 'frames':
                rank += _FRAME_RANK_PENALTY
            candidates.setdefault(role, []).append((rank, Column(position, cell.strip(), unit)))
    return candidates

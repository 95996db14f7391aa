"""The layout of a plain table: the column of each role, and the rows that contain events."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from mmspl.errors import InputError
from mmspl.fileio.names import normalize_text
from mmspl.fileio.tables import Table, is_numeric, unescape_cell
from mmspl.fileio.totals import TOTAL_PATTERN
from mmspl.formatting import format_names

from .columns import NON_TIME_ROLES, Column, find_header, find_time_components, resolve_columns
from .headerless import infer_columns
from .records import Records

_HEADER_REMEDY = (
    'Start the table with a header such as video,time,label or video,start,end,label, or name '
    'its columns, as in `columns=time=NAME`.'
)


class TableLayout(NamedTuple):
    """The result of analyzing a table.

    Attributes:
        columns: The column of each role. There is always a ``start``, which is the time of a
            point, and there is a ``time`` only if points and intervals have separate columns.
        body: The rows that contain events.
    """

    columns: dict[str, Column]
    body: Table


def has_layout(table: Table, records: Records) -> bool:
    """Return whether a table has a header or inferable columns.

    Args:
        table: A file or sheet.
        records: Provides the options.
    """
    if find_header(table, records.options.columns) is not None:
        return True
    return infer_columns(table, has_labels=records.kind != 'ranges') is not None


def find_layout(table: Table, records: Records) -> TableLayout | None:
    """Return a table's layout, or None after reporting why it has none.

    Args:
        table: A file or sheet.
        records: Provides the options, and receives errors and notes.
    """
    header_index = find_header(table, records.options.columns)
    line_number = table.line_numbers[header_index or 0] if table.rows else 1
    with records.reading(line_number):
        if header_index is None:
            return _infer_headerless_layout(table, records)
        return _parse_header_layout(table, header_index, records)
    return None


def _parse_header_layout(table: Table, header_index: int, records: Records) -> TableLayout:
    header = table.rows[header_index]
    overrides = records.options.columns
    if records.kind == 'ranges':  # Overrides for absent columns may be intended for the points.
        header_names = set(map(normalize_text, header))
        overrides = {
            role: name for role, name in overrides.items() if normalize_text(name) in header_names
        }
    columns = resolve_columns(header, overrides, NON_TIME_ROLES)
    records.mark_used(*(f'columns={role}' for role in overrides))
    columns |= _resolve_compound_time_columns(header, overrides, records)
    if not ('label' in columns or records.kind == 'ranges' or records.options.single_label):
        raise InputError(
            f'none of the columns {format_names(header)} is recognized as the label. Name it with '
            '`columns=label=NAME`, or give all events one label with `single_label=NAME`.',
            code='missing_column',
            option='columns',
        )

    time_position = columns['start'].position
    for row, line_number in zip(table.rows[:header_index], table.line_numbers, strict=False):
        has_time = time_position < len(row) and is_numeric(row[time_position])
        if has_time and len(_find_filled_positions(row)) > 2:
            records.report_error(
                line_number,
                'this row looks like an event, but precedes the header.',
                code='event_before_header',
            )
    body = _select_event_rows(table, header_index + 1, columns, header, records)
    return TableLayout(columns, body)


def _resolve_compound_time_columns(
    header: Sequence[str], overrides: Mapping[str, str], records: Records
) -> dict[str, Column]:
    """Return the time columns, treating the components of a split time as one column."""
    components_by_position = find_time_components(header, overrides)
    masked_header = list(header)
    for position, components in components_by_position.items():
        for component in components:
            if component.position != position:
                masked_header[component.position] = ''
    return {
        role: column._replace(components=components_by_position.get(column.position, ()))
        for role, column in _resolve_time_columns(masked_header, overrides, records).items()
    }


def _resolve_time_columns(
    header: Sequence[str], overrides: Mapping[str, str], records: Records
) -> dict[str, Column]:
    """Return ``start``, any ``end`` or ``duration``, and any separate ``time`` of points."""
    point_column = None
    if records.kind in ('points', 'events'):
        point_column = resolve_columns(header, overrides, ['time']).get('time')
    if point_column and normalize_text(point_column.name) == 'point':
        # LACP and HR-Pro files also have ground-truth boundaries, which must not leak.
        return {'start': point_column}
    columns = resolve_columns(header, overrides, ['start', 'end'])
    if 'start' not in columns:
        columns['start'] = point_column or resolve_columns(header, overrides, ['time'])['time']
        return columns
    if 'end' not in columns:
        columns |= resolve_columns(header, overrides, ['duration'])
    if point_column is None:
        return columns
    has_intervals = len(columns) > 1
    return {'time': point_column, **columns} if has_intervals else {'start': point_column}


def _infer_headerless_layout(table: Table, records: Records) -> TableLayout:
    columns = infer_columns(table, has_labels=records.kind != 'ranges')
    if not columns or any(records.options.columns.values()):
        description = format_names(table.rows[0]) if table.rows else 'of this table'
        raise InputError(
            f'cannot infer the roles of the columns {description}. {_HEADER_REMEDY}',
            code='missing_header',
            option='columns',
        )
    if 'time' in columns:
        columns['start'] = columns.pop('time')

    first_index = next(
        index for index, row in enumerate(table.rows) if not _is_title_row(row, len(columns))
    )
    first_row, line_number = table.rows[first_index], table.line_numbers[first_index]
    if not any(map(is_numeric, first_row)):
        # An unrecognized header may declare a unit, so it cannot be skipped like a title.
        records.report_error(
            line_number,
            f'{format_names(first_row)} is neither a known header nor an event. {_HEADER_REMEDY}',
            code='unknown_header',
            option='columns',
        )
        first_index += 1
    elif first_index:
        records.notes.append(
            f'{table.source}: skipped the text above line {line_number} as a title.'
        )
    placeholder_header = ['?'] * len(columns)
    body = _select_event_rows(table, first_index, columns, placeholder_header, records)
    return TableLayout(columns, body)


def _is_title_row(row: Sequence[str], column_count: int) -> bool:
    if any(map(is_numeric, row)):
        return False
    return len(row) < column_count or len(_find_filled_positions(row)) <= 1


def _select_event_rows(
    table: Table,
    first_index: int,
    columns: dict[str, Column],
    header: Sequence[str],
    records: Records,
) -> Table:
    """Return the event rows from ``first_index`` on, and report or count the other rows."""
    time_position = columns['start'].position
    label_position = columns.get('label', columns['start']).position
    width = _find_filled_positions(header)[-1] + 1
    normalized_header = list(map(normalize_text, header))
    indices = []
    for index, row in enumerate(table.rows[first_index:], first_index):
        if len(row) > width and table.delimiter and ''.join(row[width:]).strip():
            # A spreadsheet pads the header if an unnamed column contains comments.
            is_comment = len(row) <= len(header)
            # An unquoted decimal comma shifts a time's fraction into the next cell.
            if not is_comment or (
                label_position == time_position + 1 and row[label_position].strip().isdecimal()
            ):
                records.report_error(
                    table.line_numbers[index],
                    f'the row has more than the {width} cells of this table. Check for a decimal '
                    'comma, or a delimiter in a name, and quote that cell.',
                    code='too_many_cells',
                )
                continue
        has_time = time_position < len(row) and row[time_position][:1].isdigit()
        if has_time and label_position < len(row) and row[label_position]:  # Fast path.
            indices.append(index)
            continue
        is_repeated_header = list(map(normalize_text, row)) == normalized_header
        if not is_repeated_header and not _handle_non_event_row(table, index, columns, records):
            indices.append(index)
    if 'video' in columns and len(indices) > 1:
        # A last row of totals may fill every column, and then looks like another video's event.
        *videos, last_video = table.select_rows(indices).get_column(columns['video'].position)
        if TOTAL_PATTERN.fullmatch(last_video.strip()) and last_video not in videos:
            _report_totals_row(last_video.strip(), table.line_numbers[indices.pop()], records)
    return table.select_rows(indices)


def _report_totals_row(text: str, line_number: int, records: Records) -> None:
    records.report_error(
        line_number,
        f'{text!r} starts a row of totals, which is not an event. Remove it.',
        code='totals_row',
    )


def _handle_non_event_row(
    table: Table, index: int, columns: dict[str, Column], records: Records
) -> bool:
    """Record a comment, a total, stray text or a lone video name; return whether it was one."""
    row, line_number = table.rows[index], table.line_numbers[index]
    filled_positions = _find_filled_positions(row)
    text = row[filled_positions[0]].strip()
    expected_cell_count = sum(len(column.components) or 1 for column in columns.values())
    if len(filled_positions) == 1 and text.startswith('#'):
        records.skipped_counts['comment lines'] += 1
    elif TOTAL_PATTERN.fullmatch(text) and len(filled_positions) < expected_cell_count:
        _report_totals_row(text, line_number, records)
    elif len(row) == 1 and len(columns) > 1 and table.delimiter:
        records.report_error(
            line_number,
            f'{text[:60]!r} is not a row of this table. Remove it, or start it with #.',
            code='invalid_row',
        )
    elif 'video' in columns and filled_positions == [columns['video'].position]:
        records.videos.append(unescape_cell(text))
        records.notes.append(
            f'{table.source}:{line_number}: read {text!r} as a video without events.'
        )
    else:
        return False
    return True


def _find_filled_positions(row: Sequence[str]) -> list[int]:
    return [position for position, cell in enumerate(row) if cell.strip()]

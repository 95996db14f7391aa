"""Features in a CSV file: one row per snippet, with or without a header."""

import re
from functools import lru_cache
from pathlib import Path

import numpy as np

from mmspl.errors import InputError
from mmspl.fileio.names import clean_text, normalize_text
from mmspl.fileio.numeric_csv import NumericRowReader
from mmspl.fileio.tables import MAX_WIDE_LINE_LENGTH, parse_number, parse_table
from mmspl.fileio.text import decode_text, read_bytes

# Headers of index columns, which are not features. pandas writes '' and 'Unnamed: 0'.
_INDEX_COLUMN_PATTERN = re.compile(r'|unnamed: 0|index|row|frame|snippet|time|timestamp')
_NUMBERED_COLUMN_PATTERN = re.compile(r'f?\d{1,9}')
_TRACK_HEADER_ROW_COUNT = 4

Row = list[str]


class NumberTable(np.ndarray):
    """A (T, D) float64 array.

    Attributes:
        columns: The D column names; empty if the file has no header, or only numbers its columns.
    """

    columns: tuple[str, ...] = ()


def read_number_table(path: Path) -> NumberTable:
    """Return the feature columns of a CSV file, without its title, header and index columns."""
    text = decode_text(read_bytes(path), str(path)).replace('\N{MINUS SIGN}', '-')
    table = parse_table(text, str(path), MAX_WIDE_LINE_LENGTH)
    all_rows = [list(map(str.strip, row)) for row in table.rows]
    _reject_pose_tracks(all_rows, path)

    data_start = _find_first_data_row(all_rows)
    rows, line_numbers = all_rows[data_start:], table.line_numbers[data_start:]
    if not rows:
        raise InputError('contains no row of numbers.', code='no_numeric_rows', location=path)
    _reject_empty_rows(text, line_numbers, path)
    column_count = max(map(len, rows))
    rows = [row + [''] * (column_count - len(row)) for row in rows]

    columns, column_names = _select_feature_columns(all_rows[:data_start], rows)
    has_decimal_points = any('.' in row[column] for row in rows for column in columns)
    if not has_decimal_points:
        rows = [[cell.replace(',', '.') for cell in row] for row in rows]
    reader = NumericRowReader(path, columns, np.float64, lenient=False)
    for line_number, row in zip(line_numbers, rows, strict=True):
        reader.append_row(line_number, row, reader.parse_row(line_number, row))
    features = reader.build_matrix().view(NumberTable)
    features.columns = column_names
    return features


def _reject_pose_tracks(rows: list[Row], path: Path) -> None:
    head = rows[:_TRACK_HEADER_ROW_COUNT]
    if any(row[0] == 'bodyparts' or row[:2] == ['track', 'frame_idx'] for row in head):
        raise InputError(
            'contains pose tracks, not features. Use `mmspl init --tracks`.',
            code='tracks_as_features',
            location=path,
        )


def _reject_empty_rows(text: str, data_line_numbers: list[int], path: Path) -> None:
    """Reject rows of bare delimiters among the data.

    pandas writes an all-NaN snippet that way, and skipping it would shift all later snippets.
    """
    data_lines = set(data_line_numbers)
    for line_number, line in enumerate(re.split(r'\r\n?|\n', text), 1):
        is_among_data = data_line_numbers[0] < line_number < data_line_numbers[-1]
        if is_among_data and line_number not in data_lines and line.strip(' '):
            raise InputError(
                'an empty row among the snippets. Delete it or, if it is a snippet, fill it in.',
                code='empty_row',
                location=f'{path}:{line_number}',
            )


def _find_first_data_row(rows: list[Row]) -> int:
    """Return the index of the first row below any title and header, or ``len(rows)``."""
    for index, row in enumerate(rows):
        if _is_data_row(row):
            next_row = rows[index + 1] if index + 1 < len(rows) else []
            return index + 1 if _is_numbered_header(row, next_row) else index
    return len(rows)


def _select_feature_columns(
    leading_rows: list[Row], data_rows: list[Row]
) -> tuple[list[int], tuple[str, ...]]:
    """Return the indices and names of the feature columns. Numbered columns are sorted."""
    columns = [
        column
        for column in range(len(data_rows[0]))
        if any(_is_number(row[column]) for row in data_rows)
    ]
    header_candidates = [row for row in reversed(leading_rows) if not _is_title_row(row, columns)]
    if not header_candidates:
        return columns, ()
    # A row of units loses to the header: it has duplicate cells, or names no index column.
    header = max(
        header_candidates, key=lambda row: (len(set(row)), any(map(_is_index_column, row)))
    )
    columns = [column for column in columns if not _is_index_column(header[column])]
    keys = {column: normalize_text(header[column]) for column in columns}
    if all(map(_NUMBERED_COLUMN_PATTERN.fullmatch, keys.values())):
        columns.sort(key=lambda column: int(keys[column].removeprefix('f')))
    return columns, _parse_column_names(*(header[column] for column in columns))


@lru_cache  # The files of a dataset then reference one tuple.
def _parse_column_names(*cells: str) -> tuple[str, ...]:
    return () if all(map(str.isdecimal, cells)) else tuple(map(clean_text, cells))


def _is_index_column(name: str) -> bool:
    return _INDEX_COLUMN_PATTERN.fullmatch(normalize_text(name)) is not None


def _is_title_row(row: Row, numeric_columns: list[int]) -> bool:
    """Return whether a row's text ends before the numeric columns do, ignoring empty padding."""
    if len(row) <= numeric_columns[-1]:
        return True
    filled_columns = [column for column, cell in enumerate(row) if cell]
    uncovered_count = sum(column > filled_columns[-1] for column in numeric_columns)
    return uncovered_count >= len(filled_columns)


def _is_number(cell: str) -> bool:
    return parse_number(cell) is not None


def _is_data_row(row: Row) -> bool:
    """Return whether at least half of the filled cells are numbers.

    A first data row with one invalid value is thus reported, and not skipped as a header.
    """
    return 2 * sum(map(_is_number, row)) >= sum(map(bool, row))


def _is_numbered_header(row: Row, next_row: Row) -> bool:
    """Return whether a row is the header ``0,1,2,...`` that pandas writes for unnamed columns."""
    numbers = [cell for cell in row if _is_number(cell)]
    # Accept a permutation too, unless the row is short or the data are integers: it may be data.
    has_fractions = any((parse_number(cell) or 0) % 1 for cell in next_row)
    if len(numbers) > 3 and has_fractions:
        numbers.sort(key=lambda number: (len(number), number))
    return len(numbers) > 1 and numbers == list(map(str, range(len(numbers))))

"""Numeric CSV files, such as feature tables and pose tracks."""

import csv
import json
import math
from array import array
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path
from typing import IO

import numpy as np

from mmspl.errors import InputError
from mmspl.fileio.names import normalize_text
from mmspl.fileio.tables import MAX_WIDE_LINE_LENGTH, Table, parse_number, parse_table
from mmspl.fileio.totals import STATISTIC_PATTERN, reject_totals_rows

# How spreadsheets and R write a missing value, after `normalize_text`.
MISSING_VALUE_MARKERS = ('', 'na', 'n/a', '#n/a', 'null', 'none')
_MAX_DISPLAYED_CELL_LENGTH = 40


class NumericRowReader:
    """Converts the selected columns of CSV rows to a matrix, one row at a time.

    Args:
        path: The file, for error locations.
        columns: The indices of the C columns to read, in output order.
        dtype: ``np.float32`` or ``np.float64``.
        lenient: Whether to read missing values as NaN and to accept decimal commas. Otherwise
            both are errors.

    Attributes:
        row_count: The number of rows appended so far.
    """

    def __init__(
        self, path: Path, columns: Sequence[int], dtype: type[np.floating], lenient: bool
    ) -> None:
        self.row_count = 0
        self._path = path
        self._columns = columns
        self._dtype = np.dtype(dtype)
        self._lenient = lenient
        self._empty_cell_text = 'nan' if lenient else ''
        self._values = array('f' if self._dtype == np.float32 else 'd')
        self._last_line_number = 0
        # The first cell may name a statistic ("Total"), unless it is read as a number.
        self._has_row_names = 0 not in columns
        self._match_statistic = lru_cache(STATISTIC_PATTERN.fullmatch)
        self._statistic_names: dict[int, str] = {}

    def parse_row(self, line_number: int, cells: Sequence[str]) -> list[float]:
        """Return the C numbers of a row, without storing them.

        Args:
            line_number: The row's one-based line number.
            cells: All cells of the row.
        """
        empty_cell_text = self._empty_cell_text
        try:
            return [float(cells[column] or empty_cell_text) for column in self._columns]
        except (ValueError, IndexError):
            pass
        location = f'{self._path}:{line_number}'
        if self._lenient and not ''.join(cells).strip():
            return [math.nan] * len(self._columns)
        if len(cells) < (min_cell_count := max(self._columns) + 1):
            raise InputError(
                f'the row has {len(cells)} of {min_cell_count} cells. The file may be truncated.',
                code='truncated_row',
                location=location,
            )
        parse_cell = _parse_lenient_cell if self._lenient else _parse_strict_cell
        return [parse_cell(cells[column], column, location) for column in self._columns]

    def append_row(self, line_number: int, cells: Sequence[str], numbers: list[float]) -> None:
        """Store a parsed row.

        Args:
            line_number: The row's one-based line number.
            cells: All cells of the row.
            numbers: The result of ``parse_row``.
        """
        self._values.extend(numbers)
        self.row_count += 1
        self._last_line_number = line_number
        if self._has_row_names and self._match_statistic(cells[0]):
            self._statistic_names[line_number] = cells[0]

    def build_matrix(self, check_means: bool = False) -> np.ndarray:
        """Return the (row_count, C) stored rows, after validating that none is a totals row.

        Args:
            check_means: Whether to also reject a last row that holds the column means.
        """
        matrix = np.frombuffer(self._values, self._dtype)
        matrix = matrix.reshape(self.row_count, len(self._columns))
        reject_totals_rows(
            self._path,
            self._statistic_names,
            matrix,
            self._last_line_number,
            check_means=check_means,
        )
        return matrix


def _parse_strict_cell(cell: str, column: int, location: str) -> float:
    if not cell:
        raise InputError(
            f'column {column + 1} has no value.', code='missing_value', location=location
        )
    try:
        return float(cell)
    except ValueError:
        advice = ' Use decimal points and no thousands separators.' if ',' in cell else ''
        raise _build_number_error(cell, column, location, advice) from None


def _parse_lenient_cell(cell: str, column: int, location: str) -> float:
    text = normalize_text(cell)
    number = math.nan if text in MISSING_VALUE_MARKERS else parse_number(text)
    if number is None:
        raise _build_number_error(cell, column, location)
    return number


def _build_number_error(cell: str, column: int, location: str, advice: str = '') -> InputError:
    return InputError(
        f'{cell[:_MAX_DISPLAYED_CELL_LENGTH]!r} in column {column + 1} is not a number.{advice}',
        code='invalid_number',
        location=location,
    )


@contextmanager
def open_text(path: Path) -> Iterator[IO[str]]:
    """Open a UTF-8, UTF-16 or UTF-32 file, and report undecodable text as an ``InputError``."""
    with path.open('rb') as binary_file:
        encoding = json.detect_encoding(binary_file.read(4))
    with path.open(encoding=encoding) as text_file:
        try:
            yield text_file
        except UnicodeDecodeError:
            raise InputError(
                'not UTF-8 text. Save it as UTF-8 (in Excel: "CSV UTF-8").',
                code='invalid_encoding',
                location=path,
            ) from None


def read_table_head(path: Path, line_count: int) -> Table:
    """Return the first rows of a file, with its detected delimiter.

    Args:
        path: A delimited text file of any size.
        line_count: The number of lines to read.
    """
    with open_text(path) as file:
        text = ''.join(islice(_iter_lines(file), line_count))
    return parse_table(text, str(path), MAX_WIDE_LINE_LENGTH)


def iter_rows(file: IO[str], delimiter: str, skip_count: int) -> Iterator[tuple[int, list[str]]]:
    """Yield the line number and cells of each row, without loading the whole file.

    Args:
        file: A file from ``open_text``, positioned at its start.
        delimiter: The cell separator.
        skip_count: The number of leading lines to skip.
    """
    lines = islice(_iter_lines(file), skip_count, None)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    for cells in reader:
        yield skip_count + reader.line_num, cells


def _iter_lines(file: IO[str]) -> Iterator[str]:
    return iter(partial(file.readline, MAX_WIDE_LINE_LENGTH), '')

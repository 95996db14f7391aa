"""Parsing and formatting of delimited text tables."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import Any

from mmspl.errors import Diagnostic, InputError
from mmspl.fileio.times import TIMECODE_PATTERN

MAX_LINES = 5_000_000
MAX_LINE_LENGTH = 100_000
MAX_WIDE_LINE_LENGTH = 1 << 22  # For features and tracks, which have thousands of columns.
# The region of a table that is searched for a header.
HEADER_SEARCH_ROWS = 200
HEADER_SEARCH_COLUMNS = 1000

# Commas also occur inside numbers and sentences, so they score less than other delimiters.
_COMMA_WEIGHT = 0.7

_NUMERIC_PATTERN = re.compile(
    r"[-+]?[.,]?\d[\d.,:]*(e[-+]?\d+)? ?(m?s|sec|min)?|(\d+ ?(h|m|min|') ?){1,2}\d[\d.,]* ?[ms\"]?|"
    + TIMECODE_PATTERN.pattern,
    re.IGNORECASE,
)
_TIMECODE_CELL_PATTERN = re.compile(rf'(?<![^,\t]){TIMECODE_PATTERN.pattern}(?![^,\t\n])')
_COMMENT_OR_FENCE_PATTERN = re.compile(r'#|```|~~~')
_FORMULA_PATTERN = re.compile(r"'*[-=+@\t\r]")


@dataclass
class Table:
    """The non-blank rows of one file or sheet, as unstripped text.

    Attributes:
        source: The file's path, followed by ``[sheet]`` if it has several sheets.
        rows: The cells of each row. Rows may differ in length.
        line_numbers: The 1-based line on which each row starts.
        delimiter: The cell delimiter; empty for a sheet.
        sheet: The sheet's name if the file has several sheets; otherwise empty.
    """

    source: str
    rows: list[tuple[str, ...]]
    line_numbers: list[int]
    delimiter: str = ''
    sheet: str = ''

    @property
    def has_decimal_comma(self) -> bool:
        """Whether the delimiter is a semicolon, as spreadsheets write with decimal commas."""
        return self.delimiter == ';'

    def get_column(self, index: int) -> list[str]:
        """Return one cell of each row, or an empty string where the row is too short."""
        return [row[index] if index < len(row) else '' for row in self.rows]

    def select_rows(self, indices: Sequence[int]) -> 'Table':
        """Return a table of the rows at ``indices``."""
        rows = [self.rows[index] for index in indices]
        line_numbers = [self.line_numbers[index] for index in indices]
        return Table(self.source, rows, line_numbers, self.delimiter, self.sheet)

    def select_body(self, header_index: int) -> 'Table':
        """Return the rows below the header, without comments, code fences and repeated headers."""
        header = self.rows[header_index]
        indices = [
            index
            for index, row in enumerate(self.rows[header_index:], header_index)
            if row != header and (len(row) > 1 or not _COMMENT_OR_FENCE_PATTERN.match(row[0]))
        ]
        return self.select_rows(indices)

    def find_overlong_rows(self, column_count: int) -> dict[int, Diagnostic]:
        """Return an error without a location for each row with extra non-blank cells, by index."""
        error = Diagnostic(
            f'the row has more cells than the {column_count} of the header. Check for a decimal '
            'comma, or a comma in a name.',
            'too_many_cells',
        )
        return {
            index: error
            for index, row in enumerate(self.rows)
            if len(row) > column_count and ''.join(row[column_count:]).strip()
        }


def parse_number(cell: str) -> float | None:
    """Return the value of a number with a decimal point or comma, or None for any other text."""
    try:
        return float(cell.replace(',', '.').replace('\N{MINUS SIGN}', '-'))
    except ValueError:
        return None


def is_numeric(cell: str) -> bool:
    """Return whether a cell looks like a number or a time."""
    return _NUMERIC_PATTERN.fullmatch(cell.strip()) is not None


def escape_cell(text: str) -> str:
    """Return text with a leading apostrophe if a spreadsheet would evaluate it as a formula."""
    return f"'{text}" if _FORMULA_PATTERN.match(text) else text


def unescape_cell(cell: str) -> str:
    """Return the text that :func:`escape_cell` escaped."""
    return cell[1:] if cell.startswith("'") and _FORMULA_PATTERN.match(cell) else cell


def format_csv(
    rows: Iterable[Sequence[str | float | None]], delimiter: str = ',', quote_text: bool = True
) -> str:
    """Return CSV text in which no cell is a spreadsheet formula.

    Args:
        rows: The cells of each row. None is written as an empty cell.
        delimiter: The cell delimiter.
        quote_text: Whether to quote every non-numeric cell, or only those that require it.
    """
    buffer = io.StringIO()
    quoting: Any = csv.QUOTE_NONNUMERIC if quote_text else csv.QUOTE_MINIMAL
    writer = csv.writer(buffer, delimiter=delimiter, quoting=quoting, lineterminator='\n')
    escape = cache(escape_cell)
    writer.writerows(
        [escape(cell) if isinstance(cell, str) else cell for cell in row] for row in rows
    )
    text = buffer.getvalue()
    # Excel needs a byte order mark to read UTF-8. It breaks simple parsers, so ASCII has none.
    return text if text.isascii() else '\ufeff' + text


def parse_table(text: str, source: str, max_length: int = MAX_LINE_LENGTH) -> Table:
    """Return the table in a text, detecting its delimiter: tab, semicolon, comma, bar or space.

    Args:
        text: The file's content. It may start with Excel's ``sep=`` line.
        source: The file's path, for errors.
        max_length: The maximum number of characters in a line.

    Raises:
        InputError: If the text exceeds a limit or has an unclosed quotation mark.
    """
    lines = _split_lines(text, source, max_length)
    if declaration := re.match(r'"?sep=([^"\n])', lines[0], re.IGNORECASE):
        delimiter = declaration[1]
        lines[0] = ''
    else:
        delimiter = _detect_delimiter(list(islice(filter(str.strip, lines), HEADER_SEARCH_ROWS)))
    if delimiter == ' ':
        lines = [line.strip().replace('\t', ' ') + '\n' for line in lines]

    table = Table(source, [], [], delimiter)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    line_number = 1
    try:
        for row in reader:
            is_multiline = reader.line_num > line_number
            if is_multiline and _contains_data_rows(row, delimiter):
                raise csv.Error
            if ''.join(row).strip():
                table.rows.append(tuple(row))
                table.line_numbers.append(line_number)
            line_number = reader.line_num + 1
    except csv.Error:
        raise InputError(
            'a quoted cell starts here and extends over the following rows. Close or remove its '
            'quotation mark.',
            code='unclosed_quote',
            location=f'{source}:{line_number}',
        ) from None
    return table


def _split_lines(text: str, source: str, max_length: int) -> list[str]:
    """Return at least one line, after validating the number and the length of the lines."""
    if max(text.count('\n'), text.count('\r')) > MAX_LINES:
        raise InputError(
            f'the file exceeds the limit of {MAX_LINES:,} lines.',
            code='too_many_lines',
            location=source,
        )
    lines = io.StringIO(text.replace('\0', ''), newline=None).readlines() or ['']
    longest_line = max(lines, key=len)
    if len(longest_line) > max_length:
        raise InputError(
            f'the line exceeds the limit of {max_length:,} characters.',
            code='line_too_long',
            location=f'{source}:{lines.index(longest_line) + 1}',
        )
    return lines


def _detect_delimiter(lines: list[str]) -> str:
    """Return the delimiter that yields the most cells in rows that contain a number."""
    # The semicolons of drop-frame timecodes are not delimiters.
    lines = [_TIMECODE_CELL_PATTERN.sub('0', line[:MAX_LINE_LENGTH]) for line in lines]

    def score_delimiter(delimiter: str) -> tuple[float, int]:
        """Return the weighted cell count of the data rows, and the total cell count for ties."""
        rows = [next(csv.reader([line], delimiter=delimiter)) for line in lines]
        data_rows = [row for row in rows if len(row) > 1 and any(map(is_numeric, row))]
        weight = _COMMA_WEIGHT if delimiter == ',' else 1
        return weight * sum(map(len, data_rows)), sum(map(len, rows))

    best_delimiter = max('\t;,|', key=score_delimiter)
    is_in_majority = 2 * sum(best_delimiter in line for line in lines) > len(lines)
    if not is_in_majority and score_delimiter(' ')[0] > 2 * score_delimiter(best_delimiter)[0]:
        return ' '
    return best_delimiter


def _contains_data_rows(row: list[str], delimiter: str) -> bool:
    """Return whether a multiline cell has a continuation line that looks like a data row."""
    for cell in row:
        for line in cell.split('\n')[1:]:
            fields = line.split(delimiter)
            if len(fields) > 1 and any(map(is_numeric, fields)):
                return True
    return False

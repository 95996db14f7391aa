"""Reading of .xlsx workbooks into tables of text, as the spreadsheet displays the cells."""

import datetime
import io
import re
import warnings
import zipfile
from collections import defaultdict
from itertools import islice, pairwise
from typing import Any

from mmspl.errors import InputError
from mmspl.fileio.tables import Table

MAX_UNPACKED_BYTES = 256 << 20
MAX_CELLS = 20_000_000

_MAX_SHEET_ROWS = 1 << 20  # Excel's limit.
_MAX_TAGS_PER_ROW = 1 << 20  # Far above what 16,384 cells, Excel's limit, and a footer need.
_ZIP_MAGIC = b'PK\x03\x04'
_XLS_MAGIC = b'\xd0\xcf\x11\xe0'


def is_workbook(data: bytes) -> bool:
    """Return whether the bytes start like a zip archive (.xlsx, .ods) or an .xls file."""
    return data.startswith((_ZIP_MAGIC, _XLS_MAGIC))


def read_sheets(data: bytes, source: str) -> list[Table]:
    """Return one table for each non-blank sheet.

    Args:
        data: The content of an .xlsx file.
        source: The file's path.

    Raises:
        InputError: If the workbook is unreadable, is empty, or exceeds a limit.
    """
    import openpyxl

    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            _validate_size(archive, source)
        with warnings.catch_warnings():
            warnings.simplefilter('ignore')  # They concern styles and extensions, not values.
            workbook = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
            tables = _read_workbook(workbook, source)
    except InputError:
        raise
    except Exception as error:  # openpyxl raises arbitrary exceptions for a corrupt archive.
        raise InputError(
            f'not a readable .xlsx workbook ({error!r:.100}). Save .xls, .ods and '
            'password-protected files as .xlsx or CSV; extract a .zip archive.',
            code='invalid_workbook',
            location=source,
        ) from None
    if not tables:
        raise InputError('the workbook is empty.', code='empty_file', location=source)
    if len(tables) == 1:
        return [Table(source, tables[0].rows, tables[0].line_numbers)]
    return tables


def _validate_size(archive: zipfile.ZipFile, source: str) -> None:
    """Validate the limits on the raw XML, because openpyxl allocates a row of any length."""
    if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
        raise InputError(
            f'the decompressed workbook exceeds the limit of {MAX_UNPACKED_BYTES >> 20} MiB.',
            code='file_too_large',
            location=source,
        )
    for member_name in archive.namelist():
        if 'worksheets/' not in member_name:
            continue
        xml = archive.read(member_name)
        row_tags = islice(re.finditer(rb'row>', xml), 2 * _MAX_SHEET_ROWS)
        offsets = [0, *(tag.start() for tag in row_tags), len(xml)]
        if any(xml.count(b'<', start, end) > _MAX_TAGS_PER_ROW for start, end in pairwise(offsets)):
            raise InputError(
                'a row far exceeds the 16,384 cells that a sheet allows. Copy the table into a new '
                'workbook, or save it as CSV.',
                code='line_too_long',
                location=source,
            )
        if xml.count(b'<c ') > MAX_CELLS:
            raise _make_cell_limit_error(source)


def _make_cell_limit_error(source: str) -> InputError:
    return InputError(
        f'the workbook exceeds the limit of {MAX_CELLS:,} cells, or of {_MAX_SHEET_ROWS:,} rows '
        'per sheet.',
        code='workbook_too_large',
        location=source,
    )


def _read_workbook(workbook: Any, source: str) -> list[Table]:
    tables = []
    cell_count = 0
    for sheet in workbook.worksheets:
        sheet.reset_dimensions()  # Some writers declare too small a range, which would hide rows.
        rows, line_numbers = [], []
        short_clock_rows = defaultdict(list)
        for line_number, cells in enumerate(sheet.iter_rows(), 1):
            cell_count += len(cells) + 1
            if cell_count > MAX_CELLS or line_number > _MAX_SHEET_ROWS:
                raise _make_cell_limit_error(source)
            row = ['' if cell.value is None else _format_cell(cell) for cell in cells]
            if not ''.join(row).strip():
                continue
            rows.append(row)
            line_numbers.append(line_number)
            for column_index, cell in enumerate(cells):
                if _is_clock_without_seconds(cell):
                    short_clock_rows[column_index].append(row)
        for column_index, column_rows in short_clock_rows.items():
            _strip_zero_seconds(column_rows, column_index)
        if rows:
            sheet_source = f'{source}[{sheet.title}]'
            tables.append(
                Table(sheet_source, list(map(tuple, rows)), line_numbers, sheet=sheet.title)
            )
    return tables


def _strip_zero_seconds(rows: list[list[str]], column_index: int) -> None:
    """Restore a typed 1:23, which Excel stores as 1:23:00, unless a cell has nonzero seconds."""
    if all(row[column_index].endswith(':00') for row in rows):
        for row in rows:
            row[column_index] = row[column_index].removesuffix(':00')


def _is_clock_without_seconds(cell: Any) -> bool:
    """Return whether a cell has a time whose number format does not display seconds."""
    is_clock = isinstance(cell.value, datetime.time | datetime.timedelta)
    return is_clock and 's' not in cell.number_format.lower()


def _format_cell(cell: Any) -> str:
    """Return a time as ``h:mm:ss.f``, and an integer with the leading zeros that it displays."""
    value = cell.value
    if isinstance(value, datetime.time):
        value = datetime.datetime.combine(datetime.date.min, value) - datetime.datetime.min
    if isinstance(value, datetime.timedelta) and value.days >= 0:
        minutes, seconds = divmod(value.total_seconds(), 60)
        return f'{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}'.rstrip('0').rstrip('.')
    if type(value) in (int, float) and value % 1 == 0:
        is_zero_padded = not cell.number_format.strip('0')
        return str(int(value)).zfill(len(cell.number_format) if is_zero_padded else 0)
    return str(value)

"""Reading of any method's detections, from ActivityNet JSON or from a table."""

from pathlib import Path

import msgspec

from mmspl.errors import InputError
from mmspl.fileio.results.json_reader import parse_results_json
from mmspl.fileio.results.results import Results
from mmspl.fileio.results.table_reader import has_score_column, parse_results_table
from mmspl.fileio.tables import Table, parse_table
from mmspl.fileio.text import decode_text, is_json, read_bytes
from mmspl.fileio.workbooks import is_workbook, read_sheets


def read_results(path: str | Path, encoding: str | None = None) -> Results:
    """Read a results file, whose format is detected from its content.

    Args:
        path: ActivityNet JSON, a delimited text file or a workbook.
        encoding: The text encoding, if it is not a Unicode one.

    Returns:
        The detections. ``videos`` includes the listed videos that have none.

    Raises:
        InputError: If the file is not a valid results file.
    """
    content = _load_content(path, encoding)
    if isinstance(content, str):
        return parse_results_json(content, str(path))
    results_tables = [table for table in content if has_score_column(table)]
    if len(results_tables) > 1:
        raise InputError(
            f'{len(results_tables)} sheets contain results. Remove all but one.',
            code='ambiguous_sheet',
            location=path,
        )
    return parse_results_table((results_tables or content)[0])


def is_results_file(path: str | Path, encoding: str | None = None) -> bool:
    """Return whether a file has a ``results`` key or a score column. It may still be invalid.

    Args:
        path: Any file. One that cannot be parsed is not a results file.
        encoding: The text encoding, if it is not a Unicode one.

    Returns:
        True for detections, and False for annotations and all other files.
    """
    try:
        content = _load_content(path, encoding)
        if isinstance(content, str):
            return 'results' in msgspec.json.decode(content, type=dict[str, msgspec.Raw])
        return any(map(has_score_column, content))
    except (InputError, msgspec.DecodeError, RecursionError):
        return False


def _load_content(path: str | Path, encoding: str | None) -> str | list[Table]:
    """Return the text of a JSON file, or the tables of any other file."""
    data, source = read_bytes(path), str(path)
    if is_workbook(data):
        return read_sheets(data, source)
    text = decode_text(data, source, encoding)
    if text.startswith('WEBVTT'):
        raise InputError(
            'WebVTT is an output-only format. Use results saved as .json or .csv.',
            code='unsupported_format',
            location=source,
        )
    return text if is_json(text, source) else [parse_table(text, source)]

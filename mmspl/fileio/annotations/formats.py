"""Detection of a file's format from its content, and dispatch to the format's reader."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

from mmspl.errors import InputError
from mmspl.fileio.directories import PROJECT_CACHE_NAME, Paths, to_path_list, walk_files
from mmspl.fileio.names import normalize_text
from mmspl.fileio.tables import Table, parse_table
from mmspl.fileio.text import (
    decode_text,
    decompress_gzip,
    is_json,
    parse_json,
    parse_xml,
    read_bytes,
)
from mmspl.fileio.workbooks import is_workbook, read_sheets
from mmspl.formatting import format_count, format_names

from . import (
    activitynet,
    boris,
    boris_export,
    cvat,
    elan,
    frame_table,
    label_studio,
    plain_table,
    via,
)
from .frame_layout import find_frame_layout
from .options import ReadOptions, to_name_list
from .records import WHOLE_FILE, EventKind, Records
from .state_rows import standardize_header
from .table_layout import has_layout

# Modules with `recognises(document)` and `read(document, records)`, tried in this order.
JSON_READERS = (boris, via, label_studio, activitynet)
# Modules with `read(root, records)`, by the tag of the root element.
XML_READERS = {'ANNOTATION_DOCUMENT': elan, 'annotations': cvat}

# The files to read in a directory. An explicitly named file may have any suffix.
ANNOTATION_SUFFIXES = (
    *('.csv', '.tsv', '.txt', '.xlsx', '.xls', '.ods'),
    *('.json', '.boris', '.boris.gz', '.eaf', '.xml'),
)

# An opening angle bracket, after any byte order mark and whitespace in UTF-8 or UTF-16.
_XML_START_PATTERN = re.compile(rb'[\s\0\xef\xbb\xbf\xfe\xff]*<')


def list_annotation_files(paths: Paths) -> list[Path]:
    """Return the named files and the annotation files below the named directories, once each."""
    files = []
    for path in to_path_list(paths):
        path_files = walk_files(path, ANNOTATION_SUFFIXES) if path.is_dir() else [path]
        if not path_files:
            raise InputError(
                f'the directory has no annotation files ({" ".join(ANNOTATION_SUFFIXES)}).',
                code='empty_directory',
                location=path,
            )
        files += path_files
    if not files:
        raise InputError('The list of annotation files is empty.', code='no_annotation_files')
    return list(dict.fromkeys(files))


def read_files(paths: Paths, options: ReadOptions, kind: EventKind) -> Records:
    """Return the unresolved events of all files, with the errors so far.

    Args:
        paths: Files and directories.
        options: The reading options.
        kind: What the caller reads.

    Raises:
        InputError: If there are errors and no event could be read.
    """
    files = list_annotation_files(paths)
    origin = str(files[0])
    if len(files) > 1:
        origin += f' and {format_count(len(files) - 1, "more file")}'
    records = Records(options, kind, origin)
    records.has_exact_paths = all(map(_is_project_table, files))
    for source in map(str, files):
        records.source = source
        with records.collect_errors():
            reader, content = _parse_file(source, records)
            with records.reading(WHOLE_FILE):
                reader(content, records)
    records.build_columns()
    if not records.errors:
        _validate_tiers(records)
    if not records.locations:
        records.raise_errors()
    return records


def _is_project_table(path: Path) -> bool:
    """Return whether a file is a table of ``mmspl annotate``, which keeps a snapshot of each."""
    return (path.parent / PROJECT_CACHE_NAME / path.name).is_file()


def _validate_tiers(records: Records) -> None:
    """Report the first name in the ``tiers`` option that no file has."""
    if records.kind == 'ranges' and not records.tiers:
        return  # The option may be intended for the points.
    existing_tiers = set(map(normalize_text, records.tiers))
    for tier in to_name_list(records.options.tiers):
        if normalize_text(tier) not in existing_tiers:
            records.add_error(
                f'there is no tier or sheet {tier!r}. '
                f'Available: {format_names(records.tiers) or "none"}.',
                code='unknown_tier',
                location=records.origin,
                option='tiers',
            )
            return


def _parse_file(source: str, records: Records) -> tuple[Callable[..., None], Any]:
    """Return a file's reader, and the parsed content to pass to it."""
    data = decompress_gzip(read_bytes(source), source)
    if is_workbook(data):
        return _read_tables, read_sheets(data, source)
    if _XML_START_PATTERN.match(data):
        return _read_xml, parse_xml(data.lstrip(), source)
    records.mark_used('encoding')
    text = decode_text(data, source, records.options.encoding, has_encoding_option=True)
    if is_json(text, source):
        return _read_json, parse_json(text, source)
    if via.is_csv_export(text):
        return via.read_csv_export, via.parse_csv_export(text, source)
    return _read_tables, [parse_table(text, source)]


def _read_xml(root: Element, records: Records) -> None:
    if root.tag not in XML_READERS:
        raise InputError(
            f'XML with the root element <{root.tag}> is neither ELAN nor CVAT.',
            code='unknown_format',
        )
    XML_READERS[root.tag].read(root, records)


def _read_json(document: Any, records: Records) -> None:
    for reader in JSON_READERS:
        if reader.recognises(document):
            reader.read(document, records)
            return
    if isinstance(document, dict) and 'results' in document:
        raise InputError(
            'the file contains detections ("results"), not annotations. Check the order of the '
            'arguments.',
            code='unexpected_results',
        )
    raise InputError(
        'this JSON is not ActivityNet ground truth (with "database"), a BORIS or VIA 3 project, '
        'or a Label Studio export (export as JSON, not JSON-MIN).',
        code='unknown_format',
    )


def _read_tables(tables: list[Table], records: Records) -> None:
    tables = [
        table
        for table in tables
        if not table.sheet or records.select_tier(table.sheet, len(table.rows))
    ]
    readers = [_find_table_reader(table, records) for table in tables]
    for table, reader in zip(tables, readers, strict=True):
        records.source = table.source
        if reader is not None:
            reader(records)
        elif not any(readers):  # If none is readable, report why.
            plain_table.read(table, records)
        else:
            records.notes.append(f'{table.source}: skipped, because it has no time column.')


def _find_table_reader(table: Table, records: Records) -> Callable[[Records], None] | None:
    header_index = boris_export.find_header(table)
    if header_index is not None:
        return partial(boris_export.read, table, header_index)
    table = standardize_header(table, records)
    if frame_layout := find_frame_layout(table, records.options):
        return partial(frame_table.read, frame_layout)
    return partial(plain_table.read, table) if has_layout(table, records) else None

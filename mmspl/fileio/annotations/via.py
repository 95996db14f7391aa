"""Reader of VGG Image Annotator 3 (VIA) projects and their two CSV exports."""

import re
from typing import Any, NamedTuple

from mmspl.errors import InputError
from mmspl.fileio.names import normalize_text
from mmspl.fileio.tables import HEADER_SEARCH_ROWS, Table, parse_table
from mmspl.fileio.text import parse_json
from mmspl.formatting import format_names

from .records import NO_END, Position, Records, parse_media_path, text_of, time_of

_TIMELINE_ANCHOR = 'FILE1_Z2_XY0'
_TEXT_ATTRIBUTE_TYPE = '1'
_CHECKBOX_ATTRIBUTE_TYPE = '2'
_IMAGE_FILE_TYPE = '2'
_DETECTION_PREFIX_LENGTH = 1 << 20


class CsvExport(NamedTuple):
    """The rows of a CSV export, and the JSON text that defines its attributes."""

    table: Table
    attributes_json: str


class _Entry(NamedTuple):
    """One metadata entry of a project or an export."""

    position: Position
    media_url: str
    times: list[Any]
    has_shape: bool
    attribute_values: dict[str, Any]


def recognises(document: Any) -> bool:
    """Return whether a JSON document is a VIA 3 project."""
    return isinstance(document, dict) and {'metadata', 'view', 'file'} <= document.keys()


def read(project: dict[str, Any], records: Records) -> None:
    """Read a project's timelines.

    Args:
        project: The parsed JSON.
        records: Receives the events and errors.
    """
    records.videos += [
        parse_media_path(file['fname'])
        for file in project['file'].values()
        if str(file.get('type')) != _IMAGE_FILE_TYPE
    ]
    for entry_id, metadata in project['metadata'].items():
        position = f'entry {entry_id}'
        with records.reading(position):
            view = project['view'][str(metadata['vid'])]
            media_url = project['file'][str(view['fid_list'][0])]['fname']
            has_shape = bool(metadata.get('xy'))
            entry = _Entry(position, media_url, metadata['z'], has_shape, metadata['av'])
            _add_entry(entry, project['attribute'], records)


def is_csv_export(text: str) -> bool:
    """Return whether a text has the header of a VIA export, commented out or not."""
    prefix = text[:_DETECTION_PREFIX_LENGTH].lower()
    has_time_column = 'temporal_segment_' in prefix or 'temporal_coordinates' in prefix
    return 'file_list' in prefix and has_time_column


def parse_csv_export(text: str, source: str) -> CsvExport:
    """Return the content of either CSV export.

    Args:
        text: The file's content.
        source: The file's path.
    """
    text = re.sub(r'\r\n?', '\n', text)
    text = re.sub(r'(?i)# CSV_HEADER =', '', text)
    attribute_line = re.search(r'# ATTRIBUTE = (.*)', text)
    # Comments contain unescaped JSON, whose quotation marks would break the CSV parser.
    table = parse_table(re.sub(r'(?m)^"?#.*', '', text), source)
    return CsvExport(table, attribute_line[1].rstrip(',;\t') if attribute_line else '{}')


def read_csv_export(export: CsvExport, records: Records) -> None:
    """Read the rows of either CSV export.

    Args:
        export: The result of :func:`parse_csv_export`.
        records: Receives the events and errors.
    """
    attributes = _parse_embedded_json(export.attributes_json, 'the ATTRIBUTE line')
    header_index = _find_header(export.table)
    header = list(map(normalize_text, export.table.rows[header_index]))
    body = export.table.select_body(header_index)
    for cells, line_number in zip(body.rows, body.line_numbers, strict=True):
        with records.reading(line_number):
            row = dict(zip(header, cells, strict=False))
            _add_entry(_parse_csv_row(row, line_number), attributes, records)


def _find_header(table: Table) -> int:
    for index, row in enumerate(table.rows[:HEADER_SEARCH_ROWS]):
        if 'file_list' in map(normalize_text, row):
            return index
    raise InputError(
        'the file looks like a VIA export, but has no "# CSV_HEADER =" line.', code='missing_header'
    )


def _parse_csv_row(row: dict[str, str], line_number: int) -> _Entry:
    if 'temporal_coordinates' in row:
        times = _parse_embedded_json(row['temporal_coordinates'], 'the time')
        has_shape = bool(_parse_embedded_json(row.get('spatial_coordinates') or '[]', 'the shape'))
    else:
        times = [row['temporal_segment_start'], row['temporal_segment_end']]
        has_shape = not times[1].strip()  # The segment export writes a shape without an end.
    media_url = _parse_embedded_json(row['file_list'], 'the file list')[0]
    attribute_values = _parse_embedded_json(row['metadata'], 'the metadata')
    return _Entry(line_number, media_url, times, has_shape, attribute_values)


def _parse_embedded_json(text: str, description: str) -> Any:
    try:
        return parse_json(text, description)
    except InputError:
        raise InputError(
            f'{description} is not valid JSON: {text[:40]!r}. If a spreadsheet saved this file, '
            'export it again or read the project JSON.',
            code='invalid_json',
        ) from None


def _add_entry(entry: _Entry, attributes: dict[str, Any], records: Records) -> None:
    """Add one event for each label of an entry's selected timelines."""
    times = entry.times
    if entry.has_shape or not times:
        records.skipped_counts['shapes and file-level attributes'] += 1
        return
    if len(times) > 2 or not isinstance(times, list):
        raise InputError(f'expected a start and an end, not {times!r:.60}.', code='malformed_file')
    timeline_labels = _collect_timeline_labels(entry, attributes)
    selected_timelines = [name for name in timeline_labels if records.select_tier(name)]
    if len(selected_timelines) > 1 and not records.options.tiers:
        raise InputError(
            f'the entry has the attributes {format_names(selected_timelines)}. Select the one '
            'that contains the label with `tiers=NAME`.',
            code='ambiguous_tier',
            option='tiers',
        )
    start = time_of(times[0], ',')
    end = time_of(times[1], ',') if len(times) == 2 else NO_END
    labels = ['']
    if timeline_labels:
        labels = [label for name in selected_timelines for label in timeline_labels[name]]
    for label in labels:
        records.add(entry.position, parse_media_path(entry.media_url), label, start, end=end)


def _collect_timeline_labels(entry: _Entry, attributes: dict[str, Any]) -> dict[str, list[str]]:
    """Return an entry's labels, by the name of their timeline attribute."""
    timeline_labels = {}
    for attribute_id, value in entry.attribute_values.items():
        attribute = attributes.get(attribute_id, {})
        is_point = len(entry.times) == 1
        is_timeline = is_point or attribute.get('anchor_id', _TIMELINE_ANCHOR) == _TIMELINE_ANCHOR
        if is_timeline and text_of(value) not in ('', '_DEFAULT'):
            name = text_of(attribute.get('aname', attribute_id))
            timeline_labels[name] = _decode_labels(text_of(value), attribute)
    return timeline_labels


def _decode_labels(value: str, attribute: dict[str, Any]) -> list[str]:
    """Return the texts of the option keys in ``value``. A typed timeline name is its own text."""
    attribute_type = str(attribute.get('type', _TEXT_ATTRIBUTE_TYPE))
    options = attribute.get('options', {})
    keys = value.split(',') if attribute_type == _CHECKBOX_ATTRIBUTE_TYPE else [value]
    if attribute_type == _TEXT_ATTRIBUTE_TYPE or not all(key in options for key in keys):
        return [value]
    return [text_of(options[key]) for key in keys]

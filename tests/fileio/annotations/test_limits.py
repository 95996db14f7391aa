"""Size limits, and corrupt or malformed files."""

import copy
import gzip
import io
import json
import zipfile

import openpyxl
import pytest

from mmspl.errors import InputError
from mmspl.fileio import tables, text, workbooks
from mmspl.fileio.annotations import read_events, read_points
from tests.assertions import raises_input_error
from tests.fileio.annotations.documents import (
    ACTIVITYNET_DATABASE,
    BORIS_PROJECT,
    LABEL_STUDIO_TASKS,
    VIA_PROJECT,
)
from tests.fileio.annotations.helpers import collect_errors, read_rows

ENTITIES = '<!DOCTYPE a [<!ENTITY a "aaaa"><!ENTITY b "&a;&a;&a;">]><annotations>&b;</annotations>'
# Content, error code, and the location's line suffix.
INVALID_FILES = {
    'deep JSON': ('{"database":' + '[' * 1_000_000, 'nesting_too_deep', ''),
    'deep XML': ('<a>' * 100_000, 'nesting_too_deep', ''),
    'entities': (ENTITIES, 'forbidden_xml_declaration', ':1'),
    'many lines': ('a' + '\n' * (tables.MAX_LINES + 1), 'too_many_lines', ''),
    'long line': ('a,1,x\n' + ',' * 200_000, 'line_too_long', ':2'),
    'long number': ('{"database": ' + '1' * 10_000 + '}', 'number_too_long', ''),
    'duplicate key': ('{"database": {"a": {}, "a": {"annotations": []}}}', 'duplicate_key', ''),
    'truncated JSON': ('{"database": {\n"a": ', 'invalid_json', ':2'),
    'truncated XML': ('<annotations>\n<image', 'invalid_xml', ':2'),
    'truncated workbook': (b'PK\x03\x04abc', 'invalid_workbook', ''),
    'truncated gzip': (gzip.compress(b'a,1,x')[:-6], 'corrupt_file', ''),
    'xls workbook': (b'\xd0\xcf\x11\xe0abc', 'invalid_workbook', ''),
    'unknown JSON': ('{"a": 1}', 'unknown_format', ''),
    'unknown XML': ('<a/>', 'unknown_format', ''),
}


def make_workbook(edit_xml):
    """Return a two-row workbook, with ``edit_xml`` applied to the XML of its sheet."""
    workbook, original, edited = openpyxl.Workbook(), io.BytesIO(), io.BytesIO()
    workbook.active.append(['a', 1, 'x'])
    workbook.active.append(['a', 2, 'x'])
    workbook.save(original)
    with (
        zipfile.ZipFile(original) as source,
        zipfile.ZipFile(edited, 'w', zipfile.ZIP_DEFLATED) as target,
    ):
        for name in source.namelist():
            content = source.read(name)
            target.writestr(name, edit_xml(content) if 'sheet1' in name else content)
    return edited.getvalue()


def iter_mutations(node):
    """Yield copies of a JSON value, each with one node replaced."""
    yield from (None, 'x', -1, float('inf'), [[1]], {'a': 1})
    if isinstance(node, list | dict):
        for key in node if isinstance(node, dict) else range(len(node)):
            for child in iter_mutations(node[key]):
                mutation = copy.copy(node)
                mutation[key] = child
                yield mutation


def test_oversized_file_is_rejected(tmp_path):
    with open(tmp_path / 'huge.csv', 'wb') as file:
        file.truncate(text.MAX_BYTES + 1)
    with raises_input_error('file_too_large', '512 MiB', location='huge.csv'):
        read_events(tmp_path / 'huge.csv')


@pytest.mark.parametrize(
    ('content', 'code', 'line_suffix'), INVALID_FILES.values(), ids=INVALID_FILES
)
def test_invalid_file_is_rejected(write_file, content, code, line_suffix):
    assert collect_errors(write_file(content)) == [(f'clicks.csv{line_suffix}', code, None)]


@pytest.mark.parametrize(
    ('edit_xml', 'code'),
    [
        (lambda xml: xml.replace(b'<row r="2"', b'<row r="2000000000"'), 'workbook_too_large'),
        (lambda xml: xml.replace(b'</row>', b'<c/>' * (1 << 20) + b'</row>'), 'line_too_long'),
        (lambda xml: b'<!DOCTYPE a [<!ENTITY a "a">]>' + xml, 'invalid_workbook'),
    ],
    ids=['row number', 'row length', 'entities'],
)
def test_invalid_sheet_is_rejected(write_file, edit_xml, code):
    with raises_input_error(code, location='clicks.csv'):
        read_events(write_file(make_workbook(edit_xml)))


def test_workbook_decompression_is_limited(write_file, monkeypatch):
    monkeypatch.setattr(workbooks, 'MAX_UNPACKED_BYTES', 1 << 20)
    with raises_input_error('file_too_large', '1 MiB'):
        read_events(write_file(make_workbook(lambda xml: xml + b' ' * (1 << 20))))


def test_wrong_sheet_dimensions_hide_no_rows(write_file):
    path = write_file(make_workbook(lambda xml: xml.replace(b'A1:C2', b'A1:A1')))
    assert read_rows(path) == [('a', 1, 'x'), ('a', 2, 'x')]


def test_gzip_decompression_is_limited(write_file, monkeypatch):
    monkeypatch.setattr(text, 'MAX_BYTES', 1 << 20)
    with raises_input_error('file_too_large', '1 MiB'):
        read_events(write_file(gzip.compress(b' ' * (2 << 20))))


def test_encoding_option_is_suggested_only_for_annotation_files(write_file):
    path = write_file('a,1,café'.encode('cp1252'))
    assert collect_errors(path) == [('clicks.csv:1', 'invalid_encoding', 'encoding')]
    fps_path = write_file('{"café": 25}'.encode('cp1252'), 'rates.json')
    path = write_file('video,frame,label\na,1,x')
    assert collect_errors(path, fps=str(fps_path)) == [('rates.json:1', 'invalid_encoding', None)]


@pytest.mark.parametrize(
    'document', [BORIS_PROJECT, LABEL_STUDIO_TASKS, VIA_PROJECT, ACTIVITYNET_DATABASE]
)
def test_mutated_json_yields_valid_points_or_located_errors(write_file, document):
    for mutation in iter_mutations(document):
        path = write_file(json.dumps(mutation), 'mutated.json')
        try:
            points = read_points(path, dict(fps=24, intervals='start'))
        except InputError as error:
            for diagnostic in error.diagnostics:
                assert diagnostic.code
                assert str(diagnostic).startswith(str(path))
        else:
            assert ((points.times >= 0) & (points.times < 200)).all()

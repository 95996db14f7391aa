"""A project that an earlier release of ``mmspl annotate`` wrote opens whole.

The fixture holds the project, its rendered videos, the browser's ``localStorage`` with three
pending edits, and that release's API responses (``expected.json``) and exports.
"""

import io
import json
import os
import shutil
import zipfile
from pathlib import Path

import msgspec
import numpy as np
import pytest

from mmspl.annotate.address import Address
from mmspl.annotate.project_settings import Settings
from mmspl.annotate.schemas import Edit, convert_rows_to_points, convert_rows_to_segments
from mmspl.fileio.annotations import read_segments
from mmspl.fileio.results import read_results
from tests.annotate.exported_files import list_video_rows, read_records
from tests.annotate.servers import fetch_bytes, fetch_json, read_rows, run_server

FIXTURE = Path(__file__).parent / 'format_2/annotate'
EXPECTED = json.loads((FIXTURE / 'expected.json').read_text())
LOCAL_STORAGE = json.loads((FIXTURE / 'local_storage.json').read_text())
PENDING_EDITS = [value for key, value in LOCAL_STORAGE.items() if '/edit ' in key]


@pytest.fixture
def server(tmp_path):
    """A server on a copy of the stored project, with the stored token."""
    for name in 'videos', 'project':
        shutil.copytree(FIXTURE / name, tmp_path / name)
    address_path = tmp_path / 'project/.mmspl/address.json'
    address = json.loads(address_path.read_text())
    address['folder'] = os.fsencode((tmp_path / 'project').resolve())
    address_path.write_bytes(msgspec.json.encode(address))
    with run_server(tmp_path) as server:
        yield server


def apply_stored_correction(rows):
    """Return sorted (start, end, label) rows, with the project's one annotated segment in place."""
    return sorted((3.48, 4.98, 'shake') if 3.31 < row[0] < 3.32 else row for row in rows)


def test_stored_project_opens_with_tables_and_detections(server, tmp_path):
    state = fetch_json(server, 'api/state')
    assert server.address.token == 'example-token'
    assert state['errors'] == state['notices'] == []
    assert state['tables'] == {
        'classes': EXPECTED['tables']['classes'],
        'points': EXPECTED['tables']['clicks'],
        'reviewed': EXPECTED['tables']['reviewed'],
    }
    assert state['model']['video_count'] == EXPECTED['model']['videos']
    for video, detections in EXPECTED['detections'].items():
        rows = fetch_json(server, f'api/video-results?video={video}')['rows']
        expected_rows = apply_stored_correction(tuple(row[:3]) for row in detections)
        assert [tuple(row[:3]) for row in rows] == expected_rows
    assert fetch_json(server, 'api/suggested-intervals') == EXPECTED['ranked_intervals']
    for name in 'classes.csv', 'clicks.csv', 'reviewed.csv', 'settings.json':
        stored = (FIXTURE / 'project' / name).read_bytes()
        assert (tmp_path / 'project' / name).read_bytes() == stored


def test_stored_project_exports_stored_rows_with_its_correction(server, tmp_path):
    stored_model = (FIXTURE / 'project/model.pth').read_bytes()
    assert fetch_bytes(server, 'api/download?name=model.pth') == stored_model
    for name in 'summary.csv', 'detections.csv', 'detections.boris':
        (tmp_path / name).write_bytes(fetch_bytes(server, f'api/download?name={name}'))
    archive = zipfile.ZipFile(io.BytesIO(fetch_bytes(server, 'api/download?name=elan.zip')))
    archive.extractall(tmp_path / 'elan')

    for name in 'detections.csv', 'detections.boris', 'elan':
        read_table = read_results if name.endswith('.csv') else read_segments
        actual, stored = (read_table(root / name) for root in (tmp_path, FIXTURE / 'exports'))
        for video in EXPECTED['detections']:
            expected_rows = apply_stored_correction(list_video_rows(stored, video))
            assert list_video_rows(actual, video) == expected_rows, name
    records = zip(
        *(read_records(root / 'summary.csv') for root in (tmp_path, FIXTURE / 'exports')),
        strict=True,
    )
    changed_rows = [
        (new['video'], new['label']) for new, old in records if not old.items() <= new.items()
    ]
    assert changed_rows == [('test/test_1', 'shake')]


def test_stored_model_is_exported_with_renamed_class(tmp_path):
    from mmspl.annotate.training_jobs import rename_model_classes
    from mmspl.apis import init_localizer

    path = Path(shutil.copy(FIXTURE / 'project/model.pth', tmp_path))
    rename_model_classes(lambda *_: None, path, {'spin': 'turn'})
    assert init_localizer(path).classes == ['bounce', 'shake', 'turn']


def test_stored_model_reproduces_stored_detections(server):
    from mmspl.annotate.training_jobs import update_detections

    paths = server.session.paths
    expected = read_results(FIXTURE / 'project/detections.json')
    points, reviewed = server.session.project.load_annotations()
    annotations = convert_rows_to_points(points), convert_rows_to_segments(reviewed)
    update_detections(lambda *_: None, paths, paths.model, {}, list(expected.videos), *annotations)
    actual = read_results(paths.detections)
    np.testing.assert_allclose(actual.spans, expected.spans)
    np.testing.assert_allclose(actual.scores, expected.scores, atol=1e-4)
    assert actual.meta['stretches'] == expected.meta['stretches']


def test_page_saves_stored_pending_edits(server, browser, tmp_path):
    from tests.annotate.page_actions import wait_until, wait_until_saved

    page = browser.new_page()
    page.add_init_script(f'Object.assign(localStorage, {json.dumps(LOCAL_STORAGE)})')
    page.goto(server.address.format_url())
    wait_until(page, "viewer.isReady && viewer.videoName === 'test/test_1' && viewer.time === 3")
    wait_until_saved(page)
    assert page.locator('#reaction').input_value() == '0.4'
    page.close()
    assert ('test/test_1', 10, '', 'spin') in read_rows(tmp_path)
    assert ('test/test_1', 0, 3) in read_rows(tmp_path, 'reviewed')
    assert ('roll', 'r', '#8a5fc7') in read_rows(tmp_path, 'classes')
    for name in 'classes.csv', 'clicks.csv', 'reviewed.csv':
        stored_lines = (FIXTURE / 'project' / name).read_bytes().splitlines()
        assert set(stored_lines) < set((tmp_path / 'project' / name).read_bytes().splitlines())


@pytest.mark.parametrize(
    ('stored_type', 'text'),
    [
        (Settings, (FIXTURE / 'project/settings.json').read_text()),
        (Address, (FIXTURE / 'project/.mmspl/address.json').read_text()),
        *((Edit, text) for text in PENDING_EDITS),
    ],
    ids=['settings', 'address', 'point_edit', 'reviewed_edit', 'class_edit'],
)
def test_serializer_round_trips_and_rejects_unknown_key(stored_type, text):
    stored = json.loads(text)
    decoded = msgspec.json.decode(text, type=stored_type)
    assert json.loads(msgspec.json.encode(decoded)) == stored
    with pytest.raises(msgspec.ValidationError, match='extra_key'):
        msgspec.json.decode(json.dumps(stored | {'extra_key': 1}), type=stored_type)


@pytest.mark.parametrize(
    'edit',
    [
        {'clicks': {'append': []}},
        {'clicks': {'add': [['a', 1, 1, 'groom', 'extra']]}},
        {'reviewed': {'add': [['a', 1, 2, 'extra']]}},
        {'classes': {'add': [['groom', 'g', '#7fb2ec', 'extra']]}},
    ],
)
def test_edit_rejects_unknown_operation_or_column(edit):
    with pytest.raises(msgspec.ValidationError):
        msgspec.json.decode(json.dumps(edit), type=Edit)

"""The HTTP API, without a browser."""

import http.client
import io
import shutil
import stat
import subprocess
import sys
from contextlib import closing

import pytest
from PIL import Image

from mmspl.annotate import routes
from mmspl.annotate.address import load_address
from mmspl.annotate.project_paths import ProjectPaths
from mmspl.fileio.results import write_results
from mmspl.structures import Segments
from tests.annotate.servers import fetch_bytes, fetch_json, run_server, send_request, write_project
from tests.conftest import REPOSITORY_ROOT
from tests.video.rendering import read_clock


def assert_bad_request(response, code):
    assert (response.status, response.headers['X-Error-Code']) == (400, code), response.body


def test_server_requires_token_loopback_host_and_same_origin(server, tmp_path):
    assert server.listener.getsockname()[0] == '127.0.0.1'
    assert stat.S_IMODE((tmp_path / 'project/.mmspl/address.json').stat().st_mode) == 0o600
    assert send_request(server, 'api/state').status == 200
    assert send_request(server, '', Host='localhost:9').status == 200
    for token in '', 'wrong', server.address.token[:-1], '%C3%A9':
        assert send_request(server, 'api/state', token=token).status == 403
    for headers in {'Host': 'example.test'}, {'Origin': 'http://127.0.0.1:1'}, {'Origin': 'null'}:
        assert send_request(server, 'api/state', **headers).status == 403


def test_server_rejects_path_traversal(server, tmp_path):
    for path in '../server.py', 'shared/%2e%2e/report/rows.js', 'api/video?video=../videos/a.mp4':
        assert send_request(server, path).status == 404
    download_path = 'api/download?name=../clicks.csv'
    assert_bad_request(send_request(server, download_path), 'missing_model')
    detections = Segments.from_columns(['a'], [[3, 4]], ['groom'], [0.6])
    write_results(tmp_path / 'project/detections.json', detections)
    assert_bad_request(send_request(server, download_path), 'unknown_export')


def test_one_time_token_redirects_once(server):
    token = server.auth.one_time_token
    assert send_request(server, '', token=token).headers['location'] == f'/{server.address.token}/'
    assert send_request(server, '', token=token).status == 403


def test_server_returns_byte_ranges_thumbnails_and_frame_times(server, tmp_path):
    response = send_request(server, 'api/video?video=a', Range='bytes=10-19')
    assert response.status == 206
    assert response.body == (tmp_path / 'videos/a.mp4').read_bytes()[10:20]
    # The file stays open, so each request starts at the previous one's position.
    for earliest_time, time in (5.1, 5.5), (7.9, 9), (0, 0), (2, 2.2):
        jpeg = fetch_bytes(server, f'api/thumbnail?video=a&time={time}&earliest={earliest_time}')
        assert earliest_time <= read_clock(Image.open(io.BytesIO(jpeg))) <= time
        frame_times = fetch_json(server, 'api/frames?video=a&start=-4&end=0.1')
        assert frame_times == pytest.approx([0, 0.04, 0.08, 0.12])
    (tmp_path / 'videos/a.mp4').write_text('no longer a video')
    assert send_request(server, 'api/frames?video=a&start=0&end=1').status == 400
    assert send_request(server, 'api/frames?video=b&start=0&end=1').status == 200
    assert_bad_request(send_request(server, 'api/frames?video=a&start=nan&end=1'), 'invalid_value')
    response = send_request(server, 'api/thumbnail?video=b&time=1e300&earliest=0')
    assert_bad_request(response, 'invalid_value')


@pytest.mark.parametrize('is_chunked', [False, True])
def test_body_past_size_limit_is_rejected(server, tmp_path, monkeypatch, is_chunked):
    body = b'{"clicks": {"add": [["a", 1, 1, "groom"]]}}'
    monkeypatch.setattr(routes, 'MAX_BYTES', len(body) - 1)
    with closing(http.client.HTTPConnection('127.0.0.1', server.address.port)) as connection:
        content = iter([body[:20], body[20:]]) if is_chunked else body
        connection.request('POST', f'/{server.address.token}/api/edit', content)
        response = connection.getresponse()
    assert (response.status, response.headers['X-Error-Code']) == (400, 'request_too_large')
    assert not (tmp_path / 'project/clicks.csv').exists()


def test_edit_route_rejects_rows_that_would_not_round_trip(server, tmp_path):
    for table_name, row, code in [
        ('clicks', ['a', -1, 1, 'groom'], 'invalid_edit'),
        ('clicks', ['a', 2, 1, 'groom'], 'end_before_start'),
        ('clicks', ['a', 1, 1, 'Groom'], 'duplicate_class'),
        ('clicks', ['a', 1, 1, 'two\nlines'], 'invalid_class_name'),
        ('clicks', ['unknown', 1, 1, 'groom'], 'unknown_video'),
        ('reviewed', ['unknown', 1, 2], 'unknown_video'),
        ('reviewed', ['a', 1, 1], 'end_before_start'),
        ('classes', ['not: this', '', ''], 'invalid_class_name'),
        ('classes', ['groom', 'x', ''], 'duplicate_class'),
        ('classes', ['dig', '0', ''], 'invalid_class_key'),
        ('classes', ['dig', 'd', 'url(x)'], 'invalid_class_color'),
    ]:
        assert_bad_request(send_request(server, 'api/edit', {table_name: {'add': [row]}}), code)
    assert [path.name for path in (tmp_path / 'project').glob('*.csv')] == ['classes.csv']


def test_external_change_between_runs_is_reported_and_backed_up(tmp_path):
    write_project(tmp_path)
    rows = [['a', 1, 1, 'groom'], ['b', 2, 3, 'rear']]
    with run_server(tmp_path) as server:
        send_request(server, 'api/edit', {'clicks': {'add': rows}})
    with run_server(tmp_path) as server:
        state = fetch_json(server, 'api/state')
    assert state['notices'] == []
    assert state['tables']['points'] == rows

    (tmp_path / 'project/clicks.csv').write_text('\ufeffvideo;start;end;label\r\n;;;\r\n')
    with run_server(tmp_path) as server:
        [notice] = fetch_json(server, 'api/state')['notices']
    assert '0 rows added, 2 removed' in notice
    [backup_path] = (tmp_path / 'project/backups').glob('clicks*before.csv')
    assert 'rear' in backup_path.read_text()


def test_copied_project_gets_new_token(server, tmp_path):
    shutil.copytree(tmp_path / 'project', tmp_path / 'copy')
    assert load_address(ProjectPaths(tmp_path / 'copy')).token != server.address.token


def test_server_imports_neither_torch_nor_numba():
    script = 'import sys, mmspl.annotate.server; print({"torch", "numba"} & set(sys.modules))'
    output = subprocess.check_output([sys.executable, '-c', script], cwd=REPOSITORY_ROOT, text=True)
    assert output.strip() == 'set()'

import json
import os
import shutil
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest

from mmspl.apis.config import load_config
from mmspl.apis.prepare import benchmark_files, prepare
from mmspl.cli import main
from mmspl.datasets import build_validated_dataset
from mmspl.fileio.features import find_features
from tests.assertions import raises_input_error
from tests.datasets.benchmark_data import get_snippet_counts, write_i3d_features
from tests.fileio.feature_files import read_features
from tests.fileio.test_feature_security import PickledCall

HR_PRO = '/pipixin321/HR-Pro/1abb331d8c8aa13366e465abf2f15d013b3455a2/dataset'
SF_NET = '/Flowerfan/SF-Net/a82bc04bd65cc4426cfd0c7665f236b93c37a78c/data'
TCN = '/bityangke/AP_TCN/655684133f9059b4a980ffc88d4fec6ae8735b87/features/GTEA/SpatialCNN'
DIRECTORY_BY_URL_PREFIX = {
    **{f'{SF_NET}/{n}-Annotations/single_frames': 'sf_net' for n in ('Thumos14', 'GTEA', 'BEOID')},
    SF_NET: 'sf_net',
    HR_PRO: 'hr_pro',
    TCN: 'tcn_gtea',
}


@pytest.fixture
def published(shared):
    return shared / 'data/published'


@pytest.fixture
def server(published, monkeypatch):
    """A loopback server of the published files, which truncates those in ``truncated_names``."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            prefix = next(
                prefix for prefix in DIRECTORY_BY_URL_PREFIX if self.path.startswith(prefix)
            )
            path = published / (DIRECTORY_BY_URL_PREFIX[prefix] + self.path.removeprefix(prefix))
            content = path.read_bytes()[: 100 if path.name in server.truncated_names else None]
            server.requested_names.append(path.name)
            self.send_response(200)
            self.end_headers()
            self.wfile.write(content)

        def log_message(self, *_):
            pass

    monkeypatch.setenv('no_proxy', '127.0.0.1')
    monkeypatch.setattr(benchmark_files, 'RETRY_COUNT', 0)
    with HTTPServer(('127.0.0.1', 0), Handler) as server:
        server.truncated_names, server.requested_names = set(), []
        server.url = f'http://127.0.0.1:{server.server_port}'
        server.flags = ['--mirror', server.url]
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def run_import(published, tmp_path):
    def run(features, *extra_flags, name='gtea'):
        flags = ['--from', published, '--root', tmp_path / 'root', '--features', features]
        return main(['prepare', name, *map(str, flags), *extra_flags])

    return run


@pytest.mark.parametrize(('name', 'file_count'), [('thumos14', 9), ('gtea', 9), ('beoid', 9)])
def test_prepare_downloads_each_benchmark(server, tmp_path, name, file_count):
    assert main(['prepare', name, '--root', str(tmp_path), *server.flags]) == 0
    assert len(list(tmp_path.rglob('*.*'))) == len(server.requested_names) == file_count


def test_prepare_discards_corrupt_download_and_resumes(server, tmp_path):
    command = ['prepare', 'gtea', '--root', str(tmp_path), *server.flags]
    server.truncated_names = {'GTEA4.txt'}
    with raises_input_error('checksum_mismatch', 'GTEA4.txt', option='source'):
        prepare('gtea', tmp_path, mirror=server.url)
    assert (tmp_path / 'GTEA3.txt').exists() and not (tmp_path / 'GTEA4.txt').exists()
    server.truncated_names, server.requested_names = set(), []
    assert main(command) == 0 and server.requested_names == ['GTEA4.txt', 'videoname.npy']

    (tmp_path / 'GTEA1.txt').write_text('my corrections')
    assert main(command) == 1 and (tmp_path / 'GTEA1.txt').read_text() == 'my corrections'
    assert main([*command, '--force']) == 0 and (tmp_path / 'GTEA1.txt').stat().st_size == 11524


def test_prepared_gtea_cnn_trains_and_equals_gtea_s1(server, shared, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    config = 'mmspl::spl_loc_gtea_cnn.py'
    assert main(['prepare', 'gtea-cnn', *server.flags]) == 0
    assert main(['train', config, '--cfg-options', 'train_cfg.max_iters=3']) == 0

    reference = shared / 'data/sets/gtea_s1'
    cfg = load_config(config, {'label_set': 'manual1'})
    train, test = build_validated_dataset(cfg, 'train'), build_validated_dataset(cfg, 'test')
    assert [video.name for video in train.videos] == list(find_features(reference / 'train'))
    assert sum(len(video.point_times) for video in train.videos) == 276
    np.testing.assert_allclose(
        train[0]['inputs'], np.load(reference / 'train/S2_Cheese_C1.npy'), 1e-3, 1e-4
    )
    ground_truth = json.loads((reference / 'test_segments.json').read_text())['database']
    counts = {video: len(record['annotations']) for video, record in ground_truth.items()}
    assert {video.name: len(video.gt_segments) for video in test.videos} == counts


def test_prepare_reports_progress_and_prints_nothing(server, tmp_path, capsys):
    reports = []
    prepare('gtea', tmp_path, mirror=server.url, progress=reports.append)
    assert reports == [('download', count, 9) for count in range(10)]
    assert capsys.readouterr() == ('', '')


def test_prepare_reports_files_missing_from_source(published, tmp_path):
    with raises_input_error('missing_file', 'GTEA1.txt', location='hr_pro'):
        prepare('gtea', tmp_path, source=published / 'hr_pro')
    assert (tmp_path / 'gt_full.json').exists()


@pytest.mark.parametrize(
    ('layout', 'archive_format'), [('hr_pro', 'gztar'), ('lacp', 'zip'), ('lacp', None)]
)
def test_prepare_imports_archives_and_directories(
    shared, run_import, tmp_path, layout, archive_format
):
    download = tmp_path / 'download'
    write_i3d_features(shared, 'gtea', layout, download / 'features')
    expected = read_features(find_features(download)['features/test/S1_Tea_C1'])
    if archive_format:
        download = shutil.make_archive(tmp_path / 'packed', archive_format, download)
    assert run_import(download) == 0 and run_import(download) == 0
    imported = find_features(tmp_path / 'root/features')
    assert len(imported) == 28
    np.testing.assert_array_equal(read_features(imported['test/S1_Tea_C1']), expected)


def test_prepare_replaces_different_features_only_with_force(shared, run_import, tmp_path):
    for layout in ('lacp', 'hr_pro'):
        write_i3d_features(shared, 'gtea', layout, tmp_path / layout)
    assert run_import(tmp_path / 'lacp') == 0 and run_import(tmp_path / 'hr_pro') == 1
    assert len(list((tmp_path / 'root/features').rglob('*.npy'))) == 56
    assert run_import(tmp_path / 'hr_pro', '--force') == 0
    assert len(list((tmp_path / 'root/features').rglob('*.npy'))) == 28
    assert len(list((tmp_path / 'lacp').rglob('*.npy'))) == 56


def test_prepare_ignores_path_traversal_and_rejects_truncated_archive(
    shared, published, run_import, tmp_path
):
    write_i3d_features(shared, 'gtea', 'hr_pro', tmp_path / 'download')
    archive = tmp_path / 'features.tar'
    with tarfile.open(archive, 'w') as tar:
        for path in (tmp_path / 'download').rglob('*.npy'):
            tar.add(path, f'../../escaped/{path.name}')
    assert run_import(archive) == 0 and not list(tmp_path.rglob('escaped'))
    archive.write_bytes(archive.read_bytes()[:500_000])
    with raises_input_error('corrupt_file', location='features.tar'):
        prepare('gtea', tmp_path / 'root', published, archive)


def write_joint_file(path, arrays):
    joint = np.empty(len(arrays), object)
    for i, array in enumerate(arrays):
        joint[i] = array
    np.save(path, joint)
    return path


@pytest.mark.parametrize('name', ['gtea', 'beoid'])
def test_prepare_names_joint_arrays_and_validates_their_lengths(
    shared, published, run_import, tmp_path, name
):
    videos = np.load(published / f'sf_net/{name.upper()}-Annotations/videoname.npy').astype(str)
    counts = get_snippet_counts(shared, name)
    arrays = [np.full((counts[video][1], 2048), i, 'f2') for i, video in enumerate(videos)]
    path = tmp_path / f'{name.upper()}-I3D-JOINTFeatures.npy'
    with raises_input_error('invalid_benchmark_features', location=path.name) as caught:
        prepare(name, tmp_path / 'root', published, write_joint_file(path, arrays[::-1]))
    assert any('accept=duration' in str(diagnostic) for diagnostic in caught.value.diagnostics)
    assert not (tmp_path / 'root/features').exists()
    assert run_import(write_joint_file(path, arrays), name=name) == 0
    for i, video in enumerate(videos):
        assert np.load(tmp_path / f'root/features/{counts[video][0]}/{video}.npy')[0, 0] == i


def test_joint_file_executes_no_code(published, tmp_path):
    marker = tmp_path / 'marker'
    path = write_joint_file(tmp_path / 'joint.npy', [PickledCall(os.mkdir, str(marker))])
    with raises_input_error('corrupt_file', '.mkdir', location='joint.npy'):
        prepare('gtea', tmp_path / 'root', published, path)
    assert not marker.exists()

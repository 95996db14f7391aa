import hashlib
import json
import shutil
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest

from mmspl.apis.config import load_config
from mmspl.apis.prepare import BENCHMARKS, benchmark_files, prepare
from mmspl.apis.prepare.activitynet import convert_activitynet
from mmspl.datasets import build_validated_dataset
from tests.assertions import raises_input_error

VIDEOS = [f'P{number:02}_cam01_P{number:02}_tea' for number in (3, 16, 29, 41, 54)]


@pytest.fixture
def write_download(tmp_path, monkeypatch):
    """A function that writes a benchmark with 3 actions of 30 frames per video, as MS-TCN's is."""

    def write(name, labels, timestamps=(5, 40, 70)):
        layout = BENCHMARKS[name].frame_layout
        directory = tmp_path / 'download' / 'data' / layout.name
        for subdirectory in ('features', 'groundTruth', 'splits'):
            (directory / subdirectory).mkdir(parents=True)
        for index, video in enumerate(VIDEOS):
            features = np.random.default_rng(index).random((layout.feature_width, 90))
            np.save(directory / f'features/{video}.npy', features.astype('f2'))
            (directory / f'groundTruth/{video}.txt').write_text('\n'.join(np.repeat(labels, 30)))
            (directory / f'splits/test.split{index + 1}.bundle').write_text(f'{video}.txt\n')
        path = tmp_path / f'{layout.name}_annotation_all.npy'
        np.save(path, {f'{video}.txt': list(np.array(timestamps)) for video in VIDEOS})
        registry_line = f'{path.name} {hashlib.sha256(path.read_bytes()).hexdigest()} {path.name}'
        (tmp_path / f'{layout.name}_timestamps.txt').write_text(registry_line)
        return directory

    monkeypatch.setattr(benchmark_files, 'REGISTRY_DIRECTORY', tmp_path)
    monkeypatch.chdir(tmp_path)
    return write


def build_videos(name, split, **options):
    cfg = load_config(f'mmspl::{BENCHMARKS[name].config_name}', options)
    return build_validated_dataset(cfg, split).videos


def test_prepare_converts_one_dataset_of_archive(write_download, tmp_path):
    write_download('gtea-mstcn', ['take', 'background', 'put'])
    write_download('50salads', ['action_start', 'add_oil', 'action_end'], timestamps=(2, 20, 35))
    archive = shutil.make_archive('data', 'zip', 'download')
    prepare('50salads', source=tmp_path, features=archive)
    # 50Salads has 30 fps, and its timestamps count every second frame.
    points = (tmp_path / 'data/50salads/timestamps.csv').read_text().splitlines()
    assert points[2] == f'{VIDEOS[0]},1.35,add_oil'
    (video,) = build_videos('50salads', 'test', data_root='data/50salads/split5')
    assert (video.name, video.gt_segments.tolist()) == (VIDEOS[4], [[0, 1], [1, 2], [2, 3]])

    prepare('gtea-mstcn', source=tmp_path, features=archive)
    points = (tmp_path / 'data/gtea_mstcn/timestamps.csv').read_text().splitlines()
    assert points[2] == f'{VIDEOS[0]},2.7,not:*'
    (video,) = build_videos('gtea-mstcn', 'test')
    assert (video.duration, video.gt_segments.tolist()) == (6, [[0, 2], [4, 6]])


def test_prepare_replaces_edited_conversion_only_with_force(write_download, tmp_path):
    directory = write_download('breakfast', ['SIL', 'take_cup', 'stir_tea'])
    root = prepare('breakfast', source=tmp_path, features=directory)
    prepare('breakfast', features=directory)
    (root / 'timestamps.csv').write_text('my corrections')
    with raises_input_error('output_exists', location='timestamps.csv', option='force'):
        prepare('breakfast', features=directory)
    prepare('breakfast', features=directory, force=True)
    assert len((root / 'timestamps.csv').read_text().splitlines()) == 1 + 3 * len(VIDEOS)


@pytest.mark.parametrize(
    ('file_name', 'content', 'code'),
    [
        (f'features/{VIDEOS[1]}.npy', np.zeros((90, 2048), 'f2'), 'invalid_shape'),
        (f'features/{VIDEOS[1]}.npy', 'not an array', 'corrupt_file'),
        (f'groundTruth/{VIDEOS[1]}.txt', 'SIL\n' * 80, 'time_base_mismatch'),
        (f'groundTruth/{VIDEOS[1]}.txt', None, 'missing_features'),
        ('splits/test.split2.bundle', 'other.txt', 'unknown_video'),
    ],
)
def test_prepare_imports_nothing_from_invalid_download(
    write_download, tmp_path, file_name, content, code
):
    directory = write_download('breakfast', ['SIL', 'take_cup', 'stir_tea'], (5, 40, 85))
    (directory / file_name).unlink()
    if isinstance(content, str):
        (directory / file_name).write_text(content)
    elif content is not None:
        np.save(directory / file_name, content)
    with raises_input_error(code):
        prepare('breakfast', 'root', tmp_path, directory)
    assert [path.name for path in (tmp_path / 'root').iterdir()] == ['breakfast_annotation_all.npy']


def test_prepare_downloads_and_verifies_fisher_vectors(write_download, tmp_path, monkeypatch):
    directory = write_download('breakfast-fv', ['SIL', 'take_cup', 'stir_tea'])
    paths = sorted(path for path in directory.rglob('P*') if path.is_file())
    content = b''.join(hashlib.sha256(path.read_bytes()).digest() for path in paths)
    benchmark = BENCHMARKS['breakfast-fv']
    layout = replace(benchmark.frame_layout, content_sha256=hashlib.sha256(content).hexdigest())
    monkeypatch.setenv('no_proxy', '127.0.0.1')
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with HTTPServer(('127.0.0.1', 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        mirror = f'http://127.0.0.1:{server.server_port}'
        with raises_input_error('download_failed', '404', option='features'):
            prepare('breakfast-fv', mirror=mirror)
        archive = tmp_path / layout.archive_path
        archive.parent.mkdir(parents=True)
        shutil.move(shutil.make_archive('data', 'gztar', 'download'), archive)
        with raises_input_error('checksum_mismatch'):
            prepare('breakfast-fv', mirror=mirror)
        monkeypatch.setitem(BENCHMARKS, 'breakfast-fv', replace(benchmark, frame_layout=layout))
        root = prepare('breakfast-fv', mirror=mirror)
        archive.unlink()
        prepare('breakfast-fv', mirror=mirror)  # Nothing is downloaded again.
        server.shutdown()
    assert (root / 'split3/split_test.txt').read_text().split() == VIDEOS[2:4]
    assert [video.length for video in build_videos('breakfast-fv', 'test')] == [6]


def test_activitynet_conversion_adds_prefix_and_frame_rate(tmp_path):
    segments = [{'segment': span, 'label': 'Skiing'} for span in ([1, 4], [0, 0])]
    record = {'duration': 9, 'annotations': segments}
    official = {'database': dict.fromkeys(['a', 'b', 'unlisted'], record)}
    (tmp_path / 'activity_net.v1-3.min.json').write_text(json.dumps(official))
    (tmp_path / 'split_train.txt').write_text('v_a\n')
    (tmp_path / 'split_test.txt').write_text('v_b\n')
    (tmp_path / 'point_labels').mkdir()
    (tmp_path / 'point_labels/point_gaussian.csv').write_text(
        'class,start_frame,stop_frame,video_id,point\nSkiing,24,96,v_a,60\n'
    )
    convert_activitynet(tmp_path, force=False)
    assert json.loads((tmp_path / 'gt_full.json').read_text())['database'] == {
        'v_a': {'subset': 'train', 'duration': 9, 'annotations': segments[:1], 'fps': 24},
        'v_b': {'subset': 'test', 'duration': 9, 'annotations': segments[:1]},
    }

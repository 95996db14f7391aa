"""The shipped benchmark configs, on the published annotation files."""

import csv
import functools
import json

import numpy as np
import pytest

from mmspl.apis.config import load_config
from mmspl.apis.train import train
from mmspl.cli import main
from mmspl.datasets import PointDataset, get_dataset_config
from tests.assertions import raises_input_error
from tests.datasets.benchmark_data import write_benchmark

SHORT_RUN = {
    'model.embedding.channels': 4,
    'train_cfg.max_iters': 2,
    'train_dataloader.batch_size': 2,
}


@pytest.fixture(scope='module')
def get_data_root(shared, tmp_path_factory):
    @functools.cache
    def get_data_root(name, layout='hr_pro'):
        return write_benchmark(shared, name, layout, tmp_path_factory.mktemp(name))

    return get_data_root


def build_dataset(name, data_root, split='train', **overrides):
    cfg = load_config(f'mmspl::spl_loc_{name}.py', {'data_root': str(data_root), **overrides})
    settings = get_dataset_config(cfg, split)
    del settings['type']
    return PointDataset(**settings)


def get_point_times(dataset):
    return {video.name: tuple(video.point_times) for video in dataset.videos}


def count_points(dataset):
    return sum(video.point_annotations.point_count for video in dataset.videos)


@pytest.mark.parametrize('layout', ['hr_pro', 'lacp'])
@pytest.mark.parametrize(('name', 'video_count'), [('thumos14', 210), ('gtea', 7), ('beoid', 12)])
def test_benchmark_config_trains_and_tests(get_data_root, tmp_path, name, video_count, layout):
    overrides = SHORT_RUN | {'data_root': get_data_root(name, layout), 'label_set': 'gaussian'}
    flags = ['--work-dir', str(tmp_path), '--cfg-options']
    flags += [f'{key}={value}' for key, value in overrides.items()]
    config, results_path = f'mmspl::spl_loc_{name}.py', tmp_path / 'results.json'
    checkpoint = str(tmp_path / 'final.pth')
    assert main(['train', config, *flags]) == 0
    assert main(['test', config, checkpoint, '--out', str(results_path), *flags]) == 0
    assert len(json.loads(results_path.read_text())['results']) == video_count
    (metrics_path,) = tmp_path.glob('*/metrics.json')
    assert f'{video_count} test videos' in metrics_path.read_text()
    assert 'gaussian' in metrics_path.read_text()


@pytest.mark.parametrize(
    ('name', 'label_set', 'video_count', 'point_count'),
    [
        ('thumos14', 'manual2', 200, 2920),  # This file has the mistyped video name.
        ('thumos14', 'manual3', 199, 3014),
        ('thumos14', 'uniform', 200, 3003),
        ('gtea', 'manual1', 21, 369),
        ('gtea', 'uniform', 21, 367),
        ('beoid', 'manual4', 46, 599),
    ],
)
def test_label_set_loads_every_point(get_data_root, name, label_set, video_count, point_count):
    dataset = build_dataset(name, get_data_root(name), label_set=label_set)
    assert (len(dataset.videos), count_points(dataset)) == (video_count, point_count)


@pytest.mark.parametrize('layout', ['hr_pro', 'lacp'])
def test_gaussian_points_use_per_video_frame_rates(get_data_root, layout):
    database = json.loads((get_data_root('thumos14') / 'gt_full.json').read_text())['database']
    dataset = build_dataset('thumos14', get_data_root('thumos14', layout), label_set='gaussian')
    assert count_points(dataset) == 3003
    for video in dataset.videos:
        spans = np.array([entry['segment'] for entry in database[video.name]['annotations']])
        times = video.point_times[:, None]
        assert ((spans[:, 0] - 0.1 <= times) & (times <= spans[:, 1] + 0.1)).any(axis=1).all()


def test_manual_label_set_samples_one_annotator_per_video(get_data_root):
    def load_point_times(**overrides):
        return get_point_times(build_dataset('gtea', get_data_root('gtea'), **overrides))

    annotators = [load_point_times(label_set=f'manual{number}') for number in (1, 2, 3, 4)]
    sampled = load_point_times()
    annotator_indices = {
        [annotator[video] for annotator in annotators].index(times)
        for video, times in sampled.items()
    }
    assert annotator_indices == {0, 1, 2, 3}
    assert sampled == load_point_times()
    assert sampled != load_point_times(label_seed=1)


def test_mistyped_video_name_is_rejected_without_erratum(get_data_root):
    settings = {'time_base': {'stride': 0.64}, 'data_root': get_data_root('thumos14')}
    with raises_input_error(
        'unknown_video', "'video_validation_0000945'", location='THUMOS2.txt:5485'
    ):
        PointDataset('features/train', points='THUMOS2.txt', **settings)


def test_ambiguous_intervals_are_ignored_only_on_request(get_data_root):
    dataset = build_dataset('thumos14', get_data_root('thumos14'), 'test')
    assert all(video.ignored is None for video in dataset.videos)
    assert sum(len(video.gt_segments) for video in dataset.videos) == 3311

    dataset = build_dataset('thumos14', get_data_root('thumos14'), 'test', ignore_ambiguous=True)
    ignored = {video.name: video.ignored for video in dataset.videos}
    assert ignored['video_test_0000278'].tolist() == [[0, 1.4], [95.7, 97.2]]
    assert 'ambiguous' in dataset.metainfo['protocol']


@pytest.mark.parametrize('label_set', ['manual', 'gaussian'])
def test_ground_truth_boundaries_do_not_affect_weights(shared, tmp_path, label_set):
    data_root = write_benchmark(shared, 'gtea', 'hr_pro', tmp_path / 'data', random_rows=200)
    overrides = SHORT_RUN | {
        'data_root': str(data_root),
        'label_set': label_set,
        'train_cfg.max_iters': 4,
        'train_dataloader.batch_size': 21,
    }

    def train_weights(run_name):
        runner = train('mmspl::spl_loc_gtea.py', tmp_path / run_name, options=overrides)
        return runner.model.state_dict()

    def has_baseline_weights(run_name):
        return all(value.equal(baseline[key]) for key, value in train_weights(run_name).items())

    baseline = train_weights('baseline')
    ground_truth = json.loads((data_root / 'gt_full.json').read_text())
    for record in ground_truth['database'].values():
        if record['subset'] == 'training':
            record['annotations'] = [{'segment': [0.5, 1], 'label': 'stir'}]
    (data_root / 'gt_full.json').write_text(json.dumps(ground_truth))
    table_path = data_root / 'point_labels/point_gaussian.csv'
    rows = list(csv.DictReader(table_path.read_text().splitlines()))
    with table_path.open('w') as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(row | {'start_frame': 9, 'stop_frame': 2} for row in rows)
    assert has_baseline_weights('changed_boundaries')

    for path in (table_path, *data_root.glob('GTEA?.txt')):
        path.write_text(path.read_text().replace('take', 'put', 1))
    assert not has_baseline_weights('changed_label')


def test_missing_benchmark_names_the_prepare_command(tmp_path, capsys):
    data_root = tmp_path / 'gtea'
    command = ['train', 'mmspl::spl_loc_gtea.py', '--work-dir', str(tmp_path / 'run')]
    assert main([*command, '--cfg-options', f'data_root={data_root}']) == 1
    first_line = capsys.readouterr().err.splitlines()[0]
    assert str(data_root) in first_line and 'mmspl prepare gtea --features' in first_line


def test_unavailable_label_set_lists_the_alternatives(shared, tmp_path):
    data_root = write_benchmark(shared, 'gtea', 'hr_pro', tmp_path)
    (data_root / 'GTEA3.txt').unlink()
    with raises_input_error('missing_file', 'gaussian', location='GTEA3.txt', option='label_set'):
        build_dataset('gtea', data_root)
    with raises_input_error('unknown_label_set', "'human'", 'manual1', option='label_set'):
        build_dataset('gtea', data_root, label_set='human')

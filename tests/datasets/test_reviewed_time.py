"""Training, testing, evaluation and export use the same reviewed, valid time."""

import json
from pathlib import Path

import numpy as np
import pytest

from mmspl.apis import export_pseudo_labels, load_config
from mmspl.apis.test import test
from mmspl.fileio.features import write_features
from mmspl.scoring.files import score_files
from mmspl.structures import TimeBase
from tests.assertions import raises_input_error
from tests.datasets.custom_data import STRIDE, build_training_dataset, write_custom_data
from tests.synthetic import SNIPPET_SECONDS


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_table(path, header, rows):
    Path(path).write_text('\n'.join([header, *rows]))
    return str(Path(path).absolute())


def test_training_video_without_reviewed_interval_needs_a_policy(tmp_path):
    write_custom_data(tmp_path)
    reviewed = write_table('reviewed.csv', 'video,start,end', ['anna,0,99'])
    with raises_input_error('unlisted_video', 'boris', option='unlisted_videos'):
        build_training_dataset(tmp_path, reviewed=reviewed)
    for policy, expected in (('skip', [198]), ('reviewed', [198, 240, 160, 220])):
        dataset = build_training_dataset(tmp_path, reviewed=reviewed, unlisted_videos=policy)
        assert dataset.lengths.tolist() == expected


def test_invalid_time_does_not_train(tmp_path):
    write_custom_data(tmp_path)
    for name, intervals in (('anna', [[20, 50]]), ('boris', [[0, 120]])):
        path = f'train/{name}.npy'
        write_features(path, np.load(path), TimeBase(STRIDE), {'invalid_intervals': intervals})
    dataset = build_training_dataset(tmp_path)
    assert [video.name for video in dataset.videos] == ['anna', 'chen', 'dara']
    assert dataset.windows[:2] == [(0, 0, 40), (0, 100, 200)]
    assert len(dataset.videos[0].point_times) == 14
    assert '6 points' in dataset.validation_report.warnings[0]


@pytest.mark.parametrize(
    ('names', 'accept', 'expected_count'),
    [(['anna', 'boris'], [], 2), (['anna', 'boris', 'chen'], [], 0), (['anna'], ['anomalies'], 0)],
)
def test_anomaly_trains_only_if_normal(tmp_path, names, accept, expected_count):
    write_custom_data(tmp_path)
    for name in names:
        path = f'train/{name}.npy'
        write_features(path, np.load(path), TimeBase(STRIDE), {'frozen_intervals': [[20, 50]]})
    dataset = build_training_dataset(tmp_path, accept=accept)
    assert len(dataset) == 4 + expected_count
    assert dataset.lengths.sum() == 820 - 60 * expected_count


def test_long_unannotated_tail_does_not_train(tmp_path):
    write_custom_data(tmp_path)
    np.save('train/anna.npy', np.ones((900, 6)))
    dataset = build_training_dataset(tmp_path)
    assert dataset.windows[0] == (0, 0, 206)
    assert 'anna (from 103 of 450 s)' in dataset.validation_report.warnings[0]
    assert build_training_dataset(tmp_path, accept=['unannotated_tails']).windows[0] == (0, 0, 900)

    for name in ('boris', 'chen'):
        np.save(f'train/{name}.npy', np.ones((900, 6)))
    with raises_input_error('unannotated_tail', 'boris', option='accept'):
        build_training_dataset(tmp_path)


@pytest.mark.parametrize('results_path', ['results.json', 'results.csv'])
def test_evaluate_equals_test(toy_run, results_path):
    config_path, checkpoint = toy_run
    header, *rows = (config_path.parent / 'test_segments.csv').read_text().splitlines()
    partial, empty, excluded = sorted({row.split(',')[0] for row in rows})
    segments = write_table('gt.csv', header, [row for row in rows if not row.startswith(empty)])
    end_time = len(np.load(config_path.parent / f'test/{partial}.npy')) * SNIPPET_SECONDS / 2
    intervals = [f'{name},0,{end_time}' for name in (partial, empty)]
    cfg = load_config(config_path)
    cfg.test_dataloader.dataset.update(
        segments=segments,
        reviewed=write_table('reviewed.csv', 'video,start,end', intervals),
        exclude_videos=[excluded],
    )
    expected = test(cfg, checkpoint, '.', results_path)
    scores = score_files(results_path, segments)
    assert scores.summary() == pytest.approx(expected)
    assert scores.comparison.ground_truth.videos == [partial, empty]
    assert scores.comparison.compute_scored_seconds().tolist() == [end_time] * 2
    assert not scores.comparison.is_truncated


def test_export_crops_features_and_labels_to_reviewed_time(toy_run):
    config_path, checkpoint = toy_run
    header, *rows = (config_path.parent / 'clicks.csv').read_text().splitlines()
    name, time, _ = rows[1].split(',')
    start = int(float(time) / SNIPPET_SECONDS) - 2
    interval = f'{name},{start * SNIPPET_SECONDS},{(start + 5) * SNIPPET_SECONDS}'
    cfg = load_config(config_path)
    cfg.train_dataloader.dataset.update(
        points=write_table('clicks.csv', header, [rows[1]]),
        reviewed=write_table('reviewed.csv', 'video,start,end', [interval]),
    )
    export = export_pseudo_labels(cfg, checkpoint, 'labels.json')

    database = json.loads(Path('labels.json').read_text())['database']
    clip_name = f'{name}_{start}-{start + 5}'
    assert [key for key in database if database[key]['subset'] == 'validation'] == [clip_name]
    assert database[clip_name]['duration'] == pytest.approx(5 * SNIPPET_SECONDS)
    (annotation,) = database[clip_name]['annotations']
    expected = export.pseudo_labels.spans[0] - start * SNIPPET_SECONDS
    assert annotation['segment'] == pytest.approx(expected.tolist())
    assert {path.stem for path in export.clip_directory.iterdir()} == database.keys()
    features = np.load(config_path.parent / f'train/{name}.npy')
    clip_features = np.load(export.clip_directory / f'{clip_name}.npy')
    assert np.array_equal(clip_features, features[start : start + 5])

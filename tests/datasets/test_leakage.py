"""Hold-outs, folds and checkpoints never score a recording that training has seen."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from mmspl.apis import init_localizer
from mmspl.apis.check import check_data
from mmspl.apis.config import load_config
from mmspl.apis.init import init_config
from mmspl.apis.init.holdout_history import HISTORY_FILE_NAME
from mmspl.apis.predict import predict
from mmspl.apis.test import test
from mmspl.apis.train import train
from mmspl.datasets.windows import Window
from mmspl.scoring.files import score_files
from tests.assertions import raises_input_error
from tests.datasets.custom_data import STRIDE, build_training_dataset, write_custom_data


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_recordings(numbers):
    """Write features/m<number>.npy, and clicks.csv for every file in features/."""
    Path('features').mkdir(exist_ok=True)
    for number in numbers:
        np.save(f'features/m{number}.npy', np.random.default_rng(number).normal(size=(40, 4)))
    names = [path.stem for path in Path('features').iterdir()]
    rows = [f'{name},{time},jump' for name in names for time in (2, 19)]
    Path('clicks.csv').write_text('\n'.join(['video,time,label', *rows]))


def select_holdout(out='my.py', **options):
    path = init_config(out, 'features', 'clicks.csv', STRIDE, holdout=0.25, force=True, **options)
    return set(load_config(path).test_dataloader.dataset.videos)


def test_added_and_renamed_recordings_do_not_move_old_ones():
    write_recordings(range(1, 9))
    first_holdout = select_holdout()
    assert len(first_holdout) == 2
    renamed = min(first_holdout)
    Path(f'features/{renamed}.npy').rename('features/renamed.npy')
    write_recordings(range(9, 13))
    expected = first_holdout - {renamed} | {'renamed'}
    second_holdout = select_holdout('other.py')
    (added,) = second_holdout - expected
    assert expected < second_holdout and int(added[1:]) > 8


def test_overwritten_config_without_history_keeps_its_holdout():
    write_recordings(range(1, 9))
    first_holdout = select_holdout()
    Path(HISTORY_FILE_NAME).unlink()
    write_recordings(range(9, 13))
    assert select_holdout() == first_holdout


def test_holdout_keeps_copies_and_animals_together():
    write_recordings(range(8))
    rows = [f'm{number},rat{number // 2}' for number in range(8)]
    Path('study.csv').write_text('\n'.join(['video,animal', *rows]))
    first, second = sorted(int(name[1:]) for name in select_holdout(study='study.csv'))
    assert first // 2 == second // 2

    Path('study.csv').write_text('\n'.join(['video,animal', *(f'm{i},rat' for i in range(8))]))
    assert [error.code for error in check_data('my.py').errors] == ['group_overlap']

    shutil.copy(f'features/m{first}.npy', 'features/copy.npy')
    write_recordings([])
    assert select_holdout() == {f'm{first}', f'm{second}', 'copy'}


def test_uniform_features_are_not_copies_if_they_differ_anywhere():
    write_recordings([1, 2])
    for number in (1, 2):
        features = np.zeros((40, 2048), np.float32)
        features[number] = 1
        np.save(f'features/m{number}.npy', features)
    dataset = build_training_dataset('.', features='features', layout='TD')
    assert dataset.split_groups == [0, 1]


def test_checkpoint_rejects_videos_of_its_warm_start_ancestor(toy_run):
    config_path, checkpoint = toy_run
    name = min((config_path.parent / 'train').iterdir()).stem
    cfg = load_config(config_path, {'train_cfg.max_iters': 1})
    cfg.train_dataloader.dataset.exclude_videos = [name]
    cfg.warm_start = str(checkpoint)
    train(cfg, 'warm')

    cfg.test_dataloader.dataset.update(
        features='train', points='clicks.csv', segments=None, videos=[name]
    )
    cfg.test_evaluator = {'type': 'ClickMetric'}
    with raises_input_error('split_overlap', name, 'warm/final.pth', option='accept'):
        test(cfg, 'warm/final.pth')
    cfg.test_dataloader.dataset.accept = ['overlap']
    assert 'click_mAP' in test(cfg, 'warm/final.pth')


def test_selected_windows_expose_no_other_point(tmp_path):
    dataset = build_training_dataset(write_custom_data(tmp_path))
    subset = dataset.select_windows([Window(0, 0, 50), Window(0, 150, 200), dataset.windows[2]])
    times = dataset.videos[0].point_times
    assert subset.videos[0].point_times.tolist() == times[(times < 25) | (times >= 75)].tolist()
    assert [len(video.point_times) for video in subset.videos[1:]] == [0, 20, 0]
    assert subset.lengths.tolist() == [50, 50, 160]
    assert subset[1]['inputs'].equal(dataset[0]['inputs'][150:])
    assert len(dataset.videos[1].point_times) == 20


def test_holdout_keeps_trimmed_noisy_copy_with_its_original():
    write_recordings(range(4))
    rng = np.random.default_rng(9)
    features = rng.normal(size=(200, 4))
    np.save('features/m1.npy', features)
    np.save('features/m3.npy', features[37:] + rng.normal(0, 0.2, (163, 4)))
    dataset = build_training_dataset('.', features='features', layout='TD', accept=['early_events'])
    assert dataset.split_groups == [0, 1, 2, 1]


def test_recordings_with_same_periodic_artifact_are_not_copies():
    write_recordings(range(2))
    for number in range(2):
        noise = np.random.default_rng(number).normal(0, 0.05, (400, 4))
        np.save(f'features/m{number}.npy', noise + np.eye(8)[np.arange(400) % 8, :1] * [1, 2, 0, 1])
    dataset = build_training_dataset('.', features='features', layout='TD', accept=['early_events'])
    assert dataset.split_groups == [0, 1]


def test_altered_copy_of_training_video_is_not_scored(toy_run):
    config_path, checkpoint = toy_run
    root = config_path.parent
    shutil.copytree(root / 'test', 'test')
    original_path = min((root / 'train').glob('*.npy'))
    np.save('test/copy.npy', np.load(original_path)[5:] + 0.01)
    segment_rows = (root / 'test_segments.csv').read_text().splitlines()
    copy_row = ','.join(['copy', *segment_rows[1].split(',')[1:]])
    Path('gt.csv').write_text('\n'.join([*segment_rows, copy_row]))
    Path('copy.csv').write_text('\n'.join([segment_rows[0], copy_row]))

    cfg = load_config(config_path)
    expected = test(cfg, checkpoint, '.')
    cfg.test_dataloader.dataset.update(
        features=str(Path('test').absolute()), segments=str(Path('gt.csv').absolute())
    )
    assert test(cfg, checkpoint, '.') == pytest.approx(expected)

    results, _ = predict(init_localizer(checkpoint), ['test', original_path], min_score=0)
    assert results.get_recording(original_path.stem).is_training_video
    assert score_files(results, 'gt.csv').summary() == pytest.approx(expected)
    with raises_input_error('split_overlap', 'copy', option='accept_overlap'):
        score_files(results, 'copy.csv')
    scores = score_files(results, 'copy.csv', accept_overlap=True)
    assert scores.comparison.ground_truth.videos == ['copy']

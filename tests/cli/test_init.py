"""``mmspl init``."""

import argparse
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from mmspl.apis.check import check_data
from mmspl.apis.config import load_config
from mmspl.apis.init import init_config
from mmspl.cli import init as init_command
from mmspl.cli import main
from mmspl.datasets import build_validated_dataset
from mmspl.upstream import get_shipped_config_dir
from tests.assertions import raises_input_error
from tests.datasets.custom_data import LENGTHS, STRIDE, write_custom_data, write_points
from tests.video.rendering import draw_clock, make_frame_times, write_video

INIT = 'init --features train --points clicks.csv --snippet-seconds 1/2 --out my.py'
TEST_SET = '--val-features test --val-segments truth.json'


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(write_custom_data(tmp_path / 'data'))
    return tmp_path / 'data'


def run_command(command, *arguments):
    """Run a command line, and return its exit status."""
    return main([*command.split(), *arguments])


def run_init_unguarded(command):
    """Run an ``init`` command line without catching its errors."""
    parser = argparse.ArgumentParser()
    init_command.add_arguments(parser)
    init_command.run(parser.parse_args(command.split()[1:]))


def build_split(split):
    return build_validated_dataset(load_config('my.py'), split)


def get_video_names(split):
    return [video.name for video in build_split(split).videos]


@pytest.mark.parametrize('recipe', ['plus', 'paper'])
def test_config_trains_and_tests_from_any_directory(project, monkeypatch, recipe):
    assert run_command(f'{INIT} {TEST_SET} --recipe {recipe}') == 0
    monkeypatch.chdir(project.parent)
    assert (
        run_command('train data/my.py --cfg-options train_cfg.max_iters=3 cross_validation=None')
        == 0
    )
    assert run_command('test data/my.py work_dirs/my/final.pth --out results.json') == 0
    assert set(json.loads(Path('results.json').read_text())['results']) == {'emil', 'farah'}


@pytest.mark.parametrize('recipe', ['plus', 'paper'])
def test_init_config_writes_every_recipe_key_and_prints_nothing(capsys, recipe):
    path = init_config('my.py', 'train', 'clicks.csv', STRIDE, recipe=recipe)
    assert capsys.readouterr().out == ''
    recipe_keys = load_config(get_shipped_config_dir() / f'_base_/recipes/{recipe}.py').keys()
    assert {key for key in recipe_keys if not key.startswith('test_')} <= load_config(path).keys()


@pytest.mark.parametrize('config_path', ['my.py', 'configs/my.py'])
def test_copied_project_reads_copied_files(project, monkeypatch, capsys, config_path):
    Path('rates.json').write_text(json.dumps(dict.fromkeys(LENGTHS, 30)))
    command = 'init --features train --points clicks.csv --snippet-frames 15'
    assert run_command(f'{command} --snippet-fps rates.json --out {config_path}') == 0
    copy = shutil.copytree(project, project.with_name('Zoë\'s "copy"'))
    monkeypatch.chdir(project.parent)
    shutil.rmtree(project)
    assert main(['train', str(copy / config_path), '--cfg-options', 'train_cfg.max_iters=2']) == 0
    assert f'{copy}/clicks.csv' in capsys.readouterr().out


def test_absolute_path_outside_project_stays_absolute(project, monkeypatch):
    features = (project / 'train').rename(project.with_name('features'))
    assert run_command(INIT.replace('train', str(features))) == 0
    (project.parent / 'nested').mkdir()
    monkeypatch.chdir(project.rename(project.parent / 'nested/data'))
    assert len(build_split('train')) == len(LENGTHS)


def test_existing_config_is_overwritten_only_with_force():
    Path('my.py').write_text('original')
    assert run_command(INIT) == 1
    assert Path('my.py').read_text() == 'original'
    assert run_command(INIT, '--force') == 0
    assert 'test_dataloader' not in load_config('my.py')


def test_holdout_keeps_every_class_in_training(project):
    write_points(project, extra_rows=['anna,50,sing', 'chen,50,nod'])
    assert run_command(INIT, '--holdout', '0.5') == 0
    assert get_video_names('test') == ['boris', 'dara']
    assert get_video_names('train') == ['anna', 'chen']
    assert load_config('my.py').test_evaluator.type == 'ClickMetric'


def test_holdout_accepts_video_whose_points_end_early(project):
    write_points(project, extra_rows=['anna,50,sing', 'chen,50,nod', 'dara,50,bow'])
    np.save('train/boris.npy', np.ones((600, 6)))
    assert run_command(INIT, '--holdout', '0.25') == 0
    assert get_video_names('test') == ['boris']

    write_points(project, time_scale=1 / 60)
    assert 'early_events' in [error.code for error in check_data('my.py').errors]


def test_times_in_minutes_are_rejected_inside_reviewed_intervals(project):
    Path('reviewed.csv').write_text('\n'.join(['video,start,end', *(f'{n},0,70' for n in LENGTHS)]))
    write_points(project, time_scale=1 / 60)
    with raises_input_error('early_events', option='accept'):
        run_init_unguarded(f'{INIT} --reviewed reviewed.csv')


def test_labels_and_paths_are_escaped_in_config(project, monkeypatch):
    labels = ['{{ fileDirname }}', '{{$HOME:x}}', '{{_base_.a}}', "it's \\ '''", '洗手 #1']
    rows = [f'anna,{index}.1,{label}' for index, label in enumerate([*labels, "o'k"])]
    write_points(project, extra_rows=rows)
    monkeypatch.chdir(project.rename(project.with_name("{{ fileBasename }}'s\ndata")))
    assert run_command(INIT, '--rename-label', "o'k=class") == 0
    assert build_split('train').classes == sorted([*labels, 'class', 'jump', 'wave'])
    assert "o'k" in load_config('my.py').pretty_text


def test_time_base_pooling_and_streams_are_written_to_config(project):
    for name in LENGTHS:
        values = np.load(f'train/{name}.npy')
        np.savez(f'train/{name}.npz', audio=values[:, :2].T, image=values[:, 2:].T)
        Path(f'train/{name}.npy').unlink()
    write_points(project, time_scale=1000)
    command = INIT.replace('--snippet-seconds 1/2', '--snippet-frames 15 --snippet-fps 30')
    flags = '--window 30 --offset -7.5 --pool 2 --key audio image --unit ms'
    assert run_command(f'{command} {flags}') == 0
    data = build_split('train')[0]
    assert data['inputs'].shape == (100, 6)
    assert data['data_samples'].point_annotations.snippets[-1] == 98
    assert tuple(load_config('my.py').model.embedding.in_channels) == (2, 4)


def test_subset_applies_to_file_that_has_subsets(capsys):
    ground_truth = json.loads(Path('truth.json').read_text())
    ground_truth['database']['emil']['subset'] = 'val'
    ground_truth['database']['farah']['subset'] = 'test'
    Path('truth.json').write_text(json.dumps(ground_truth))
    assert run_command(f'{INIT} {TEST_SET}') == 1
    assert '--val-subset NAME' in capsys.readouterr().err
    assert run_command(f'{INIT} {TEST_SET} --subset test') == 0
    assert get_video_names('test') == ['farah']


def test_partial_annotation_and_cooccurrence_are_written_to_config(project):
    write_points(project, extra_rows=['anna,50,sing', 'chen,50,sing', 'chen,51,not:*'])
    assert run_command(INIT) == 0
    dataset = build_split('train')
    assert (dataset.is_partially_annotated, dataset.cooccurrence_groups) == (False, None)

    flags = '--force --holdout 0.25 --some-clicks --together wave Jump --together sing wave jump'
    assert run_command(f'{INIT} {flags}') == 0
    dataset = build_split('train')
    assert dataset.is_partially_annotated
    assert dataset.cooccurrence_groups == [[0, 2], [0, 1, 2]]
    test_set = build_split('test')
    assert test_set.classes == ['jump', 'sing', 'wave']
    assert test_set.get_data_info(0)['is_partially_annotated']


def test_rare_label_close_to_common_label_is_rejected_unless_declared(project, capsys):
    write_points(project, extra_rows=['anna,50,wvae'])
    assert run_command(INIT) == 1
    assert '--rename-label wvae=wave' in capsys.readouterr().err
    assert run_command(f'{INIT} --classes jump wave wvae') == 0


@pytest.mark.parametrize(
    ('command', 'code', 'option', 'values'),
    [
        (INIT.replace(' --snippet-seconds 1/2', ''), 'missing_time_base', None, []),
        (INIT.replace('seconds', 'frames'), 'missing_option', 'snippet_fps', []),
        (INIT.replace('my.py', 'my.txt'), 'invalid_value', 'out', ['my.txt']),
        (INIT.replace('train', 'absent'), 'missing_file', None, ['absent']),
        (f'{INIT} --holdout 20', 'invalid_value', 'holdout', [20]),
        (f'{INIT} --holdout 0.2 {TEST_SET}', 'conflicting_options', 'holdout', []),
        (f'{INIT} --val-features test', 'missing_option', 'val_segments', []),
        (f'{INIT} --together jump wvae', 'unknown_label', 'together', ["'wvae'", "'wave'"]),
        (f'{INIT} --together jump JUMP', 'invalid_value', 'together', ['JUMP']),
        (f'{INIT} --pool 0', 'invalid_value', 'pool', []),
        (f'{INIT} --accept all', 'invalid_value', 'accept', ['early_events']),
        (f'{INIT} --backbone i3d', 'unused_option', 'backbone', ['--videos']),
    ],
)
def test_invalid_options_write_nothing(command, code, option, values):
    with raises_input_error(code, *values, option=option):
        run_init_unguarded(command)
    assert not list(Path().glob('my.*'))


def test_videos_are_validated_before_extraction(capsys):
    for seconds, name in enumerate(('day1/cam', 'day2/cam', 'unannotated'), start=4):
        write_video(Path(f'videos/{name}.mp4'), draw_clock, make_frame_times(seconds, rate=5))
    command = (
        'init --videos videos --points points.csv --out my.py --snippet-seconds 0.5 '
        '--backbone resnet18 --size 32 --random-weights'
    )
    Path('points.csv').write_text('video,time,label\nday1/cam.mp4,75,a\nday3/cam.mp4,1,a')
    with raises_input_error('event_outside_video', '75 s', location='points.csv:2') as caught:
        run_init_unguarded(command)
    assert 'unknown_video' in [diagnostic.code for diagnostic in caught.value.diagnostics]

    Path('points.csv').write_text('video,time,label\nday1/cam.mp4,3.1,a\nday2/cam.mp4,1.1,a')
    with raises_input_error('split_overlap', '2 videos'):
        run_init_unguarded(f'{command} --val-points points.csv')
    assert not Path('my_features').exists()

    assert run_command(command) == 0
    stdout = capsys.readouterr().out
    assert "'unannotated'" in stdout and '--background unclicked' in stdout
    dataset = build_split('train')
    snippets = {video.name: video.point_annotations.snippets[0] for video in dataset.videos}
    assert snippets == {'day1/cam': 6, 'day2/cam': 2}
    assert dataset.describe_data()['extractor']
    assert len(list(Path('my_features').rglob('*.npy'))) == 2

    # The features of a deleted video neither train nor receive another video's points.
    Path('videos/day2/cam.mp4').unlink()
    Path('points.csv').write_text('video,time,label\ncam.mp4,3.1,a')
    assert run_command(f'{command} --force --background unclicked') == 0
    assert get_video_names('train') == ['day1/cam', 'unannotated']

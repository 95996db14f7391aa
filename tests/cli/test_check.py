"""``mmspl check``, and the same validation before training."""

import json
import shutil

import numpy as np
import pytest

from mmspl.apis.check import check_data
from mmspl.apis.config import load_config
from mmspl.apis.init import init_config
from mmspl.cli import main
from mmspl.datasets import build_validated_dataset
from tests.assertions import raises_input_error
from tests.datasets.custom_data import (
    LENGTHS,
    STRIDE,
    write_custom_data,
    write_point_rows,
    write_points,
)

TRAIN = 'train_dataloader.dataset'
TEST = 'test_dataloader.dataset'


@pytest.fixture(scope='module')
def config_text(tmp_path_factory):
    directory = write_custom_data(tmp_path_factory.mktemp('valid'))
    return init_config(
        directory / 'my.py',
        directory / 'train',
        directory / 'clicks.csv',
        STRIDE,
        val_features=directory / 'test',
        val_segments=directory / 'truth.json',
    ).read_text()


@pytest.fixture
def config(tmp_path, config_text):
    """The path of a config for valid data in ``tmp_path``."""
    write_custom_data(tmp_path)
    (tmp_path / 'my.py').write_text(config_text)
    return tmp_path / 'my.py'


def run_check(config, overrides=None):
    return check_data(load_config(config, overrides))


def get_error(result, code):
    """Return the only error with this code."""
    errors = [error for error in result.errors if error.code == code]
    assert len(errors) == 1, result.errors
    return errors[0]


def get_warnings(result):
    return [line for line in result.summary if line.startswith('warning')]


def write_constant_features(directory, length):
    """Give all training videos one shape, so that the shapes do not determine the layout."""
    for name in LENGTHS:
        np.save(directory / f'train/{name}.npy', np.ones((length, 6)))


def test_check_summarizes_valid_data(config, capsys):
    assert main(['check', str(config)]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert lines[0] == 'train: 4 videos, 0.11 hours, 820 snippets of 0.5 s, 6 features'
    assert ['wave', '40', '20'] in [line.split() for line in lines]
    assert get_warnings(run_check(config)) == []


def test_wrong_frame_rate_is_reported_with_rate_that_fits(config):
    result = run_check(config, {f'{TEST}.time_base.stride': 15, f'{TEST}.time_base.fps': 25})
    message = get_error(result, 'duration_mismatch').message
    for value in ('2 of 2', '0.5 s', '15 frames at 30 fps', '12.5 frames at 25 fps'):
        assert value in message


def test_truncated_file_is_reported_against_its_duration(config, tmp_path):
    durations = {name: length * STRIDE for name, length in LENGTHS.items()}
    (tmp_path / 'seconds.json').write_text(json.dumps(durations))
    np.save(tmp_path / 'train/chen.npy', np.ones((100, 6)))
    result = run_check(config, {f'{TRAIN}.durations': str(tmp_path / 'seconds.json')})
    error = get_error(result, 'duration_mismatch')
    assert error.location == 'chen' and '50.0 s' in error.message and '80.0 s' in error.message


@pytest.mark.parametrize(
    ('time_scale', 'code', 'expected_value'),
    [
        (1000, 'late_events', 'milliseconds'),
        (30, 'late_events', 'frame numbers'),
        (30 / 25, 'late_events', '0.59 s'),
        (25 / 30, 'early_events', '81.9%'),
        (1 / 2, 'early_events', '0.2458 s'),
        (1 / 60, 'early_events', 'minutes'),
    ],
)
def test_wrong_unit_or_stride_is_detected_without_durations(
    config, tmp_path, time_scale, code, expected_value
):
    write_points(tmp_path, time_scale)
    assert expected_value in get_error(run_check(config), code).message


@pytest.mark.parametrize(
    ('time_format', 'overrides', 'expected_codes', 'expected_notation'),
    [
        ('{}.{:02}', {}, {'early_events'}, '2:22'),
        ('{}.{:02}', {f'{TRAIN}.point_options.unit': 'minutes'}, {'mistyped_times'}, '2:22'),
        ('{:02}:{:02}:00', {}, {'late_events', 'event_outside_video'}, '0:02:22'),
        ('{}:{:02}', {}, set(), None),
        ('0:{:02}:{:02}', {}, set(), None),
    ],
)
def test_mistyped_minutes_and_seconds_are_detected(
    config, tmp_path, time_format, overrides, expected_codes, expected_notation
):
    write_constant_features(tmp_path, 600)
    times = [time_format.format(*divmod(seconds, 60)) for seconds in range(3, 300, 13)]
    write_point_rows(tmp_path, [f'{name},{time},jump' for name in LENGTHS for time in times])
    errors = run_check(config, {f'{TRAIN}.layout': None, **overrides}).errors
    assert {error.code for error in errors} == expected_codes
    if expected_notation:
        assert expected_notation in errors[0].message


@pytest.mark.parametrize(('name', 'duration'), [('chen', '1:40'), ('chen.mp4', '100 s')])
def test_durations_accept_time_notations_and_warn_of_missing_videos(
    config, tmp_path, name, duration
):
    (tmp_path / 'seconds.json').write_text(json.dumps({name: duration}))
    result = run_check(config, {f'{TRAIN}.durations': 'seconds.json'})
    assert '100.0 s' in get_error(result, 'duration_mismatch').message
    assert any('3 of 4 videos' in warning for warning in get_warnings(result))


@pytest.mark.parametrize(
    ('name', 'duration', 'code', 'expected_value'),
    [
        ('chen', 'long', 'invalid_value', "'long'"),
        ('chen', 0, 'invalid_value', "'chen'"),
        ('chen_x', 100, 'missing_duration', "'chen_x'"),
    ],
)
def test_unusable_durations_are_rejected(config, tmp_path, name, duration, code, expected_value):
    (tmp_path / 'seconds.json').write_text(json.dumps({name: duration}))
    result = run_check(config, {f'{TRAIN}.durations': 'seconds.json'})
    assert expected_value in get_error(result, code).message
    assert get_warnings(result) == []


def test_decimal_seconds_in_short_videos_are_valid(config, tmp_path):
    write_constant_features(tmp_path, 60)
    times = [f'{0.6 * index:.1f}' for index in range(1, 50, 2)]
    write_point_rows(tmp_path, [f'{name},{time},jump' for name in LENGTHS for time in times])
    assert run_check(config).errors == []


def test_wrong_durations_are_not_reported_as_ambiguous_layout(config, tmp_path):
    write_constant_features(tmp_path, 240)
    result = run_check(config, {f'{TRAIN}.durations': 150, f'{TRAIN}.layout': None})
    assert '4 of 4' in get_error(result, 'duration_mismatch').message


def test_mismatched_test_inputs_fail_check_and_warn_in_training(config):
    overrides = {f'{TEST}.pool': 2}
    error = run_check(config, overrides).errors[0]
    assert error.code == 'incompatible_input' and 'pool' in error.message
    dataset = build_validated_dataset(load_config(config, overrides), 'train')
    assert any(error.message in warning for warning in dataset.validation_report.warnings)


def test_videos_idle_at_both_ends_give_only_warning(config, tmp_path):
    rows = [
        f'{name},{length * STRIDE * fraction},jump'
        for name, length in LENGTHS.items()
        for fraction in np.linspace(0.15, 0.8, 20)
    ]
    write_point_rows(tmp_path, rows)
    result = run_check(config)
    assert result.errors == []
    assert any('80.0%' in warning for warning in get_warnings(result))


def test_accept_downgrades_heuristic_error_to_warning(config, tmp_path):
    write_points(tmp_path, time_scale=0.5)
    assert get_error(run_check(config), 'early_events').option == 'accept'
    result = run_check(config, {f'{TRAIN}.accept': ['early_events']})
    assert result.errors == []
    assert any('80 points' in warning for warning in get_warnings(result))


@pytest.mark.parametrize('command', ['check', 'train'])
def test_all_errors_are_printed_with_their_locations(config, tmp_path, capsys, command):
    write_points(tmp_path, extra_rows=['anna,130,jump', 'borris,5,jump', 'dara,9,wvae'])
    np.save(tmp_path / 'train/chen.npy', np.ones((160, 7)))
    values = np.load(tmp_path / 'train/dara.npy')
    values[17, 2] = np.nan
    np.save(tmp_path / 'train/dara.npy', values)
    shutil.copy(tmp_path / 'test/emil.npy', tmp_path / 'train')

    arguments = [command, str(config), '--cfg-options', f'{TRAIN}.background_videos=[emil]']
    if command == 'train':
        arguments += ['--work-dir', str(tmp_path / 'run')]
    assert main(arguments) == 1
    lines = capsys.readouterr().err.splitlines()
    for expected_values in (
        ('clicks.csv:82', '130 s', 'anna', '100.0 s'),
        ('clicks.csv:83', "'borris'", "'boris'"),
        ('clicks.csv:84', "'wvae'", "'wave'"),
        ('chen.npy', 'width', ' 6 ', ' 7 '),
        ('dara.npy', 'NaN', '220', '17'),
        ('1 video', "'emil'"),
    ):
        assert any(all(value in line for value in expected_values) for line in lines), lines


def test_unreadable_points_do_not_hide_unreadable_features(config, tmp_path):
    write_points(tmp_path, extra_rows=['anna,soon,jump'])
    (tmp_path / 'train/chen.npy').write_bytes(b'')
    locations = {error.location for error in run_check(config).errors}
    assert {f'{tmp_path}/clicks.csv:82', f'{tmp_path}/train/chen.npy'} <= locations


def test_renamed_copy_of_training_video_is_rejected_in_any_format(config, tmp_path):
    np.savez(tmp_path / 'train/other.npz', np.load(tmp_path / 'test/emil.npy').astype(np.float16))
    overrides = {f'{TRAIN}.background_videos': ['other']}
    (error,) = run_check(config, overrides).errors
    assert error.code == 'split_overlap' and 'emil = other' in error.message
    assert run_check(config, overrides | {f'{TRAIN}.accept': ['overlap']}).errors == []


def test_point_outside_reviewed_intervals_is_rejected(config, tmp_path):
    (tmp_path / 'reviewed.csv').write_text('video,start,end\nanna,0,95')
    result = run_check(config, {f'{TRAIN}.reviewed': str(tmp_path / 'reviewed.csv')})
    error = get_error(result, 'unreviewed_event')
    assert error.location.endswith('clicks.csv:21') and '98 s' in error.message


@pytest.mark.parametrize(
    ('key', 'value', 'code'),
    [
        ('max_snippets', 'many', 'invalid_value'),
        ('time_base', 3, 'invalid_value'),
        ('cache_gb', 'x', 'invalid_value'),
        ('some_clicks', 'yes', 'invalid_value'),
        ('together', ['jump', 'wave'], 'invalid_value'),
        ('pont', 'a', 'unknown_option'),
    ],
)
def test_invalid_dataset_setting_is_rejected(config, key, value, code):
    with raises_input_error(code, key, option=key):
        run_check(config, {f'{TRAIN}.{key}': value})


def test_training_rejects_other_dataset_type(config):
    cfg = load_config(config, {f'{TRAIN}.type': 'VideoDataset'})
    with raises_input_error('invalid_value', 'VideoDataset', location=f'{TRAIN}.type'):
        build_validated_dataset(cfg, 'train')


def test_model_must_match_classes_and_feature_width(config):
    result = run_check(config, {'model.num_classes': 3, 'model.embedding.in_channels': [4, 4]})
    assert [(error.code, error.location) for error in result.errors] == [
        ('model_mismatch', 'model.num_classes'),
        ('model_mismatch', 'model.embedding.in_channels'),
    ]


@pytest.mark.parametrize('name', ['gtea_s1', 'gtea_s2', 'hapt'])
def test_real_dataset_is_valid_only_with_its_stride(shared, tmp_path, name):
    directory = shared / 'data/sets' / name
    stride = float((directory / 'snippet_seconds.txt').read_text())
    training_set = directory / 'train', directory / 'points.csv'
    config = init_config(
        tmp_path / 'my.py',
        *training_set,
        stride,
        val_features=directory / 'test',
        val_segments=directory / 'test_segments.json',
    )
    result = run_check(config)
    assert result.errors == []
    if name == 'hapt':  # The second half of one recording really has no label.
        (warning,) = get_warnings(result)
        assert 'exp12_user06' in warning
    else:
        assert get_warnings(result) == []

    for factor in (1 / 16, 25 / 30, 30 / 25, 2):
        with raises_input_error('late_events' if factor < 1 else 'early_events', 'stride'):
            init_config(tmp_path / 'wrong.py', *training_set, stride * factor)

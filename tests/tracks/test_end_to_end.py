"""The commands and APIs from track files to detections."""

import json
from pathlib import Path

import numpy as np
import pytest

from mmspl.apis import inference_localizer, init_localizer
from mmspl.apis.init import init_config_from_tracks
from mmspl.apis.predict import predict
from mmspl.apis.train import train
from mmspl.cli import main
from mmspl.extraction import TrackProbe, extract_features
from mmspl.fileio.results import read_results
from mmspl.tracks.track_files import find_tracks
from tests.assertions import raises_input_error
from tests.test_manual import read_code_blocks, run_commands
from tests.tracks.synthetic_tracks import (
    SCORER,
    draw_blank,
    simulate_animals,
    write_deeplabcut_csv,
    write_sleap_analysis,
)
from tests.video.rendering import make_frame_times, write_video

INIT_FROM_TRACKS = 'init --tracks tracks --points clicks.csv --out my.py'
INIT_FROM_FEATURES = 'init --features tracks --points clicks.csv --out my.py'
FIRST_TRACK_FILE = Path(f'tracks/1{SCORER}.csv')
OTHER_PARTS = ('head', 'neck', 'hip')


def write_project(directory):
    lines = ['video,time,label']
    for video in (1, 12, 3):
        # With the same speed, the recordings would be copies.
        keypoints = simulate_animals(16, speed={1: -1.0, 12: 1.0, 3: 2.3}[video])
        write_deeplabcut_csv(directory / f'tracks/{video}{SCORER}.csv', keypoints)
        lines += [f'{video}.mp4,{time + video / 20},run' for time in (2.7, 6.9, 11.1, 14.5)]
    (directory / 'clicks.csv').write_text('\n'.join(lines))
    return directory


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A working directory with three track files and their point annotations."""
    monkeypatch.chdir(write_project(tmp_path))


@pytest.fixture(scope='module')
def checkpoint(tmp_path_factory):
    root = write_project(tmp_path_factory.mktemp('tracks'))
    config = init_config_from_tracks(root / 'my.py', root / 'tracks', root / 'clicks.csv', fps=30)
    train(config, root, options={'train_cfg.max_iters': 5, 'cross_validation': None})
    return root / 'final.pth'


def get_feature_mtimes():
    return {path.stem: path.stat().st_mtime_ns for path in Path('my_features').rglob('*.npy')}


def load_json(path):
    return json.loads(Path(path).read_text())


def test_documented_examples_produce_detections(project):
    Path('new').mkdir()
    write_sleap_analysis(Path('new/13.analysis.h5'), simulate_animals())
    run_commands(*read_code_blocks('docs/tracks.md', 'bash'))
    assert Path('detections.csv').exists()
    namespace = {}
    exec(*read_code_blocks('docs/tracks.md', 'python'), namespace)
    assert namespace['result'].duration == pytest.approx(4)


def test_init_extracts_again_only_if_file_or_frame_rate_changed(project, capsys):
    assert main(f'{INIT_FROM_TRACKS} --snippet-fps 30 --holdout 0.3'.split()) == 0
    assert 'test: 1 video' in capsys.readouterr().out
    old_mtimes = get_feature_mtimes()
    write_deeplabcut_csv(Path(f'tracks/3{SCORER}_filtered.csv'), simulate_animals(17))
    assert main(f'{INIT_FROM_TRACKS} --snippet-fps 30 --force'.split()) == 0
    new_mtimes = get_feature_mtimes()
    assert [name for name in new_mtimes if new_mtimes[name] != old_mtimes[name]] == ['3']

    for fps, duration in ((25, 19.2), (24, 20)):
        Path('rates.json').write_text(json.dumps({'1.mp4': 30, '12.mp4': fps, '3.mp4': 30}))
        assert main(f'{INIT_FROM_TRACKS} --snippet-fps rates.json --force'.split()) == 0
        assert load_json('my_features/train/12.json')['duration'] == duration


def test_extraction_continues_after_invalid_file(project):
    FIRST_TRACK_FILE.write_text('')
    write_deeplabcut_csv(Path('tracks/5.csv'), simulate_animals(), parts=OTHER_PARTS)
    paths = find_tracks('tracks')
    result = extract_features(paths, Path('my_features'), TrackProbe(30).build_extractor(paths))
    codes = {name: error.code for name, error in result.errors.items()}
    assert codes == {'1': 'unknown_track_format', '5': 'skeleton_mismatch'}
    assert sorted(get_feature_mtimes()) == ['12', '3']


def test_init_never_overwrites_external_features(project, capsys):
    Path('external/train').mkdir(parents=True)
    np.save('external/train/12.npy', np.ones((3, 3)))
    assert main(f'{INIT_FROM_TRACKS} --snippet-fps 30 --features external --force'.split()) == 1
    assert '12.npy' in capsys.readouterr().err
    np.testing.assert_array_equal(np.load('external/train/12.npy'), np.ones((3, 3)))


@pytest.mark.parametrize(
    ('command', 'expected_values'),
    [
        (INIT_FROM_TRACKS, ['--snippet-fps']),
        (f'{INIT_FROM_TRACKS} --snippet-fps 60', ['--snippet-fps 31.79']),
        (f'{INIT_FROM_TRACKS} --snippet-fps 10', ['31.5%', '--accept early_events']),
        (
            f'{INIT_FROM_TRACKS} --snippet-fps 30 --snippet-seconds 0.001',
            ['--snippet-seconds', '0.01'],
        ),
        (f'{INIT_FROM_TRACKS} --snippet-fps 30 --videos tracks', ['--videos', '--tracks']),
        (f'{INIT_FROM_TRACKS} --snippet-fps 30 --size 32', ['--size', '--videos']),
        (f'{INIT_FROM_FEATURES} --val-tracks tracks', ['--val-tracks', '--tracks']),
    ],
)
def test_init_with_invalid_options_writes_nothing(project, capsys, command, expected_values):
    assert main(command.split()) == 1
    stderr = capsys.readouterr().err
    assert all(value in stderr for value in expected_values), stderr
    assert not list(Path().glob('my*'))


def test_init_reports_only_file_with_minority_skeleton(project, capsys):
    write_deeplabcut_csv(FIRST_TRACK_FILE, simulate_animals(16), parts=OTHER_PARTS)
    assert main(f'{INIT_FROM_TRACKS} --snippet-fps 30'.split()) == 1
    (line,) = [line for line in capsys.readouterr().err.splitlines() if "'neck'" in line]
    assert FIRST_TRACK_FILE.name in line


def test_inference_on_tracks_matches_stored_features(checkpoint, tmp_path):
    model = init_localizer(checkpoint)

    def compute_scores(source, fps=None):
        time_base = model.reader.time_base(fps=fps) if fps else None
        return np.asarray(inference_localizer(model, source, time_base=time_base).snippet_scores)

    expected = compute_scores(checkpoint.parent / 'my_features/train/12.npy')
    sleap_path = write_sleap_analysis(tmp_path / 'a.h5', simulate_animals(16))
    np.testing.assert_array_equal(compute_scores(sleap_path, fps=30), expected)

    high_fps_path = write_deeplabcut_csv(tmp_path / 'b.csv', simulate_animals(16, fps=60))
    high_fps_scores = compute_scores(high_fps_path, fps=60)
    np.testing.assert_allclose(high_fps_scores, expected, atol=0.05)

    results = predict(model, [checkpoint.parent / 'my_features'])[0]
    assert list(results.videos) == ['train/1', 'train/12', 'train/3']


def test_predict_reports_incompatible_files_in_directory(checkpoint, project, capsys):
    write_deeplabcut_csv(FIRST_TRACK_FILE, simulate_animals(), parts=OTHER_PARTS)
    write_video(Path('tracks/3.mp4'), draw_blank, make_frame_times(60, rate=10))
    command = f'predict {checkpoint} tracks --out results.json'
    assert main(command.split()) == 1
    assert '--snippet-fps' in capsys.readouterr().err
    results = read_results('results.json')
    assert results.durations == {'3': 60}
    assert results.get_recording('3').invalid_intervals == ((48, 60),)

    assert main(f'{command} --snippet-fps 30'.split()) == 1
    assert "'neck'" in capsys.readouterr().err
    assert read_results('results.json').durations == {'12': 16, '3': 60}
    linked_paths = predict(init_localizer(checkpoint), ['tracks'])[0].video_paths
    assert linked_paths == {'3': Path('tracks/3.mp4')}
    with raises_input_error('unsupported_input', location='3.mp4'):
        inference_localizer(init_localizer(checkpoint), 'tracks/3.mp4')


def test_predict_reports_nothing_while_tracking_is_lost(checkpoint, tmp_path):
    model = init_localizer(checkpoint)
    keypoints = simulate_animals(16)
    keypoints[5 * 30 : 11 * 30, ..., 2] = 0
    path = write_deeplabcut_csv(tmp_path / 'a.csv', keypoints)
    sample = inference_localizer(model, path, 0, model.reader.time_base(fps=30))
    np.testing.assert_allclose(sample.invalid_intervals, [[5, 11]])
    starts, ends = sample.pred_instances.segments.T
    assert (ends <= 5).any()
    assert (starts >= 11).any()
    assert ((ends <= 5) | (starts >= 11)).all()
    assert (sample.snippet_scores[len(sample.snippet_scores) // 2] == [0, 1]).all()


def test_init_suggests_tracks_option_for_tracks_passed_as_features(project, capsys):
    FIRST_TRACK_FILE.rename('tracks/1.csv')
    assert main(f'{INIT_FROM_FEATURES} --snippet-seconds 1'.split()) == 1
    assert 'init --tracks' in capsys.readouterr().err

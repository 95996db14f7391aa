"""The clock of a track file, and the time and animals in it that were really tracked."""

from pathlib import Path

import numpy as np
import pytest

from mmspl.extraction import TrackProbe, extract_features
from mmspl.fileio.features import read_sidecar
from mmspl.tracks.extractor import TrackExtractor
from mmspl.tracks.poses import Skeleton
from tests.assertions import raises_input_error
from tests.tracks.synthetic_tracks import (
    PARTS,
    SCORER,
    draw_blank,
    simulate_animals,
    write_deeplabcut_table,
    write_sleap_csv,
)
from tests.video.rendering import make_frame_times, write_video

TRACK_PATH = Path(f'a{SCORER}.h5')


@pytest.fixture(autouse=True)
def change_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def extract_tracks(keypoints, fps=30, training_animal_count=1):
    """Return the features of these keypoints, from an extractor built on ordinary tracks."""
    training_keypoints = simulate_animals(animals=training_animal_count)
    training_path = write_deeplabcut_table(Path('training.h5'), training_keypoints)
    extractor = TrackProbe({'training': 30, 'a': fps}).build_extractor({'training': training_path})
    return extractor.extract_recording('a', write_deeplabcut_table(TRACK_PATH, keypoints), print)


def test_tracks_without_video_require_frame_rate():
    with raises_input_error('missing_frame_rate', location=TRACK_PATH):
        extract_tracks(simulate_animals(animals=1), fps=None)


@pytest.mark.parametrize('suffix', ['mp4', 'mkv', 'avi'])
def test_video_overrides_stated_frame_rate(suffix, caplog):
    write_video(Path(f'a.{suffix}'), draw_blank, make_frame_times(4, 20))
    recording = extract_tracks(simulate_animals(4, fps=20, animals=1), fps=30)
    assert recording.duration == pytest.approx(4, abs=0.06)
    assert '30' in caplog.text


def test_variable_frame_rate_gives_features_of_constant_rate():
    expected = extract_tracks(simulate_animals(animals=1)).features
    times = np.r_[np.arange(0, 4, 1 / 40), np.arange(4, 8, 1 / 20)]
    write_video(Path('a.mp4'), draw_blank, times)
    keypoints = simulate_animals(fps=120, animals=1)[np.rint(times * 120).astype(int)]
    actual = extract_tracks(keypoints, fps=None).features
    assert actual.shape == expected.shape
    assert np.abs(actual - expected).mean() < 0.03


def test_pause_in_video_is_invalid():
    write_video(Path('a.mp4'), draw_blank, np.r_[np.arange(20), np.arange(100, 120)] / 10)
    recording = extract_tracks(simulate_animals(4, fps=10, animals=1), fps=None)
    np.testing.assert_allclose(recording.quality.invalid_intervals, [[2, 10]], atol=0.01)


@pytest.mark.parametrize('track_seconds', [2, 6])
def test_tracks_of_another_version_of_video_are_rejected(track_seconds):
    write_video(Path('a.mp4'), draw_blank, make_frame_times(4, 10))
    with raises_input_error('frame_count_mismatch', str(track_seconds * 10), '40'):
        extract_tracks(simulate_animals(track_seconds, fps=10, animals=1))


def test_features_are_extracted_again_when_video_appears():
    paths = {'a': write_sleap_csv(Path('a.analysis.csv'), simulate_animals(4, fps=10))}
    extract_features(paths, Path('out'), TrackProbe(10).build_extractor(paths))
    write_video(Path('a.mp4'), draw_blank, make_frame_times(8, 10))
    assert extract_features(paths, Path('out'), TrackProbe().build_extractor(paths)).written
    sidecar = read_sidecar('out/a.npy')
    assert sidecar['duration'] == pytest.approx(8)
    np.testing.assert_allclose(sidecar['invalid_intervals'], [[4, 8]], atol=0.01)


def test_only_long_gaps_are_invalid_despite_isolated_detections():
    keypoints = simulate_animals(12, animals=1)
    is_lost = np.zeros(len(keypoints), bool)
    is_lost[30:60] = is_lost[120:300] = True
    is_lost[150:280:40] = False
    keypoints[is_lost, ..., 2] = 0.01
    np.testing.assert_allclose(extract_tracks(keypoints).quality.invalid_intervals, [[4, 10]])


@pytest.mark.parametrize(('spread', 'likelihood'), [(600, 0.9), (0, 0.3)])
def test_empty_arena_is_invalid(spread, likelihood):
    keypoints = simulate_animals(animals=1)[:1].repeat(240, axis=0)
    keypoints[..., :2] += np.random.default_rng(0).uniform(0, spread, keypoints[..., :2].shape)
    keypoints[..., 2] = likelihood
    np.testing.assert_allclose(extract_tracks(keypoints).quality.invalid_intervals, [[0, 8]])


def test_resting_animal_is_valid():
    keypoints = simulate_animals(animals=1)[:1].repeat(240, axis=0)
    keypoints[..., :2] += np.random.default_rng(0).normal(0, 2, keypoints[..., :2].shape)
    assert not len(extract_tracks(keypoints).quality.invalid_intervals)


def test_false_animal_with_higher_likelihood_is_dropped():
    keypoints = simulate_animals()
    expected = extract_tracks(keypoints[:, :1]).features
    keypoints[:, 1, :, 2] = 1
    keypoints[20:100, 1] = keypoints[120:, 1] = np.nan
    np.testing.assert_array_equal(extract_tracks(keypoints).features, expected)


def test_more_animals_than_in_training_are_rejected():
    with raises_input_error('animal_count_mismatch', '4 animals', 'at most 2'):
        extract_tracks(simulate_animals(animals=4), training_animal_count=2)


@pytest.mark.parametrize(('lost_seconds', 'expected'), [(8, []), (20, [[2, 22]])])
def test_long_loss_of_one_animal_is_anomaly(lost_seconds, expected):
    keypoints = simulate_animals(24)
    keypoints[60 : 60 + 30 * lost_seconds, 1, :, 2] = 0.01
    keypoints[5 * 30 : 8 * 30, ..., 2] = 0.01
    quality = extract_tracks(keypoints, training_animal_count=2).quality
    assert quality.anomalies['missing_animal'].tolist() == expected
    assert quality.invalid_intervals.tolist() == [[5, 8]]


def test_two_arenas_are_rejected_without_recorded_animal_count():
    keypoints = simulate_animals()
    extractor = TrackExtractor(Skeleton(PARTS), 0.25, single_animal=False, multi_animal=True)
    two_arenas = np.concatenate([keypoints, keypoints + np.float32([2000, 0, 0])], axis=1)
    with raises_input_error('animal_count_mismatch', 'several arenas'):
        extractor(write_deeplabcut_table(TRACK_PATH, two_arenas), 30)
    one_arena = np.concatenate([keypoints, keypoints[::-1]], axis=1)
    assert extractor(write_deeplabcut_table(TRACK_PATH, one_arena), 30)[2] == 8

from dataclasses import replace

import numpy as np
import pytest

from mmspl.tracks import features
from mmspl.tracks.extractor import TrackExtractor
from mmspl.tracks.poses import Skeleton
from tests.assertions import raises_input_error
from tests.tracks.synthetic_tracks import (
    PARTS,
    SCORER,
    build_columns,
    simulate_animals,
    write_deeplabcut_csv,
)

MULTI_ANIMAL = TrackExtractor(Skeleton(PARTS), 0.5, single_animal=False, multi_animal=True, fps=30)
SINGLE_ANIMAL = replace(MULTI_ANIMAL, single_animal=True, multi_animal=False)
ANY_ANIMAL_COUNT = replace(MULTI_ANIMAL, single_animal=True)


@pytest.fixture
def extract(tmp_path):
    def extract_features(keypoints, fps=30, extractor=MULTI_ANIMAL, columns=None):
        path = write_deeplabcut_csv(tmp_path / 'a.csv', keypoints, columns)
        return extractor(path, fps)[0].astype(float)

    return extract_features


def test_speed_unit_is_body_sizes_per_second(extract):
    keypoints = np.ones((90, 1, 3, 3), np.float32)
    keypoints[..., 0] = 2 * np.arange(90)[:, None, None] + [0, 20, 40]  # 60 pixels per second.
    speeds = extract(keypoints, extractor=SINGLE_ANIMAL)[:, :3]
    assert speeds.shape == (6, 3)
    np.testing.assert_allclose(speeds[1:-1], np.log(60 / 20 + 0.1), atol=0.01)


def test_feature_checksum_matches_version(extract):
    values = extract(simulate_animals())
    weights = np.random.default_rng(0).random(values.shape)
    assert (MULTI_ANIMAL.identity['tracks']['version'], values.shape) == (1, (16, 68))
    assert (values * weights).sum() == pytest.approx(323.68, abs=0.05)


def test_features_are_invariant_to_zoom_translation_and_likelihood_scale(extract):
    transformed = simulate_animals() * [2.5, 2.5, 0.6] + [-300, 40, 0]
    np.testing.assert_allclose(extract(transformed), extract(simulate_animals()), atol=0.01)


@pytest.mark.parametrize('fps', [15, 25, 29.97, 120])
def test_features_are_nearly_invariant_to_frame_rate(extract, fps):
    expected = extract(simulate_animals())
    assert np.abs(extract(simulate_animals(fps=fps), fps) - expected).mean() < 0.02
    walking, running = expected[1], expected[5]
    assert np.abs(walking - running).mean() > 0.3


@pytest.mark.parametrize('animal_count', [2, 3])
def test_features_are_invariant_to_identity_switches(extract, animal_count):
    keypoints = simulate_animals(animals=animal_count)
    keypoints[50:70, 0] = keypoints[100:130, 1, :2] = np.nan
    rng = np.random.default_rng(0)
    permuted = np.stack([rng.permutation(frame) for frame in keypoints])
    np.testing.assert_array_equal(extract(permuted), extract(keypoints))


def test_unlikely_keypoint_is_masked_and_moves_with_body(extract):
    visible = np.ones((240, 1, 3, 3), np.float32)
    visible[..., 0] = 300 * np.sin(np.arange(240) / 30)[:, None, None] + [0, 20, 40]
    occluded, unlikely = visible.copy(), visible.copy()
    occluded[30:200, 0, 2] = np.nan, np.nan, 1
    unlikely[30:200, 0, 2] = 900, 0, 0.02
    occluded_features = extract(occluded, extractor=SINGLE_ANIMAL)
    np.testing.assert_array_equal(extract(unlikely, extractor=SINGLE_ANIMAL), occluded_features)

    differences = np.abs(occluded_features - extract(visible, extractor=SINGLE_ANIMAL))
    tail_likelihood_channel = 5
    assert np.flatnonzero(differences.max(axis=0) > 0.01).tolist() == [tail_likelihood_channel]
    assert not occluded_features[2:13, tail_likelihood_channel].any()


def test_animal_is_absent_before_it_enters(extract):
    keypoints = simulate_animals(30)
    keypoints[: 20 * 30, 1] = np.nan
    both_animals = extract(keypoints, extractor=ANY_ANIMAL_COUNT)
    first_animal = extract(keypoints[:, :1], extractor=ANY_ANIMAL_COUNT)
    np.testing.assert_allclose(both_animals[:19], first_animal[:19], atol=0.01)
    assert np.abs(both_animals[40:] - first_animal[40:]).max(axis=1).min() > 0.3


def test_features_are_invariant_to_part_order_and_case(extract):
    keypoints = simulate_animals()
    columns = build_columns(keypoints, [part.upper() for part in PARTS[::-1]])
    reordered = extract(keypoints[:, :, ::-1], columns=columns)
    np.testing.assert_array_equal(reordered, extract(keypoints))


def test_features_are_invariant_to_chunk_size(extract, monkeypatch):
    expected = extract(simulate_animals())
    monkeypatch.setattr(features, '_MAX_VALUES_PER_CHUNK', 1)
    np.testing.assert_array_equal(extract(simulate_animals()), expected)


@pytest.mark.parametrize(('part_count', 'frame_count'), [(1, 60), (40, 60), (3, 2)])
def test_features_are_finite_for_any_skeleton_and_length(extract, part_count, frame_count):
    parts = [f'p{index}' for index in range(part_count)]
    keypoints = simulate_animals(parts=part_count)[:frame_count]
    keypoints[:, 1, 1::2] = np.nan
    extractor = replace(MULTI_ANIMAL, skeleton=Skeleton(parts))
    values = extract(keypoints, extractor=extractor, columns=build_columns(keypoints, parts))
    assert np.isfinite(values).all()
    assert values.shape[1] <= 30 * part_count + 10


def test_landmark_distances_use_depth(extract):
    keypoints = simulate_animals()
    columns = build_columns(keypoints, axes='xyz')
    columns += [(SCORER, 'single', 'lever', axis) for axis in 'xyz']
    extractor = replace(MULTI_ANIMAL, skeleton=Skeleton(PARTS, ['lever'], 3))

    def extract_with_lever(position):
        rows = np.hstack([keypoints.reshape(240, -1), np.tile(position, (240, 1))])
        return extract(rows, extractor=extractor, columns=columns)

    changes = extract_with_lever([400, 400, 900]) - extract_with_lever([400, 400, 0])
    assert (changes > 0.5).all(axis=0).sum() == changes.any(axis=0).sum() == 2 * len(PARTS)
    assert np.isfinite(extract_with_lever([np.nan] * 3)).all()


def test_extractor_rejects_tracks_unlike_training_files(extract):
    keypoints = simulate_animals()
    with raises_input_error('skeleton_mismatch', "'nose'", "'snout'", location='a.csv'):
        extract(keypoints, columns=build_columns(keypoints, ['snout', 'back', 'tail']))
    with raises_input_error('animal_count_mismatch', '1 animal', location='a.csv'):
        extract(simulate_animals(animals=1))
    with raises_input_error('dimension_mismatch', '3D', '2D', location='a.csv'):
        extract(keypoints, columns=build_columns(keypoints, axes='xyz'))


def test_feature_width_is_independent_of_animal_count(extract):
    one_animal = extract(simulate_animals(animals=1), extractor=ANY_ANIMAL_COUNT)
    three_animals = extract(simulate_animals(animals=3))
    assert one_animal.shape == three_animals.shape


def test_identity_round_trips():
    assert TrackExtractor.from_identity(MULTI_ANIMAL.identity) == MULTI_ANIMAL


def test_from_identity_rejects_newer_version():
    with raises_input_error('invalid_extractor_identity', 'version 3'):
        TrackExtractor.from_identity({'tracks': {'version': 3}})

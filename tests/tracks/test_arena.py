from dataclasses import replace

import numpy as np
import pytest

from mmspl.extraction import TrackProbe, extract_features
from mmspl.tracks.arena import ANCHOR_COUNT, estimate_registration, fit_arena, measure_occupancy
from mmspl.tracks.extractor import TrackExtractor
from mmspl.tracks.features import compute_pose_features, compute_stream_widths
from mmspl.tracks.poses import Poses, Skeleton
from tests.assertions import raises_input_error
from tests.tracks.synthetic_tracks import PARTS, simulate_animals, write_deeplabcut_csv

SKELETON = Skeleton(PARTS)
KEYPOINTS = simulate_animals(20)  # Two laps on concentric circles around (400, 400).


@pytest.fixture(scope='module')
def arena():
    return fit_arena([measure_occupancy(KEYPOINTS)])


def compute_streams(keypoints, arena):
    poses = Poses(SKELETON, keypoints.astype(np.float32), keypoints[:, 0, :0].astype(np.float32))
    values = compute_pose_features(poses, len(keypoints) // 15, 0.5, 30, True, arena).astype(float)
    widths = compute_stream_widths(SKELETON, True, arena)
    assert values.shape[1] == sum(widths)
    return np.hsplit(values, np.cumsum(widths)[:-1])


def test_front_part_leads_in_locomotion(arena):
    assert PARTS[arena.front_part] == 'nose'
    assert fit_arena([measure_occupancy(KEYPOINTS[::-1])]).front_part == PARTS.index('tail')


def test_pose_stream_equals_version_1(arena):
    np.testing.assert_array_equal(
        compute_streams(KEYPOINTS, arena)[0], *compute_streams(KEYPOINTS, None)
    )


def test_location_and_heading_of_stationary_animals(arena):
    arena = replace(arena, anchors=((400.0, 300.0), (400.0, 500.0)), kernel_width=50.0)
    keypoints = np.ones((30, 2, 3, 3))
    keypoints[:, 0, :, :2] = [(400, 300), (370, 300), (340, 300)]
    keypoints[:, 1, :, :2] = [(450, 300), (480, 300), (510, 300)]  # They face each other.
    _, location, heading = compute_streams(keypoints, arena)
    np.testing.assert_allclose(location[0, :2], [1, np.exp(-8)], rtol=0.01)
    length = 1 / 1.1  # Of a direction vector of one body size.
    minima, maxima = np.hsplit(heading[0], 2)
    np.testing.assert_allclose(minima, [-length, 0, length * 0.973, -(length**2)], atol=0.01)
    np.testing.assert_allclose(maxima, [length, *minima[1:]], atol=0.01)


@pytest.mark.parametrize(('zoom', 'shift'), [(1, (25, 0)), (1, (-300, 40)), (0.5, 0), (1.15, 70)])
def test_features_are_invariant_to_camera_shift_and_zoom(arena, zoom, shift):
    moved = KEYPOINTS.copy()
    moved[..., :2] = moved[..., :2] * zoom + shift
    streams = zip(compute_streams(moved, arena), compute_streams(KEYPOINTS, arena), strict=True)
    for actual, expected in streams:
        np.testing.assert_allclose(actual, expected, atol=0.02)


@pytest.mark.parametrize(
    'keypoints', [KEYPOINTS[:90], KEYPOINTS[:, :1], KEYPOINTS[:60] + np.float32([18, 0, 0])]
)
def test_partial_coverage_of_arena_is_not_registered(arena, keypoints):
    occupancy = measure_occupancy(keypoints)
    scale, shift = estimate_registration(occupancy, np.array(arena.bounds), arena.body_size)
    assert (scale, *shift) == (1, 0, 0)


def test_rotated_camera_is_out_of_range_in_location_stream():
    keypoints = KEYPOINTS * np.float32([1, 0.6, 1])
    arena = fit_arena([measure_occupancy(keypoints)])
    kernels, rotated_kernels = (
        compute_streams(values, arena)[1][:, :ANCHOR_COUNT]
        for values in (keypoints, keypoints[..., [1, 0, 2]] * [-1, 1, 1])
    )
    assert kernels.mean() < 0.1
    assert (rotated_kernels == 1).all()


def test_arena_of_shifted_recordings_is_median_and_of_clips_is_union(arena):
    shifted = [measure_occupancy(KEYPOINTS + np.float32([x, 0, 0])) for x in (-200, 0, 90)]
    np.testing.assert_allclose(fit_arena(shifted).bounds, arena.bounds, atol=1)
    clips = [measure_occupancy(clip) for clip in np.split(KEYPOINTS, 10)]
    np.testing.assert_allclose(fit_arena(clips).bounds, arena.bounds, atol=10)


def test_arena_of_motionless_keypoint_has_all_anchors():
    arena = fit_arena([measure_occupancy(np.ones((3, 1, 1, 3), np.float32))])
    assert arena.anchors == ((1, 1),) * ANCHOR_COUNT
    assert arena.kernel_width > 0


def test_identity_stores_arena(arena):
    extractor = TrackExtractor(SKELETON, 0.5, False, True, arena=arena)
    identity = extractor.identity
    assert identity['tracks']['version'] == 2
    assert TrackExtractor.from_identity(identity) == extractor
    identity['tracks']['arena']['rotation'] = 0
    with raises_input_error('invalid_extractor_identity', 'rotation'):
        TrackExtractor.from_identity(identity)


def test_added_recording_keeps_arena_of_stored_features(tmp_path):
    paths = {'a': write_deeplabcut_csv(tmp_path / 'a.csv', KEYPOINTS)}
    extractor = TrackProbe(30).build_extractor(paths)
    assert not extract_features(paths, tmp_path / 'features', extractor).errors
    paths['b'] = write_deeplabcut_csv(tmp_path / 'b.csv', KEYPOINTS[:90])
    probe = TrackProbe(30)
    assert probe.build_extractor(paths).identity != extractor.identity
    assert probe.build_extractor(paths, None, tmp_path / 'features').identity == extractor.identity

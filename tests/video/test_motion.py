"""Synthetic scenes show what the features measure, not how well they separate real actions."""

import cv2
import numpy as np
import pytest

from mmspl.apis.extract import make_extractor
from mmspl.video import motion
from tests.video.rendering import make_frame_times, pad_image, write_video
from tests.video.scenes import BACKGROUND, draw_moving_patch

# Channel indices within a spatial bin.
RIGHT, DOWN, LEFT, BRIGHTNESS_INCREASE = 0, 2, 4, 8

# The drawing function and the frame rate of other encodings of one scene.
VARIANTS = {
    '15 fps': (draw_moving_patch, 15),
    '60 fps': (draw_moving_patch, 60),
    'variable rate': (draw_moving_patch, 'variable'),
    'repeated frames': (lambda time: draw_moving_patch(int(time * 15 + 0.25) / 15), 30),
    'upscaled': (lambda time: cv2.resize(draw_moving_patch(time), (640, 480)), 30),
    'portrait': (lambda time: pad_image(draw_moving_patch(time), 132, 132), 30),
    'white bars': (
        lambda time: pad_image(draw_moving_patch(time), left=44, right=42, gray_level=255),
        30,
    ),
}


def extract_scene(directory, draw, fps=30, backbone='motion', duration=3.5, **options):
    path = write_video(directory / 'a.mp4', draw, make_frame_times(duration, fps))
    features, _, _ = make_extractor(backbone, **options)(path)
    return features.astype(np.float32)


def get_global_bin(features):
    """Return the (T, 10) features of the 1 x 1 grid, which follow the 4 x 4 and 2 x 2 grids."""
    return features[:, 200:210]


@pytest.fixture(scope='module')
def reference_features(tmp_path_factory):
    directory = tmp_path_factory.mktemp('reference')
    return extract_scene(directory, draw_moving_patch, backbone='appearance+motion')


def test_motion_features_capture_time_and_direction(tmp_path):
    speeds = get_global_bin(extract_scene(tmp_path, draw_moving_patch))[:, :8]
    assert np.flatnonzero(speeds.max(1) > 0.5).tolist() == list(range(8, 24))
    assert speeds[8:24].argmax(1).tolist() == [RIGHT] * 8 + [DOWN] * 8


def test_motion_features_separate_camera_motion(tmp_path):
    def draw_panning_frame(time):
        left = round(60 * time)
        return BACKGROUND[:, left : left + 256].copy()

    features = extract_scene(tmp_path, draw_panning_frame)
    camera_speeds = np.expm1(features[:-1, -8:]) / 100
    np.testing.assert_allclose(camera_speeds[:, LEFT], 60 / np.sqrt(256 * 192), rtol=0.15)
    assert get_global_bin(features)[:, :8].max() < 0.7


@pytest.mark.parametrize('variant', VARIANTS)
def test_default_features_are_invariant_to_encoding(tmp_path, reference_features, variant):
    features = extract_scene(tmp_path, *VARIANTS[variant], backbone='appearance+motion')
    appearance_columns = slice(-motion.FEATURE_WIDTH)
    motion_columns = slice(-motion.FEATURE_WIDTH, None)
    # The MSE relative to the variance over time. A vertically flipped video has 3.9 and 2.2.
    for columns, max_relative_error in ((appearance_columns, 0.4), (motion_columns, 0.1)):
        expected = reference_features[8:, columns]
        actual = features[8 : len(reference_features), columns]
        error = np.square(actual - expected).mean()
        assert error < max_relative_error * expected.var(axis=0).mean()


@pytest.mark.parametrize('flash_index', range(30, 34))
def test_motion_features_capture_single_frame_flash(tmp_path, flash_index):
    def draw_frame(time):
        gray_level = 227 if round(30 * time) == flash_index else 128
        return pad_image(np.full((16, 16, 3), gray_level, np.uint8), 8, 40, 8, 40, 128)

    features = extract_scene(tmp_path, draw_frame, duration=2, snippet_seconds=0.5)
    increases = get_global_bin(features)[:, BRIGHTNESS_INCREASE]
    assert increases.argmax() == (flash_index - 0.5) // 15
    assert increases.max() > 0.3 > increases[0]


def test_appearance_features_distinguish_static_postures(tmp_path):
    def draw_frame(time):
        axes = (40, 12) if 1 <= time <= 9 else (12, 40)
        image = BACKGROUND[:, :256].copy()
        return cv2.ellipse(image, (60, 120), axes, 0, 0, 360, (20, 20, 20), -1)

    features = extract_scene(tmp_path, draw_frame, 10, 'appearance', 12, snippet_seconds=1)
    same_posture_distance = np.linalg.norm(features[8] - features[2])
    other_posture_distance = np.linalg.norm(features[8] - features[11])
    assert same_posture_distance < 0.3 * other_posture_distance


@pytest.mark.parametrize(('duration', 'snippet_count'), [(1 / 30, 1), (0.3, 2)])
def test_default_extractor_handles_very_short_video(tmp_path, duration, snippet_count):
    features = extract_scene(tmp_path, draw_moving_patch, 30, 'appearance+motion', duration)
    assert len(features) == snippet_count
    assert np.isfinite(features).all()

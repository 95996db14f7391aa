import cv2
import numpy as np
import pytest

from mmspl.apis.extract import extract, make_extractor
from mmspl.extraction.video_factory import rebuild_video_extractor
from mmspl.video.frame_transform import FULL_FRAME
from mmspl.video.letterbox import detect_content_region
from tests.video.rendering import make_frame_times, pad_image, write_video
from tests.video.scenes import PATCH, draw_moving_patch


def draw_black_frame(time):
    return np.zeros((192, 256, 3), np.uint8)


def draw_circle_on_black(time):
    return cv2.circle(draw_black_frame(time), (99, 99), 40, (255, 255, 255), -1)


def draw_letterbox_after_fade(time):
    content = draw_moving_patch(time) if time > 0.5 else draw_black_frame(time)
    return pad_image(content, 32, 32)


def draw_letterbox_with_dark_sky(time):
    image = draw_moving_patch(time)
    image[:96, 64:] = 0
    image[:96, :64] *= np.tri(96, 64, -20, np.uint8)[..., None]
    return pad_image(image, 32, 32)


def draw_nested_bars(time):
    return pad_image(pad_image(draw_moving_patch(time), left=32, right=32, gray_level=99), top=64)


def draw_unvisited_dark_chamber(time):
    return pad_image(draw_moving_patch(time), left=128)


def draw_textured_walls(time):
    image = pad_image(draw_moving_patch(time), left=64, right=64)
    is_stripe = np.arange(len(image)) % 32 < 16
    image[is_stripe, :64] = image[is_stripe, -64:] = 8
    return image


def draw_brief_visit_to_bar(time):
    image = pad_image(draw_moving_patch(time), left=64, right=64)
    if 0.7 < time < 0.9:  # One frame, which is not among the sampled ones.
        image[90:100, 20:30] = 40
    return image


@pytest.mark.parametrize(
    ('draw', 'expected_region'),
    [
        (draw_moving_patch, FULL_FRAME),
        (draw_unvisited_dark_chamber, FULL_FRAME),
        (draw_textured_walls, FULL_FRAME),
        (draw_brief_visit_to_bar, FULL_FRAME),
        (draw_letterbox_after_fade, (0, 0.125, 1, 0.875)),
        (draw_letterbox_with_dark_sky, (0, 0.125, 1, 0.875)),
        (draw_nested_bars, (0.1, 0.25, 0.9, 1)),
        (draw_black_frame, FULL_FRAME),
        (draw_circle_on_black, FULL_FRAME),
    ],
)
def test_detect_content_region_excludes_only_bars(tmp_path, draw, expected_region):
    path = write_video(tmp_path / 'a.mp4', draw, make_frame_times(4, 5))
    assert detect_content_region(path) == pytest.approx(expected_region, abs=0.01)


@pytest.mark.parametrize('filename', ['a.mp4', 'a.mkv', 'a.mpg'])
def test_detect_content_region_samples_all_of_long_video(tmp_path, filename):
    def draw_frame(time):
        return pad_image(PATCH if time > 20 else np.zeros_like(PATCH), 32, 32)

    path = write_video(tmp_path / filename, draw_frame, make_frame_times(100, 2))
    assert detect_content_region(path) == pytest.approx((0, 0.25, 1, 0.75), abs=0.01)


def test_features_of_earlier_version_are_extracted_again_if_crop_differs(tmp_path):
    path = write_video(tmp_path / 'a.mp4', draw_brief_visit_to_bar, make_frame_times(4, 5))
    assert detect_content_region(path, version=1)[0] > 0
    extractor = make_extractor('motion')
    earlier_identity = {'tracking': extractor.identity['tracking']}
    assert extract(path, tmp_path, rebuild_video_extractor(earlier_identity)).written == ['a']
    assert extract(path, tmp_path, extractor).written == ['a']
    assert extract(path, tmp_path, extractor).skipped == ['a']

import av
import numpy as np
import pytest

from mmspl.video.frame_transform import FrameTransform, read_orientation
from tests.video.rendering import (
    QUADRANT_COLORS,
    draw_quadrants,
    make_frame_times,
    read_first_frame,
    set_track_matrix,
    write_video,
)


@pytest.mark.parametrize('x_step', [1, -1])
@pytest.mark.parametrize('degrees', [0, 90, 180, -90])
def test_frame_transform_applies_display_matrix_to_image_and_region(tmp_path, degrees, x_step):
    path = write_video(tmp_path / 'a.mp4', draw_quadrants, make_frame_times(0.2))
    cos, sin = round(np.cos(np.radians(degrees))), round(np.sin(np.radians(degrees)))
    set_track_matrix(path, x_step * cos, -sin, x_step * sin, cos)
    frame = read_first_frame(path)
    assert read_orientation(frame).is_mirrored == (x_step < 0)
    if x_step > 0:  # FFmpeg's angle is counterclockwise.
        assert frame.rotation % 360 == degrees % 360

    expected = np.rot90(QUADRANT_COLORS, degrees // 90)[:, ::x_step].astype(int)
    image = FrameTransform((32, 16))(frame)
    assert image.shape == (16, 32, 3)
    np.testing.assert_allclose(image[4::8, 8::16], expected, atol=12)
    top_right = FrameTransform((32, 16), (0.6, 0, 1, 0.4))(frame)
    assert np.abs(top_right - expected[0, 1]).max() < 12


def test_frame_transform_does_not_crop_wide_frame():
    wide_image = np.zeros((90, 320, 3), np.uint8)
    wide_image[:, :10] = wide_image[:, -10:] = 255
    image = FrameTransform((32, 32))(av.VideoFrame.from_ndarray(wide_image, 'rgb24'))
    assert image[:, [0, -1]].min() == 255
    assert image[:, 1:-1].max() == 0

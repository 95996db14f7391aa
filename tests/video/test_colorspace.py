import av
import numpy as np
import pytest

from mmspl.video.colorspace import normalize_color_tags
from mmspl.video.decoding import open_video
from mmspl.video.frame_transform import FrameTransform


def make_uniform_frame(*plane_values):
    planes = np.array(plane_values, np.uint8)[:, None, None] * np.ones((32, 32), np.uint8)
    return av.VideoFrame.from_ndarray(planes, 'yuv444p')


@pytest.mark.parametrize('tag', ['colorspace', 'color_trc', 'color_primaries'])
def test_normalize_color_tags_preserves_gray_for_every_value(tag):
    for tag_value in range(1, 24):
        frame = make_uniform_frame(126, 128, 128)
        setattr(frame, tag, tag_value)
        image = FrameTransform((4, 4))(normalize_color_tags(frame))
        assert np.abs(image - 128.0).max() <= 2, tag_value


@pytest.mark.parametrize(
    ('x264_params', 'plane_values', 'expected_rgb'),
    [
        ('colormatrix=YCgCo:fullrange=on', (110, 118, 208), (200, 100, 40)),
        ('colormatrix=YCgCo', (110, 119, 197), (200, 99, 40)),
        ('transfer=log100', (126, 128, 128), (128, 128, 128)),
    ],
)
def test_iter_frames_decodes_rare_color_tags(tmp_path, x264_params, plane_values, expected_rgb):
    with av.open(tmp_path / 'a.mp4', 'w') as container:
        stream = container.add_stream('libx264', 25, {'x264-params': x264_params, 'qp': '1'})
        stream.codec_context.width = stream.codec_context.height = 32
        container.mux([*stream.encode(make_uniform_frame(*plane_values)), *stream.encode()])
    with open_video(tmp_path / 'a.mp4') as video:
        ((_, frame),) = video.iter_frames()
        np.testing.assert_allclose(FrameTransform((1, 1))(frame)[0, 0], expected_rgb, atol=2)

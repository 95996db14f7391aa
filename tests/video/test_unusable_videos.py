"""Videos that decode, but whose frames or timestamps are not what the camera saw."""

import av
import numpy as np
import pytest

from mmspl.apis.extract import extract, make_extractor
from mmspl.fileio.directories import find_videos
from mmspl.video.decoding import open_video
from mmspl.video.quality import measure_video_quality
from tests.assertions import raises_input_error
from tests.video.rendering import make_frame_times, write_video


def write_frames(path, images, codec, image_format, pixel_format):
    with av.open(str(path), 'w') as container:
        stream = container.add_stream(codec, 10)
        codec_context = stream.codec_context
        codec_context.height, codec_context.width = images.shape[1:3]
        codec_context.pix_fmt = pixel_format
        for image in images:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, image_format)))
        container.mux(stream.encode())
    return path


def count_frames(path):
    with open_video(path) as video:
        return len(list(video.iter_frames()))


@pytest.mark.parametrize('camera_bits', [10, 12, 14, 16])
def test_gray_video_must_use_range_of_its_format(tmp_path, camera_bits):
    images = np.full((3, 18, 18), 200 << (camera_bits - 8), np.uint16)
    images[0] = 1  # A dark first frame does not decide.
    path = write_frames(tmp_path / 'a.mkv', images, 'ffv1', 'gray16le', 'gray16le')
    if camera_bits == 16:
        assert count_frames(path) == 3
        return
    with raises_input_error('unused_bit_depth', f'val*{1 << (16 - camera_bits)}', location=path):
        count_frames(path)


def test_raw_stream_is_listed_until_it_is_remuxed(tmp_path):
    images = np.zeros((3, 16, 16, 3), np.uint8)
    path = write_frames(tmp_path / 'a.h264', images, 'libx264', 'rgb24', 'yuv420p')
    result = extract(tmp_path, tmp_path / 'features', make_extractor('motion'))
    assert result.errors['a'].code == 'raw_video_stream'

    (tmp_path / 'a.mp4').write_bytes(path.read_bytes())
    assert find_videos(tmp_path) == {'a': tmp_path / 'a.mp4'}
    with raises_input_error('raw_video_stream', '-c copy'):
        count_frames(tmp_path / 'a.mp4')


TEXTURE = (
    np.random.default_rng(0).integers(60, 200, (8, 8, 3), np.uint8).repeat(16, 0).repeat(16, 1)
)


def draw_square(time, background=TEXTURE, side=32):
    image = background.copy()
    left = round(time * 10) % 4 * side // 8
    image[:side, left : left + side] = 255
    return image


def measure_scene(directory, draw):
    return measure_video_quality(write_video(directory / 'a.mp4', draw, make_frame_times(10, 10)))


def test_actor_size_is_proportional_to_moving_square(tmp_path):
    small = measure_scene(tmp_path, lambda time: draw_square(time, side=16)).actor_size
    large = measure_scene(tmp_path, lambda time: draw_square(time, side=48)).actor_size
    assert large / small == pytest.approx(3, rel=0.15)


@pytest.mark.parametrize(
    ('background', 'replacement', 'expected_key'),
    [
        (TEXTURE, 0 * TEXTURE, 'invalid_intervals'),
        (0 * TEXTURE, 0 * TEXTURE, 'blank_intervals'),
        (TEXTURE, TEXTURE, 'frozen_intervals'),
    ],
)
def test_uniform_or_unchanging_image_is_recorded(tmp_path, background, replacement, expected_key):
    values = measure_scene(
        tmp_path, lambda time: replacement if 3 <= time < 8 else draw_square(time, background)
    ).to_dict()
    assert values.keys() == {expected_key, 'actor_size'}
    np.testing.assert_allclose(values[expected_key], [[3, 8]], atol=0.35)


def test_plain_scene_with_brief_events_is_not_certainly_invalid(tmp_path):
    quality = measure_scene(tmp_path, lambda time: TEXTURE * (time % 3 > 2.5))
    assert len(quality.get_anomaly_intervals('blank')) and not len(quality.invalid_intervals)


def test_static_scene_with_sensor_noise_is_not_frozen(tmp_path):
    rng = np.random.default_rng(0)
    quality = measure_scene(
        tmp_path, lambda time: TEXTURE + rng.integers(0, 16, TEXTURE.shape, np.uint8)
    )
    assert 'frozen_intervals' not in quality.to_dict()


@pytest.mark.parametrize('suffix', ['ts', 'm2ts'])
def test_transport_stream_that_ends_inside_packet_is_rejected(tmp_path, suffix):
    path = write_video(tmp_path / f'a.{suffix}', draw_square, make_frame_times(20, 10))
    content = path.read_bytes()
    path.write_bytes(content + bytes(1000))
    assert count_frames(path) == 200
    path.write_bytes(content[: len(content) // 2 + 7])
    with raises_input_error('truncated_video', '-c copy'):
        count_frames(path)

"""Writing and reading small video files whose content is known at every time."""

import struct
from fractions import Fraction

import av
import numpy as np

QUADRANT_COLORS = np.array([[[255, 0, 0], [0, 255, 0]], [[0, 0, 255], [255, 255, 255]]], np.uint8)

_VIDEO_TIME_BASE = Fraction(1, 90_000)
_AUDIO_SAMPLE_RATE = 48_000
_X264_OPTIONS = {'preset': 'ultrafast', 'crf': '18', 'bf': '2', 'g': '20'}
_CLOCK_BIT_COUNT = 16


def make_frame_times(duration, rate=25, seed=0):
    """Return frame times in seconds. ``rate='variable'`` is about 12 fps, then about 40 fps."""
    if rate != 'variable':
        return np.arange(round(duration * rate)) / float(rate)
    rng = np.random.default_rng(seed)
    slow_times = np.cumsum(rng.uniform(0.05, 0.12, round(duration * 20)))
    fast_times = duration / 2 + np.cumsum(rng.uniform(0.015, 0.035, round(duration * 40)))
    return np.concatenate(
        [[0], slow_times[slow_times < duration / 2], fast_times[fast_times < duration]]
    )


def write_video(
    path, draw, times, *, codec='libx264', start_time=0, audio_span=None, **muxer_options
):
    """Write a video, and return its path.

    Args:
        path: The file, whose suffix selects the container.
        draw: Returns the RGB image for a time in seconds.
        times: The frame times.
        codec: The video encoder.
        start_time: An offset that is added to all video timestamps.
        audio_span: Start and end of a silent audio stream, if there is one.
        **muxer_options: FFmpeg's options for the container.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    fps = Fraction(1 / np.median(np.diff(times)) if len(times) > 1 else 25).limit_denominator(1001)
    has_constant_rate = path.suffix == '.avi' or codec != 'libx264'
    time_base = 1 / fps if has_constant_rate else _VIDEO_TIME_BASE
    with av.open(str(path), 'w', container_options=muxer_options) as container:
        stream = container.add_stream(codec, fps, dict(_X264_OPTIONS) if codec == 'libx264' else {})
        stream.codec_context.height, stream.codec_context.width = draw(0).shape[:2]
        stream.codec_context.thread_count = 1
        stream.codec_context.time_base = time_base
        if audio_span:
            _add_silence(container, *audio_span)
        for time in times:
            frame = av.VideoFrame.from_ndarray(draw(time), 'rgb24')
            frame = frame.reformat(format=stream.codec_context.pix_fmt, threads=1)
            frame.pts, frame.time_base = round((start_time + time) / time_base), time_base
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def _add_silence(container, start_time, end_time):
    stream = container.add_stream('aac', _AUDIO_SAMPLE_RATE, layout='mono')
    samples = np.zeros((1, round((end_time - start_time) * _AUDIO_SAMPLE_RATE)), np.float32)
    frame = av.AudioFrame.from_ndarray(samples, 'fltp', 'mono')
    frame.sample_rate = _AUDIO_SAMPLE_RATE
    frame.pts = round(start_time * _AUDIO_SAMPLE_RATE)
    frame.time_base = Fraction(1, _AUDIO_SAMPLE_RATE)
    container.mux([*stream.encode(frame), *stream.encode()])


def set_track_matrix(path, a, b, c, d):
    """Set an MP4's display matrix: the stored pixel (x, y) is shown at (a x + c y, b x + d y)."""
    data = bytearray(path.read_bytes())
    fixed_point_values = (value << 16 for value in (a, b, 0, c, d))
    struct.pack_into('>5i', data, data.rindex(b'tkhd') + 44, *fixed_point_values)
    path.write_bytes(data)


def read_first_frame(path):
    """Return a video's first frame, as PyAV decodes it."""
    with av.open(path) as container:
        return next(container.decode(video=0))


def draw_quadrants(time):
    """Return a 128 x 64 image of ``QUADRANT_COLORS``."""
    return QUADRANT_COLORS.repeat(32, axis=0).repeat(64, axis=1)


def draw_clock(time):
    """Return an image that encodes ``time`` in centiseconds, as 16 black or white bars."""
    bits = (round(time * 100) >> np.arange(_CLOCK_BIT_COUNT)) & 1
    row = np.repeat(255 * bits, 8).astype(np.uint8)
    return np.tile(row[None, :, None], (32, 1, 3))


def read_clock(images):
    """Return the times that ``draw_clock`` encoded in (..., height, width, 3) images."""
    rows = np.asarray(images).mean(axis=(-3, -1))
    bits = rows.reshape(*rows.shape[:-1], _CLOCK_BIT_COUNT, -1).mean(-1) > 127
    return bits @ (1 << np.arange(_CLOCK_BIT_COUNT)) / 100


def pad_image(image, top=0, bottom=0, left=0, right=0, gray_level=0):
    """Return an RGB image with uniform bars around it."""
    return np.pad(image, [(top, bottom), (left, right), (0, 0)], constant_values=gray_level)

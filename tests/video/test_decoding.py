from typing import NamedTuple

import av
import numpy as np
import pytest

from mmspl.video.decoding import measure_duration, open_video
from tests.assertions import raises_input_error
from tests.video.rendering import draw_clock, make_frame_times, read_clock, write_video

SUFFIXES_AND_CODECS = [
    ('mp4', 'libx264'),
    ('mkv', 'libx264'),
    ('avi', 'libx264'),
    ('avi', 'mpeg4'),
    ('flv', 'libx264'),
    ('ts', 'libx264'),
    ('mpg', 'mpeg2video'),
    ('wmv', 'wmv2'),
]


class DecodedVideo(NamedTuple):
    """The decoder's time for each frame, the time drawn in that frame, and the video's end."""

    times: np.ndarray
    clock_times: np.ndarray
    end_time: float


def decode_video(path, start_time=0.0, thread_count=1):
    times, clock_times = [], []
    with open_video(path, thread_count) as video:
        for time, frame in video.iter_frames(start_time):
            times.append(time)
            clock_times.append(read_clock(frame.to_ndarray(format='rgb24')))
    return DecodedVideo(np.array(times), np.array(clock_times), video.end_time)


def write_clock_video(path, duration, **options):
    return write_video(path, draw_clock, make_frame_times(duration), **options)


def draw_noise(time):
    return np.random.default_rng(round(time * 100)).integers(0, 255, (32, 32, 3), np.uint8)


def overwrite_packets(path, packet_indices):
    with av.open(path) as container:
        byte_ranges = [(packet.pos, packet.size) for packet in container.demux()]
    data = bytearray(path.read_bytes())
    for index in packet_indices:
        offset, size = byte_ranges[index]
        data[offset : offset + size] = b'\xff' * size
    path.write_bytes(data)


@pytest.mark.parametrize(('suffix', 'codec'), SUFFIXES_AND_CODECS)
def test_iter_frames_yields_presentation_times_with_and_without_seek(tmp_path, suffix, codec):
    start_offset = 0 if suffix == 'avi' else 7.2  # AVI has no start time.
    path = write_clock_video(tmp_path / f'a.{suffix}', 4, codec=codec, start_time=start_offset)
    decoded = decode_video(path)
    np.testing.assert_allclose(decoded.times, make_frame_times(4), atol=2e-3)
    np.testing.assert_allclose(decoded.clock_times, decoded.times, atol=0.006)
    assert decoded.end_time == pytest.approx(4, abs=2e-3)
    assert measure_duration(path) == pytest.approx(4, abs=0.1)
    for start_time in (0.1, 1.7, 3.9):
        decoded = decode_video(path, start_time)
        assert decoded.times[0] <= start_time
        np.testing.assert_allclose(decoded.clock_times, decoded.times, atol=0.006)


def test_iter_frames_preserves_video_delay_after_audio_start(tmp_path):
    path = write_clock_video(tmp_path / 'a.mkv', 2, start_time=1.5, audio_span=(0, 4))
    decoded = decode_video(path)
    # The AAC encoder's delay is 21 ms.
    np.testing.assert_allclose(decoded.times - decoded.clock_times, 1.5, atol=0.03)


@pytest.mark.parametrize('suffix', ['mp4', 'mkv'])
def test_iter_frames_accepts_audio_longer_than_video(tmp_path, suffix):
    path = write_clock_video(tmp_path / f'a.{suffix}', 2, audio_span=(0, 5))
    assert decode_video(path).end_time == pytest.approx(2, abs=0.03)


def test_measure_duration_includes_packets_past_header_duration(tmp_path):
    path = write_video(tmp_path / 'a.mp4', draw_clock, np.r_[make_frame_times(1), 4, 4.04])
    assert measure_duration(path) == pytest.approx(4.08)


def test_iter_frames_starts_at_trim_point_of_stream_copy(tmp_path):
    decoded = decode_video(write_clock_video(tmp_path / 'a.mp4', 3, start_time=-1.2))
    assert decoded.times[0] == 0
    np.testing.assert_allclose(decoded.clock_times - decoded.times, 1.2, atol=0.006)


def test_measure_duration_without_header_duration(tmp_path):
    path = write_clock_video(tmp_path / 'a.mkv', 3, live='1')
    with open_video(path) as video:
        assert video.header_duration is None
    assert measure_duration(path) == pytest.approx(3, abs=0.01)


@pytest.mark.parametrize('thread_count', [1, 3])
@pytest.mark.parametrize(
    ('filename', 'muxer_options', 'code'),
    [
        ('a.mp4', {'movflags': 'faststart'}, 'truncated_video'),
        ('a.mp4', {}, 'unreadable_video'),  # The index is at the end of the file.
        ('a.mkv', {}, 'truncated_video'),
        ('a.avi', {}, 'truncated_video'),
        ('a.flv', {}, 'truncated_video'),
    ],
)
def test_iter_frames_rejects_truncated_file(tmp_path, filename, muxer_options, code, thread_count):
    path = write_video(tmp_path / filename, draw_noise, make_frame_times(4), **muxer_options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    with raises_input_error(code, location=filename):
        decode_video(path, thread_count=thread_count)


@pytest.mark.parametrize('thread_count', [1, 3])
def test_iter_frames_warns_of_one_corrupt_frame_and_rejects_many(tmp_path, caplog, thread_count):
    path = write_clock_video(tmp_path / 'a.mp4', 8)
    overwrite_packets(path, [59])
    assert decode_video(path, thread_count=thread_count).end_time == pytest.approx(8)
    assert 'a.mp4' in caplog.text
    overwrite_packets(path, range(100, 130))
    with raises_input_error('corrupt_video', location='a.mp4'):
        decode_video(path, thread_count=thread_count)


def test_iter_frames_rejects_timestamp_discontinuity(tmp_path):
    content = write_clock_video(tmp_path / 'part.ts', 3).read_bytes()
    (tmp_path / 'concatenated.ts').write_bytes(content + content)
    write_video(tmp_path / 'gap.mkv', draw_clock, np.r_[make_frame_times(1), 9000])
    for filename in ('concatenated.ts', 'gap.mkv'):
        with raises_input_error('timestamp_discontinuity', location=filename):
            decode_video(tmp_path / filename)


def test_open_video_rejects_playlist_with_video_suffix(tmp_path):
    write_clock_video(tmp_path / 'other.mp4', 1)
    (tmp_path / 'a.mp4').write_text('ffconcat version 1.0\nfile other.mp4\n')
    with av.open(tmp_path / 'a.mp4') as container:
        assert container.format.name == 'concat'
    with raises_input_error('unreadable_video', location='a.mp4'):
        decode_video(tmp_path / 'a.mp4')


def test_open_video_does_not_parse_filename_as_protocol(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_clock_video(tmp_path / 'a.mp4', 1).rename('cam-12:30 100%d é.mp4')
    assert measure_duration('cam-12:30 100%d é.mp4') == pytest.approx(1)


def test_open_video_accepts_tags_that_are_not_utf8(tmp_path):
    path = write_clock_video(tmp_path / 'a.mp4', 1)
    content = path.read_bytes()
    assert b'VideoHandler' in content
    path.write_bytes(content.replace(b'VideoHandler', b'Vid\xe9oHandl\xffr'))
    with open_video(path) as video:
        assert len(list(video.iter_frames())) == 25

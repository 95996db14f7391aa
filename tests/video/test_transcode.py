import av
import numpy as np
import pytest

from mmspl.video.decoding import open_video
from mmspl.video.frame_transform import FrameTransform
from mmspl.video.transcode import ensure_playable_copy
from tests.assertions import raises_input_error
from tests.video.rendering import (
    draw_clock,
    draw_quadrants,
    make_frame_times,
    read_clock,
    read_first_frame,
    set_track_matrix,
    write_video,
)


@pytest.fixture
def cache_directory(tmp_path):
    return tmp_path / 'cache'


def read_frame_clock(frame):
    return read_clock(frame.to_ndarray(format='rgb24'))


@pytest.mark.parametrize(('filename', 'codec'), [('a.mp4', 'libx264'), ('a.webm', 'libvpx')])
def test_playable_video_is_not_copied(tmp_path, cache_directory, filename, codec):
    path = write_video(tmp_path / filename, draw_clock, make_frame_times(1), codec=codec)
    assert ensure_playable_copy(path, cache_directory) == path
    assert not cache_directory.exists()


@pytest.mark.parametrize(
    ('filename', 'fps', 'options'),
    [
        ('a.mp4', 25, dict(codec='mpeg4')),
        ('a.mp4', 25, dict(codec='libx265')),
        ('a.avi', 25, dict(codec='mpeg4')),
        ('a.avi', 25, {}),
        ('a.wmv', 25, dict(codec='wmv2')),
        ('a.mp4', 25, dict(start_time=-0.6)),
        ('a.mp4', 'variable', dict(start_time=1.4)),
        ('a.ts', 'variable', dict(start_time=7.2)),
        ('a.mkv', 'variable', dict(start_time=1.5, audio_span=(0.5, 4))),
    ],
)
def test_copy_has_extractor_timestamps(tmp_path, cache_directory, filename, fps, options):
    path = write_video(tmp_path / filename, draw_clock, make_frame_times(2, fps), **options)
    original_content = path.read_bytes()
    with open_video(path) as video:
        times, clock_times = np.transpose(
            [(time, read_frame_clock(frame)) for time, frame in video.iter_frames()]
        )

    copy_path = ensure_playable_copy(path, cache_directory)
    with av.open(copy_path) as container:
        frames = list(container.decode(video=0))
        assert len(container.streams.audio) == int('audio_span' in options)
    expected_times = [0, *times[1:], video.end_time]
    np.testing.assert_allclose([frame.time for frame in frames], expected_times, atol=1e-4)
    assert [read_frame_clock(frame) for frame in frames[:-1]] == list(clock_times)
    assert ensure_playable_copy(copy_path, tmp_path / 'second_cache') == copy_path
    assert path.read_bytes() == original_content


@pytest.mark.parametrize(
    ('codec', 'matrix', 'expected_size'),
    [('mpeg4', (0, 1, -1, 0), (64, 128)), ('libx264', (-1, 0, 0, 1), (128, 64))],
)
def test_copy_applies_display_matrix_and_preserves_colors(
    tmp_path, cache_directory, codec, matrix, expected_size
):
    path = write_video(tmp_path / 'a.mp4', draw_quadrants, make_frame_times(0.2), codec=codec)
    set_track_matrix(path, *matrix)
    frame = read_first_frame(ensure_playable_copy(path, cache_directory))
    assert (frame.width, frame.height) == expected_size
    assert not frame.side_data.get('DISPLAYMATRIX')
    expected = FrameTransform((4, 4))(read_first_frame(path)).astype(int)
    np.testing.assert_allclose(FrameTransform((4, 4))(frame), expected, atol=8)


def test_copy_downscales_large_frame_to_even_size(tmp_path, cache_directory):
    gray_image = np.full((75, 2560, 3), 128, np.uint8)
    path = write_video(tmp_path / 'a.avi', lambda time: gray_image, [0], codec='mpeg4')
    frame = read_first_frame(ensure_playable_copy(path, cache_directory))
    assert (frame.width, frame.height) == (1280, 38)


def test_copy_preserves_audio_sync(tmp_path, cache_directory):
    """By the file's timestamps, the video starts at 5 s, the audio at 5.5 s and a tone at 6 s."""
    with av.open(tmp_path / 'a.mkv', 'w') as container:
        video_stream = container.add_stream('mpeg4', 25, width=128, height=32)
        audio_stream = container.add_stream('pcm_s16le', 8000, layout='mono')
        for index in range(50):
            video_frame = av.VideoFrame.from_ndarray(draw_clock(0), 'rgb24')
            video_frame.pts = 125 + index
            container.mux(video_stream.encode(video_frame))
        samples = 20_000 * np.sin(np.arange(8000))
        samples[:4000] = 0
        audio_frame = av.AudioFrame.from_ndarray(samples.astype(np.int16)[None], 's16', 'mono')
        audio_frame.sample_rate, audio_frame.pts = 8000, 44_000
        container.mux([*audio_stream.encode(audio_frame), *video_stream.encode()])
    with av.open(ensure_playable_copy(tmp_path / 'a.mkv', cache_directory)) as copy:
        tone_times = [
            frame.time for frame in copy.decode(audio=0) if np.abs(frame.to_ndarray()).max() > 0.2
        ]
    assert tone_times[0] == pytest.approx(1, abs=0.025)


def test_copy_is_cached_until_video_changes(tmp_path, cache_directory):
    path = write_video(tmp_path / 'a.avi', draw_clock, make_frame_times(1))
    inode = ensure_playable_copy(path, cache_directory).stat().st_ino
    assert ensure_playable_copy(path, cache_directory).stat().st_ino == inode

    write_video(path, lambda time: draw_clock(time + 5), make_frame_times(2))
    copy_path = ensure_playable_copy(path, cache_directory)
    assert list(cache_directory.iterdir()) == [copy_path]
    assert read_frame_clock(read_first_frame(copy_path)) == 5


def test_truncated_video_leaves_no_copy(tmp_path, cache_directory):
    path = write_video(tmp_path / 'a.avi', draw_clock, make_frame_times(20))
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with raises_input_error('truncated_video', location='a.avi'):
        ensure_playable_copy(path, cache_directory)
    assert not list(cache_directory.iterdir())

"""Transcoding to videos that every browser plays with the extractor's timestamps.

A copy is encoded from the same frames and times that the extractor decodes, so a page needs no
correction for a variable frame rate, a rotation or a nonzero start time.
"""

import hashlib
import heapq
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from fractions import Fraction
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple, cast

import av
import av.filter

from mmspl.fileio.outputs import stage_atomic_write
from mmspl.video.decoding import VideoFile, open_video
from mmspl.video.frame_transform import FrameTransform, read_orientation


class _BrowserSupport(NamedTuple):
    """What all browsers play in one container format."""

    suffixes: tuple[str, ...]
    video_codecs: tuple[str, ...]
    audio_codecs: tuple[str, ...]


class _OutputFrame(NamedTuple):
    """A video or audio frame, with its time in seconds and its output stream."""

    time: float
    stream: Any
    frame: Any


_BROWSER_SUPPORT_BY_FORMAT = {
    'mov': _BrowserSupport(('.mp4', '.m4v', '.mov'), ('h264',), ('aac', 'mp3')),
    'matroska': _BrowserSupport(('.webm',), ('vp8', 'vp9'), ('opus', 'vorbis')),
}
# The tolerated offset between a browser's times and the extractor's: one frame at 120 fps.
_MAX_OFFSET_SECONDS = 0.008

_MAX_COPY_SIDE = 1280  # Pixels.
_MAX_COPY_FPS = 120
_VIDEO_TIME_BASE = Fraction(1, 90_000)
_AUDIO_SAMPLE_RATE = 48_000
_BT709 = 1  # FFmpeg's code for its matrix, its primaries and its transfer function.
# Without B-frames the file needs no edit list, and frequent keyframes make seeks fast.
_X264_OPTIONS = {'preset': 'superfast', 'crf': '24', 'bf': '0', 'g': '30'}


def ensure_playable_copy(
    path: Path, cache_directory: Path, progress: Callable[[float], None] = lambda seconds: None
) -> Path:
    """Return ``path`` if browsers play it with the extractor's timestamps, or else a cached copy.

    A copy is transcoded once, and again when the video changes. The video is never modified.

    Args:
        path: The video file.
        cache_directory: The directory for copies.
        progress: Called with the transcoded time in seconds. It may raise to cancel.

    Raises:
        InputError: If the file is truncated, corrupt or not a video.
    """
    with open_video(path) as video:
        if _has_browser_codecs(video) and _has_browser_safe_frames(video):
            return path
    status = path.stat()
    path_digest = hashlib.sha256(os.fsencode(path.resolve())).hexdigest()[:20]
    copy_path = cache_directory / f'{path_digest}-{status.st_size}-{status.st_mtime_ns}.mp4'
    if not copy_path.exists():
        for outdated_path in cache_directory.glob(f'{path_digest}-*.mp4'):
            outdated_path.unlink()
        with stage_atomic_write(copy_path) as staging_path:
            _transcode_to_mp4(path, staging_path, progress)
    return copy_path


def compute_display_size(video: VideoFile, frame: av.VideoFrame, max_side: int) -> tuple[int, ...]:
    """Return the displayed width and height in square pixels; both are even, as H.264 requires.

    Args:
        video: The open video.
        frame: One of its frames.
        max_side: The longer side is scaled down to at most this many pixels.
    """
    size = frame.width * float(video.stream.sample_aspect_ratio or 1), frame.height
    scale = min(max_side / max(size), 1)
    width, height = (2 * max(round(side * scale / 2), 1) for side in size)
    return (height, width) if read_orientation(frame).is_transposed else (width, height)


def _has_browser_codecs(video: VideoFile) -> bool:
    """Return whether all browsers support the file's container and streams."""
    support = _BROWSER_SUPPORT_BY_FORMAT.get(video.format_name)
    if support is None:
        return False
    streams = video.container.streams
    return (
        video.path.suffix.lower() in support.suffixes
        and video.stream.codec_context.codec.canonical_name in support.video_codecs
        and video.stream is streams.video[0]
        and all(
            stream.codec_context
            and stream.codec_context.codec.canonical_name in support.audio_codecs
            for stream in streams.audio
        )
    )


def _has_browser_safe_frames(video: VideoFile) -> bool:
    """Return whether all browsers display the same frames at the same times as the extractor."""
    if not video.header_duration:  # Browsers cannot seek without it.
        return False
    # A clip trimmed by stream copy starts with frames marked as discarded, which Firefox displays.
    discard_flags = (entry.is_discard for entry in video.stream.index_entries)
    if any(earlier and not later for earlier, later in pairwise(discard_flags)):
        return False
    time, frame = next(video.iter_frames())
    return (
        frame.format.name in ('yuv420p', 'yuvj420p')
        and not read_orientation(frame).is_mirrored  # Firefox does not mirror.
        and max(abs(video.start_offset), abs(time)) <= _MAX_OFFSET_SECONDS
    )


def _transcode_to_mp4(path: Path, output_path: Path, progress: Callable[[float], None]) -> None:
    """Write a copy with H.264 video and AAC audio."""
    options = {'movflags': 'faststart'}
    with av.open(f'file:{output_path}', 'w', 'mp4', container_options=options) as output:
        # The merge advances both generators before the first packet is written, so that both can
        # still add their stream.
        output_frames = heapq.merge(
            _iter_video_frames(path, output),
            _iter_audio_frames(path, output),
            key=lambda output_frame: output_frame.time,
        )
        for time, stream, frame in output_frames:
            progress(time)
            output.mux(stream.encode(frame))
        for stream in cast(Any, output.streams):
            output.mux(stream.encode())


def _iter_video_frames(path: Path, output: Any) -> Iterator[_OutputFrame]:
    """Add a video stream to ``output``, and yield its frames."""
    stream = None
    last_pts = -1
    with open_video(path, thread_count=0) as video:
        for time, frame in video.iter_frames():
            if stream is None:
                transform = FrameTransform(compute_display_size(video, frame, _MAX_COPY_SIDE))
                stream = _add_video_stream(output, video, transform.size)
                time = 0  # If the audio starts earlier, the first frame is displayed from time 0.
            pts = round(time / _VIDEO_TIME_BASE)
            if pts > last_pts:
                rgb_frame = av.VideoFrame.from_ndarray(transform(frame), 'rgb24')
                yuv_frame = rgb_frame.reformat(format='yuv420p', dst_colorspace='ITU709', threads=1)
                yuv_frame.pts = last_pts = pts
                yuv_frame.time_base = _VIDEO_TIME_BASE
                yield _OutputFrame(time, stream, yuv_frame)
    # The muxer ignores the last frame's duration, so that frame is repeated at the end time.
    end_pts = round(video.end_time / _VIDEO_TIME_BASE)
    if end_pts > last_pts:
        yuv_frame.pts = end_pts
        yield _OutputFrame(video.end_time, stream, yuv_frame)


def _add_video_stream(output: Any, video: VideoFile, size: tuple[int, ...]) -> Any:
    fps = min(video.stream.guessed_rate or 30, _MAX_COPY_FPS)
    stream = output.add_stream('libx264', fps, _X264_OPTIONS)
    codec = stream.codec_context
    codec.width, codec.height = size
    codec.time_base = _VIDEO_TIME_BASE
    codec.thread_type = 'AUTO'
    codec.colorspace = codec.color_primaries = codec.color_trc = _BT709
    return stream


def _iter_audio_frames(path: Path, output: Any) -> Iterator[_OutputFrame]:
    """Add the first audio stream, if any, to ``output``, and yield its frames.

    Gaps and undecodable packets become silence.
    """
    with open_video(path) as video:
        input_streams = [audio for audio in video.container.streams.audio if audio.codec_context]
        if not input_streams:
            return
        graph = None
        for packet in video.container.demux(input_streams[0]):
            with suppress(av.FFmpegError):
                for frame in packet.decode():
                    if graph is None:
                        graph = _build_audio_filter(frame, video.start_offset)
                        stream = output.add_stream('aac', _AUDIO_SAMPLE_RATE, layout='stereo')
                    graph.push(frame)
            with suppress(av.BlockingIOError):  # The graph needs more input.
                while graph is not None:
                    filtered_frame = graph.pull()
                    yield _OutputFrame(filtered_frame.time, stream, filtered_frame)


def _build_audio_filter(frame: av.AudioFrame, start_offset: float) -> Any:
    """Return a graph that shifts audio to start at time 0 and resamples it to stereo."""
    graph = av.filter.Graph()
    source = graph.add_abuffer(
        sample_rate=frame.sample_rate,
        format=frame.format.name,
        layout=frame.layout.name,
        time_base=frame.time_base,
    )
    graph.link_nodes(
        source,
        graph.add('asetpts', f'PTS-({start_offset})/TB'),
        graph.add('aresample', f'{_AUDIO_SAMPLE_RATE}:async=1:first_pts=0'),
        graph.add('aformat', 'sample_fmts=fltp:channel_layouts=stereo'),
        graph.add('abuffersink'),
    ).configure()
    return graph

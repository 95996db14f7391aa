"""Sequential video decoding, with each frame's presentation time as a player computes it."""

import itertools
import logging
import re
from collections import deque
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import av

from mmspl.errors import InputError
from mmspl.fileio.containers import open_container
from mmspl.fileio.directories import is_raw_stream
from mmspl.video.bit_depth import BitDepthCheck
from mmspl.video.colorspace import normalize_color_tags

# Container formats whose timestamps stay exact after a seek.
_SEEKABLE_FORMATS = ('mov', 'matroska', 'avi', 'mpegts', 'flv', 'asf')
_DEFAULT_FPS = 30
# How far the data may end before the duration in the header.
_MAX_MISSING_SECONDS = 0.3
# Limits on the timestamp difference between consecutive frames.
_MAX_BACKWARD_JUMP_SECONDS = 1.0
_MAX_FORWARD_JUMP_SECONDS = 3600.0
_MAX_CORRUPT_FRAME_COUNT = 25
_MAX_CORRUPT_FRAME_FRACTION = 0.01
# By the size of an MPEG-TS packet, the bytes from its sync byte to its end.
_TS_PACKET_SIZES = {188: 188, 192: 188, 204: 204}
_TS_SYNC_BYTE = b'\x47'
# The start code of H.264 and H.265, and the first byte of a NAL unit.
_ANNEX_B_PATTERN = re.compile(rb'\x00\x00\x00\x01[\x06\x09\x27\x40\x46\x47\x67]')
_REENCODE_HINT = (
    'If it plays, re-encode it (ffmpeg -i IN OUT.mp4) and check the annotations against the result.'
)

TimedFrames = Iterator[tuple[float, av.VideoFrame]]

logger = logging.getLogger(__name__)


class VideoFile:
    """An open video file. Times are in seconds from the start of its earliest stream.

    Args:
        path: The file.
        thread_count: Decoder threads; 0 lets FFmpeg choose.

    Attributes:
        container: The PyAV container.
        stream: Its first video stream that is not cover art.
        format_name: FFmpeg's name for the container format, such as ``'mov'``.
        start_offset: The container's timestamp, in seconds, that corresponds to time 0.
        end_time: When the display of the last frame decoded so far ends.
    """

    def __init__(self, path: Path, thread_count: int) -> None:
        self.path = path
        self._thread_count = thread_count
        self._open_stream()
        self.format_name = self.container.format.name.split(',')[0]
        self.start_offset = (self.container.start_time or 0) / av.time_base
        self.end_time = 0.0
        self._seconds_per_tick = float(self.stream.time_base or 0)
        self._default_frame_duration = 1 / float(self.stream.guessed_rate or _DEFAULT_FPS)
        self._last_packet_end_time = 0.0  # Over all streams.
        self._corrupt_frame_count = 0

    def close(self) -> None:
        """Close the container."""
        self.container.close()

    @property
    def header_duration(self) -> float | None:
        """The duration in the file's header; None for a recording that was never finalized."""
        stream = self.stream
        if self.format_name == 'avi' and stream.frames:
            # FFmpeg reduces `duration` to fit a truncated AVI file, but not `frames`.
            return stream.frames * self._seconds_per_tick
        if self.format_name == 'mov' and stream.duration:
            end_tick = (stream.start_time or 0) + stream.duration
            return end_tick * self._seconds_per_tick - self.start_offset
        if not self.container.duration:
            return None
        duration = self.container.duration / av.time_base
        if self.format_name in ('matroska', 'asf'):  # These measure it from timestamp 0.
            duration -= max(self.start_offset, 0)
        return duration

    def measure_duration(self) -> float:
        """Return the header's duration, or the end of the last packet if that is later.

        Packets can lie past the header's duration at a variable frame rate. Nothing is decoded.
        """
        header_duration = self.header_duration or 0
        if header_duration and self.format_name in _SEEKABLE_FORMATS:
            with suppress(av.FFmpegError):
                self.container.seek(round((self.start_offset + header_duration) * av.time_base))
        packet_end_times = (
            self._get_packet_end_time(packet)
            for packet in self.container.demux(self.stream)
            if not packet.is_discard
        )
        return max(header_duration, max(packet_end_times, default=0))

    def iter_packet_times(self) -> Iterator[float]:
        """Yield the presentation time of each frame in decoding order, without decoding it."""
        has_seen_keyframe = False
        for packet in self.container.demux(self.stream):
            has_seen_keyframe |= packet.is_keyframe
            has_pts = packet.pts is not None and self.format_name != 'avi'
            timestamp = packet.pts if has_pts else packet.dts
            is_displayed = has_seen_keyframe and packet.size and not packet.is_discard
            if is_displayed and timestamp is not None:
                yield timestamp * self._seconds_per_tick - self.start_offset

    def iter_frames(self, start_time: float = 0.0) -> TimedFrames:
        """Yield ``(presentation time, frame)``, beginning at or before ``start_time``.

        Raises:
            InputError: When decoding shows that the file is truncated or corrupt.
        """
        previous_time = None
        bit_depth_check = BitDepthCheck()
        for time, frame in self._seek_and_decode(start_time):
            if self._corrupt_frame_count > _MAX_CORRUPT_FRAME_COUNT:
                raise self._make_corruption_error()
            step = time - (min(time, start_time) if previous_time is None else previous_time)
            if not -_MAX_BACKWARD_JUMP_SECONDS < step < _MAX_FORWARD_JUMP_SECONDS:
                raise self._make_discontinuity_error(time)
            previous_time = time
            if frame.is_corrupt:
                self._corrupt_frame_count += 1
            frame_duration = frame.duration * self._seconds_per_tick
            self.end_time = time + (frame_duration or self._default_frame_duration)
            bit_depth_check.add_frame(frame)
            yield time, normalize_color_tags(frame)
        if previous_time is None:
            raise _make_empty_video_error(self.path)
        self._validate_complete()
        if start_time <= 0:
            bit_depth_check.validate_range(self.path)

    def _open_stream(self) -> None:
        self.container = open_container(self.path)
        streams = [
            stream
            for stream in self.container.streams.video
            if not stream.disposition & av.stream.Disposition.attached_pic
        ]
        if not streams or streams[0].codec_context is None:
            self.close()
            raise InputError(
                'The file is truncated, or has no decodable video stream.',
                code='unreadable_video',
                location=self.path,
            )
        self.stream = streams[0]
        self.stream.codec_context.thread_type = 'AUTO'
        self.stream.codec_context.thread_count = self._thread_count

    def _get_packet_end_time(self, packet: av.Packet) -> float:
        timestamp = packet.dts if packet.pts is None else packet.pts
        if timestamp is None or not packet.time_base:
            return 0
        return float((timestamp + (packet.duration or 0)) * packet.time_base) - self.start_offset

    def _seek_and_decode(self, start_time: float) -> TimedFrames:
        """Return frames that begin at or before ``start_time``."""
        if start_time <= 0 or self.format_name not in _SEEKABLE_FORMATS:
            return self._decode_frames()
        # A seek may land on the keyframe after the target, so retry with exponential backoff.
        backoff_seconds = 0.0
        while backoff_seconds < start_time:
            with suppress(av.FFmpegError, StopIteration):
                target = self.start_offset + start_time - backoff_seconds
                self.container.seek(round(target * av.time_base))
                frames = self._decode_frames()
                first_time, first_frame = next(frames)
                if first_time <= start_time:
                    return itertools.chain([(first_time, first_frame)], frames)
            backoff_seconds = 4 * backoff_seconds + 1
        self.close()
        self._open_stream()
        return self._decode_frames()

    def _decode_frames(self) -> TimedFrames:
        """Yield frames from the demuxer's current position, and count undecodable packets."""
        # AVI has no presentation timestamps: the n-th output frame takes the n-th packet's DTS.
        avi_timestamps: deque[int] = deque()
        # A recording may begin between keyframes, with packets that cannot be decoded.
        has_seen_keyframe = False
        for packet in self.container.demux():
            self._last_packet_end_time = max(
                self._last_packet_end_time, self._get_packet_end_time(packet)
            )
            if packet.stream is not self.stream:
                continue
            has_seen_keyframe |= packet.is_keyframe
            if not has_seen_keyframe:
                continue
            if packet.size == 0 and packet.dts is not None:
                continue  # It repeats the previous frame, but would flush the decoder.
            try:
                frames = self.stream.decode(packet)
            except av.InvalidDataError:
                self._corrupt_frame_count += 1
                continue
            if self.format_name == 'avi' and packet.dts is not None:
                avi_timestamps.append(packet.dts)
            for frame in frames:
                timestamp = avi_timestamps.popleft() if avi_timestamps else frame.pts
                if timestamp is None:
                    yield self.end_time, frame
                else:
                    yield timestamp * self._seconds_per_tick - self.start_offset, frame

    def _validate_complete(self) -> None:
        """Check for truncation and corruption once all frames are decoded."""
        header_duration = self.header_duration
        # Other formats have one duration for all streams, and the audio may outlast the video.
        has_stream_duration = self.format_name in ('mov', 'avi')
        data_end_time = self.end_time if has_stream_duration else self._last_packet_end_time
        tolerance = max(_MAX_MISSING_SECONDS, 2 * self._default_frame_duration)
        if header_duration and data_end_time < header_duration - tolerance:
            raise InputError(
                f'The video is truncated: it ends at {self.end_time:.2f} s of '
                f'{header_duration:.2f} s. Copy or download it again.',
                code='truncated_video',
                location=self.path,
            )
        if self.format_name == 'mpegts' and _has_partial_transport_packet(self.path):
            raise InputError(
                f'The video is truncated: it ends inside a packet, at {self.end_time:.2f} s. Copy '
                'it again or, if recording stopped there, remux it: ffmpeg -i IN -c copy OUT.mp4',
                code='truncated_video',
                location=self.path,
            )
        max_count = _MAX_CORRUPT_FRAME_FRACTION * self.end_time / self._default_frame_duration
        if self._corrupt_frame_count > max_count:
            raise self._make_corruption_error()
        if self._corrupt_frame_count:
            logger.warning(
                f'{self.path}: {self._corrupt_frame_count} corrupt frames, '
                'decoded as a player would decode them.'
            )

    def _make_corruption_error(self) -> InputError:
        return InputError(
            f'The video has {self._corrupt_frame_count} corrupt frames before '
            f'{self.end_time:.2f} s. {_REENCODE_HINT}',
            code='corrupt_video',
            location=self.path,
        )

    def _make_discontinuity_error(self, time: float) -> InputError:
        if self._corrupt_frame_count:  # Corruption is then the likely cause.
            return self._make_corruption_error()
        return InputError(
            f'The timestamps jump from {self.end_time:.2f} to {time:.2f} s. {_REENCODE_HINT}',
            code='timestamp_discontinuity',
            location=self.path,
        )


@contextmanager
def open_video(path: str | Path, thread_count: int = 1) -> Iterator[VideoFile]:
    """Open a local video, and convert FFmpeg errors inside the block to ``InputError``.

    Args:
        path: The video file.
        thread_count: Decoder threads; 0 lets FFmpeg choose.

    Yields:
        The open video, which is closed after the block.
    """
    path = Path(path)
    if not path.is_file():
        raise InputError('No such video file.', code='missing_file', location=path)
    try:
        with closing(VideoFile(path, thread_count)) as video:
            yield video
    except av.FFmpegError as error:
        if _has_raw_stream(path):
            raise InputError(
                'This is a raw video stream, which has no timestamps. Remux it at the frame rate '
                'of the camera: ffmpeg -r FPS -i IN -c copy OUT.mp4',
                code='raw_video_stream',
                location=path,
            ) from error
        raise InputError(
            f'Cannot be read as a video ({error.strerror}): it is truncated, corrupt or another '
            'type of file.',
            code='unreadable_video',
            location=path,
        ) from error


def measure_duration(path: str | Path) -> float:
    """Return a video's duration in seconds, without decoding it."""
    with open_video(path) as video:
        duration = video.measure_duration()
    if duration <= 0:
        raise _make_empty_video_error(path)
    return duration


def _has_partial_transport_packet(path: Path) -> bool:
    """Return whether an MPEG-TS file, which stores no duration, ends with an incomplete packet."""
    with path.open('rb') as file:
        file.seek(max(0, path.stat().st_size - 2 * max(_TS_PACKET_SIZES)))
        tail = file.read().rjust(2 * max(_TS_PACKET_SIZES), _TS_SYNC_BYTE)
    is_aligned = any(
        tail[-last_size] == tail[-last_size - size] == ord(_TS_SYNC_BYTE)
        for size, last_size in _TS_PACKET_SIZES.items()
    )
    return not is_aligned and any(tail[-min(_TS_PACKET_SIZES) :])  # Recorders may pad with zeros.


def _has_raw_stream(path: Path) -> bool:
    with path.open('rb') as file:
        return is_raw_stream(path) or _ANNEX_B_PATTERN.match(file.read(5)) is not None


def _make_empty_video_error(path: str | Path) -> InputError:
    return InputError('The video has no decodable frame.', code='unreadable_video', location=path)

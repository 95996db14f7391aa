"""Thumbnails and frame timestamps of files from ``ensure_playable_copy``, which seek exactly."""

import io
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import av
from PIL import Image

from mmspl.video.decoding import VideoFile, open_video
from mmspl.video.frame_transform import FrameTransform
from mmspl.video.transcode import compute_display_size

_MAX_THUMBNAIL_PIXELS = 192  # Of the longer side.
_MAX_REORDER_DEPTH = 16  # H.264's limit on frames between decoding and presentation order.


class PreviewReader:
    """Keeps the last file open: opening a 10-hour video takes as long as 20 thumbnails."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._exit_stack = ExitStack()
        self._open_file_key: tuple[Path, int] | None = None

    def render_thumbnail(self, path: Path, time: float, earliest_time: float) -> bytes:
        """Return a JPEG of a frame near a time.

        Args:
            path: A playable file.
            time: The time to seek to, in seconds. Decoding starts at the preceding key frame.
            earliest_time: The first frame at or after this time is used, which saves decoding.
        """
        with self._open_cached(path) as video:
            # A start of 0 would not seek, but continue from the previous request.
            for frame_time, frame in video.iter_frames(max(time, 1e-3)):  # noqa: B007
                if frame_time >= earliest_time:
                    break
            size = compute_display_size(video, frame, _MAX_THUMBNAIL_PIXELS)
            image = FrameTransform(size, antialias=True)(frame)
        buffer = io.BytesIO()
        Image.fromarray(image).save(buffer, 'JPEG', quality=70)
        return buffer.getvalue()

    def read_frame_times(self, path: Path, start: float, end: float) -> list[float]:
        """Return sorted presentation times in seconds, without decoding.

        Args:
            path: A playable file.
            start: The times begin with a key frame at or before this.
            end: The times end with the first frame after this.
        """
        times: list[float] = []
        times_after_end: list[float] = []
        with self._open_cached(path) as video:
            time_base = video.stream.time_base or 1
            try:
                video.container.seek(int(max(start, 0) / time_base), stream=video.stream)
            except av.FFmpegError:  # No key frame precedes `start`.
                video.container.seek(0, backward=False, stream=video.stream)
            for packet in video.container.demux(video.stream):
                if packet.pts is None or packet.is_discard:
                    continue
                time = float(packet.pts * time_base)
                if time <= end:
                    times.append(time)
                else:
                    times_after_end.append(time)
                if len(times_after_end) > _MAX_REORDER_DEPTH:
                    break
        return sorted(times) + sorted(times_after_end)[:1]

    def close(self) -> None:
        """Close the cached file."""
        with self._lock:
            self._close_file()

    def _close_file(self) -> None:
        self._open_file_key = None
        self._exit_stack.close()

    @contextmanager
    def _open_cached(self, path: Path) -> Iterator[VideoFile]:
        with self._lock:
            file_key = (path, path.stat().st_mtime_ns)
            if file_key != self._open_file_key:
                self._close_file()
                self._video = self._exit_stack.enter_context(open_video(path))
            # An error in the block exits open_video(), which converts it to an InputError.
            with self._exit_stack:
                self._open_file_key = None
                yield self._video
                self._exit_stack = self._exit_stack.pop_all()
                self._open_file_key = file_key

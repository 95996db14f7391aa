"""A project's videos: their durations, their errors, and files that browsers can play."""

import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from mmspl.errors import InputError
from mmspl.formatting import format_suggestion
from mmspl.video.decoding import measure_duration
from mmspl.video.transcode import ensure_playable_copy

# The first transcode in the queue runs, the next ones pause, and those beyond this are canceled.
_MAX_OPEN_TRANSCODES = 4
# Sleep time per CPU time while durations are measured in the background: a fifth of a core.
_IDLE_RATIO = 4


class VideoCatalog:
    """Videos by name. An invalid video gets an entry in ``errors``, and affects no other.

    Args:
        video_paths: The video files by name.
        copy_directory: Receives the transcoded copies.

    Attributes:
        durations: The durations in seconds that have been measured so far.
        errors: The first error of each video that cannot be used.
    """

    def __init__(self, video_paths: Mapping[str, Path], copy_directory: Path) -> None:
        self.video_paths = video_paths
        self.durations: dict[str, float] = {}
        self.errors = {
            name: InputError(
                f'The name {name!a} is not valid Unicode. Rename the file.',
                code='invalid_file_name',
            )
            for name in video_paths
            if name != name.encode(errors='ignore').decode()
        }
        self._copy_directory = copy_directory
        self._playable_paths: dict[str, Path] = {}
        self._transcode_queue: list[str] = []  # By descending priority.
        self._transcoded_seconds: dict[str, float] = {}
        self._transcode_errors: dict[str, Exception] = {}
        self._lock = threading.Lock()
        self._is_closed = False

    def get_usable_names(self) -> set[str]:
        """Return the names of the videos that have no error so far."""
        return self.video_paths.keys() - self.errors.keys()

    def validate_name(self, name: str) -> None:
        """Raise ``InputError`` unless ``name`` is a video that has no error so far."""
        if name in self.errors:
            raise InputError.from_diagnostics(self.errors[name].diagnostics)
        if name not in self.video_paths:
            suggestion = format_suggestion(name, self.video_paths)
            raise InputError(f'There is no video named {name!r}.{suggestion}', code='unknown_video')

    def measure_duration(self, name: str) -> float:
        """Return a video's duration in seconds, rounded to milliseconds and cached."""
        if name not in self.durations:
            with self._record_error(name):
                self.durations[name] = round(measure_duration(self.video_paths[name]), 3)
        return self.durations[name]

    def measure_all_durations(self) -> None:
        """Measure every video, throttled so that the page stays responsive."""
        for name in self.video_paths:
            if self._is_closed:
                return
            start_time = time.thread_time()
            with suppress(InputError):
                self.measure_duration(name)
            time.sleep(_IDLE_RATIO * (time.thread_time() - start_time))

    def prepare_playback(self, name: str, prioritize: bool) -> dict[str, Any]:
        """Start to make a video playable in the background, unless that is done or under way.

        Args:
            name: The video's name.
            prioritize: Move it to the front of the transcoding queue.

        Returns:
            Its ``duration`` in seconds, ``is_ready``, and the transcode's ``progress`` from 0 to 1.

        Raises:
            Exception: The error of the previous attempt, once. The next call tries again.
        """
        duration = self.measure_duration(name)
        with self._lock:
            if error := self._transcode_errors.pop(name, None):
                raise error
            if name not in self._playable_paths and name not in self._transcode_queue:
                self._transcode_queue.append(name)
                threading.Thread(target=self._make_playable, args=[name], daemon=True).start()
            if prioritize and name in self._transcode_queue:
                self._transcode_queue.remove(name)
                self._transcode_queue.insert(0, name)
        return {
            'duration': duration,
            'is_ready': name in self._playable_paths,
            'progress': self._transcoded_seconds.get(name, 0) / duration,
        }

    def resolve_playable_path(self, name: str) -> Path | None:
        """Return a file that browsers can play, or None if it is not ready within two seconds.

        This prepares the video too, because a tab that was open before a restart does not.
        """
        _wait_until(lambda: self.prepare_playback(name, prioritize=False)['is_ready'], timeout=2)
        return self._playable_paths.get(name)

    def close(self) -> None:
        """Cancel the transcodes, and wait for them to remove their partial files."""
        self._is_closed = True
        _wait_until(lambda: not self._transcode_queue, timeout=5)

    def _make_playable(self, name: str) -> None:
        try:
            with suppress(CancelledError), self._record_error(name):
                self._playable_paths[name] = ensure_playable_copy(
                    self.video_paths[name],
                    self._copy_directory,
                    partial(self._handle_transcode_progress, name),
                )
        except Exception as error:  # Raised by the next call of prepare_playback().
            self._transcode_errors[name] = error
        finally:
            with self._lock:
                self._transcode_queue.remove(name)

    def _handle_transcode_progress(self, name: str, seconds: float) -> None:
        """Record a transcode's progress, and block it until it is first in the queue."""
        self._transcoded_seconds[name] = seconds
        while True:
            with self._lock:
                queue_index = self._transcode_queue.index(name)
            if self._is_closed or queue_index >= _MAX_OPEN_TRANSCODES:
                raise CancelledError
            if queue_index == 0:
                return
            time.sleep(0.1)

    @contextmanager
    def _record_error(self, name: str) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.errors.setdefault(name, error)
            raise


def _wait_until(condition: Callable[[], bool], timeout: float) -> None:
    deadline = time.monotonic() + timeout
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)

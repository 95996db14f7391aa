"""The base of extraction and training: a cancelable thread that drives a worker process."""

import threading
import traceback
from collections.abc import Callable
from concurrent.futures import CancelledError
from pathlib import Path
from typing import Any

from mmspl.annotate.worker import Worker
from mmspl.errors import InputError


class BackgroundTask:
    """Work that has at most one run at a time.

    Args:
        job_module: The dotted name of the module with the worker's jobs.
        log_path: The file that receives the worker's output.

    Attributes:
        stage: The last reported stage, as the page displays it.
        progress: That stage's completed fraction, or None if it is unknown.
        error: Why the last run failed, if it did.
    """

    def __init__(self, job_module: str, log_path: Path) -> None:
        self.stage = ''
        self.progress: float | None = None
        self.error: InputError | None = None
        self._job_module = job_module
        self._log_path = log_path
        self._thread: threading.Thread | None = None
        self._worker: Worker | None = None
        self._cancel_event = threading.Event()
        self._lock = threading.Lock()

    @property
    def is_running(self) -> bool:
        """Whether a run is in progress."""
        return self._thread is not None and self._thread.is_alive()

    def cancel_run(self) -> None:
        """Kill the worker, and wait for the thread to end."""
        with self._lock:
            self._cancel_event.set()
            if self._worker:
                self._worker.kill_process()
        if self._thread:
            self._thread.join()

    def get_state(self) -> dict[str, Any]:
        """Return the task's status for the page."""
        return {
            'is_running': self.is_running,
            'stage': self.stage,
            'progress': self.progress,
            'error': self.error,
        }

    def _start_thread(self, function: Callable[[], None]) -> None:
        """Start a run of ``function``, unless a run is in progress."""
        with self._lock:
            if self.is_running:
                return
            self._cancel_event.clear()
            self.error = None
            self._set_progress('Starting', None)
            self._thread = threading.Thread(target=self._run_guarded, args=[function], daemon=True)
            self._thread.start()

    def _run_guarded(self, function: Callable[[], None]) -> None:
        try:
            function()
        except Exception as error:  # Every failure is recorded, or the page would keep waiting.
            if self._cancel_event.is_set():
                return
            message = str(error) or type(error).__name__
            if isinstance(error, InputError):
                self.error = error
            elif isinstance(error, OSError):
                self.error = InputError(message, code='os_error')
            else:
                self.error = InputError(message, code='internal_error')
                traceback.print_exc()

    def _start_worker(self) -> Worker:
        with self._lock:
            self._raise_if_canceled()
            self._worker = Worker(self._job_module, self._log_path)
            return self._worker

    def _raise_if_canceled(self, timeout: float = 0) -> None:
        """Raise ``CancelledError`` if the run is canceled now or within ``timeout`` seconds."""
        if self._cancel_event.wait(timeout):
            raise CancelledError

    def _set_progress(self, stage: str, fraction: float | None) -> None:
        self.stage = stage
        self.progress = fraction

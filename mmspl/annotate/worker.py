"""A subprocess for heavy jobs, so that the server never imports torch or crashes with it."""

import importlib
import multiprocessing
import os
import signal
import threading
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from mmspl.errors import InputError

# Receives the current stage, and its completed fraction or None if that is unknown.
ProgressReporter = Callable[[str, float | None], None]

_LOWEST_PRIORITY = 19


class WorkerDiedError(InputError):
    """The worker process crashed, ran out of memory or was killed."""


class Worker:
    """A low-priority process that runs jobs. Leaving its ``with`` block kills it.

    A job is a function of ``job_module`` whose first parameter is a ``ProgressReporter``. Both are
    named by strings, so that only the worker imports them. Arguments and results are pickled.

    Args:
        job_module: The dotted name of the module with the jobs.
        log_path: The file that the process's output is appended to.
    """

    def __init__(self, job_module: str, log_path: Path) -> None:
        context = multiprocessing.get_context('spawn')
        self._log_path = log_path
        self._connection, child_connection = context.Pipe()
        self._process = context.Process(
            target=_serve_jobs, args=(child_connection, job_module, log_path)
        )
        self._process.start()
        child_connection.close()

    def __enter__(self) -> 'Worker':
        return self

    def __exit__(self, *_: object) -> None:
        self.kill_process()
        self._process.join()
        self._connection.close()

    def run_job(self, job_name: str, report_progress: ProgressReporter, *arguments: Any) -> Any:
        """Run a job in the worker, and return its result.

        Args:
            job_name: The function's name.
            report_progress: Called in this thread with the job's progress.
            *arguments: The job's other arguments.

        Raises:
            InputError: The job's error with its diagnostics, or ``internal_error`` for an
                unexpected exception.
            OSError: The job's error.
            WorkerDiedError: If the process has ended.
        """
        try:
            self._connection.send((job_name, arguments))
            kind, payload = self._connection.recv()
            while kind == 'progress':
                report_progress(*payload)
                kind, payload = self._connection.recv()
        except (EOFError, ConnectionError):
            raise WorkerDiedError(
                f'The worker process died, possibly out of memory. See {self._log_path}.',
                code='worker_died',
            ) from None
        if kind == 'error':
            raise payload
        return payload

    def kill_process(self) -> None:
        """Kill the process, from any thread. A pending job raises ``WorkerDiedError``."""
        self._process.kill()


def _serve_jobs(connection: Connection, job_module: str, log_path: Path) -> None:
    """Run in the worker: answer each request with progress messages and a result or an error."""

    def report_progress(stage: str, fraction: float | None) -> None:
        connection.send(('progress', (stage, fraction)))

    _configure_process(log_path)
    jobs = importlib.import_module(job_module)
    while True:
        job_name, arguments = connection.recv()
        try:
            reply = 'result', getattr(jobs, job_name)(report_progress, *arguments)
        except (InputError, OSError) as error:
            reply = 'error', error
        except Exception as error:
            traceback.print_exc()
            message = f'{type(error).__name__}: {error} (details: {log_path})'
            reply = 'error', InputError(message, code='internal_error')
        connection.send(reply)


def _configure_process(log_path: Path) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The server handles Ctrl+C, and kills the worker.
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    if hasattr(os, 'nice'):
        os.nice(_LOWEST_PRIORITY)  # Video playback in the browser takes precedence.
    with log_path.open('ab') as log_file:
        os.dup2(log_file.fileno(), 1)
        os.dup2(log_file.fileno(), 2)


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)

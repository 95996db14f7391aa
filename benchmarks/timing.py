"""Measuring the wall time and peak memory of functions and commands."""

import contextlib
import io
import os
import platform
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple, TypeVar

REPOSITORY_ROOT = Path(__file__).resolve().parents[1]

ResultT = TypeVar('ResultT')

# On Linux a child's peak RSS starts at its parent's, so a small process launches the command.
_LAUNCHER_PROGRAM = """
import resource, subprocess, sys, time
start_time = time.perf_counter()
status = subprocess.call(sys.argv[1:], stdout=sys.stderr)
print(time.perf_counter() - start_time, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(status)
"""


class ProcessCost(NamedTuple):
    """The wall time and the peak resident memory of a process."""

    seconds: float
    peak_gigabytes: float


@contextlib.contextmanager
def suppress_output() -> Iterator[None]:
    """Discard stdout and stderr, to keep progress lines and warnings out of the tables."""
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        yield


def time_call(function: Callable[[], ResultT]) -> tuple[float, ResultT]:
    """Return the wall time of one call in seconds, and its result."""
    start_time = time.perf_counter()
    result = function()
    return time.perf_counter() - start_time, result


def measure_median_seconds(function: Callable[[], object], repeat_count: int = 3) -> float:
    """Return the median wall time of ``repeat_count`` calls, after one warmup call."""
    function()
    return statistics.median(time_call(function)[0] for _ in range(repeat_count))


def measure_python(*arguments: object) -> ProcessCost:
    """Run Python with these arguments in a new process, and return its cost."""
    command = [sys.executable, '-c', _LAUNCHER_PROGRAM, sys.executable, *map(str, arguments)]
    with tempfile.TemporaryFile('w+') as log_file:
        process = subprocess.run(command, stdout=subprocess.PIPE, stderr=log_file, text=True)
        if process.returncode != 0:
            log_file.seek(0)
            raise RuntimeError(f'{arguments} failed:\n{log_file.read()[-3000:]}')
    seconds, kilobytes = process.stdout.split()
    return ProcessCost(float(seconds), int(kilobytes) / 1e6)


def measure_mmspl(*arguments: object) -> ProcessCost:
    """Run an ``mmspl`` command in a new process, and return its cost."""
    return measure_python('-m', 'mmspl', *arguments)


def describe_cpu() -> str:
    """Return the CPU's model name and the number of cores available to this process."""
    lines = Path('/proc/cpuinfo').read_text().splitlines()
    names = (line.split(':')[1].strip() for line in lines if line.startswith('model name'))
    return f'{next(names, platform.machine())}, {len(os.sched_getaffinity(0))} cores'

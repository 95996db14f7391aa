"""Download and installation of the public benchmarks."""

from .benchmark_files import DEFAULT_MIRROR, prepare
from .catalog import BENCHMARKS
from .progress import PrepareProgress

__all__ = ['BENCHMARKS', 'DEFAULT_MIRROR', 'PrepareProgress', 'prepare']

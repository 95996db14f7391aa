"""Comparison of recipes over datasets and seeds: the functions behind ``tools/benchmark.py``."""

from .datasets import load_benchmark_datasets
from .runs import BenchmarkRun, iter_benchmark_runs
from .tables import format_benchmark_tables

__all__ = [
    'BenchmarkRun',
    'format_benchmark_tables',
    'iter_benchmark_runs',
    'load_benchmark_datasets',
]

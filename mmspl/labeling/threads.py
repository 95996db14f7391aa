"""Running the labeler's independent tasks concurrently."""

from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import TypeVar

import torch
from threadpoolctl import threadpool_limits

ResultT = TypeVar('ResultT')

# Each running task holds a shard, so this bounds the memory.
_MAX_THREADS = 4


def run_in_threads(tasks: Iterable[Callable[[], ResultT]]) -> list[ResultT]:
    """Return the results of ``tasks`` in order, using as many threads as torch, up to four.

    The calling thread takes the next task from ``tasks`` only when a thread is idle. BLAS gets one
    thread for each task: the products are too small to gain from more, and NumPy's and SciPy's
    thread pools would busy-wait on the cores that the tasks need.
    """
    thread_count = min(torch.get_num_threads(), _MAX_THREADS)
    futures: list[Future[ResultT]] = []
    running: set[Future[ResultT]] = set()
    with threadpool_limits(1, 'blas'), ThreadPoolExecutor(thread_count) as executor:
        for task in tasks:
            futures.append(executor.submit(task))
            running.add(futures[-1])
            if len(running) == thread_count:
                completed, running = wait(running, return_when=FIRST_COMPLETED)
                if any(future.exception() for future in completed):
                    break
    return [future.result() for future in futures]

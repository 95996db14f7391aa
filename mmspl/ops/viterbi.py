"""Viterbi decoding of a sequence into background and mutually exclusive classes."""

import numpy as np
from numba import njit

from mmspl.structures.array_types import Float32Array, FloatArray, IntArray

_BACKGROUND = -1


@njit(cache=True)
def decode_viterbi(log_odds: Float32Array, penalties: FloatArray) -> IntArray:
    """Find the disjoint segments that maximize the sum of their log-odds minus their penalties.

    Args:
        log_odds: (T, C) the log-odds of each class against background at each step.
        penalties: (C,) the cost of one segment of each class, also at the ends of the sequence.

    Returns:
        (K, 3) the start, exclusive end and class index of each segment, in temporal order.
    """
    length, num_classes = log_odds.shape
    # For each class, the best total of a path whose last segment is still open, and its start.
    open_totals = np.full(num_classes, -np.inf)
    open_starts = np.zeros(num_classes, dtype=np.int64)
    # For each prefix, the class and start of the last segment or background step on its best path.
    last_classes = np.full(length + 1, _BACKGROUND)
    last_starts = np.arange(-1, length)
    best_total = 0.0
    for step in range(length):
        previous_total = best_total
        for class_index in range(num_classes):
            if previous_total - penalties[class_index] > open_totals[class_index]:
                open_totals[class_index] = previous_total - penalties[class_index]
                open_starts[class_index] = step
            open_totals[class_index] += log_odds[step, class_index]
            if open_totals[class_index] > best_total:
                best_total = open_totals[class_index]
                last_classes[step + 1] = class_index
                last_starts[step + 1] = open_starts[class_index]

    segments = np.empty((length, 3), dtype=np.int64)
    count, end = 0, length
    while end > 0:
        if last_classes[end] != _BACKGROUND:
            segments[count, 0], segments[count, 1] = last_starts[end], end
            segments[count, 2] = last_classes[end]
            count += 1
        end = last_starts[end]
    return segments[:count][::-1].copy()

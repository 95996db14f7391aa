"""Temporal pooling of snippet scores."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from mmspl.structures.array_types import BoolArray, Float32Array, FloatArray, IntArray


@njit(cache=True)
def compute_top_k_weights(
    scores: Float32Array, sample_bounds: IntArray, use_top_k: BoolArray, divisor: int
) -> Float32Array:
    """Return (R, C) weights for which a sample's weighted sum of scores is its pooled score.

    Args:
        scores: (R, C) snippet scores.
        sample_bounds: (B, 2) the half-open rows of each sample. Other rows get weight 0.
        use_top_k: (B, C) where to average the top k scores, instead of all T.
        divisor: Sets ``k = max(1, T // divisor)``.
    """
    weights = np.zeros(scores.shape, dtype=np.float32)
    for sample_index in range(len(sample_bounds)):
        start, end = sample_bounds[sample_index, 0], sample_bounds[sample_index, 1]
        weights[start:end] = 1 / (end - start)
        k = max(1, (end - start) // divisor)
        for class_index in range(scores.shape[1]):
            if use_top_k[sample_index, class_index]:
                order = np.argsort(-scores[start:end, class_index], kind='mergesort')
                for rank in range(end - start):
                    weights[start + order[rank], class_index] = 1 / k if rank < k else 0
    return weights


def sum_over_spans(values: NDArray[np.floating], spans: IntArray) -> FloatArray:
    """Return the (K, C) sums of the rows in each span, accumulated in float64.

    Args:
        values: (R, C) values.
        spans: (K, 2) half-open row ranges.
    """
    prefix_sums = compute_prefix_sums(values)
    return prefix_sums[spans[:, 1]] - prefix_sums[spans[:, 0]]


@njit(cache=True, nogil=True)
def compute_prefix_sums(values: NDArray[np.floating]) -> FloatArray:
    """Return the (R + 1, C) float64 sums of the first 0 to R rows of (R, C) values.

    ``np.cumsum`` traverses one column at a time, which is several times slower.
    """
    sums = np.zeros((len(values) + 1, values.shape[1]))
    for row in range(len(values)):
        for column in range(values.shape[1]):
            sums[row + 1, column] = sums[row, column] + values[row, column]
    return sums

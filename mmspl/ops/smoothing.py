"""Exponential smoothing within packed samples."""

import numpy as np
from numba import njit

from mmspl.structures.array_types import FloatArray, IntArray


# Without the check for division by zero, the inner loops are vectorized.
@njit(cache=True, nogil=True, error_model='numpy')
def compute_local_means(
    values: FloatArray, sample_bounds: IntArray, decay_lengths: FloatArray
) -> FloatArray:
    """Return the (R, P) means within each sample, weighted by ``exp(-distance / decay_length)``.

    Args:
        values: (R, P) values.
        sample_bounds: (B, 2) the half-open rows of each sample; they cover all R rows.
        decay_lengths: (P,) the decay length of each column, in rows.
    """
    means, weights = np.empty_like(values), np.empty_like(values)
    decays = np.exp(-1 / decay_lengths)
    for start, end in sample_bounds:
        sums, weight_sums = np.zeros(len(decays)), np.zeros(len(decays))
        # The forward pass stores the sums over the rows up to each row.
        for row in range(start, end):
            for column in range(len(decays)):
                sums[column] = sums[column] * decays[column] + values[row, column]
                weight_sums[column] = weight_sums[column] * decays[column] + 1
                means[row, column], weights[row, column] = sums[column], weight_sums[column]
        sums[:], weight_sums[:] = 0, 0
        # The backward pass adds those over the later rows, and normalizes.
        for row in range(end - 1, start - 1, -1):
            for column in range(len(decays)):
                total_weight = weights[row, column] + weight_sums[column]
                means[row, column] = (means[row, column] + sums[column]) / total_weight
                sums[column] = (sums[column] + values[row, column]) * decays[column]
                weight_sums[column] = (weight_sums[column] + 1) * decays[column]
    return means

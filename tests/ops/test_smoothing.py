"""Exponential smoothing within packed samples."""

import numpy as np

from mmspl.ops.smoothing import compute_local_means


def test_local_means_are_weighted_by_distance_within_sample():
    values, decay_lengths = np.random.default_rng(0).normal(size=(12, 2)), np.array([1.0, 4.0])
    means = compute_local_means(values, np.array([[0, 5], [5, 12]]), decay_lengths)
    weights = np.exp(-np.abs(np.arange(5, 12) - 7)[:, None] / decay_lengths)
    np.testing.assert_allclose(means[7], np.average(values[5:], axis=0, weights=weights))

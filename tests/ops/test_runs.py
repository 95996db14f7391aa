"""Upsampling and thresholding of score curves."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mmspl.ops.runs import find_runs_above_thresholds, upsample_curve


@given(st.integers(0, 10**6), st.integers(1, 9), st.integers(1, 24))
def test_upsample_curve_interpolates_between_snippet_centers(seed, length, factor):
    curve = np.random.default_rng(seed).random(length, dtype=np.float32)
    expected = torch.nn.functional.interpolate(
        torch.from_numpy(curve)[None, None], size=length * factor, mode='linear'
    )
    np.testing.assert_allclose(upsample_curve(curve, factor), expected[0, 0], atol=1e-5)


@pytest.mark.parametrize(('zero_below_threshold', 'outer_mean'), [(False, 0.25), (True, 0)])
def test_runs_are_scored_by_outer_inner_contrast(zero_below_threshold, outer_mean):
    curve, thresholds = np.float32([0.25, 1, 0.75, 0.25, 1]), np.array([0.5, 2.0])
    runs = find_runs_above_thresholds(curve, thresholds, curve, 0.25, zero_below_threshold)
    assert runs.tolist() == [[1, 3, 0.875 - outer_mean], [4, 5, 1 - outer_mean]]

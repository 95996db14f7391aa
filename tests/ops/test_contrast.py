"""The proposal search, compared with exhaustive search."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmspl.ops.contrast import search_proposals


def compute_reference_contrast(curve, start, end):
    """Return the outer-inner contrast of a span, with margins of a quarter of its length."""
    margin = math.ceil((end - start) / 4)
    outer_scores = [*curve[max(0, start - margin) : start], *curve[end : end + margin]]
    outer_mean = np.mean(outer_scores) if outer_scores else 0
    return np.mean(curve[start:end], dtype=float) - outer_mean


def search_proposal(curve, point, region, offset=0):
    """Return one point's proposal and contrast, with the curve packed between rows of ones."""
    spans, contrasts = search_proposals(
        np.float32([*[1] * offset, *curve, 1, 1])[:, None],
        np.array([point]) + offset,
        np.array([0]),
        np.array([region]) + offset,
        np.array([[0, len(curve)]]) + offset,
        0.25,
    )
    return tuple(spans[0] - offset), contrasts[0]


@given(st.integers(0, 10**6), st.integers(1, 40))
def test_search_proposals_is_exhaustive_in_short_regions(seed, length):
    rng = np.random.default_rng(seed)
    curve = rng.random(length, dtype=np.float32)
    first, point, last = np.sort(rng.integers(0, length, 3))
    (start, end), contrast = search_proposal(curve, point, (first, last + 1), offset=3)
    assert first <= start <= point < end <= last + 1
    max_contrast = max(
        compute_reference_contrast(curve, other_start, other_end)
        for other_start in range(first, point + 1)
        for other_end in range(point + 1, last + 2)
    )
    assert contrast == pytest.approx(max_contrast, abs=1e-6)
    assert compute_reference_contrast(curve, start, end) == pytest.approx(max_contrast, abs=1e-6)


@pytest.mark.parametrize(
    'span', [(50_000, 50_001), (49_998, 50_005), (31_234, 77_777), (9, 50_002)]
)
def test_search_proposals_finds_any_length_in_long_region(span):
    curve = np.full(100_000, 0.1)
    curve[span[0] : span[1]] = 0.9
    assert search_proposal(curve, 50_000, (0, 100_000))[0] == span

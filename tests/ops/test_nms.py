"""Hard and soft NMS, compared with a quadratic reference."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmspl.ops.nms import soft_nms


def run_reference_nms(spans, scores, max_tiou, sigma, min_score):
    """Return the index and final score of each selected span."""
    pending, selected = dict(enumerate(scores)), []
    while pending and max(pending.values()) >= min_score:
        best_index = max(pending, key=pending.get)
        selected.append((best_index, pending.pop(best_index)))
        best_start, best_end = spans[best_index]
        for index in list(pending):
            start, end = spans[index]
            intersection = max(0, min(end, best_end) - max(start, best_start))
            tiou = intersection / (best_end - best_start + end - start - intersection)
            if tiou > max_tiou:
                del pending[index]
            elif sigma:
                pending[index] *= np.exp(-(tiou**2) / sigma)
    return selected


@given(
    st.integers(0, 10**6), st.integers(0, 30), st.sampled_from([(0.7, 0.0), (1.0, 0.3), (0.5, 0.5)])
)
def test_soft_nms_matches_reference(seed, count, max_tiou_and_sigma):
    rng = np.random.default_rng(seed)
    spans = np.cumsum(rng.integers(1, 12, (count, 2)), axis=1).astype(float)
    scores = rng.random(count)
    indices, final_scores = soft_nms(spans, scores, *max_tiou_and_sigma, 0.05)
    expected = run_reference_nms(spans, scores, *max_tiou_and_sigma, 0.05)
    assert list(indices) == [index for index, _ in expected]
    assert list(final_scores) == pytest.approx([score for _, score in expected])

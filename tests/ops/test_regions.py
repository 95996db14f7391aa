"""Pseudo background and undetermined regions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmspl.ops.regions import find_regions


def find_sample_regions(background_scores, point_rows, is_split_edge=(False, False)):
    """Return the regions of one sample, at a threshold of 0.95."""
    return find_regions(
        np.array(background_scores),
        np.array([[0, len(background_scores)]]),
        np.array([is_split_edge]),
        np.array(point_rows, dtype=np.int64),
        0.95,
    )


def test_background_spans_scores_above_threshold_or_else_peak():
    # Row:    0    1    2  3  4    5  6    7  8  9    10   11   12 13   14   15
    scores = [0.1, 0.5, 0, 0, 0.2, 1, 0.3, 1, 0, 0.1, 0.4, 0.2, 0, 0.1, 0.3, 0]
    regions = find_sample_regions(scores, [3, 8, 12])
    assert regions.background_spans.tolist() == [[0, 2], [5, 8], [10, 11], [14, 16]]
    assert regions.undetermined_spans.tolist() == [[2, 5], [8, 10], [11, 14]]


def test_points_in_same_or_adjacent_snippets_have_no_background_between_them():
    regions = find_sample_regions([1, 0, 0, 1], [1, 1, 2])
    assert regions.background_spans.tolist() == [[0, 1], [2, 2], [3, 4]]
    assert regions.undetermined_spans.tolist() == [[1, 2], [1, 2], [2, 3]]


@pytest.mark.parametrize(
    ('scores', 'expected'),
    [([0.5, 0.4, 0, 0.4, 0.5], [[0, 0], [5, 5]]), ([0.5, 1, 0, 1, 0.5], [[1, 2], [3, 4]])],
)
def test_background_at_split_edge_must_reach_threshold(scores, expected):
    regions = find_sample_regions(scores, [2], is_split_edge=(True, True))
    assert regions.background_spans.tolist() == expected


@pytest.mark.parametrize('is_split_edge', [(False, False), (True, True)])
def test_sample_without_points_is_all_background(is_split_edge):
    assert find_sample_regions([0, 1, 0], [], is_split_edge).background_spans.tolist() == [[0, 3]]


@given(st.integers(0, 10**6))
def test_region_stays_in_its_sample_and_contains_only_its_point(seed):
    rng = np.random.default_rng(seed)
    bounds = np.cumsum(rng.integers(1, 8, 8)).reshape(4, 2)
    rows = np.sort(rng.choice(np.concatenate([np.arange(*span) for span in bounds]), 6))
    regions = find_regions(rng.random(bounds.max()), bounds, rng.random((4, 2)) < 0.3, rows, 0.7)
    sample_indices = regions.background_sample_indices
    for row, (start, end), left_index in zip(
        rows, regions.undetermined_spans, regions.left_background_indices, strict=True
    ):
        sample_start, sample_end = bounds[sample_indices[left_index]]
        assert sample_start <= start <= row < end <= sample_end
        assert set(rows[(rows >= start) & (rows < end)]) == {row}
        assert sample_indices[left_index + 1] == sample_indices[left_index]

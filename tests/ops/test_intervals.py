"""Interval algebra, compared with brute force on a small integer grid."""

import bisect
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmspl.ops.intervals import (
    IntervalSet,
    count_coverage,
    find_gaps,
    find_merged_indices,
    find_overlapping,
    find_true_runs,
    merge_intervals,
    search_sorted_groups,
)

GRID_LENGTH = 20
SEEDS = st.integers(0, 10**6)


def draw_intervals(seed, min_length=1):
    """Return the groups and integer spans of up to seven random intervals in three groups."""
    rng = np.random.default_rng(seed)
    starts = rng.integers(GRID_LENGTH - 5, size=rng.integers(8))
    ends = starts + rng.integers(min_length, 6, size=len(starts))
    return rng.integers(3, size=len(starts)), np.c_[starts, ends]


def rasterize_spans(spans):
    """Return the mask of the grid cells that the spans cover."""
    mask = np.zeros(GRID_LENGTH, dtype=bool)
    for start, end in spans:
        mask[start:end] = True
    return mask


@pytest.mark.parametrize('side', ['left', 'right'])
def test_search_sorted_groups_matches_bisect(side):
    pairs = [(0, 5.0), (2, -np.inf), (2, 1.0), (2, 1.0), (2, np.inf), (3, 0.0)]
    queries = [(group, time) for group in range(-1, 5) for time in (-np.inf, 0, 1, 5, np.inf)]
    indices = search_sorted_groups(*np.transpose(pairs), *np.transpose(queries), side)
    assert indices.tolist() == [getattr(bisect, f'bisect_{side}')(pairs, x) for x in queries]


@given(SEEDS)
def test_merge_intervals_returns_runs_of_covered_cells(seed):
    groups, spans = draw_intervals(seed)
    merged_groups, merged_spans = merge_intervals(groups, spans)
    for group in range(3):
        expected = find_true_runs(rasterize_spans(spans[groups == group]))
        assert merged_spans[merged_groups == group].tolist() == expected.tolist()


def test_merge_intervals_can_keep_touching_intervals_separate():
    groups, spans = np.zeros(4, dtype=int), np.array([[2.0, 4], [0, 2], [3, 5], [2, 2]])
    assert merge_intervals(groups, spans, merge_touching=False)[1].tolist() == [[0, 2], [2, 5]]
    assert find_merged_indices(groups, spans, merge_touching=False).tolist() == [1, 0, 1, 1]
    assert find_merged_indices(groups, spans).tolist() == [0, 0, 0, 0]


@given(SEEDS)
def test_find_gaps_returns_complement_within_range(seed):
    _, spans = draw_intervals(seed)
    expected = find_true_runs(~rasterize_spans(spans)[3:12]) + 3
    assert find_gaps(spans, 3, 12).tolist() == expected.tolist()


@given(SEEDS)
def test_find_overlapping_returns_earliest_candidate(seed):
    spans, candidates = draw_intervals(seed, 0)[1], draw_intervals(seed + 1, 0)[1]
    for (start, end), index in zip(spans, find_overlapping(spans, candidates), strict=True):
        overlapping = [
            (other_start, other_index)
            for other_index, (other_start, other_end) in enumerate(candidates)
            if other_start < max(end, start + 0.5) and start < max(other_end, other_start + 0.5)
        ]
        assert index == min(overlapping, default=(0, -1))[1]


def test_count_coverage_counts_spans_per_index():
    assert count_coverage(np.array([[0, 2], [1, 4], [3, 3]]), 4).tolist() == [1, 2, 1, 1]


@given(SEEDS)
def test_interval_set_queries_match_rasterized_intervals(seed):
    groups, spans = draw_intervals(seed)
    intervals = IntervalSet(groups, spans, 3)
    masks = [rasterize_spans(spans[groups == group]) for group in range(3)]
    assert intervals.compute_total_lengths().tolist() == [mask.sum() for mask in masks]
    for group, (start, end) in zip(*draw_intervals(seed + 1), strict=True):
        mask, query = masks[group], (np.array([group]), np.array([[start, end]], dtype=float))
        assert intervals.overlaps_spans(*query)[0] == mask[start:end].any()
        is_contained = intervals.contains_times(np.array([group]), np.array([end]))[0]
        assert is_contained == mask[end - 1 : end + 1].any()
        expected = [mask[:start].sum(), mask[:end].sum()] if mask.any() else [start, end]
        assert intervals.remove_gaps(*query)[0].tolist() == expected


def test_intervals_module_imports_neither_torch_nor_numba():
    code = 'import sys, mmspl.ops.intervals; sys.exit(bool({"torch", "numba"} & set(sys.modules)))'
    assert subprocess.run([sys.executable, '-c', code], check=False).returncode == 0

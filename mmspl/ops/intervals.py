"""Interval algebra in NumPy: union, complement, intersection tests and coverage.

Spans are (N, 2) arrays of start and end. A *group* is an integer, such as a video index, that two
intervals must have in common to interact. This module imports neither torch nor numba.
"""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

from mmspl.structures.array_types import BoolArray, FloatArray, IntArray


def search_sorted_groups(
    groups: IntArray,
    times: FloatArray,
    query_groups: IntArray,
    query_times: FloatArray,
    side: Literal['left', 'right'] = 'left',
) -> IntArray:
    """Return the (N,) insertion indices of (group, time) queries, as ``np.searchsorted`` does.

    Args:
        groups: (M,) ascending groups.
        times: (M,) times, ascending within each group.
        query_groups: (N,) groups of the queries.
        query_times: (N,) times of the queries.
        side: Whether a query is inserted to the left or to the right of equal pairs.
    """
    keys = _build_sort_keys(groups, times)
    return np.searchsorted(keys, _build_sort_keys(query_groups, query_times), side)


def _build_sort_keys(groups: IntArray, times: FloatArray) -> NDArray[np.complex128]:
    """Encode (group, time) pairs as complex numbers, which NumPy orders lexicographically."""
    keys = np.empty(len(times), dtype=np.complex128)
    keys.real, keys.imag = groups, times
    return keys


def merge_intervals(
    groups: IntArray, spans: FloatArray, merge_touching: bool = True
) -> tuple[IntArray, FloatArray]:
    """Merge the overlapping intervals of each group.

    Args:
        groups: (N,) groups, in any order.
        spans: (N, 2) intervals.
        merge_touching: Also merge intervals that touch only at an endpoint.

    Returns:
        The (K,) groups and (K, 2) spans of the merged intervals, sorted by group, then by start.
    """
    order, is_first = _sort_into_components(groups, spans, merge_touching)
    first_positions = np.flatnonzero(is_first)
    first_indices = order[first_positions]
    ends = np.maximum.reduceat(spans[order, 1], first_positions)
    return groups[first_indices], np.stack([spans[first_indices, 0], ends], axis=1)


def compute_union(*span_arrays: FloatArray) -> FloatArray:
    """Return the (K, 2) ascending, disjoint union of any (N, 2) intervals."""
    spans = np.concatenate(span_arrays)
    return merge_intervals(np.zeros(len(spans), np.int64), spans)[1]


def find_merged_indices(
    groups: IntArray, spans: FloatArray, merge_touching: bool = True
) -> IntArray:
    """Return the (N,) index of the interval of ``merge_intervals`` that contains each input.

    Args:
        groups: (N,) groups, in any order.
        spans: (N, 2) intervals.
        merge_touching: Also merge intervals that touch only at an endpoint.
    """
    order, is_first = _sort_into_components(groups, spans, merge_touching)
    merged_indices = np.empty(len(order), dtype=np.int64)
    merged_indices[order] = np.cumsum(is_first) - 1
    return merged_indices


def _sort_into_components(
    groups: IntArray, spans: FloatArray, merge_touching: bool
) -> tuple[IntArray, BoolArray]:
    """Return the sort order, and whether each sorted interval starts a connected component."""
    order = np.lexsort((-spans[:, 1], spans[:, 0], groups))
    times, ranks = np.unique(spans[order], return_inverse=True)
    # Each group's ranks are offset above the previous group's, so one running maximum suffices.
    starts, ends = (ranks.reshape(-1, 2) + groups[order, None] * len(times)).T
    max_previous_ends = np.maximum.accumulate(ends)[:-1]
    is_first = np.ones(len(order), dtype=bool)
    if merge_touching:
        is_first[1:] = starts[1:] > max_previous_ends
    else:
        is_first[1:] = starts[1:] >= max_previous_ends
    return order, is_first


def find_gaps(spans: FloatArray, start: float, end: float) -> FloatArray:
    """Return the (K, 2) ascending, non-empty intervals of ``[start, end]`` that no span covers.

    Args:
        spans: (N, 2) intervals in any order. They may overlap, and extend beyond the range.
        start: Start of the range.
        end: End of the range.
    """
    span_starts, span_ends = spans[np.argsort(spans[:, 0], kind='stable')].T
    gap_starts = np.maximum.accumulate(np.append(start, span_ends))
    gap_ends = np.append(span_starts, end).clip(max=end)
    return np.stack([gap_starts, gap_ends], axis=1)[gap_starts < gap_ends]


def find_overlapping(spans: np.ndarray, candidates: np.ndarray) -> IntArray:
    """Return the (N,) index of the earliest candidate that overlaps each span, or -1.

    Intervals are half-open, and one of zero length is treated as the instant at its start.

    Args:
        spans: (N, 2) intervals to look up.
        candidates: (M, 2) intervals in any order. They may overlap each other.
    """
    order = np.argsort(candidates[:, 0], kind='stable')
    max_ends = np.maximum.accumulate(_compute_exclusive_ends(candidates)[order])
    positions = np.searchsorted(max_ends, spans[:, 0], 'right')
    candidate_starts = np.append(candidates[order, 0], np.inf)[positions]
    has_overlap = candidate_starts < _compute_exclusive_ends(spans)
    return np.where(has_overlap, np.append(order, -1)[positions], -1)


def _compute_exclusive_ends(spans: np.ndarray) -> FloatArray:
    """Return the (N,) ends, extending zero-length spans to the next representable float."""
    return np.maximum(spans[:, 1], np.nextafter(spans[:, 0], np.inf))


def count_coverage(spans: IntArray, length: int) -> IntArray:
    """Return the (length,) number of spans that contain each index.

    Args:
        spans: (N, 2) half-open index ranges within ``[0, length]``.
        length: Number of indices.
    """
    start_counts = np.bincount(spans[:, 0], minlength=length + 1)
    end_counts = np.bincount(spans[:, 1], minlength=length + 1)
    return np.cumsum(start_counts - end_counts)[:length]


def find_true_runs(mask: BoolArray) -> IntArray:
    """Return the (K, 2) half-open index ranges of the runs of True in a (T,) mask."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


class IntervalSet:
    """The union of intervals within each of several groups.

    Args:
        groups: (N,) non-negative groups, in any order.
        spans: (N, 2) intervals. Those of a group that overlap or touch are merged.
        group_count: Minimum length G of the per-group arrays.

    Attributes:
        groups: (K,) ascending groups of the merged intervals.
        starts: (K,) their starts, ascending within a group.
        ends: (K,) their ends.
        has_intervals: (G,) whether each group has any interval.
    """

    def __init__(self, groups: IntArray, spans: FloatArray, group_count: int = 0) -> None:
        self.has_intervals = np.bincount(groups, minlength=group_count) > 0
        self.groups, merged_spans = merge_intervals(groups, spans)
        self.starts, self.ends = merged_spans.T
        lengths = self.ends - self.starts
        offsets = np.cumsum(lengths) - lengths
        # The total length of the earlier intervals of the same group.
        self._offsets = offsets - offsets[np.searchsorted(self.groups, self.groups)]

    def compute_total_lengths(self) -> FloatArray:
        """Return the (G,) total length of each group's intervals."""
        lengths = self.ends - self.starts
        return np.bincount(self.groups, lengths, len(self.has_intervals)).astype(np.float64)

    def overlaps_spans(self, groups: IntArray, spans: FloatArray) -> BoolArray:
        """Return the (N,) mask of the spans that overlap the set by more than an endpoint.

        Args:
            groups: (N,) groups of the spans.
            spans: (N, 2) intervals.
        """
        started = search_sorted_groups(self.groups, self.starts, groups, spans[:, 1], 'left')
        ended = search_sorted_groups(self.groups, self.ends, groups, spans[:, 0], 'right')
        return started > ended

    def contains_times(self, groups: IntArray, times: FloatArray) -> BoolArray:
        """Return the (N,) mask of the times that lie in the set, endpoints included.

        Args:
            groups: (N,) groups of the times.
            times: (N,) times.
        """
        started = search_sorted_groups(self.groups, self.starts, groups, times, 'right')
        ended = search_sorted_groups(self.groups, self.ends, groups, times, 'left')
        return started > ended

    def remove_gaps(self, groups: IntArray, spans: FloatArray) -> FloatArray:
        """Return the (N, 2) spans on a time axis on which each group's intervals are contiguous.

        A time is mapped to the length of its group's intervals up to that time. The spans of a
        group without intervals are unchanged.

        Args:
            groups: (N,) groups of the spans, each below G.
            spans: (N, 2) intervals.
        """
        is_mapped = self.has_intervals[groups]
        time_groups, times = np.repeat(groups[is_mapped], 2), spans[is_mapped].ravel()
        started = search_sorted_groups(self.groups, self.starts, time_groups, times, 'right')
        indices = np.maximum(started - 1, np.searchsorted(self.groups, time_groups))
        starts, ends = self.starts[indices], self.ends[indices]
        mapped_times = self._offsets[indices] + (times.clip(starts, ends) - starts)
        mapped_spans = spans.copy()
        mapped_spans[is_mapped] = mapped_times.reshape(-1, 2)
        return mapped_spans

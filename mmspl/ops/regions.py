"""Splitting samples into pseudo background and the undetermined regions around their points."""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from mmspl.structures.array_types import BoolArray, Float32Array, IntArray


class Regions(NamedTuple):
    """The regions of a packed batch with N points, as half-open row ranges.

    Attributes:
        background_spans: (G, 2) one span, possibly empty, in each gap between points or edges.
        background_sample_indices: (G,) the sample of each.
        undetermined_spans: (N, 2) the rows between the two background spans around each point.
        left_background_indices: (N,) the background span before each point. The one after it has
            the next index.
    """

    background_spans: IntArray
    background_sample_indices: IntArray
    undetermined_spans: IntArray
    left_background_indices: IntArray


def find_regions(
    background_scores: NDArray[np.floating],
    sample_bounds: IntArray,
    is_split_edge: BoolArray,
    point_rows: IntArray,
    threshold: float,
) -> Regions:
    """Return the pseudo background between the points, and the regions that it delimits.

    In each gap, background runs from the first to the last row that reaches ``threshold``, or else
    is the highest-scoring row. It extends to an adjacent edge of the video.

    Args:
        background_scores: (R,) background scores.
        sample_bounds: (B, 2) the rows of each sample. A sample without points is all background.
        is_split_edge: (B, 2) whether a sample's start and end is a split inside its video.
            Background next to a split must reach the threshold.
        point_rows: (N,) ascending rows of the points.
        threshold: The minimum score of a background row.
    """
    unique_rows, unique_indices = np.unique(point_rows, return_inverse=True)
    scores = np.ascontiguousarray(background_scores, dtype=np.float32)
    spans, sample_indices = _mine_background(
        scores, sample_bounds, is_split_edge, unique_rows, threshold
    )
    # Every earlier sample has one more gap than it has distinct point rows.
    left_indices = unique_indices + np.searchsorted(sample_bounds[:, 1], point_rows, side='right')
    undetermined_spans = np.stack([spans[left_indices, 1], spans[left_indices + 1, 0]], axis=1)
    return Regions(spans, sample_indices, undetermined_spans, left_indices)


def grow_action_seeds(
    background_scores: Float32Array, point_rows: IntArray, regions: Regions, threshold: float
) -> IntArray:
    """Return the (N, 2) half-open rows around each point that are confidently not background.

    Args:
        background_scores: (R,) background scores.
        point_rows: (N,) the row of each point.
        regions: The regions of those points. A seed stays within its point's.
        threshold: A seed grows from its point while the background score is at most this.
    """
    stop_rows = np.flatnonzero(np.r_[True, background_scores > threshold, True]) - 1
    starts = stop_rows[np.searchsorted(stop_rows, point_rows) - 1] + 1
    ends = stop_rows[np.searchsorted(stop_rows, point_rows, side='right')]
    limits = regions.undetermined_spans
    return np.column_stack([starts, ends]).clip(limits[:, :1], limits[:, 1:])


@njit(cache=True)
def _mine_background(
    scores: Float32Array,
    sample_bounds: IntArray,
    is_split_edge: BoolArray,
    point_rows: IntArray,
    threshold: float,
) -> tuple[IntArray, IntArray]:
    """Return the background span and the sample index of each gap between distinct point rows."""
    spans = np.empty((len(point_rows) + len(sample_bounds), 2), dtype=np.int64)
    sample_indices = np.empty(len(spans), dtype=np.int64)
    point_index = 0
    for sample_index in range(len(sample_bounds)):
        gap_start, sample_end = sample_bounds[sample_index, 0], sample_bounds[sample_index, 1]
        is_first = True
        while True:
            is_last = point_index == len(point_rows) or point_rows[point_index] >= sample_end
            gap_end = sample_end if is_last else point_rows[point_index]
            starts_at_split = is_first and is_split_edge[sample_index, 0]
            ends_at_split = is_last and is_split_edge[sample_index, 1]
            start, end = _find_gap_background(
                scores, gap_start, gap_end, starts_at_split, ends_at_split, threshold
            )
            has_no_points = is_first and is_last
            if has_no_points or (is_first and not starts_at_split):
                start = gap_start
            if has_no_points or (is_last and not ends_at_split):
                end = gap_end
            gap_index = point_index + sample_index
            spans[gap_index, 0], spans[gap_index, 1] = start, end
            sample_indices[gap_index] = sample_index
            if is_last:
                break
            gap_start, is_first = gap_end + 1, False
            point_index += 1
    return spans, sample_indices


@njit(cache=True)
def _find_gap_background(
    scores: Float32Array,
    gap_start: int,
    gap_end: int,
    starts_at_split: bool,
    ends_at_split: bool,
    threshold: float,
) -> tuple[int, int]:
    """Return one gap's span of rows that reach the threshold, or else a fallback.

    The fallback is an empty span at a split, and otherwise the highest-scoring row.
    """
    start, end, peak_row = -1, -1, gap_start
    for row in range(gap_start, gap_end):
        if scores[row] > scores[peak_row]:
            peak_row = row
        if scores[row] >= threshold:
            if start < 0:
                start = row
            end = row + 1
    if start >= 0:
        return start, end
    if starts_at_split or gap_start == gap_end:
        return gap_start, gap_start
    if ends_at_split:
        return gap_end, gap_end
    return peak_row, peak_row + 1

"""Outer-inner contrast (OIC), and the search for the proposal that maximizes it."""

import math
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from mmspl.structures.array_types import FloatArray, IntArray

# Each side of a point is searched on a grid of at most this many steps, which is then refined.
_MAX_GRID_STEPS = 48


@njit(cache=True, inline='always')
def compute_outer_span(
    start: int,
    end: int,
    min_start: int,
    max_end: int,
    margin_ratio: float,
    floor_right_margin: bool = False,
) -> tuple[int, int]:
    """Return a half-open span extended by a margin on each side.

    Args:
        start: The span's first row.
        end: The row after its last.
        min_start: Lower bound of the result.
        max_end: Upper bound of the result.
        margin_ratio: Width of each margin, as a fraction of the span's length; rounded up.
        floor_right_margin: Round the right margin down, as LACP and HR-Pro do.
    """
    margin = (end - start) * margin_ratio
    right_margin = math.floor(margin) if floor_right_margin else math.ceil(margin)
    return max(min_start, start - math.ceil(margin)), min(max_end, end + right_margin)


@njit(cache=True)
def compute_outer_spans(
    spans: IntArray, bounds: IntArray, margin_ratio: float, floor_right_margin: bool = False
) -> IntArray:
    """Return the (N, 2) spans extended by a margin on each side.

    Args:
        spans: (N, 2) half-open row ranges.
        bounds: (N, 2) the range to which each result is clipped.
        margin_ratio: Width of each margin, as a fraction of the span's length; rounded up.
        floor_right_margin: Round the right margin down, as LACP and HR-Pro do.
    """
    outer_spans = np.empty_like(spans)
    for i in range(len(spans)):
        outer_spans[i, 0], outer_spans[i, 1] = compute_outer_span(
            spans[i, 0], spans[i, 1], bounds[i, 0], bounds[i, 1], margin_ratio, floor_right_margin
        )
    return outer_spans


@njit(cache=True, inline='always')
def compute_outer_inner_contrast(
    prefix_sums: FloatArray,
    start: int,
    end: int,
    min_start: int,
    max_end: int,
    margin_ratio: float,
    floor_right_margin: bool = False,
) -> float:
    """Return the mean score inside a span minus the mean in its margins, which is 0 if empty.

    Args:
        prefix_sums: Of one class's scores: entry ``i`` is the sum of the rows before ``i``.
        start: The span's first row.
        end: The row after its last.
        min_start: The video's first row, which clips the left margin.
        max_end: The row after the video's last, which clips the right margin.
        margin_ratio: Width of each margin, as a fraction of the span's length.
        floor_right_margin: Round the right margin down, as LACP and HR-Pro do.
    """
    outer_start, outer_end = compute_outer_span(
        start, end, min_start, max_end, margin_ratio, floor_right_margin
    )
    inner_sum = prefix_sums[end] - prefix_sums[start]
    margin_sum = prefix_sums[outer_end] - prefix_sums[outer_start] - inner_sum
    margin_length = outer_end - outer_start - (end - start)
    return inner_sum / (end - start) - margin_sum / max(1, margin_length)


@njit(cache=True)
def search_proposals(
    scores: NDArray[np.floating[Any]],
    point_rows: IntArray,
    point_classes: IntArray,
    region_spans: IntArray,
    sample_bounds: IntArray,
    margin_ratio: float,
) -> tuple[IntArray, FloatArray]:
    """Find, for each point, the span of highest contrast that contains it and lies in its region.

    Short regions are searched exhaustively, and long ones coarse to fine.

    Args:
        scores: (R, C) activations.
        point_rows: (N,) the row of each point.
        point_classes: (N,) its class index.
        region_spans: (N, 2) the half-open rows of its region.
        sample_bounds: (N, 2) the half-open rows of its sample.
        margin_ratio: Width of each margin, as a fraction of the span's length.

    Returns:
        (N, 2) half-open spans, and their (N,) contrasts.
    """
    spans = np.empty((len(point_rows), 2), dtype=np.int64)
    contrasts = np.empty(len(point_rows))
    prefix_sums = np.empty(len(scores) + 1)
    for i in range(len(point_rows)):
        region_start, region_end = region_spans[i, 0], region_spans[i, 1]
        min_start, max_end = compute_outer_span(
            region_start, region_end, sample_bounds[i, 0], sample_bounds[i, 1], margin_ratio
        )
        prefix_sums[min_start] = 0
        for row in range(min_start, max_end):
            prefix_sums[row + 1] = prefix_sums[row] + scores[row, point_classes[i]]
        # The grid is finest near the point, so that a short instance in a long region is found.
        starts = _build_grid(point_rows[i], region_start)
        ends = _build_grid(point_rows[i] + 1, region_end)
        while True:
            max_contrast, best_start_index, best_end_index = -np.inf, 0, 0
            for start_index in range(len(starts)):
                for end_index in range(len(ends)):
                    start, end = starts[start_index], ends[end_index]
                    contrast = compute_outer_inner_contrast(
                        prefix_sums, start, end, min_start, max_end, margin_ratio
                    )
                    if contrast > max_contrast:
                        max_contrast = contrast
                        best_start_index, best_end_index = start_index, end_index
            if _is_dense(starts) and _is_dense(ends):
                break
            starts = _refine_grid(starts, best_start_index)
            ends = _refine_grid(ends, best_end_index)
        spans[i, 0], spans[i, 1] = starts[best_start_index], ends[best_end_index]
        contrasts[i] = max_contrast
    return spans, contrasts


@njit(cache=True)
def _build_grid(first: int, last: int) -> IntArray:
    """Return positions from ``first`` to ``last``: all, or with cubically growing offsets."""
    distance = abs(last - first)
    step_count = min(distance, _MAX_GRID_STEPS)
    grid = np.empty(step_count + 1, dtype=np.int64)
    for step in range(step_count + 1):
        offset = step + (distance - step_count) * step**3 // max(1, step_count) ** 3
        grid[step] = first + offset if last > first else first - offset
    return grid


@njit(cache=True)
def _refine_grid(grid: IntArray, index: int) -> IntArray:
    """Return a new grid over the two steps on each side of ``grid[index]``."""
    return _build_grid(grid[max(0, index - 2)], grid[min(len(grid) - 1, index + 2)])


@njit(cache=True)
def _is_dense(grid: IntArray) -> bool:
    """Return whether the grid contains every position between its ends."""
    return abs(grid[-1] - grid[0]) == len(grid) - 1

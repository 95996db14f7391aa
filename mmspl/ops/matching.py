"""Greedy matching of detections to ground-truth segments and to points.

A *group* is an integer that two events must have in common to be compared, such as a (video, class)
pair. A detection is compared only with nearby ground truth, so the cost is near linear in both.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from mmspl.structures.array_types import BoolArray, FloatArray, IntArray

from .intervals import search_sorted_groups


def match_segments(
    groups: IntArray,
    spans: FloatArray,
    gt_groups: IntArray,
    gt_spans: FloatArray,
    thresholds: FloatArray,
) -> NDArray[np.int32]:
    """Match each detection, in order, to the unmatched ground-truth segment of highest tIoU.

    Args:
        groups: (N,) groups of the detections, in order of descending score.
        spans: (N, 2) their starts and ends.
        gt_groups: (M,) groups of the ground-truth segments, in any order.
        gt_spans: (M, 2) their starts and ends.
        thresholds: (K,) minimum tIoUs in (0, 1], each of which is matched independently.

    Returns:
        (K, N) indices of the ground-truth segments; -1 for an unmatched detection.
    """
    order, firsts, stops = _find_candidates(groups, spans, gt_groups, gt_spans, thresholds.min())
    return _match_greedily(spans, gt_spans, order, firsts, stops, thresholds)


def find_closest_segments(
    groups: IntArray, spans: FloatArray, gt_groups: IntArray, gt_spans: FloatArray, min_tiou: float
) -> tuple[IntArray, FloatArray]:
    """Find the ground-truth segment of highest tIoU for each span, without exclusivity.

    Args:
        groups: (N,) groups of the spans.
        spans: (N, 2) their starts and ends.
        gt_groups: (M,) groups of the ground-truth segments, in any order.
        gt_spans: (M, 2) their starts and ends.
        min_tiou: The smallest tIoU that counts; positive.

    Returns:
        The (N,) indices and (N,) tIoUs; -1 and 0 where no segment reaches ``min_tiou``.
    """
    order, firsts, stops = _find_candidates(groups, spans, gt_groups, gt_spans, min_tiou)
    return _find_max_tious(spans, gt_spans, order, firsts, stops, min_tiou)


def match_points(
    groups: IntArray, spans: FloatArray, point_groups: IntArray, point_times: FloatArray
) -> tuple[IntArray, BoolArray, IntArray]:
    """Match each detection, in order, to the earliest unmatched point that it covers.

    Args:
        groups: (N,) groups of the detections, in order of descending score.
        spans: (N, 2) their closed intervals.
        point_groups: (M,) groups of the points, in any order.
        point_times: (M,) their times.

    Returns:
        (N,) the point of each detection, or -1; (N,) whether it covers any point, matched or not;
        and (M,) the first detection that covers each point, or -1.
    """
    order = np.lexsort((point_times, point_groups))
    keys = point_groups[order], point_times[order]
    firsts = search_sorted_groups(*keys, groups, spans[:, 0], 'left')
    stops = search_sorted_groups(*keys, groups, spans[:, 1], 'right')
    matches, covering_indices = _assign_points(order, firsts, stops)
    return matches, stops > firsts, covering_indices


def _find_candidates(
    groups: IntArray, spans: FloatArray, gt_groups: IntArray, gt_spans: FloatArray, min_tiou: float
) -> tuple[IntArray, IntArray, IntArray]:
    """Return ``order``, ``firsts`` and ``stops``, which list each span's candidate segments.

    Span ``i`` can reach ``min_tiou`` only with the segments ``order[firsts[i]:stops[i]]``.
    """
    order = np.lexsort((gt_spans[:, 0], gt_groups))
    keys = gt_groups[order], gt_spans[order, 0]
    # The union is at most length / min_tiou long; the extra 1% allows for rounding.
    min_starts = spans[:, 1] - (spans[:, 1] - spans[:, 0]) * (1.01 / min_tiou)
    firsts = search_sorted_groups(*keys, groups, min_starts)
    return order, firsts, search_sorted_groups(*keys, groups, spans[:, 1])


@njit(cache=True, inline='always')
def _compute_tiou(spans: FloatArray, i: int, gt_spans: FloatArray, j: int) -> float:
    """Return the temporal intersection over union of ``spans[i]`` and ``gt_spans[j]``."""
    intersection = min(spans[i, 1], gt_spans[j, 1]) - max(spans[i, 0], gt_spans[j, 0])
    if intersection <= 0:
        return 0.0
    union = (gt_spans[j, 1] - gt_spans[j, 0]) + (spans[i, 1] - spans[i, 0]) - intersection
    return intersection / union


@njit(cache=True)
def _match_greedily(
    spans: FloatArray,
    gt_spans: FloatArray,
    order: IntArray,
    firsts: IntArray,
    stops: IntArray,
    thresholds: FloatArray,
) -> NDArray[np.int32]:
    """Return the result of :func:`match_segments`, from the candidates of each span."""
    matches = np.full((len(thresholds), len(spans)), -1, np.int32)
    is_matched = np.zeros((len(gt_spans), len(thresholds)), np.bool_)
    max_tious = np.empty(len(thresholds))
    for i in range(len(spans)):
        max_tious[:] = 0.0
        for position in range(firsts[i], stops[i]):
            gt_index = order[position]
            tiou = _compute_tiou(spans, i, gt_spans, gt_index)
            for k in range(len(thresholds)):
                if tiou >= thresholds[k] and tiou > max_tious[k] and not is_matched[gt_index, k]:
                    max_tious[k], matches[k, i] = tiou, gt_index
        for k in range(len(thresholds)):
            if max_tious[k] > 0:
                is_matched[matches[k, i], k] = True
    return matches


@njit(cache=True)
def _find_max_tious(
    spans: FloatArray,
    gt_spans: FloatArray,
    order: IntArray,
    firsts: IntArray,
    stops: IntArray,
    min_tiou: float,
) -> tuple[IntArray, FloatArray]:
    """Return the result of :func:`find_closest_segments`, from the candidates of each span."""
    gt_indices = np.full(len(spans), -1, np.int64)
    max_tious = np.zeros(len(spans))
    for i in range(len(spans)):
        for position in range(firsts[i], stops[i]):
            tiou = _compute_tiou(spans, i, gt_spans, order[position])
            if tiou >= min_tiou and tiou > max_tious[i]:
                max_tious[i], gt_indices[i] = tiou, order[position]
    return gt_indices, max_tious


@njit(cache=True)
def _find_next_unused(parents: IntArray, position: int) -> int:
    """Return the first unused position from ``position`` on, by union-find with path halving."""
    while parents[position] != position:
        parents[position] = parents[parents[position]]
        position = parents[position]
    return position


@njit(cache=True)
def _assign_points(order: IntArray, firsts: IntArray, stops: IntArray) -> tuple[IntArray, IntArray]:
    """Return each detection's matched point, and each point's first covering detection.

    Detection ``i`` covers the points ``order[firsts[i]:stops[i]]``.
    """
    matches = np.full(len(firsts), -1, np.int64)
    covering_indices = np.full(len(order), -1, np.int64)
    next_unmatched, next_uncovered = np.arange(len(order) + 1), np.arange(len(order) + 1)
    for i in range(len(firsts)):
        position = _find_next_unused(next_unmatched, firsts[i])
        if position < stops[i]:
            matches[i] = order[position]
            next_unmatched[position] = position + 1
        position = _find_next_unused(next_uncovered, firsts[i])
        while position < stops[i]:
            covering_indices[order[position]] = i
            next_uncovered[position] = position + 1
            position = _find_next_unused(next_uncovered, position)
    return matches, covering_indices

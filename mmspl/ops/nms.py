"""Temporal non-maximum suppression (NMS), hard and soft."""

import heapq

import numpy as np
from numba import njit

from mmspl.structures.array_types import FloatArray, IntArray


@njit(cache=True)
def soft_nms(
    spans: FloatArray, scores: FloatArray, max_tiou: float, sigma: float, min_score: float
) -> tuple[IntArray, FloatArray]:
    """Repeatedly select the best span, and drop or decay the spans that overlap it.

    Args:
        spans: (N, 2) spans of one class.
        scores: (N,) their scores.
        max_tiou: Spans whose tIoU with a selected span exceeds this are dropped.
        sigma: If positive, other overlapping scores are multiplied by ``exp(-tIoU^2 / sigma)``.
        min_score: Spans whose score is or falls below this are dropped.

    Returns:
        The indices of the selected spans in order of selection, and their final scores.
    """
    offsets, neighbors, tious = _build_overlap_graph(spans)
    scores = scores.copy()
    is_pending = np.ones(len(spans), dtype=np.bool_)
    selected_indices = np.empty(len(spans), dtype=np.int64)
    count = 0
    heap = [(-scores[index], np.int64(index)) for index in range(len(spans))]
    heapq.heapify(heap)
    while heap:
        negated_score, index = heapq.heappop(heap)
        if not (is_pending[index] and scores[index] >= min_score):
            continue
        if scores[index] < -negated_score:  # The score has decayed since it was pushed.
            heapq.heappush(heap, (-scores[index], index))
            continue
        is_pending[index] = False
        selected_indices[count] = index
        count += 1
        for edge in range(offsets[index], offsets[index + 1]):
            neighbor = neighbors[edge]
            if tious[edge] > max_tiou:
                is_pending[neighbor] = False
            elif sigma > 0 and is_pending[neighbor] and scores[neighbor] > 0:
                scores[neighbor] *= np.exp(-(tious[edge] ** 2) / sigma)
    return selected_indices[:count], scores[selected_indices[:count]]


@njit(cache=True)
def _build_overlap_graph(spans: FloatArray) -> tuple[IntArray, IntArray, FloatArray]:
    """Return the overlap graph of (N, 2) spans in CSR form: offsets, neighbors and their tIoUs.

    A sweep over the sorted starts takes time linear in the number of overlaps.
    """
    order = np.argsort(spans[:, 0], kind='mergesort')
    degrees = np.zeros(len(spans) + 1, dtype=np.int64)
    stop_ranks = np.empty(len(spans), dtype=np.int64)
    for rank in range(len(order)):
        later_rank = rank + 1
        while later_rank < len(order) and spans[order[later_rank], 0] < spans[order[rank], 1]:
            degrees[order[rank] + 1] += 1
            degrees[order[later_rank] + 1] += 1
            later_rank += 1
        stop_ranks[rank] = later_rank

    offsets = np.cumsum(degrees)
    neighbors, tious = np.empty(offsets[-1], dtype=np.int64), np.empty(offsets[-1])
    next_edges = offsets[:-1].copy()
    for rank in range(len(order)):
        for later_rank in range(rank + 1, stop_ranks[rank]):
            i, j = order[rank], order[later_rank]
            intersection = min(spans[i, 1], spans[j, 1]) - spans[j, 0]
            union = max(spans[i, 1], spans[j, 1]) - spans[i, 0]
            tious[next_edges[i]] = tious[next_edges[j]] = intersection / union
            neighbors[next_edges[i]], neighbors[next_edges[j]] = j, i
            next_edges[i] += 1
            next_edges[j] += 1
    return offsets, neighbors, tious

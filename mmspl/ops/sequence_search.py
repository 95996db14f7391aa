"""LACP's optimal sequence search: a beam search for the boundaries between seeds."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from mmspl.structures.array_types import BoolArray, Float32Array, FloatArray, IntArray

from .contrast import compute_outer_inner_contrast

_UNSEEDED, _BACKGROUND, _ACTION = -1, 0, 1


@njit(cache=True)
def search_sequences(
    scores: Float32Array,
    point_rows: IntArray,
    point_classes: IntArray,
    sample_bounds: IntArray,
    action_seeds: IntArray,
    is_background_seed: BoolArray,
    beam_width: int,
    min_contrast: float,
    margin_ratio: float,
) -> IntArray:
    """Segment each sample into action and background, separately for each class that has a point.

    The search maximizes the mean outer-inner contrast of the segments. The seeds of the other
    classes are background.

    Args:
        scores: (R, C) activations.
        point_rows: (N,) the ascending row of each point.
        point_classes: (N,) its class index.
        sample_bounds: (N, 2) the half-open rows of its sample.
        action_seeds: (N, 2) the half-open rows around it that must be action.
        is_background_seed: (R,) the rows that must be background.
        beam_width: The number of hypotheses that are kept at each row.
        min_contrast: Hypotheses with a lower mean contrast are dropped, except the best.
        margin_ratio: Width of each margin, as a fraction of a segment's length.

    Returns:
        (N, 2) the action segment that contains each point. Points of a class whose seeds touch
        share a segment.
    """
    spans = np.full((len(point_rows), 2), -1, dtype=np.int64)
    for index in range(len(point_rows)):
        if spans[index, 0] >= 0:
            continue
        start, end = sample_bounds[index, 0], sample_bounds[index, 1]
        first, stop = np.searchsorted(point_rows, start), np.searchsorted(point_rows, end)
        seeds = np.where(is_background_seed[start:end], _BACKGROUND, _UNSEEDED)
        seeds[0] = seeds[-1] = _BACKGROUND
        for other in range(first, stop):
            is_same_class = point_classes[other] == point_classes[index]
            for row in range(action_seeds[other, 0] - start, action_seeds[other, 1] - start):
                seeds[row] = max(seeds[row], _ACTION if is_same_class else _BACKGROUND)

        prefix_sums = np.zeros((2, end - start + 1))
        for row in range(end - start):
            score = scores[start + row, point_classes[index]]
            prefix_sums[_BACKGROUND, row + 1] = prefix_sums[_BACKGROUND, row] + 1 - score
            prefix_sums[_ACTION, row + 1] = prefix_sums[_ACTION, row] + score
        edges = start + _search_edges(prefix_sums, seeds, beam_width, min_contrast, margin_ratio)
        for other in range(index, stop):
            if point_classes[other] == point_classes[index]:
                position = np.searchsorted(edges, point_rows[other], side='right')
                spans[other, 0], spans[other, 1] = edges[position - 1], edges[position]
    return spans


@njit(cache=True)
def _search_edges(
    prefix_sums: FloatArray,
    seeds: NDArray[np.int64],
    beam_width: int,
    min_contrast: float,
    margin_ratio: float,
) -> IntArray:
    """Return the (K + 1,) edges of the K alternating segments of one class in one sample."""
    length = len(seeds)
    seed_rows = np.flatnonzero(seeds != _UNSEEDED)
    changes = np.flatnonzero(seeds[seed_rows[1:]] != seeds[seed_rows[:-1]])
    # Segment k ends after `last_seeds[k]`, and not after `next_seeds[k]`.
    last_seeds = np.append(seed_rows[changes], length - 1)
    next_seeds = np.append(seed_rows[changes + 1], length)

    # A hypothesis is a node: (segment index, that segment's start, parent node, mean contrast of
    # the segments before it). One that has completed no segment is never pruned.
    nodes = [(0, 0, -1, np.inf)]
    beam = [0]
    for row in range(1, length + 1):
        candidates = [0 for _ in range(0)]  # An empty list whose type numba can infer.
        node_count = len(nodes)
        for node in beam:
            segment, start, _, mean_contrast = nodes[node]
            if row < next_seeds[segment]:
                candidates.append(node)
            if row > last_seeds[segment]:
                sums = prefix_sums[(seeds[0] + segment) % 2]
                contrast = compute_outer_inner_contrast(
                    sums, start, row, 0, length, margin_ratio, True
                )
                if segment > 0:
                    contrast = (mean_contrast * segment + contrast) / (segment + 1)
                candidates.append(len(nodes))
                nodes.append((segment + 1, row, node, contrast))
        if len(nodes) > node_count:
            order = np.argsort(np.array([-nodes[node][3] for node in candidates]), kind='mergesort')
            beam = [candidates[order[0]]]
            for rank in order[1:beam_width]:
                if nodes[candidates[rank]][3] >= min_contrast:
                    beam.append(candidates[rank])

    edges = np.empty(len(last_seeds) + 1, dtype=np.int64)
    node = beam[0]
    while node >= 0:
        segment, start, node, _ = nodes[node]
        edges[segment] = start
    return edges

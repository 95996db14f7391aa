"""The semi-Markov posterior over the boundaries of one instance per point."""

from typing import NamedTuple

import numpy as np
from numba import njit

from mmspl.structures.array_types import BoolArray, FloatArray, IntArray

from .pooling import compute_prefix_sums

# The candidate distances of a boundary from a positive span: every snippet up to 25, then
# geometric steps of 4%.
_BOUNDARY_OFFSETS = np.unique(np.r_[np.arange(25), 25 * 1.04 ** np.arange(400)].astype(np.int64))

# The columns of the per-instance statistics. Each of the first three names opens a pair.
_MEDIANS, _IQRS, _MOMENTS, _ADJACENCY = 0, 2, 4, 6
_STATISTIC_COUNT = 7


class BoundaryPosterior(NamedTuple):
    """The posterior of N instances in R snippets, with P sub-actions over all classes.

    Attributes:
        sub_action_probabilities: (R, P) the probability that a snippet lies in each sub-action.
        spans: (N, 2) the median start and end, in snippets.
        boundary_iqrs: (N, 2) their interquartile ranges.
        log_length_moments: (N, 2) the expected log length, and its expected square.
        adjacency_probabilities: (N,) the probability that the next instance starts at this end.
    """

    sub_action_probabilities: FloatArray
    spans: FloatArray
    boundary_iqrs: FloatArray
    log_length_moments: FloatArray
    adjacency_probabilities: FloatArray


def infer_boundary_posterior(
    evidence: FloatArray,
    sub_action_counts: IntArray,
    sample_bounds: IntArray,
    positive_spans: IntArray,
    is_fixed: BoolArray,
    class_indices: IntArray,
    length_log_weights: FloatArray,
    transition_weights: FloatArray,
) -> BoundaryPosterior:
    """Return the posterior over all segmentations with one instance around each positive span.

    Instances are ordered and disjoint. Each is split evenly into its class's sub-actions, and its
    log weight is the evidence of each snippet for its sub-action plus the log weight of its length.
    The forward-backward algorithm takes time linear in R.

    Args:
        evidence: (R, P) log-odds of each sub-action against background, ordered by class.
        sub_action_counts: (C,) the number of sub-actions of each class.
        sample_bounds: (B, 2) the snippet range of each sample.
        positive_spans: (N, 2) ascending, disjoint, half-open ranges that the instances contain.
        is_fixed: (N,) whether the positive span is the whole instance.
        class_indices: (N,) the class of each instance.
        length_log_weights: (C, L + 1) the log weight of each length, up to the longest sample's.
        transition_weights: (2, C, C) the weight of one class being followed by another without a
            gap, and after a gap of any one length.
    """
    prefix_sums = compute_prefix_sums(evidence)
    class_offsets = np.concatenate([[0], np.cumsum(sub_action_counts)])
    increments = np.zeros(prefix_sums.shape)
    statistics = np.zeros((len(positive_spans), _STATISTIC_COUNT))
    index_ranges = np.searchsorted(positive_spans[:, 0], sample_bounds)
    for (sample_start, sample_end), (first, stop) in zip(sample_bounds, index_ranges, strict=True):
        if first < stop:
            _run_forward_backward(
                prefix_sums,
                class_offsets,
                sample_start,
                sample_end,
                positive_spans[first:stop],
                is_fixed[first:stop],
                class_indices[first:stop],
                length_log_weights,
                transition_weights,
                increments,
                statistics[first:stop],
            )
    probabilities = compute_prefix_sums(increments)[1:-1]
    return BoundaryPosterior(
        sub_action_probabilities=probabilities.clip(0, 1, out=probabilities),
        spans=statistics[:, _MEDIANS : _MEDIANS + 2],
        boundary_iqrs=statistics[:, _IQRS : _IQRS + 2],
        log_length_moments=statistics[:, _MOMENTS : _MOMENTS + 2],
        adjacency_probabilities=statistics[:, _ADJACENCY],
    )


@njit(cache=True, nogil=True)
def _run_forward_backward(
    prefix_sums: FloatArray,
    class_offsets: IntArray,
    sample_start: int,
    sample_end: int,
    positive_spans: IntArray,
    is_fixed: BoolArray,
    class_indices: IntArray,
    length_log_weights: FloatArray,
    transition_weights: FloatArray,
    increments: FloatArray,
    statistics: FloatArray,
) -> None:
    """Infer the instances of one sample, adding to ``increments`` and filling ``statistics``."""
    count = len(positive_spans)
    # Instance i starts at one of candidates[i], and ends at one of candidates[i + 1].
    candidates = [
        _list_boundary_candidates(
            positive_spans[i - 1, 1] if i else sample_start,
            positive_spans[i, 0] if i < count else sample_end,
        )
        for i in range(count + 1)
    ]

    span_weights, forward_starts, forward_ends = [], [], []
    forward = np.ones(len(candidates[0]))
    for i, class_index in enumerate(class_indices):
        weights = _compute_span_weights(
            prefix_sums[:, class_offsets[class_index] : class_offsets[class_index + 1]],
            candidates[i],
            candidates[i + 1],
            length_log_weights[class_index],
            is_fixed[i],
        )
        end_weights = forward @ weights
        span_weights.append(weights)
        forward_starts.append(forward)
        forward_ends.append(end_weights / end_weights.sum())
        if i + 1 < count:
            transition = transition_weights[:, class_index, class_indices[i + 1]]
            forward = _propagate_across_gap(forward_ends[i], transition)

    backward = np.ones(len(candidates[count]))
    for i in range(count - 1, -1, -1):
        class_index = class_indices[i]
        joint = span_weights[i] * np.outer(forward_starts[i], backward)
        joint /= joint.sum()
        class_increments = increments[
            :, class_offsets[class_index] : class_offsets[class_index + 1]
        ]
        _accumulate_marginals(
            joint, candidates[i], candidates[i + 1], class_increments, statistics[i]
        )
        if i:
            transition = transition_weights[:, class_indices[i - 1], class_index]
            start_weights = span_weights[i] @ backward
            start_weights /= start_weights.sum()
            backward = _propagate_across_gap(start_weights[::-1].copy(), transition)[::-1].copy()
            adjacent_weight = transition[0] * (forward_ends[i - 1] @ start_weights)
            statistics[i - 1, _ADJACENCY] = adjacent_weight / (forward_ends[i - 1] @ backward)


@njit(cache=True)
def _list_boundary_candidates(first: int, last: int) -> IntArray:
    """Return ascending positions in ``[first, last]``, which are densest at both ends."""
    offsets = _BOUNDARY_OFFSETS[: np.searchsorted(_BOUNDARY_OFFSETS, last - first, side='right')]
    return np.unique(np.concatenate((first + offsets, last - offsets)))


@njit(cache=True)
def _propagate_across_gap(weights: FloatArray, transition: FloatArray) -> FloatArray:
    """Return the message at the next instance's boundary, which is at or after this one's."""
    propagated = np.empty(len(weights))
    earlier_sum = 0.0
    for i, weight in enumerate(weights):
        propagated[i] = weight * transition[0] + earlier_sum * transition[1] + 1e-100
        earlier_sum += weight
    return propagated


@njit(cache=True, inline='always')
def _compute_sub_action_end(start: int, length: int, index: int, count: int) -> int:
    """Return the end of part ``index`` of ``count`` equal parts, rounded to the nearest snippet."""
    return start + (2 * length * (index + 1) + count) // (2 * count)


@njit(cache=True, fastmath=True)
def _compute_span_weights(
    prefix_sums: FloatArray,
    starts: IntArray,
    ends: IntArray,
    length_log_weights: FloatArray,
    is_fixed: bool,
) -> FloatArray:
    """Return the (starts, ends) weight of each candidate span, scaled to a maximum of 1."""
    scores = np.zeros((len(starts), len(ends)))
    if is_fixed:
        scores[-1, 0] = 1
        return scores
    for start_index, start in enumerate(starts):
        for end_index, end in enumerate(ends):
            score, part_start = length_log_weights[end - start], start
            for part in range(prefix_sums.shape[1]):
                part_end = _compute_sub_action_end(start, end - start, part, prefix_sums.shape[1])
                score += prefix_sums[part_end, part] - prefix_sums[part_start, part]
                part_start = part_end
            scores[start_index, end_index] = score
    return np.exp(np.maximum(scores - scores.max(), -200))


@njit(cache=True)
def _accumulate_marginals(
    joint: FloatArray,
    starts: IntArray,
    ends: IntArray,
    increments: FloatArray,
    statistics: FloatArray,
) -> None:
    """Reduce one instance's (starts, ends) joint posterior.

    The differences of its sub-action probabilities are added to ``increments``, and its medians,
    interquartile ranges and moments are written to ``statistics``.
    """
    for start_index, start in enumerate(starts):
        for end_index, end in enumerate(ends):
            probability, part_start = joint[start_index, end_index], start
            if probability > 1e-7:
                log_length = np.log(end - start)
                statistics[_MOMENTS] += probability * log_length
                statistics[_MOMENTS + 1] += probability * log_length**2
                for part in range(increments.shape[1]):
                    part_end = _compute_sub_action_end(
                        start, end - start, part, increments.shape[1]
                    )
                    increments[part_start, part] += probability
                    increments[part_end, part] -= probability
                    part_start = part_end
    for side, (positions, marginal) in enumerate(((starts, joint.sum(1)), (ends, joint.sum(0)))):
        mid_cdf = np.cumsum(marginal) - marginal / 2
        quartiles = np.interp(np.array([0.25, 0.5, 0.75]), mid_cdf, positions.astype(np.float64))
        statistics[_MEDIANS + side] = quartiles[1]
        statistics[_IQRS + side] = quartiles[2] - quartiles[0]

"""Sub-action prototype clustering (SPC)."""

import numpy as np
from numba import njit

from mmspl.structures.array_types import Float32Array, IntArray


@njit(cache=True, fastmath=True)
def cluster_sub_actions(
    features: Float32Array,
    lengths: IntArray,
    prototype_counts: IntArray,
    max_prototypes: int,
    gamma: float,
    iterations: int,
    temperature: float,
) -> Float32Array:
    """Cluster each proposal's snippets by feature and temporal position, with soft k-means.

    Args:
        features: (sum of lengths, D) unit-length features of the concatenated proposals.
        lengths: (P,) the number of snippets in each proposal.
        prototype_counts: (P,) its number of prototypes, from 1 to ``max_prototypes``.
        max_prototypes: The size of the result's second axis.
        gamma: Weight of the squared temporal distance; positions run from 0 to 1 in a proposal.
        iterations: The number of assignment and update steps.
        temperature: Of the softmax that assigns a snippet to the prototypes.

    Returns:
        (P, max_prototypes, D) prototypes in the order of their initial spans, padded with zeros.
    """
    width = features.shape[1]
    prototypes = np.zeros((len(lengths), max_prototypes, width), dtype=np.float32)
    offset = 0
    for proposal in range(len(lengths)):
        length, count = lengths[proposal], prototype_counts[proposal]
        snippets, centroids = features[offset : offset + length], prototypes[proposal]
        offset += length
        positions = np.zeros(count)
        assignments = np.zeros((length, count), dtype=np.float32)
        for k in range(count):
            start, end = _compute_equal_span(k, count, length)
            assignments[start:end, k] = 1
        for iteration in range(iterations + 1):
            # Update step: the weighted means of the features and positions.
            for k in range(count):
                total = assignments[:, k].sum() + np.float32(1e-30)
                centroids[k], positions[k] = 0, 0
                for i in range(length):
                    weight = assignments[i, k] / total
                    positions[k] += weight * (i + 0.5) / length
                    for channel in range(width):
                        centroids[k, channel] += weight * snippets[i, channel]
            if iteration == iterations or count == 1:
                break
            # Assignment step: a softmax over the negative distances, computed in place.
            for i in range(length):
                min_distance = 0.0
                for k in range(count):
                    squared_distance = np.float32(0)
                    for channel in range(width):
                        squared_distance += (snippets[i, channel] - centroids[k, channel]) ** 2
                    time_distance = (i + 0.5) / length - positions[k]
                    distance = np.sqrt(squared_distance + gamma * time_distance**2)
                    assignments[i, k] = distance
                    min_distance = distance if k == 0 else min(min_distance, distance)
                total = np.float32(0)
                for k in range(count):
                    assignments[i, k] = np.exp((min_distance - assignments[i, k]) / temperature)
                    total += assignments[i, k]
                for k in range(count):
                    assignments[i, k] /= total
    return prototypes


@njit(cache=True)
def select_representative_snippets(
    features: Float32Array,
    scores: Float32Array,
    lengths: IntArray,
    prototype_counts: IntArray,
    max_prototypes: int,
) -> Float32Array:
    """Split each proposal into equal spans, and select the highest-scoring snippet of each.

    Args:
        features: (sum of lengths, D) features of the concatenated proposals.
        scores: (sum of lengths,) their scores.
        lengths: (P,) the number of snippets in each proposal.
        prototype_counts: (P,) its number of spans, from 1 to ``max_prototypes``.
        max_prototypes: The size of the result's second axis.

    Returns:
        (P, max_prototypes, D) features, padded with zeros.
    """
    prototypes = np.zeros((len(lengths), max_prototypes, features.shape[1]), dtype=np.float32)
    offset = 0
    for proposal in range(len(lengths)):
        for k in range(prototype_counts[proposal]):
            start, end = _compute_equal_span(k, prototype_counts[proposal], lengths[proposal])
            best_row = offset + start + np.argmax(scores[offset + start : offset + end])
            prototypes[proposal, k] = features[best_row]
        offset += lengths[proposal]
    return prototypes


@njit(cache=True, inline='always')
def _compute_equal_span(index: int, count: int, length: int) -> tuple[int, int]:
    """Return span ``index`` of ``count`` in ``length`` snippets; they overlap if too many."""
    start = index * length // count
    return start, max(start + 1, (index + 1) * length // count)

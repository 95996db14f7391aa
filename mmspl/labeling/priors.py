"""The initialization of EM, and the priors on instance lengths and on the gaps between them."""

import numpy as np

from mmspl.ops.boundaries import BoundaryPosterior
from mmspl.ops.pooling import compute_prefix_sums
from mmspl.structures.array_types import Float32Array, FloatArray

from .config import LabelerConfig
from .shard_points import ShardPoints


def initialize_posterior(
    points: ShardPoints, scores: Float32Array, config: LabelerConfig
) -> BoundaryPosterior:
    """Return initial instances, sized by the spacing of the points or by the decay of the scores.

    Args:
        points: In temporal order, with disjoint positive spans.
        scores: (R, C) standardized held-out scores.
        config: The labeler's hyperparameters.
    """
    positive_spans = points.positive_spans
    starts, ends = positive_spans.T
    sample_starts, sample_ends = points.point_bounds.T
    previous_ends, next_starts = np.r_[-1, ends[:-1]], np.r_[starts[1:], points.length]
    # The distance to the midpoint between neighboring points, or else to the sample's edge.
    left = np.where(
        previous_ends > sample_starts, (starts - previous_ends) / 2, starts - sample_starts
    )
    right = np.where(next_starts < sample_ends, (next_starts - ends) / 2, sample_ends - ends)
    extents = config.initial_extent_fraction * np.stack([left, right], axis=1)

    # The decay radius caps the extents of a class only if it is below their mean.
    radii = _estimate_decay_radii(points, scores)
    radii[points.compute_class_means(extents.mean(1)) < radii] = np.inf
    extents = np.floor(np.minimum(extents, radii[points.labels, None]))
    extents[points.is_segment] = 0

    spans = positive_spans + extents * [-1, 1]
    log_lengths = np.log(np.diff(spans))
    return BoundaryPosterior(
        sub_action_probabilities=points.count_class_coverage(spans).astype(np.float64),
        spans=spans,
        boundary_iqrs=np.zeros_like(spans),
        log_length_moments=np.hstack([log_lengths, log_lengths**2]),
        adjacency_probabilities=np.full(points.point_count, 0.5),
    )


def _estimate_decay_radii(points: ShardPoints, scores: Float32Array) -> FloatArray:
    """Return the (C,) distance from the points at which each score halves, or else infinity.

    The scores are averaged over bands at distances ``[r, 2r)`` on both sides, for r = 1, 2, 4, ...
    A drop counts only if it also exceeds two standard errors.
    """
    prefix_sums = compute_prefix_sums(scores)
    peaks = points.compute_class_means(scores[points.snippets, points.labels])
    min_drops = 2 / points.class_counts.clip(min=1) ** 0.5
    edge_signs = [-1, 1, -1, 1]
    radii = np.full(points.num_classes, np.inf)
    for radius in 2 ** np.arange(int(np.log2(points.max_sample_length))):
        edges = np.add.outer(points.snippets, [1 - 2 * radius, 1 - radius, radius, 2 * radius])
        edges = edges.clip(points.point_bounds[:, :1], points.point_bounds[:, 1:])
        widths = points.compute_class_means(edges @ edge_signs)
        sums = points.compute_class_means(prefix_sums[edges, points.labels[:, None]] @ edge_signs)
        means = np.where(widths > radius / 2, sums / widths.clip(min=0.5), peaks)
        has_decayed = peaks - means > np.maximum(peaks / 2, min_drops)
        radii[has_decayed & np.isinf(radii)] = 2 * radius
        peaks = np.maximum(peaks, means)
    return radii


def estimate_length_prior(
    points: ShardPoints, posterior: BoundaryPosterior, config: LabelerConfig
) -> FloatArray:
    """Return the (C, L + 1) unnormalized log of p(length) * p(point's position | length).

    The log length follows Student's t with four degrees of freedom, whose heavy tails let strong
    evidence prevail. The point is uniform in its instance. L is the longest sample's length.

    Args:
        points: The N points.
        posterior: The current posterior of their instances.
        config: The labeler's hyperparameters.
    """
    means, mean_squares = map(points.compute_class_means, posterior.log_length_moments.T)
    prior_scatter = config.log_length_prior_count * config.log_length_prior_std**2
    scatter = points.class_counts * (mean_squares - means**2).clip(min=0) + prior_scatter
    variances = scatter / (points.class_counts + config.log_length_prior_count)
    log_lengths = np.log(np.arange(points.max_sample_length + 1).clip(min=1))
    log_densities = -2.5 * np.log1p((log_lengths - means[:, None]) ** 2 / (4 * variances[:, None]))
    # One factor 1 / length is the Jacobian of the logarithm; the other is the point's position.
    return log_densities - 2 * log_lengths


def estimate_gap_prior(
    points: ShardPoints, posterior: BoundaryPosterior, config: LabelerConfig
) -> tuple[FloatArray, float]:
    """Estimate how often consecutive instances are adjacent, and how long the other gaps are.

    Args:
        points: The N points, in temporal order.
        posterior: The current posterior of their instances.
        config: The labeler's hyperparameters.

    Returns:
        The (2, C, C) ``transition_weights`` of ``infer_boundary_posterior``, and the mean length of
        a non-empty gap in snippets.
    """
    has_successor, class_pairs = points.find_transitions()
    adjacent_counts, pair_counts = np.zeros((2, points.num_classes, points.num_classes))
    np.add.at(adjacent_counts, class_pairs, posterior.adjacency_probabilities[:-1][has_successor])
    np.add.at(pair_counts, class_pairs, 1)
    gap_count = pair_counts.sum() - adjacent_counts.sum() + 2 * len(points.sample_bounds)
    background_length = points.length - posterior.sub_action_probabilities.sum()
    mean_gap = max(2.0, background_length / gap_count)

    # Each pair's rate is shrunk toward the pooled rate of all pairs of different classes.
    pooled_adjacent_count = adjacent_counts.sum() - adjacent_counts.trace()
    pooled_rate = (pooled_adjacent_count + 0.5) / (pair_counts.sum() - pair_counts.trace() + 1)
    rates = (adjacent_counts + 2 * pooled_rate) / (pair_counts + 2)
    # Most pairs are adjacent always or never, while noisy evidence gives rates in between.
    rates = 1 / (1 + (1 / rates - 1) ** 1.5)
    np.fill_diagonal(rates, config.same_class_adjacency)
    return np.stack([rates, (1 - rates) / mean_gap]), mean_gap

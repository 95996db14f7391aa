"""Inferring which classes co-occur."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mmspl.structures.array_types import BoolArray, FloatArray

from .boundary_em import BoundaryEM
from .config import LabelerConfig
from .cross_fitting import CrossFitter
from .shard_points import ShardPoints


class _Coverage(NamedTuple):
    """How the instances of one class, the *outer* class, cover the points of all C classes.

    Attributes:
        covered_counts: (C,) the number of points inside the instances.
        uncovered_counts: (C,) the number of points outside them.
        later_fractions: (C,) the fraction of the covered points that follow their instance's point.
        covered_log_odds: (C,) the mean log-odds of the outer class at the covered points.
        uncovered_log_odds: (C,) the sum of its log-odds at the other points.
    """

    covered_counts: FloatArray
    uncovered_counts: FloatArray
    later_fractions: FloatArray
    covered_log_odds: FloatArray
    uncovered_log_odds: FloatArray


def infer_cooccurrence(
    fitter: CrossFitter, points: ShardPoints, config: LabelerConfig
) -> BoolArray:
    """Return the symmetric (C, C) mask of the classes whose instances nest or cross.

    Overlapping annotations show co-occurrence directly. Classes whose points often alternate are
    tested by labeling each with only its own points, and checking which points it then covers.

    Args:
        fitter: The cross-fitted classifiers of the shard.
        points: The annotations.
        config: The labeler's hyperparameters.
    """
    is_inside = points.count_class_coverage(points.positive_spans).clip(max=1)[points.snippets]
    min_overlaps = np.maximum(1, config.min_cooccurrence_fraction * points.class_counts)
    cooccurrence = _sum_by_class(points, is_inside) > min_overlaps

    points = points.select_points(points.find_disjoint_points())
    min_counts = np.maximum(
        config.min_cooccurrence_points, config.min_cooccurrence_fraction * points.class_counts
    )
    _, class_pairs = points.find_transitions()
    transitions = np.zeros(cooccurrence.shape)
    np.add.at(transitions, class_pairs, 1)
    np.fill_diagonal(transitions, 0)
    has_both_orders = np.minimum(transitions, transitions.T) > 0
    is_candidate = has_both_orders & (transitions + transitions.T >= min_counts)
    if is_candidate.any():
        joint_em = _run_uncalibrated_em(fitter, points, config)
        for class_index in np.flatnonzero(is_candidate.any(1)).tolist():
            is_contained = _find_contained_classes(joint_em, class_index, min_counts)
            cooccurrence[class_index] |= is_candidate[class_index] & is_contained
    np.fill_diagonal(cooccurrence, False)
    return cooccurrence | cooccurrence.T


def fit_single_class(
    fitter: CrossFitter, points: ShardPoints, class_index: int, config: LabelerConfig
) -> BoundaryEM:
    """Return the result of a short EM run that ignores the points of all other classes.

    Args:
        fitter: The cross-fitted classifiers of the shard.
        points: The annotations of all classes.
        class_index: The class to label, which has index 0 in the result.
        config: The labeler's hyperparameters.
    """
    points = points.select_classes(np.array([class_index]))
    points = points.select_points(points.find_disjoint_points())
    return _run_uncalibrated_em(fitter, points, config)


def _run_uncalibrated_em(
    fitter: CrossFitter, points: ShardPoints, config: LabelerConfig
) -> BoundaryEM:
    """Run a short EM without length calibration, which presumes that the groups are known."""
    em = BoundaryEM(fitter, points, replace(config, max_length_offset=0))
    return em.run_iterations(config.cooccurrence_iterations)


def _find_contained_classes(
    joint_em: BoundaryEM, outer_class: int, min_counts: FloatArray
) -> BoolArray:
    """Return the (C,) mask of the classes that occur within the instances of ``outer_class``.

    Labeled by itself, a class covers the points of the classes that it contains, but also those of
    similar adjacent classes. An adjacent class differs in that it stays on one side of the outer
    class's points, or takes none of its time in ``joint_em``, where all classes are exclusive.
    """
    points = joint_em.points
    single_em = fit_single_class(joint_em.fitter, points, outer_class, joint_em.config)
    coverage = _measure_coverage(single_em, points)
    covered_counts, point_counts = coverage.covered_counts, points.class_counts
    outer_log_odds = coverage.covered_log_odds[outer_class]
    similarities = coverage.covered_log_odds / max(outer_log_odds, 1e-3)
    is_two_sided = (covered_counts >= min_counts) & (np.abs(coverage.later_fractions - 0.5) < 0.3)

    # The fraction of the outer class's time that each class has in `joint_em`. The remainder has
    # become background.
    probabilities = single_em.class_probabilities[:, 0]
    time_fractions = probabilities @ joint_em.class_probabilities / probabilities.sum()

    is_much_shorter = single_em.mean_lengths[0] > 3 * joint_em.mean_lengths
    can_nest = is_much_shorter & (time_fractions[outer_class] < 0.6)
    is_nested = (
        can_nest & is_two_sided & (covered_counts > 0.7 * point_counts) & (similarities > 0.5)
    )
    if is_nested.any():  # A class that contains one class needs less evidence for the others.
        is_nested = can_nest & (covered_counts > 0.5 * point_counts) & (similarities > 0)

    # With discriminative features, a class crosses the outer class if it resembles that class
    # only during that class's instances.
    is_distinct = (coverage.uncovered_counts >= min_counts) & (coverage.uncovered_log_odds < 0)
    has_lost_time = time_fractions.sum() < 0.85
    is_crossing = (outer_log_odds > 2.5) & (similarities > 0.75) & (is_distinct | has_lost_time)
    return is_two_sided & (is_nested | is_crossing)


def _measure_coverage(single_em: BoundaryEM, points: ShardPoints) -> _Coverage:
    """Return how the instances of the one class of ``single_em`` cover ``points``."""
    instance_starts = single_em.posterior.spans[:, 0]
    instance_indices = np.searchsorted(instance_starts, points.snippets + 0.5).clip(min=1) - 1
    is_later = points.snippets > single_em.points.snippets[instance_indices]
    log_odds = single_em.held_out_log_odds[points.snippets, 0]
    statistics = np.column_stack([np.ones(points.point_count), is_later, log_odds])
    is_covered = single_em.class_probabilities[points.snippets] > 0.5
    covered_counts, later_counts, covered_sums = _sum_by_class(points, statistics * is_covered)
    uncovered_counts, _, uncovered_sums = _sum_by_class(points, statistics * ~is_covered)
    return _Coverage(
        covered_counts=covered_counts,
        uncovered_counts=uncovered_counts,
        later_fractions=later_counts / covered_counts.clip(min=1),
        covered_log_odds=covered_sums / covered_counts.clip(min=1),
        uncovered_log_odds=uncovered_sums,
    )


def _sum_by_class(points: ShardPoints, values: np.ndarray) -> FloatArray:
    """Return the (K, C) sums of (N, K) values over each class's points."""
    return values.T @ np.eye(points.num_classes)[points.labels]

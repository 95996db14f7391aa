"""Labeling one shard: as many training samples as fit in memory at once."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mmspl.ops.pooling import sum_over_spans
from mmspl.structures.array_types import BoolArray, Float32Array, FloatArray, IntArray

from .boundary_em import BoundaryEM
from .config import LabelerConfig
from .cooccurrence import fit_single_class, infer_cooccurrence
from .cross_fitting import CrossFitter
from .instance_mining import HeldOutDetections
from .lag import estimate_lag, remove_lag
from .pseudo_labels import (
    CLASS_STATISTIC_COUNT,
    MINED,
    UNCERTAIN,
    ActionInstances,
    assign_exclusive_groups,
)
from .shard_points import ShardPoints


class ShardLabels(NamedTuple):
    """The pseudo labels of one shard.

    Attributes:
        instances: The instances, in the shard's snippets.
        cooccurrence: (C, C) whether two classes co-occur, as configured or inferred.
        class_statistics: (C, 5) as in ``PseudoLabels``.
        lag_seconds: The annotation lag that was removed.
    """

    instances: ActionInstances
    cooccurrence: BoolArray
    class_statistics: FloatArray
    lag_seconds: float


class _GroupFit(NamedTuple):
    """One EM run on an exclusive group.

    Attributes:
        points: The annotated points, followed by any mined ones.
        fitted_indices: The indices of the disjoint points among them, on which EM ran.
        em: The finished run.
        detections: Its K held-out detections.
        miss_probabilities: (K,) the probability that each is an instance without a point.
    """

    points: ShardPoints
    fitted_indices: IntArray
    em: BoundaryEM
    detections: HeldOutDetections
    miss_probabilities: FloatArray


def label_shard(
    features: Float32Array,
    points: ShardPoints,
    stride: float,
    cooccurrence: BoolArray | None,
    is_partially_annotated: bool,
    config: LabelerConfig,
) -> ShardLabels:
    """Return the pseudo labels of a shard, after removing lag and grouping the classes.

    Args:
        features: (R, D) standardized features.
        points: The annotations. Every sample and every class must have a point.
        stride: Seconds per snippet.
        cooccurrence: (C, C) whether two classes co-occur, or None to infer it.
        is_partially_annotated: Whether instances were left unannotated on purpose.
        config: The labeler's hyperparameters.
    """
    fitter = CrossFitter(features, points, config)
    lag = estimate_lag(fitter, points, stride, config) if config.find_late else 0
    corrected_points = remove_lag(fitter, points, lag)
    if cooccurrence is None:
        cooccurrence = infer_cooccurrence(fitter, corrected_points, config)
    lengths = np.zeros(points.num_classes)
    for class_index in np.flatnonzero(cooccurrence.any(1)).tolist():
        single_em = fit_single_class(fitter, corrected_points, class_index, config)
        lengths[class_index] = single_em.mean_lengths[0]
    groups = assign_exclusive_groups(cooccurrence, lengths)

    class_statistics = np.zeros((points.num_classes, CLASS_STATISTIC_COUNT))
    group_instances = []
    for group in np.unique(groups):
        class_indices = np.flatnonzero(groups == group)
        group_points = corrected_points.select_classes(class_indices)
        fit = _fit_with_mining(fitter, group_points, is_partially_annotated, config)
        class_statistics[class_indices] = fit.detections.compute_class_statistics()
        annotated_snippets = points.select_classes(class_indices).snippets
        for instances in (
            _build_labeled_instances(fit, annotated_snippets),
            _build_uncertain_instances(fit, is_partially_annotated),
        ):
            shard_classes = class_indices[instances.class_indices]
            group_instances.append(replace(instances, class_indices=shard_classes))
    instances = ActionInstances.concatenate(group_instances)
    return ShardLabels(instances, cooccurrence, class_statistics, lag * stride)


def _fit_with_mining(
    fitter: CrossFitter, points: ShardPoints, is_partially_annotated: bool, config: LabelerConfig
) -> _GroupFit:
    """Run EM on one exclusive group, and repeat it up to twice with points at mined instances."""
    fit = _fit_group(fitter, points, is_partially_annotated, config)
    for _ in range(2 if config.find_missed else 0):
        detections = fit.detections
        is_mined = (fit.miss_probabilities > 0.5) | detections.is_absorbed
        if not is_mined.any():
            break
        centers = detections.spans[is_mined].sum(1) // 2
        extended_points = points.add_mined_points(centers, detections.class_indices[is_mined])
        fit = _fit_group(fitter, extended_points, is_partially_annotated, config)
    return fit


def _fit_group(
    fitter: CrossFitter, points: ShardPoints, is_partially_annotated: bool, config: LabelerConfig
) -> _GroupFit:
    """Run EM on one exclusive group, and estimate which instances have no point."""
    fitted_indices = points.find_disjoint_points()
    em = BoundaryEM(fitter, points.select_points(fitted_indices), config)
    em.run_iterations(config.em_iterations, config.phases)
    detections = HeldOutDetections(em)
    miss_probabilities, miss_rate = detections.estimate_missed_instances()
    has_misses = is_partially_annotated or miss_rate >= config.min_miss_rate
    if not (config.find_missed and has_misses):
        miss_probabilities[:] = 0
    return _GroupFit(points, fitted_indices, em, detections, miss_probabilities)


def _build_labeled_instances(fit: _GroupFit, annotated_snippets: IntArray) -> ActionInstances:
    """Return one instance per point; ``annotated_snippets`` are the points before lag removal."""
    points, posterior = fit.points, fit.em.posterior
    # A point that overlaps another of its group keeps only its positive span.
    positive_spans = points.positive_spans
    spans, boundary_iqrs = positive_spans.astype(np.float64), np.zeros(positive_spans.shape)
    spans[fit.fitted_indices] = posterior.spans
    boundary_iqrs[fit.fitted_indices] = posterior.boundary_iqrs
    spans[points.is_segment] = positive_spans[points.is_segment]
    boundary_iqrs[points.is_segment] = 0

    point_snippets = np.full(points.point_count, MINED)
    point_snippets[~points.is_mined] = annotated_snippets
    rounded_spans = np.rint(spans).astype(np.int64)
    return replace(
        ActionInstances.from_spans(spans, points.labels, point_snippets),
        boundary_iqrs=boundary_iqrs,
        log_odds_margins=_compute_margins(fit.em.held_out_log_odds, rounded_spans, points.labels),
    )


def _build_uncertain_instances(fit: _GroupFit, is_partially_annotated: bool) -> ActionInstances:
    """Return the held-out detections that may be instances, and so are unreliable background."""
    detections, probabilities = fit.detections, fit.miss_probabilities
    if is_partially_annotated:
        probabilities = np.maximum(probabilities, detections.is_unlabeled)
    instances = ActionInstances.from_spans(detections.spans, detections.class_indices, UNCERTAIN)
    return replace(instances, probabilities=probabilities)[probabilities > 0]


def _compute_margins(
    log_odds: Float32Array, spans: IntArray, class_indices: IntArray
) -> FloatArray:
    """Return each span's mean log-odds of its class, minus those of the best competing state.

    The competing states are the other columns of (R, C) ``log_odds``, and background with 0.
    """
    means = sum_over_spans(log_odds, spans) / np.diff(spans).clip(min=1)
    class_mask = np.arange(log_odds.shape[1]) == class_indices[:, None]
    return means[class_mask] - np.where(class_mask, 0, means).max(1)

"""Held-out detections, which validate the labeler and reveal instances that have no point."""

import numpy as np
from scipy.optimize import isotonic_regression

from mmspl.ops.pooling import sum_over_spans
from mmspl.ops.viterbi import decode_viterbi
from mmspl.structures.array_types import BoolArray, Float32Array, FloatArray, IntArray

from .boundary_em import BoundaryEM
from .shard_points import ShardPoints

# Among a few instances, a merged one inflates the median absolute deviation, so that is shrunk.
_DEVIATION_PSEUDO_COUNT = 3


class HeldOutDetections:
    """K detections, decoded from held-out log-odds without reference to the points.

    Args:
        em: A finished EM run.

    Attributes:
        spans: (K, 2) half-open snippet ranges.
        class_indices: (K,) their classes.
        scores: (K,) the sum of each detection's log-odds.
        is_matched: (K,) whether it overlaps a point or an annotated segment of its class.
        is_unlabeled: (K,) whether it overlaps no point or annotated segment, and lies mostly
            outside the pseudo labels of its class.
        is_absorbed: (K,) whether it overlaps no point or annotated segment, has about its class's
            length, and lies in a pseudo label that is far too long. It is then an unannotated
            instance that was merged with an annotated neighbor.
    """

    def __init__(self, em: BoundaryEM) -> None:
        is_annotated = ~em.points.is_mined
        self._points = points = em.points.select_points(is_annotated)
        log_odds = _add_class_priors(em.held_out_log_odds, em.class_probabilities)
        points.mask_negatives_(log_odds, np.arange(points.num_classes))
        penalties = np.full(points.num_classes, em.config.detection_penalty)
        runs = np.concatenate([
            decode_viterbi(log_odds[start:end], penalties) + np.array([start, start, 0])
            for start, end in points.sample_bounds
        ])  # fmt: skip
        self.spans: IntArray = runs[:, :2]
        self.class_indices: IntArray = runs[:, 2]
        self.scores = self._sum_values(log_odds)

        positive_coverage = points.count_class_coverage(points.positive_spans)
        self.is_matched = self._sum_values(positive_coverage) > 0
        any_class_coverage = positive_coverage.sum(1, keepdims=True)
        has_no_point = sum_over_spans(any_class_coverage, self.spans)[:, 0] == 0

        lengths = np.diff(self.spans)[:, 0]
        label_spans = em.posterior.spans[is_annotated]
        labeled_lengths = self._sum_values(points.count_class_coverage(label_spans))
        self.is_unlabeled = has_no_point & (labeled_lengths < lengths / 2)

        median_lengths, is_outlier = _find_length_outliers(points, np.diff(label_spans)[:, 0])
        outliers = points.select_points(is_outlier)
        absorbed_lengths = self._sum_values(outliers.count_class_coverage(label_spans[is_outlier]))
        min_lengths = 0.7 * np.maximum(lengths, median_lengths[self.class_indices])
        self.is_absorbed = has_no_point & (absorbed_lengths > min_lengths)

    def compute_class_statistics(self) -> FloatArray:
        """Return the (C, 5) numeric fields of each class's ``ClassFinding``, in their order."""
        points = self._points

        def sum_by_class(values: np.ndarray | None) -> np.ndarray:
            return np.bincount(self.class_indices, values, points.num_classes)

        recalled_counts = sum_by_class(self._sum_values(points.count_class_points()))
        chance_counts = (
            points.class_counts * sum_by_class(np.diff(self.spans)[:, 0]) / points.length
        )
        detection_counts, matched_counts = sum_by_class(None), sum_by_class(self.is_matched)
        return np.column_stack(
            [points.class_counts, recalled_counts, chance_counts, detection_counts, matched_counts]
        )

    def estimate_missed_instances(self) -> tuple[FloatArray, float]:
        """Estimate which detections are instances that the annotator missed.

        This is positive-unlabeled learning, assuming that misses are independent of the score.
        High-scoring detections are true positives, so the unlabeled fraction among them is the miss
        rate. Any excess of unlabeled detections at lower scores consists of false positives.

        Returns:
            The (K,) probability that each detection is a missed instance, and the miss rate.
        """
        quantiles = self._compute_score_quantiles()
        # On ties, unlabeled detections sort before matched ones.
        order = np.argsort(quantiles + self.is_matched * 1e-9, kind='stable')
        order = order[(self.is_matched | self.is_unlabeled)[order]]
        is_unlabeled = self.is_unlabeled[order]
        is_high_scoring = quantiles[order] >= 0.4
        miss_rate = is_unlabeled[is_high_scoring].sum() / (is_high_scoring.sum() + 3)
        probabilities = np.zeros(len(quantiles))
        if miss_rate:
            rates = isotonic_regression(is_unlabeled, increasing=False).x.clip(min=miss_rate)
            probabilities[order] = miss_rate / (1 - miss_rate) * (1 - rates) / rates * is_unlabeled
        return probabilities, miss_rate

    def _compute_score_quantiles(self) -> FloatArray:
        """Return the (K,) quantile of each score among its class's matched detections, or 0."""
        quantiles = np.zeros(len(self.class_indices))
        for class_index in np.unique(self.class_indices[self.is_matched]):
            class_mask = self.class_indices == class_index
            matched_scores = np.sort(self.scores[class_mask & self.is_matched])
            ranks = np.searchsorted(matched_scores, self.scores[class_mask])
            quantiles[class_mask] = ranks / len(matched_scores)
        return quantiles

    def _sum_values(self, values: np.ndarray) -> FloatArray:
        """Return the (K,) sums of (R, C) values over each detection, in its class's column."""
        sums = sum_over_spans(values, self.spans)
        return sums[np.arange(len(sums)), self.class_indices]


def _add_class_priors(log_odds: Float32Array, class_probabilities: Float32Array) -> Float32Array:
    """Return (R, C) log-odds plus half the log prior odds of each class against background."""
    priors = class_probabilities.mean(0) + 1e-12
    background_prior = max(1 - priors.sum(), priors.mean())
    return log_odds + np.log(priors / background_prior) / 2


def _find_length_outliers(points: ShardPoints, lengths: FloatArray) -> tuple[FloatArray, BoolArray]:
    """Return the (C,) median lengths, and the (N,) mask of the instances that are too long.

    These exceed both twice the median and four median absolute deviations of the log length.
    Annotated segments are never outliers.
    """
    log_lengths = np.log(lengths.clip(min=1))
    log_medians = np.zeros(points.num_classes)
    is_outlier = np.zeros(points.point_count, dtype=bool)
    for class_index in np.unique(points.labels):
        class_mask = points.labels == class_index
        log_medians[class_index] = np.median(log_lengths[class_mask])
        deviations = log_lengths[class_mask] - log_medians[class_index]
        shrinkage = len(deviations) / (len(deviations) + _DEVIATION_PSEUDO_COUNT)
        max_deviation = 4 * shrinkage * np.median(np.abs(deviations))
        is_outlier[class_mask] = deviations > max(np.log(2), max_deviation)
    return np.exp(log_medians), is_outlier & ~points.is_segment

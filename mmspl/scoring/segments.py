"""Metrics of detections against ground-truth segments."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mmspl.errors import InputError
from mmspl.ops.matching import find_closest_segments, match_segments
from mmspl.scoring.average_precision import compute_average_precision
from mmspl.scoring.comparison import Comparison, build_comparison
from mmspl.scoring.scores import Metrics, Scores
from mmspl.structures import Segments
from mmspl.structures.array_types import IntArray

DEFAULT_THRESHOLDS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7)
# The threshold ranges over which mAP is averaged, if the thresholds are the default ones.
DEFAULT_AVERAGE_RANGES = ((0.1, 0.5), (0.3, 0.7), (0.1, 0.7))
# The tIoU threshold of a true positive, for every metric except AP.
MATCH_TIOU = 0.5
# A lower tIoU counts as 0 in the mean tIoU. The bound limits the search for overlapping segments.
_MIN_NONZERO_TIOU = 1e-3


class SegmentScores(Scores[Segments]):
    """Average precision at several tIoU thresholds, and precision and recall at tIoU 0.5.

    Args:
        comparison: The detections and the ground-truth segments.
        thresholds: The tIoU thresholds of AP, each in (0, 1].
        min_score: The score threshold of every metric except AP. None includes all detections.

    Attributes:
        thresholds: The K distinct thresholds, in ascending order.
        ap: (C, K) AP of each class at each threshold, in percent.
    """

    instance_noun = 'ground-truth segment'
    class_heading = 'AP % at tIoU'
    total_heading = 'mAP'

    def __init__(
        self,
        comparison: Comparison[Segments],
        thresholds: Sequence[float] = DEFAULT_THRESHOLDS,
        min_score: float | None = None,
    ) -> None:
        self.thresholds = tuple(sorted({round(float(threshold), 6) for threshold in thresholds}))
        if not self.thresholds or not all(0 < threshold <= 1 for threshold in self.thresholds):
            raise InputError(
                f'`thresholds` must be tIoU values in (0, 1], not {list(self.thresholds)}.',
                code='invalid_value',
                option='thresholds',
            )
        # One pass matches at the thresholds of AP and, in the last row, at MATCH_TIOU.
        all_thresholds = np.array([*self.thresholds, MATCH_TIOU])
        is_matched = match_segments(*comparison.build_matching_inputs(), all_thresholds) >= 0
        super().__init__(comparison, is_matched[-1], min_score)
        self.reported_classes = self.reported_classes[self.gt_counts[self.reported_classes] > 0]
        label_ids = comparison.detections.label_ids
        self.ap = compute_average_precision(label_ids, is_matched[:-1], self.gt_counts)

    def compute_metrics(self, class_indices: IntArray) -> Metrics:
        """Return the instance count (``true``) and the mAP of ``class_indices`` by threshold."""
        gt_count = int(self.gt_counts[class_indices].sum())
        return {'true': gt_count, **self._compute_mean_ap(class_indices)}

    def summary(self) -> dict[str, float]:
        """Return mAP in percent at each threshold (``mAP@0.1``), then its averages.

        The last entry is the average over all thresholds, such as ``mAP@0.1:0.7``.
        """
        mean_ap = self._compute_mean_ap(self.reported_classes)
        return {f'mAP@{key}': value for key, value in mean_ap.items()}

    def table(self) -> str:
        """Return all metrics and the notes as text."""
        metrics = self.at_cut(self.min_score)
        text = ', '.join(f'{key.replace("_", " ")} {value:.1f}' for key, value in metrics.items())
        return self._format_tables([], f'at tIoU {MATCH_TIOU}: {text}.')

    def to_dict(self) -> dict[str, Any]:
        """Return all metrics as JSON-serializable values."""
        at_min_score = None if self.min_score is None else self.at_cut(self.min_score)
        return super().to_dict() | {'at_min_score': at_min_score}

    def at_cut(self, min_score: float | None = None) -> dict[str, float]:
        """Compute micro-averaged metrics at a score threshold and tIoU 0.5.

        Args:
            min_score: The score threshold. None includes all detections.

        Returns:
            ``precision``, ``recall`` and ``F1`` in percent; and ``false_alarms_per_hour`` if the
            duration of every video is known.
        """
        detection_count = self.comparison.count_detections(min_score)
        gt_count = len(self.comparison.ground_truth)
        match_count = int(self.is_true_positive[:detection_count].sum())
        metrics = {
            'precision': 100 * match_count / max(detection_count, 1),
            'recall': 100 * match_count / gt_count,
            'F1': 200 * match_count / (detection_count + gt_count),
        }
        if hours := self.comparison.compute_scored_hours():
            metrics['false_alarms_per_hour'] = (detection_count - match_count) / hours
        return metrics

    def _compute_mean_ap(self, class_indices: IntArray) -> dict[str, float]:
        """Return mAP at each threshold (key ``0.1``), then over each range (key ``0.1:0.7``)."""
        thresholds = self.thresholds
        mean_ap = self.ap[class_indices].mean(axis=0)
        values = {
            f'{threshold:g}': float(value)
            for threshold, value in zip(thresholds, mean_ap, strict=True)
        }
        for low, high in _get_average_ranges(thresholds):
            in_range = slice(thresholds.index(low), thresholds.index(high) + 1)
            values[f'{low:g}:{high:g}'] = float(mean_ap[in_range].mean())
        return values


def _get_average_ranges(thresholds: tuple[float, ...]) -> Sequence[tuple[float, float]]:
    if thresholds == DEFAULT_THRESHOLDS:
        return DEFAULT_AVERAGE_RANGES
    return [(thresholds[0], thresholds[-1])] if len(thresholds) > 1 else []


def score_segments(
    detections: Segments,
    ground_truth: Segments,
    thresholds: Sequence[float] = DEFAULT_THRESHOLDS,
    reviewed: Segments | None = None,
    ignored: Segments | None = None,
    unlisted_videos: str | None = None,
) -> SegmentScores:
    """Compute segment mAP as the ActivityNet evaluator defines it.

    Args:
        detections: The detections, with times in seconds.
        ground_truth: The ground-truth segments.
        thresholds: The tIoU thresholds, each in (0, 1].
        reviewed: The only intervals to score.
        ignored: Detections that overlap one of these segments are excluded.
        unlisted_videos: ``'reviewed'`` or ``'skip'``, if ``reviewed`` omits an annotated video.

    Returns:
        The metrics, which ``summary()`` and ``table()`` present.
    """
    comparison = build_comparison(detections, ground_truth, reviewed, ignored, (), unlisted_videos)
    return SegmentScores(comparison, thresholds)


def compute_mean_tiou(pseudo_labels: Segments, ground_truth: Segments) -> float:
    """Measure how well pseudo labels match the ground truth.

    Args:
        pseudo_labels: The segments to assess. Those of videos without ground truth are skipped.
        ground_truth: The ground-truth segments.

    Returns:
        The mean over the pseudo labels of the highest tIoU with a ground-truth segment of the same
        class, in percent.
    """
    comparison = build_comparison(pseudo_labels, ground_truth)
    if not len(comparison.detections):
        raise InputError('The ground-truth videos have no pseudo label.', code='no_pseudo_labels')
    _, tious = find_closest_segments(*comparison.build_matching_inputs(), _MIN_NONZERO_TIOU)
    return 100 * float(tious.mean())

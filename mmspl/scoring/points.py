"""Metrics of detections against ground-truth points, for data without annotated boundaries."""

from typing import Any

import numpy as np

from mmspl.ops.matching import match_points
from mmspl.scoring.average_precision import compute_average_precision
from mmspl.scoring.comparison import Comparison, build_comparison
from mmspl.scoring.events import compute_groups
from mmspl.scoring.scores import Metrics, Scores, compute_ratio
from mmspl.structures import Points, Segments
from mmspl.structures.array_types import IntArray


class PointScores(Scores[Points]):
    """Coverage of ground-truth points by detections of the same class.

    For AP, a detection is a true positive if it covers a point that is not matched to a detection
    with a higher score.

    Args:
        comparison: The N detections and the M points.
        min_score: The score threshold of every metric except AP. None includes all detections.

    Attributes:
        covers_point: (N,) whether each detection covers any point, matched or not.
        covering_detections: (M,) the highest-scoring detection that covers each point, or -1.
        scored_hours: The total scored time, or None if it is unknown.
        ap: (C,) AP of each class, in percent.
        covered_counts: (C,) number of points that a detection covers.
        false_alarm_counts: (C,) number of detections that cover no point.
    """

    instance_noun = 'point'
    class_heading = 'class'
    total_heading = 'all'

    def __init__(self, comparison: Comparison[Points], min_score: float | None = None) -> None:
        detections, points = comparison.detections, comparison.ground_truth
        matched_points, self.covers_point, self.covering_detections = match_points(
            compute_groups(detections), detections.spans, compute_groups(points), points.times
        )
        super().__init__(comparison, matched_points >= 0, min_score)
        self.scored_hours = comparison.compute_scored_hours()
        self.ap = compute_average_precision(
            detections.label_ids, self.is_true_positive[None], self.gt_counts
        )[:, 0]

        class_count = len(self.class_names)
        selected_count = comparison.count_detections(min_score)
        is_covered = (self.covering_detections >= 0) & (self.covering_detections < selected_count)
        self.covered_counts = np.bincount(points.label_ids[is_covered], minlength=class_count)
        false_alarms = np.flatnonzero(~self.covers_point[:selected_count])
        self.false_alarm_counts = np.bincount(
            detections.label_ids[false_alarms], minlength=class_count
        )

    def compute_metrics(self, class_indices: IntArray) -> Metrics:
        """Return the point count, coverage, false alarms and mean AP of ``class_indices``."""
        point_count = int(self.gt_counts[class_indices].sum())
        covered_count = int(self.covered_counts[class_indices].sum())
        false_alarm_count = int(self.false_alarm_counts[class_indices].sum())
        is_partial = self.comparison.is_partially_annotated
        annotated_classes = class_indices[self.gt_counts[class_indices] > 0]
        return {
            'clicks': point_count,
            'covered': compute_ratio(100 * covered_count, point_count),
            'false_alarms': None if is_partial else false_alarm_count,
            'false_alarms_per_hour': compute_ratio(
                false_alarm_count, None if is_partial else self.scored_hours
            ),
            'AP': float(self.ap[annotated_classes].mean()) if point_count else None,
        }

    def summary(self) -> dict[str, float]:
        """Return ``click_mAP`` and ``click_recall`` in percent, and ``false_alarms_per_hour``.

        The last is omitted unless the duration of every video is known, and every action has a
        point.
        """
        metrics = self.compute_metrics(self.reported_classes)
        summary = {'click_mAP': metrics['AP'], 'click_recall': metrics['covered']}
        if metrics['false_alarms_per_hour'] is not None:
            summary['false_alarms_per_hour'] = metrics['false_alarms_per_hour']
        return summary

    def table(self) -> str:
        """Return all metrics and the notes as text."""
        notes = []
        if self.min_score is not None:
            notes.append(
                f'Coverage and false alarms use a score threshold of {self.min_score:.3g}.'
            )
        if self.scored_hours is None:
            notes.append('No rate per hour: neither file has the duration of every video.')
        return self._format_tables(notes, 'each matched to at most one point:')

    def to_dict(self) -> dict[str, Any]:
        """Return all metrics as JSON-serializable values."""
        return super().to_dict() | {'hours': self.scored_hours}


def score_clicks(
    detections: Segments,
    points: Points,
    min_score: float | None = None,
    reviewed: Segments | None = None,
    ignored: Segments | None = None,
    unlisted_videos: str | None = None,
) -> PointScores:
    """Compute point-level AP, recall and false alarms.

    Args:
        detections: The detections, with times in seconds.
        points: The ground-truth points.
        min_score: The score threshold of every metric except AP. None includes all detections.
        reviewed: The only intervals to score.
        ignored: Detections that overlap one of these segments are excluded.
        unlisted_videos: ``'reviewed'`` or ``'skip'``, if ``reviewed`` omits an annotated video.

    Returns:
        The metrics, which ``summary()`` and ``table()`` present.
    """
    comparison = build_comparison(detections, points, reviewed, ignored, (), unlisted_videos)
    return PointScores(comparison, min_score)

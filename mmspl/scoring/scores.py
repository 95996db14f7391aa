"""The base class of the metrics against segments and against points."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Generic

import numpy as np

from mmspl.formatting import TableRow, format_count, format_table
from mmspl.ops.intervals import merge_intervals
from mmspl.scoring.comparison import Comparison, EventsT
from mmspl.scoring.events import compute_groups, get_video_durations
from mmspl.structures import Segments
from mmspl.structures.array_types import BoolArray, IntArray

# Values by metric key. The keys are stored in metrics files. An undefined ratio is None.
Metrics = dict[str, Any]

# The table heading of each metric key that is not its own heading.
_HEADINGS = {
    'covered': 'covered %',
    'false_alarms': 'false alarms',
    'false_alarms_per_hour': 'per hour',
    'AP': 'AP %',
    'precision': 'precision %',
    'recall': 'recall %',
    'found_seconds': 'found s',
    'true_seconds': 'true s',
    'time_ratio': 'found / true',
}


class Scores(ABC, Generic[EventsT]):
    """The metrics of a comparison, as numbers and as text.

    Args:
        comparison: The N detections and the ground truth.
        is_true_positive: (N,) whether each detection is matched to a ground-truth instance.
        min_score: The score threshold of every metric except AP. None includes all detections.

    Attributes:
        class_names: The names of the C classes.
        gt_counts: (C,) number of ground-truth instances of each class.
        reported_classes: The indices of the classes in the AP table, in alphabetical order.
    """

    instance_noun: ClassVar[str]  # The name of one ground-truth instance in messages.
    class_heading: ClassVar[str]  # The heading of the AP table's first column.
    total_heading: ClassVar[str]  # The heading of its last row.

    def __init__(
        self, comparison: Comparison[EventsT], is_true_positive: BoolArray, min_score: float | None
    ) -> None:
        self.comparison: Comparison[EventsT] = comparison
        self.is_true_positive = is_true_positive
        self.min_score = min_score
        self.class_names = comparison.ground_truth.labels
        self.gt_counts = comparison.gt_counts
        self.reported_classes = np.argsort(self.class_names)

    @abstractmethod
    def compute_metrics(self, class_indices: IntArray) -> Metrics:
        """Return one row of the AP table, aggregated over ``class_indices``."""

    @abstractmethod
    def summary(self) -> dict[str, float]:
        """Return the overall metrics by key, as the registered metrics report them."""

    @abstractmethod
    def table(self) -> str:
        """Return all metrics and the notes as text."""

    def compute_per_class_metrics(self) -> dict[str, Metrics]:
        """Return the rows of the AP table by class name."""
        return {
            self.class_names[index]: self.compute_metrics(np.array([index]))
            for index in self.reported_classes
        }

    def build_ap_table(self) -> list[TableRow]:
        """Return a header, one row per class, and a last row for all classes."""
        named_metrics = list(self.compute_per_class_metrics().items())
        total_heading = (
            self.total_heading + ' (AP is a lower bound)' * self.comparison.is_ap_lower_bound
        )
        named_metrics.append((total_heading, self.compute_metrics(self.reported_classes)))
        return _build_table(self.class_heading, named_metrics)

    def describe_scope(self) -> str:
        """Return a sentence with the numbers of scored detections, instances and videos."""
        ground_truth = self.comparison.ground_truth
        return (
            f'Scored {format_count(len(self.comparison.detections), "detection")} against '
            f'{format_count(len(ground_truth), self.instance_noun)} '
            f'in {format_count(len(ground_truth.videos), "video")}.'
        )

    def by_class(self, min_score: float | None = None) -> dict[str, Metrics]:
        """Compute the precision and recall of each class at a score threshold.

        Args:
            min_score: The score threshold. None includes all detections.

        Returns:
            By class name: the number of detections (``found``) and of ground-truth instances
            (``true``), and ``precision`` and ``recall`` in percent. Against segments, also the
            time that each side covers (``found_seconds``, ``true_seconds``) and their
            ``time_ratio``. A ratio with a zero denominator is None.
        """
        detections, ground_truth = self.comparison.detections, self.comparison.ground_truth
        class_count = len(self.class_names)
        selected_count = self.comparison.count_detections(min_score)
        label_ids = detections.label_ids[:selected_count]
        is_true_positive = self.is_true_positive[:selected_count]
        detection_counts = np.bincount(label_ids, minlength=class_count).tolist()
        match_counts = np.bincount(label_ids[is_true_positive], minlength=class_count).tolist()

        rows: list[Metrics] = [
            {
                'found': detection_count,
                'true': gt_count,
                'precision': compute_ratio(100 * match_count, detection_count),
                'recall': compute_ratio(100 * match_count, gt_count),
            }
            for detection_count, gt_count, match_count in zip(
                detection_counts, self.gt_counts.tolist(), match_counts, strict=True
            )
        ]
        if isinstance(ground_truth, Segments):
            detected_seconds = self._compute_covered_seconds(detections, selected_count)
            gt_seconds = self._compute_covered_seconds(ground_truth, len(ground_truth))
            for index, row in enumerate(rows):
                row['found_seconds'] = detected_seconds[index]
                row['true_seconds'] = gt_seconds[index]
                row['time_ratio'] = compute_ratio(detected_seconds[index], gt_seconds[index])
        return dict(sorted(zip(self.class_names, rows, strict=True)))

    def to_dict(self) -> dict[str, Any]:
        """Return all metrics as JSON-serializable values."""
        return {
            'metrics': self.summary(),
            'per_class': self.compute_per_class_metrics(),
            'videos': len(self.comparison.ground_truth.videos),
            'detections': len(self.comparison.detections),
            'min_score': self.min_score,
            'per_class_at_min_score': self.by_class(self.min_score),
            'notes': self.comparison.notes,
            **({'is_ap_lower_bound': True} if self.comparison.is_ap_lower_bound else {}),
        }

    def _format_tables(self, extra_notes: list[str], caption: str) -> str:
        """Return the scope, the notes, the AP table and, under ``caption``, ``by_class``."""
        threshold_table = _build_table('class', list(self.by_class(self.min_score).items()))
        lines = [
            self.describe_scope(),
            *self.comparison.notes,
            *extra_notes,
            '',
            format_table(self.build_ap_table()),
            '',
            f'{describe_score_filter(self.min_score)}, {caption}',
            format_table(threshold_table),
        ]
        return '\n'.join(lines)

    def _compute_covered_seconds(self, segments: Segments, row_count: int) -> list[float]:
        """Return for each class the scored time in the union of the first ``row_count`` rows."""
        class_count = len(self.class_names)
        video_ids = segments.video_ids[:row_count]
        spans = segments.spans[:row_count].clip(0, get_video_durations(segments)[video_ids, None])
        spans = self.comparison.reviewed.remove_gaps(video_ids, spans)
        groups, spans = merge_intervals(compute_groups(segments)[:row_count], spans)
        lengths = spans[:, 1] - spans[:, 0]
        return np.bincount(groups % class_count, lengths, class_count).astype(float).tolist()


def describe_score_filter(min_score: float | None) -> str:
    """Return a capitalized phrase for the detections that a score threshold selects."""
    return 'All detections' if min_score is None else f'Scores from {min_score:.3g}'


def compute_ratio(numerator: float, denominator: float | None) -> float | None:
    """Return ``numerator / denominator``, or None if that is undefined.

    Args:
        numerator: Any number.
        denominator: A number that may be zero, or None if it is unknown.
    """
    return numerator / denominator if denominator else None


def _build_table(first_heading: str, named_metrics: list[tuple[str, Metrics]]) -> list[TableRow]:
    """Return a header and one row for each (name, metrics) pair; all have the same keys."""
    _, first_metrics = named_metrics[0]
    header = [first_heading, *(_HEADINGS.get(key, key) for key in first_metrics)]
    return [header, *([name, *metrics.values()] for name, metrics in named_metrics)]

"""The metrics of action segmentation, which compare labels frame by frame."""

from typing import Any

import numpy as np
from rapidfuzz.distance import Levenshtein

from mmspl.errors import InputError
from mmspl.formatting import TableRow, format_table
from mmspl.ops.intervals import compute_union, merge_intervals
from mmspl.scoring.comparison import Comparison, build_comparison
from mmspl.scoring.frames import BACKGROUND, FrameAxis, LabelRuns, intersect_runs, rasterize_spans
from mmspl.scoring.scores import Metrics, compute_ratio, describe_score_filter
from mmspl.structures import Segments
from mmspl.structures.array_types import FloatArray, IntArray

# Fine enough to stand for continuous time.
DEFAULT_FRAME_RATE = 1000.0
MAX_FRAME_RATE = 1e6
# The tIoU thresholds of the segmental F1 score, in percent.
F1_THRESHOLDS = (10, 25, 50)
# The one label that MS-TCN's evaluation script treats as background.
BACKGROUND_LABEL = 'background'
# Ground truth is multi-label if classes overlap in a larger fraction of the annotated time.
# Smaller overlaps are imprecise boundaries, and belong to the segment that starts later.
MAX_OVERLAP_FRACTION = 0.02

_HEADINGS = {
    'frame_precision': 'precision %',
    'frame_recall': 'recall %',
    'frame_F1': 'frame F1 %',
    'frame_AP': 'frame AP %',
}


class SegmentationScores:
    """Frame accuracy, edit score, segmental F1, and each class's frame F1 and frame AP.

    The first three follow MS-TCN's evaluation script. They give each frame the class of its
    highest-scoring detection, and are omitted if the ground truth is multi-label.

    Args:
        comparison: The detections and the ground-truth segments.
        min_score: The score threshold of every metric except frame AP. None includes all
            detections.
        frame_rate: The frames per second at which labels are compared.
        background_is_class: Count the intervals without an action as segments in the edit score
            and the segmental F1, as published results do with Breakfast's ``SIL``.

    Attributes:
        notes: What was excluded or omitted, and why.

    Raises:
        InputError: If the ground truth consists of points or has no frame, or
            ``background_is_class`` is set and a video's duration is unknown.
    """

    def __init__(
        self,
        comparison: Comparison[Segments],
        min_score: float | None = None,
        frame_rate: float = DEFAULT_FRAME_RATE,
        background_is_class: bool = False,
    ) -> None:
        if not isinstance(comparison.ground_truth, Segments):
            raise InputError(
                'Segmentation metrics require ground-truth segments, not points.',
                code='missing_boundaries',
            )
        if not 0 < frame_rate <= MAX_FRAME_RATE:
            raise InputError(
                f'`frame_rate` must be in (0, {MAX_FRAME_RATE:,.0f}], not {frame_rate}.',
                code='invalid_value',
                option='frame_rate',
            )
        self.comparison = comparison
        self.min_score = min_score
        self.frame_rate = frame_rate
        self.background_is_class = background_is_class
        self.notes = list(comparison.notes)
        self._axis = FrameAxis.from_comparison(comparison, frame_rate)
        self._selected_count = comparison.count_detections(min_score)
        self._validate_axis()
        self._class_metrics = self._compute_class_metrics()
        self._single_label_metrics = self._compute_single_label_metrics()

    def compute_per_class_metrics(self) -> dict[str, Metrics]:
        """Return each class's metrics in percent, by name in alphabetical order.

        The keys are ``frame_precision``, ``frame_recall``, ``frame_F1`` and ``frame_AP``. An
        undefined value is None.
        """
        return {name: dict(metrics) for name, metrics in sorted(self._class_metrics.items())}

    def summary(self) -> dict[str, float]:
        """Return the defined overall metrics in percent.

        The keys are ``frame_accuracy``, ``edit``, ``F1@10``, ``F1@25`` and ``F1@50``; then
        ``frame_F1`` and ``frame_mAP``, the means over the classes with ground truth.
        """
        rows = [row for row in self._class_metrics.values() if row['frame_recall'] is not None]
        summary = dict(self._single_label_metrics)
        summary['frame_F1'] = float(np.mean([row['frame_F1'] for row in rows]))
        if self._axis.has_durations:
            summary['frame_mAP'] = float(np.mean([row['frame_AP'] for row in rows]))
        return summary

    def table(self) -> str:
        """Return all metrics and the notes as text."""
        rows: list[TableRow] = [['class', *_HEADINGS.values()]]
        rows += [[name, *row.values()] for name, row in self.compute_per_class_metrics().items()]
        overall = ', '.join(
            f'{key.replace("_", " ")} {value:.1f}' for key, value in self.summary().items()
        )
        caption = f'{describe_score_filter(self.min_score)}, by frame: {overall}.'
        return '\n'.join([*self.notes, '', format_table(rows), '', caption])

    def to_dict(self) -> dict[str, Any]:
        """Return all metrics as JSON-serializable values."""
        return {
            'metrics': self.summary(),
            'per_class': self.compute_per_class_metrics(),
            'videos': len(self.comparison.ground_truth.videos),
            'detections': len(self.comparison.detections),
            'min_score': self.min_score,
            'frame_rate': self.frame_rate,
            'background_is_class': self.background_is_class,
            'notes': self.notes,
        }

    def _validate_axis(self) -> None:
        is_action = self._map_background(self.comparison.ground_truth.label_ids) != BACKGROUND
        if not _count_covered_frames(self._axis.gt_spans[is_action]):
            raise InputError(
                f'No ground-truth action covers a frame at `frame_rate={self.frame_rate:g}`.',
                code='no_ground_truth',
                option='frame_rate',
            )
        if self._axis.has_durations:
            return
        if self.background_is_class:
            raise InputError(
                '`background_is_class` requires the duration of every video, in the results or in '
                'the ground truth.',
                code='missing_duration',
                option='background_is_class',
            )
        self.notes.append(
            'No frame accuracy or frame AP: neither file has the duration of every video.'
        )

    def _map_background(self, label_ids: IntArray) -> IntArray:
        """Return ``label_ids`` with ``BACKGROUND`` for the class named ``BACKGROUND_LABEL``."""
        is_background = np.array(self.comparison.ground_truth.labels) == BACKGROUND_LABEL
        return np.where(is_background[label_ids], BACKGROUND, label_ids)

    def _compute_class_metrics(self) -> dict[str, Metrics]:
        """Compare each class's frames independently, so that classes may overlap."""
        axis, comparison = self._axis, self.comparison
        class_metrics = {}
        for class_index, name in enumerate(comparison.ground_truth.labels):
            if name == BACKGROUND_LABEL:
                continue
            rows = np.flatnonzero(comparison.detections.label_ids == class_index)
            spans = axis.detection_spans[rows]
            selected_spans = spans[rows < self._selected_count]
            gt_spans = axis.gt_spans[comparison.ground_truth.label_ids == class_index]
            detected_count, gt_count = map(_count_covered_frames, (selected_spans, gt_spans))
            union_count = _count_covered_frames(np.concatenate([selected_spans, gt_spans]))
            common_count = detected_count + gt_count - union_count
            average_precision = None
            if gt_count and axis.has_durations:
                average_precision = _compute_frame_ap(
                    spans, comparison.scores[rows], gt_spans, axis.video_bounds[-1]
                )
            class_metrics[name] = {
                'frame_precision': compute_ratio(100 * common_count, detected_count),
                'frame_recall': compute_ratio(100 * common_count, gt_count),
                'frame_F1': compute_ratio(200 * common_count, detected_count + gt_count),
                'frame_AP': average_precision,
            }
        return class_metrics

    def _compute_single_label_metrics(self) -> dict[str, float]:
        axis, ground_truth = self._axis, self.comparison.ground_truth
        overlap_fraction = _compute_overlap_fraction(ground_truth.label_ids, axis.gt_spans)
        if overlap_fraction > MAX_OVERLAP_FRACTION:
            self.notes.append(
                'No frame accuracy, edit score or segmental F1: the ground truth is multi-label '
                f'(classes overlap by {overlap_fraction:.0%} of the annotated time).'
            )
            return {}

        gt_order = np.lexsort((axis.gt_spans[:, 1], -axis.gt_spans[:, 0]))
        gt_labels = self._map_background(ground_truth.label_ids[gt_order])
        gt_runs = LabelRuns.from_spans(axis.gt_spans[gt_order], gt_labels, axis.video_bounds)
        selected = slice(self._selected_count)
        labels = self._map_background(self.comparison.detections.label_ids[selected])
        runs = LabelRuns.from_spans(axis.detection_spans[selected], labels, axis.video_bounds)

        metrics = {}
        if axis.has_durations:
            _, _, common_counts = intersect_runs(runs, gt_runs)
            metrics['frame_accuracy'] = float(100 * common_counts.sum() / axis.video_bounds[-1])
        metrics['edit'] = _compute_edit_score(
            runs, gt_runs, axis.video_bounds, self.background_is_class
        )
        return metrics | _compute_segmental_f1(runs, gt_runs, self.background_is_class)


def score_segmentation(
    detections: Segments,
    ground_truth: Segments,
    min_score: float | None = None,
    reviewed: Segments | None = None,
    *,
    unlisted_videos: str | None = None,
    frame_rate: float = DEFAULT_FRAME_RATE,
    background_is_class: bool = False,
) -> SegmentationScores:
    """Compute the frame-level metrics of action segmentation.

    Args:
        detections: The detections, with times in seconds.
        ground_truth: The ground-truth segments.
        min_score: The score threshold of every metric except frame AP. None includes all
            detections.
        reviewed: The intervals to score, as in ``score_segments``.
        unlisted_videos: As in ``score_segments``.
        frame_rate: The frames per second at which labels are compared.
        background_is_class: See :class:`SegmentationScores`.

    Returns:
        The metrics, which ``summary()`` and ``table()`` present.
    """
    comparison = build_comparison(detections, ground_truth, reviewed, None, (), unlisted_videos)
    return SegmentationScores(comparison, min_score, frame_rate, background_is_class)


def _count_covered_frames(spans: IntArray) -> int:
    """Return the number of frames in the union of (N, 2) frame ranges."""
    return int(np.diff(compute_union(spans.astype(np.float64))).sum())


def _compute_overlap_fraction(label_ids: IntArray, spans: IntArray) -> float:
    """Return the mean number of classes beyond the first, over the frames that have any."""
    _, class_spans = merge_intervals(label_ids, spans.astype(np.float64))
    return float(np.diff(class_spans).sum() / _count_covered_frames(spans)) - 1


def _compute_frame_ap(
    spans: IntArray, scores: FloatArray, gt_spans: IntArray, frame_count: int
) -> float:
    """Return one class's non-interpolated AP over frames, in percent.

    A frame has the score of its best detection, and ranks last without one. Frames with equal
    scores share one precision, as in scikit-learn's ``average_precision_score``.
    """
    bounds = np.union1d(np.concatenate([spans, gt_spans]), [0, frame_count])
    lengths = np.diff(bounds)
    is_positive = rasterize_spans(bounds, gt_spans, np.ones(len(gt_spans), bool), False)
    _, ranks = np.unique(-rasterize_spans(bounds, spans, scores, -np.inf), return_inverse=True)
    positive_counts = np.bincount(ranks, lengths * is_positive)
    precisions = np.cumsum(positive_counts) / np.cumsum(np.bincount(ranks, lengths))
    return float(100 * (precisions @ positive_counts) / positive_counts.sum())


def _compute_edit_score(
    runs: LabelRuns, gt_runs: LabelRuns, video_bounds: IntArray, include_background: bool
) -> float:
    """Return the normalized Levenshtein similarity of the label sequences, averaged over videos."""
    sequence_pairs = zip(
        runs.split_labels(video_bounds, include_background),
        gt_runs.split_labels(video_bounds, include_background),
        strict=True,
    )
    similarities = [Levenshtein.normalized_similarity(*pair) for pair in sequence_pairs]
    return float(100 * np.average(similarities, weights=np.diff(video_bounds) > 0))


def _compute_segmental_f1(
    runs: LabelRuns, gt_runs: LabelRuns, include_background: bool
) -> dict[str, float]:
    """Return F1 at each of ``F1_THRESHOLDS``, pooled over videos and classes.

    Unlike in mAP, a predicted run can match only the ground-truth run of its highest tIoU, and is
    a false positive if another run has matched that one.
    """
    is_included, is_gt_included = (
        (side.label_ids != BACKGROUND) | include_background for side in (runs, gt_runs)
    )
    indices, gt_indices, common_counts = intersect_runs(runs, gt_runs)
    length_sums = np.diff(runs.spans)[indices, 0] + np.diff(gt_runs.spans)[gt_indices, 0]
    tious = common_counts / (length_sums - common_counts)
    order = np.argsort(-tious, kind='stable')  # Of equal tIoUs, the earliest wins.
    best_pairs = order[np.unique(indices[order], return_index=True)[1]]
    best_pairs = best_pairs[is_included[indices[best_pairs]]]

    run_count = int(is_included.sum() + is_gt_included.sum())
    metrics = {}
    for threshold in F1_THRESHOLDS:
        matched_pairs = best_pairs[tious[best_pairs] >= threshold / 100]
        match_count = len(np.unique(gt_indices[matched_pairs]))
        metrics[f'F1@{threshold}'] = 200 * match_count / max(run_count, 1)
    return metrics

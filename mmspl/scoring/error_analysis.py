"""Classification of false positives and false negatives, and the mAP cost of each type.

The types and their costs follow TIDE (Bolya et al. 2020): the cost of a type is the mAP gained by
fixing only the errors of that type, so the costs are not additive.
"""

from enum import IntEnum

import numpy as np

from mmspl.ops.intervals import search_sorted_groups
from mmspl.ops.matching import find_closest_segments, match_points, match_segments
from mmspl.scoring.average_precision import compute_average_precision
from mmspl.scoring.comparison import Comparison
from mmspl.scoring.segments import MATCH_TIOU
from mmspl.structures import Segments
from mmspl.structures.array_types import BoolArray, FloatArray, IntArray

# A detection whose tIoU with every ground-truth segment is below this is a background error.
BACKGROUND_TIOU = 0.1
_MAX_LENGTH_BINS = 5


class DetectionOutcome(IntEnum):
    """A true positive, or a type of false positive. Reports use the lowercase names as keys."""

    CORRECT = 0
    BACKGROUND = 1
    WRONG_CLASS = 2
    POOR_BOUNDARIES = 3
    DUPLICATE = 4


class GroundTruthOutcome(IntEnum):
    """A matched segment, or a type of false negative. The first member that applies is used."""

    FOUND = 0
    PARTLY_FOUND = 1  # A detection of its class overlaps it.
    OTHER_CLASS = 2  # A detection of any class overlaps it.
    MISSED = 3


class ErrorAnalysis:
    """The outcome of every detection and every ground-truth segment at tIoU 0.5.

    Args:
        comparison: The N detections and the M ground-truth segments.

    Attributes:
        detection_outcomes: (N,) ``DetectionOutcome`` values.
        best_detections: (3, M) for each ``GroundTruthOutcome`` except ``MISSED``, the index of the
            highest-scoring detection that meets its condition for each segment; N if none does.
    """

    def __init__(self, comparison: Comparison[Segments]) -> None:
        self.comparison = comparison
        # Grouping by (video, class) compares within a class, and grouping by video across classes.
        same_class_inputs = comparison.build_matching_inputs()
        _, spans, _, gt_spans = same_class_inputs
        video_ids, gt_video_ids = comparison.detections.video_ids, comparison.ground_truth.video_ids
        any_class_inputs = video_ids, spans, gt_video_ids, gt_spans

        matches = match_segments(*same_class_inputs, np.array([MATCH_TIOU]))[0]
        same_class_gt, same_class_tious = find_closest_segments(*same_class_inputs, BACKGROUND_TIOU)
        any_class_gt, any_class_tious = find_closest_segments(*any_class_inputs, BACKGROUND_TIOU)
        rules = [  # In order of precedence.
            (matches >= 0, DetectionOutcome.CORRECT),
            (same_class_tious >= MATCH_TIOU, DetectionOutcome.DUPLICATE),
            (any_class_tious >= MATCH_TIOU, DetectionOutcome.WRONG_CLASS),
            (same_class_gt >= 0, DetectionOutcome.POOR_BOUNDARIES),
            (any_class_gt >= 0, DetectionOutcome.WRONG_CLASS),
        ]
        conditions, outcomes = zip(*rules, strict=True)
        self.detection_outcomes = np.select(
            conditions, outcomes, DetectionOutcome.BACKGROUND
        ).astype(np.uint8)
        self.best_detections = np.stack(
            [
                self._find_best_assigned(matches),
                _find_first_overlapping(*same_class_inputs),
                _find_first_overlapping(*any_class_inputs),
            ]
        )
        # The segment that each detection would match if its error were fixed.
        self._fix_targets = {
            DetectionOutcome.POOR_BOUNDARIES: same_class_gt,
            DetectionOutcome.WRONG_CLASS: any_class_gt,
        }

    def compute_map_costs(self) -> dict[str, float]:
        """Return the mAP points gained by fixing each error type, by its lowercase name.

        Fixing a type of false positive turns the best such detection on each unmatched segment
        into a true positive and removes the others. Fixing a type of false negative removes those
        segments from the ground truth.
        """
        label_ids = self.comparison.detections.label_ids
        gt_label_ids = self.comparison.ground_truth.label_ids
        gt_counts = self.comparison.gt_counts
        is_correct = self.detection_outcomes == DetectionOutcome.CORRECT
        gt_outcomes = np.select(
            list(self.best_detections < len(label_ids)),
            list(GroundTruthOutcome)[:-1],
            GroundTruthOutcome.MISSED,
        )
        is_unmatched = gt_outcomes != GroundTruthOutcome.FOUND
        baseline = _compute_mean_ap(label_ids, is_correct, gt_counts)

        costs = {}
        for error_type in list(DetectionOutcome)[1:]:
            fixed_label_ids, is_matched = self._fix_false_positives(error_type, is_unmatched)
            fixed_map = _compute_mean_ap(fixed_label_ids, is_matched, gt_counts)
            costs[error_type.name.lower()] = fixed_map - baseline
        for miss_type in list(GroundTruthOutcome)[1:]:
            remaining_label_ids = gt_label_ids[gt_outcomes != miss_type]
            remaining_counts = np.bincount(remaining_label_ids, minlength=len(gt_counts))
            fixed_map = _compute_mean_ap(label_ids, is_correct, remaining_counts)
            costs[miss_type.name.lower()] = fixed_map - baseline
        return costs

    def _fix_false_positives(
        self, error_type: DetectionOutcome, is_unmatched: BoolArray
    ) -> tuple[IntArray, BoolArray]:
        """Return the classes and the true-positive mask of the detections after a fix."""
        label_ids = self.comparison.detections.label_ids.copy()
        is_matched = self.detection_outcomes == DetectionOutcome.CORRECT
        has_error = self.detection_outcomes == error_type
        if error_type in self._fix_targets:
            targets = np.where(has_error, self._fix_targets[error_type], -1)
            candidates = self._find_best_assigned(targets)
            is_fixed = is_unmatched & (candidates < len(label_ids))
            label_ids[candidates[is_fixed]] = self.comparison.ground_truth.label_ids[is_fixed]
            is_matched[candidates[is_fixed]] = True
        is_retained = is_matched | ~has_error
        return label_ids[is_retained], is_matched[is_retained]

    def _find_best_assigned(self, gt_indices: np.ndarray) -> IntArray:
        """Return the (M,) first detection whose entry of ``gt_indices`` is each segment, or N."""
        best_detections = np.full(len(self.comparison.ground_truth), len(gt_indices))
        assigned = np.flatnonzero(gt_indices >= 0)
        np.minimum.at(best_detections, gt_indices[assigned], assigned)
        return best_detections


def compute_length_bins(comparison: Comparison[Segments]) -> tuple[list[float], IntArray]:
    """Split the ground-truth segments into up to five non-empty bins by length.

    Returns:
        The inner bin edges in seconds, which are the quintiles rounded to two significant digits;
        and the (M,) bin of each segment. A length equal to an edge belongs to the bin above it.
    """
    spans = comparison.remove_unreviewed_time(comparison.ground_truth)
    lengths = (spans[:, 1] - spans[:, 0]).round(6)
    quantiles = np.quantile(lengths, np.arange(1, _MAX_LENGTH_BINS) / _MAX_LENGTH_BINS)
    edges = sorted({float(f'{quantile:.2g}') for quantile in quantiles})
    # Keep only the lower edges of the occupied bins, except that of the first.
    occupied_bins = np.unique(np.searchsorted(edges, lengths, side='right'))
    edges = [edges[index - 1] for index in occupied_bins[1:]]
    return edges, np.searchsorted(edges, lengths, side='right')


def _find_first_overlapping(
    groups: IntArray, spans: FloatArray, gt_groups: IntArray, gt_spans: FloatArray
) -> IntArray:
    """Return the (M,) lowest index of the N spans that overlap each ground-truth span, or N."""
    # The sorted ground-truth endpoints divide time into cells; cell i starts at endpoint i.
    endpoint_groups, endpoints = gt_groups.repeat(2), gt_spans.ravel()
    order = np.lexsort((endpoints, endpoint_groups))
    keys = endpoint_groups[order], endpoints[order]
    first_cells = search_sorted_groups(*keys, groups, spans[:, 0], 'right') - 1
    last_cells = search_sorted_groups(*keys, groups, spans[:, 1], 'left') - 1

    # With the cell indices as points, point matching finds the first span that covers each cell.
    cell_spans = np.stack([first_cells, last_cells], axis=1).astype(float)
    cells = np.arange(len(endpoints), dtype=float)
    *_, first_by_cell = match_points(
        np.zeros_like(groups), cell_spans, np.zeros_like(endpoint_groups), cells
    )
    first_by_cell[first_by_cell < 0] = len(spans)

    # Take the minimum over each segment's cells. reduceat also reduces the gap between
    # consecutive ranges, so they are sorted by start, and every second result is discarded.
    gt_cell_ranges = np.argsort(order).reshape(-1, 2)
    start_order = np.argsort(gt_cell_ranges[:, 0])
    minima = np.minimum.reduceat(first_by_cell, gt_cell_ranges[start_order].ravel())[::2]
    return minima[np.argsort(start_order)]


def _compute_mean_ap(label_ids: IntArray, is_matched: BoolArray, gt_counts: IntArray) -> float:
    """Return mAP in percent over the classes with ground truth, or 100 if there is none."""
    if not gt_counts.any():
        return 100.0
    ap = compute_average_precision(label_ids, is_matched[None], gt_counts)
    return float(ap[gt_counts > 0].mean())

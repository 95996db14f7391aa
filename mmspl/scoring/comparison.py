"""Alignment of detections and ground truth to the same videos, classes and scored intervals."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

import numpy as np

from mmspl.errors import InputError
from mmspl.fileio.results import Results
from mmspl.formatting import format_count, format_names
from mmspl.ops.intervals import IntervalSet
from mmspl.scoring.events import compute_groups, get_video_durations
from mmspl.scoring.label_matching import match_labels
from mmspl.scoring.scope import resolve_scope, select_video_events
from mmspl.structures import Points, Segments
from mmspl.structures.array_types import FloatArray, IntArray

EventsT = TypeVar('EventsT', Points, Segments)


@dataclass
class Comparison(Generic[EventsT]):
    """The detections and the ground truth to score, with identical video and class lists.

    Attributes:
        detections: N detections in descending score order. Ties keep their input order.
        ground_truth: M segments or points.
        reviewed: The reviewed intervals by video. A video without any is scored in full.
        notes: What was excluded, and why.
        is_truncated: Whether low-scoring detections were dropped.
        is_partially_annotated: Whether the ground truth has only some of the actions.
    """

    detections: Segments
    ground_truth: EventsT
    reviewed: IntervalSet
    notes: list[str]
    is_truncated: bool = False
    is_partially_annotated: bool = False

    @property
    def is_ap_lower_bound(self) -> bool:
        """Whether missing detections or missing annotations lower AP."""
        return self.is_truncated or self.is_partially_annotated

    @property
    def gt_counts(self) -> IntArray:
        """The (C,) number of ground-truth instances of each class."""
        return np.bincount(self.ground_truth.label_ids, minlength=len(self.ground_truth.labels))

    @property
    def scores(self) -> FloatArray:
        """The (N,) scores of the detections, in descending order."""
        assert self.detections.scores is not None
        return self.detections.scores

    def count_detections(self, min_score: float | None) -> int:
        """Return the number of detections with a score of at least ``min_score``; all for None."""
        return len(self.scores) if min_score is None else int((self.scores >= min_score).sum())

    def remove_unreviewed_time(self, segments: Segments) -> FloatArray:
        """Return the (N, 2) spans on a time axis without the unreviewed intervals."""
        return self.reviewed.remove_gaps(segments.video_ids, segments.spans)

    def build_matching_inputs(
        self: 'Comparison[Segments]',
    ) -> tuple[IntArray, FloatArray, IntArray, FloatArray]:
        """Return the (video, class) groups and spans of the detections, then of the ground truth.

        The spans exclude unreviewed time, so that it contributes nothing to a tIoU.
        """
        return (
            compute_groups(self.detections),
            self.remove_unreviewed_time(self.detections),
            compute_groups(self.ground_truth),
            self.remove_unreviewed_time(self.ground_truth),
        )

    def compute_scored_seconds(self) -> FloatArray:
        """Return the (V,) scored time of each video, or infinity where it is unknown."""
        return np.where(
            self.reviewed.has_intervals,
            self.reviewed.compute_total_lengths(),
            get_video_durations(self.ground_truth),
        )

    def compute_scored_hours(self) -> float | None:
        """Return the total scored time, or None if it is zero or unknown for any video."""
        seconds = self.compute_scored_seconds().sum()
        return float(seconds) / 3600 if 0 < seconds < np.inf else None


def build_comparison(
    detections: Segments,
    ground_truth: EventsT,
    reviewed: Segments | None = None,
    ignored: Segments | None = None,
    skip_labels: Sequence[str] = (),
    unlisted_videos: str | None = None,
    accept_overlap: bool = False,
) -> Comparison[EventsT]:
    """Select the events to score. A ground-truth or reviewed video counts even without events.

    Args:
        detections: The detections. If they have no scores, each gets a score of 1. Results from
            ``test`` are scored on its videos and intervals.
        ground_truth: Segments or points.
        reviewed: Events outside these intervals are excluded.
        ignored: Detections that overlap one of these segments are excluded, whatever its label.
        skip_labels: Labels to exclude on both sides.
        unlisted_videos: ``'reviewed'`` or ``'skip'``, if ``reviewed`` omits an annotated video.
        accept_overlap: Also score the videos that the results mark as training videos.

    Returns:
        The remaining events, with notes on the excluded ones.

    Raises:
        InputError: If the two sides have no video in common, a label has no counterpart, or no
            ground-truth instance remains.
    """
    scope = resolve_scope(
        detections, ground_truth, reviewed, ignored, unlisted_videos, accept_overlap
    )
    reviewed_set, notes = scope.reviewed, scope.notes
    is_truncated = (
        isinstance(detections, Results) and not scope.is_test_set and detections.is_truncated
    )
    if is_truncated:
        notes.append(
            'AP is a lower bound, because the results lack the detections with low scores. '
            '"mmspl predict --min-score 0" retains them.'
        )
    ground_truth = select_video_events(ground_truth, scope.videos)
    detections, ground_truth = _align_events(detections, ground_truth, scope.video_map, skip_labels)
    if reviewed_set.has_intervals.any():
        detection_count, gt_count = len(detections), len(ground_truth)
        detections = _select_reviewed_events(detections, reviewed_set)
        ground_truth = _select_reviewed_events(ground_truth, reviewed_set)
        notes.append(
            f'Excluded {format_count(detection_count - len(detections), "detection")} and '
            f'{format_count(gt_count - len(ground_truth), "ground-truth instance")} in '
            'unreviewed or invalid time.'
        )
    if scope.ignored.has_intervals.any():
        is_ignored = scope.ignored.overlaps_spans(detections.video_ids, detections.spans)
        detections = detections.select_rows(~is_ignored)
        notes.append(f'Excluded {format_count(is_ignored.sum(), "detection")} on ignored segments.')
    if not len(ground_truth):
        raise InputError(
            'There is no ground-truth segment or point to score against.', code='no_ground_truth'
        )

    is_partial = scope.is_partially_annotated and isinstance(ground_truth, Points)
    if is_partial:
        notes.append(
            'Only some actions have a point, so false alarms are unknown, and AP and precision '
            'are lower bounds.'
        )
    comparison = Comparison(detections, ground_truth, reviewed_set, notes, is_truncated, is_partial)
    comparison.notes += _describe_empty_classes(comparison)
    return comparison


def _align_events(
    detections: Segments, ground_truth: EventsT, video_map: IntArray, skip_labels: Sequence[str]
) -> tuple[Segments, EventsT]:
    """Index both sides by the same videos and classes, and sort the detections by score."""
    class_names, class_map, gt_class_map = match_labels(detections, ground_truth, skip_labels)
    result_durations = {
        ground_truth.videos[gt_index]: detections.durations[video]
        for video, gt_index in zip(detections.videos, video_map, strict=True)
        if gt_index >= 0 and video in detections.durations
    }
    ground_truth = replace(
        ground_truth,
        labels=class_names,
        label_ids=gt_class_map[ground_truth.label_ids],
        durations=result_durations | ground_truth.durations,
        locations=(),
    )
    scores = np.ones(len(detections)) if detections.scores is None else detections.scores
    detections = Segments(
        videos=ground_truth.videos,
        labels=class_names,
        video_ids=video_map[detections.video_ids],
        label_ids=class_map[detections.label_ids],
        spans=detections.spans,
        durations=ground_truth.durations,
        scores=scores,
    )
    rows = np.flatnonzero((detections.video_ids >= 0) & (detections.label_ids >= 0))
    rows = rows[np.argsort(-scores[rows], kind='stable')]
    return detections.select_rows(rows), ground_truth.select_rows(ground_truth.label_ids >= 0)


def _select_reviewed_events(events: EventsT, reviewed: IntervalSet) -> EventsT:
    """Return the events that intersect a reviewed interval, or whose video has none."""
    if isinstance(events, Points):
        is_reviewed = reviewed.contains_times(events.video_ids, events.times)
    else:
        is_reviewed = reviewed.overlaps_spans(events.video_ids, events.spans)
    return events.select_rows(is_reviewed | ~reviewed.has_intervals[events.video_ids])


def _describe_empty_classes(comparison: Comparison[EventsT]) -> list[str]:
    """Return notes on the classes without ground truth, and on those without detections."""
    class_names = np.array(comparison.ground_truth.labels, dtype=object)
    has_ground_truth = comparison.gt_counts > 0
    has_detections = np.bincount(comparison.detections.label_ids, minlength=len(class_names)) > 0
    notes = []
    if names := class_names[~has_ground_truth].tolist():
        notes.append(f'Classes without ground truth, excluded from mAP: {format_names(names, 3)}.')
    if names := class_names[has_ground_truth & ~has_detections].tolist():
        notes.append(f'Classes without detections, with an AP of 0: {format_names(names, 3)}.')
    return notes

"""Assignment of matched events to the records of their videos."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from mmspl.errors import ValidationReport
from mmspl.formatting import format_count
from mmspl.ops.intervals import compute_union, find_overlapping
from mmspl.structures import ALL_CLASSES, PointAnnotations, Points
from mmspl.structures.array_types import FloatArray

from .annotation_matching import MatchedAnnotations, MatchedEvents, iter_negative_groups
from .config import AnnotationConfig
from .video_record import VideoRecord


def assign_annotations(
    videos: Sequence[VideoRecord],
    annotations: MatchedAnnotations,
    background_names: Collection[str],
    config: AnnotationConfig,
    report: ValidationReport,
) -> None:
    """Set the annotation fields of each video.

    Args:
        videos: Measured videos, which are modified in place.
        annotations: The events to assign.
        background_names: The videos that are declared to contain no action.
        config: The dataset's annotation settings.
        report: Receives a note on unused negatives.
    """
    for video in videos:
        video.reviewed = _merge_video_intervals(annotations.reviewed, video.name)
        video.ignored = _merge_video_intervals(annotations.ignored, video.name)
        if annotations.points:
            _assign_points(video, annotations.points)
        if annotations.segments:
            _assign_segments(video, annotations.segments, config.drops_late_events)

    if annotations.points and annotations.negatives:
        negatives, points = annotations.negatives, annotations.points
        if config.test_mode:
            dropped_count = sum(len(negatives.get_rows(video.name)) for video in videos)
            reason = 'that only training would use'
        else:
            dropped_count = sum(_assign_negatives(video, negatives, points) for video in videos)
            reason = 'in the same snippet as a point'
        if dropped_count:
            report.notes.append(f'Dropped {format_count(dropped_count, "negative")} {reason}.')

    if config.some_clicks:
        # Unannotated time is then not background, so a background video needs a negative.
        for video in videos:
            if video.name in background_names:
                video.point_annotations = replace(
                    video.point_annotations,
                    negative_spans=np.array([[0, video.length]], np.int64),
                    negative_labels=np.array([ALL_CLASSES], np.int64),
                )


def _merge_video_intervals(intervals: MatchedEvents | None, video_name: str) -> FloatArray | None:
    """Return the (K, 2) union of a video's intervals, or None if it has none."""
    if intervals is None or not len(rows := intervals.get_rows(video_name)):
        return None
    return compute_union(intervals.spans[rows])


def _assign_points(video: VideoRecord, points: MatchedEvents[Points]) -> None:
    """Set a video's points, ordered by time and then by class."""
    rows = points.get_rows(video.name)
    rows = rows[np.lexsort((points.class_indices[rows], points.events.times[rows]))]
    video.point_times = points.events.times[rows]
    video.point_segment_times = points.events.spans[rows]
    video.point_annotations = PointAnnotations.from_arrays(
        video.length,
        snippets=video.time_base.to_snippets(video.point_times, video.length),
        labels=points.class_indices[rows],
        segments=video.time_base.to_positions(video.point_segment_times),
    )


def _assign_segments(video: VideoRecord, segments: MatchedEvents, clip_to_features: bool) -> None:
    rows = segments.get_rows(video.name)
    max_time = video.covered_duration if clip_to_features else np.inf
    video.gt_segments = segments.spans[rows].clip(max=max_time)
    video.gt_segment_labels = segments.class_indices[rows]


def _assign_negatives(video: VideoRecord, negatives: MatchedEvents, points: MatchedEvents) -> int:
    """Set a video's negative intervals, and return the number that became empty and were dropped.

    A negative loses its first or last snippet if a point of an excluded class covers it.
    """
    rows = negatives.get_rows(video.name)
    if not len(rows):
        return 0
    spans = video.time_base.to_ranges(negatives.spans[rows], video.length)
    for group_rows, point_rows in iter_negative_groups(negatives, points, video.name):
        positive_spans = video.time_base.to_ranges(points.spans[point_rows], video.length)
        in_group = np.isin(rows, group_rows)
        first_snippets = spans[in_group, :1] + [0, 1]
        last_snippets = spans[in_group, 1:] - [1, 0]
        spans[in_group, 0] += find_overlapping(first_snippets, positive_spans) >= 0
        spans[in_group, 1] -= find_overlapping(last_snippets, positive_spans) >= 0
    is_nonempty = spans[:, 0] < spans[:, 1]
    video.point_annotations = replace(
        video.point_annotations,
        negative_spans=spans[is_nonempty],
        negative_labels=negatives.class_indices[rows[is_nonempty]],
    )
    return int((~is_nonempty).sum())

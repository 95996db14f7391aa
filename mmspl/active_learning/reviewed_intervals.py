"""Relating points and detections to the reviewed intervals of partly annotated videos.

In a *reviewed* interval every action has a point. Nothing is known about other time, except at the
points, annotated segments and negative intervals that lie in it. All times are in seconds.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from mmspl.ops.intervals import IntervalSet, merge_intervals
from mmspl.structures import Points, Segments
from mmspl.structures.array_types import BoolArray, FloatArray, IntArray
from mmspl.structures.events import Events, get_label_names, index_names

_MIN_MARGIN_SECONDS = 0.5
# Sparse points do not show that the time between them was watched.
_MAX_MARGIN_SECONDS = 5.0
# Used where no video has two points, so that their spacing is unknown.
_DEFAULT_MARGIN_SECONDS = 2.0


class AnnotationMatches(NamedTuple):
    """How N detections relate to the annotations.

    Attributes:
        is_confirmed: (N,) whether a detection overlaps a point of its class.
        is_annotated: (N,) whether an annotation confirms or contradicts it.
    """

    is_confirmed: BoolArray
    is_annotated: BoolArray


def compute_training_intervals(
    points: Points, reviewed: Segments, durations: Mapping[str, float]
) -> Segments:
    """Return the intervals to train on: ``reviewed``, and a margin around all other annotations.

    The margin of a point is half the median spacing of the points, and at most 5 s: a wider one
    would train unannotated neighbors as background. A negative interval gets the minimum margin.

    Args:
        points: Points, annotated segments and negative intervals.
        reviewed: The reviewed intervals.
        durations: The duration of every video in ``points`` and ``reviewed``.
    """
    videos = list(dict.fromkeys([*points.videos, *reviewed.videos]))
    positives, negatives = points.split_negatives()
    video_indices, spans = [get_video_indices(reviewed, videos)], [reviewed.spans]
    margins = min(compute_half_spacing(positives), _MAX_MARGIN_SECONDS), _MIN_MARGIN_SECONDS
    for annotations, margin in zip((positives, negatives), margins, strict=True):
        unreviewed = annotations.select_rows(~compute_reviewed_mask(annotations, reviewed))
        video_indices.append(unreviewed.video_ids)
        spans.append(unreviewed.extents + np.array([-margin, margin]))

    merged_videos, merged = merge_intervals(np.concatenate(video_indices), np.concatenate(spans))
    video_names = [videos[index] for index in merged_videos]
    starts = np.maximum(merged[:, 0], 0)
    ends = np.minimum(merged[:, 1], [durations[name] for name in video_names])
    return build_reviewed_intervals(video_names, np.stack([starts, ends], axis=1))


def build_reviewed_intervals(video_names: Sequence[str], spans: FloatArray) -> Segments:
    """Return a table of reviewed intervals.

    Args:
        video_names: The video of each interval.
        spans: (N, 2) their starts and ends.
    """
    return Segments.from_columns(video_names, spans, ['reviewed'] * len(video_names))


def match_annotations(detections: Segments, points: Points) -> AnnotationMatches:
    """Return which detections the annotations confirm or contradict.

    A negative interval contradicts every detection that it overlaps. So does a point of another
    class, unless that class is detected there too: the model then predicts that both co-occur.

    Args:
        detections: N detections.
        points: Points, annotated segments and negative intervals.
    """
    positives, negatives = points.split_negatives()
    class_names, class_indices = index_names(get_label_names(positives), detections.labels)
    class_count = len(class_names)
    detection_groups = detections.video_ids * class_count + detections.label_ids
    point_groups = get_video_indices(positives, detections.videos) * class_count + class_indices

    point_intervals = IntervalSet(point_groups, positives.extents)
    detected_intervals = IntervalSet(detection_groups, detections.spans)
    is_confirmed = point_intervals.overlaps_spans(detection_groups, detections.spans)
    is_detected = detected_intervals.overlaps_spans(point_groups, positives.extents)

    is_annotated = is_confirmed.copy()
    for contradicting in (positives.select_rows(~is_detected), negatives):
        is_annotated |= compute_overlap_mask(detections, contradicting)
    return AnnotationMatches(is_confirmed, is_annotated)


def get_video_indices(events: Events, videos: Sequence[str]) -> IntArray:
    """Return the (N,) index of each event's video in ``videos``.

    Args:
        events: N events.
        videos: Video names. Other videos get indices from ``len(videos)`` on.
    """
    _, indices = index_names(events.videos, videos)
    return indices[events.video_ids]


def build_event_intervals(events: Points | Segments, videos: Sequence[str]) -> IntervalSet:
    """Return the time that the events cover, grouped by video.

    Args:
        events: Segments, or points, which cover an instant unless they have a span.
        videos: The video names whose indices are the groups.
    """
    spans = events.extents if isinstance(events, Points) else events.spans
    return IntervalSet(get_video_indices(events, videos), spans, len(videos))


def compute_overlap_mask(segments: Segments, events: Points | Segments) -> BoolArray:
    """Return the (N,) mask of the segments that overlap an event of any class in their video.

    Args:
        segments: N segments.
        events: The points or segments to test them against.
    """
    intervals = build_event_intervals(events, segments.videos)
    return intervals.overlaps_spans(segments.video_ids, segments.spans)


def compute_reviewed_mask(points: Points, reviewed: Segments) -> BoolArray:
    """Return the (N,) mask of the annotations that both start and end in reviewed time.

    Args:
        points: N points, annotated segments or negative intervals.
        reviewed: The reviewed intervals.
    """
    intervals = build_event_intervals(reviewed, points.videos)
    starts, ends = points.extents.T
    is_start_reviewed = intervals.contains_times(points.video_ids, starts)
    return is_start_reviewed & intervals.contains_times(points.video_ids, ends)


def compute_half_spacing(points: Points) -> float:
    """Return half the median time between consecutive points of a video, at least 0.5 s."""
    order = np.lexsort((points.times, points.video_ids))
    is_same_video = np.diff(points.video_ids[order]) == 0
    spacings = np.diff(points.times[order])[is_same_video]
    if not len(spacings):
        return _DEFAULT_MARGIN_SECONDS
    return max(float(np.median(spacings)) / 2, _MIN_MARGIN_SECONDS)

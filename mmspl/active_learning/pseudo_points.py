"""Pseudo points: a teacher model's detections in unreviewed time, used as annotations."""

import numpy as np

from mmspl.ops.intervals import merge_intervals, search_sorted_groups
from mmspl.ops.matching import match_points
from mmspl.structures import Points, Segments
from mmspl.structures.array_types import BoolArray, FloatArray
from mmspl.structures.events import get_label_names, get_video_names

from .reviewed_intervals import (
    build_reviewed_intervals,
    compute_half_spacing,
    compute_overlap_mask,
    get_video_indices,
    match_annotations,
)

# Keeps the annotations influential, and the training set from growing with the unreviewed time.
_MAX_PSEUDO_POINTS_PER_POINT = 8
# The margin around a detection, in half point spacings. It is wide enough to merge the intervals
# of a video's pseudo points, since short training samples lack context.
_MARGIN_HALF_SPACINGS = 8
_ADJACENCY_TOLERANCE_SECONDS = 1e-3


def add_pseudo_points(
    points: Points, reviewed: Segments, detections: Segments
) -> tuple[Points, Segments]:
    """Extend the annotations into unreviewed time with a model's detections.

    A detection in unreviewed time gets a pseudo point at its center, unless an annotation confirms
    or contradicts it, and the time around it is then treated as reviewed. Where the number of
    pseudo points is capped, those nearest to an annotated point are selected.

    Args:
        points: Points, annotated segments and negative intervals.
        reviewed: The reviewed intervals.
        detections: The detections that reach the model's score threshold.

    Returns:
        ``points`` followed by the pseudo points, and ``reviewed`` followed by their intervals.
    """
    positives, _ = points.split_negatives()
    is_confirmed, is_annotated = match_annotations(detections, points)
    is_unreviewed = ~compute_overlap_mask(detections, reviewed)
    is_candidate = is_unreviewed & ~is_annotated & ~_find_continuations(detections, positives)

    candidate_indices = np.flatnonzero(is_candidate)
    candidates = detections.select_rows(candidate_indices)
    distances = _compute_point_distances(candidates, positives)
    order = np.lexsort((candidates.spans.mean(axis=1), candidates.video_ids, distances))
    max_count = _MAX_PSEUDO_POINTS_PER_POINT * len(positives)
    selected_indices, dropped_indices = np.split(candidate_indices[order], [max_count])
    extended_points = _append_centers(points, detections.select_rows(selected_indices))

    confirmed_indices = np.flatnonzero(is_unreviewed & is_confirmed)
    accepted = detections.select_rows(np.concatenate([selected_indices, confirmed_indices]))
    margin = _MARGIN_HALF_SPACINGS * compute_half_spacing(extended_points.split_negatives()[0])
    accepted_spans = _add_margins(accepted, margin, detections.select_rows(dropped_indices))
    extended_reviewed = build_reviewed_intervals(
        [*get_video_names(reviewed), *get_video_names(accepted)],
        np.concatenate([reviewed.spans, accepted_spans]),
    )
    return extended_points, extended_reviewed


def _append_centers(points: Points, detections: Segments) -> Points:
    """Return ``points`` followed by a point at the center of each detection."""
    return Points.from_columns(
        [*get_video_names(points), *get_video_names(detections)],
        np.concatenate([points.times, detections.spans.mean(axis=1)]),
        [*get_label_names(points), *get_label_names(detections)],
        spans=np.concatenate([points.spans, np.full((len(detections), 2), np.nan)]),
    )


def _find_continuations(detections: Segments, points: Points) -> BoolArray:
    """Return the (N,) mask of the detections that touch one containing a point of their class."""
    point_videos = get_video_indices(points, detections.videos)
    _, _, covering_indices = match_points(
        detections.video_ids, detections.spans, point_videos, points.times
    )
    is_covered = covering_indices >= 0
    tolerance = np.array([-_ADJACENCY_TOLERANCE_SECONDS, _ADJACENCY_TOLERANCE_SECONDS])
    expanded_points = points.select_rows(is_covered)
    expanded_points.spans = detections.spans[covering_indices[is_covered]] + tolerance
    return match_annotations(detections, expanded_points).is_confirmed


def _compute_point_distances(detections: Segments, points: Points) -> FloatArray:
    """Return the (N,) seconds from each center to the nearest point in its video, or infinity."""
    distances = np.full(len(detections), np.inf)
    all_centers = detections.spans.mean(axis=1)
    point_videos = get_video_indices(points, detections.videos)
    for video_index in np.intersect1d(detections.video_ids, point_videos):
        video_mask = detections.video_ids == video_index
        centers = all_centers[video_mask]
        times = np.r_[-np.inf, np.sort(points.times[point_videos == video_index]), np.inf]
        next_indices = np.searchsorted(times, centers)
        distances[video_mask] = np.minimum(
            times[next_indices] - centers, centers - times[next_indices - 1]
        )
    return distances


def _add_margins(segments: Segments, margin: float, excluded: Segments) -> FloatArray:
    """Return the (N, 2) spans, extended by ``margin`` seconds but not into ``excluded``.

    Both tables must have the same ``videos``.
    """
    videos = segments.video_ids
    excluded_videos, excluded_spans = merge_intervals(excluded.video_ids, excluded.spans)
    next_indices = search_sorted_groups(
        excluded_videos, excluded_spans[:, 0], videos, segments.spans.mean(axis=1), 'right'
    )
    previous_indices = next_indices - 1
    # A sentinel that belongs to no video serves both index -1 and the index past the end.
    excluded_videos = np.append(excluded_videos, -1)
    starts, ends = np.vstack([excluded_spans, [-1, -1]]).T
    has_previous = excluded_videos[previous_indices] == videos
    has_next = excluded_videos[next_indices] == videos
    min_starts = np.where(has_previous, ends[previous_indices], -np.inf)
    min_starts = np.minimum(min_starts, segments.spans[:, 0])
    max_ends = np.where(has_next, starts[next_indices], np.inf)
    spans = segments.spans + np.array([-margin, margin])
    return spans.clip(min_starts[:, None], max_ends[:, None])

"""Checks that annotations name known videos and classes, and are consistent with each other."""

from collections.abc import Sequence

import numpy as np

from mmspl.errors import MAX_DISPLAYED_DIAGNOSTICS, ValidationReport
from mmspl.formatting import format_count, format_suggestion
from mmspl.ops.intervals import find_overlapping
from mmspl.structures.events import NEGATIVE_PREFIX

from ..annotation_matching import (
    UNKNOWN_CLASS,
    EventKind,
    MatchedAnnotations,
    MatchedEvents,
    iter_negative_groups,
)
from ..config import AnnotationConfig
from ..store import Store
from ..video_record import VideoRecord


def validate_video_names(
    annotations: MatchedAnnotations,
    store: Store,
    config: AnnotationConfig,
    report: ValidationReport,
) -> None:
    """Report each video that an annotation file names and the store does not have.

    Args:
        annotations: The dataset's annotations.
        store: The source of the inputs.
        config: With ``videos``, files may also describe other subsets; but a point on an unknown
            video is always an error.
        report: Receives the errors.
    """
    for matched in annotations.iter_files():
        if config.videos is not None and matched.kind is not EventKind.POINT:
            continue
        unknown_names = [
            name for name in matched.events.videos if name not in matched.rows_by_video
        ]
        if not unknown_names:
            continue
        # The points and the negatives come from the same files.
        parts = [matched]
        if matched is annotations.points and annotations.negatives:
            parts.append(annotations.negatives)
        event_counts, locations = _summarize_video_events(parts, unknown_names)
        if matched is annotations.points:  # A video that such a file only lists is not used.
            unknown_names = [name for name in unknown_names if event_counts[name]]
        for index, name in enumerate(unknown_names):
            report.add_error(
                f'the video {name!r} ({format_count(event_counts[name], "event")}) '
                f'{store.missing_video_message}.{_suggest_name(name, store.names, index)}',
                code='unknown_video',
                location=locations.get(name),
            )


def validate_labels(
    matched: MatchedEvents,
    video_names: Sequence[str],
    classes: Sequence[str],
    report: ValidationReport,
) -> None:
    """Report each label that is not a class, at its first occurrence.

    Args:
        matched: Points, negatives or segments.
        video_names: The videos that the dataset uses. Labels in other videos are ignored.
        classes: The dataset's class names.
        report: Receives the errors.
    """
    if not video_names:
        return
    rows = np.sort(np.concatenate([matched.get_rows(name) for name in video_names]))
    unknown_rows = rows[matched.class_indices[rows] == UNKNOWN_CLASS]
    _, first_indices, counts = np.unique(
        matched.events.label_ids[unknown_rows], return_index=True, return_counts=True
    )
    for index, (row, count) in enumerate(zip(unknown_rows[first_indices], counts, strict=True)):
        label = matched.get_label(row)
        report.add_error(
            f'unknown label {label!r} ({format_count(count, matched.kind.value)}).'
            f'{_suggest_name(label, classes, index)} If it is a separate class, add it to '
            '`classes`.',
            code='unknown_label',
            location=matched.get_location(row),
            option='classes',
        )


def validate_reviewed_coverage(
    videos: Sequence[VideoRecord], matched: MatchedEvents, report: ValidationReport
) -> None:
    """Report each event that overlaps no reviewed interval of a partly reviewed video.

    Args:
        videos: The annotated videos.
        matched: Points or negatives.
        report: Receives the errors.
    """
    for video in videos:
        if video.reviewed is None:
            continue
        starts, ends = video.reviewed.T
        closed_intervals = np.stack([starts, np.nextafter(ends, np.inf)], axis=1)
        rows = matched.get_rows(video.name)
        for row in rows[find_overlapping(matched.spans[rows], closed_intervals) < 0]:
            report.add_error(
                f'{matched.describe_event(row)} lies outside the reviewed intervals of '
                f'{video.name}.',
                code='unreviewed_event',
                location=matched.get_location(row),
                option='reviewed',
            )


def validate_negative_conflicts(
    videos: Sequence[VideoRecord],
    negatives: MatchedEvents,
    points: MatchedEvents,
    report: ValidationReport,
) -> None:
    """Report each negative that overlaps a point or annotated segment of a class that it excludes.

    Args:
        videos: The annotated videos.
        negatives: Their negatives.
        points: Their points and annotated segments.
        report: Receives the errors.
    """
    for video in videos:
        for negative_rows, point_rows in iter_negative_groups(negatives, points, video.name):
            overlaps = find_overlapping(negatives.spans[negative_rows], points.spans[point_rows])
            for index in np.flatnonzero(overlaps >= 0):
                row, point_row = negative_rows[index], point_rows[overlaps[index]]
                report.add_error(
                    f'{negatives.describe_event(row)} ({NEGATIVE_PREFIX}{negatives.get_label(row)})'
                    f' contradicts {points.describe_event(point_row)} '
                    f'({points.get_label(point_row)}, {points.get_location(point_row)}). Move or '
                    'delete one of them.',
                    code='conflicting_annotations',
                    location=negatives.get_location(row),
                )


def _summarize_video_events(
    parts: Sequence[MatchedEvents], video_names: Sequence[str]
) -> tuple[dict[str, int], dict[str, str]]:
    """Return the number of events of each of these videos, and the location of one if any."""
    event_counts = dict.fromkeys(video_names, 0)
    locations: dict[str, str] = {}
    for matched in parts:
        for name, rows in matched.events.iter_video_rows():
            if name in event_counts and len(rows):
                event_counts[name] += len(rows)
                locations.setdefault(name, matched.get_location(rows[0]))
    return event_counts, locations


def _suggest_name(name: str, choices: Sequence[str], error_index: int) -> str:
    """Return a suggestion only for an error that will be displayed, because the search is slow."""
    return format_suggestion(name, choices) if error_index < MAX_DISPLAYED_DIAGNOSTICS else ''

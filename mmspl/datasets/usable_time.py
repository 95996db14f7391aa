"""Which time of a training set's videos trains: the reviewed time that is valid."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mmspl.errors import Diagnostic, ValidationReport
from mmspl.formatting import format_count, format_names
from mmspl.ops.intervals import compute_union, find_overlapping, find_true_runs
from mmspl.structures.recording_quality import ANOMALY_KINDS

from .video_record import VideoRecord
from .windows import compute_valid_mask, crop_annotations

_MIN_CLASS_POINTS = 3
# A tail is unreviewed if it exceeds this fraction of a video and this multiple of its longest gap.
_MIN_TAIL_FRACTION = 0.4
_MIN_TAIL_TO_GAP_RATIO = 5
_MIN_POINTS_BEFORE_TAIL = 3
_MIN_SYSTEMATIC_TAIL_COUNT = 3


def invalidate_anomalies(videos: Sequence[VideoRecord], report: ValidationReport) -> None:
    """Move each kind of anomaly that is not normal in these videos to their invalid intervals.

    Args:
        videos: The annotated training videos, which are modified in place.
        report: Receives a note for each such kind. If it accepts ``'anomalies'``, all are normal.
    """
    for kind in ANOMALY_KINDS:
        affected = [video for video in videos if len(video.quality.get_anomaly_intervals(kind))]
        if not affected or 'anomalies' in report.accept or _is_normal_anomaly(videos, kind):
            continue
        for video in affected:
            anomalies = dict(video.quality.anomalies)
            intervals = compute_union(video.quality.invalid_intervals, anomalies.pop(kind))
            video.quality = replace(video.quality, invalid_intervals=intervals, anomalies=anomalies)
        report.notes.append(
            f'The {kind.replace("_", " ")} time of {format_names([x.name for x in affected], 3)} '
            'is invalid. If it is normal for these recordings, use `accept=anomalies`.'
        )


def _is_normal_anomaly(videos: Sequence[VideoRecord], kind: str) -> bool:
    """Return whether most videos have this kind of anomaly, or most points of a class lie in it."""
    intervals = [video.quality.get_anomaly_intervals(kind) for video in videos]
    if 2 * sum(len(spans) > 0 for spans in intervals) > len(videos):
        return True
    is_inside = np.concatenate(
        [
            find_overlapping(video.point_times[:, None].repeat(2, axis=1), spans) >= 0
            for video, spans in zip(videos, intervals, strict=True)
        ]
    )
    labels = np.concatenate([video.point_annotations.labels for video in videos])
    return any(
        is_inside[labels == label].mean() > 0.5 and (labels == label).sum() >= _MIN_CLASS_POINTS
        for label in np.unique(labels[is_inside])
    )


def drop_invalid_annotations(
    videos: Sequence[VideoRecord], report: ValidationReport
) -> list[VideoRecord]:
    """Return the videos that have valid time, without their annotations in invalid time.

    Args:
        videos: Annotated videos.
        report: Receives a warning on the dropped points, and one on the dropped videos.
    """
    valid_videos, invalid_names = [], []
    dropped_counts = {}
    for video in videos:
        if not len(video.quality.invalid_intervals):
            valid_videos.append(video)
        elif runs := find_true_runs(compute_valid_mask(video)).tolist():
            valid_videos.append(crop_annotations(video, runs))
            overlaps = find_overlapping(video.point_annotations.positive_spans, np.array(runs))
            if dropped_count := int((overlaps < 0).sum()):
                dropped_counts[video.name] = dropped_count
        else:
            invalid_names.append(video.name)
    if dropped_counts:
        report.warnings.append(
            f'Dropped {format_count(sum(dropped_counts.values()), "point")} in invalid time, such '
            f'as lost tracking or a blank image, in {format_names(dropped_counts, 3)}.'
        )
    if invalid_names:
        report.warnings.append(
            f'Excluded {format_count(len(invalid_names), "video")} without valid time: '
            f'{format_names(invalid_names, 3)}.'
        )
    return valid_videos


def exclude_unannotated_tails(
    videos: Sequence[VideoRecord], test_mode: bool, report: ValidationReport
) -> None:
    """Mark the rest of a training video as unreviewed if its points stop long before its end.

    Args:
        videos: Annotated videos, which are modified in place. Those with reviewed intervals are
            skipped.
        test_mode: Only warn, since excluding the time would hide false alarms.
        report: Receives a warning, or an error if most videos have such a tail, which may then be
            a phase without actions. If it accepts ``'unannotated_tails'``, they are background.
    """
    descriptions = []
    # Points that were accepted as early explain the tails.
    is_excluded = not test_mode and {'unannotated_tails', 'early_events'}.isdisjoint(report.accept)
    for video in videos:
        if (start_time := _find_tail_start(video)) is not None:
            descriptions.append(f'{video.name} (from {start_time:.0f} of {video.end_time:.0f} s)')
            if is_excluded:
                video.reviewed = np.array([[0, start_time]])
    if not descriptions:
        return
    subject = f'There is a long unannotated tail in {format_names(descriptions, 3)}.'
    if is_excluded and len(descriptions) >= max(_MIN_SYSTEMATIC_TAIL_COUNT, len(videos) / 2):
        message = f'{subject} If it was not reviewed, list the reviewed intervals in `reviewed`.'
        report.add_heuristic_errors('unannotated_tails', [Diagnostic(message, 'unannotated_tail')])
        return
    if is_excluded:
        remedy = 'It does not train. If it has no action, use `accept=unannotated_tails`.'
    else:
        remedy = 'It counts as background. If it was not reviewed, use `reviewed`.'
    report.warnings.append(f'{subject} {remedy}')


def _find_tail_start(video: VideoRecord) -> float | None:
    """Return the time by which a further point was expected, if far more valid time follows."""
    if video.reviewed is not None or len(video.point_times) < _MIN_POINTS_BEFORE_TAIL:
        return None
    last_negative_time = video.time_base.to_seconds(
        video.point_annotations.negative_spans.max(initial=0)
    )
    last_time = np.nanmax(
        [video.point_times[-1], last_negative_time, *video.point_segment_times[:, 1]]
    )
    invalid_seconds = np.diff(video.quality.invalid_intervals.clip(last_time, None)).sum()
    tail_seconds = video.end_time - last_time - invalid_seconds
    longest_gap = np.diff(video.point_times, prepend=0).max()
    min_seconds = max(_MIN_TAIL_FRACTION * video.end_time, _MIN_TAIL_TO_GAP_RATIO * longest_gap)
    return float(last_time + longest_gap) if tail_seconds > min_seconds else None

"""Selection of the videos and the time on which detections are scored."""

from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np

from mmspl.errors import InputError
from mmspl.fileio.results import RecordingInfo, Results
from mmspl.fileio.results.recording_info import to_spans
from mmspl.formatting import format_count, format_names
from mmspl.ops.intervals import IntervalSet, find_gaps
from mmspl.scoring.collect import collect_segments
from mmspl.scoring.observed_time import get_group_spans
from mmspl.scoring.reviewed import find_skipped_videos
from mmspl.scoring.video_matching import build_interval_set, match_videos
from mmspl.structures import Points, Segments
from mmspl.structures.array_types import FloatArray, IntArray

EventsT = TypeVar('EventsT', Points, Segments)


class Scope(NamedTuple):
    """The videos and the time to score.

    Attributes:
        videos: The names of the scored videos, as the ground truth spells those that it has.
        video_map: The index into ``videos`` of each video of the detections, or -1.
        reviewed: The scored intervals by index into ``videos``. A video without any is scored in
            full.
        ignored: The intervals whose detections are excluded, by the same index.
        is_test_set: Whether the results come from ``test``, which drops no detection.
        is_partially_annotated: Whether some actions of these videos have no annotation.
        notes: Which videos were added or excluded, and why.
    """

    videos: list[str]
    video_map: IntArray
    reviewed: IntervalSet
    ignored: IntervalSet
    is_test_set: bool
    is_partially_annotated: bool
    notes: list[str]


def resolve_scope(
    detections: Segments,
    ground_truth: Points | Segments,
    reviewed: Segments | None,
    ignored: Segments | None,
    unlisted_videos: str | None,
    accept_overlap: bool = False,
) -> Scope:
    """Combine the given intervals with those that the results record, which they override.

    A reviewed video is scored even if it has no ground-truth event. Results from ``test`` are
    scored on exactly its videos. Invalid time and the model's training videos are not scored.

    Args:
        detections: The detections; if they are ``Results``, with their ``recordings``.
        ground_truth: Segments or points.
        reviewed: The reviewed intervals, or None.
        ignored: The intervals whose detections are excluded, or None.
        unlisted_videos: See ``find_skipped_videos``.
        accept_overlap: Also score the training videos.

    Raises:
        InputError: If the videos do not match, ``reviewed`` omits one without a policy, or all
            are training videos.
    """
    # Appending the unmatched names gives every video of either side one index.
    gt_indices = match_videos(detections.videos, ground_truth.videos)
    names = list(ground_truth.videos)
    result_names = {}
    for name, gt_index in zip(detections.videos, gt_indices.tolist(), strict=True):
        if gt_index < 0:
            names.append(name)
        result_names[names[gt_index]] = name
    recordings = detections.recordings if isinstance(detections, Results) else {}
    infos = {name: recordings.get(result_names.get(name, ''), RecordingInfo()) for name in names}

    reviewed_spans = _group_spans(reviewed, names, 'reviewed intervals', 'reviewed')
    ignored_spans = _group_spans(ignored, names, 'ignored segments', 'ignored')
    notes: list[str] = []
    videos = _select_videos(ground_truth.videos, result_names, infos, set(reviewed_spans), notes)
    training_names = [name for name in videos if infos[name].is_training_video]
    if accept_overlap:
        _add_note(notes, 'Scored {count} that the model was trained on: {names}.', training_names)
    elif training_names:
        _add_note(notes, 'Excluded {count} that the model was trained on: {names}.', training_names)
        videos = [name for name in videos if not infos[name].is_training_video]
        if not any(name in result_names for name in videos):
            raise InputError(
                'The model was trained on every video to be scored '
                f'({format_names(training_names, 3)}). Score other recordings, or use '
                '`accept_overlap` to measure the fit to the training data.',
                code='split_overlap',
                option='accept_overlap',
            )
    if reviewed is not None:
        unlisted_names = [name for name in videos if name not in reviewed_spans]
        if unlisted_videos is None:  # The test set's config has resolved these.
            unlisted_names = [name for name in unlisted_names if not infos[name].is_test_video]
        skipped_names = set(find_skipped_videos(unlisted_names, unlisted_videos, notes))
        videos = [name for name in videos if name not in skipped_names]

    last_time = float(max(detections.spans.max(initial=0), _find_last_time(ground_truth)))
    for name in videos:
        info = infos[name]
        if info.reviewed_intervals is not None:
            reviewed_spans.setdefault(name, to_spans(info.reviewed_intervals))
        if info.ignored_intervals:
            ignored_spans.setdefault(name, to_spans(info.ignored_intervals))
        if info.invalid_intervals:
            invalid_spans = to_spans(info.invalid_intervals)
            duration = detections.durations.get(result_names[name], last_time)
            spans = reviewed_spans.get(name, to_spans([(0, duration)]))
            excluded = np.concatenate([find_gaps(spans, 0, np.inf), invalid_spans])
            reviewed_spans[name] = find_gaps(excluded, 0, np.inf)
    unobserved_names = [name for name in videos if not len(reviewed_spans.get(name, [None]))]
    _add_note(notes, 'Excluded {count} without valid time: {names}.', unobserved_names)
    videos = [name for name in videos if name not in unobserved_names]
    _add_note(
        notes,
        'The instances of {count} out of distribution count as false negatives: {names}.',
        [name for name in videos if infos[name].is_out_of_distribution],
    )

    index_by_name = {name: index for index, name in enumerate(videos)}
    return Scope(
        videos=videos,
        video_map=np.array([index_by_name.get(name, -1) for name in result_names], np.int64),
        reviewed=_to_interval_set(videos, reviewed_spans),
        ignored=_to_interval_set(videos, ignored_spans),
        is_test_set=any(info.is_test_video for info in infos.values()),
        is_partially_annotated=any(infos[name].is_partially_annotated for name in videos),
        notes=notes,
    )


def select_video_events(events: EventsT, videos: list[str]) -> EventsT:
    """Return the events of some videos, indexed by that list.

    Args:
        events: Points or segments.
        videos: Video names, which may include some that ``events`` does not have.
    """
    index_by_name = {name: index for index, name in enumerate(videos)}
    video_map = np.array([index_by_name.get(name, -1) for name in events.videos], np.int64)
    selected = events.select_rows(video_map[events.video_ids] >= 0)
    return replace(selected, videos=videos, video_ids=video_map[selected.video_ids])


def _select_videos(
    gt_names: list[str],
    result_names: dict[str, str],
    infos: dict[str, RecordingInfo],
    reviewed_names: set[str],
    notes: list[str],
) -> list[str]:
    """Return the ground truth's videos, and the reviewed videos that only the results have."""
    missing_names = [name for name in gt_names if name not in result_names]
    if any(info.is_test_video for info in infos.values()):
        _add_note(notes, 'Skipped {count} outside the test set: {names}.', missing_names)
        videos = [name for name in gt_names if name in result_names]
    else:
        template = 'The results lack {count}, whose instances count as false negatives: {names}.'
        _add_note(notes, template, missing_names)
        videos = list(gt_names)

    empty_names: list[str] = []
    skipped_names: list[str] = []
    for name in list(infos)[len(gt_names) :]:
        is_reviewed = name in reviewed_names or infos[name].is_test_video
        (empty_names if is_reviewed else skipped_names).append(name)
    _add_note(notes, 'Scored {count} with reviewed time and no event: {names}.', empty_names)
    _add_note(
        notes,
        'Skipped {count} without ground truth: {names}. To score those that have no event, list '
        'them in `reviewed`.',
        skipped_names,
    )
    return videos + empty_names


def _find_last_time(events: Points | Segments) -> float:
    return float((events.times if isinstance(events, Points) else events.spans).max(initial=0))


def _add_note(notes: list[str], template: str, names: list[str]) -> None:
    if names:
        count = format_count(len(names), 'video')
        notes.append(template.format(count=count, names=format_names(names, 3)))


def _group_spans(
    segments: Segments | None, videos: list[str], description: str, option: str
) -> dict[str, FloatArray]:
    """Return the (K, 2) merged intervals of each of ``videos`` that has any."""
    intervals = build_interval_set(segments, videos, description, option)
    indices = np.flatnonzero(intervals.has_intervals).tolist()
    return {videos[index]: get_group_spans(intervals, index) for index in indices}


def _to_interval_set(videos: list[str], spans: dict[str, FloatArray]) -> IntervalSet:
    intervals = collect_segments(videos, [spans.get(name, ()) for name in videos])
    return IntervalSet(intervals.video_ids, intervals.spans, len(videos))

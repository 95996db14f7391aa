"""The final table of actions: annotations where there are any, and detections elsewhere."""

from dataclasses import replace
from itertools import combinations

import msgspec
import numpy as np

from mmspl.errors import InputError
from mmspl.fileio.names import NameIndex, find_unknown_labels, to_class_indices
from mmspl.fileio.results import RecordingInfo, Results
from mmspl.fileio.results.bouts import merge_into_bouts
from mmspl.formatting import format_count, format_names
from mmspl.ops.intervals import IntervalSet, find_overlapping
from mmspl.scoring.collect import TIME_DECIMALS
from mmspl.scoring.events import get_video_durations, validate_time_unit
from mmspl.scoring.merge_rules import ClassEvents, MergedRow, merge_recording
from mmspl.scoring.thresholding import apply_score_threshold, resolve_min_score
from mmspl.scoring.video_matching import build_interval_set
from mmspl.structures import Points, Segments
from mmspl.structures.array_types import BoolArray, FloatArray
from mmspl.structures.events import ANY_CLASS


def merge_annotations(
    detections: Results,
    annotations: Points | None,
    reviewed: Segments | None = None,
    min_score: float | None = None,
    only_video: str | None = None,
) -> Results:
    """Override detections with what a person annotated.

    Annotated segments are exact, each point is one action, negatives remove detections, and a
    reviewed interval has no other action. The model fills the rest.

    Args:
        detections: A model's results.
        annotations: Points, annotated segments and negatives.
        reviewed: The intervals in which every action is annotated. By default there are none.
        min_score: The score threshold. By default the one that ``detections`` records.
        only_video: Return only this video's rows of the whole result, which is much faster.

    Returns:
        The actions in order of time, with their ``sources``. Annotated ones have a score of 1.

    Raises:
        InputError: If ``detections`` is already merged, or the annotations do not match it.
    """
    if detections.sources is not None:
        raise InputError(
            "These results are already merged. Merge all annotations into the model's results.",
            code='already_merged',
        )
    if annotations is None:
        annotations = Points.from_columns([], [], [])
    min_score = resolve_min_score(detections, min_score)
    notes: list[str] = []
    detections = apply_score_threshold(detections, min_score)
    bouts = merge_into_bouts(detections, detections.spans.round(TIME_DECIMALS))
    positives, negatives = annotations.split_negatives()
    if new_labels := find_unknown_labels(positives.labels, bouts.labels):
        notes.append(f'Classes that only the annotations have: {format_names(new_labels)}.')
        bouts.labels = bouts.labels + new_labels
    positives = align_annotations(positives, bouts, notes)
    negatives = align_annotations(negatives, bouts, [])
    validate_time_unit(positives, 'annotations')
    reviewed_set = build_interval_set(reviewed, bouts.videos, 'reviewed intervals', 'reviewed')
    verified = np.stack([reviewed_set.starts, reviewed_set.ends], axis=1)

    is_exclusive = _infer_exclusive_classes(bouts, positives)
    lengths = _estimate_lengths(bouts, positives)
    durations = get_video_durations(bouts)
    recordings = dict(bouts.recordings)
    rows_by_video: list[list[MergedRow]] = []
    tables = zip(*(table.iter_video_rows() for table in (bouts, positives, negatives)), strict=True)
    for video_id, ((video, bout_rows), (_, positive_rows), (_, negative_rows)) in enumerate(tables):
        if only_video not in (None, video):
            rows_by_video.append([])
            continue
        classes = _split_by_class(
            bouts.select_rows(bout_rows),
            positives.select_rows(positive_rows),
            negatives.select_rows(negative_rows),
            lengths,
        )
        intervals = verified[reviewed_set.groups == video_id]
        if len(intervals):
            recording = msgspec.structs.asdict(bouts.get_recording(video))
            recordings[video] = RecordingInfo(**recording | {'verified_intervals': intervals})
        rows = merge_recording(classes, is_exclusive, intervals, durations[video_id])
        rows_by_video.append(sorted(rows, key=lambda row: row[:3]))

    rows = [row for video_rows in rows_by_video for row in video_rows]
    annotated_score = max(1.0, min_score or 0)
    return replace(
        bouts,
        video_ids=np.repeat(np.arange(len(bouts.videos)), [len(rows) for rows in rows_by_video]),
        label_ids=np.array([row.class_index for row in rows], np.int64),
        spans=np.reshape([row[:2] for row in rows], (-1, 2)).round(TIME_DECIMALS),
        scores=np.array([annotated_score if row.score is None else row.score for row in rows]),
        sources=np.array([row.source for row in rows], np.str_),
        meta=bouts.meta
        | {'classes': bouts.labels, 'default_min_score': min_score, 'min_score': min_score},
        recordings=recordings,
        notes=notes,
    )


def align_annotations(annotations: Points, results: Results, notes: list[str]) -> Points:
    """Index annotations by the videos and classes of the results, and drop those of any other.

    Args:
        annotations: Positives or negatives. ``ANY_CLASS`` gets the class index -1.
        results: The results.
        notes: Receives a note on the videos that ``results`` lacks.

    Raises:
        InputError: If ``annotations`` has events, but none in a video of ``results``.
    """
    matches = NameIndex(results.videos).match_names(annotations.videos)
    indices: dict[str | None, int] = {video: index for index, video in enumerate(results.videos)}
    video_map = np.array([indices.get(matches[name], -1) for name in annotations.videos], np.int64)
    if missing := [name for name in annotations.videos if matches[name] is None]:
        if len(missing) == len(annotations.videos):
            raise InputError(
                f'No video of the annotations ({format_names(missing, 3)}) is in the results '
                f'({format_names(results.videos, 3)}).',
                code='no_matching_videos',
            )
        notes.append(
            f'Skipped the annotations of {format_count(len(missing), "video")} that the results '
            f'lack: {format_names(missing, 3)}.'
        )
    class_map = to_class_indices(annotations.labels, results.labels, unknown_index=-2)
    class_map[[label == ANY_CLASS for label in annotations.labels]] = -1
    aligned = replace(
        annotations,
        videos=results.videos,
        labels=results.labels,
        video_ids=video_map[annotations.video_ids],
        label_ids=class_map[annotations.label_ids],
        durations=results.durations,
        locations=(),
    )
    return aligned.select_rows((aligned.video_ids >= 0) & (aligned.label_ids >= -1))


def _infer_exclusive_classes(bouts: Results, positives: Points) -> BoolArray:
    """Return the (C, C) mask of class pairs that are detected and never overlap in either table."""
    class_count = len(bouts.labels)
    is_detected = np.bincount(bouts.label_ids, minlength=class_count) > 0
    is_exclusive = np.outer(is_detected, is_detected) | np.eye(class_count, dtype=bool)
    segments = positives.select_rows(~np.isnan(positives.spans[:, 0]))
    for table in bouts, segments:
        masks = {index: table.label_ids == index for index in np.unique(table.label_ids).tolist()}
        sets = {
            index: IntervalSet(table.video_ids[mask], table.spans[mask])
            for index, mask in masks.items()
        }
        for first, second in combinations(masks, 2):
            mask = masks[second]
            if sets[first].overlaps_spans(table.video_ids[mask], table.spans[mask]).any():
                is_exclusive[first, second] = is_exclusive[second, first] = False
    return is_exclusive


def _estimate_lengths(bouts: Results, positives: Points) -> FloatArray:
    """Return the (C, 2) median and maximum length of bouts and segments; 0 without either."""
    label_ids = np.concatenate([bouts.label_ids, positives.label_ids])
    lengths = np.diff(np.concatenate([bouts.spans, positives.spans]))[:, 0]
    samples = [lengths[(label_ids == index) & (lengths > 0)] for index in range(len(bouts.labels))]
    return np.array(
        [np.quantile(sample, [0.5, 1]) if len(sample) else [0, 0] for sample in samples]
    )


def _split_by_class(
    bouts: Results, positives: Points, negatives: Points, lengths: FloatArray
) -> dict[int, ClassEvents]:
    """Return the events of one recording, by the index of each class that occurs in it."""
    assert bouts.scores is not None
    is_point = np.isnan(positives.spans[:, 0])
    negative_spans = negatives.extents
    classes = {}
    for index in np.union1d(bouts.label_ids, positives.label_ids).tolist():
        default_length, max_length = lengths[index]
        is_bout, is_positive = bouts.label_ids == index, positives.label_ids == index
        segments = positives.spans[is_positive & ~is_point]
        times = np.unique(positives.times[is_positive & is_point])
        # A point inside an annotated segment of its class is the same action.
        times = times[find_overlapping(np.stack([times, times], axis=1), segments) < 0]
        classes[index] = ClassEvents(
            detections=bouts.spans[is_bout],
            scores=bouts.scores[is_bout],
            segments=segments,
            times=times[~np.isin(times, segments[:, 1])],
            negatives=negative_spans[(negatives.label_ids == index) | (negatives.label_ids < 0)],
            default_length=default_length,
            max_length=max_length,
        )
    return classes

"""Scoring of a results file against annotation files."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from mmspl.errors import InputError
from mmspl.fileio.annotations import (
    Paths,
    ReadOptions,
    read_events,
    read_ranges,
    read_subsets,
    to_name_list,
)
from mmspl.fileio.names import NameIndex, find_unknown_labels, normalize_label
from mmspl.fileio.results import Results, read_results
from mmspl.scoring.comparison import Comparison, build_comparison
from mmspl.scoring.events import validate_time_unit
from mmspl.scoring.label_matching import find_unselected_labels
from mmspl.scoring.points import PointScores
from mmspl.scoring.scope import select_video_events
from mmspl.scoring.segments import DEFAULT_THRESHOLDS, SegmentScores
from mmspl.scoring.thresholding import resolve_min_score
from mmspl.structures import Points, Segments


def score_files(
    results: str | Path | Results,
    ground_truth: Paths,
    options: ReadOptions | Mapping[str, Any] | None = None,
    *,
    thresholds: Sequence[float] | None = None,
    min_score: float | None = None,
    reviewed: Paths | None = None,
    unlisted_videos: str | None = None,
    ignored: Paths | None = None,
    skip_labels: Sequence[str] = (),
    accept_overlap: bool = False,
) -> SegmentScores | PointScores:
    """Score detections against annotation files with segments or points.

    Args:
        results: A results file, or the return value of ``read_results``.
        ground_truth: Annotation files.
        options: ``ReadOptions`` for ``ground_truth``, ``reviewed`` and ``ignored``.
        thresholds: The tIoU thresholds; only for segments. By default 0.1 to 0.7.
        min_score: The score threshold of every metric except AP. By default the one that the
            results record.
        reviewed: A file of reviewed intervals. Only they are scored, even in a video without
            events. By default, those that results from ``test`` record.
        unlisted_videos: ``'reviewed'`` or ``'skip'``, if ``reviewed`` omits an annotated video.
        ignored: A file of segments. Detections that overlap one are excluded.
        skip_labels: Labels to exclude on both sides.
        accept_overlap: Also score the videos that the model was trained on.

    Returns:
        ``SegmentScores`` if ``ground_truth`` contains segments, and ``PointScores`` otherwise.

    Raises:
        InputError: If a file is invalid, or the videos, labels or time units do not match.
    """
    options = ReadOptions.from_config(options)
    detections = results if isinstance(results, Results) else read_results(results)
    gt_events = read_events(ground_truth, options, NameIndex(detections.videos))
    if options.labels:
        unselected_labels = find_unselected_labels(detections, to_name_list(options.labels))
        skip_labels = [*skip_labels, *unselected_labels]
    elif options.subset and 'classes' not in detections.meta:
        gt_events.labels += _find_labels_in_other_subsets(
            detections, gt_events, ground_truth, options
        )

    reviewed_intervals = None
    if reviewed:
        reviewed_intervals = read_ranges(reviewed, options, NameIndex(detections.videos))
        reviewed_intervals = _drop_filtered_videos(
            reviewed_intervals, gt_events, ground_truth, options
        )
    elif unlisted_videos:
        raise InputError(
            '`unlisted_videos` needs `reviewed`.', code='unused_option', option='unlisted_videos'
        )

    comparison: Comparison = build_comparison(
        detections,
        cast(Any, gt_events),
        reviewed=reviewed_intervals,
        unlisted_videos=unlisted_videos,
        ignored=read_ranges(ignored, options) if ignored else None,
        skip_labels=skip_labels,
        accept_overlap=accept_overlap,
    )
    comparison.notes[:0] = gt_events.notes
    validate_time_unit(comparison.detections, 'detections')
    validate_time_unit(comparison.ground_truth, 'ground-truth instances')

    min_score = resolve_min_score(detections, min_score)
    if isinstance(gt_events, Segments):
        return SegmentScores(comparison, thresholds or DEFAULT_THRESHOLDS, min_score)
    if thresholds:
        raise InputError(
            'the file contains points, which have no tIoU. Remove `thresholds`.',
            code='unused_option',
            location=str(ground_truth),
            option='thresholds',
        )
    return PointScores(comparison, min_score)


def _drop_filtered_videos(
    reviewed: Segments, gt_events: Points | Segments, paths: Paths, options: ReadOptions
) -> Segments:
    """Remove the videos that may lack ground truth only because an option filtered it out."""
    if not (options.subset or options.annotator or options.subject):
        return reviewed
    gt_index = NameIndex(gt_events.videos)
    extra_names = {name for name in reviewed.videos if not gt_index.find_name(name)}
    if not (options.annotator or options.subject):
        subset_index = NameIndex(read_subsets(paths, options))
        extra_names = {name for name in extra_names if subset_index.find_name(name)}
    names = [name for name in reviewed.videos if name not in extra_names]
    return select_video_events(reviewed, names)


def _find_labels_in_other_subsets(
    detections: Results, gt_events: Points | Segments, paths: Paths, options: ReadOptions
) -> list[str]:
    """Return the detected labels that only other subsets contain, which are thus not typos."""
    unknown_labels = find_unknown_labels(detections.labels, gt_events.labels)
    if not unknown_labels:
        return []
    unknown_keys = set(map(normalize_label, unknown_labels))
    all_labels = read_events(paths, replace(options, subset='all')).labels
    return [label for label in all_labels if normalize_label(label) in unknown_keys]

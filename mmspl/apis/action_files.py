"""Reading of the actions to tabulate or draw, from results files or from annotation files."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from mmspl.active_learning.reviewed_intervals import build_reviewed_intervals
from mmspl.errors import InputError
from mmspl.fileio.annotations import (
    ReadOptions,
    read_events,
    read_points,
    read_ranges,
    to_name_list,
)
from mmspl.fileio.annotations.formats import list_annotation_files
from mmspl.fileio.directories import Paths, to_path_list
from mmspl.fileio.names import NameIndex
from mmspl.fileio.per_video import PerVideoLookup
from mmspl.fileio.results import Results, is_results_file, read_results
from mmspl.fileio.results.agreement import read_agreement
from mmspl.fileio.results.provenance import get_provenance
from mmspl.formatting import format_names
from mmspl.scoring.concatenation import concatenate_results
from mmspl.scoring.label_matching import find_unselected_labels
from mmspl.scoring.reviewed import find_skipped_videos
from mmspl.scoring.scores import describe_score_filter
from mmspl.scoring.thresholding import apply_score_threshold, resolve_min_score
from mmspl.structures import Points, Segments
from mmspl.structures.events import get_video_names

# The reading options that apply to a results file, and those that never apply to an interval file.
_RESULTS_OPTIONS = {'labels', 'durations', 'encoding'}
_ANNOTATION_ONLY_OPTIONS = {'subset', 'rename_labels'}


def read_actions(
    source: Paths,
    options: ReadOptions,
    min_score: float | None,
    has_reviewed_file: bool = False,
    validation: str | Path | None = None,
) -> Points | Segments:
    """Read results files as one thresholded ``Results``, or read annotation files.

    Args:
        source: Results files, or annotation files and directories.
        options: The reading options.
        min_score: The score threshold. By default the one that each results file records.
        has_reviewed_file: Whether ``options`` also applies to a file of reviewed intervals.
        validation: A file of ``validate``, which must apply to every results file.

    Raises:
        InputError: If a file is invalid, or an option would have no effect.
    """
    paths = to_path_list(source)
    if not any(is_results_file(path, options.encoding) for path in list_annotation_files(source)):
        events = read_events(source, replace(options, intervals=options.intervals or 'keep'))
        if min_score is not None:
            raise InputError(
                'annotations have no scores. Remove `min_score`.',
                code='unused_option',
                location=paths[0],
                option='min_score',
            )
        if validation:
            raise InputError(
                '`validation` applies only to results.', code='unused_option', option='validation'
            )
        return events

    _reject_unused_options(paths[0], options, has_reviewed_file)
    results_by_path = {str(path): _read_thresholded(path, options, min_score) for path in paths}
    if validation:
        for results in results_by_path.values():
            attach_validation(results, validation)
    return select_labels(concatenate_results(results_by_path), options)


def select_labels(results: Results, options: ReadOptions) -> Results:
    """Return the classes of ``results`` that the ``labels`` option selects; all by default.

    Args:
        results: The detections.
        options: The reading options.
    """
    if not options.labels:
        return results
    unselected_labels = find_unselected_labels(results, to_name_list(options.labels))
    return results.select_labels(~np.isin(results.labels, unselected_labels))


def add_durations(events: Points | Segments, options: ReadOptions) -> None:
    """Override the videos' durations with those of the ``durations`` option, if it is set.

    Args:
        events: The events, which are modified.
        options: The reading options.
    """
    if not options.durations:
        return
    get_duration = PerVideoLookup(options.durations, 'duration')
    overrides = {video: seconds for video in events.videos if (seconds := get_duration(video))}
    if not overrides:
        raise InputError(
            f'`durations` has no entry for any of the videos {format_names(events.videos, 3)}.',
            code='no_matching_videos',
            option='durations',
        )
    events.durations = events.durations | overrides


def attach_validation(results: Results, path: str | Path) -> None:
    """Store a validation file in the metadata of the results that it applies to.

    Args:
        results: The results, which are modified.
        path: A file that ``validate`` wrote.

    Raises:
        InputError: If ``results`` come from another model.
    """
    agreement = read_agreement(path)
    digest = get_provenance(results).checkpoint_sha256
    if digest and agreement.checkpoint_sha256 not in (None, digest):
        raise InputError(
            'it validates another checkpoint than that of the results. Validate this model.',
            code='checkpoint_mismatch',
            location=path,
            option='validation',
        )
    results.meta['agreement'] = agreement.to_dict()


def read_all_annotations(paths: Paths, options: ReadOptions, results: Results) -> Points:
    """Read points, annotated segments and negatives, with the video names of ``results``.

    Args:
        paths: Annotation files.
        options: The reading options. By default intervals are annotated segments.
        results: The detections.
    """
    options = replace(options, intervals=options.intervals or 'keep')
    return read_points(paths, options, NameIndex(results.videos))


def read_reviewed_time(
    paths: Paths | None,
    unlisted_videos: str | None,
    options: ReadOptions,
    annotations: Points,
    results: Results,
    notes: list[str],
) -> tuple[Segments | None, list[str]]:
    """Return the reviewed intervals, and the reviewed videos: in full if they have no interval.

    Args:
        paths: Files of reviewed intervals. Without any, each annotated video is reviewed in full.
        unlisted_videos: ``reviewed`` or ``skip``, for annotated videos that the files lack.
        options: The reading options.
        annotations: Annotations with the video names of ``results``.
        results: The detections, with their durations.
        notes: Receives a note on the unlisted videos.
    """
    if not paths:
        return None, annotations.videos
    intervals = read_ranges(paths, options, NameIndex(results.videos))
    annotated = [video for video in annotations.videos if video in results.videos]
    intervals, skipped = add_unlisted_intervals(
        intervals, annotated, results, unlisted_videos, notes
    )
    return intervals, [video for video in [*annotated, *intervals.videos] if video not in skipped]


def add_unlisted_intervals(
    reviewed: Segments,
    videos: Sequence[str],
    events: Points | Segments,
    unlisted_videos: str | None,
    notes: list[str],
) -> tuple[Segments, list[str]]:
    """Apply the rule for the videos that a table of reviewed intervals does not list.

    Args:
        reviewed: The reviewed intervals.
        videos: The videos in use.
        events: Events with those videos' durations, where known.
        unlisted_videos: ``reviewed``, ``skip``, or None to reject such videos.
        notes: Receives a note on them.

    Returns:
        The intervals, with a whole one for each included video of known duration; and the videos
        to skip.
    """
    unlisted = sorted(set(videos) - set(get_video_names(reviewed)))
    skipped = find_skipped_videos(unlisted, unlisted_videos, notes)
    included = [] if skipped else unlisted
    durations = {video: seconds for video in included if (seconds := events.durations.get(video))}
    return add_full_intervals(reviewed, durations), skipped


def add_full_intervals(reviewed: Segments | None, durations: Mapping[str, float]) -> Segments:
    """Return the reviewed intervals, and one over the whole of each further video.

    Args:
        reviewed: The reviewed intervals, if any.
        durations: Seconds by video name. A video that has an interval gets no other.
    """
    names = [] if reviewed is None else get_video_names(reviewed)
    spans = [] if reviewed is None else reviewed.spans.tolist()
    added = sorted(durations.keys() - set(names))
    spans += [[0, durations[video]] for video in added]
    return build_reviewed_intervals(names + added, np.array(spans))


def _read_thresholded(path: Path, options: ReadOptions, min_score: float | None) -> Results:
    if path.is_dir():
        raise InputError(
            'the directory contains results. List the results files instead.',
            code='not_a_file',
            location=path,
        )
    results = read_results(path, options.encoding)
    min_score = resolve_min_score(results, min_score)
    results.notes.append(f'{describe_score_filter(min_score)} are included.')
    return apply_score_threshold(results, min_score)


def _reject_unused_options(path: Path, options: ReadOptions, has_reviewed_file: bool) -> None:
    defaults = vars(ReadOptions())
    unused_options = {name for name, value in vars(options).items() if value != defaults[name]}
    unused_options -= _RESULTS_OPTIONS
    if has_reviewed_file:
        unused_options &= _ANNOTATION_ONLY_OPTIONS
    if unused_options:
        names = ', '.join(f'`{name}`' for name in sorted(unused_options))
        raise InputError(
            f'these options do not apply to a results file: {names}.',
            code='unused_option',
            location=path,
            option=min(unused_options),
        )

"""The final table of actions, from a results file and annotation files."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mmspl.apis.action_files import (
    add_full_intervals,
    read_all_annotations,
    read_reviewed_time,
    select_labels,
)
from mmspl.errors import InputError
from mmspl.fileio.annotations import Paths, ReadOptions
from mmspl.fileio.directories import to_path_list
from mmspl.fileio.results import Results, read_results, validate_results_path, write_results
from mmspl.scoring.merging import merge_annotations


def merge(
    results: str | Path,
    annotations: Paths,
    out: str | Path | None = None,
    *,
    reviewed: Paths | None = None,
    unlisted_videos: str | None = None,
    some_clicks: bool = False,
    min_score: float | None = None,
    options: Mapping[str, Any] | None = None,
    force: bool = False,
) -> Results:
    """Override a model's detections with points, annotated segments and negatives.

    Args:
        results: A results file.
        annotations: Annotation files in any format.
        out: The results file to write.
        reviewed: A file of the intervals in which every action is annotated. By default each
            annotated video is reviewed in full.
        unlisted_videos: For annotated videos that ``reviewed`` lacks: ``reviewed``, or ``skip`` if
            they have no reviewed time. Their annotations apply in both cases.
        some_clicks: Only some actions are annotated, so no time is reviewed.
        min_score: The score threshold. By default the one that ``results`` records.
        options: ``ReadOptions`` for ``annotations`` and ``reviewed``.
        force: Overwrite ``out`` even if it is not an earlier results file.

    Returns:
        The merged actions, with their ``sources`` and with notes.

    Raises:
        InputError: If an input is invalid, or ``out`` would overwrite a user's file.
    """
    if some_clicks and reviewed:
        raise InputError(
            'Set either `reviewed` or `some_clicks`.', code='unused_option', option='some_clicks'
        )
    if out is not None:
        inputs = [results, *to_path_list(annotations), *to_path_list(reviewed or [])]
        validate_results_path(out, force, inputs)
    read_options = ReadOptions.from_config(options)
    detections = select_labels(read_results(results), read_options)
    points = read_all_annotations(annotations, read_options, detections)
    notes = list(points.notes)
    intervals, videos = read_reviewed_time(
        reviewed, unlisted_videos, read_options, points, detections, notes
    )
    if some_clicks:
        videos = []
    elif not reviewed:
        notes.append(
            'Each annotated video counts as fully reviewed, so it has only the annotated actions. '
            'Otherwise, set `reviewed` or `some_clicks`.'
        )
    # A video of unknown duration ends with the last event of either table.
    last_time = max(points.extents.max(initial=0), detections.spans.max(initial=0))
    durations = {video: detections.durations.get(video) or last_time for video in videos}
    intervals = add_full_intervals(intervals, durations)
    merged = merge_annotations(detections, points, intervals, min_score)
    merged.notes[:0] = notes
    if out is not None:
        write_results(out, merged)
    return merged

"""Importing annotations from other tools into a project."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from mmspl.annotate.project import Project
from mmspl.annotate.schemas import Change, Edit, PointRow, ReviewedRow
from mmspl.annotate.video_catalog import VideoCatalog
from mmspl.errors import ValidationReport
from mmspl.fileio.annotations import Paths
from mmspl.formatting import format_count, format_names
from mmspl.ops.intervals import find_overlapping
from mmspl.structures.array_types import FloatArray

_DURATION_TOLERANCE_SECONDS = 1
# Two annotations of a class that are closer than this may describe the same action.
_NEARBY_SECONDS = 1


class ImportPlan(NamedTuple):
    """An edit that imports annotations, and notes for the user on possible duplicates."""

    edit: Edit
    notes: list[str]


def plan_import(
    paths: Paths,
    options: Mapping[str, Any],
    project: Project,
    catalog: VideoCatalog,
    mark_reviewed: bool,
) -> ImportPlan:
    """Return the edit that adds those actions in some files that the project lacks.

    An action keeps one annotation: the project's, unless a segment is imported over a point.

    Args:
        paths: Annotation files or directories.
        options: Options of ``read_points``.
        project: The project, which is not modified.
        catalog: The project's videos.
        mark_reviewed: Also mark the whole of each annotated video as reviewed.

    Raises:
        InputError: If a video is unknown or unreadable, or a point lies after its end.
    """
    existing_points, existing_reviewed = project.load_annotations()
    points = project.read_foreign_rows(paths, options)
    durations = _measure_annotated_videos(points, catalog)
    reviewed = {ReviewedRow(name, 0, end) for name, end in durations.items() if mark_reviewed}

    originals = points  # With the intervals that `intervals` reduced to points.
    if options.get('intervals') in ('start', 'center', 'end'):
        originals = project.read_foreign_rows(paths, {**options, 'intervals': 'keep'})
    new_points = points.difference(existing_points)
    change, notes = _merge_duplicates(new_points, originals, existing_points, points)
    reviewed_change = Change(add=sorted(reviewed.difference(existing_reviewed)))
    return ImportPlan(Edit(points=change, reviewed=reviewed_change), notes)


def _measure_annotated_videos(points: set[PointRow], catalog: VideoCatalog) -> dict[str, float]:
    """Return the duration of each video of ``points``, after validating their times."""
    last_time_by_video = {row.video: row.start for row in sorted(points)}
    report = ValidationReport()
    durations = {}
    for name, last_time in last_time_by_video.items():
        with report.collect_errors():
            catalog.validate_name(name)
            durations[name] = duration = catalog.measure_duration(name)
            if last_time > duration + _DURATION_TOLERANCE_SECONDS:
                report.add_error(
                    f'{name} lasts {duration:.1f} s, but has a click at {last_time:g} s. If the '
                    'times are not in seconds, set `unit`.',
                    code='event_outside_video',
                    option='unit',
                )
    report.raise_errors()
    return durations


def _merge_duplicates(
    new_rows: set[PointRow],
    original_rows: set[PointRow],
    existing_rows: list[PointRow],
    imported_rows: set[PointRow],
) -> tuple[Change[PointRow], list[str]]:
    """Return the change that gives no action a second annotation, and notes on what it merged."""
    originals, existing = _group_rows(original_rows), _group_rows(existing_rows)
    change: Change[PointRow] = Change()
    merged_count = 0
    nearby_rows = []
    for key, rows in _group_rows(new_rows).items():
        old_rows = existing[key]
        if rows[0].is_negative or not old_rows:
            change.add += rows
            continue
        spans, old_spans = _get_spans(rows), _get_spans(old_rows)
        is_segment = spans[:, 0] < spans[:, 1]
        is_old_segment = old_spans[:, 0] < old_spans[:, 1]
        # The extent of each point's action, where the file has it.
        original_spans = _get_spans(originals[key])
        sources = find_overlapping(spans, original_spans + np.array([0, 1e-9]))
        is_reduced = ~is_segment & (sources >= 0)
        extents = spans.copy()
        extents[is_reduced] = original_spans[sources[is_reduced]]

        is_duplicate = np.where(
            is_segment,
            find_overlapping(spans, old_spans[is_old_segment]) >= 0,
            find_overlapping(extents, old_spans) >= 0,
        )
        is_replaced = find_overlapping(old_spans, spans[is_segment & ~is_duplicate]) >= 0
        change.add += [rows[index] for index in np.flatnonzero(~is_duplicate)]
        change.remove += [old_rows[index] for index in np.flatnonzero(is_replaced)]
        merged_count += int(is_duplicate.sum() + is_replaced.sum())

        is_unmatched = find_overlapping(old_spans, extents) < 0
        is_unmatched &= [row not in imported_rows for row in old_rows]
        neighborhoods = old_spans[is_unmatched] + np.array([-_NEARBY_SECONDS, _NEARBY_SECONDS])
        is_nearby = ~is_duplicate & (find_overlapping(extents, neighborhoods) >= 0)
        nearby_rows += [rows[index] for index in np.flatnonzero(is_nearby)]

    notes = []
    if merged_count:
        notes.append(f'Merged {format_count(merged_count, "action")} that had a click already.')
    if nearby_rows:
        locations = [f'{row.label} in {row.video} at {row.start:g} s' for row in nearby_rows]
        notes.append(
            f'Check {format_count(len(nearby_rows), "imported click")} within {_NEARBY_SECONDS} s '
            f'of an earlier one, which may be the same action: {format_names(locations, 5)}.'
        )
    return change, notes


def _group_rows(rows: Iterable[PointRow]) -> defaultdict[tuple[str, str], list[PointRow]]:
    """Return sorted rows by video and label."""
    groups = defaultdict(list)
    for row in sorted(rows):
        groups[row.video, row.label].append(row)
    return groups


def _get_spans(rows: list[PointRow]) -> FloatArray:
    return np.array([(row.start, row.end) for row in rows], np.float64).reshape(-1, 2)

"""Readers of points, segments and reviewed ranges, for the formats of common annotation tools."""

from collections.abc import Mapping
from itertools import compress
from typing import Any, cast

import numpy as np

from mmspl.errors import Diagnostic
from mmspl.fileio.directories import Paths
from mmspl.fileio.names import NameIndex
from mmspl.structures import Points, Segments

from .formats import read_files
from .options import ReadOptions, to_name_list
from .records import EventKind, Records
from .resolving import resolve_events, resolve_ranges
from .video_names import resolve_video_names

__all__ = [
    'Paths',
    'ReadOptions',
    'read_events',
    'read_points',
    'read_ranges',
    'read_segments',
    'read_subsets',
    'to_name_list',
]

OptionsLike = ReadOptions | Mapping[str, Any] | None


def read_points(
    path: Paths, options: OptionsLike = None, video_index: NameIndex | None = None
) -> Points:
    """Read point annotations, with any annotated segments and negative intervals among them.

    Args:
        path: A file or directory, or a list of them.
        options: :class:`ReadOptions`, or a dict of its fields.
        video_index: The existing videos. A name that matches one takes its spelling before
            duplicates and annotators are resolved. Other names are returned unchanged.

    Returns:
        The points in file order, with times in seconds.

    Raises:
        InputError: With all errors of all files.
    """
    return cast(Points, _read_annotations(path, options, video_index, 'points'))


def read_segments(
    path: Paths, options: OptionsLike = None, video_index: NameIndex | None = None
) -> Segments:
    """Read ground-truth segments. Negative annotations are skipped.

    Args:
        path: A file or directory, or a list of them.
        options: :class:`ReadOptions`, or a dict of its fields.
        video_index: The existing videos; see :func:`read_points`.

    Returns:
        The segments in file order, with times in seconds.

    Raises:
        InputError: With all errors of all files.
    """
    return cast(Segments, _read_annotations(path, options, video_index, 'segments'))


def read_events(
    path: Paths, options: OptionsLike = None, video_index: NameIndex | None = None
) -> Points | Segments:
    """Read segments or points, depending on the content. Negative annotations are skipped.

    Args:
        path: A file or directory, or a list of them.
        options: :class:`ReadOptions`, or a dict of its fields.
        video_index: The existing videos; see :func:`read_points`.

    Returns:
        Segments if all events are intervals and ``intervals`` is unset or ``keep``; otherwise
        points.

    Raises:
        InputError: With all errors of all files.
    """
    return _read_annotations(path, options, video_index, 'events')


def read_ranges(
    path: Paths, options: OptionsLike = None, video_index: NameIndex | None = None
) -> Segments:
    """Read reviewed ranges.

    Args:
        path: A file or directory, or a list of them.
        options: :class:`ReadOptions`, or a dict of its fields. Options that do not apply to the
            file are ignored, so those of the points can be reused.
        video_index: The existing videos; see :func:`read_points`.

    Returns:
        The ranges in seconds, merged where they overlap or touch, all labeled ``reviewed``.

    Raises:
        InputError: With all errors of all files.
    """
    return cast(Segments, _read_annotations(path, options, video_index, 'ranges'))


def read_subsets(path: Paths, options: OptionsLike = None) -> dict[str, str]:
    """Read the assignment of videos to subsets.

    Args:
        path: A file or directory, or a list of them.
        options: :class:`ReadOptions`, or a dict of its fields.

    Returns:
        The subset name of each video that has one.
    """
    records = read_files(path, ReadOptions.from_config(options), 'events')
    resolve_video_names(records, None)
    return records.subsets


def _read_annotations(
    path: Paths, options: OptionsLike, video_index: NameIndex | None, kind: EventKind
) -> Points | Segments:
    records = read_files(path, ReadOptions.from_config(options), kind)
    resolve_video_names(records, video_index)
    if kind == 'ranges':
        resolve_ranges(records)
        are_points = False
    else:
        are_points = resolve_events(records)

    if not records.errors and not records.is_selected.any():
        records.add_error(f'no {kind} were found.', code='no_annotations', location=records.origin)
        # The notes list what was skipped, which is the likely cause.
        records.errors += [Diagnostic(note, 'note') for note in records.notes]
    records.raise_errors()
    if records.unused_options and kind != 'ranges':
        references = ', '.join(f'`{option}`' for option in records.unused_options)
        records.add_note(f'these options had no effect: {references}.')
    return _build_events(records, are_points)


def _build_events(records: Records, are_points: bool) -> Points | Segments:
    """Return the selected rows, without excluded videos and unused labels."""
    rows = np.flatnonzero(records.is_selected)
    is_video_included = np.array(
        [bool(video) and video not in records.excluded_videos for video in records.video.names]
    )
    videos = list(compress(records.video.names, is_video_included))
    new_video_ids = np.cumsum(is_video_included) - 1
    used_label_ids, label_ids = np.unique(records.label.ids[rows], return_inverse=True)
    common_fields: dict[str, Any] = dict(
        videos=videos,
        labels=[records.label.names[label_id] for label_id in used_label_ids],
        video_ids=new_video_ids[records.video.ids[rows]],
        label_ids=label_ids,
        locations=records.locations[rows],
        durations={
            video: records.durations[video] for video in videos if video in records.durations
        },
        notes=list(dict.fromkeys(records.notes)),
    )
    spans = np.stack([records.start[rows], records.end[rows]], axis=1)
    if not are_points:
        return Segments(spans=spans, **common_fields)
    interval_spans = np.where(spans[:, :1] < spans[:, 1:], spans, np.nan)
    return Points(times=spans.mean(axis=1), spans=interval_spans, **common_fields)

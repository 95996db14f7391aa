"""The alternative sets of training points of a benchmark."""

import zlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mmspl.errors import InputError, MissingInputError
from mmspl.fileio.annotations import read_points, read_segments
from mmspl.fileio.annotations.point_sampling import sample_points
from mmspl.fileio.names import NameIndex
from mmspl.structures import Points
from mmspl.structures.array_types import IntArray

from .paths import DataRoot, resolve_option_paths, resolve_paths


def read_label_set(
    label_sets: Mapping[str, Mapping[str, Any]],
    name: str | None,
    data_root: DataRoot,
    seed: int,
    video_index: NameIndex | None,
) -> Points:
    """Return the points of one label set.

    Args:
        label_sets: The settings of each label set: optional reader ``options``, and one of
            ``points`` (a file), ``annotators`` (files, of which one is sampled for each video) or
            ``segments`` (a file, with the ``mode`` in which a point is sampled from each segment).
        name: The key of ``label_sets`` to read.
        data_root: The base directory of relative paths.
        seed: The random seed for ``annotators`` and ``segments``.
        video_index: The names of the videos that have inputs, if they are known.
    """
    hint = (
        f'The label sets are {", ".join(label_sets)}; select one with the config override '
        'label_set=NAME (`cfg_options`).'
    )
    if name is None or name not in label_sets:
        raise InputError(
            f'There is no label set {name!r}. {hint}', code='unknown_label_set', option='label_set'
        )
    settings = label_sets[name]
    try:
        path_spec = settings.get('points') or settings.get('annotators') or settings['segments']
        paths = resolve_paths(path_spec, data_root)
        options = resolve_option_paths(settings.get('options'), data_root)
    except MissingInputError as error:
        raise MissingInputError(
            f'no such file, but the label set {name!r} needs it. {hint}',
            code=error.code,
            location=error.location,
            option='label_set',
        ) from None
    if 'annotators' in settings:
        return _sample_annotators([read_points(path, options, video_index) for path in paths], seed)
    if 'segments' in settings:
        return sample_points(read_segments(paths, options, video_index), settings['mode'], seed)
    return read_points(paths, options, video_index)


def _sample_annotators(points_by_annotator: Sequence[Points], seed: int) -> Points:
    """Return, for each video, the points of one random annotator who annotated it."""
    candidates_by_video: dict[str, list[tuple[Points, IntArray]]] = {}
    for points in points_by_annotator:
        for video, rows in points.iter_video_rows():
            if len(rows):
                candidates_by_video.setdefault(video, []).append((points, rows))

    videos, times, spans, labels, locations = [], [], [], [], []
    for video, candidates in candidates_by_video.items():
        rng = np.random.default_rng([seed, zlib.crc32(video.encode())])
        points, rows = candidates[rng.integers(len(candidates))]
        videos += [video] * len(rows)
        times += points.times[rows].tolist()
        spans += points.spans[rows].tolist()
        labels += [points.labels[label_id] for label_id in points.label_ids[rows]]
        locations += [points.locations[row] for row in rows]
    sampled_points = Points.from_columns(videos, times, labels, spans=spans)
    sampled_points.locations = locations
    return sampled_points

"""Simulation of point annotations from ground-truth segments."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from mmspl.errors import InputError
from mmspl.fileio.outputs import write_text
from mmspl.fileio.tables import format_csv
from mmspl.structures import Points, Segments
from mmspl.structures.array_types import FloatArray
from mmspl.structures.events import get_label_names, get_video_names

SAMPLING_MODES = ('uniform', 'gaussian', 'center')
_GAUSSIAN_STD = 1 / 6  # A fraction of the segment's length, so its ends are at 3 sigma.


def sample_points(segments: Segments, mode: str = 'uniform', seed: int = 0) -> Points:
    """Return one point inside each segment.

    Args:
        segments: Ground-truth segments. One that exceeds its video's duration is clipped.
        mode: ``uniform``, ``gaussian`` (centered on the segment and truncated) or ``center``.
        seed: The random seed.
    """
    if mode not in SAMPLING_MODES:
        raise InputError(
            f'`mode` must be one of {", ".join(SAMPLING_MODES)}, not {mode!r}.',
            code='invalid_value',
            option='mode',
        )
    if seed < 0:
        raise InputError(
            f'`seed` must be at least 0, not {seed}.', code='invalid_value', option='seed'
        )
    fractions = _sample_fractions(len(segments), mode, np.random.default_rng(seed))
    starts, ends = segments.spans.T
    durations = np.array([segments.durations.get(video, np.inf) for video in segments.videos])
    video_ends = durations[segments.video_ids]
    ends = np.where(starts < video_ends, np.minimum(ends, video_ends), ends)
    common_fields = {
        key: value for key, value in vars(segments).items() if key not in ('spans', 'scores')
    }
    return Points(times=starts + fractions * (ends - starts), **common_fields)


def _sample_fractions(count: int, mode: str, rng: np.random.Generator) -> FloatArray:
    """Return (count,) relative positions in [0, 1)."""
    if mode == 'uniform':
        return rng.random(count)
    fractions = np.full(count, 0.5)
    if mode == 'gaussian':
        needs_sample = np.ones(count, dtype=bool)
        while needs_sample.any():  # Rejection sampling.
            fractions[needs_sample] = rng.normal(0.5, _GAUSSIAN_STD, needs_sample.sum())
            needs_sample = np.abs(fractions - 0.5) >= 0.5
    return fractions


def write_point_table(
    path: str | Path, points: Points, subsets: Mapping[str, str] | None = None
) -> None:
    """Write points as a ``video,time,label`` table.

    Args:
        path: The output file. It is tab-separated if it ends in ``.tsv``.
        points: The points.
        subsets: The subset of each video, for an additional ``subset`` column.
    """
    videos = get_video_names(points)
    columns: dict[str, list[str] | list[float]] = {
        'video': videos,
        'time': np.round(points.times, 6).tolist(),
        'label': get_label_names(points),
    }
    if subsets:
        columns['subset'] = [subsets.get(video, '') for video in videos]
    delimiter = '\t' if Path(path).suffix.lower() == '.tsv' else ','
    rows = [list(columns), *zip(*columns.values(), strict=True)]
    write_text(path, format_csv(rows, delimiter, quote_text=False))

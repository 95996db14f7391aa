"""Creation of a config from the annotations of partly reviewed videos."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from mmspl.active_learning.reviewed_intervals import compute_training_intervals
from mmspl.errors import InputError
from mmspl.fileio.outputs import reject_overwrite, write_text
from mmspl.fileio.tables import format_csv
from mmspl.structures import Points, Segments
from mmspl.structures.events import get_label_names, get_video_names

from .create import init_config


def init_config_from_reviewed(
    out: str | Path,
    features: Path,
    points: Points,
    reviewed: Segments,
    durations: Mapping[str, float],
    **options: Any,
) -> Path:
    """Write a config that trains on every point, and on no time that was not reviewed.

    Its annotation tables are written next to it, as ``<out>_clicks.csv`` and
    ``<out>_reviewed.csv``.

    Args:
        out: The config's path, which ends in ``.py``.
        features: The feature directory.
        points: The points, annotated segments and negatives, inside ``reviewed`` or not.
        reviewed: The intervals that were annotated exhaustively.
        durations: The seconds of every video in ``points`` and ``reviewed``.
        **options: Further arguments of ``init_config``.

    Returns:
        The config's path.
    """
    config_path = Path(out).expanduser()
    points_path = config_path.with_name(f'{config_path.stem}_clicks.csv')
    reviewed_path = config_path.with_name(f'{config_path.stem}_reviewed.csv')
    intervals = compute_training_intervals(points, reviewed, durations)
    for path in (config_path, points_path, reviewed_path):
        reject_overwrite(path, options.get('force', False))
    # These labels were selected from a list, so a rare one is no typo for a similar one.
    options['classes'] = (
        options.get('classes') or sorted(set(get_label_names(points.split_negatives()[0]))) or None
    )
    write_text(points_path, _format_point_table(points))
    write_text(reviewed_path, _format_interval_table(intervals))
    try:
        return init_config(
            config_path,
            features,
            points_path,
            reviewed=reviewed_path,
            background_videos=sorted(set(intervals.videos) - set(get_video_names(points))) or None,
            point_options={'intervals': 'keep'},
            **options,
        )
    except InputError:
        if not config_path.exists():  # Leftover tables would make a retry require `force`.
            points_path.unlink()
            reviewed_path.unlink()
        raise


def _format_point_table(points: Points) -> str:
    starts = points.extents[:, 0].tolist()
    ends = [None if np.isnan(end) else end for end in points.spans[:, 1].tolist()]
    rows = zip(get_video_names(points), starts, ends, get_label_names(points), strict=True)
    return format_csv([('video', 'start', 'end', 'label'), *rows])


def _format_interval_table(intervals: Segments) -> str:
    starts, ends = intervals.spans.T.tolist()
    rows = zip(get_video_names(intervals), starts, ends, strict=True)
    return format_csv([('video', 'start', 'end'), *rows])

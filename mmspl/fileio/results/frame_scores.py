"""Export of a recording's class scores over time, as a CSV table."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from mmspl.fileio.outputs import write_text
from mmspl.fileio.tables import format_csv
from mmspl.ops.intervals import find_overlapping
from mmspl.structures import TimeBase
from mmspl.structures.array_types import FloatArray

FRAME_SCORES_SIGNATURES = tuple(f'"{unit}","time","score_' for unit in ('frame', 'snippet'))
_TIME_DECIMALS = 6
_SCORE_DECIMALS = 4


def write_frame_scores(
    path: str | Path,
    class_names: Sequence[str],
    scores: FloatArray,
    time_base: TimeBase,
    frame_times: FloatArray | None,
    unobserved: FloatArray,
) -> None:
    """Write one row per frame, with scores interpolated linearly between the snippets' centers.

    Args:
        path: The CSV file to write.
        class_names: The C class names.
        scores: (T, C + 1) snippet scores, with background last.
        time_base: The time base of the snippets.
        frame_times: (F,) the start of each frame in seconds. None writes one row per snippet.
        unobserved: (K, 2) intervals in seconds whose score cells are empty.
    """
    centers = time_base.to_seconds(np.arange(len(scores)) + 0.5)
    times = centers if frame_times is None else frame_times
    columns = [np.interp(times, centers, column) for column in scores.T]
    cells = np.stack(columns, axis=1).round(_SCORE_DECIMALS).astype(object)
    cells[find_overlapping(np.stack([times, times], axis=1), unobserved) >= 0] = None
    header = [
        'snippet' if frame_times is None else 'frame',
        'time',
        *(f'score_{name}' for name in class_names),
        'background',
    ]
    rows = zip(range(len(times)), times.round(_TIME_DECIMALS).tolist(), *cells.T, strict=True)
    write_text(path, format_csv([header, *rows]))

"""The rows of a merged table that are most likely to need a correction."""

from typing import NamedTuple

import numpy as np

from mmspl.fileio.results import Results
from mmspl.structures import Segments
from mmspl.structures.events import get_label_names, get_video_names

from .reviewed_intervals import get_video_indices

# The key under which the ``meta`` of detections stores the suspected mislabels.
MISLABELS_KEY = 'suspects'

_MAX_ROW_COUNT = 1000


class LabeledInterval(NamedTuple):
    """An action instance of a named video, in seconds."""

    video: str
    start: float
    end: float
    class_name: str


def rank_doubtful_detections(merged: Results) -> list[LabeledInterval]:
    """Return at most 1,000 rows that nobody has corrected or accepted, the most doubtful first.

    Rows whose point is a suspected mislabel come first, then detections by ascending score.

    Args:
        merged: The result of ``merge_annotations``. Its ``meta`` may hold suspected mislabels.
    """
    assert merged.sources is not None and merged.scores is not None
    has_point = np.isin(merged.sources, ('point', 'point_only'))
    suspects = [LabeledInterval(*row) for row in merged.meta.get(MISLABELS_KEY, ())]
    suspect_table = Segments.from_columns(
        [suspect.video for suspect in suspects],
        [(suspect.start, suspect.end) for suspect in suspects],
        [suspect.class_name for suspect in suspects],
    )
    class_names = np.array(get_label_names(merged), np.str_)
    starts, ends = merged.spans.T
    indices: list[int] = []
    video_indices = get_video_indices(suspect_table, merged.videos)
    for suspect, video_index in zip(suspects, video_indices, strict=True):
        mask = has_point & (merged.video_ids == video_index) & (class_names == suspect.class_name)
        indices += np.flatnonzero(mask & (starts < suspect.end) & (suspect.start < ends)).tolist()

    unchecked_indices = np.flatnonzero(merged.sources == 'model')
    order = np.argsort(merged.scores[unchecked_indices], kind='stable')
    indices += unchecked_indices[order].tolist()
    rows = merged.select_rows(np.array(list(dict.fromkeys(indices))[:_MAX_ROW_COUNT], np.int64))
    columns = get_video_names(rows), *rows.spans.T.tolist(), get_label_names(rows)
    return [LabeledInterval(*row) for row in zip(*columns, strict=True)]

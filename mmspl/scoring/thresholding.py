"""Selection of the detections that are reported as actions."""

from typing import TypeVar

import numpy as np

from mmspl.errors import InputError
from mmspl.fileio.results import Results
from mmspl.ops.intervals import merge_intervals
from mmspl.scoring.collect import TIME_DECIMALS
from mmspl.scoring.events import compute_groups
from mmspl.structures import Segments

SegmentsT = TypeVar('SegmentsT', bound=Segments)


def resolve_min_score(results: Results, min_score: float | None) -> float | None:
    """Return ``min_score`` if it is set, and otherwise the threshold that ``results`` records.

    Args:
        results: The detections.
        min_score: The threshold that the user set, or None.
    """
    return results.meta.get('default_min_score') if min_score is None else min_score


def apply_score_threshold(segments: SegmentsT, min_score: float | None) -> SegmentsT:
    """Return the detections whose score reaches a threshold. Annotated rows are always included.

    Args:
        segments: Detections, or segments without scores.
        min_score: The score threshold. None selects all rows.

    Raises:
        InputError: If ``min_score`` is None and the detections look like a ranked list.
    """
    if segments.scores is None or not len(segments):
        return segments
    sources = segments.sources if isinstance(segments, Results) else None
    if min_score is not None:
        is_selected = segments.scores >= min_score
        if sources is not None:
            is_selected |= sources != 'model'
        return segments.select_rows(is_selected)
    if sources is None and np.ptp(segments.scores) > 0:
        spans = segments.spans.round(TIME_DECIMALS)
        bout_groups, _ = merge_intervals(compute_groups(segments), spans, merge_touching=False)
        if len(bout_groups) < len(segments):
            raise InputError(
                'Detections of one class overlap, as in a ranked list of proposals, and the '
                'results record no score threshold. Set `min_score`: 0.5 for the default recipe, '
                'or the lowest score to include all detections.',
                code='missing_score_threshold',
                option='min_score',
            )
    return segments

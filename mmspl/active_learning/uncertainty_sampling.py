"""Uncertainty sampling: ranking unreviewed intervals by the entropy of a model's scores."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.special import entr

from mmspl.fileio.results import Results
from mmspl.ops.intervals import find_gaps
from mmspl.structures import Points, Segments
from mmspl.structures.array_types import FloatArray
from mmspl.structures.events import index_names

from .reviewed_intervals import build_event_intervals, compute_half_spacing

if TYPE_CHECKING:
    from mmaction.structures import ActionDataSample

# The key under which the ``meta`` of detections stores the ranked intervals.
RANKED_INTERVALS_KEY = 'stretches'

# The expected number of instances in an interval. Shorter intervals would truncate more of them.
_INSTANCES_PER_INTERVAL = 8
_MIN_INTERVAL_SECONDS = 1.0
_MAX_INTERVAL_COUNT = 1000


class VideoInterval(NamedTuple):
    """An interval of a named video, in seconds."""

    video: str
    start: float
    end: float


def rank_unreviewed_intervals(
    samples: Iterable['ActionDataSample'], points: Points, reviewed: Segments
) -> list[VideoInterval]:
    """Split the unreviewed time into intervals, and rank them by mean predictive entropy.

    Args:
        samples: A model's predictions from ``inference_localizer``, each with its video's name.
        points: The annotations, whose spacing sets the length of an interval.
        reviewed: The reviewed intervals.

    Returns:
        At most 1,000 intervals, the most uncertain first.
    """
    positives, _ = points.split_negatives()
    target_length = _INSTANCES_PER_INTERVAL * 2 * compute_half_spacing(positives)
    reviewed_spans = {video: reviewed.spans[rows] for video, rows in reviewed.iter_video_rows()}
    ranking = []
    for sample in samples:
        entropies = entr(sample.snippet_scores.clip(max=1)).sum(1)
        snippet_centers = sample.time_base.to_seconds(np.arange(len(entropies)) + 0.5)
        spans = reviewed_spans.get(sample.video_name, np.empty((0, 2)))
        for start, end in _split_gaps(find_gaps(spans, 0.0, sample.duration), target_length):
            first_snippet, stop_snippet = np.searchsorted(snippet_centers, (start, end))
            if first_snippet < stop_snippet:
                entropy = entropies[first_snippet:stop_snippet].mean()
                ranking.append((-entropy, VideoInterval(sample.video_name, start, end)))
    return [interval for _, interval in sorted(ranking)[:_MAX_INTERVAL_COUNT]]


def get_suggested_intervals(detections: Results, reviewed: Segments) -> list[VideoInterval]:
    """Return the stored ranked intervals whose center has not been reviewed since.

    Args:
        detections: Their ``meta`` may hold the result of :func:`rank_unreviewed_intervals`.
        reviewed: The current reviewed intervals.
    """
    intervals = [VideoInterval(*row) for row in detections.meta.get(RANKED_INTERVALS_KEY, ())]
    videos, video_indices = index_names(interval.video for interval in intervals)
    centers = np.array([(interval.start + interval.end) / 2 for interval in intervals])
    is_reviewed = build_event_intervals(reviewed, videos).contains_times(video_indices, centers)
    return [intervals[index] for index in np.flatnonzero(~is_reviewed)]


def _split_gaps(gaps: FloatArray, target_length: float) -> Iterator[tuple[float, float]]:
    """Yield equal parts of about ``target_length`` seconds of each gap that is long enough."""
    for start, end in gaps.tolist():
        if end - start >= _MIN_INTERVAL_SECONDS:
            part_count = max(1, round((end - start) / target_length))
            yield from pairwise(np.linspace(start, end, part_count + 1).tolist())

"""Bouts: the unions of overlapping detections of one class."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mmspl.fileio.results.results import SOURCES, Results
from mmspl.formatting import format_count
from mmspl.ops.intervals import find_merged_indices, merge_intervals
from mmspl.structures.array_types import FloatArray
from mmspl.structures.events import get_label_names, get_video_names


class Bout(NamedTuple):
    """A bout as ELAN and BORIS store it. ``source`` is empty if the results have none."""

    start_ms: int
    end_ms: int
    score: float
    source: str = ''


BoutsByClass = dict[str, list[Bout]]


def to_milliseconds(spans: FloatArray) -> FloatArray:
    """Return (N, 2) spans in whole milliseconds, non-negative and at least 1 ms long."""
    starts = np.maximum((spans[:, 0] * 1000).round(), 0)
    ends = np.maximum((spans[:, 1] * 1000).round(), starts + 1)
    return np.stack([starts, ends], axis=1)


def merge_into_bouts(detections: Results, spans: FloatArray) -> Results:
    """Return the unions of each class's overlapping detections, sorted by video, class and start.

    Each has the highest score and the least annotated source of its detections.

    Args:
        detections: N detections. Without scores, each has a score of 1.
        spans: (N, 2) their spans, rounded to the precision at which they overlap.
    """
    class_count = max(len(detections.labels), 1)
    groups = detections.video_ids * class_count + detections.label_ids
    bout_groups, bout_spans = merge_intervals(groups, spans, merge_touching=False)
    bout_indices = find_merged_indices(groups, spans, merge_touching=False)
    scores = np.full(len(bout_groups), -np.inf)
    np.maximum.at(scores, bout_indices, 1.0 if detections.scores is None else detections.scores)
    sources = None
    if detections.sources is not None:
        sources = np.empty(len(bout_groups), detections.sources.dtype)
        for source in SOURCES:
            sources[bout_indices[detections.sources == source]] = source
    return replace(
        detections,
        video_ids=bout_groups // class_count,
        label_ids=bout_groups % class_count,
        spans=bout_spans,
        scores=scores,
        sources=sources,
        locations=(),
    )


def list_bouts(detections: Results) -> dict[str, BoutsByClass]:
    """Return each video's and class's bouts, and add a note to ``detections`` if any are merged."""
    merged = merge_into_bouts(detections, to_milliseconds(detections.spans))
    if merged_count := len(detections) - len(merged):
        detections.notes.append(
            f'Merged {format_count(merged_count, "detection")} into others of the same class, '
            'because this format does not allow overlaps within a class.'
        )
    assert merged.scores is not None
    bouts: dict[str, BoutsByClass] = {
        video: {label: [] for label in merged.labels} for video in merged.videos
    }
    sources = [''] * len(merged) if merged.sources is None else merged.sources.tolist()
    columns = merged.spans.astype(int).tolist(), merged.scores.tolist(), sources
    rows = zip(get_video_names(merged), get_label_names(merged), *columns, strict=True)
    for video, label, (start, end), score, source in rows:
        bouts[video][label].append(Bout(start, end, score, source))
    return bouts

"""The rules by which annotations override detections, for one recording.

Rows are placed in order of priority, and each is bounded by those placed before it: annotated
segments, points that the model missed, detections with points, and the remaining detections. In
reviewed time, the rows of points then take over the adjacent detections that were removed.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from mmspl.ops.intervals import find_gaps, find_overlapping
from mmspl.structures.array_types import BoolArray, FloatArray, IntArray

# A point this close to a detection without points belongs to it: key presses lag their actions.
MAX_POINT_DISTANCE_SECONDS = 1.0
# A detection is removed, not trimmed, if less than this fraction of it would remain.
_MIN_REMAINING_FRACTION = 0.5


class MergedRow(NamedTuple):
    """One action of the merged table. ``score`` is None for an annotated action."""

    start: float
    end: float
    class_index: int
    source: str
    score: float | None = None


@dataclass
class ClassEvents:
    """The events of one class in one recording, in seconds.

    Attributes:
        detections: (N, 2) ascending bouts that do not overlap.
        scores: (N,) their scores.
        segments: (S, 2) annotated segments.
        times: (P,) ascending, distinct points outside ``segments``.
        negatives: (K, 2) negative intervals; of zero length for a negative point.
        default_length: The length of an action that the model missed.
        max_length: The length of the class's longest known action.
        matches: (P,) the detection of each point, or -1.
        missed_spans: (M, 2) the spans of the points without a detection.
    """

    detections: FloatArray
    scores: FloatArray
    segments: FloatArray
    times: FloatArray
    negatives: FloatArray
    default_length: float
    max_length: float
    matches: IntArray = field(init=False)
    missed_spans: FloatArray = field(init=False)


def merge_recording(
    classes: dict[int, ClassEvents], is_exclusive: BoolArray, reviewed: FloatArray, duration: float
) -> list[MergedRow]:
    """Return the actions of one recording.

    Args:
        classes: The events by class index. ``times`` may be modified.
        is_exclusive: (C, C) whether two classes cannot overlap. The diagonal is True.
        reviewed: (R, 2) intervals in which every action has a point or a segment.
        duration: The recording's length in seconds, or infinity.
    """
    competitors = {
        index: [other for key, other in classes.items() if is_exclusive[index, key]]
        for index in classes
    }
    barriers = {
        index: np.vstack([events.negatives, *(other.segments for other in competitors[index])])
        for index, events in classes.items()
    }
    outside = np.array([[-np.inf, 0], [duration, np.inf]])
    for index, events in classes.items():
        _match_points(events, barriers[index])
    for index, events in classes.items():
        _estimate_missed_spans(events, competitors[index], np.vstack([barriers[index], outside]))

    rows = []
    for index, events in classes.items():
        missed_spans = [other.missed_spans for other in competitors[index]]
        class_barriers = np.concatenate([barriers[index], *missed_spans])
        matched_spans = _split_matched_detections(events, class_barriers)
        for source, spans in (
            ('segment', events.segments),
            ('point_only', events.missed_spans),
            ('point', matched_spans),
        ):
            rows += [MergedRow(start, end, index, source) for start, end in spans.tolist()]
        rows += _trim_detections(
            events, index, np.vstack([class_barriers, reviewed, matched_spans])
        )
    if not len(reviewed):
        return rows
    return _extend_point_rows(rows, classes, competitors, is_exclusive, reviewed)


def _match_points(events: ClassEvents, barriers: FloatArray) -> None:
    """Set ``matches``. A point next to an otherwise unannotated detection moves to its center."""
    detections, times = events.detections, events.times
    events.matches = matches = find_overlapping(np.stack([times, times], axis=1), detections)
    is_available = find_overlapping(detections, barriers) < 0
    is_available[matches[matches >= 0]] = False
    for index in np.flatnonzero(matches < 0):
        following = int(np.searchsorted(detections[:, 0], times[index]))
        distances = {
            candidate: np.abs(detections[candidate] - times[index]).min()
            for candidate in (following - 1, following)
            if 0 <= candidate < len(detections) and is_available[candidate]
        }
        if distances and min(distances.values()) <= MAX_POINT_DISTANCE_SECONDS:
            matches[index] = nearest = min(distances, key=distances.__getitem__)
            is_available[nearest] = False
            times[index] = detections[nearest].mean()
    order = np.argsort(times)
    events.times, events.matches = times[order], matches[order]


def _estimate_missed_spans(
    events: ClassEvents, competitors: list[ClassEvents], barriers: FloatArray
) -> None:
    """Set ``missed_spans``: the default length around each point, up to the adjacent actions.

    A competing class's detection that contains only such points is a confusion, so they extend
    over it.
    """
    times = events.times[events.matches < 0]
    all_times = np.unique(np.concatenate([other.times for other in competitors]))
    midpoints = (all_times[1:] + all_times[:-1]) / 2
    matched = [other.detections[other.matches[other.matches >= 0]] for other in competitors]
    barriers = np.concatenate([barriers, np.stack([midpoints, midpoints], axis=1), *matched])
    spans = times[:, None] + np.array([-0.5, 0.5]) * events.default_length
    hosts = np.concatenate([other.detections for other in competitors])
    hosts = hosts[find_overlapping(hosts, np.concatenate(matched)) < 0]
    host_indices = find_overlapping(np.stack([times, times], axis=1), hosts)
    for row in np.flatnonzero(host_indices >= 0):
        reach = events.max_length / 2
        start, end = hosts[host_indices[row]].clip(times[row] - reach, times[row] + reach)
        spans[row] = min(spans[row, 0], start), max(spans[row, 1], end)
    events.missed_spans = _clip_to_barriers(spans, times, barriers)


def _split_matched_detections(events: ClassEvents, barriers: FloatArray) -> FloatArray:
    """Return a span for each matched point. Points that share a detection divide it halfway."""
    times, matches = events.times[events.matches >= 0], events.matches[events.matches >= 0]
    midpoints = ((times[1:] + times[:-1]) / 2)[matches[1:] == matches[:-1]]
    barriers = np.concatenate([barriers, np.stack([midpoints, midpoints], axis=1)])
    return _clip_to_barriers(events.detections[matches], times, barriers)


def _clip_to_barriers(spans: FloatArray, times: FloatArray, barriers: FloatArray) -> FloatArray:
    """Clip each span to the nearest barriers around its time. One that contains it is ignored."""
    barriers = barriers[(barriers[:, 0] < barriers[:, 1]) | ~np.isin(barriers[:, 0], times)]
    ends = np.append(-np.inf, np.sort(barriers[:, 1]))
    starts = np.append(np.sort(barriers[:, 0]), np.inf)
    lower = ends[np.searchsorted(ends, times, 'right') - 1]
    upper = starts[np.searchsorted(starts, times, 'left')]
    return spans.clip(lower[:, None], upper[:, None])


def _trim_detections(
    events: ClassEvents, class_index: int, barriers: FloatArray
) -> list[MergedRow]:
    """Return the parts of the detections outside ``barriers``, which hold all annotated time."""
    negative_points = events.negatives[events.negatives[:, 0] == events.negatives[:, 1]]
    # A detection that overlaps an annotated segment of its class is the same action.
    is_kept = find_overlapping(events.detections, np.vstack([events.segments, negative_points])) < 0
    gaps = find_gaps(barriers[barriers[:, 0] < barriers[:, 1]], -np.inf, np.inf)
    first_gaps = np.searchsorted(gaps[:, 1], events.detections[:, 0], 'right')
    stop_gaps = np.searchsorted(gaps[:, 0], events.detections[:, 1], 'left')
    rows = []
    for index in np.flatnonzero(is_kept & (first_gaps < stop_gaps)):
        start, end = events.detections[index]
        parts = gaps[first_gaps[index] : stop_gaps[index]].clip(start, end)
        if np.diff(parts).sum() >= _MIN_REMAINING_FRACTION * (end - start):
            score = float(events.scores[index])
            rows += [MergedRow(low, high, class_index, 'model', score) for low, high in parts]
    return rows


def _extend_point_rows(
    rows: list[MergedRow],
    classes: dict[int, ClassEvents],
    competitors: dict[int, list[ClassEvents]],
    is_exclusive: BoolArray,
    reviewed: FloatArray,
) -> list[MergedRow]:
    """Return the rows, with those of points extended over the removed detections that they touch.

    Such a detection is usually a part of the action that the model split off or confused, so
    dropping its time would shorten the totals. Two rows divide the time between them in the ratio
    of their classes' default lengths. No end moves beyond the class's maximum length.
    """
    spans = np.reshape([row[:2] for row in rows], (-1, 2))
    class_indices = np.array([row.class_index for row in rows], np.int64)
    has_point = np.array([row.source in ('point', 'point_only') for row in rows], bool)
    default_lengths = np.array([classes[row.class_index].default_length for row in rows])
    extended = spans.copy()
    for index, events in classes.items():
        is_competitor, is_own = is_exclusive[index, class_indices], class_indices == index
        detections = [
            other.detections[find_overlapping(other.detections, other.negatives) < 0]
            for other in competitors[index]
        ]
        excluded = [
            find_gaps(np.concatenate(detections), 0, np.inf),
            find_gaps(reviewed, 0, np.inf),
            events.negatives,
            spans[is_competitor],
        ]
        for start, end in find_gaps(np.concatenate(excluded), 0, np.inf):
            is_before = is_competitor & has_point & (spans[:, 1] == start)
            is_after = is_competitor & has_point & (spans[:, 0] == end)
            if total_length := default_lengths[is_before | is_after].sum():
                boundary = np.interp(
                    default_lengths[is_before].sum(), [0, total_length], [start, end]
                )
                extended[is_own & is_before, 1] = extended[is_own & is_after, 0] = boundary
        max_extension = (events.max_length - np.diff(spans[is_own])).clip(min=0)
        extended[is_own] = extended[is_own].clip(
            spans[is_own] - max_extension, spans[is_own] + max_extension
        )
    return [
        row._replace(start=start, end=end)
        for row, (start, end) in zip(rows, extended.tolist(), strict=True)
    ]

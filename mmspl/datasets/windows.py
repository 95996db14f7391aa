"""Splitting a video into training windows."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mmspl.ops.intervals import count_coverage, find_true_runs
from mmspl.structures import PointAnnotations
from mmspl.structures.array_types import BoolArray, FloatArray, IntArray

from .video_record import VideoRecord


class Window(NamedTuple):
    """The snippets ``start:stop`` of ``dataset.videos[video_index]``."""

    video_index: int
    start: int
    stop: int


def split_into_windows(video: VideoRecord, max_snippets: int) -> list[tuple[int, int]]:
    """Split the reviewed, valid part of a video into windows that omit no point or negative.

    Args:
        video: An annotated video.
        max_snippets: The maximum length of a window.

    Returns:
        Disjoint, ascending, half-open snippet ranges.
    """
    if video.is_fully_usable and video.length <= max_snippets:
        return [(0, video.length)]
    positive_spans = video.point_annotations.positive_spans
    is_positive = count_coverage(positive_spans, video.length) > 0
    is_negative = count_coverage(video.point_annotations.negative_spans, video.length) > 0
    cut_counts = _count_cut_segments(positive_spans, video.length, max_snippets)
    margin = max_snippets // 4

    windows = []
    for start, run_stop in find_true_runs(compute_usable_mask(video)).tolist():
        # The infinite sentinels give every snippet a previous and a next positive.
        positives = np.r_[-np.inf, start + np.flatnonzero(is_positive[start:run_stop]), np.inf]
        while start < run_stop:
            stop = _choose_window_stop(start, run_stop, positives, cut_counts, max_snippets)
            negatives = start + np.flatnonzero(is_negative[start:stop])
            window = _trim_background_window(start, stop, positives, negatives, margin)
            if window[0] < window[1]:
                windows.append(window)
            start = stop
    return windows


def crop_annotations(video: VideoRecord, ranges: Sequence[tuple[int, int]]) -> VideoRecord:
    """Return a copy of a video with only the annotations inside some ranges.

    Args:
        video: An annotated video.
        ranges: Disjoint, ascending, half-open snippet ranges; possibly none.
    """
    cropped = copy.copy(video)
    if list(ranges) == [(0, video.length)]:
        return cropped
    ranges = ranges or [(0, 0)]
    parts = [video.point_annotations.slice(start, stop) for start, stop in ranges]
    annotations = PointAnnotations.concatenate(parts, np.array([start for start, _ in ranges]))
    cropped.point_annotations = replace(annotations, length=video.length)
    cropped.point_segment_times = video.time_base.to_seconds(annotations.segments)
    cropped.point_times = cropped.point_segment_times.mean(axis=1)

    # A plain point keeps its exact time, unless it is the remainder of a cut segment.
    original = video.point_annotations
    is_plain = ~annotations.is_segment
    snippets = annotations.snippets[is_plain]
    indices = np.searchsorted(original.snippets, snippets).clip(max=original.point_count - 1)
    cropped.point_times[is_plain] = np.where(
        original.snippets[indices] == snippets,
        video.point_times[indices],
        video.time_base.to_seconds(snippets + 0.5),
    )
    return cropped


def compute_usable_mask(video: VideoRecord) -> BoolArray:
    """Return the (T,) mask of the snippets that are both reviewed and valid."""
    return _compute_reviewed_mask(video) & compute_valid_mask(video)


def count_invalid_snippets(video: VideoRecord) -> int:
    """Return the number of snippets that are reviewed, but not valid."""
    if not len(video.quality.invalid_intervals):
        return 0
    return int((_compute_reviewed_mask(video) & ~compute_valid_mask(video)).sum())


def compute_valid_mask(video: VideoRecord) -> BoolArray:
    """Return the (T,) mask of the snippets whose center lies in no invalid interval."""
    return ~_compute_covered_mask(video, video.quality.invalid_intervals)


def _compute_covered_mask(video: VideoRecord, intervals: FloatArray) -> BoolArray:
    """Return the (T,) mask of the snippets whose center lies in disjoint, ascending intervals."""
    centers = video.time_base.to_seconds(np.arange(video.length) + 0.5).clip(0, video.duration)
    started_counts = np.searchsorted(intervals[:, 0], centers, 'right')
    return started_counts > np.searchsorted(intervals[:, 1], centers, 'left')


def _compute_reviewed_mask(video: VideoRecord) -> BoolArray:
    """Return the (T,) mask of the reviewed snippets, in which each annotation has at least one."""
    if video.reviewed is None:
        return np.ones(video.length, bool)
    is_reviewed = _compute_covered_mask(video, video.reviewed)
    annotations = video.point_annotations
    starts, stops = np.concatenate([annotations.positive_spans, annotations.negative_spans]).T
    cumulative_counts = np.concatenate([[0], np.cumsum(is_reviewed)])
    has_no_reviewed_snippet = cumulative_counts[starts] == cumulative_counts[stops]
    is_reviewed[((starts + stops) // 2)[has_no_reviewed_snippet]] = True
    return is_reviewed


def _count_cut_segments(spans: IntArray, length: int, max_snippets: int) -> IntArray:
    """Count the (N, 2) spans that a boundary before each snippet would cut.

    Returns:
        (2, length) the counts among the spans that fit in one window, and among all spans.
    """
    interiors = np.add(spans, [1, 0])
    fits_window = spans[:, 1] - spans[:, 0] <= max_snippets
    return np.stack(
        [count_coverage(interiors[fits_window], length), count_coverage(interiors, length)]
    )


def _choose_window_stop(
    start: int, run_stop: int, positives: FloatArray, cut_counts: IntArray, max_snippets: int
) -> int:
    """Return the end of the window that begins at ``start``.

    In order of priority, the end cuts no segment that fits in a window, leaves no short window,
    cuts no longer segment, and is far from the positive snippets.
    """
    if run_stop - start <= max_snippets:
        return run_stop
    margin = max_snippets // 4
    stops = np.arange(start + max_snippets, start, -1)  # Descending: ties give long windows.
    leaves_short_window = (stops <= start + max_snippets // 2) | (stops > run_stop - margin)
    next_indices = np.searchsorted(positives, stops)
    distances = np.minimum(stops - 1 - positives[next_indices - 1], positives[next_indices] - stops)
    avoidable_cuts, all_cuts = cut_counts[:, stops]
    order = np.lexsort((-distances.clip(max=margin), all_cuts, leaves_short_window, avoidable_cuts))
    return int(stops[order[0]])


def _trim_background_window(
    start: int, stop: int, positives: FloatArray, negatives: IntArray, margin: int
) -> tuple[int, int]:
    """Shrink a window without positives, which trains as background; the result may be empty.

    It loses the snippets within ``margin`` of a neighboring positive, whose action may extend into
    it, but keeps its ``negatives``. A window with a positive is returned unchanged.
    """
    next_index = np.searchsorted(positives, start)
    if positives[next_index] < stop:
        return start, stop
    start = int(max(start, positives[next_index - 1] + 1 + margin))
    stop = int(min(stop, positives[next_index] - margin))
    if len(negatives):
        return min(start, int(negatives[0])), max(stop, int(negatives[-1]) + 1)
    return start, stop

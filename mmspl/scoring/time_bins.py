"""Division of each video's observed time into bins, and bout statistics per bin.

*Video time* is seconds from the start of the video. *Observed time* is the same axis with the
unobserved intervals removed, starting at 0. The bins tile observed time, so their counts and totals
add up to those of the whole video.
"""

from typing import Literal, NamedTuple

import numpy as np

from mmspl.errors import InputError
from mmspl.ops.intervals import IntervalSet, search_sorted_groups
from mmspl.scoring.collect import TIME_DECIMALS
from mmspl.structures.array_types import FloatArray, IntArray

MAX_ROW_COUNT = 2_000_000
MIN_BIN_SECONDS = 1e-3


class Bouts(NamedTuple):
    """N bouts that intersect the observed time.

    Attributes:
        video_ids: (N,) video indices.
        label_ids: (N,) class indices.
        spans: (N, 2) starts and ends in video time.
        observed_spans: (N, 2) the same in observed time.
    """

    video_ids: IntArray
    label_ids: IntArray
    spans: FloatArray
    observed_spans: FloatArray


class BinStatistics(NamedTuple):
    """Statistics for each of B bins and C classes, in seconds of observed time.

    Attributes:
        counts: (B, C) number of bouts that start in the bin.
        covered_seconds: (B, C) time in the bin that bouts cover.
        summed_lengths: (B, C) total length of the bouts that start in the bin.
        latencies: (B, C) time from the bin's start to the first such bout; NaN if there is none.
    """

    counts: IntArray
    covered_seconds: FloatArray
    summed_lengths: FloatArray
    latencies: FloatArray


class TimeBins:
    """The B bins that contain requested time.

    Args:
        requested: The intervals to measure. Every video has at least one.
        observed: Their observed parts. Every video has at least one, which may have zero length.
        bin_seconds: The bin length in video time, or None for one bin per video.
        class_count: The number of classes.

    Attributes:
        video_ids: (B,) ascending video indices.
        indices: (B,) the index of each bin in its video, including omitted bins.
        spans: (B, 2) starts and ends in video time.
        observed_spans: (B, 2) the same in observed time.
        requested_seconds: (B,) the requested time in each bin.
    """

    def __init__(
        self,
        requested: IntervalSet,
        observed: IntervalSet,
        bin_seconds: float | None,
        class_count: int,
    ) -> None:
        if bin_seconds is not None and not MIN_BIN_SECONDS <= bin_seconds < np.inf:
            raise InputError(
                f'`bin_seconds` must be at least {MIN_BIN_SECONDS}, not {bin_seconds:g}.',
                code='invalid_value',
                option='bin_seconds',
            )
        all_video_ids = np.arange(len(requested.has_intervals))
        starts = requested.starts[np.searchsorted(requested.groups, all_video_ids)]
        ends = requested.ends[np.searchsorted(requested.groups, all_video_ids, 'right') - 1]
        step = bin_seconds or (ends - starts).max()
        bin_counts = np.ceil((ends - starts) / step)
        validate_row_count(bin_counts.sum() * max(class_count, 1))

        video_ids, indices = _expand_counts(bin_counts.astype(np.int64))
        spans = starts[video_ids, None] + step * (indices[:, None] + [0, 1])
        spans = np.minimum(spans, ends[video_ids, None]).round(TIME_DECIMALS)
        observed_spans = observed.remove_gaps(video_ids, spans).round(TIME_DECIMALS)
        requested_spans = requested.remove_gaps(video_ids, spans).round(TIME_DECIMALS)
        is_requested = requested_spans[:, 0] < requested_spans[:, 1]
        self.class_count = class_count
        self.video_ids = video_ids[is_requested]
        self.indices = indices[is_requested]
        self.spans = spans[is_requested]
        self.observed_spans = observed_spans[is_requested]
        self.requested_seconds = np.diff(requested_spans[is_requested])[:, 0]

    def compute_statistics(self, bouts: Bouts) -> BinStatistics:
        """Return the statistics of ``bouts`` for each bin and class."""
        starts, ends = bouts.observed_spans.T
        # The end of one interval and the start of the next coincide in observed time, so a point
        # is located by its video time.
        first_bins = np.where(
            bouts.spans[:, 0] == bouts.spans[:, 1],
            self._find_bins(self.spans, bouts.video_ids, bouts.spans[:, 0], 'right'),
            self._find_bins(self.observed_spans, bouts.video_ids, starts, 'right'),
        )
        last_bins = self._find_bins(self.observed_spans, bouts.video_ids, ends, 'left')
        last_bins = np.maximum(last_bins, first_bins)

        shape = len(self.video_ids), self.class_count
        first_cells = first_bins, bouts.label_ids
        counts = np.zeros(shape, np.int64)
        np.add.at(counts, first_cells, 1)
        summed_lengths = np.zeros(shape)
        np.add.at(summed_lengths, first_cells, ends - starts)
        latencies = np.full(shape, np.nan)
        np.fmin.at(latencies, first_cells, starts - self.observed_spans[first_bins, 0])

        # Clip each bout to each of the bins that it intersects.
        bout_indices, bin_offsets = _expand_counts(last_bins - first_bins + 1)
        bins = first_bins[bout_indices] + bin_offsets
        clipped = bouts.observed_spans[bout_indices].clip(
            self.observed_spans[bins, :1], self.observed_spans[bins, 1:]
        )
        covered_seconds = np.zeros(shape)
        cells = bins, bouts.label_ids[bout_indices]
        np.add.at(covered_seconds, cells, clipped[:, 1] - clipped[:, 0])
        return BinStatistics(counts, covered_seconds, summed_lengths, latencies)

    def _find_bins(
        self,
        bin_spans: FloatArray,
        video_ids: IntArray,
        times: FloatArray,
        side: Literal['left', 'right'],
    ) -> IntArray:
        """Return the bin of each time. A time on an edge belongs to the bin on ``side`` of it."""
        return search_sorted_groups(self.video_ids, bin_spans[:, 0], video_ids, times, side) - 1


def validate_row_count(row_count: float) -> None:
    """Raise an ``InputError`` if a time budget would have more than ``MAX_ROW_COUNT`` rows."""
    if row_count > MAX_ROW_COUNT:
        raise InputError(
            f'The table would have {row_count:,.0f} rows; the limit is {MAX_ROW_COUNT:,}. '
            'Summarize fewer videos or classes at a time, or increase `bin_seconds`.',
            code='limit_exceeded',
            option='bin_seconds',
        )


def _expand_counts(counts: IntArray) -> tuple[IntArray, IntArray]:
    """Return the two columns of all pairs ``(i, j)`` with ``0 <= j < counts[i]``."""
    outer_indices = np.repeat(np.arange(len(counts)), counts)
    offsets = np.cumsum(counts) - counts
    return outer_indices, np.arange(len(outer_indices)) - offsets[outer_indices]

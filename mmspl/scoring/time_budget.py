"""The time budget: the count, duration and latency of each class in each video.

A *bout* is a maximal run of overlapping events of one class. Only observed time is measured; see
:mod:`mmspl.scoring.time_bins`.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mmspl.errors import InputError
from mmspl.fileio.results import Results
from mmspl.formatting import TableRow, format_count, format_names
from mmspl.ops.intervals import IntervalSet, merge_intervals
from mmspl.scoring.check_columns import build_check_columns
from mmspl.scoring.collect import TIME_DECIMALS
from mmspl.scoring.events import compute_groups
from mmspl.scoring.observed_time import build_requested_intervals, remove_unobserved_time
from mmspl.scoring.thresholding import apply_score_threshold
from mmspl.scoring.time_bins import BinStatistics, Bouts, TimeBins, validate_row_count
from mmspl.structures import Points, Segments
from mmspl.structures.array_types import BoolArray, FloatArray, IntArray

# The numeric columns of a summary file, in order. The bin columns come first, if there are bins.
BIN_COLUMNS = ('bin', 'bin_start', 'bin_end')
STATISTIC_COLUMNS = (
    'observed_seconds',
    'count',
    'total_seconds',
    'mean_seconds',
    'share',
    'latency_seconds',
)
_OUTPUT_DECIMALS = 9
# A bout counts as truncated if more than this many of its seconds are unobserved.
_TRUNCATION_TOLERANCE = 1e-3


@dataclass
class TimeBudget:
    """A tidy table with one of R rows for each video, class and bin, including zero counts.

    Attributes:
        videos: Video names.
        labels: Class names.
        video_ids: (R,) indices into ``videos``.
        label_ids: (R,) indices into ``labels``.
        numeric_columns: (R,) arrays by column name. NaN means unknown or undefined.
        text_columns: (R,) strings by column name, such as whether each measure was validated.
        notes: What was merged, excluded or unknown.
    """

    videos: list[str]
    labels: list[str]
    video_ids: IntArray
    label_ids: IntArray
    numeric_columns: dict[str, NDArray[Any]]
    text_columns: dict[str, NDArray[Any]]
    notes: list[str]

    @property
    def columns(self) -> dict[str, NDArray[Any]]:
        """All columns by name, in the form that ``pandas.DataFrame`` accepts."""
        return {
            'video': np.array(self.videos, object)[self.video_ids],
            'label': np.array(self.labels, object)[self.label_ids],
            **self.numeric_columns,
            **self.text_columns,
        }

    def iter_rows(self) -> Iterator[TableRow]:
        """Yield a header and then the rows, with None for NaN."""
        counts = self.numeric_columns['count'].tolist()  # Floats, if any is NaN.
        integer_counts = np.array([None if np.isnan(count) else int(count) for count in counts])
        return _iter_table_rows(self.columns | {'count': integer_counts})

    def compute_class_totals(self) -> list[TableRow]:
        """Return a header and one row per class, summed over all videos and sorted by name."""
        is_observed = ~np.isnan(self.numeric_columns['count'])
        counts, total_seconds, observed_seconds = (
            np.bincount(
                self.label_ids,
                np.where(is_observed, self.numeric_columns[name], 0),
                len(self.labels),
            )
            for name in ('count', 'total_seconds', 'observed_seconds')
        )
        columns = {
            'class': np.array(self.labels, object),
            'count': counts.astype(int),
            'total s': total_seconds,
            'mean s': _divide_or_nan(total_seconds, counts),
            '% of time': 100 * _divide_or_nan(total_seconds, observed_seconds),
        }
        header, *rows = _iter_table_rows(columns)
        return [header, *sorted(rows, key=lambda row: str(row[0]))]


def time_budget(
    events: Points | Segments,
    reviewed: Segments | None = None,
    bin_seconds: float | None = None,
    min_score: float | None = None,
) -> TimeBudget:
    """Compute the count, duration and latency of each class's bouts in each video.

    Args:
        events: Detections, segments or points, with the videos' ``durations`` where known.
        reviewed: The observed intervals. A video without any is observed in full.
        bin_seconds: Divide each video into bins of this length.
        min_score: The score threshold for detections. It is required if detections of one class
            overlap, because they may then be a ranked list of proposals.

    Returns:
        One row for each video, class and bin.

    Raises:
        InputError: If ``min_score`` or, with bins, a video's duration is missing; or if the table
            would be too large.
    """
    notes: list[str] = []
    validate_row_count(len(events.videos) * len(events.labels))
    if isinstance(events, Segments):
        events = apply_score_threshold(events, min_score)
    groups, spans = _compute_bout_spans(events, notes)
    is_unmeasurable = _find_unmeasurable_totals(events, groups, spans, notes)
    requested, has_duration = build_requested_intervals(events, reviewed, spans, notes)
    observed = remove_unobserved_time(requested, events, notes)
    if not has_duration.all():
        problem = _describe_unknown_durations(events.videos, has_duration)
        if bin_seconds is not None:
            raise InputError(
                f'`bin_seconds` requires video durations. {problem}',
                code='missing_duration',
                option='durations',
            )
        notes.append(f'Fractions of time require video durations. {problem}')

    bins = TimeBins(requested, observed, bin_seconds, len(events.labels))
    bouts = _select_observed_bouts(groups, spans, len(events.labels), observed, notes)
    statistics = bins.compute_statistics(bouts)
    statistics.covered_seconds[is_unmeasurable[bins.video_ids]] = np.nan
    statistics.summed_lengths[is_unmeasurable[bins.video_ids]] = np.nan

    bin_ids, label_ids = _sort_rows(bins, events.labels)
    columns = _build_statistic_columns(bins, statistics, has_duration, bin_ids, label_ids)
    if bin_seconds is not None:
        bin_columns = bins.indices[bin_ids] + 1, bins.spans[bin_ids, 0], bins.spans[bin_ids, 1]
        columns = dict(zip(BIN_COLUMNS, bin_columns, strict=True)) | columns
    text_columns = {}
    if isinstance(events, Results):
        text_columns = build_check_columns(events, bins, observed, bin_ids, label_ids)
    return TimeBudget(
        videos=events.videos,
        labels=events.labels,
        video_ids=bins.video_ids[bin_ids],
        label_ids=label_ids,
        numeric_columns={name: values.round(_OUTPUT_DECIMALS) for name, values in columns.items()},
        text_columns=text_columns,
        notes=notes,
    )


def _compute_bout_spans(events: Points | Segments, notes: list[str]) -> tuple[IntArray, FloatArray]:
    """Return the (N,) (video, class) groups and the (N, 2) spans of the bouts."""
    spans = events.extents if isinstance(events, Points) else events.spans
    groups, spans = merge_intervals(
        compute_groups(events), spans.round(TIME_DECIMALS), merge_touching=False
    )
    if len(groups) < len(events):
        notes.append(
            f'Merged overlapping events of the same class: {format_count(len(events), "row")} '
            f'into {format_count(len(groups), "bout")}.'
        )
    return groups, spans


def _find_unmeasurable_totals(
    events: Points | Segments, groups: IntArray, spans: FloatArray, notes: list[str]
) -> BoolArray:
    """Return a (V, C) mask of the total times that are unknown because bouts are only points."""
    is_unmeasurable = np.zeros((len(events.videos), len(events.labels)), bool)
    is_point = spans[:, 0] == spans[:, 1]
    is_merged = isinstance(events, Results) and events.sources is not None
    has_scores = isinstance(events, Segments) and events.scores is not None
    if (has_scores and not is_merged) or not is_point.any():
        return is_unmeasurable
    is_unmeasurable.flat[groups[is_point]] = True
    # A class that is annotated only with points has no total in any video.
    label_ids = groups % len(events.labels)
    is_unmeasurable[:, np.setdiff1d(label_ids, label_ids[~is_point])] = True
    names = [events.labels[index] for index in np.flatnonzero(is_unmeasurable.any(axis=0))]
    notes.append(f'Points have no duration, so there is no total time: {format_names(names, 3)}.')
    return is_unmeasurable


def _describe_unknown_durations(videos: list[str], has_duration: BoolArray) -> str:
    names = [videos[index] for index in np.flatnonzero(~has_duration)]
    return (
        f'They are unknown for {format_count(len(names), "video")} ({format_names(names, 3)}). '
        'JSON results record them; otherwise run summarize with `durations` or `reviewed`.'
    )


def _select_observed_bouts(
    groups: IntArray, spans: FloatArray, class_count: int, observed: IntervalSet, notes: list[str]
) -> Bouts:
    """Return the bouts that intersect the observed intervals."""
    video_ids, label_ids = np.divmod(groups, max(class_count, 1))
    is_point = spans[:, 0] == spans[:, 1]
    is_observed = observed.overlaps_spans(video_ids, spans)
    is_observed |= is_point & observed.contains_times(video_ids, spans[:, 0])
    if excluded_count := (~is_observed).sum():
        notes.append(f'Excluded {format_count(excluded_count, "bout")} outside the observed time.')

    video_ids, label_ids, spans = video_ids[is_observed], label_ids[is_observed], spans[is_observed]
    observed_spans = observed.remove_gaps(video_ids, spans).round(TIME_DECIMALS)
    is_truncated = np.diff(observed_spans) < np.diff(spans) - _TRUNCATION_TOLERANCE
    if truncated_count := is_truncated.sum():
        notes.append(
            f'Truncated {format_count(truncated_count, "bout")} at the boundary of a reviewed '
            'interval, of valid time or of the video.'
        )
    return Bouts(video_ids, label_ids, spans, observed_spans)


def _sort_rows(bins: TimeBins, class_names: list[str]) -> tuple[IntArray, IntArray]:
    """Return the (R,) bin and class index of each row, sorted by video, class name and bin."""
    bin_ids, label_ids = np.indices((len(bins.video_ids), len(class_names))).reshape(2, -1)
    alphabetical_ranks = np.argsort(np.argsort(class_names))
    order = np.lexsort((alphabetical_ranks[label_ids], bins.video_ids[bin_ids]))
    return bin_ids[order], label_ids[order]


def _build_statistic_columns(
    bins: TimeBins,
    statistics: BinStatistics,
    has_duration: BoolArray,
    bin_ids: IntArray,
    label_ids: IntArray,
) -> dict[str, NDArray[Any]]:
    """Return the ``STATISTIC_COLUMNS`` for the rows ``(bin_ids, label_ids)``."""
    bin_lengths = bins.observed_spans[:, 1] - bins.observed_spans[:, 0]
    is_unobserved = bin_lengths[bin_ids] == 0
    is_known = has_duration[bins.video_ids] | (bin_lengths == 0)
    observed_seconds = np.where(is_known, bin_lengths, np.nan)[bin_ids]
    counts: NDArray[Any] = statistics.counts[bin_ids, label_ids]
    if is_unobserved.any():
        counts = np.where(is_unobserved, np.nan, counts)
    total_seconds = np.where(is_unobserved, np.nan, statistics.covered_seconds[bin_ids, label_ids])
    return {
        'observed_seconds': observed_seconds,
        'count': counts,
        'total_seconds': total_seconds,
        'mean_seconds': _divide_or_nan(statistics.summed_lengths[bin_ids, label_ids], counts),
        'share': _divide_or_nan(total_seconds, observed_seconds),
        'latency_seconds': statistics.latencies[bin_ids, label_ids],
    }


def _divide_or_nan(numerators: NDArray[Any], denominators: NDArray[Any]) -> FloatArray:
    return numerators / np.where(denominators > 0, denominators, np.nan)


def _iter_table_rows(columns: dict[str, NDArray[Any]]) -> Iterator[TableRow]:
    """Yield the column names and then the rows, with None for NaN."""
    yield list(columns)
    for row in zip(*(column.tolist() for column in columns.values()), strict=True):
        yield [None if value != value else value for value in row]  # Only NaN differs from itself.

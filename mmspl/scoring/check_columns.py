"""The columns of a time budget that say how far each of its measures can be trusted."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mmspl.fileio.results import Results
from mmspl.fileio.results.agreement import MEASURES, Agreement
from mmspl.fileio.results.recording_info import to_spans
from mmspl.ops.intervals import IntervalSet, find_gaps
from mmspl.scoring.observed_time import get_group_spans
from mmspl.scoring.time_bins import TimeBins
from mmspl.structures.array_types import BoolArray, IntArray

CHECK_COLUMNS = ('status', *(f'{measure}_check' for measure in MEASURES))
# Less time than this is rounding: a page and a decoder may disagree on a video's last frame.
_TOLERANCE_SECONDS = 0.25


def build_check_columns(
    results: Results, bins: TimeBins, observed: IntervalSet, bin_ids: IntArray, label_ids: IntArray
) -> dict[str, NDArray[Any]]:
    """Return the ``CHECK_COLUMNS`` of a time budget's R rows.

    A measure is ``annotated`` if a person's annotations determine it. Otherwise it has its class's
    verdict from ``results.meta['agreement']``, or is ``unchecked``.

    Args:
        results: The thresholded detections.
        bins: The bins.
        observed: The observed intervals.
        bin_ids: (R,) the bin of each row.
        label_ids: (R,) its class.
    """
    observed_seconds = np.diff(bins.observed_spans)[:, 0]
    is_unobserved = observed_seconds == 0
    is_out_of_distribution = np.array(
        [results.get_recording(video).is_out_of_distribution for video in results.videos], bool
    )
    statuses = np.select(
        [
            is_out_of_distribution[bins.video_ids],
            is_unobserved,
            observed_seconds < bins.requested_seconds - _TOLERANCE_SECONDS,
        ],
        ['out_of_distribution', 'unobserved', 'partly_observed'],
        'observed',
    )
    columns = {'status': statuses.astype(object)[bin_ids]}

    is_verified = _find_verified_bins(results, bins, observed)[bin_ids]
    is_exact = is_verified & ~_find_estimated_boundaries(results, bins)[bin_ids, label_ids]
    verdicts = _get_verdicts(results)
    for measure in MEASURES:
        class_verdicts = [verdicts.get((name, measure), 'unchecked') for name in results.labels]
        checks = np.array(class_verdicts, object)[label_ids]
        if measure == 'duration':  # Merging changes the totals that the validation measured.
            checks[is_verified & (checks == 'reliable')] = 'unchecked'
        checks[is_exact if measure == 'duration' else is_verified] = 'annotated'
        checks[is_unobserved[bin_ids]] = None
        columns[f'{measure}_check'] = checks
    return columns


def _get_verdicts(results: Results) -> dict[tuple[str, str], str]:
    """Return the verdict of each class and measure that the results' validation has."""
    if not results.meta.get('agreement'):
        return {}
    return {
        (entry.name, measure): getattr(entry, measure).verdict
        for entry in Agreement.from_dict(results.meta['agreement']).classes
        for measure in MEASURES
    }


def _find_verified_bins(results: Results, bins: TimeBins, observed: IntervalSet) -> BoolArray:
    """Return the (B,) mask of the bins in which a person reviewed all observed time."""
    is_verified = np.zeros(len(bins.video_ids), bool)
    for video_id, video in enumerate(results.videos):
        verified = to_spans(results.get_recording(video).verified_intervals)
        if not len(verified):
            continue
        unobserved = find_gaps(get_group_spans(observed, video_id), 0, np.inf)
        unverified = find_gaps(np.concatenate([verified, unobserved]), 0, np.inf)
        unverified = unverified[np.diff(unverified)[:, 0] > _TOLERANCE_SECONDS]
        rows = np.flatnonzero(bins.video_ids == video_id)
        unverified_set = IntervalSet(np.full(len(unverified), video_id), unverified)
        is_verified[rows] = ~unverified_set.overlaps_spans(bins.video_ids[rows], bins.spans[rows])
    return is_verified


def _find_estimated_boundaries(results: Results, bins: TimeBins) -> BoolArray:
    """Return the (B, C) mask of the bins and classes that have a row with estimated ends."""
    has_estimate = np.ones((len(bins.video_ids), len(results.labels)), bool)
    if results.sources is not None:
        for label_id in range(len(results.labels)):
            rows = (results.label_ids == label_id) & (results.sources != 'segment')
            estimates = IntervalSet(results.video_ids[rows], results.spans[rows])
            has_estimate[:, label_id] = estimates.overlaps_spans(bins.video_ids, bins.spans)
    return has_estimate

"""Validation of the time budget's measures against annotations, recording by recording."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mmspl.errors import InputError
from mmspl.fileio.names import NameIndex, find_unknown_labels
from mmspl.fileio.results import Results
from mmspl.fileio.results.agreement import MEASURES, Agreement, ClassAgreement, MeasureAgreement
from mmspl.fileio.results.bouts import merge_into_bouts
from mmspl.formatting import TableRow, format_names
from mmspl.ops.matching import find_closest_segments
from mmspl.scoring.collect import TIME_DECIMALS
from mmspl.scoring.events import validate_time_unit
from mmspl.scoring.merging import align_annotations
from mmspl.scoring.paired_statistics import MIN_PAIR_COUNT, compare_pairs
from mmspl.scoring.thresholding import apply_score_threshold, resolve_min_score
from mmspl.scoring.time_budget import time_budget
from mmspl.structures import Points, Segments
from mmspl.structures.array_types import FloatArray
from mmspl.structures.events import get_video_names

_MIN_TIOU = 0.01  # Nearly any overlap pairs a segment with a bout, so large errors count too.


def compute_agreement(
    detections: Results,
    annotations: Points | Segments,
    reviewed: Segments | None = None,
    min_score: float | None = None,
    videos: Sequence[str] | None = None,
) -> Agreement:
    """Compare each class's count, duration and latency with those of annotations.

    Args:
        detections: Detections of a model that did not train on these recordings, or a second
            rater's events without scores.
        annotations: The reference: points, segments or both. Negatives are ignored.
        reviewed: The intervals in which every action is annotated. By default the whole of each
            video that ``annotations`` lists.
        min_score: The score threshold. By default the one that ``detections`` records.
        videos: The videos to compare, in full where ``reviewed`` has no interval. By default
            those that have reviewed time.

    Raises:
        InputError: If ``detections`` is merged, or has no reviewed recording.
    """
    if detections.sources is not None:
        raise InputError(
            "Merged results contain the annotations. Validate the model's results instead.",
            code='already_merged',
        )
    notes: list[str] = []
    detections = apply_score_threshold(detections, resolve_min_score(detections, min_score))
    points = _to_points(annotations).split_negatives()[0]
    if unknown_labels := find_unknown_labels(points.labels, detections.labels):
        notes.append(f'Classes without any detection: {format_names(unknown_labels)}.')
        detections = replace(detections, labels=detections.labels + unknown_labels)
    if videos is None:
        videos = annotations.videos if reviewed is None else get_video_names(reviewed)
    points = align_annotations(points, detections, notes)
    validate_time_unit(points, 'annotations')
    reference = _replace_events(detections, points, points.extents)
    bouts = merge_into_bouts(detections, detections.spans.round(TIME_DECIMALS))
    bouts.scores = None if detections.scores is None else bouts.scores

    expected, actual = _compute_measures(reference, reviewed), _compute_measures(bouts, reviewed)
    matches = NameIndex(detections.videos).match_names(videos)
    is_compared = np.isin(detections.videos, [name for name in matches.values() if name])
    is_compared &= np.isfinite(expected['count']).any(axis=1)
    if not is_compared.any():
        raise InputError(
            'No recording is both reviewed and observed by the model.', code='no_matching_videos'
        )
    union = _compute_measures(_concatenate_events(bouts, reference), reviewed)
    for measures in expected, actual, union:
        for values in measures.values():
            values[~is_compared] = np.nan

    classes = []
    for index, name in sorted(enumerate(detections.labels), key=lambda item: item[1]):
        pairs: dict[str, Any] = {
            measure: compare_pairs(bouts.videos, expected[measure][:, index], values[:, index])
            for measure, values in actual.items()
        }
        is_segment = (points.label_ids == index) & ~np.isnan(points.spans[:, 0])
        agreement = ClassAgreement(name=name, segment_count=int(is_segment.sum()), **pairs)
        totals = np.stack([table['duration'][:, index] for table in (expected, actual, union)])
        agreement.frame_f1 = _compute_frame_f1(totals)
        _check_sample_size(agreement, bouts, reference.select_rows(is_segment), index)
        classes.append(agreement)
    if any(entry.count.verdict == 'unchecked' for entry in classes):
        notes.append(
            f'A verdict needs {MIN_PAIR_COUNT} recordings and as many annotated instances.'
        )
    if np.isnan(points.spans).any():
        notes.append(
            'A point lies inside its action, so latencies from points are later than onsets.'
        )
    return Agreement(classes=classes, recording_count=int(is_compared.sum()), notes=notes)


def tabulate_agreement(agreement: Agreement) -> list[TableRow]:
    """Return a header and one row for each class and measure."""
    rows: list[TableRow] = [
        ['class', 'measure', 'n', 'r', 'bias', 'lower limit', 'upper limit', 'frame F1', 'verdict']
    ]
    for entry in agreement.classes:
        for measure in MEASURES:
            pairs: MeasureAgreement = getattr(entry, measure)
            name = 'segment length' if pairs.unit == 'segment' else measure
            frame_f1 = entry.frame_f1 if measure == 'duration' else None
            statistics = len(pairs.values), pairs.r, pairs.bias, *(pairs.limits or (None, None))
            rows.append([entry.name, name, *statistics, frame_f1, pairs.verdict])
    return rows


def _to_points(events: Points | Segments) -> Points:
    if isinstance(events, Points):
        return events
    return Points(
        videos=events.videos,
        labels=events.labels,
        video_ids=events.video_ids,
        label_ids=events.label_ids,
        times=events.spans.mean(axis=1),
        spans=events.spans,
    )


def _replace_events(results: Results, events: Points, spans: FloatArray) -> Results:
    """Return other events without scores, in the same recordings and observed time."""
    return replace(
        results,
        spans=spans,
        scores=None,
        locations=(),
        video_ids=events.video_ids,
        label_ids=events.label_ids,
    )


def _concatenate_events(first: Results, second: Results) -> Results:
    columns: dict[str, Any] = {
        name: np.concatenate([getattr(first, name), getattr(second, name)])
        for name in ('video_ids', 'label_ids', 'spans')
    }
    return replace(first, scores=None, **columns)


def _compute_measures(events: Results, reviewed: Segments | None) -> dict[str, FloatArray]:
    """Return the (V, C) values of each measure, with NaN where one is unknown.

    The latency of a class that does not occur is the observed time.
    """
    budget = time_budget(events, reviewed)
    columns = budget.numeric_columns
    latencies = np.where(
        columns['count'] == 0, columns['observed_seconds'], columns['latency_seconds']
    )
    measures = {}
    for measure, values in zip(
        MEASURES, (columns['count'], columns['total_seconds'], latencies), strict=True
    ):
        measures[measure] = np.full((len(events.videos), len(events.labels)), np.nan)
        measures[measure][budget.video_ids, budget.label_ids] = values
    return measures


def _compute_frame_f1(totals: FloatArray) -> float | None:
    """Return F1 over time, from the (3, V) seconds of the reference, the bouts and their union."""
    is_known = np.isfinite(totals).all(axis=0)
    expected, actual, union = totals[:, is_known].sum(axis=1).tolist()
    return 2 * (expected + actual - union) / (expected + actual) if expected else None


def _check_sample_size(
    agreement: ClassAgreement, bouts: Results, segments: Results, class_index: int
) -> None:
    """Withdraw the verdicts that too few instances support, and fall back to single segments."""
    if sum(agreement.count.reference) < MIN_PAIR_COUNT:
        agreement.count.verdict = agreement.latency.verdict = 'unchecked'
    totals = agreement.duration
    # Recordings without any instance have known totals even if the others have only points.
    segmented_count = np.count_nonzero(totals.reference)
    if segmented_count >= MIN_PAIR_COUNT:
        return
    totals.verdict = 'unchecked'
    bouts = bouts.select_rows((bouts.label_ids == class_index) & (np.diff(bouts.spans)[:, 0] > 0))
    if not len(segments) or not len(bouts):
        return
    matches, _ = find_closest_segments(
        segments.video_ids, segments.spans, bouts.video_ids, bouts.spans, _MIN_TIOU
    )
    agreement.duration = lengths = compare_pairs(
        [segments.videos[index] for index in segments.video_ids],
        np.diff(segments.spans)[:, 0],
        np.where(matches >= 0, np.diff(bouts.spans)[matches, 0], np.nan),
    )
    lengths.unit = 'segment'
    if lengths.verdict == 'reliable':  # A total is a count times a mean length.
        lengths.verdict = agreement.count.verdict

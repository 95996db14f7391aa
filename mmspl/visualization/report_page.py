"""The report: a single HTML page that needs no network.

The tables are rendered here. The events are embedded as binary columns, and the page's script draws
only the visible videos, so size and speed depend only on the number of detections.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from numpy.typing import ArrayLike, NDArray

from mmspl.errors import InputError
from mmspl.fileio.directories import VIDEO_SUFFIXES
from mmspl.fileio.results import Results
from mmspl.fileio.results.agreement import Agreement
from mmspl.fileio.results.results import SOURCES
from mmspl.formatting import TableRow, format_cell, format_count
from mmspl.scoring import PointScores, SegmentScores, collect_segments
from mmspl.scoring.error_analysis import (
    DetectionOutcome,
    ErrorAnalysis,
    GroundTruthOutcome,
    compute_length_bins,
)
from mmspl.scoring.scored_results import compute_scored_agreement, extract_scored_results
from mmspl.scoring.scores import describe_score_filter
from mmspl.scoring.thresholding import apply_score_threshold
from mmspl.scoring.time_budget import time_budget
from mmspl.structures import Segments
from mmspl.visualization.column_encoding import EncodedTable, encode_events, encode_table
from mmspl.visualization.methods_text import describe_methods

# The prefix by which an earlier report is recognized as safe to overwrite.
REPORT_SIGNATURE = '<!DOCTYPE html>\n<!-- mmspl report -->'


class ErrorGroup(NamedTuple):
    """A section of the page's error table.

    Attributes:
        count_key: The key of the section's total in the script's ``countOutcomes``.
        heading: The displayed name.
        descriptions: The displayed explanation of each error type.
    """

    count_key: str
    heading: str
    descriptions: dict[str, str]


_SEGMENT_ERROR_GROUPS = (
    ErrorGroup(
        'falsePositives',
        'wrong detections',
        {
            'background': 'its tIoU with every true segment is under 0.1',
            'wrong_class': 'it lies on a true segment of another class',
            'poor_boundaries': 'the class is right, but its tIoU is under 0.5',
            'duplicate': 'a better detection has found its true segment',
        },
    ),
    ErrorGroup(
        'falseNegatives',
        'truth not found',
        {
            'partly_found': 'a detection of its class overlaps it, but does not match it',
            'other_class': 'only detections of other classes overlap it',
            'missed': 'no detection overlaps it',
        },
    ),
)
_POINT_ERROR_GROUPS = (
    ErrorGroup(
        'falsePositives',
        'wrong detections',
        {
            'background': 'it covers no click of its class',
            'duplicate': 'better detections have taken its clicks',
        },
    ),
    ErrorGroup(
        'falseNegatives', 'clicks not found', {'missed': 'no detection of its class covers it'}
    ),
)
_SOURCE_DESCRIPTIONS = {
    'segment': 'annotated with both ends',
    'point': 'clicked; the ends come from the model',
    'point_only': 'clicked, but not detected; the ends are estimated',
}


@dataclass
class _PageContent:
    """The variables of ``report.html``. ``data`` is embedded as JSON for the script."""

    score_filter: str
    scope: str = ''
    methods: str = ''
    is_truncated: bool = False
    headline_metrics: dict[str, float] = field(default_factory=dict)
    ap_rows: list[TableRow] = field(default_factory=list)
    ap_caption: str = 'of all detections, whatever the slider'
    summary_rows: list[TableRow] = field(default_factory=list)
    summary_notes: list[str] = field(default_factory=list)
    error_groups: Sequence[ErrorGroup] = ()
    map_costs: dict[str, float] = field(default_factory=dict)
    length_bin_names: list[str] = field(default_factory=list)
    data: dict[str, Any] = field(default_factory=dict)


def render_report(
    title: str,
    results: Results,
    scores: SegmentScores | PointScores | None,
    video_urls: Mapping[str, str],
    min_score: float | None = None,
    notes: Sequence[str] = (),
    format_note: Callable[[str], str] = str,
) -> str:
    """Return the HTML of the report.

    Args:
        title: The page title.
        results: The detections, with their metadata.
        scores: Their scores, if there is a ground truth.
        video_urls: The URL of each playable video, by name.
        min_score: The initial score threshold. None shows all detections.
        notes: Lines to show below the title.
        format_note: Applied to those lines and to the notes of the time budget.
    """
    page = _PageContent(score_filter=describe_score_filter(min_score))
    if scores is None:
        detections, reviewed = results, None
        _add_time_budget(page, detections, reviewed, min_score)
        _add_unscored_detections(page, detections, min_score)
    else:
        detections, reviewed = extract_scored_results(scores.comparison, results)
        _add_time_budget(page, detections, reviewed, min_score)
        _add_scores(page, scores)
        page.is_truncated = results.is_truncated
    _add_unobserved_time(page, detections)

    agreement = None
    if results.meta.get('agreement'):
        agreement = Agreement.from_dict(results.meta['agreement'])
    elif scores is not None and results.sources is None and page.summary_rows:
        agreement = compute_scored_agreement(scores.comparison, results, min_score)
    page.data['agreement'] = agreement and agreement.to_dict()
    page.methods = describe_methods(results, min_score, agreement)

    page.summary_notes = [format_note(note) for note in page.summary_notes]
    page.data |= {
        'videos': detections.videos,
        'labels': detections.labels,
        'durations': [detections.durations.get(video, 0) for video in detections.videos],
        'urls': [video_urls.get(video) for video in detections.videos],
        'minScore': min_score,
        'fileSuffixes': [*VIDEO_SUFFIXES, '.csv', '.h5', '.npy', '.slp'],
        'sourceDescriptions': [_SOURCE_DESCRIPTIONS.get(source) for source in SOURCES],
        'scoreFilter': page.score_filter,
        'detectionOutcomes': [outcome.name.lower() for outcome in DetectionOutcome],
        'errorDescriptions': {
            name: text for group in page.error_groups for name, text in group.descriptions.items()
        },
    }
    environment = Environment(
        loader=PackageLoader(__package__, 'page'), autoescape=True, undefined=StrictUndefined
    )
    environment.filters['format_cell'] = format_cell
    environment.globals['read_asset'] = _read_asset
    return environment.get_template('report/report.html').render(
        **vars(page),
        title=title,
        notes=[format_note(note) for note in notes],
        class_indices={name: index for index, name in enumerate(detections.labels)},
        has_videos=bool(video_urls),
    )


def _read_asset(name: str) -> str:
    """Return a script or style sheet verbatim. As a template, its braces would be interpreted."""
    return (Path(__file__).with_name('page') / name).read_text(encoding='utf-8')


def _add_time_budget(
    page: _PageContent, detections: Results, reviewed: Segments | None, min_score: float | None
) -> None:
    """Add the table of ``mmspl summarize``, or the error that prevents it."""
    try:
        budget = time_budget(detections, reviewed, min_score=min_score)
    except InputError as error:
        page.summary_notes = [str(diagnostic) for diagnostic in error.diagnostics]
        return
    page.summary_rows = budget.compute_class_totals()
    page.summary_notes = budget.notes

    columns = {
        'label': budget.label_ids,
        'count': budget.numeric_columns['count'],
        'total': budget.numeric_columns['total_seconds'],
        'mean': budget.numeric_columns['mean_seconds'],
        'percent': 100 * budget.numeric_columns['share'],
        'latency': budget.numeric_columns['latency_seconds'],
    }
    page.data['unobservedVideos'] = np.unique(budget.video_ids[np.isnan(columns['count'])]).tolist()
    has_bouts = columns['count'] > 0
    page.data['timeBudget'] = encode_table(
        budget.video_ids[has_bouts],
        len(detections.videos),
        {name: column[has_bouts] for name, column in columns.items()},
    )


def _add_unscored_detections(
    page: _PageContent, detections: Results, min_score: float | None
) -> None:
    counted = detections if min_score is None else apply_score_threshold(detections, min_score)
    video_count = format_count(len(detections.videos), 'video')
    page.scope = f'{format_count(len(counted), "detection")} in {video_count}.'
    columns = {}
    if detections.sources is not None:
        source_indices = map(SOURCES.index, detections.sources.tolist())
        columns['source'] = np.fromiter(source_indices, np.int64)
    page.data |= {
        'mode': 'none',
        'detections': _encode_detections(detections, columns),
        'groundTruthOutcomes': [],
    }


def _add_unobserved_time(page: _PageContent, detections: Results) -> None:
    infos = [detections.get_recording(video) for video in detections.videos]
    last_end = detections.spans.max(initial=0)
    spans: list[ArrayLike] = [
        info.find_unobserved_intervals().clip(0, detections.durations.get(video, last_end))
        if video in detections.recordings
        else []
        for video, info in zip(detections.videos, infos, strict=True)
    ]
    intervals = collect_segments(detections.videos, spans)
    starts, ends = intervals.spans.T
    page.data |= {
        'unobserved': encode_table(intervals.video_ids, len(infos), {'start': starts, 'end': ends}),
        'outOfDistribution': [i for i, info in enumerate(infos) if info.is_out_of_distribution],
    }


def _add_scores(page: _PageContent, scores: SegmentScores | PointScores) -> None:
    page.scope = scores.describe_scope()
    page.ap_rows = scores.build_ap_table()
    reviewed = scores.comparison.reviewed
    page.data['reviewed'] = encode_table(
        reviewed.groups,
        len(scores.comparison.detections.videos),
        {'start': reviewed.starts, 'end': reviewed.ends},
    )
    if isinstance(scores, SegmentScores):
        _add_segment_analysis(page, scores)
        _add_ground_truth_totals(page, scores)
    else:
        _add_point_analysis(page, scores)


def _add_segment_analysis(page: _PageContent, scores: SegmentScores) -> None:
    comparison = scores.comparison
    analysis = ErrorAnalysis(comparison)
    bin_edges, length_bins = compute_length_bins(comparison)
    summary = scores.summary()
    headline_keys = 'mAP@0.5', list(summary)[-1]  # The last is the average over all thresholds.
    page.headline_metrics = {key: summary[key] for key in headline_keys if key in summary}
    page.error_groups = _SEGMENT_ERROR_GROUPS
    page.map_costs = analysis.compute_map_costs()
    page.length_bin_names = _format_length_bins(bin_edges)

    outcome_names = [outcome.name.lower() for outcome in list(GroundTruthOutcome)[:-1]]
    best_scores = _get_scores_at(comparison.scores, analysis.best_detections)
    gt_columns = dict(zip(outcome_names, best_scores, strict=True)) | {'lengthBin': length_bins}
    detection_columns = {'outcome': analysis.detection_outcomes}
    page.data |= {
        'mode': 'segments',
        'detections': _encode_detections(comparison.detections, detection_columns),
        'groundTruthOutcomes': outcome_names,
        'groundTruth': encode_events(comparison.ground_truth, gt_columns),
    }


def _add_ground_truth_totals(page: _PageContent, scores: SegmentScores) -> None:
    """Extend the time budget with the ground truth's total time, if the page has that table."""
    if not page.summary_rows:
        return
    header, *rows = page.summary_rows
    metrics_by_class = scores.by_class(scores.min_score)
    page.summary_rows = [[*header, 'true s', 'total / true']]
    for row in rows:
        metrics = metrics_by_class[str(row[0])]
        page.summary_rows.append([*row, metrics['true_seconds'], metrics['time_ratio']])


def _add_point_analysis(page: _PageContent, scores: PointScores) -> None:
    comparison = scores.comparison
    page.headline_metrics = {'mAP on clicks': scores.summary()['click_mAP']}
    page.error_groups = _POINT_ERROR_GROUPS
    if scores.min_score is not None:
        page.ap_caption = f'of all detections; the other columns count {page.score_filter.lower()}'

    outcomes = np.select(
        [scores.is_true_positive, scores.covers_point],
        [DetectionOutcome.CORRECT, DetectionOutcome.DUPLICATE],
        DetectionOutcome.BACKGROUND,
    )
    best_scores = _get_scores_at(comparison.scores, scores.covering_detections)
    scored_seconds = comparison.compute_scored_seconds().tolist()
    page.data |= {
        'mode': 'points',
        'detections': _encode_detections(comparison.detections, {'outcome': outcomes}),
        'groundTruthOutcomes': ['found'],
        'groundTruth': encode_events(comparison.ground_truth, {'found': best_scores}),
        'scoredSeconds': [seconds if seconds < np.inf else None for seconds in scored_seconds],
    }


def _get_scores_at(scores: NDArray, indices: NDArray) -> NDArray:
    """Return ``scores[indices]``, with minus infinity for the sentinels -1 and ``len(scores)``."""
    return np.append(scores, -np.inf)[indices]


def _format_length_bins(edges: list[float]) -> list[str]:
    if not edges:
        return ['all lengths']
    inner_names = [f'{low:g} to {high:g} s' for low, high in pairwise(edges)]
    return [f'under {edges[0]:g} s', *inner_names, f'{edges[-1]:g} s or more']


def _encode_detections(detections: Segments, extra_columns: dict[str, NDArray]) -> EncodedTable:
    """Encode detections with their scores, in descending score order within each video."""
    scores = np.ones(len(detections)) if detections.scores is None else detections.scores
    order = np.argsort(-scores, kind='stable')
    return encode_events(detections, extra_columns | {'score': scores}, order)

"""Metrics against published values, and against cases small enough to compute manually."""

import numpy as np
import pytest

from mmspl.scoring import build_comparison, collect_detections, score_clicks, score_segments
from mmspl.scoring.error_analysis import DetectionOutcome, ErrorAnalysis, compute_length_bins
from mmspl.scoring.files import score_files
from mmspl.structures import Points, Segments
from tests.assertions import raises_input_error

CORRECT = DetectionOutcome.CORRECT


def make_segments(*rows):
    """Build the segments of one video from rows of label, start, end and an optional score."""
    labels, starts, ends, *scores = zip(*rows, strict=True)
    return Segments.from_columns('v' * len(rows), np.transpose([starts, ends]), labels, *scores)


def test_map_matches_activitynet_evaluator_on_thumos14(shared):
    scores = score_files(
        shared / 'data/detections/pmil_thumos14_test.json',
        shared / 'data/published/lacp/THUMOS14/gt.json',
        {'subset': 'test'},
    )
    expected = [69.691, 63.737, 54.626, 44.893, 34.104, 23.392, 12.471]
    assert scores.ap.mean(axis=0) == pytest.approx(expected, abs=0.02)
    assert scores.summary()['mAP@0.1:0.7'] == pytest.approx(43.273, abs=0.02)
    assert scores.summary()['mAP@0.1:0.5'] == pytest.approx(np.mean(expected[:5]), abs=0.02)
    assert scores.summary()['mAP@0.3:0.7'] == pytest.approx(np.mean(expected[2:]), abs=0.02)
    assert '31,389 detections' in scores.table()
    assert any('2 videos' in note for note in scores.comparison.notes)


def test_by_class_excludes_overlapping_and_unreviewed_time():
    ground_truth = make_segments(('b', 0, 10), ('b', 20, 30), ('a', 40, 50))
    detections = make_segments(
        ('b', 0, 10, 0.9), ('b', 2, 12, 0.8), ('b', 90, 99, 0.5), ('b', 20, 30, 0.4)
    )
    scores = score_segments(detections, ground_truth, reviewed=make_segments(('', 0, 93)))
    assert {label: list(row.values()) for label, row in scores.by_class(0.5).items()} == {
        'a': [0, 1, None, 0, 0, 10, 0],
        'b': [3, 2, 100 / 3, 50, 15, 20, 0.75],
    }
    assert ' '.join(scores.table().split()[-8:]) == 'b 4 2 50.00 100.00 25.00 20.00 1.25'


def test_detection_covering_two_points_matches_one():
    detections = make_segments(('a', 0, 10, 0.9), ('a', 20, 30, 0.8), ('a', 40, 50, 0.1))
    scores = score_clicks(detections, Points.from_columns('vvvv', [1, 9, 45, 70], 'aaaa'), 0.5)
    assert scores.by_class(0.5) == {'a': dict(found=2, true=4, precision=50, recall=25)}
    assert scores.table().split()[-5:] == ['a', '2', '4', '50.00', '25.00']


def test_precision_and_recall_depend_on_score_threshold():
    ground_truth = make_segments(('a', 0, 10), ('a', 20, 30), ('a', 40, 50), ('a', 60, 70))
    ground_truth.durations = {'v': 1800}
    detections = make_segments(('a', 0, 10, 0.9), ('a', 90, 99, 0.5), ('a', 20, 30, 0.4))
    scores = score_segments(detections, ground_truth)
    assert scores.at_cut(0.5) == pytest.approx(
        {'precision': 50, 'recall': 25, 'F1': 100 / 3, 'false_alarms_per_hour': 2}
    )
    assert scores.at_cut(1)['F1'] == 0


def test_custom_thresholds_have_one_average():
    detections, ground_truth = make_segments(('a', 0, 8, 1)), make_segments(('a', 0, 10))
    assert score_segments(detections, ground_truth, [0.95, 0.5, 0.75]).summary() == pytest.approx(
        {'mAP@0.5': 100, 'mAP@0.75': 100, 'mAP@0.95': 0, 'mAP@0.5:0.95': 200 / 3}
    )


@pytest.mark.parametrize('thresholds', [[], [0], [50], [float('nan')]])
def test_score_segments_rejects_invalid_thresholds(thresholds):
    with raises_input_error('invalid_value', option='thresholds'):
        score_segments(make_segments(('a', 0, 8, 1)), make_segments(('a', 0, 10)), thresholds)


@pytest.fixture
def two_class_detections():
    prediction = dict(segments=[[0, 10], [20, 30]], labels=[1, 0], scores=[0.5, 0.9])
    return collect_detections(['v'], [prediction], ['rare', 'a'])


def test_mean_excludes_class_without_ground_truth(two_class_detections):
    scores = score_segments(two_class_detections, make_segments(('a', 0, 10)))
    assert scores.summary()['mAP@0.7'] == 100
    assert "'rare'" in scores.table()
    metrics = score_clicks(two_class_detections, Points.from_columns('v', [5], 'a')).to_dict()
    assert metrics['metrics'] == {'click_mAP': 100, 'click_recall': 100}
    assert metrics['per_class']['rare']['false_alarms'] == 1


def test_score_segments_rejects_label_unknown_to_model(two_class_detections):
    with raises_input_error('unknown_label', "'raer'", "'rare'", option='skip_labels'):
        score_segments(two_class_detections, make_segments(('a', 0, 10), ('raer', 20, 30)))


def test_empty_detections_score_zero():
    detections = collect_detections(['v'], [dict(segments=[], labels=[], scores=[])], ['a'])
    scores = score_segments(detections, make_segments(('a', 0, 10)))
    assert set(scores.summary().values()) == {0}
    assert ErrorAnalysis(scores.comparison).compute_map_costs()['missed'] == 100


def test_matching_is_subquadratic_with_one_long_segment():
    """A comparison of all pairs would take 10^10 steps."""
    count = 100_000
    spans = np.arange(2.0 * count).reshape(-1, 2)
    detections = Segments.from_columns('v' * count, spans, 'a' * count, np.linspace(0, 1, count))
    ground_truth = Segments.from_columns('v' * (count + 1), [[-1, 1e6], *spans], 'a' * (count + 1))
    assert score_segments(detections, ground_truth).at_cut()['precision'] == 100


# The false positive has the highest score. If its class is a, that class has an AP of 1/4 with it
# and of 1/2 without it.
@pytest.mark.parametrize(
    ('false_positive', 'outcome', 'expected_costs'),
    [
        (('a', 70, 80), 'BACKGROUND', {'background': 12.5, 'missed': 12.5}),
        (('a', 29.5, 39), 'BACKGROUND', {'background': 12.5, 'partly_found': 12.5}),
        (('a', 20, 23), 'POOR_BOUNDARIES', {'poor_boundaries': 37.5, 'partly_found': 12.5}),
        (('a', 0, 3), 'POOR_BOUNDARIES', {'poor_boundaries': 12.5, 'missed': 12.5}),
        (('a', 40, 43), 'WRONG_CLASS', {'wrong_class': 12.5, 'missed': 12.5}),
        (('b', 20, 30), 'WRONG_CLASS', {'wrong_class': 50, 'other_class': 25}),
    ],
)
def test_error_analysis_classifies_errors_and_computes_costs(
    false_positive, outcome, expected_costs
):
    ground_truth = make_segments(('a', 0, 10), ('a', 20, 30), ('b', 40, 50))
    detections = make_segments((*false_positive, 0.9), ('a', 0, 10, 0.5), ('b', 40, 50, 0.4))
    analysis = ErrorAnalysis(build_comparison(detections, ground_truth))
    assert list(analysis.detection_outcomes) == [DetectionOutcome[outcome], CORRECT, CORRECT]
    nonzero_costs = {name: cost for name, cost in analysis.compute_map_costs().items() if cost}
    assert nonzero_costs == pytest.approx(expected_costs)


def test_error_analysis_computes_cost_of_duplicate():
    ground_truth = make_segments(('a', 0, 10), ('a', 20, 30))
    detections = make_segments(('a', 0, 10, 0.9), ('a', 1, 10, 0.8), ('a', 20, 30, 0.7))
    analysis = ErrorAnalysis(build_comparison(detections, ground_truth))
    assert list(analysis.detection_outcomes) == [CORRECT, DetectionOutcome.DUPLICATE, CORRECT]
    assert analysis.compute_map_costs()['duplicate'] == pytest.approx(100 - 100 * (1 + 2 / 3) / 2)


@pytest.mark.parametrize(
    'lengths', [[2], [2, 2, 2], [1, 100], [0.104, 0.1, 3, 3, 3, 47], range(1, 99)]
)
def test_length_bins_are_nonempty(lengths):
    rows = [('a', 100 * index, 100 * index + length) for index, length in enumerate(lengths)]
    ground_truth = make_segments(*rows)
    inner_edges, bins = compute_length_bins(build_comparison(ground_truth, ground_truth))
    assert set(bins) == set(range(len(inner_edges) + 1))
    edges = np.array([0, *inner_edges, np.inf])
    assert all(edges[bins] <= lengths)
    assert all(lengths < edges[bins + 1])

"""The vectorized metrics against brute-force references that use sets of whole seconds."""

from fractions import Fraction
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from mmspl.scoring import build_comparison, compute_mean_tiou, score_clicks, score_segments
from mmspl.scoring.error_analysis import ErrorAnalysis
from mmspl.scoring.segments import DEFAULT_THRESHOLDS
from mmspl.structures import Points, Segments

VIDEOS = ['a', 'b']
LABELS = ['x', 'y']
DURATION = 16


class Segment(NamedTuple):
    video: str
    label: str
    span: list[int]
    score: int = 0


class Point(NamedTuple):
    video: str
    label: str
    time: int


videos = st.sampled_from(VIDEOS)
labels = st.sampled_from(LABELS)
times = st.integers(0, DURATION)
scores = st.integers(0, 6)
spans = st.lists(times, min_size=2, max_size=2, unique=True).map(sorted)
segments = st.builds(Segment, videos, labels, spans, st.just(0))
detection_lists = st.lists(st.builds(Segment, videos, labels, spans, scores), max_size=20)
segment_lists = st.lists(segments, min_size=1, max_size=8)
interval_lists = st.lists(segments, max_size=4)
point_lists = st.lists(st.builds(Point, videos, labels, times), min_size=1, max_size=10)


def make_event_fields(rows):
    return dict(
        videos=VIDEOS,
        labels=LABELS,
        video_ids=np.array([VIDEOS.index(row.video) for row in rows], int),
        label_ids=np.array([LABELS.index(row.label) for row in rows], int),
    )


def make_segments(rows):
    return Segments(
        **make_event_fields(rows),
        spans=np.array([row.span for row in rows], float).reshape(-1, 2),
        durations=dict.fromkeys(VIDEOS, DURATION),
    )


def make_detections(rows):
    detections = make_segments(rows)
    detections.scores = np.array([row.score for row in rows], float)
    return detections


def to_seconds(*rows):
    """Return the set of (video, second) pairs that the segments cover."""
    return {(row.video, second) for row in rows for second in range(*row.span)}


def add_unlisted_videos(reviewed):
    """Return the reviewed intervals, plus a full-length one for each video that has none."""
    listed_videos = {row.video for row in reviewed}
    unlisted_videos = [video for video in VIDEOS if video not in listed_videos]
    return reviewed + [Segment(video, 'x', [0, DURATION]) for video in unlisted_videos]


def sort_by_score(detections):
    return sorted(detections, key=lambda row: -row.score)


def contains_point(segment, point):
    return segment.video == point.video and segment.span[0] <= point.time <= segment.span[1]


def compute_tiou(seconds, other_seconds):
    return len(seconds & other_seconds) / len(seconds | other_seconds)


def compute_reference_ap(is_matched, gt_count):
    precisions = [Fraction(sum(is_matched[: i + 1]), i + 1) for i in range(len(is_matched))]
    interpolated = [max(precisions[i:]) for i in range(len(is_matched)) if is_matched[i]]
    return float(100 * sum(interpolated) / gt_count)


def match_second_sets(detection_sets, gt_sets, threshold):
    """Return whether each detection is matched. Ties go to the earliest ground-truth segment."""
    unmatched, is_matched = sorted(gt_sets, key=min), []
    for detection in detection_sets:
        closest = max(unmatched, key=lambda gt: compute_tiou(gt, detection), default=set())
        is_matched.append(compute_tiou(closest, detection) >= threshold)
        if is_matched[-1]:
            unmatched.remove(closest)
    return is_matched


def match_covered_points(detections, points):
    """Return whether each detection is matched, to the earliest unmatched point that it covers."""
    unmatched, is_matched = sorted(points), []
    for detection in sort_by_score(detections):
        covered = [point for point in unmatched if contains_point(detection, point)]
        is_matched.append(bool(covered))
        if covered:
            unmatched.remove(covered[0])
    return is_matched


@settings(max_examples=200)
@given(detection_lists, segment_lists, interval_lists, interval_lists)
def test_segment_ap_matches_reference(detections, ground_truth, reviewed, ignored):
    reviewed_seconds = to_seconds(*add_unlisted_videos(reviewed))
    assume(to_seconds(*ground_truth) & reviewed_seconds)

    def to_reviewed_sets(rows, label):
        sets = [to_seconds(row) & reviewed_seconds for row in rows if row.label == label]
        return [seconds for seconds in sets if seconds]

    retained = [row for row in detections if not to_seconds(row) & to_seconds(*ignored)]
    expected = {}
    for label in LABELS:
        detection_sets = to_reviewed_sets(sort_by_score(retained), label)
        if gt_sets := to_reviewed_sets(ground_truth, label):
            expected[label] = [
                compute_reference_ap(match_second_sets(detection_sets, gt_sets, tiou), len(gt_sets))
                for tiou in DEFAULT_THRESHOLDS
            ]

    actual = score_segments(
        make_detections(detections),
        make_segments(ground_truth),
        reviewed=make_segments(reviewed),
        ignored=make_segments(ignored),
        unlisted_videos='reviewed',
    )
    assert list(actual.compute_per_class_metrics()) == list(expected)
    np.testing.assert_allclose(
        actual.ap[actual.reported_classes], list(expected.values()), atol=1e-9
    )


@settings(max_examples=150)
@given(detection_lists, point_lists, interval_lists, scores)
def test_point_metrics_match_reference(detections, points, reviewed, min_score):
    intervals = add_unlisted_videos(reviewed)
    reviewed_seconds = to_seconds(*intervals)
    reviewed_points = [p for p in points if any(contains_point(row, p) for row in intervals)]
    assume(reviewed_points)
    point_table = Points(
        **make_event_fields(points), times=np.array([point.time for point in points], float)
    )
    actual = score_clicks(
        make_detections(detections),
        point_table,
        min_score,
        make_segments(reviewed),
        unlisted_videos='reviewed',
    ).to_dict()['per_class']

    for label in LABELS:
        gt_points = [point for point in reviewed_points if point.label == label]
        rows = [r for r in detections if r.label == label and to_seconds(r) & reviewed_seconds]
        selected = [row for row in rows if row.score >= min_score]
        false_alarms = sum(not any(contains_point(row, p) for p in gt_points) for row in selected)
        covered_count = sum(any(contains_point(row, p) for row in selected) for p in gt_points)
        is_matched = match_covered_points(rows, gt_points)
        assert actual[label] == pytest.approx(
            {
                'clicks': len(gt_points),
                'covered': 100 * covered_count / len(gt_points) if gt_points else None,
                'false_alarms': false_alarms,
                'false_alarms_per_hour': false_alarms * 3600 / len(reviewed_seconds),
                'AP': compute_reference_ap(is_matched, len(gt_points)) if gt_points else None,
            }
        )


@given(segment_lists, segment_lists)
def test_mean_tiou_matches_reference(pseudo_labels, ground_truth):
    best_tious = []
    for row in pseudo_labels:
        gt_sets = [to_seconds(gt) for gt in ground_truth if gt.label == row.label]
        best_tious.append(max((compute_tiou(to_seconds(row), gt) for gt in gt_sets), default=0))
    actual = compute_mean_tiou(make_segments(pseudo_labels), make_segments(ground_truth))
    assert actual == pytest.approx(100 * np.mean(best_tious))


@settings(max_examples=150)
@given(detection_lists, segment_lists)
def test_best_overlapping_detections_match_reference(detections, ground_truth):
    def find_best_rank(gt, valid_labels):
        for rank, row in enumerate(sort_by_score(detections)):
            if row.label in valid_labels and to_seconds(row) & to_seconds(gt):
                return rank
        return len(detections)

    comparison = build_comparison(make_detections(detections), make_segments(ground_truth))
    _, same_class, any_class = ErrorAnalysis(comparison).best_detections
    assert same_class.tolist() == [find_best_rank(gt, [gt.label]) for gt in ground_truth]
    assert any_class.tolist() == [find_best_rank(gt, LABELS) for gt in ground_truth]


@given(interval_lists)
def test_scored_hours_count_overlapping_intervals_once(reviewed):
    full_videos = make_segments(add_unlisted_videos([]))
    comparison = build_comparison(
        full_videos, full_videos, make_segments(reviewed), unlisted_videos='reviewed'
    )
    expected_seconds = len(to_seconds(*add_unlisted_videos(reviewed)))
    assert comparison.compute_scored_hours() * 3600 == pytest.approx(expected_seconds)

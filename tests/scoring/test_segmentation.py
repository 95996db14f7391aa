import numpy as np
import pytest

from mmspl.scoring import SegmentationScores, build_comparison, score_segmentation
from mmspl.structures import Points, Segments
from tests.assertions import raises_input_error

FRAME_RATE = 15
# One character per frame; a dot is background.
GT_FRAMES = ['..aaaaaaaabbbb....cccccccccc..', 'aaaa..aaaabbbbbbbbbbbb..cc', '....bbbbbb....']
PREDICTED_FRAMES = ['.aaaa.aaaabbbbbbb..cc.c.aaccc.', 'aaaaaaaaaab.bbbcccc.....c.', '.' * 14]
SINGLE_LABEL_KEYS = ['frame_accuracy', 'edit', 'F1@10', 'F1@25', 'F1@50']


def build_segments(rows, duration=None):
    """Return (start, end, label[, score]) rows as the segments of one video."""
    starts, ends, labels, *scores = zip(*rows, strict=True)
    segments = Segments.from_columns(['v'] * len(rows), np.c_[starts, ends], labels, *scores)
    segments.durations = {'v': duration} if duration else {}
    return segments


def build_frame_segments(videos, background_label=None):
    """Return one segment per labeled frame, with times rounded as in a results file."""
    durations = {f'v{index}': len(frames) / FRAME_RATE for index, frames in enumerate(videos)}
    rows = [
        (name, [frame, frame + 1], background_label if label == '.' else label)
        for name, frames in zip(durations, videos, strict=True)
        for frame, label in enumerate(frames)
    ]
    names, spans, labels = zip(*(row for row in rows if row[2]), strict=True)
    spans = (np.array(spans) / FRAME_RATE).round(6)
    segments = Segments.from_columns(names, spans, labels, all_videos=durations)
    segments.durations = durations
    return segments


@pytest.mark.parametrize('background_label', [None, 'background'])
@pytest.mark.parametrize(
    ('background_is_class', 'expected'),
    [
        # From the functions of MS-TCN's eval.py, with and without the dot in bg_class.
        (False, [60, 34.285714, 60, 50, 30]),
        (True, [60, 43.162393, 59.459459, 48.648649, 27.027027]),
    ],
)
def test_segmentation_metrics_equal_ms_tcn(background_label, background_is_class, expected):
    summary = score_segmentation(
        build_frame_segments(PREDICTED_FRAMES, background_label),
        build_frame_segments(GT_FRAMES, background_label),
        frame_rate=FRAME_RATE,
        background_is_class=background_is_class,
    ).summary()
    assert [summary[key] for key in SINGLE_LABEL_KEYS] == pytest.approx(expected)


def test_multi_label_frame_ap_equals_ap_meter():
    frame_scores = ((np.arange(24) * 7 % 24 + 1) / 25).reshape(12, 2)
    detections = build_segments(
        [(frame, frame + 1, 'ab'[column], x) for (frame, column), x in np.ndenumerate(frame_scores)]
    )
    ground_truth = build_segments([(0, 4, 'a'), (8, 10, 'a'), (2, 8, 'b')], duration=12)
    scores = score_segmentation(detections, ground_truth, min_score=0.9)
    # From APMeter in Piergiovanni and Ryoo's MultiTHUMOS evaluation.
    expected = [47.962964, 44.365081]
    rows = scores.compute_per_class_metrics().values()
    assert [row['frame_AP'] for row in rows] == pytest.approx(expected)
    assert list(scores.summary()) == ['frame_F1', 'frame_mAP']
    assert scores.summary()['frame_mAP'] == pytest.approx(np.mean(expected))


def test_overlapping_detections_use_best_score_above_threshold():
    rows = [(0, 10, 'b', 0.6), (0, 4, 'a', 0.9), (10, 20, 'a', 0.1), (30, 99, 'c', 0.7)]
    detections = build_segments(rows)
    detections.labels.append('d')
    ground_truth = build_segments([(0, 4, 'a'), (4, 10, 'b')], duration=40)
    ground_truth.labels += ['c', 'd']
    scores = score_segmentation(detections, ground_truth, min_score=0.5)
    class_f1 = {name: row['frame_F1'] for name, row in scores.compute_per_class_metrics().items()}
    assert class_f1 == {'a': 100, 'b': 75, 'c': 0, 'd': None}
    summary = scores.summary()
    assert (summary['frame_accuracy'], summary['F1@50'], summary['frame_F1']) == (75, 80, 87.5)
    assert summary['frame_mAP'] == 80  # The tied frames of b have a precision of 0.6.


def test_unreviewed_time_is_not_background():
    detections = build_segments([(10, 15, 'a', 1), (50, 60, 'a', 1)])
    ground_truth = build_segments([(10, 20, 'a'), (70, 80, 'a')], duration=100)
    reviewed = build_segments([(5, 25, '')])
    summary = score_segmentation(detections, ground_truth, reviewed=reviewed).summary()
    assert [summary[key] for key in SINGLE_LABEL_KEYS] == [75, 100, 100, 100, 100]
    assert summary['frame_F1'] == pytest.approx(200 / 3)


def test_small_ground_truth_overlap_belongs_to_later_segment():
    ground_truth = build_segments([(50, 100, 'b'), (0, 51, 'a')], duration=100)
    detections = build_segments([(0, 50, 'a'), (50, 100, 'b')])
    assert score_segmentation(detections, ground_truth).summary()['frame_accuracy'] == 100


def test_no_detection_above_threshold_scores_background_only():
    segments = build_segments([(0, 2, 'a', 0.1)], duration=10)
    summary = score_segmentation(segments, segments, min_score=0.5).summary()
    assert [summary[key] for key in SINGLE_LABEL_KEYS] == [80, 0, 0, 0, 0]


def test_unknown_duration_omits_metrics_that_need_it():
    segments = build_segments([(0, 2, 'a')])
    assert not {'frame_accuracy', 'frame_mAP'} & set(
        score_segmentation(segments, segments).summary()
    )
    with raises_input_error('missing_duration', option='background_is_class'):
        score_segmentation(segments, segments, background_is_class=True)


def test_segmentation_rejects_points_and_invalid_frame_rates():
    segments = build_segments([(0, 2, 'a')], duration=10)
    with raises_input_error('missing_boundaries'):
        SegmentationScores(build_comparison(segments, Points.from_columns(['v'], [1], ['a'])))
    with raises_input_error('invalid_value', option='frame_rate'):
        score_segmentation(segments, segments, frame_rate=0)
    with raises_input_error('no_ground_truth', option='frame_rate'):
        score_segmentation(segments, segments, frame_rate=0.1)

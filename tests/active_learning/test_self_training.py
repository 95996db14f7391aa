"""Training intervals, pseudo points and the order of the teacher and student runs."""

from pathlib import Path

import pytest

from mmspl.active_learning.pseudo_points import add_pseudo_points
from mmspl.active_learning.reviewed_intervals import compute_training_intervals
from mmspl.active_learning.self_training import (
    Teacher,
    select_teacher_points,
    train_teacher_and_student,
)
from mmspl.labeling.findings import ClassFinding
from mmspl.structures.events import get_label_names
from tests.active_learning.tables import make_detections, make_points, make_reviewed

REVIEWED_ROWS = [('reviewed', time, time, 'run') for time in (2, 4, 6)]
REVIEWED = make_reviewed(('reviewed', 0, 10))


def get_training_spans(video, points, reviewed):
    """Return the training intervals of one video as lists."""
    intervals = compute_training_intervals(points, reviewed, {'reviewed': 10, 'a': 1000})
    return intervals.spans[intervals.video_ids == intervals.videos.index(video)].tolist()


def test_annotations_in_unreviewed_time_get_small_margins():
    points = make_points(*REVIEWED_ROWS, ('a', 0.5, 0.5, 'run'), ('a', 50, 52, 'not:*'))
    assert get_training_spans('a', points, REVIEWED) == [[0, 1.5], [49.5, 52.5]]
    assert get_training_spans('reviewed', points, REVIEWED) == [[0, 10]]


def test_time_between_sparse_points_is_not_trained_on():
    points = make_points(*[('a', time, time, 'run') for time in (100, 400)])
    assert get_training_spans('a', points, make_reviewed()) == [[95, 105], [395, 405]]


def test_pseudo_points_avoid_reviewed_time_and_annotations():
    detections = make_detections(
        ('reviewed', 8, 9, 'run', 0.9),
        ('a', 10, 12, 'run', 0.9),
        ('a', 20, 22, 'run', 0.9),
        ('a', 30, 32, 'sit', 0.9),
        ('a', 32, 34, 'run', 0.9),  # Continues the instance that was relabeled.
        ('a', 40, 42, 'sit', 0.9),
    )
    answers = [('a', 11, 11, 'run'), ('a', 20, 22, 'not:run'), ('a', 31, 31, 'run')]
    points, _ = add_pseudo_points(make_points(*REVIEWED_ROWS, *answers), REVIEWED, detections)
    assert points.times.tolist() == [2, 4, 6, 11, 21, 31, 41]
    assert get_label_names(points)[-3:] == ['not:run', 'run', 'sit']


def test_time_far_from_pseudo_points_is_not_trained_on():
    detections = make_detections(('a', 500, 502, 'run', 0.9))
    points, reviewed = add_pseudo_points(make_points(*REVIEWED_ROWS), REVIEWED, detections)
    assert get_training_spans('a', points, reviewed) == [[492, 510]]


def test_pseudo_points_are_capped_and_dropped_detections_are_not_trained_on():
    detections = make_detections(*[('a', time, time + 1, 'run', 0.9) for time in range(0, 1000, 2)])
    points = make_points(('a', 500.5, 500.5, 'run'))
    points, reviewed = add_pseudo_points(points, make_reviewed(), detections)
    assert sorted(points.times - 500.5) == list(range(-8, 9, 2))
    assert get_training_spans('a', points, reviewed) == [[491, 510]]


@pytest.mark.parametrize(
    ('unreviewed_rows', 'expected_count'),
    [
        ([('a', 5, 5, 'run'), ('a', 9, 9, 'not:*')], 3),
        ([('a', 5, 5, 'sit')], 4),
        ([('a', time, time, 'run') for time in range(20)], 23),
    ],
)
def test_teacher_uses_unreviewed_points_only_if_needed(unreviewed_rows, expected_count):
    points = make_points(*REVIEWED_ROWS, *unreviewed_rows)
    assert len(select_teacher_points(points, REVIEWED)) == expected_count


def test_fifteen_reviewed_points_suffice_for_teacher():
    points = make_points(*[(video, time, time, 'run') for video in 'ab' for time in range(100)])
    assert len(select_teacher_points(points, make_reviewed(('a', 0, 14.5)))) == 15
    assert len(select_teacher_points(points, make_reviewed(('a', 0, 13.5)))) == 200


@pytest.mark.parametrize(
    ('recalled_count', 'expected_runs'),
    [(3, [('clicks', 3), ('guesses', 4)]), (0, [('clicks', 3)])],
)
def test_student_is_trained_only_if_teacher_beats_chance(recalled_count, expected_runs):
    runs = []

    def train_model(run_name, points, reviewed):
        runs.append((run_name, len(points)))
        return Path(run_name)

    finding = ClassFinding('run', 3, recalled_count, 0, 3, recalled_count)
    teacher = Teacher([finding], [], lambda: make_detections(('a', 500, 502, 'run', 0.9)))
    points = make_points(*REVIEWED_ROWS)
    result = train_teacher_and_student(points, REVIEWED, train_model, lambda _: teacher)
    assert runs == expected_runs
    assert (result.initial_checkpoint.name, result.checkpoint.name) == (runs[0][0], runs[-1][0])

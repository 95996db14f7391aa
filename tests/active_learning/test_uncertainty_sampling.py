"""Ranking unreviewed intervals by entropy."""

from types import SimpleNamespace

import numpy as np

from mmspl.active_learning.uncertainty_sampling import (
    get_suggested_intervals,
    rank_unreviewed_intervals,
)
from mmspl.structures import TimeBase
from tests.active_learning.tables import make_detections, make_points, make_reviewed

# Their spacing of 2 seconds gives intervals of 16 seconds.
POINTS = make_points(('a', 1, 1, 'run'), ('a', 3, 3, 'run'), ('a', 5, 5, 'run'))


def make_prediction(name, *probabilities):
    """Return a video's prediction in which each action probability lasts 16 seconds."""
    scores = np.repeat(probabilities, 32)
    return SimpleNamespace(
        video_name=name,
        snippet_scores=np.c_[scores, 1 - scores],
        time_base=TimeBase(0.5),
        duration=16.0 * len(probabilities),
    )


def test_unreviewed_intervals_are_ranked_by_descending_entropy():
    predictions = [make_prediction('a', 0.5, 0.5, 1.0, 0.3), make_prediction('b', 0.9, 0.45)]
    reviewed = make_reviewed(('a', 0, 20), ('a', 8, 10), ('a', 20.5, 32))
    expected = [('b', 16, 32), ('a', 48, 64), ('b', 0, 16), ('a', 32, 48)]
    assert rank_unreviewed_intervals(predictions, POINTS, reviewed) == expected


def test_interval_is_suggested_until_its_center_is_reviewed():
    first, second = ('b', 16, 32), ('a', 0, 16)
    detections = make_detections(('a', 0, 1, 'run', 1), stretches=[list(first), list(second)])
    assert get_suggested_intervals(detections, make_reviewed(('b', 0, 17))) == [first, second]
    assert get_suggested_intervals(detections, make_reviewed(first)) == [second]


def test_detections_without_ranking_give_no_suggestions():
    detections = make_detections(('a', 0, 1, 'run', 1))
    assert get_suggested_intervals(detections, make_reviewed(('a', 0, 1))) == []

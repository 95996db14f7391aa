"""The stored keys of pseudo labels and of class findings."""

import numpy as np
import pytest

from mmspl.labeling.findings import ClassFinding
from mmspl.labeling.pseudo_labels import PseudoLabels
from tests.assertions import raises_input_error

STORED_INSTANCES = {
    'videos': [3],
    'labels': [0],
    'spans': [[2.0, 6.0]],
    'spreads': [[0.5, 1.5]],
    'clicks': [4],
    'chances': [1.0],
    'odds': [2.5],
}
STORED_LABELS = {
    'actions': STORED_INSTANCES,
    'together': [[False]],
    'layers': [0],
    'lengths': [4.0],
    'tally': [[1.0, 1.0, 0.1, 2.0, 1.0]],
    'lags': [0.25],
}
STORED_FINDING = {
    'name': 'run',
    'clicks': 10.0,
    'found': 8.0,
    'by_chance': 1.5,
    'stretches': 9.0,
    'clicked_stretches': 7.0,
    'is_checked': True,
    'is_lost': False,
}


def test_pseudo_labels_round_trip_through_stored_keys():
    labels = PseudoLabels.from_dict(STORED_LABELS)
    assert (labels.median_lengths, labels.lag_seconds) == ([4.0], [0.25])
    assert (labels.instances.video_indices, labels.instances.point_snippets) == ([3], [4])
    np.testing.assert_equal(labels.to_dict(), STORED_LABELS)


def test_class_finding_round_trips_through_stored_keys():
    finding = ClassFinding.from_dict(STORED_FINDING)
    assert finding == ClassFinding('run', 10, 8, 1.5, 9, 7)
    assert finding.to_dict() == STORED_FINDING


@pytest.mark.parametrize(
    ('stored_type', 'stored', 'location'),
    [
        (PseudoLabels, STORED_LABELS | {'extra': 1}, 'labels'),
        (PseudoLabels, STORED_LABELS | {'actions': STORED_INSTANCES | {'extra': 1}}, '.actions'),
        (ClassFinding, STORED_FINDING | {'extra': 1}, 'findings'),
    ],
)
def test_from_dict_rejects_unknown_key(stored_type, stored, location):
    with raises_input_error('unknown_key', 'extra', location=location):
        stored_type.from_dict(stored)


def test_from_dict_rejects_missing_key():
    stored = {key: value for key, value in STORED_LABELS.items() if key != 'lags'}
    with raises_input_error('missing_key', 'lags', location='labels'):
        PseudoLabels.from_dict(stored)

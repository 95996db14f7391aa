import json

import numpy as np
import pytest

from mmspl.fileio.results import read_results
from mmspl.scoring.video_scores import VideoScores
from tests.assertions import raises_input_error
from tests.evaluation.test_metrics import evaluate_samples, make_samples

CLASSES = ['jump', 'sit']
LABELED_SCORES = [{'label': 'jump', 'score': 0.25}, {'label': 'sit', 'score': 0.5}]


def write_scores(directory, document):
    path = directory / 'scores.json'
    path.write_text(json.dumps(document))
    return path


@pytest.mark.parametrize(
    'document',
    [{'results': {'a': LABELED_SCORES}}, {'class': ['sit', 'jump'], 'results': {'a': [0.5, 0.25]}}],
)
def test_video_scores_relabel_proposals_of_best_class(tmp_path, document):
    video_scores = VideoScores(write_scores(tmp_path, document), CLASSES)
    detections = {
        'segments': [[0, 1], [0, 1], [2, 3]],
        'labels': [1, 0, 0],
        'scores': [0.7, 1, 0.5],
    }
    relabeled = video_scores.relabel_detections('v_a', detections)
    assert {key: values.tolist() for key, values in relabeled.items()} == {
        'segments': [[0, 1], [2, 3]] * 2,
        'labels': [1, 1, 0, 0],
        'scores': [0.5, 0.25, 0.25, 0.125],
    }
    empty = {'segments': np.empty((0, 2)), 'labels': [], 'scores': []}
    assert video_scores.relabel_detections('a', empty)['segments'].shape == (0, 2)
    with raises_input_error('unknown_video', 'v_b', option='video_scores'):
        video_scores.relabel_detections('v_b', detections)


@pytest.mark.parametrize(
    ('document', 'code'),
    [
        ([], 'malformed_file'),
        ({'results': {'a': []}}, 'malformed_file'),
        ({'class': CLASSES, 'results': {'a': [0.5]}}, 'malformed_file'),
        ({'class': CLASSES, 'results': {'a': [0.5, -2]}}, 'malformed_file'),
        ({'class': CLASSES, 'results': {'a': [0.5, LABELED_SCORES[0]]}}, 'malformed_file'),
        ({'class': ['run'], 'results': {'a': [1]}}, 'unknown_label'),
    ],
)
def test_video_scores_reject_invalid_files(tmp_path, document, code):
    with raises_input_error(code, location='scores.json'):
        VideoScores(write_scores(tmp_path, document), CLASSES)


@pytest.mark.parametrize(('top_k', 'expected_map'), [(1, 0), (2, 100)])
def test_activitynet_metric_scores_and_saves_relabeled_detections(tmp_path, top_k, expected_map):
    metrics = evaluate_samples(
        make_samples([0]),
        1,
        type='ActivityNetMetric',
        video_scores=write_scores(tmp_path, {'results': {'v0': LABELED_SCORES}}),
        top_k=top_k,
        out_file=tmp_path / 'results.json',
    )
    assert (len(metrics), metrics['mAP@0.5:0.95']) == (11, expected_map)
    assert len(read_results(tmp_path / 'results.json')) == 2 * top_k

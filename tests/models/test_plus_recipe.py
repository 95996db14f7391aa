"""The default recipe end to end, on generated data with a known answer."""

import numpy as np
import pytest
import torch
from mmaction.registry import MODELS

from tests.models.samples import WIDTH, make_model, make_sample, train_steps

SPANS = [(10, 20), (40, 46), (46, 58), (80, 95)]


def make_video(seed):
    """Classes 0 and 1 have separate channels; class 2 co-occurs with one instance of class 1."""
    rng = np.random.default_rng(seed)
    features = 0.1 * rng.normal(size=(110, WIDTH))
    points = []
    for (start, end), labels in zip(SPANS, ([0], [1], [0], [1, 2]), strict=True):
        features[start:end, labels] += 1
        row = rng.integers(start, end)
        points += [(row, label) for label in labels]
    return torch.tensor(features).float(), make_sample(110, points)[1]


@pytest.fixture(scope='module')
def model():
    model = make_model('plus', **{'embedding.channels': 32, 'augment.strength': 0.3})
    train_steps(model, *zip(*map(make_video, range(6)), strict=True), steps=200)
    return model.eval()


def detect_actions(model, features):
    (sample,) = model([features], [make_sample(len(features))[1]], mode='predict')
    return sample.pred_instances[sample.pred_instances.scores >= model.default_min_score]


def test_pseudo_labels_cover_whole_instances(model):
    features, sample = make_video(0)
    segments = model.label([features], [sample])[0].pred_instances.segments
    np.testing.assert_allclose(2 * segments, [*SPANS, SPANS[-1]], atol=1)


def test_cooccurring_classes_are_both_detected(model):
    detections = detect_actions(model, make_video(9)[0])
    order = np.lexsort((detections.segments[:, 0], detections.labels))
    assert detections.labels[order].tolist() == [0, 0, 1, 1, 2]
    expected = np.array(SPANS)[[0, 2, 1, 3, 3]]
    np.testing.assert_allclose(2 * detections.segments[order], expected, atol=1)


def test_surrounding_background_removes_no_detection(model):
    clip, background = make_video(9)[0], 0.1 * torch.randn(3600, WIDTH)
    isolated, surrounded = (
        detect_actions(model, clip),
        detect_actions(model, torch.cat([background, clip, background])),
    )
    assert sorted(surrounded.labels) == sorted(isolated.labels)
    np.testing.assert_allclose(
        np.sort(surrounded.segments, axis=0) - 1800, np.sort(isolated.segments, axis=0), atol=0.3
    )


@MODELS.register_module(force=True)
class FirstSnippetDecoder:
    def __call__(self, inputs):
        return np.array([[0.0, 1.0]]), np.array([2]), np.array([0.9])


def test_configured_decoder_determines_default_output(model):
    decoder = dict(_delete_=True, type='FirstSnippetDecoder')
    swapped = make_model('plus', **{'embedding.channels': 32, 'decoder': decoder}).eval()
    swapped.load_state_dict(model.state_dict())
    assert detect_actions(swapped, make_video(9)[0]).segments.tolist() == [[0, 0.5]]

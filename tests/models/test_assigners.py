import numpy as np
import pytest
import torch
from mmaction.registry import MODELS

from mmspl.models import Activations, Assigner, LocalizerHead, Targets
from mmspl.structures.packing import PackedBatch, PackedPoints
from tests.assertions import raises_input_error
from tests.models.samples import (
    make_batch,
    make_model,
    make_sample,
    make_trained_model,
    train_steps,
)


@MODELS.register_module(force=True)
class WindowAssigner(Assigner):
    """Labels ``length`` snippets from each point on, and records the spans that it received."""

    def __init__(self, num_classes, in_channels, length=1):
        super().__init__(num_classes, in_channels)
        self.length = length

    def assign(self, activations, targets):
        self.received_spans = targets.spans.copy()
        targets.spans = targets.points.rows[:, None] + [0, self.length]


@MODELS.register_module(force=True)
class ShrinkingHead(LocalizerHead):
    def loss(self, activations, targets):
        targets.spans[:] = targets.points.rows[:, None] + [0, 1]
        return {}


@MODELS.register_module(force=True)
class IdentityAssigner(Assigner):
    def assign(self, activations, targets):
        targets.spans = targets.spans.copy()


def get_classifier_weights(**options):
    return make_trained_model('plus', **options).tcas_head.classifier.weight


@pytest.mark.parametrize(
    'options',
    [
        dict(assigners=[dict(type='WindowAssigner')]),
        dict(extra_heads=[dict(type='ShrinkingHead')]),
        dict(spc_head=dict(type='SPCHead'), opa_head=dict(type='OPAHead')),
        dict(assigners=[dict(type='SPCHead'), dict(type='OPAHead')]),
    ],
    ids=['assigner', 'head', 'spc_and_opa', 'spc_and_opa_in_list'],
)
def test_component_after_labeler_changes_trained_weights(options):
    assert not torch.allclose(get_classifier_weights(**options), get_classifier_weights())


def test_assigner_that_changes_no_span_keeps_trained_weights():
    weights = get_classifier_weights(assigners=[dict(type='IdentityAssigner')])
    assert torch.equal(weights, get_classifier_weights())


def test_assigner_receives_spans_of_previous_assigner():
    assigners = [dict(type='WindowAssigner', length=3), dict(type='WindowAssigner')]
    model = make_trained_model('plus', assigners=assigners)
    assert np.diff(model.assigners[1].received_spans).ravel().tolist() == [3] * 8


def test_opa_without_spc_is_rejected():
    with raises_input_error('missing_component', location='model.spc_head'):
        make_trained_model('paper', spc_head=None)


def make_targets(**annotations):
    """Return soft labels for points at 3 and 12 (class 0), and a mined instance (class 1)."""
    features, sample = make_sample(20, [(3, 0), (12, 0)], **annotations)
    batch = PackedBatch.from_sequences([features], 1, torch.device('cpu'))
    scores = torch.zeros(len(batch.features), 3)
    activations = Activations(batch, features, [], scores, scores)
    targets = Targets(PackedPoints.from_samples(batch, [sample]), activations)
    probabilities = np.zeros((len(scores), 2), dtype=np.float32)
    probabilities[1:7, 0] = probabilities[10:16, 0] = [0.25, 0.75, 1, 1, 0.75, 0.25]
    probabilities[17:19, 1] = 1
    targets.spans = np.array([[2, 6], [11, 15]])
    targets.set_soft_labels(probabilities, np.array([[1, 7], [10, 16]]))
    return targets


def test_dense_labels_follow_changed_span_and_keep_other_labels():
    targets = make_targets()
    expected = targets.dense.copy()
    targets.spans[0] = [3, 5]
    expected[1:7, 0] = [0, 0, 1, 1, 0, 0]
    expected[1:7, 2] = [1, 1, 0, 0, 1, 1]
    np.testing.assert_array_equal(targets.dense, expected)


def test_changed_span_is_cut_by_negative_interval_and_sample_end():
    targets = make_targets(negative_spans=[[8, 10]], negative_labels=[0])
    targets.spans[1] = [7, 30]
    assert np.flatnonzero(targets.dense[:, 0] == 1).tolist() == [3, 4, 7, *range(10, 20)]


@pytest.mark.parametrize('transform', ['crop', 'flip'])
def test_labeler_rejects_temporal_transform(transform):
    model, (inputs, samples) = make_model('plus'), make_batch()
    train_steps(model, inputs, samples, steps=1)
    if transform == 'crop':
        inputs[0] = inputs[0][2:]
    else:
        inputs[0] = inputs[0].flip(0)
        samples[0].point_annotations.snippets[:] = 39 - samples[0].point_annotations.snippets
    with raises_input_error('temporal_transform', location='pipeline'):
        model(inputs, samples, mode='loss')


def test_class_priors_follow_assigner_without_offline_labeler():
    model = make_trained_model('paper', assigners=[dict(type='WindowAssigner', length=4)])
    priors = model.class_priors.get_priors()
    np.testing.assert_allclose(priors.median_lengths, 4, rtol=1e-5)
    # Classes 1 and 2 have points in the same snippet.
    assert np.argwhere(priors.cooccurrence).tolist() == [[1, 2], [2, 1]]
    assert priors.exclusive_groups[1] != priors.exclusive_groups[2]

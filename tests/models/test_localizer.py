import math

import numpy as np
import pytest
import torch
from mmaction.registry import MODELS

from mmspl.models import LocalizerHead
from mmspl.models.layers import ByteDropout
from tests.assertions import raises_input_error
from tests.models.samples import (
    RECIPE_OPTIONS,
    WIDTH,
    make_batch,
    make_model,
    make_sample,
    make_trained_model,
    train_steps,
)

for_each_recipe = pytest.mark.parametrize('recipe', list(RECIPE_OPTIONS))


@for_each_recipe
def test_packed_batch_scores_equal_separate_scores(recipe):
    model, (inputs, _) = make_trained_model(recipe), make_batch()
    for packed, features in zip(model(inputs), inputs, strict=True):
        torch.testing.assert_close(packed, model([features])[0])


def test_packed_batch_has_mean_loss_and_gradient_of_its_samples():
    model, (inputs, samples) = make_trained_model('paper'), make_batch()

    def compute_losses_and_gradient(inputs, samples):
        losses = model(inputs, samples, mode='loss')
        assert set(losses) == {'loss_video', 'loss_point', 'loss_opa', 'loss_pseudo'}
        gradients = torch.autograd.grad(sum(losses.values()), list(model.parameters()))
        return torch.cat([torch.stack(list(losses.values())), *(g.flatten() for g in gradients)])

    separate = [
        compute_losses_and_gradient([features], [sample])
        for features, sample in zip(inputs, samples, strict=True)
    ]
    packed = compute_losses_and_gradient(inputs, samples)
    assert (packed[:4] > 0).all()
    torch.testing.assert_close(packed, torch.stack(separate).mean(0), atol=1e-5, rtol=1e-4)


@for_each_recipe
def test_chunked_inference_equals_whole(recipe):
    model = make_trained_model(recipe)
    features, _ = make_sample(700)
    whole = model([features])[0].detach().numpy()
    model.chunk_snippets = 97
    chunked = model([features[:5], features], [make_sample(5)[1], make_sample(700)[1]], 'predict')[
        1
    ]
    np.testing.assert_allclose(chunked.snippet_scores, whole, atol=1e-5)


EDGE_CASES = {
    'one snippet': (3, [make_sample(1, [(0, 0)])]),
    'one class': (1, [make_sample(20, [(4, 0), (12, 0)])]),
    'first and last snippet': (3, [make_sample(20, [(0, 0), (19, 1)])]),
    'shared snippet': (3, [make_sample(20, [(7, 0), (7, 0), (7, 1)])]),
    'adjacent points': (3, [make_sample(3, [(0, 0), (1, 0), (2, 1)])]),
    'a class with one example': (3, [make_sample(30, [(2, 0), (9, 0), (20, 2)])]),
    'stored in 16 bits': (3, [(make_sample(9)[0].half(), make_sample(9, [(4, 1)])[1])]),
    'stored in 16 and 32 bits': (
        3,
        [(make_sample(9)[0].half(), make_sample(9, [(4, 1)])[1]), make_sample(8)],
    ),
    'no points': (3, [make_sample(8)]),
    'split on both sides': (3, [make_sample(8, [(4, 1)], split_edges=(True, True))]),
    'constant features': (3, [(torch.zeros(8, WIDTH), make_sample(8, [(4, 1)])[1])]),
}


@for_each_recipe
@pytest.mark.parametrize('precision', ['fp32', 'bf16'])
@pytest.mark.parametrize('case', EDGE_CASES)
def test_losses_are_finite_in_edge_cases(recipe, precision, case):
    num_classes, pairs = EDGE_CASES[case]
    inputs, samples = map(list, zip(*pairs, strict=True))
    model = make_model(recipe, num_classes, precision=precision)
    history = train_steps(model, inputs, samples)
    assert all(math.isfinite(value) for losses in history for value in losses.values())
    for sample in model.eval()(inputs, samples, mode='predict'):
        assert sample.snippet_scores.dtype == np.float32
        assert np.isfinite(sample.pred_instances.scores).all()
        assert (
            (sample.pred_instances.segments >= 0)
            & (sample.pred_instances.segments <= sample.duration)
        ).all()


@pytest.mark.parametrize('omitted_call', ['begin_training', 'begin_step'])
def test_training_without_hook_calls_is_rejected(omitted_call):
    model = make_model()
    setattr(model, omitted_call, lambda *_: None)
    with raises_input_error('missing_training_hook'):
        train_steps(model, *make_batch())


def test_paper_phi_is_sum_and_not_mean():
    model, costs = make_trained_model('paper'), []
    model.opa_head.loss_opa.register_forward_pre_hook(
        lambda _, arguments: costs.append(arguments[0])
    )
    model.background_threshold = 2.0  # Never reached, so the two regions fill the video.
    features, sample = make_sample(300, [(0, 0), (299, 1)])
    for model.opa_head.phi in ('mean', 'paper'):
        model([features], [sample], mode='loss')
    assert costs[0].max() <= 2 < costs[1].max()


@pytest.mark.parametrize('fold_weight', [-0.1, 50, float('nan')])
def test_fold_weight_outside_unit_interval_is_rejected(fold_weight):
    with raises_input_error(
        'invalid_value', '`fold_weight` must be in [0, 1]', option='fold_weight'
    ):
        make_model(fold_weight=fold_weight)


def test_pseudo_label_losses_start_after_warmup():
    history = train_steps(make_model(warmup=0.5), *make_batch())
    assert ['loss_pseudo' in losses for losses in history] == [False] * 3 + [True] * 3
    assert [losses.get('loss_opa', 0) > 0 for losses in history] == [False] * 3 + [True] * 3


@for_each_recipe
def test_each_point_lies_in_one_pseudo_label(recipe):
    model, (inputs, samples) = make_model(recipe), make_batch()
    samples[0].set_metainfo(dict(first_snippet=100, duration=500))
    train_steps(model, inputs, samples)
    model.eval()
    before = {name: value.clone() for name, value in model.state_dict().items()}
    for sample in model.label(inputs, samples):
        instances = sample.pred_instances
        annotations = sample.point_annotations
        assert len(instances) == annotations.point_count
        for row, label in zip(annotations.snippets, annotations.labels, strict=True):
            time = (row + sample.first_snippet + 0.5) / 2
            contains_point = (instances.segments[:, 0] < time) & (time < instances.segments[:, 1])
            assert (contains_point & (instances.labels == label)).sum() == 1
    torch.testing.assert_close(model.state_dict(), before, atol=0, rtol=0)


class LengthHead(LocalizerHead):
    """Learns how long the action around a snippet is."""

    def __init__(self, num_classes, in_channels):
        super().__init__(num_classes, in_channels)
        self.linear = torch.nn.Linear(in_channels[0], 1)

    def predict(self, activations):
        return dict(length=self.linear(activations.streams[0])[:, 0])

    def loss(self, activations, targets):
        predicted = self.predict(activations)['length'][targets.points.rows]
        lengths = activations.batch.tensor(np.diff(targets.spans)[:, 0])
        return dict(loss_length=(predicted - lengths).abs().mean())


def test_external_head_trains_and_reaches_decoder():
    MODELS.register_module(module=LengthHead, force=True)
    model = make_model(extra_heads=[dict(type='LengthHead')])
    before = model.extra_heads[0].linear.weight.clone()
    inputs, samples = make_batch()
    assert train_steps(model, inputs, samples)[-1]['loss_length'] > 0
    assert not torch.equal(model.extra_heads[0].linear.weight, before)
    decoder, shapes = model.decoder, []
    model.decoder = lambda outputs: shapes.append(outputs['length'].shape) or decoder(outputs)
    model.eval()(inputs, samples, mode='predict')
    assert shapes == [(40,), (1,), (23,), (9,)]


def test_byte_dropout_preserves_mean():
    torch.manual_seed(0)
    dropped = ByteDropout(0.7)(torch.ones(1001, 999))
    assert (dropped == 0).float().mean() == pytest.approx(0.7, abs=0.003)
    assert dropped.mean() == pytest.approx(1, abs=0.01)


@for_each_recipe
def test_state_dict_alone_reproduces_detections(recipe):
    options = {'decoder.type': 'ViterbiDecoder'}
    trained, restored = make_trained_model(recipe, **options), make_model(recipe, **options).eval()
    restored.class_priors.get_priors()
    restored.load_state_dict(trained.state_dict())
    expected, actual = (
        model(*make_batch(), mode='predict')[0].pred_instances for model in (trained, restored)
    )
    assert len(expected) > 0 and restored.default_min_score == trained.default_min_score
    for name in ('segments', 'labels', 'scores'):
        np.testing.assert_array_equal(actual[name], expected[name])
    for field, expected_field in zip(
        *(m.class_priors.get_priors() for m in (restored, trained)), strict=True
    ):
        np.testing.assert_array_equal(field, expected_field)

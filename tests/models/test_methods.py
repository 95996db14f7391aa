"""The model zoo's methods beside SPL-Loc and SPL-Loc+."""

import itertools

import numpy as np
import pytest
import torch

from mmspl.apis.method_recipes import METHOD_RECIPES
from mmspl.models import Targets
from mmspl.models.sample_cache import SampleCache
from mmspl.models.task_modules.decoders.regression_decoder import _match_rows
from mmspl.models.task_modules.feature_pyramid import FeaturePyramid, PyramidLayout
from mmspl.structures.packing import PackedPoints
from tests.assertions import raises_input_error
from tests.models.samples import make_batch, make_model, make_sample, train_steps

POINT_RECIPES = [name for name in METHOD_RECIPES if name != 'supervised']


def make_segment_batch(second_segment=(20.0, 31.0)):
    pair = make_sample(40, [(5, 0), (24, 1)], segments=[(2.0, 9.0), second_segment])
    pair[1].set_metainfo(dict(video_name='kitchen'))
    return [pair[0]], [pair[1]]


def get_label_spans(model, inputs, samples):
    """Return the pseudo labels of the first sample, in snippets."""
    return (model.eval().label(inputs, samples)[0].pred_instances.segments * 2).tolist()


@pytest.mark.parametrize('precision', ['fp32', 'bf16'])
@pytest.mark.parametrize('recipe', POINT_RECIPES)
def test_method_trains_and_predicts_on_edge_case_samples(recipe, precision):
    model, (inputs, samples) = make_model(recipe, precision=precision), make_batch()
    history = train_steps(model, inputs, samples)
    assert all(losses and np.isfinite(list(losses.values())).all() for losses in history)
    for sample in model.eval().predict(inputs, samples):
        segments = sample.pred_instances.segments
        assert (segments >= 0).all() and (segments <= sample.duration).all()
    assert len(samples[0].pred_instances) > 0


@pytest.mark.parametrize('recipe', ['lacp', 'hr_pro', 'regression'])
def test_detections_do_not_depend_on_other_samples(recipe):
    model, (inputs, samples) = make_model(recipe), make_batch()
    train_steps(model, inputs, samples)
    batched = model.eval().predict(inputs, samples)[2].pred_instances
    single = model.predict(inputs[2:3], samples[2:3])[0].pred_instances
    assert batched.scores[:3] == pytest.approx(single.scores[:3], abs=1e-4)


def test_hr_pro_freezes_first_stage_while_second_trains():
    model, (inputs, samples) = make_model('hr_pro'), make_batch()
    train_steps(model, inputs, samples, steps=1)
    model.warmup = 0
    before = {key: value.clone() for key, value in model.state_dict().items()}
    train_steps(model, inputs, samples, steps=2)
    changed = {key for key, value in model.state_dict().items() if not value.equal(before[key])}
    assert {key.split('.')[0] for key in changed} == {'decoder'}


def test_hr_pro_second_stage_cache_follows_features_and_does_not_change_losses():
    model, (inputs, samples) = make_model('hr_pro'), make_batch()
    train_steps(model, inputs, samples)
    uncached_model = make_model('hr_pro')
    train_steps(uncached_model, inputs, samples)
    uncached_model.load_state_dict(model.state_dict())
    uncached_model.tcas_head._frozen_embeddings = SampleCache(max_bytes=0)
    uncached_model.decoder._proposal_cache = SampleCache(max_bytes=0)
    for features in (inputs, [rows * 0.5 for rows in inputs], inputs):
        torch.manual_seed(0)
        expected = uncached_model.loss(features, samples)
        torch.manual_seed(0)
        assert model.loss(features, samples) == expected


def test_hr_pro_without_proposals_trains_and_detects_nothing():
    thresholds = dict(action_thresholds=[2], foreground_thresholds=[])
    model, batch = make_model('hr_pro', **{'decoder.proposals': thresholds}), make_batch()
    assert train_steps(model, *batch)[-1] == dict(loss_completeness=0, loss_boundary=0)
    assert len(model.eval().predict(*batch)[0].pred_instances) == 0


def test_hr_pro_rejects_neck_that_changes_width():
    model = make_model('hr_pro', **{'embedding.type': 'SnippetEmbedding', 'embedding.channels': 4})
    with raises_input_error('invalid_value', location='model.embedding'):
        train_steps(model, *make_batch())


def test_video_level_loss_ignores_point_times():
    model = make_model('video_level').eval()
    losses = []
    for points in ([(3, 0), (30, 1)], [(11, 1), (12, 0), (39, 0)]):
        features, sample = make_sample(40, points)
        losses.append(model.loss([features], [sample]))
    assert losses[0] == losses[1] and list(losses[0]) == ['loss_video']


@pytest.mark.parametrize('recipe', ['paper', 'plus_opa', 'lacp', 'hr_pro', 'regression'])
def test_annotated_segment_stays_exact(recipe):
    model, batch = make_model(recipe), make_segment_batch((np.nan, np.nan))
    train_steps(model, *batch)
    assert get_label_spans(model, *batch)[0] == [2, 9]


def test_full_supervision_uses_segments_and_rejects_points():
    model = make_model('supervised')
    assert get_label_spans(model, *make_segment_batch()) == [[2, 9], [20, 31]]
    with raises_input_error('missing_boundaries', location='kitchen'):
        train_steps(model, *make_segment_batch((np.nan, np.nan)))


def test_opa_starts_after_spc_warmup():
    history = train_steps(make_model('plus_opa'), *make_batch())
    assert ['loss_opa' in losses for losses in history] == [False] * 3 + [True] * 3
    assert all('loss_pseudo' in losses for losses in history)


def test_pyramid_level_of_sample_ignores_its_neighbors():
    torch.manual_seed(0)
    pyramid, rows = FeaturePyramid(4, 4, dropout=0), torch.randn(40, 4)
    packed, layout = pyramid(rows, np.array([[0, 13], [16, 37]]))
    single, single_layout = pyramid(rows[16:37], np.array([[0, 21]]))
    assert np.diff(layout.bounds[:, 1]).ravel().tolist() == [21, 11, 6, 3]
    for bounds, single_bounds in zip(layout.bounds[:, 1], single_layout.bounds[:, 0], strict=True):
        assert torch.allclose(packed[slice(*bounds)], single[slice(*single_bounds)], atol=1e-5)


def test_segment_of_any_length_has_positive_rows_inside_it():
    layout = PyramidLayout.from_bounds(np.array([[0, 5], [8, 408]]), 5)
    for start, length in itertools.product(range(8, 24), range(1, 380, 3)):
        rows, _ = _match_rows(layout, np.array([[start, start + length]], float), np.array([1]))
        positions = layout.positions[rows]
        assert len(rows) > 0 and (start < positions).all() and (positions < start + length).all()


@pytest.mark.parametrize(
    ('prediction', 'expected'),
    [((8, 20), (9, 20)), ((2, 16), (10, 20)), ((10, 23), (10, 20)), ((13, 20), (10, 20))],
    ids=['agrees', 'disagrees', 'covers_next_point', 'misses_own_point'],
)
def test_refinement_moves_pseudo_label_only_toward_agreeing_prediction(prediction, expected):
    model, (features, sample) = make_model('regression'), make_sample(40, [(12, 0), (22, 1)])
    activations = model.eval()._compute_activations([features])
    targets = Targets(PackedPoints.from_samples(activations.batch, [sample]), activations)
    targets.spans = np.array([[10, 20], [21, 30]])
    model.decoder._refine_spans(targets, np.array([prediction], float), np.array([0]))
    assert targets.spans.tolist() == [list(expected), [21, 30]]

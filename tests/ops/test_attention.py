import numpy as np
import pytest
import torch

from mmspl.ops.attention import compute_self_attention
from mmspl.ops.simd import multiply_matrices


def compute_reference_attention(projections, lengths):
    outputs = []
    for sample in projections.double().split(lengths):
        queries, keys, values = sample.permute(1, 2, 0, 3)
        weights = (queries @ keys.mT / queries.shape[-1] ** 0.5).softmax(-1)
        outputs.append((weights @ values).transpose(0, 1))
    return torch.cat(outputs)


def assert_matches_reference(projections, lengths, tolerance):
    output_gradients = torch.randn(projections[:, 0].shape)
    projections.requires_grad_()
    results = []
    for compute_attention in (compute_self_attention, compute_reference_attention):
        outputs = compute_attention(projections, lengths).float()
        results.append((outputs, *torch.autograd.grad(outputs, projections, output_gradients)))
    torch.testing.assert_close(*results, atol=tolerance, rtol=tolerance)


@pytest.fixture(autouse=True)
def set_seed():
    torch.manual_seed(0)


@pytest.mark.parametrize('width', [1, 15, 16, 17])
@pytest.mark.parametrize('lengths', [[2], [1, 16, 17], [48, 49, 5, 131]])
def test_outputs_and_gradients_match_the_definition(width, lengths):
    assert_matches_reference(torch.randn(sum(lengths), 3, 2, width), lengths, 1e-5)


@pytest.mark.parametrize('key_offset', [-10, 0, 10])
def test_logits_outside_the_range_of_exp_do_not_overflow(key_offset):
    projections = torch.randn(70, 3, 2, 16)
    projections[:, 0] += 10
    projections[:, 1] += key_offset
    assert_matches_reference(projections, [70], 2e-3)


def test_dropout_changes_the_weights_and_keeps_their_mean():
    projections = torch.ones(200, 3, 2, 8)
    outputs = compute_self_attention(projections, [200], dropout_rate=0.5)
    assert outputs.std() > 0.03
    assert outputs.mean() == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize('row_count', [1, 6, 17])
def test_matrix_product_writes_only_its_output(row_count):
    rng = np.random.default_rng(0)
    left, right = rng.random((row_count, 5), np.float32), rng.random((5, 32), np.float32)
    buffer = np.full((row_count + 2, 32), np.nan, np.float32)
    multiply_matrices(buffer[1:-1], left, right, False)
    multiply_matrices(buffer[1:-1], np.asfortranarray(left), right, True)
    np.testing.assert_allclose(buffer[1:-1], 2 * left @ right, rtol=1e-5)
    assert np.isnan(buffer[[0, -1]]).all()

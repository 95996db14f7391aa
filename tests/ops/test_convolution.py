"""Every code path of the row convolution, compared with conv1d."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mmspl.ops.convolution import convolve_rows
from mmspl.structures.packing import PackedBatch


@pytest.mark.parametrize('use_bf16', [False, True])
@pytest.mark.parametrize(
    ('length', 'width', 'kernel_size'),
    [(1, 5, 3), (9, 5, 1), (9, 5, 5), (1, 768, 3), (14, 768, 3)],
)
def test_outputs_and_gradients_match_conv1d(use_bf16, length, width, kernel_size):
    torch.manual_seed(0)
    rows, bias = torch.randn(length, width), torch.randn(width)
    output_gradient = torch.randn(length, width)
    weight = torch.randn(width, kernel_size, width) / width**0.5
    inputs = [tensor.requires_grad_() for tensor in (rows, weight, bias)]
    expected = torch.conv1d(rows.T, weight.mT, bias, padding='same').T
    with torch.autocast('cpu', enabled=use_bf16):
        output = convolve_rows(rows, weight, bias).float()
    torch.testing.assert_close(
        [output, *torch.autograd.grad(output, inputs, output_gradient)],
        [expected, *torch.autograd.grad(expected, inputs, output_gradient)],
        atol=0.15 if use_bf16 else 1e-4,
        rtol=0,
    )


@given(
    st.integers(1, 300),
    st.integers(1, 70),
    st.integers(1, 70),
    st.sampled_from([1, 3, 5]),
)
def test_bf16_matches_fp32_for_any_shape(length, width, channels, kernel_size):
    torch.manual_seed(0)
    shapes = (length, width), (channels, kernel_size, width), (channels,), (length, channels)
    *inputs, output_gradient = ((torch.rand(shape) + 0.1).requires_grad_() for shape in shapes)
    results = []
    for use_bf16 in (False, True):
        with torch.autocast('cpu', enabled=use_bf16):
            output = convolve_rows(*inputs).float()
        results.append([output, *torch.autograd.grad(output, inputs, output_gradient)])
    torch.testing.assert_close(*results, atol=1e-6, rtol=0.03)


@pytest.mark.parametrize('length', range(1, 9))
def test_packed_sample_output_is_bitwise_independent_of_neighbors(length):
    torch.manual_seed(0)
    sample, weight = torch.randn(length, 768), torch.randn(768, 3, 768)

    def convolve_between(neighbor):
        batch = PackedBatch.from_sequences([neighbor, sample, neighbor], 1, torch.device('cpu'))
        return convolve_rows(batch.features, weight, torch.zeros(768))[slice(*batch.bounds[1])]

    large_neighbor, zero_neighbor = 1e9 * torch.randn(length, 768), torch.zeros(length, 768)
    assert torch.equal(convolve_between(large_neighbor), convolve_between(zero_neighbor))

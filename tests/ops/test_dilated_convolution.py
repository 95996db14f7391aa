"""The convolution over tap rows, compared with conv1d on each sample."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mmspl.ops.dilated_convolution import convolve_taps
from mmspl.structures.packing import PackedBatch


@pytest.mark.parametrize('use_bf16', [False, True])
@given(st.lists(st.integers(1, 40), min_size=1, max_size=4), st.sampled_from([1, 2, 16, 128]))
def test_outputs_and_gradients_match_conv1d_of_each_sample(use_bf16, lengths, dilation):
    torch.manual_seed(0)
    shapes = [(7, 3, 5), (7,), *((length, 5) for length in lengths)]
    weight, bias, *samples = inputs = [(torch.rand(x) + 0.1).requires_grad_() for x in shapes]
    output_gradient = torch.rand(sum(lengths), 7) + 0.1
    expected = torch.cat(
        [torch.conv1d(x.T, weight.mT, bias, padding='same', dilation=dilation).T for x in samples]
    )

    batch = PackedBatch.from_sequences(samples, 0, torch.device('cpu'))
    (tap_rows,) = batch.find_tap_rows(np.array([[-dilation, 0, dilation]]))
    with torch.autocast('cpu', enabled=use_bf16):
        output = convolve_taps(batch.features, weight, bias, tap_rows).float()[batch.item_rows]
    torch.testing.assert_close(
        [output, *torch.autograd.grad(output, inputs, output_gradient)],
        [expected, *torch.autograd.grad(expected, inputs, output_gradient)],
        atol=1e-6,
        rtol=0.03 if use_bf16 else 1e-4,
    )

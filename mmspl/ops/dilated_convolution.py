"""A convolution whose taps are row indices, so that packed samples need no gaps between them."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from .precision import get_compute_dtype


def convolve_taps(rows: Tensor, weight: Tensor, bias: Tensor, tap_rows: Tensor) -> Tensor:
    """Return the (R, O) convolution of a sequence, as one gather and one matrix product.

    Args:
        rows: (R, D) input features.
        weight: (O, K, D) kernel.
        bias: (O,) bias.
        tap_rows: (R, K) the row that each tap reads, or R for zeros. It must be symmetric: if tap
            ``k`` of row ``i`` reads row ``j``, then tap ``K - 1 - k`` of row ``j`` reads row ``i``.
    """
    dtype = get_compute_dtype(rows.device)
    return _TapConvolution.apply(rows.to(dtype), weight.to(dtype), bias.to(dtype), tap_rows)


class _TapConvolution(torch.autograd.Function):
    """By symmetry, the backward pass is a gather too. Autograd's scatter is slower and racy."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, weight: Tensor, bias: Tensor, tap_rows: Tensor) -> Tensor:
        """Return the (R, O) output."""
        ctx.save_for_backward(rows, weight, tap_rows)
        return functional.linear(_gather_taps(rows, tap_rows), weight.flatten(1), bias)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        """Return the gradients of the rows, the weight and the bias."""
        rows, weight, tap_rows = ctx.saved_tensors
        gathered = _gather_taps(gradients[0], tap_rows.flip(1))
        row_gradient = gathered @ weight.transpose(0, 1).flatten(0, 1)
        weight_gradient = (gathered.T @ rows).unflatten(0, (weight.shape[1], -1)).transpose(0, 1)
        return row_gradient, weight_gradient, gradients[0].sum(0), None


def _gather_taps(rows: Tensor, tap_rows: Tensor) -> Tensor:
    """Return the (R, K * D) inputs of each row's taps."""
    padded_rows = functional.pad(rows, (0, 0, 0, 1))
    return padded_rows.index_select(0, tap_rows.flatten()).view(len(rows), -1)

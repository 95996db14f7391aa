"""Multi-head self-attention within concatenated samples, by each device's fastest method."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import repeat
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from mmspl.structures.array_types import Float32Array, IntArray

from .attention_kernels import compute_head_gradients, compute_head_outputs
from .simd import TILE_WIDTH


def compute_self_attention(
    projections: Tensor, lengths: Sequence[int], dropout_rate: float = 0.0
) -> Tensor:
    """Return the (R, H, W) scaled dot-product attention of each row over its sample's rows.

    Args:
        projections: (R, 3, H, W) the queries, keys and values of H heads of width W.
        lengths: The number of rows in each sample.
        dropout_rate: The dropout rate on the attention weights.
    """
    if projections.is_cpu:  # torch's bf16 kernel is about three times slower than in fp32.
        projections = projections.float()
        # torch's kernel calls BLAS, which is slow for narrow heads. `sdpa_kernel` disables both.
        is_narrow = projections.shape[3] <= TILE_WIDTH
        if is_narrow and not dropout_rate and torch.backends.cuda.flash_sdp_enabled():
            ends = np.cumsum(lengths)
            return _NarrowAttention.apply(projections, np.column_stack([ends - lengths, ends]))
    samples = projections.permute(1, 2, 0, 3).unsqueeze(1).split(list(lengths), dim=3)
    with torch.autocast('cpu', enabled=False):
        outputs = [
            functional.scaled_dot_product_attention(queries, keys, values, dropout_p=dropout_rate)
            for queries, keys, values in samples
        ]
    return torch.cat([output.squeeze(0).transpose(0, 1) for output in outputs])


class _NarrowAttention(torch.autograd.Function):
    """The numba kernels as a differentiable function of fp32 CPU tensors."""

    @staticmethod
    def forward(context: Any, projections: Tensor, bounds: IntArray) -> Tensor:
        outputs = projections.new_empty(projections[:, 0].shape)
        log_sums = projections.new_empty(outputs.shape[:2])
        _run_for_heads(compute_head_outputs, bounds, [projections, outputs, log_sums])
        context.save_for_backward(projections, outputs, log_sums)
        context.bounds = bounds
        return outputs

    @staticmethod
    def backward(context: Any, *output_gradients: Tensor) -> tuple[Tensor, None]:
        projections, outputs, log_sums = context.saved_tensors
        gradients = torch.empty_like(projections)
        tensors = [projections, outputs, log_sums, output_gradients[0], gradients]
        _run_for_heads(compute_head_gradients, context.bounds, tensors)
        return gradients, None


def _run_for_heads(kernel: Callable[..., None], bounds: IntArray, tensors: list[Tensor]) -> None:
    """Call ``kernel`` with each head's view of ``tensors``, on as many threads as torch uses."""
    head_views: list[Iterable[Float32Array]] = [
        np.moveaxis(tensor.detach().numpy(), 2 if tensor.ndim == 4 else 1, 0) for tensor in tensors
    ]
    with ThreadPoolExecutor(torch.get_num_threads()) as executor:
        list(executor.map(kernel, repeat(bounds), *head_views))

"""An embedding with a wide temporal receptive field."""

from collections.abc import Sequence
from typing import cast

import numpy as np
import torch
from mmaction.registry import MODELS
from torch import Tensor, nn
from torch.nn import functional
from typing_extensions import override

from mmspl.ops.dilated_convolution import convolve_taps
from mmspl.structures.packing import PackedBatch

from ..layers import ByteDropout, TemporalConv
from .snippet_embedding import SnippetEmbedding

_TRUNCATED_LEVELS = 3


@MODELS.register_module()
class ContextEmbedding(SnippetEmbedding):
    """One convolution over all streams, then residual convolutions with growing dilation.

    Layer normalization is per snippet, so a score depends on nothing beyond ``reach``.

    Args:
        in_channels: The width of each input stream.
        channels: The width of the embedding.
        levels: The number of residual layers. Their dilations are 1, 2, 4 and so on.
        dropout: The dropout rate on each residual branch.
        truncation_rate: The fraction of training steps that run only the first three residual
            layers, so that few points are not memorized by their distant context. Distributed
            training then requires ``find_unused_parameters=True``.
    """

    def __init__(
        self,
        in_channels: int | Sequence[int],
        channels: int = 64,
        levels: int = 6,
        dropout: float = 0.4,
        truncation_rate: float = 0.0,
    ) -> None:
        super().__init__(in_channels, channels, fusion='early')
        self.context = nn.ModuleList(TemporalConv(channels, channels) for _ in range(levels))
        self.dropout = ByteDropout(dropout)
        self.truncation_rate = truncation_rate
        self.reach = 2**levels
        self._tap_offsets = np.outer(2 ** np.arange(levels), [-1, 0, 1])

    @override
    def forward(self, features: Tensor, batch: PackedBatch) -> list[Tensor]:
        (rows,) = super().forward(features, batch)
        tap_offsets = self._tap_offsets
        if self.training and self.truncation_rate and torch.rand(()) < self.truncation_rate:
            tap_offsets = tap_offsets[:_TRUNCATED_LEVELS]
        layers = cast(Sequence[TemporalConv], self.context)
        for layer, tap_rows in zip(layers, batch.find_tap_rows(tap_offsets), strict=False):
            normalized = functional.layer_norm(rows, rows.shape[1:])
            residuals = convolve_taps(normalized, layer.weight, layer.bias, tap_rows)
            rows = rows + self.dropout(residuals.relu_())
        return [functional.layer_norm(rows, rows.shape[1:])]

"""HR-Pro's encoder: self-attention over a sample's snippets and the class prototypes."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from mmspl.errors import InputError
from mmspl.ops.attention import compute_self_attention
from mmspl.structures.packing import PackedBatch

from ..layers import ByteDropout, TemporalConv


class MemoryAttentionEncoder(nn.Module):
    """Attention blocks over each sample's snippets and C memory tokens, then a convolution.

    Args:
        in_channels: The width of the features.
        channels: A linear layer first projects the features to this width. None omits it.
        depth: The number of attention blocks.
        head_count: The number of attention heads, which must divide the width.
        feedforward_channels: The hidden width of each block's feed-forward layers.
        dropout: The dropout rate on the residual branches, and inside the feed-forward layers.
        attention_dropout: The dropout rate on the attention weights. On a CPU, any rate above 0
            needs memory quadratic in a sample's length.
    """

    def __init__(
        self,
        in_channels: int,
        channels: int | None = None,
        depth: int = 2,
        head_count: int = 8,
        feedforward_channels: int = 128,
        dropout: float = 0.3,
        attention_dropout: float = 0.1,
    ) -> None:
        super().__init__()
        self.channels = channels or in_channels
        if self.channels % head_count:
            raise InputError(
                f'`head_count={head_count}` does not divide the width, {self.channels}.',
                code='invalid_value',
                option='head_count',
            )
        self.projection = nn.Linear(in_channels, channels) if channels else nn.Identity()
        self.blocks = nn.ModuleList(
            _AttentionBlock(
                self.channels, head_count, feedforward_channels, dropout, attention_dropout
            )
            for _ in range(depth)
        )
        self.convolution = TemporalConv(self.channels, self.channels)

    def forward(self, features: Tensor, memory: Tensor, batch: PackedBatch) -> Tensor:
        """Return the (R, channels) embedding.

        Args:
            features: (R, in_channels) packed rows.
            memory: (C, channels) the tokens to append to each sample.
            batch: The packing.
        """
        rows = self.projection(features)
        memory_indices = len(rows) + np.arange(len(memory))
        parts = [np.r_[start:end, memory_indices] for start, end in batch.bounds]
        indices = np.concatenate(parts)
        tokens = torch.cat([rows.float(), memory]).index_select(0, batch.tensor(indices))
        for block in self.blocks:
            tokens = block(tokens, [len(part) for part in parts])
        token_indices = np.zeros(len(rows), dtype=np.int64)
        token_indices[batch.item_rows] = np.flatnonzero(indices < len(rows))
        rows = batch.clear_gaps_(tokens.index_select(0, batch.tensor(token_indices)))
        return self.convolution(rows).relu()


class _AttentionBlock(nn.Module):
    """A post-norm transformer layer, with one more linear layer before the queries and the keys."""

    def __init__(
        self,
        channels: int,
        head_count: int,
        feedforward_channels: int,
        dropout: float,
        attention_dropout: float,
    ) -> None:
        super().__init__()
        self.query = nn.Linear(channels, channels)
        self.key = nn.Linear(channels, channels)
        # It provides the weights and their initialization; `forward` would need padded samples.
        self.attention = nn.MultiheadAttention(channels, head_count, attention_dropout)
        self.attention_norm = nn.LayerNorm(channels)
        self.dropout = ByteDropout(dropout)
        self.feedforward = nn.Sequential(
            nn.Linear(channels, feedforward_channels),
            nn.ReLU(),
            ByteDropout(dropout),
            nn.Linear(feedforward_channels, channels),
        )
        self.feedforward_norm = nn.LayerNorm(channels)

    def forward(self, tokens: Tensor, lengths: list[int]) -> Tensor:
        """Transform the concatenated tokens of samples with the given ``lengths``."""
        attention = self.attention
        projections = functional.linear(tokens, *self._fold_projections())
        outputs = compute_self_attention(
            projections.unflatten(1, (3, attention.num_heads, -1)),
            lengths,
            attention.dropout if self.training else 0.0,
        )
        tokens = self.attention_norm(tokens + self.dropout(attention.out_proj(outputs.flatten(1))))
        return self.feedforward_norm(tokens + self.dropout(self.feedforward(tokens)))

    def _fold_projections(self) -> tuple[Tensor, Tensor]:
        """Return the weight and bias of one layer from the tokens to queries, keys and values."""
        weights = list(self.attention.in_proj_weight.chunk(3))
        biases = list(self.attention.in_proj_bias.chunk(3))
        with torch.autocast(weights[0].device.type, enabled=False):
            for index, layer in enumerate((self.query, self.key)):
                biases[index] = torch.addmv(biases[index], weights[index], layer.bias)
                weights[index] = weights[index] @ layer.weight
        return torch.cat(weights), torch.cat(biases)

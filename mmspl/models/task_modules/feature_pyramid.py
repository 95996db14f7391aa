"""A temporal feature pyramid over packed rows."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from mmspl.structures.array_types import FloatArray, IntArray
from mmspl.structures.packing import expand_spans

from ..layers import ByteDropout, TemporalConv


class PyramidLayout(NamedTuple):
    """The P rows of L levels for B samples. Level ``l`` has a stride of ``2 ** l`` snippets.

    Attributes:
        bounds: (L, B, 2) the half-open rows of each sample in each level, with gaps between them.
        level_edges: (L + 1,) the first row of each level, and P.
        strides: (P,) the stride of each row; 0 in the gaps.
        positions: (P,) the center of each row, in the coordinates of the input.
    """

    bounds: IntArray
    level_edges: IntArray
    strides: IntArray
    positions: FloatArray

    @classmethod
    def from_bounds(cls, sample_bounds: IntArray, level_count: int) -> 'PyramidLayout':
        """Return the layout for packed samples.

        Args:
            sample_bounds: (B, 2) the half-open input rows of each sample.
            level_count: The number of levels, L.
        """
        level_strides = 2 ** np.arange(level_count)
        lengths = -(-np.diff(sample_bounds).T // level_strides[:, None])
        # Convolution libraries plan each new shape, so a level's length takes few values.
        level_edges = np.r_[0, np.cumsum(-(-(lengths + 1).sum(1) // 64) * 64)]
        ends = level_edges[:-1, None] + (lengths + 1).cumsum(1) - 1
        bounds = np.stack([ends - lengths, ends], axis=2)

        rows, indices = expand_spans(bounds.reshape(-1, 2))
        levels, samples = np.divmod(indices, len(sample_bounds))
        strides, positions = np.zeros(level_edges[-1], dtype=np.int64), np.zeros(level_edges[-1])
        strides[rows] = level_strides[levels]
        offsets = (rows - bounds[levels, samples, 0] + 0.5) * strides[rows]
        positions[rows] = sample_bounds[samples, 0] + offsets
        return cls(bounds, level_edges, strides, positions)


class FeaturePyramid(nn.Module):
    """Halves the resolution from level to level by max pooling and a residual convolution.

    Args:
        channels: The width of every level.
        level_count: The number of levels. The first is the input.
        dropout: The dropout rate on each residual branch.
    """

    def __init__(self, channels: int, level_count: int, dropout: float) -> None:
        super().__init__()
        self.level_count = level_count
        self.layers = nn.ModuleList(
            TemporalConv(channels, channels) for _ in range(level_count - 1)
        )
        self.dropout = ByteDropout(dropout)

    def forward(self, rows: Tensor, bounds: IntArray) -> tuple[Tensor, PyramidLayout]:
        """Return the (P, channels) rows of all levels, zero in the gaps, and their layout.

        Args:
            rows: (R, channels) packed rows.
            bounds: (B, 2) the half-open rows of each sample.
        """
        layout = PyramidLayout.from_bounds(bounds, self.level_count)
        mask = rows.new_tensor(layout.strides > 0)[:, None]
        outputs = []
        for level, level_mask in enumerate(mask.split(np.diff(layout.level_edges).tolist())):
            level_bounds = layout.bounds[level] - layout.level_edges[level]
            target_rows, samples = expand_spans(level_bounds)
            pool_size = 2 if level else 1
            first_rows = bounds[samples, 0] + pool_size * (target_rows - level_bounds[samples, 0])
            sources = np.zeros((2, len(level_mask)), dtype=np.int64)
            sources[:, target_rows] = first_rows, np.minimum(first_rows + 1, bounds[samples, 1] - 1)
            index = torch.from_numpy(sources).to(rows.device)
            if level:
                rows = torch.maximum(rows.index_select(0, index[0]), rows.index_select(0, index[1]))
                rows = rows + self.dropout(self.layers[level - 1](rows * level_mask).relu())
            else:
                rows = rows.index_select(0, index[0])
            rows, bounds = functional.layer_norm(rows, rows.shape[1:]), level_bounds
            outputs.append(rows)
        return torch.cat(outputs) * mask, layout

"""Augmentation that mixes each sample with other parts of its batch."""

import numpy as np
import torch
from mmaction.registry import MODELS
from torch import Tensor

from mmspl.structures.packing import PackedBatch


@MODELS.register_module()
class FeatureMixing:
    """Mixes other intervals of the batch into each sample, and offsets it. Labels are unchanged.

    Independent noise on each value averages out in the first layer. This noise lies along the
    directions in which the features vary, and is correlated in time, as real confusions are.

    Args:
        strength: The maximum mixing coefficient. The coefficient is piecewise linear in time,
            between 0 and this.
        periods: The minimum and maximum number of snippets for which one interval is mixed in.
        shift: Each sample is offset by up to this fraction of the difference between two random
            snippets.
        splice: The fraction of steps in which the gaps are filled and the batch is one sequence,
            so that no detection comes to depend on where a video begins or ends.
    """

    def __init__(
        self,
        strength: float = 0.7,
        periods: tuple[int, int] = (4, 64),
        shift: float = 0.45,
        splice: float = 0.5,
    ) -> None:
        self.strength = strength
        self.periods = periods
        self.shift = shift
        self.splice = splice

    def __call__(self, features: Tensor, batch: PackedBatch) -> PackedBatch:
        """Return the augmented batch, from (R, D) features whose gaps are zero."""
        min_period, max_period = self.periods
        period = round(min_period * (max_period / min_period) ** torch.rand(()).item())
        rows = np.arange(len(features))
        knots = torch.rand(len(rows) // period + 2).numpy() * self.strength
        coefficients = np.interp(rows / period, np.arange(len(knots)), knots)
        coefficients[batch.row_items < 0] = 1
        is_spliced = torch.rand(()).item() < self.splice

        row_offsets = torch.randint(len(batch.item_rows), (len(knots),)).numpy()
        source_rows = batch.item_rows[(rows + row_offsets[rows // period]) % len(batch.item_rows)]
        sources = features.index_select(0, batch.tensor(source_rows))
        mixed = features.lerp(sources, batch.tensor(coefficients, features.dtype)[:, None])

        first, second = features[batch.tensor(batch.sample_rows(2 * len(batch)))].chunk(2)
        shifts = (first - second) * torch.rand_like(first[:, :1]) * self.shift
        mixed += shifts.index_select(0, batch.tensor(batch.row_items.clip(min=0)))
        if is_spliced:
            return PackedBatch(mixed, np.array([[0, len(mixed)]]))
        return PackedBatch(batch.clear_gaps_(mixed), batch.bounds)

"""The contrastive loss on the classes' alignment costs."""

import numpy as np
from mmaction.registry import MODELS
from torch import Tensor, nn
from torch.nn import functional

from mmspl.structures.array_types import BoolArray
from mmspl.structures.packing import PackedBatch, PackedPoints


@MODELS.register_module()
class OPALoss(nn.Module):
    """The cross-entropy of ``softmax(-cost / temperature)`` against each point's class.

    Args:
        temperature: Of the softmax over the classes.
        loss_weight: The factor on the loss.
    """

    def __init__(self, temperature: float = 0.1, loss_weight: float = 1.0) -> None:
        super().__init__()
        self.temperature = temperature
        self.loss_weight = loss_weight

    def forward(
        self, costs: Tensor, has_prototypes: BoolArray, points: PackedPoints, batch: PackedBatch
    ) -> Tensor:
        """Return the mean of the samples' losses.

        Args:
            costs: (N, C) the cost of aligning each point's region with each class.
            has_prototypes: (C,) the classes in the memory. The others are ignored.
            points: The N points.
            batch: The packing.
        """
        # A class that has a point in the same snippet is not a negative.
        is_competing = has_prototypes & ~points.get_classes_at_rows(len(has_prototypes))
        is_competing[np.arange(len(points)), points.labels] = True
        logits = (-costs / self.temperature).masked_fill(batch.tensor(~is_competing), -np.inf)
        losses = functional.cross_entropy(logits, batch.tensor(points.labels), reduction='none')
        indices = np.flatnonzero(has_prototypes[points.labels])
        sample_losses = batch.item_means(losses[batch.tensor(indices)], points.items[indices])
        return self.loss_weight * sample_losses.mean()

"""The focal loss on points and pseudo background."""

import numpy as np
import torch
from mmaction.registry import MODELS
from torch import Tensor, nn

from mmspl.structures.packing import expand_spans

from ..activations import Activations
from ..targets import Targets


def compute_binary_focal_loss(scores: Tensor, labels: Tensor, gamma: float) -> Tensor:
    """Return the element-wise focal loss.

    Args:
        scores: Probabilities.
        labels: Booleans of the same shape.
        gamma: The focusing exponent; 0 gives binary cross-entropy.
    """
    target_probabilities = torch.where(labels, scores, 1 - scores)
    cross_entropy = -(target_probabilities.clamp(min=0) + 1e-8).log()
    return cross_entropy * (1 - target_probabilities) ** gamma if gamma else cross_entropy


@MODELS.register_module()
class PointFocalLoss(nn.Module):
    """The focal loss on the fused scores, summed over the C + 1 outputs.

    A sample's loss is ``action_weight`` times the mean over its points' rows, plus the mean over
    its rows of pseudo background.

    Args:
        gamma: The focusing exponent.
        action_weight: The weight of the points against the pseudo background.
        loss_weight: The factor on the loss.
    """

    def __init__(
        self, gamma: float = 2.0, action_weight: float = 0.5, loss_weight: float = 1.0
    ) -> None:
        super().__init__()
        self.gamma = gamma
        self.action_weight = action_weight
        self.loss_weight = loss_weight

    def forward(self, activations: Activations, targets: Targets) -> Tensor:
        """Return the mean of the samples' losses.

        Args:
            activations: The network's outputs.
            targets: The points and the pseudo background.
        """
        batch, points = activations.batch, targets.points
        point_rows, row_indices = np.unique(points.rows, return_inverse=True)
        count = len(point_rows)
        rows = np.concatenate([point_rows, expand_spans(targets.regions.background_spans)[0]])
        labels = np.zeros((len(rows), activations.fused.shape[1]), dtype=bool)
        labels[row_indices, points.labels] = True
        labels[count:, -1] = True

        scores = activations.fused.index_select(0, batch.tensor(rows))
        row_losses = compute_binary_focal_loss(scores, batch.tensor(labels), self.gamma).sum(1)
        sample_indices = batch.row_items[rows]
        action_losses = batch.item_means(row_losses[:count], sample_indices[:count])
        background_losses = batch.item_means(row_losses[count:], sample_indices[count:])
        return self.loss_weight * (self.action_weight * action_losses + background_losses).mean()

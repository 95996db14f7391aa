"""The video-level classification loss."""

import numpy as np
import torch
from mmaction.registry import MODELS
from torch import Tensor, nn

from mmspl.ops.pooling import compute_top_k_weights

from ..activations import Activations
from ..targets import Targets
from .focal import compute_binary_focal_loss


@MODELS.register_module()
class TopKVideoLoss(nn.Module):
    """The binary cross-entropy of pooled scores against the classes that have points.

    In a window of a longer video only those classes count, since others may extend into it.

    Args:
        divisor: A class with a point pools its top ``max(1, T // divisor)`` scores. Any other
            class pools all T.
        loss_weight: The factor on the loss.
        fused: Pool the fused scores, so that the background score learns as an attention weight.
    """

    def __init__(self, divisor: int = 8, loss_weight: float = 1.0, fused: bool = False) -> None:
        super().__init__()
        self.divisor = divisor
        self.loss_weight = loss_weight
        self.fused = fused

    def forward(self, activations: Activations, targets: Targets) -> Tensor:
        """Return the mean over the samples and classes.

        Args:
            activations: The network's outputs.
            targets: The points.
        """
        batch, points = activations.batch, targets.points
        scores = (activations.fused if self.fused else activations.scores)[:, :-1]
        host_scores = activations.host_fused if self.fused else activations.host_scores
        is_present = np.zeros((len(batch), scores.shape[1]), dtype=bool)
        is_present[points.items, points.labels] = True
        weights = compute_top_k_weights(host_scores[:, :-1], batch.bounds, is_present, self.divisor)
        sample_indices = batch.tensor(batch.row_items.clip(min=0))
        video_scores = scores.new_zeros(is_present.shape)
        video_scores = video_scores.index_add(0, sample_indices, scores * batch.tensor(weights))
        is_known = batch.tensor(is_present | ~points.split_edges.any(axis=1, keepdims=True))
        losses = compute_binary_focal_loss(video_scores, batch.tensor(is_present), gamma=0)
        return self.loss_weight * torch.where(is_known, losses, 0).mean()

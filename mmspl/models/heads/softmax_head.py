"""Class scores that compete for each snippet."""

import numpy as np
import torch
from mmaction.registry import MODELS
from torch import Tensor, nn
from torch.nn import functional
from typing_extensions import override

from mmspl.structures.array_types import IntArray
from mmspl.structures.packing import PackedBatch

from ..activations import Activations
from ..layers import ByteDropout
from .base import LocalizerHead


@MODELS.register_module()
class SoftmaxTCASHead(LocalizerHead):
    """One softmax for each exclusive group of classes, over those classes and the background.

    The groups come from ``ClickLabeler``. Without it there is one softmax, multiplied by a
    predicted number of simultaneous classes.

    Args:
        num_classes: The number of action classes, C.
        in_channels: The width of each embedded stream.
        dropout: The dropout rate before the classifier.
    """

    def __init__(self, num_classes: int, in_channels: list[int], dropout: float = 0.3) -> None:
        super().__init__(num_classes, in_channels)
        self.dropout = ByteDropout(dropout)
        # C classes, the background, and the logit of the number of further classes.
        self.classifier = nn.Linear(sum(in_channels), num_classes + 2)
        nn.init.constant_(self.classifier.bias[-1], -4)

    def forward(self, features: Tensor, streams: list[Tensor], batch: PackedBatch) -> Activations:
        """Return the activations of a packed batch.

        Args:
            features: (R, F) the input features.
            streams: (R, D) the embedding of each stream.
            batch: The packing.
        """
        outputs = self.classifier(self.dropout(torch.cat(streams, dim=1))).float()
        logits, count_logits = outputs[:, :-1], outputs[:, -1:]
        priors = self.get_class_priors()
        if not priors.is_fixed:
            scores = logits.softmax(1) * (1 + functional.softplus(count_logits))
        elif priors.exclusive_groups.any():
            scores = _compute_group_softmax(logits, priors.exclusive_groups, batch)
        else:
            scores = logits.softmax(1)
        return Activations(batch, features, streams, scores, scores)

    @override
    def class_axes(self) -> dict[str, tuple[int, int]]:
        return dict.fromkeys(('classifier.weight', 'classifier.bias'), (0, 2))


def _compute_group_softmax(logits: Tensor, groups: IntArray, batch: PackedBatch) -> Tensor:
    """Return (R, C + 1) scores; the background's is its minimum over the groups."""
    is_outside_group = np.pad(np.unique(groups)[:, None] != groups, [(0, 0), (0, 1)])
    masked_logits = logits[:, None].masked_fill(batch.tensor(is_outside_group), -torch.inf)
    group_scores = masked_logits.softmax(2)
    return torch.cat([group_scores[..., :-1].sum(1), group_scores[..., -1:].amin(1)], dim=1)

"""The ensemble of a network with the models of its cross-validation folds."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ..activations import Activations


def average_scores(
    activations: Activations, fold_activations: Sequence[Activations], fold_weight: float
) -> dict[str, Tensor]:
    """Return the ensemble's ``scores`` and ``fused``.

    Args:
        activations: The outputs of the network that trained on all points.
        fold_activations: Those of each fold model on the same batch; may be empty.
        fold_weight: The total weight of the fold models.
    """
    outputs = dict(scores=activations.scores, fused=activations.fused)
    if fold_activations:
        for name, scores in outputs.items():
            fold_mean = torch.stack([getattr(member, name) for member in fold_activations]).mean(0)
            outputs[name] = scores.lerp(fold_mean, fold_weight)
    return outputs

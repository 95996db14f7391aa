"""A loss on every snippet's pseudo label."""

from mmaction.registry import MODELS
from torch import Tensor, nn

from ..activations import Activations
from ..targets import Targets


@MODELS.register_module()
class DenseLabelLoss(nn.Module):
    """The Poisson loss between scores and dense labels; cross-entropy where both sum to one.

    Args:
        balance: Each class's snippets are weighted by its frequency in the batch, to the power
            of ``-balance``.
        loss_weight: The factor on the loss.
    """

    def __init__(self, balance: float = 0.2, loss_weight: float = 1.0) -> None:
        super().__init__()
        self.balance = balance
        self.loss_weight = loss_weight

    def forward(self, activations: Activations, targets: Targets) -> Tensor:
        """Return the weighted mean of the rows' losses.

        Args:
            activations: The network's outputs.
            targets: The pseudo labels.
        """
        scores, labels = activations.fused, activations.batch.tensor(targets.dense)
        weights = (labels * (labels.sum(0) + 1) ** -self.balance).sum(1)
        weights = weights * activations.batch.tensor(targets.weights)
        row_losses = (scores - labels - labels * (scores + 1e-8).log()).sum(1)
        return self.loss_weight * (row_losses * weights).sum() / (weights.sum() + 1e-12)

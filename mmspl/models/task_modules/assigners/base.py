"""The interface of assigners."""

from abc import ABC, abstractmethod

from torch import Tensor
from typing_extensions import override

from mmspl.labeling.pseudo_labels import PseudoLabels

from ...activations import Activations
from ...heads.base import LocalizerHead
from ...targets import Targets


class Assigner(LocalizerHead, ABC):
    """A component that creates or refines the pseudo labels of each training step.

    Assigners form a chain: each sees the result of the one before, and the losses see the last.
    An annotated segment keeps its boundaries, whatever an assigner gives it.

    Args:
        num_classes: The number of action classes, C. The localizer adds it to the config.
        in_channels: The width of each embedded stream. The localizer adds it to the config.

    Attributes:
        is_offline: Whether ``prepare`` labels the whole training set.
        pseudo_labels: Those labels. Checkpoints store them, and they fix the class priors.
    """

    is_offline = False
    pseudo_labels: PseudoLabels | None = None

    @abstractmethod
    def assign(self, activations: Activations, targets: Targets) -> dict[str, Tensor] | None:
        """Change ``targets.spans``, and optionally ``targets.weights`` and the soft labels.

        Args:
            activations: The network's outputs.
            targets: The points, and the pseudo labels that earlier assigners left.

        Returns:
            Losses that come with the assignment, by name, or None.
        """

    @override
    def loss(self, activations: Activations, targets: Targets) -> dict[str, Tensor]:
        losses = self.assign(activations, targets) or {}
        if not self.is_offline:  # An offline assigner's soft labels already honor them.
            targets.restore_annotated_segments()
        return losses

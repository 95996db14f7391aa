"""The interface of the components that a localizer calls in each step."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from torch import Tensor, nn

from ..activations import Activations
from ..class_priors import ClassPriors
from ..targets import Targets

if TYPE_CHECKING:
    from mmspl.datasets import PointDataset


@dataclass(frozen=True)
class TrainingProgress:
    """The position in the training schedule.

    Attributes:
        step: The current step, counted from 0.
        max_steps: The number of steps in the run.
        epoch_steps: The number of steps in an epoch.
        warmup_steps: The number of initial steps that use no pseudo labels.
    """

    step: int = 0
    max_steps: int = 1
    epoch_steps: int = 1
    warmup_steps: int = 0

    @property
    def warmed_up(self) -> bool:
        """Whether the warm-up is over."""
        return self.step >= self.warmup_steps


class LocalizerHead(nn.Module):
    """A component that reads the network's activations. Every method is optional.

    Args:
        num_classes: The number of action classes, C. The localizer adds it to the config.
        in_channels: The width of each embedded stream. The localizer adds it to the config.

    Attributes:
        gap: How many rows its widest temporal layer reads to either side.
        reach: How many rows to either side can affect one of its outputs.
        progress: Set before each training step.
        input_widths: The width of each stream of the input features.
        get_class_priors: Returns the localizer's current class priors.
    """

    gap = 0
    reach = 0
    progress = TrainingProgress()
    input_widths: list[int]
    get_class_priors: Callable[[], ClassPriors]

    def __init__(self, num_classes: int, in_channels: list[int]) -> None:
        super().__init__()
        self.num_classes = num_classes
        self.in_channels = in_channels

    def prepare(self, dataset: 'PointDataset', read: Callable[[int], Tensor]) -> None:
        """Inspect the training set once, before the first step.

        Args:
            dataset: The training set.
            read: Returns the (T, F) standardized features of the sample with an index.
        """

    def loss(self, activations: Activations, targets: Targets) -> dict[str, Tensor]:
        """Compute this component's losses.

        Args:
            activations: The network's outputs.
            targets: The points and pseudo labels. Later components see any change to them.

        Returns:
            Scalars to log. Those with ``loss`` in their name are optimized.
        """
        return {}

    def predict(self, activations: Activations) -> dict[str, Tensor]:
        """Compute outputs for the decoder.

        Args:
            activations: The network's outputs.

        Returns:
            (R, ...) tensors by name.
        """
        return {}

    def class_axes(self) -> dict[str, tuple[int, int]]:
        """List the tensors that a warm start must reorder by class.

        Returns:
            For each key in ``state_dict``, the class axis and how many entries follow the classes.
        """
        return {}

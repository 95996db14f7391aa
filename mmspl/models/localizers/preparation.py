"""The passes over the whole training set before a localizer's first step."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from ..heads.base import LocalizerHead
from ..necks.standardizer import Standardizer

if TYPE_CHECKING:
    from mmspl.datasets import PointDataset

# Feature statistics come from at most this many samples, evenly spaced in the training set.
_MAX_STATISTICS_SAMPLES = 1000


@dataclass
class TrainingSetReader:
    """Reads the training samples as a localizer's neck receives them.

    Attributes:
        dataset: The training set.
        extract_features: Maps inputs to (T_i, D) features.
        standardizer: The localizer's standardizer, or None.
        device: The localizer's device.
    """

    dataset: 'PointDataset'
    extract_features: Callable[[Sequence[Tensor]], Sequence[Tensor]]
    standardizer: Standardizer | None
    device: torch.device

    @torch.no_grad()
    def fit_standardizer(self) -> None:
        """Fit ``standardizer``, if there is one and no checkpoint has fitted it."""
        if self.standardizer is not None:
            stride = -(-len(self.dataset) // _MAX_STATISTICS_SAMPLES)
            self.standardizer.fit(map(self._read_features, range(0, len(self.dataset), stride)))

    @torch.no_grad()
    def prepare_components(self, components: Sequence[LocalizerHead]) -> None:
        """Call ``prepare`` of each of ``components``, in order."""
        for component in components:
            component.prepare(self.dataset, self._read_standardized)

    def _read_features(self, index: int) -> Tensor:
        return self.extract_features([self.dataset[index]['inputs']])[0]

    def _read_standardized(self, index: int) -> Tensor:
        features = self._read_features(index).to(self.device, torch.float32)
        return features if self.standardizer is None else self.standardizer(features)

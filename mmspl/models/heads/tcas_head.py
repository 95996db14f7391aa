"""The temporal class activation sequence (TCAS) with sigmoid scores."""

from collections.abc import Iterable
from typing import Any

import torch
from mmaction.registry import MODELS
from torch import Tensor, nn
from typing_extensions import override

from mmspl.structures.packing import PackedBatch

from ..activations import Activations
from ..layers import ByteDropout, TemporalConv
from ..targets import Targets
from .base import LocalizerHead


@MODELS.register_module()
class TCASHead(LocalizerHead):
    """One classifier for each stream, whose C + 1 sigmoid scores are averaged.

    Args:
        num_classes: The number of action classes, C.
        in_channels: The width of each embedded stream.
        dropout: The dropout rate before the classifiers.
        kernel: The classifiers' kernel size, in snippets.
        loss_video: The config of the video-level loss; None omits it.
        loss_point: The config of the point-level loss; None omits it.
        bias: Whether the classifiers have a bias. LACP's and HR-Pro's have none.
    """

    def __init__(
        self,
        num_classes: int,
        in_channels: list[int],
        dropout: float = 0.7,
        kernel: int = 1,
        loss_video: dict[str, Any] | None = None,
        loss_point: dict[str, Any] | None = None,
        bias: bool = True,
    ) -> None:
        super().__init__(num_classes, in_channels)
        self.gap = self.reach = kernel // 2
        self.dropout = ByteDropout(dropout)
        self.classifiers = nn.ModuleList(
            TemporalConv(width, num_classes + 1, kernel) for width in in_channels
        )
        if not bias:
            for classifier in self.classifiers:
                classifier.register_parameter('bias', None)
        loss_configs = dict(loss_video=loss_video, loss_point=loss_point)
        self.losses = nn.ModuleDict(
            {name: MODELS.build(config) for name, config in loss_configs.items() if config}
        )

    def forward(self, features: Tensor, streams: list[Tensor], batch: PackedBatch) -> Activations:
        """Return the activations of a packed batch.

        Args:
            features: (R, F) the input features.
            streams: (R, D) the embedding of each stream.
            batch: The packing.
        """
        inputs = [batch.clear_gaps_(rows.clone()) for rows in streams] if self.gap else streams
        scores = self._classify_streams(map(self.dropout, inputs))
        activations = Activations(batch, features, streams, scores, _fuse_scores(scores))
        if self.dropout.training:
            activations.compute_fused_without_dropout = lambda: _fuse_scores(
                self._classify_streams(inputs)
            )
        return activations

    @override
    def loss(self, activations: Activations, targets: Targets) -> dict[str, Tensor]:
        return {name: loss(activations, targets) for name, loss in self.losses.items()}

    @override
    def class_axes(self) -> dict[str, tuple[int, int]]:
        return {f'classifiers.{name}': (0, 1) for name in self.classifiers.state_dict()}

    def _classify_streams(self, streams: Iterable[Tensor]) -> Tensor:
        pairs = zip(self.classifiers, streams, strict=True)
        return torch.stack([classify(rows).float().sigmoid() for classify, rows in pairs]).mean(0)


def _fuse_scores(scores: Tensor) -> Tensor:
    """Multiply each action's score by one minus the background's."""
    action_scores, background_scores = scores[:, :-1], scores[:, -1:]
    return torch.cat([action_scores * (1 - background_scores), background_scores], dim=1)

"""A wrapper that gives one feature vector per clip from any MMAction2 backbone."""

import io
import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from typing import Any

import mmspl.upstream  # noqa: F401  # isort: skip
import torch
from mmaction.models import C2D, MobileNetV2, ResNet, ResNet3dSlowFast
from mmaction.registry import MODELS
from mmengine.logging import MMLogger
from mmengine.registry import DefaultScope
from torch import Tensor, nn

IMAGENET_MEAN = (123.675, 116.28, 103.53)
IMAGENET_STD = (58.395, 57.12, 57.375)


class ClipEncoder(nn.Module):
    """Normalizes clips, runs a backbone on them, and applies global average pooling.

    Args:
        backbone: Config of an MMAction2 backbone.
        mean: Mean of each color channel, on a scale of 0 to 255.
        std: Standard deviation of each color channel, on the same scale.
        bgr: Whether the backbone expects BGR channel order.
    """

    mean: Tensor
    std: Tensor

    def __init__(
        self,
        backbone: Mapping[str, Any],
        mean: Sequence[float] = IMAGENET_MEAN,
        std: Sequence[float] = IMAGENET_STD,
        bgr: bool = False,
    ) -> None:
        super().__init__()
        with DefaultScope.overwrite_default_scope('mmaction'), suppress_backbone_logging():
            self.backbone = MODELS.build(dict(backbone))
        self.bgr = bgr
        self.register_buffer('mean', torch.tensor(mean, dtype=torch.float32), persistent=False)
        self.register_buffer('std', torch.tensor(std, dtype=torch.float32), persistent=False)
        is_image_network = isinstance(self.backbone, ResNet | MobileNetV2) and not isinstance(
            self.backbone, C2D
        )
        # Such backbones take (N * frames, 3, height, width), not (N, 3, frames, height, width).
        self._has_2d_input = is_image_network or hasattr(self.backbone, 'num_segments')

    def forward(self, clips: Tensor) -> Tensor:
        """Return (N, D) float32 features.

        Args:
            clips: uint8 RGB clips (N, frames, height, width, 3); or floats in the backbone's input
                layout, such as skeletons (N, people, frames, joints, coordinates).
        """
        clip_count = len(clips)
        inputs = self.normalize_clips(clips) if clips.dtype == torch.uint8 else clips
        outputs = self.backbone(inputs)
        if isinstance(self.backbone, ResNet3dSlowFast):
            return torch.cat([_pool_clip_maps(pathway, clip_count) for pathway in outputs], dim=1)
        while not isinstance(outputs, Tensor):  # Select the last stage, or MViT's class token.
            outputs = outputs[-1]
        if hasattr(self.backbone, 'gcn'):  # Its output is (N, people, D, frames, joints).
            outputs = outputs.flatten(0, 1)
        return _pool_clip_maps(outputs, clip_count)

    def normalize_clips(self, clips: Tensor) -> Tensor:
        """Convert uint8 (N, frames, height, width, 3) clips to the backbone's float input."""
        if self.bgr:
            clips = clips.flip(-1)
        inputs = clips.float().sub_(self.mean).div_(self.std)
        if self._has_2d_input:
            inputs = inputs.flatten(0, 1)
        # The memory format stays channels-last, which has the fastest kernels.
        return inputs.movedim(-1, 1)


@contextmanager
def suppress_backbone_logging() -> Iterator[None]:
    """Discard the info logs and stdout that some backbones emit while they are built or loaded."""
    logger = MMLogger.get_current_instance()
    previous_level = logger.level
    logger.setLevel(logging.WARNING)
    try:
        with redirect_stdout(io.StringIO()):
            yield
    finally:
        logger.setLevel(previous_level)


def _pool_clip_maps(feature_maps: Tensor, clip_count: int) -> Tensor:
    """Average (clip_count * K, D, ...) feature maps to (clip_count, D)."""
    maps_per_clip = len(feature_maps) // clip_count
    feature_maps = feature_maps.reshape(clip_count, maps_per_clip, feature_maps.shape[1], -1)
    return feature_maps.mean(dim=(1, 3), dtype=torch.float32)

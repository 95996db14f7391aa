"""An MMAction2 backbone inside the localizer, frozen or fine-tuned."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from typing import Any

import torch
from mmengine.logging import MMLogger
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm
from torch.utils.checkpoint import checkpoint
from typing_extensions import override

from mmspl.errors import InputError
from mmspl.video.backbone_config import strip_weight_settings
from mmspl.video.clips import Clips
from mmspl.video.encoder import IMAGENET_MEAN, IMAGENET_STD, ClipEncoder
from mmspl.video.presets import resolve_preset_weights
from mmspl.video.pretrained import load_backbone_weights


class SnippetBackbone(nn.Module):
    """Turns each snippet's clip into a feature vector.

    Args:
        backbone: The config of an MMAction2 backbone.
        weights: A path, URL or preset name. The weights must cover the whole backbone. Without
            them, the backbone's ``pretrained`` or ``init_cfg`` applies, as in MMAction2.
        random_weights: Initialize the backbone randomly.
        frozen: Do not train the backbone.
        mean: The mean of each color channel, for normalization.
        std: The standard deviation of each color channel.
        bgr: Whether the backbone takes BGR and not RGB.
        chunk_snippets: Clips in one forward pass. Fine-tuning computes each chunk again during
            the backward pass, so this bounds the memory however long the windows are.
    """

    def __init__(
        self,
        backbone: Mapping[str, Any],
        weights: str | None = None,
        random_weights: bool = False,
        frozen: bool = True,
        mean: Sequence[float] = IMAGENET_MEAN,
        std: Sequence[float] = IMAGENET_STD,
        bgr: bool = False,
        chunk_snippets: int = 8,
    ) -> None:
        super().__init__()
        if weights and random_weights:
            raise InputError(
                'Set either `weights` or `random_weights`, not both.',
                code='conflicting_options',
                location='model.backbone_cfg',
            )
        if weights or random_weights:
            backbone = strip_weight_settings(backbone)
        elif not _has_weight_settings(backbone):
            raise InputError(
                f'{backbone.get("type")} has no pretrained weights. Set model.backbone_cfg.weights,'
                ' or model.backbone_cfg.random_weights=True.',
                code='missing_weights',
                location='model.backbone',
            )
        self.encoder = ClipEncoder(backbone, mean, std, bgr)
        self.weights, self.random_weights = weights, random_weights
        self.frozen, self.chunk_snippets = frozen, chunk_snippets
        if frozen:
            self.requires_grad_(False)
        self.train()  # Backbones freeze their `frozen_stages` here, before an optimizer sees them.

    def init_weights(self) -> None:
        """Load the initial weights for training. A localizer's checkpoint includes them."""
        backbone = self.encoder.backbone
        if self.weights:
            load_backbone_weights(backbone, resolve_preset_weights(self.weights))
            return
        if self.random_weights:
            name = type(backbone).__name__
            MMLogger.get_current_instance().warning(f'{name} starts from random weights.')
            # TSM, Swin and UniFormer would look for a file.
            vars(backbone).update(pretrained2d=False, clip_pretrained=False)
        backbone.init_weights()

    @override
    def train(self, mode: bool = True) -> 'SnippetBackbone':
        super().train(mode)
        if self.frozen:
            self.encoder.eval()
        elif not self.random_weights:
            # The clips of a chunk are adjacent, and too correlated for batch statistics.
            for module in self.modules():
                if isinstance(module, _BatchNorm):
                    module.eval()
        return self

    def forward(self, inputs: Sequence[Tensor | Clips]) -> list[Tensor]:
        """Return the (T_i, D) features of each sample's (T_i, ...) clips."""
        is_fine_tuning = torch.is_grad_enabled() and not self.frozen
        if is_fine_tuning and self.random_weights:
            # Batch statistics are being learned, so they must see the whole batch, and only once.
            chunks = [chunk for clips in inputs for chunk in clips.split(self.chunk_snippets)]
            features = self._encode_clips(torch.cat(chunks))
            return list(features.split([len(clips) for clips in inputs]))

        def encode_chunk(chunk: Tensor) -> Tensor:
            if is_fine_tuning:
                return checkpoint(self._encode_clips, chunk, use_reentrant=False)
            return self._encode_clips(chunk)

        return [
            torch.cat([encode_chunk(chunk) for chunk in clips.split(self.chunk_snippets)])
            for clips in inputs
        ]

    def _encode_clips(self, clips: Tensor) -> Tensor:
        # In bf16 on a CPU, PyTorch gives Conv3d wrong weight gradients, some of them finite.
        is_fine_tuning = torch.is_grad_enabled() and not self.frozen
        with torch.autocast('cpu', enabled=False) if is_fine_tuning else nullcontext():
            return self.encoder(clips.to(self.encoder.mean.device))


def _has_weight_settings(settings: Any) -> bool:
    """Return whether a backbone's config loads weights through one of MMAction2's settings."""
    if isinstance(settings, list | tuple):
        return any(map(_has_weight_settings, settings))
    return isinstance(settings, Mapping) and (
        any(settings.get(key) for key in ('pretrained', 'pretrain_2d', 'checkpoint'))
        or any(map(_has_weight_settings, settings.values()))
    )

"""A frozen, pretrained network that computes clip features."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from mmspl.errors import InputError
from mmspl.ops.devices import resolve_device
from mmspl.ops.precision import create_autocast_context
from mmspl.structures.array_types import Float32Array
from mmspl.video.backbone_config import strip_weight_settings, validate_backbone_config
from mmspl.video.encoder import ClipEncoder
from mmspl.video.extractor_identity import NetworkIdentity
from mmspl.video.frozen_encoder import Clip, FrameCache, FrozenEncoder
from mmspl.video.pretrained import compute_weights_digest, load_backbone_weights
from mmspl.video.sampling import ClipSampling

# Pixels in one forward pass. On a CPU, the feature maps should fit in its cache.
_CPU_BATCH_PIXELS = 8 * 224 * 224
_GPU_BATCH_PIXELS = 256 * 224 * 224

logger = logging.getLogger(__name__)


class FeatureNetwork:
    """A frozen backbone with its weights, device and clip sampling.

    Args:
        encoder_config: Keyword arguments of ``ClipEncoder``.
        sampling: Sampling of the network's clips.
        weights: A path or URL; or None for random weights from a fixed seed.
        device: By default a GPU if there is one.
        precision: ``'fp32'``, ``'bf16'``, or ``'auto'`` for bf16 where it is known to be correct.

    Attributes:
        name: The backbone's type name.
        identity: The data from which this network can be rebuilt.
        width: The feature width D.
        batch_size: Clips in one forward pass.
    """

    def __init__(
        self,
        encoder_config: Mapping[str, Any],
        sampling: ClipSampling,
        weights: str | None,
        device: str | torch.device | None = None,
        precision: str = 'auto',
    ) -> None:
        backbone_config = strip_weight_settings(encoder_config['backbone'])
        validate_backbone_config(backbone_config)
        encoder_config = {**encoder_config, 'backbone': backbone_config}
        self.name = backbone_config['type']
        self.sampling = sampling
        self.precision = precision

        encoder = self._build_encoder(encoder_config)
        if weights is None:
            logger.warning(f'{self.name} has random weights, so its features are uninformative.')
        else:
            load_backbone_weights(encoder.backbone, weights)
        digest = compute_weights_digest(encoder.backbone)
        self.identity = NetworkIdentity(encoder_config, sampling, weights, digest)

        self.device = resolve_device(device)
        self._encoder = FrozenEncoder(encoder).to(self.device)
        image_width, image_height = sampling.size
        batch_pixels = _CPU_BATCH_PIXELS if self.device.type == 'cpu' else _GPU_BATCH_PIXELS
        clip_pixels = sampling.frame_count * image_width * image_height
        self.batch_size = max(1, batch_pixels // clip_pixels)
        self.width = self._measure_feature_width()

    @torch.no_grad()
    def __call__(
        self, clips: Sequence[Clip], frame_cache: FrameCache, saliency: Float32Array | None = None
    ) -> NDArray[np.float16]:
        """Return the (N, D) features of N clips.

        Args:
            clips: Lists of (height, width, 3) RGB images.
            frame_cache: Pass the same dict for consecutive batches; it is updated in place.
            saliency: (N, rows, columns) weights for the spatial pooling of an image network.
        """
        with create_autocast_context(self.precision, self.device, is_backbone=True):
            return self._encoder(clips, frame_cache, saliency).half().cpu().numpy()

    def _build_encoder(self, encoder_config: Mapping[str, Any]) -> ClipEncoder:
        try:
            with torch.random.fork_rng(devices=[]):
                torch.default_generator.manual_seed(0)
                return ClipEncoder(**encoder_config)
        except (TypeError, LookupError, ValueError, RuntimeError, AssertionError) as error:
            raise InputError(
                f'{self.name} cannot be built from this config: {error}',
                code='invalid_backbone_config',
            ) from error

    def _measure_feature_width(self) -> int:
        """Run the network on a blank clip, which also validates the clip's shape."""
        image_width, image_height = self.sampling.size
        frame_count = self.sampling.frame_count
        blank_clip = [np.zeros((image_height, image_width, 3), np.uint8)] * frame_count
        try:
            return self([blank_clip], {}).shape[1]
        except (RuntimeError, AssertionError, ValueError, ImportError) as error:
            raise InputError(
                f'This {self.name} does not accept clips of {frame_count} RGB frames of '
                f'{image_width} x {image_height} pixels: {error}',
                code='unsupported_clip_shape',
            ) from error

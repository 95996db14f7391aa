"""An inference-only ``ClipEncoder`` with fused batch norms and cached per-frame layers."""

from collections.abc import Sequence

import mmspl.upstream  # noqa: F401  # isort: skip
import numpy as np
import torch
from mmaction.models import ResNet3d, ResNet3dSlowOnly
from mmcv.cnn import ConvModule, NonLocal3d
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.modules.batchnorm import _BatchNorm
from torch.nn.utils import fuse_conv_bn_eval

from mmspl.structures.array_types import Float32Array
from mmspl.video.backbone_config import FRAME_BACKBONES
from mmspl.video.encoder import ClipEncoder
from mmspl.video.frame_transform import Image

Clip = Sequence[Image]
# The per-frame layers' output by `id(image)`. The reference to the image keeps its id unique.
FrameCache = dict[int, tuple[Image, Tensor]]


class FrozenEncoder(nn.Module):
    """Computes the same features as a ``ClipEncoder``, faster.

    Neighboring clips overlap. Layers that process each frame independently (all of an image
    network, or the first stages of SlowOnly) therefore run once per image and not once per clip.

    Args:
        encoder: The encoder. It is modified in place, and can no longer be trained or saved.
    """

    def __init__(self, encoder: ClipEncoder) -> None:
        super().__init__()
        self.encoder = encoder
        self.eval().requires_grad_(False)
        _fuse_batch_norms(encoder)
        self._is_image_network = type(encoder.backbone).__name__ in FRAME_BACKBONES
        self.frame_layers = _split_off_frame_layers(encoder.backbone)

    def forward(
        self, clips: Sequence[Clip], frame_cache: FrameCache, saliency: Float32Array | None = None
    ) -> Tensor:
        """Return the (N, D) features of N clips.

        Args:
            clips: Lists of (height, width, 3) RGB images.
            frame_cache: Pass the same dict for consecutive batches; it is updated in place.
            saliency: (N, rows, columns) weights for the spatial pooling of an image network. Other
                networks ignore it.
        """
        if self._is_image_network and saliency is not None:
            return self._encode_with_saliency(clips, saliency)
        if not (self._is_image_network or self.frame_layers):
            return self.encoder(self._to_device(clips))
        frame_outputs = self._get_frame_outputs(clips, frame_cache)
        if self._is_image_network:
            return frame_outputs.mean(1)
        return self.encoder(frame_outputs.movedim(-1, 1))

    def _encode_with_saliency(self, clips: Sequence[Clip], saliency: Float32Array) -> Tensor:
        inputs = self.encoder.normalize_clips(self._to_device(clips))
        feature_maps = self.encoder.backbone(inputs).float()
        weights = functional.adaptive_avg_pool2d(self._to_device(saliency), feature_maps.shape[2:])
        feature_maps = feature_maps.unflatten(0, (len(clips), -1)).mean(1)
        return (feature_maps * weights[:, None]).sum((2, 3)) / weights.sum((1, 2))[:, None]

    def _get_frame_outputs(self, clips: Sequence[Clip], frame_cache: FrameCache) -> Tensor:
        """Return the per-frame layers' (N, frames, ..., channels) outputs, through the cache."""
        image_by_id = {id(image): image for clip in clips for image in clip}
        for stale_id in frame_cache.keys() - image_by_id.keys():
            del frame_cache[stale_id]
        new_images = [image for key, image in image_by_id.items() if key not in frame_cache]
        if new_images:
            new_outputs = self._run_frame_layers(self._to_device(new_images))
            for image, output in zip(new_images, new_outputs, strict=True):
                frame_cache[id(image)] = image, output
        outputs = torch.stack([frame_cache[id(image)][1] for clip in clips for image in clip])
        return outputs.unflatten(0, (len(clips), -1))

    def _run_frame_layers(self, images: Tensor) -> Tensor:
        """Map (K, height, width, 3) images to (K, ..., channels) outputs."""
        if self._is_image_network:
            return self.encoder(images[:, None])
        return self.frame_layers(self.encoder.normalize_clips(images[None])).movedim(1, -1)[0]

    def _to_device(self, arrays: Sequence | NDArray) -> Tensor:
        return torch.from_numpy(np.array(arrays)).to(self.encoder.mean.device)


def _fuse_batch_norms(network: nn.Module) -> None:
    """Fuse each batch norm into the preceding convolution, and make that channels-last."""
    for block in list(network.modules()):
        if (
            isinstance(block, ConvModule)
            and isinstance(block.conv, nn.Conv2d | nn.Conv3d)
            and isinstance(block.norm, _BatchNorm)
            and block.order[:2] == ('conv', 'norm')
        ):
            block.conv = fuse_conv_bn_eval(block.conv, block.norm)
            block.with_norm = False
            is_3d = isinstance(block.conv, nn.Conv3d)
            block.conv.to(memory_format=torch.channels_last_3d if is_3d else torch.channels_last)


def _split_off_frame_layers(backbone: nn.Module) -> nn.Sequential:
    """Remove and return the leading layers of a 3D ResNet that process frames independently."""
    frame_layers = nn.Sequential()
    if type(backbone) not in (ResNet3d, ResNet3dSlowOnly):
        return frame_layers
    for name in _list_layer_names(backbone):
        layer = getattr(backbone, name)
        if any(map(_has_temporal_extent, layer.modules())):
            break
        frame_layers.append(layer)
        setattr(backbone, name, nn.Identity())
    return frame_layers


def _list_layer_names(resnet: ResNet3d) -> list[str]:
    """Return the attribute names of a 3D ResNet's layers, in the order of execution."""
    first_stage, *later_stages = resnet.res_layers[: max(resnet.out_indices) + 1]
    names = ['conv1']
    if resnet.with_pool1:
        names.append('maxpool')
    names.append(first_stage)
    if resnet.with_pool2:
        names.append('pool2')
    return names + later_stages


def _has_temporal_extent(module: nn.Module) -> bool:
    if isinstance(module, nn.Conv3d | nn.MaxPool3d):
        return np.ravel(module.kernel_size)[0] != 1 or np.ravel(module.stride)[0] != 1
    return isinstance(module, NonLocal3d)

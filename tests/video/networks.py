"""Configs of small backbones of each type, with their feature widths."""

import torch

_RESNET_3D = dict(depth=18, base_channels=4, pretrained2d=False)
_PATHWAY = dict(type='resnet3d', depth=18, pretrained=None, conv1_stride_t=1, pool1_stride_t=1)
BACKBONES = {
    'image': (
        dict(type='ResNet', depth=18, num_stages=1, strides=[1], dilations=[1], out_indices=[0]),
        64,
    ),
    'tsm': (dict(type='ResNetTSM', depth=18, num_segments=4, pretrained2d=False), 512),
    'i3d': (dict(type='ResNet3d', **_RESNET_3D), 32),
    'slowonly': (
        dict(type='ResNet3dSlowOnly', lateral=False, conv1_kernel=(1, 7, 7), **_RESNET_3D),
        32,
    ),
    'slowfast': (
        dict(
            type='ResNet3dSlowFast',
            resample_rate=4,
            speed_ratio=4,
            channel_ratio=4,
            slow_pathway=dict(_PATHWAY, lateral=True, base_channels=8, conv1_kernel=(1, 7, 7)),
            fast_pathway=dict(_PATHWAY, lateral=False, base_channels=2),
        ),
        80,
    ),
    'transformer': (
        dict(
            type='VisionTransformer', img_size=32, embed_dims=16, depth=1, num_heads=2, num_frames=4
        ),
        16,
    ),
}


def randomize_batch_norms(module):
    """Randomize batch norms, whose initial identity would hide errors in fusing or loading them."""
    for layer in module.modules():
        if isinstance(layer, torch.nn.modules.batchnorm._BatchNorm):
            for tensor in (layer.weight, layer.bias, layer.running_mean, layer.running_var):
                tensor.data.uniform_(0.5, 1.5)
    return module

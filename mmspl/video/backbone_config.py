"""Sanitizing the backbone configs that sidecars and checkpoints store.

Those files are untrusted, so a config may name only MMAction2's built-in backbones and standard
layers: no other config, module or callable.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from mmspl.errors import InputError, ValidationReport

# Backbones that process single frames, frames as temporal segments, and whole clips.
FRAME_BACKBONES = ('ResNet', 'MobileNetV2')
SEGMENT_BACKBONES = ('ResNetTSM', 'ResNetTIN', 'TANet', 'MobileNetV2TSM')
CLIP_BACKBONES = (
    *('C2D', 'C3D', 'ResNet3d', 'ResNet3dCSN', 'ResNet3dSlowOnly', 'ResNet3dSlowFast'),
    *('ResNet2Plus1d', 'OmniResNet', 'X3D', 'MViT', 'SwinTransformer3D', 'TimeSformer'),
    *('UniFormer', 'UniFormerV2', 'VisionTransformer'),
)
_ALLOWED_BACKBONES = FRAME_BACKBONES + SEGMENT_BACKBONES + CLIP_BACKBONES
_ALLOWED_LAYERS = (
    *('Conv', 'Conv1d', 'Conv2d', 'Conv3d', 'Conv2plus1d', 'resnet3d'),
    *('BN', 'BN1d', 'BN2d', 'BN3d', 'SyncBN', 'GN', 'LN'),
    *('ReLU', 'ReLU6', 'LeakyReLU', 'GELU', 'SiLU', 'Swish', 'Sigmoid', 'Tanh'),
)
# No dots: mmengine imports the part of a name that precedes one.
_ALLOWED_STRING = re.compile(r'[\w-]*')
_PRETRAINED_KEYS = ('pretrained', 'pretrain_2d')
_REMOVED_KEYS = ('init_cfg', '_scope_')


def strip_weight_settings(config: Any) -> Any:
    """Return a copy of a backbone config that loads no weights and has no registry scope.

    Lists become tuples, which the backbones expect.
    """
    if isinstance(config, list | tuple):
        return tuple(map(strip_weight_settings, config))
    if not isinstance(config, Mapping):
        return config
    return {
        key: None if key in _PRETRAINED_KEYS else strip_weight_settings(value)
        for key, value in config.items()
        if key not in _REMOVED_KEYS
    }


def validate_backbone_config(config: Mapping[str, Any]) -> None:
    """Raise ``InputError`` if building the config could import or call anything not allowed."""
    if config.get('type') not in _ALLOWED_BACKBONES:
        raise InputError(
            f"{config.get('type')!r} is not one of MMAction2's built-in backbones for RGB video: "
            f'{", ".join(sorted(_ALLOWED_BACKBONES))}.',
            code='unsupported_backbone',
        )
    report = ValidationReport()
    arguments = {key: value for key, value in config.items() if key != 'type'}
    for setting in _iter_unsafe_settings(arguments):
        report.add_error(
            f"An extractor's backbone must not have {setting}.", code='unsafe_backbone_setting'
        )
    report.raise_errors()


def _iter_unsafe_settings(value: Any, key: str = '') -> Iterator[str]:
    """Yield a description of each nested setting that is not allowed."""
    if isinstance(value, Mapping):
        for child_key, child in value.items():
            yield from _iter_unsafe_settings(child, child_key)
    elif isinstance(value, list | tuple):
        for child in value:
            yield from _iter_unsafe_settings(child, key)
    elif key == 'type':
        if value not in _ALLOWED_LAYERS:
            yield f'a layer of type {value!r}'
    elif isinstance(value, str):
        if not _ALLOWED_STRING.fullmatch(value):
            yield f'{key}={value!r}'
    elif not isinstance(value, int | float | None):
        yield f'{key}={value!r}'

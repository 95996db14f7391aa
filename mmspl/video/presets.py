"""Backbone presets, MMAction2's model zoo, and the extraction settings in a recognizer's config."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import mmspl.upstream  # noqa: F401  # isort: skip
import mmaction
import mmengine

from mmspl.errors import InputError
from mmspl.video.backbone_config import (
    FRAME_BACKBONES,
    SEGMENT_BACKBONES,
    strip_weight_settings,
    validate_backbone_config,
)
from mmspl.video.encoder import IMAGENET_MEAN, IMAGENET_STD
from mmspl.video.pretrained import RESNET18_WEIGHTS
from mmspl.video.sampling import ClipSampling

# Names in MMAction2's model zoo, whose metafiles give the config and the weights.
KINETICS_PRESETS = {
    'slowonly': 'slowonly_imagenet-pretrained-r50_8xb16-8x8x1-steplr-150e_kinetics400-rgb',
    'i3d': 'i3d_imagenet-pretrained-r50_8xb8-32x2x1-100e_kinetics400-rgb',
    'tsn': 'tsn_imagenet-pretrained-r50_8xb32-1x1x8-100e_kinetics400-rgb',
    'videomae': 'vit-base-p16_videomae-k400-pre_16x4x1_kinetics-400',
}
_ZOO_DIRECTORY = Path(mmaction.__file__).parent / '.mim'
_ZOO_PREFIX = 'mmaction::'
_TRAINING_FPS = 30  # The typical frame rate of Kinetics, which the configs' frame intervals assume.
# The clip span, in frames, assumed for a recognizer that samples uniformly from a whole video.
_UNIFORM_SAMPLING_SPAN = 64
_MAX_STRIDES_PER_WINDOW = 5


@dataclass(frozen=True)
class BackboneSpec:
    """A backbone with the input format that it was trained on.

    Attributes:
        backbone: Config of an MMAction2 backbone.
        mean: Mean of each color channel, on a scale of 0 to 255.
        std: Standard deviation of each color channel, on the same scale.
        bgr: Whether the backbone expects BGR channel order.
        frame_count: Frames in a clip.
        frame_interval: Video frames between a clip's frames; 0 for an image network.
        size: Image width and height in pixels, or one number for both.
        weights: URL of the pretrained weights, if it is known.
    """

    backbone: Mapping[str, Any]
    mean: tuple[float, ...] = IMAGENET_MEAN
    std: tuple[float, ...] = IMAGENET_STD
    bgr: bool = False
    frame_count: int = 1
    frame_interval: float = 0
    size: int | tuple[int, ...] = 224
    weights: str | None = None

    @property
    def is_video_network(self) -> bool:
        """Whether the backbone takes clips and not single images."""
        return bool(self.frame_interval)

    @property
    def encoder_config(self) -> dict[str, Any]:
        """The keyword arguments of ``ClipEncoder``."""
        return {'backbone': self.backbone, 'mean': self.mean, 'std': self.std, 'bgr': self.bgr}

    def compute_window(self, stride: float, frame_count: int) -> float:
        """Return the clip duration in seconds: that of training, halved until it fits 5 strides.

        Args:
            stride: Seconds between clips.
            frame_count: Frames in a clip.
        """
        if not self.is_video_network:
            return stride
        interval = self.frame_interval
        max_window = _MAX_STRIDES_PER_WINDOW * stride
        while interval >= 2 and frame_count * interval / _TRAINING_FPS > max_window:
            interval /= 2
        # With an integer ratio between the two, neighboring clips have frames in common.
        ratio = interval / _TRAINING_FPS / stride
        rounded_ratio = round(ratio) if ratio > 1 else 1 / round(1 / ratio)
        return frame_count * stride * rounded_ratio


RESNET18 = BackboneSpec(dict(type='ResNet', depth=18), weights=RESNET18_WEIGHTS)
# The fourth stage encodes objects and scenes, on which a localizer overfits to the training videos.
# The third encodes shapes and postures, with their locations.
_THREE_STAGES = dict(num_stages=3, strides=(1, 2, 2), dilations=(1, 1, 1), out_indices=(2,))
APPEARANCE = BackboneSpec(
    {**RESNET18.backbone, **_THREE_STAGES}, size=128, weights=RESNET18_WEIGHTS
)
IMAGE_PRESETS = {'resnet18': RESNET18, 'appearance': APPEARANCE}


class ZooEntry(NamedTuple):
    """A recognizer's config file, and the URL of its weights if they are published."""

    config_path: Path
    weights: str | None


@functools.cache
def load_model_zoo() -> dict[str, ZooEntry]:
    """Return MMAction2's recognizers by name."""
    entries = {}
    for metafile_path in sorted(_ZOO_DIRECTORY.glob('configs/recognition/*/metafile.yml')):
        for model in mmengine.load(metafile_path)['Models']:
            # A few of the listed paths have typos, or are those of another model.
            config_path = metafile_path.with_name(f'{model["Name"]}.py')
            if not config_path.is_file():
                config_path = _ZOO_DIRECTORY / model['Config']
            entries[model['Name']] = ZooEntry(config_path, model.get('Weights'))
    return entries


def is_published(url: str) -> bool:
    """Return whether a URL is that of a preset's weights or is in MMAction2's model zoo."""
    if url == RESNET18_WEIGHTS:
        return True
    return any(url == entry.weights for entry in load_model_zoo().values())


def find_zoo_entry(name: str) -> ZooEntry | None:
    """Return the entry of a Kinetics preset, a zoo name or ``mmaction::recognition/X/Y.py``."""
    if name.startswith(_ZOO_PREFIX):
        config_path = _ZOO_DIRECTORY / 'configs' / name.removeprefix(_ZOO_PREFIX)
        entry = load_model_zoo().get(config_path.stem)
        return ZooEntry(config_path, entry.weights if entry else None)
    return load_model_zoo().get(KINETICS_PRESETS.get(name.lower(), name))


def resolve_preset_weights(name: str) -> str:
    """Return the URL of a preset's or a zoo model's weights, or any other name unchanged."""
    if name.lower() in IMAGE_PRESETS:
        return RESNET18_WEIGHTS
    entry = find_zoo_entry(name)
    return entry.weights if entry and entry.weights else name


def parse_backbone_spec(config: Mapping[str, Any], weights: str | None = None) -> BackboneSpec:
    """Return the backbone and its input format from a config.

    Args:
        config: The config of a recognizer, or of a localizer that contains a backbone.
        weights: URL of the recognizer's pretrained weights.
    """
    model = config.get('model') or {}
    backbone = model.get('backbone')
    if not isinstance(backbone, Mapping):
        raise InputError(
            "The backbone's config must have model = dict(backbone=dict(type=...)).",
            code='invalid_backbone_config',
            location='model.backbone',
        )
    validate_backbone_config(strip_weight_settings(backbone))
    train_dataset = (config.get('train_dataloader') or {}).get('dataset', {})
    if clip_settings := train_dataset.get('clips'):
        return _parse_localizer_config(model, ClipSampling.from_dict(clip_settings))
    return _parse_recognizer_config(model, _merge_pipeline_settings(config), weights)


def _parse_localizer_config(model: Mapping[str, Any], sampling: ClipSampling) -> BackboneSpec:
    options = model.get('backbone_cfg') or {}
    return BackboneSpec(
        model['backbone'],
        mean=options.get('mean', IMAGENET_MEAN),
        std=options.get('std', IMAGENET_STD),
        bgr=options.get('bgr', False),
        frame_count=sampling.frame_count,
        frame_interval=sampling.window / sampling.frame_count * _TRAINING_FPS,
        size=sampling.size,
    )


def _parse_recognizer_config(
    model: Mapping[str, Any], pipeline_settings: Mapping[str, Any], weights: str | None
) -> BackboneSpec:
    backbone = model['backbone']
    if backbone['type'] in FRAME_BACKBONES:
        frame_count, frame_interval = 1, 0
    elif backbone['type'] in SEGMENT_BACKBONES:
        frame_count = backbone.get('num_segments', 8)
        frame_interval = max(1, _UNIFORM_SAMPLING_SPAN // frame_count)
    else:
        frame_count = backbone.get('num_frames', pipeline_settings.get('clip_len', 16))
        uniform_interval = max(1, _UNIFORM_SAMPLING_SPAN // frame_count)
        frame_interval = pipeline_settings.get('frame_interval', uniform_interval)
    preprocessor = model.get('data_preprocessor') or dict(mean=IMAGENET_MEAN, std=IMAGENET_STD)
    return BackboneSpec(
        backbone,
        mean=tuple(preprocessor.get('mean') or (0, 0, 0)),
        std=tuple(preprocessor.get('std') or (1, 1, 1)),
        bgr=bool(preprocessor.get('to_rgb')),  # It swaps the channels, and decoders output RGB.
        frame_count=frame_count,
        frame_interval=frame_interval,
        size=backbone.get('img_size', pipeline_settings.get('crop_size', 224)),
        weights=weights,
    )


def _merge_pipeline_settings(config: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings of all transforms in a recognizer's evaluation pipeline.

    Validation is preferred, since it uses the training resolution; testing often uses a larger one.
    """
    dataloaders = [config.get(f'{split}_dataloader') or {} for split in ('val', 'test')]
    pipelines = [dataloader.get('dataset', {}).get('pipeline') for dataloader in dataloaders]
    pipelines.append(config.get('test_pipeline'))
    transforms: list[Any] = next(filter(None, pipelines), [])
    return {key: value for transform in transforms for key, value in transform.items()}

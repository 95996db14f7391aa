"""Resolving a video extractor's options, and rebuilding an extractor from its stored identity."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from mmspl.errors import InputError
from mmspl.structures import Points
from mmspl.video.extractor_identity import VideoExtractorIdentity
from mmspl.video.network import FeatureNetwork
from mmspl.video.presets import BackboneSpec, is_published
from mmspl.video.pretrained import is_remote
from mmspl.video.sampling import CLIP_STRIDE, FINE_STRIDE, ClipSampling, select_stride_for_points
from mmspl.video.video_extractor import VideoExtractor

# The minimum seconds between an image network's frames when motion is tracked at every frame.
_MIN_IMAGE_STRIDE = 0.25
_MOTION_PATTERN = re.compile(r'^motion$|^motion\+|\+motion$', re.IGNORECASE)

BackboneOption = str | Path | Mapping[str, Any]


def split_backbone_option(backbone: BackboneOption) -> tuple[BackboneOption | None, bool]:
    """Return the network's part of an option like ``'NAME+motion'``, and whether it has motion."""
    if isinstance(backbone, Mapping) or not _MOTION_PATTERN.search(str(backbone)):
        return backbone, False
    return _MOTION_PATTERN.sub('', str(backbone), count=1) or None, True


def select_default_stride(
    spec: BackboneSpec | None, tracks_motion: bool, points: Points | None
) -> float:
    """Return the default snippet stride in seconds.

    Args:
        spec: The network, if there is one.
        tracks_motion: Whether the motion tracker runs.
        points: Point annotations, whose spacing may shorten the stride.
    """
    is_video_network_only = spec is not None and spec.is_video_network and not tracks_motion
    stride = CLIP_STRIDE if is_video_network_only else FINE_STRIDE
    return stride if points is None else select_stride_for_points(points, stride)


def resolve_clip_sampling(
    spec: BackboneSpec,
    snippet_sampling: ClipSampling,
    tracks_motion: bool,
    clip_seconds: float | None,
    clip_frames: int | None,
    size: int | Sequence[int] | None,
) -> ClipSampling:
    """Return the sampling of a network's clips. Options that are None follow ``spec``.

    Args:
        spec: The network.
        snippet_sampling: The stride and region of the extractor's output.
        tracks_motion: Whether the motion tracker runs, which lets the network run less often.
        clip_seconds: The duration of a clip.
        clip_frames: Frames in a clip.
        size: Image width and height in pixels, or one number for both.
    """
    stride = snippet_sampling.stride
    if tracks_motion:
        stride = max(stride, CLIP_STRIDE if spec.is_video_network else _MIN_IMAGE_STRIDE)
    frame_count = spec.frame_count if clip_frames is None else clip_frames
    sampling = ClipSampling(
        stride=stride,
        window=clip_seconds or 0,
        frame_count=frame_count,
        size=tuple(np.ravel(spec.size if size is None else size)),
        region=snippet_sampling.region,
    )
    if clip_seconds:
        return sampling
    return replace(sampling, window=spec.compute_window(sampling.stride, frame_count))


def resolve_weights(
    spec: BackboneSpec, checkpoint: str | Path | None, random_weights: bool
) -> str | None:
    """Return the absolute path or URL of a network's weights, or None for random weights.

    Args:
        spec: The network, with its default weights.
        checkpoint: A path or URL that overrides them.
        random_weights: Whether to use no pretrained weights.
    """
    if random_weights and checkpoint:
        raise InputError(
            '`checkpoint` and `random_weights` are mutually exclusive.',
            code='conflicting_options',
            option='random_weights',
        )
    if random_weights:
        return None
    if checkpoint:
        return _to_absolute_source(checkpoint)
    if spec.weights is None:
        raise InputError(
            f'No pretrained weights are known for this {spec.backbone["type"]}: set `checkpoint`. '
            '(`random_weights` runs without them, for smoke tests only.)',
            code='missing_weights',
            option='checkpoint',
        )
    return spec.weights


def rebuild_video_extractor(
    identity: Mapping[str, Any],
    backbone_checkpoint: str | Path | None = None,
    device: str | None = None,
) -> VideoExtractor:
    """Return the extractor that a stored identity describes, with identical weights.

    Args:
        identity: The extractor identity from a sidecar or a checkpoint.
        backbone_checkpoint: The weights, if they have moved or their URL is not a published one.
        device: By default a GPU if there is one.

    Raises:
        InputError: If the identity is invalid, or its weights are unavailable or have changed.
    """
    parsed_identity = VideoExtractorIdentity.from_dict(identity)
    stored_network = parsed_identity.network
    if stored_network is None:
        return VideoExtractor(None, parsed_identity.motion_config)
    weights = stored_network.weights
    if backbone_checkpoint:
        weights = _to_absolute_source(backbone_checkpoint)
    elif weights is not None:
        _validate_stored_weights(weights)
    network = FeatureNetwork(
        stored_network.encoder_config, stored_network.sampling, weights, device
    )
    if network.identity.weights_digest != stored_network.weights_digest:
        description = 'These weights' if weights else "This PyTorch version's random weights"
        raise InputError(
            f'{description} differ from those that extracted the training features. Pass the '
            'original weights as `backbone_checkpoint`.',
            code='weights_mismatch',
            location=weights,
            option='backbone_checkpoint',
        )
    return VideoExtractor(network, parsed_identity.motion_config)


def _validate_stored_weights(weights: str) -> None:
    """Reject a missing file, and any URL that an untrusted identity could have made up."""
    if is_remote(weights) and not is_published(weights):
        raise InputError(
            'The training features were extracted with these weights, but only the URLs of presets '
            'and of the model zoo are downloaded automatically. Pass them as '
            '`backbone_checkpoint`.',
            code='untrusted_weights_url',
            location=weights,
            option='backbone_checkpoint',
        )
    if not is_remote(weights) and not Path(weights).is_file():
        raise InputError(
            'The training features were extracted with these weights, but the file does not '
            'exist. Pass its new path as `backbone_checkpoint`.',
            code='missing_weights',
            location=weights,
            option='backbone_checkpoint',
        )


def _to_absolute_source(weights: str | Path) -> str:
    """Return a URL unchanged, and a path as an absolute path."""
    if is_remote(str(weights)):
        return str(weights)
    return str(Path(weights).expanduser().absolute())

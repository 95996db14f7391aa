"""Feature extraction from videos, as ``mmspl extract`` does it."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from mmspl.apis.config import CONFIG_SUFFIXES, load_config
from mmspl.errors import InputError
from mmspl.extraction import ExtractionResult, ProgressCallback, extract_features
from mmspl.extraction.video_factory import (
    BackboneOption,
    resolve_clip_sampling,
    resolve_weights,
    select_default_stride,
    split_backbone_option,
)
from mmspl.fileio.directories import find_videos
from mmspl.structures import Points
from mmspl.video import presets
from mmspl.video.extractor_identity import MotionConfig
from mmspl.video.frame_transform import FULL_FRAME
from mmspl.video.network import FeatureNetwork
from mmspl.video.sampling import ClipSampling
from mmspl.video.video_extractor import VideoExtractor

__all__ = ['extract', 'make_extractor']

DEFAULT_BACKBONE = 'appearance+motion'


def make_extractor(
    backbone: BackboneOption = DEFAULT_BACKBONE,
    checkpoint: str | Path | None = None,
    *,
    snippet_seconds: float | None = None,
    points: Points | None = None,
    clip_seconds: float | None = None,
    clip_frames: int | None = None,
    size: int | Sequence[int] | None = None,
    region: Sequence[float] = FULL_FRAME,
    random_weights: bool = False,
    device: str | None = None,
    precision: str = 'auto',
) -> VideoExtractor:
    """Build a video feature extractor. Options that are None follow the backbone's config.

    Args:
        backbone: A preset, a name in MMAction2's model zoo, a recognizer's config file, or a
            backbone config such as ``dict(type='ResNet', depth=50)``. ``'motion'`` is the motion
            stream, and ``'NAME+motion'`` concatenates it to a network's features.
        checkpoint: The network's weights: a path, a URL or ``hf://OWNER/MODEL/FILE``.
        snippet_seconds: The snippet stride; by default 0.125, or 0.5 for only a video network.
        points: Point annotations. If they are dense, the default stride is shortened.
        clip_seconds: The duration of a snippet's clip.
        clip_frames: Frames in a clip.
        size: Image width and height in pixels, or one number for both.
        region: Left, top, right and bottom of the crop, as fractions of the frame.
        random_weights: Use an untrained network, for smoke tests.
        device: The network's device; by default a GPU if there is one.
        precision: ``'fp32'``, ``'bf16'``, or ``'auto'`` for bf16 where it is known to be correct.

    Returns:
        An extractor. Called with a video's path, it returns the (T, D) float16 features, their
        time base, and the duration in seconds.
    """
    network_option, has_motion_stream = split_backbone_option(backbone)
    spec = None if network_option is None else _resolve_backbone_spec(network_option)
    # The appearance preset is pooled by motion saliency, even without the motion stream.
    tracks_motion = has_motion_stream or spec is presets.APPEARANCE
    if snippet_seconds is None:
        snippet_seconds = select_default_stride(spec, tracks_motion, points)
    snippet_sampling = ClipSampling(snippet_seconds, region=tuple(region))
    motion_config = None
    if tracks_motion:
        motion_config = MotionConfig(
            snippet_sampling.stride, snippet_sampling.region, has_motion_stream
        )

    if spec is None:
        if checkpoint or clip_seconds or clip_frames or size or random_weights:
            raise InputError(
                '`backbone=motion` has no network, so `checkpoint`, `random_weights`, '
                '`clip_seconds`, `clip_frames` and `size` do not apply.',
                code='conflicting_options',
                option='backbone',
            )
        return VideoExtractor(None, motion_config)
    clip_sampling = resolve_clip_sampling(
        spec, snippet_sampling, tracks_motion, clip_seconds, clip_frames, size
    )
    weights = resolve_weights(spec, checkpoint, random_weights)
    network = FeatureNetwork(spec.encoder_config, clip_sampling, weights, device, precision)
    return VideoExtractor(network, motion_config)


def extract(
    videos: str | Path | Iterable[str | Path] | Mapping[str, Path],
    out: str | Path,
    extractor: VideoExtractor,
    force: bool = False,
    rank: int = 0,
    world_size: int = 1,
    progress: ProgressCallback | None = None,
) -> ExtractionResult:
    """Write ``<out>/<name>.npy`` and its sidecar for each video whose features are not up to date.

    An invalid video does not stop the others.

    Args:
        videos: Video files and directories, or video files by name.
        out: The feature directory.
        extractor: An extractor from ``make_extractor``.
        force: Also replace files that were not extracted from these videos.
        rank: This process's index. It extracts ``sorted(names)[rank::world_size]``.
        world_size: The number of processes that extract these videos.
        progress: Called with an ``ExtractionProgress`` as snippets are read.

    Returns:
        A result with the names of the videos that were ``written`` or ``skipped`` as up to date,
        the ``errors`` of the others by name, and their messages as ``faults``.
    """
    paths = videos if isinstance(videos, Mapping) else find_videos(videos)
    if not 0 <= rank < world_size:
        raise InputError(
            f'`rank` must be at least 0 and less than `world_size` ({world_size}), not {rank}.',
            code='invalid_value',
            option='rank',
        )
    shard = {name: paths[name] for name in sorted(paths)[rank::world_size]}
    return extract_features(shard, Path(out).expanduser(), extractor, force, progress)


def _resolve_backbone_spec(backbone: BackboneOption) -> presets.BackboneSpec:
    """Look up a preset or a zoo model, or load a config file."""
    if isinstance(backbone, Mapping):
        return presets.parse_backbone_spec({'model': {'backbone': backbone}})
    name = str(backbone)
    if name.lower() in presets.IMAGE_PRESETS:
        return presets.IMAGE_PRESETS[name.lower()]
    config_path, weights = presets.find_zoo_entry(name) or (Path(name), None)
    if config_path.suffix not in CONFIG_SUFFIXES:
        preset_names = ', '.join(['motion', *presets.IMAGE_PRESETS, *presets.KINETICS_PRESETS])
        raise InputError(
            f"Unknown backbone {name!r}. `backbone` takes {preset_names}, a name in MMAction2's "
            'model zoo, or a config file (weights go in `checkpoint`); NAME+motion adds the '
            'motion stream.',
            code='unknown_backbone',
            option='backbone',
        )
    return presets.parse_backbone_spec(load_config(config_path), weights)

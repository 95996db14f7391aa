"""Inference on one video, modeled on MMAction2's ``init_recognizer`` and its inference API."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch

from mmspl.apis.config import CONFIG_SUFFIXES, ConfigSource, load_config, translate_config_errors

# isort: split
from mmaction.registry import MODELS
from mmaction.structures import ActionDataSample
from mmengine.config import Config

from mmspl.datasets import get_dataset_config
from mmspl.datasets.paths import resolve_option_paths
from mmspl.datasets.training_history import TrainingVideoMatcher
from mmspl.engine import compatibility
from mmspl.engine.checkpoints import read_checkpoint, sanitize_model_config
from mmspl.errors import InputError
from mmspl.extraction.input_reader import InputReader, InputSource, ModelInput
from mmspl.fileio.results import RecordingInfo, Results
from mmspl.fileio.results.provenance import build_provenance
from mmspl.models import PointLocalizer
from mmspl.ops.devices import resolve_device
from mmspl.scoring import collect_detections
from mmspl.scoring.collect import RECORDING_KEYS
from mmspl.structures import TimeBase
from mmspl.structures.json_values import to_json_value


def init_localizer(
    config: ConfigSource,
    checkpoint: str | Path | None = None,
    device: str | torch.device | None = None,
    options: Mapping[str, Any] | None = None,
    backbone_checkpoint: str | None = None,
) -> PointLocalizer:
    """Load a trained localizer for inference. The training data is not needed.

    Args:
        config: A Config or its file. For a model of built-in components, it may be the checkpoint
            instead, with ``checkpoint`` omitted.
        checkpoint: Path or URL of a checkpoint that training wrote.
        device: By default the config's, or else CUDA if it is available.
        options: Config overrides, such as ``{'model.precision': 'fp32'}``.
        backbone_checkpoint: The weights that extracted the training features, if they have moved.

    Returns:
        The localizer in eval mode, with its ``cfg``, its ``classes`` and a ``reader`` of inputs.
    """
    if checkpoint is None:
        if isinstance(config, Config) or Path(config).suffix in CONFIG_SUFFIXES:
            raise InputError(
                'A config has no weights: also pass a checkpoint.',
                code='missing_checkpoint',
                option='checkpoint',
            )
        checkpoint = config
        state = read_checkpoint(checkpoint)
        settings = state['meta']['settings']
        model_config = sanitize_model_config(settings['model'], checkpoint)
        settings['model'] = to_json_value(model_config)
        cfg = load_config(Config(dict(model=model_config)), options)
    else:
        cfg = load_config(config, options)
        state = read_checkpoint(checkpoint)

    compatibility.apply_trained_settings(cfg.model, state)
    device = resolve_device(device or cfg.get('device'))
    with translate_config_errors(cfg):
        model = MODELS.build(cfg.model)
    compatibility.load_trained_model(model, cfg, state, checkpoint)

    data_info = state['meta']['data']
    model.cfg = cfg
    model.classes = data_info['classes']
    model.training_data_info = data_info
    model.provenance = build_provenance(state['meta'], checkpoint)
    model.training_videos = TrainingVideoMatcher(state['meta'])
    model.reader = InputReader(_update_frame_rates(data_info, cfg), device, backbone_checkpoint)
    model.to(device).eval()
    return model


def inference_localizer(
    model: PointLocalizer,
    source: InputSource,
    min_score: float | None = None,
    time_base: TimeBase | None = None,
    name: str = '',
) -> ActionDataSample:
    """Detect the actions in one recording.

    Args:
        model: A localizer from ``init_localizer``.
        source: A video, track or feature file, or a (T, D) array or tensor of features.
        min_score: The score threshold; by default the model's. 0 keeps the whole ranked list.
        time_base: The time base of the features; by default that of their sidecar, or else of
            training. For tracks without a video, that of their frames, which is required.
        name: The video's name, if training had a frame rate for each video.

    Returns:
        A sample with ``pred_instances`` and ``snippet_scores``. The instances are sorted by
        descending score, and have ``segments`` (K, 2) in seconds, ``scores`` (K,), ``labels`` (K,)
        and ``names`` (K class names). The snippet scores are (T, C + 1), with background last.
        Its ``invalid_intervals`` (K, 2) have no detections. If it ``is_out_of_distribution``, no
        detection reaches the model's score threshold.
    """
    model_input = model.reader(source, time_base, name)
    return localize_batch(model, [model_input], [name], min_score)[0]


def localize_batch(
    model: PointLocalizer,
    model_inputs: Sequence[ModelInput],
    names: Sequence[str],
    min_score: float | None = None,
) -> list[ActionDataSample]:
    """Return the sample of ``inference_localizer`` for each recording, from one forward pass.

    Args:
        model: A localizer from ``init_localizer``.
        model_inputs: The recordings, as ``model.reader`` returned them.
        names: The name of each recording.
        min_score: The score threshold; by default the model's. 0 keeps the whole ranked list.
    """
    threshold = model.default_min_score if min_score is None else min_score
    samples = []
    for name, model_input in zip(names, model_inputs, strict=True):
        metainfo = {
            'quality': model_input.quality,
            'is_training_video': model.training_videos.is_training_video(model_input.source),
            'frame_rate': model_input.frame_rate,
            'video_name': name,
            'time_base': model_input.time_base,
            'duration': model_input.duration,
            'min_score': threshold or -np.inf,
        }
        sample = ActionDataSample()
        for key, value in metainfo.items():  # `set_metainfo` would make a deep copy.
            sample.set_field(value, key, field_type='metainfo')
        samples.append(sample)
    model([model_input.inputs for model_input in model_inputs], samples, mode='predict')
    for sample in samples:
        instances = sample.pred_instances
        instances.names = [model.classes[index] for index in instances.labels.tolist()]
    return samples


def collect_results(model: PointLocalizer, samples: Iterable[ActionDataSample]) -> Results:
    """Return the detections of all samples as one table.

    Args:
        model: The localizer that predicted them.
        samples: Samples with a ``video_name``. Their snippet scores are not retained, so a
            generator keeps the memory use low.
    """
    names, instances, durations, recordings = [], [], {}, {}
    for sample in samples:
        names.append(sample.video_name)
        instances.append(sample.pred_instances)
        durations[sample.video_name] = sample.duration
        values = {key: sample.get(key) for key in RECORDING_KEYS if key in sample}
        if (recording := RecordingInfo(**values)) != RecordingInfo():
            recordings[sample.video_name] = recording
    results = collect_detections(names, instances, model.classes, durations)
    results.recordings |= recordings
    results.meta['provenance'] = model.provenance
    return results


def _update_frame_rates(data_info: Mapping[str, Any], cfg: Mapping[str, Any]) -> Mapping[str, Any]:
    """Return ``data_info`` with the config's per-video frame rates, which may list new videos.

    The checkpoint's frame rates remain if the config has none or their file is missing.
    """
    time_base = data_info.get('time_base') or {}
    if isinstance(time_base.get('fps'), Mapping | str):
        with suppress(InputError, KeyError):
            dataset = get_dataset_config(cfg, 'train')
            fps = resolve_option_paths(dataset['time_base'], dataset.get('data_root'))['fps']
            return {**data_info, 'time_base': {**time_base, 'fps': fps}}
    return data_info

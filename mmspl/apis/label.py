"""Generating the pseudo labels of the training set."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from mmaction.structures import ActionDataSample

from mmspl.apis.config import ConfigSource, translate_config_errors
from mmspl.apis.inference import collect_results, init_localizer
from mmspl.datasets import PointDataset, build_validated_dataset
from mmspl.engine import compatibility
from mmspl.engine.dataloader import BatchLoader
from mmspl.labeling.pseudo_labels import UNCERTAIN, ActionInstances
from mmspl.models import PointLocalizer
from mmspl.scoring import collect_segments
from mmspl.structures import Segments

__all__ = ['label']

# Receives the number of labeled samples, and their total.
ProgressCallback = Callable[[int, int], None]


def label(
    config: ConfigSource, checkpoint: str | Path, device: str | torch.device | None = None
) -> Segments:
    """Generate a pseudo label for each point and each mined instance of the training set.

    Args:
        config: A ``Config`` or the path of one.
        checkpoint: The path or URL of a checkpoint written by training.
        device: Defaults to the config's ``device``, or else to CUDA if it is available.

    Returns:
        The pseudo labels, in seconds.

    Raises:
        InputError: If the checkpoint is incompatible with the config or its training set.
    """
    model = init_localizer(config, checkpoint, device)
    return generate_pseudo_labels(model, build_training_set(model, checkpoint))


def build_training_set(model: PointLocalizer, checkpoint: str | Path) -> PointDataset:
    """Return the training set of a model's config, adapted to the model's feature columns.

    Args:
        model: A model from ``init_localizer``.
        checkpoint: The model's checkpoint, for error messages.

    Raises:
        InputError: If the dataset's classes or inputs differ from those of training.
    """
    with translate_config_errors(model.cfg):
        dataset = build_validated_dataset(model.cfg, 'train', skip_other_splits=True)
    differences = compatibility.adapt_dataset(model.training_data_info, dataset)
    compatibility.raise_on_differences(f'{checkpoint} does not fit the training set:', differences)
    return dataset


def generate_pseudo_labels(
    model: PointLocalizer, dataset: PointDataset, on_progress: ProgressCallback | None = None
) -> Segments:
    """Return the pseudo label of each point and each mined instance of a dataset, in seconds.

    Args:
        model: A model from ``init_localizer``. Its stored pseudo labels are reused, or replaced
            if the points or features have changed since training.
        dataset: From ``build_training_set``.
        on_progress: Called after each batch, if the pseudo labels require forward passes.
    """
    if compatibility.diff_training_data(model.training_data_info, dataset.describe_data()):
        model.labels = None
    model.prepare_assigners(dataset)
    if model.labels and model.has_final_offline_labels:
        instances = model.labels.instances
        return _convert_to_segments(instances[instances.point_snippets != UNCERTAIN], dataset)
    return collect_results(model, _iter_labeled_samples(model, dataset, on_progress))


def _iter_labeled_samples(
    model: PointLocalizer, dataset: PointDataset, on_progress: ProgressCallback | None
) -> Iterator[ActionDataSample]:
    # Features are batched up to chunk_snippets. Frames for a backbone are too large to batch.
    batch_size = 1 if model.backbone else len(dataset)
    labeled_count = 0
    for batch in BatchLoader(dataset, batch_size, model.chunk_snippets):
        yield from model.label(batch['inputs'], batch['data_samples'])
        labeled_count += len(batch['data_samples'])
        if on_progress is not None:
            on_progress(labeled_count, len(dataset))


def _convert_to_segments(instances: ActionInstances, dataset: PointDataset) -> Segments:
    """Convert instances in snippets, sorted by video, to segments in seconds."""
    videos = dataset.videos
    split_indices = np.searchsorted(instances.video_indices, np.arange(1, len(videos)))
    spans_by_video = [
        video.time_base.to_seconds(spans).clip(0, video.duration)
        for video, spans in zip(videos, np.split(instances.spans, split_indices), strict=True)
    ]
    classes_by_video = np.split(instances.class_indices, split_indices)
    durations = {video.name: video.duration for video in videos}
    segments = collect_segments(list(durations), spans_by_video, classes_by_video, dataset.classes)
    return replace(segments, scores=np.ones(len(segments)), durations=durations)

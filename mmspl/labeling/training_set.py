"""Labeling a whole training set, shard by shard."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np
from tqdm import tqdm

from mmspl.structures.array_types import BoolArray, Float32Array, FloatArray

from .config import LabelerConfig
from .projection import fit_projection
from .pseudo_labels import (
    CLASS_STATISTIC_COUNT,
    UNCERTAIN,
    ActionInstances,
    PseudoLabels,
    assign_exclusive_groups,
)
from .shard import ShardLabels, label_shard
from .shard_points import ShardPoints
from .threads import run_in_threads

if TYPE_CHECKING:
    from mmspl.datasets import PointDataset, SampleInfo


def label_training_set(
    dataset: 'PointDataset',
    read_features: Callable[[int], Float32Array],
    stream_widths: Sequence[int],
    config: LabelerConfig,
) -> PseudoLabels:
    """Return the pseudo labels of a training set, in linear time and bounded memory.

    Args:
        dataset: The training set.
        read_features: Returns the (T, D) standardized features of the sample with an index.
        stream_widths: The channel count of each feature stream.
        config: The labeler's hyperparameters.
    """
    samples = [dataset.get_data_info(index) for index in range(len(dataset))]
    num_classes = len(dataset.classes)
    max_sub_actions = min(config.phases, max(1, config.max_total_sub_actions // num_classes))
    config = replace(config, phases=max_sub_actions)
    indices = range(0, len(samples), math.ceil(len(samples) / config.projection_samples))
    project = fit_projection(map(read_features, indices), len(indices), stream_widths, config)

    cooccurrence = _build_cooccurrence(dataset.cooccurrence_groups or (), num_classes)
    class_statistics = np.zeros((num_classes, CLASS_STATISTIC_COUNT))
    instance_parts = [ActionInstances.from_spans(np.empty((0, 2)), np.empty(0, dtype=np.int64), 0)]
    lag_seconds = []
    # A shard takes about 500 floats per snippet, plus 10 per snippet and state.
    floats_per_snippet = 500 + 10 * num_classes * (max_sub_actions + 1)
    shards = _split_into_shards(samples, config.max_shard_floats / floats_per_snippet)
    shard_points = [
        ShardPoints.from_samples([sample['point_annotations'] for sample in shard], num_classes)
        for shard in shards
    ]

    def prepare_task(shard: list['SampleInfo'], points: ShardPoints) -> Callable[[], ShardLabels]:
        indices = points.present_classes
        return partial(
            label_shard,
            np.vstack([project(read_features(sample['sample_index'])) for sample in shard]),
            points.select_classes(indices),
            np.median([sample['time_base'].stride for sample in shard]),
            None if dataset.cooccurrence_groups is None else cooccurrence[np.ix_(indices, indices)],
            dataset.is_partially_annotated,
            config,
        )

    tasks = map(prepare_task, shards, shard_points)
    results = run_in_threads(tqdm(tasks, 'label', len(shards), leave=False, disable=None))
    for shard, points, shard_labels in zip(shards, shard_points, results, strict=True):
        class_indices = points.present_classes
        class_pairs = np.ix_(class_indices, class_indices)
        cooccurrence[class_pairs] |= shard_labels.cooccurrence
        class_statistics[class_indices] += shard_labels.class_statistics
        lag_seconds.append(shard_labels.lag_seconds)
        instances = _to_video_coordinates(shard_labels.instances, points, shard)
        instance_parts.append(
            replace(instances, class_indices=class_indices[instances.class_indices])
        )
    if dataset.is_partially_annotated:
        instance_parts += [_mark_uncertain(sample) for sample in samples if not _has_points(sample)]

    instances = ActionInstances.concatenate(instance_parts)
    sort_keys = instances.class_indices, instances.point_snippets, instances.video_indices
    instances = instances[np.lexsort(sort_keys)]
    median_lengths = _compute_median_lengths(instances[instances.point_snippets >= 0], num_classes)
    return PseudoLabels(
        instances=instances,
        cooccurrence=cooccurrence,
        exclusive_groups=assign_exclusive_groups(cooccurrence, median_lengths),
        median_lengths=median_lengths,
        class_statistics=class_statistics,
        lag_seconds=np.array(lag_seconds),
    )


def _has_points(sample: 'SampleInfo') -> bool:
    return sample['point_annotations'].point_count > 0


def _build_cooccurrence(groups: Sequence[Sequence[int]], num_classes: int) -> BoolArray:
    """Return the (C, C) mask of the pairs of classes that are in a common co-occurrence group."""
    cooccurrence = np.zeros((num_classes, num_classes), dtype=bool)
    for group in groups:
        for first, second in combinations(group, 2):
            cooccurrence[first, second] = cooccurrence[second, first] = True
    return cooccurrence


def _split_into_shards(
    samples: list['SampleInfo'], max_snippets: float
) -> list[list['SampleInfo']]:
    """Return the samples with points in shards of about equal size, grouped by rarest class."""
    samples = [sample for sample in samples if _has_points(sample)]
    if not samples:
        return []
    class_counts = np.bincount(np.concatenate([x['point_annotations'].labels for x in samples]))

    def find_rarest_class(sample: 'SampleInfo') -> tuple[int, int]:
        return min((class_counts[index], index) for index in sample['point_annotations'].labels)

    snippet_count = sum(sample['num_snippets'] for sample in samples)
    shard_count = math.ceil(snippet_count / max_snippets)
    if shard_count > 1:
        samples.sort(key=find_rarest_class)
    last_snippets = np.cumsum([sample['num_snippets'] for sample in samples]) - 1
    shard_indices = last_snippets * shard_count // snippet_count
    return [
        [samples[index] for index in np.flatnonzero(shard_indices == shard_index)]
        for shard_index in np.unique(shard_indices)
    ]


def _to_video_coordinates(
    instances: ActionInstances, points: ShardPoints, shard: list['SampleInfo']
) -> ActionInstances:
    """Return a shard's instances with their video indices, in the snippets of those videos."""
    sample_indices = points.find_sample_indices(instances.spans.mean(1).astype(np.int64))
    video_indices = np.array([sample['video_index'] for sample in shard])
    first_snippets = np.array([sample['first_snippet'] for sample in shard])
    offsets = (first_snippets - points.sample_bounds[:, 0])[sample_indices]
    snippets = instances.point_snippets
    return replace(
        instances,
        video_indices=video_indices[sample_indices],
        spans=instances.spans + offsets[:, None],
        point_snippets=np.where(snippets >= 0, snippets + offsets, snippets),
    )


def _mark_uncertain(sample: 'SampleInfo') -> ActionInstances:
    """Return an uncertain instance over a whole sample, which excludes it from the loss."""
    spans = sample['first_snippet'] + np.array([[0, sample['num_snippets']]])
    instances = ActionInstances.from_spans(spans, np.zeros(1, dtype=np.int64), UNCERTAIN)
    return replace(instances, video_indices=np.array([sample['video_index']]))


def _compute_median_lengths(instances: ActionInstances, num_classes: int) -> FloatArray:
    """Return the (C,) median length of each class in snippets; 1 for a class without instances."""
    lengths = np.diff(instances.spans)[:, 0]
    medians = np.ones(num_classes)
    for class_index in np.unique(instances.class_indices):
        medians[class_index] = np.median(lengths[instances.class_indices == class_index])
    return medians

"""Splitting a training set into folds of groups, recordings or time blocks."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np

from mmspl.datasets import PointDataset
from mmspl.datasets.windows import Window
from mmspl.structures.array_types import FloatArray, IntArray

FoldUnit = Literal['group', 'recording', 'time block']

_TIME_BLOCKS_PER_FOLD = 2
# With fewer points, the fold models are too weak to join the ensemble or to calibrate it.
_MIN_POINTS = 6


@dataclass(frozen=True)
class Folds:
    """A partition of the time that a dataset trains on.

    Attributes:
        dataset: The training set. With time blocks, it has one window for each block.
        unit: What no fold splits.
        unit_indices: (len(dataset),) the unit of each window.
        fold_indices: (len(dataset),) the fold in which each window is held out.
    """

    dataset: PointDataset
    unit: FoldUnit
    unit_indices: IntArray
    fold_indices: IntArray

    @property
    def count(self) -> int:
        """The number of folds."""
        return int(self.fold_indices.max()) + 1

    def list_held_out_indices(self, fold: int) -> list[int]:
        """Return the indices of the windows that ``fold`` holds out."""
        return np.flatnonzero(self.fold_indices == fold).tolist()

    def build_training_set(self, fold: int) -> PointDataset:
        """Return the dataset without the windows that ``fold`` holds out."""
        indices = np.flatnonzero(self.fold_indices != fold)
        return self.dataset.select_windows([self.dataset.windows[index] for index in indices])


def split_into_folds(dataset: PointDataset, fold_count: int) -> Folds | None:
    """Split a training set into folds that have similar numbers of each class's points.

    Folds consist of whole groups if the videos have at least two, and otherwise of whole recordings
    if there are ``fold_count`` with points. The last resort is time blocks.

    Args:
        dataset: The training set.
        fold_count: The maximum number of folds. Every fold has a point.

    Returns:
        The folds, or None if there are too few points.
    """
    if sum(video.point_annotations.point_count for video in dataset.videos) < _MIN_POINTS:
        return None
    video_indices = [window.video_index for window in dataset.windows]
    groups = dataset.split_groups
    if len(set(groups)) < len(groups) or any(video.group for video in dataset.videos):
        group_indices = [groups[index] for index in video_indices]
        if folds := _assign_units(dataset, 'group', group_indices, fold_count, 2):
            return folds
    if folds := _assign_units(dataset, 'recording', video_indices, fold_count, fold_count):
        return folds
    blocks = _split_into_time_blocks(dataset, _TIME_BLOCKS_PER_FOLD * fold_count)
    return _assign_units(blocks, 'time block', list(range(len(blocks))), fold_count, 2)


def split_long_windows(dataset: PointDataset, max_snippets: int) -> PointDataset:
    """Return the dataset with each window split into equal parts, wherever the instances are.

    Args:
        dataset: A training set.
        max_snippets: The maximum length of a part.
    """
    parts = []
    for video_index, start, stop in dataset.windows:
        part_count = math.ceil((stop - start) / max_snippets)
        edges = np.linspace(start, stop, part_count + 1).round().astype(int).tolist()
        parts += [Window(video_index, *bounds) for bounds in pairwise(edges)]
    return dataset.select_windows(parts)


def _assign_units(
    dataset: PointDataset,
    unit: FoldUnit,
    unit_keys: list[int],
    fold_count: int,
    min_fold_count: int,
) -> Folds | None:
    """Return folds in which windows with equal keys stay together, if enough units have points."""
    _, unit_indices = np.unique(unit_keys, return_inverse=True)
    class_counts = np.zeros((unit_indices.max() + 1, len(dataset.classes)))
    for index, unit_index in enumerate(unit_indices):
        labels = dataset.get_data_info(index)['point_annotations'].labels
        np.add.at(class_counts[unit_index], labels, 1)
    fold_count = min(fold_count, int(class_counts.any(1).sum()))
    if fold_count < min_fold_count:
        return None
    return Folds(dataset, unit, unit_indices, _select_folds(class_counts, fold_count)[unit_indices])


def _select_folds(class_counts: FloatArray, fold_count: int) -> IntArray:
    """Return each unit's fold. Largest first, a unit joins the fold with least of its classes."""
    fractions = class_counts / class_counts.sum(0).clip(min=1)
    fold_fractions = np.zeros((fold_count, fractions.shape[1]))
    fold_sizes = np.zeros(fold_count)
    folds = np.empty(len(fractions), dtype=np.int64)
    for index in np.argsort(-fractions.sum(1), kind='stable'):
        folds[index] = np.lexsort((fold_sizes, fold_fractions @ fractions[index]))[0]
        fold_fractions[folds[index]] += fractions[index]
        fold_sizes[folds[index]] += 1
    return folds


def _split_into_time_blocks(dataset: PointDataset, block_count: int) -> PointDataset:
    """Return the dataset with its windows split midway between points, in about equal counts."""
    annotations = [
        dataset.get_data_info(index)['point_annotations'] for index in range(len(dataset))
    ]
    points_per_block = sum(points.point_count for points in annotations) / block_count
    blocks = []
    for window, points in zip(dataset.windows, annotations, strict=True):
        spans = points.positive_spans[np.argsort(points.positive_spans[:, 0])]
        previous_ends, next_starts = np.maximum.accumulate(spans[:-1, 1]), spans[1:, 0]
        midpoints = ((previous_ends + next_starts) // 2)[previous_ends <= next_starts]
        part_count = min(math.ceil(points.point_count / points_per_block), len(midpoints) + 1)
        cuts = midpoints[np.arange(1, part_count) * (len(midpoints) + 1) // max(part_count, 1) - 1]
        edges = [window.start, *(window.start + cuts).tolist(), window.stop]
        blocks += [Window(window.video_index, start, stop) for start, stop in pairwise(edges)]
    return dataset.select_windows(blocks)

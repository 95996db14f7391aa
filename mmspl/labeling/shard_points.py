"""The point annotations of a shard: several training samples concatenated along time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from mmspl.ops.pooling import compute_prefix_sums
from mmspl.structures import ALL_CLASSES, PointAnnotations
from mmspl.structures.array_types import BoolArray, Float32Array, FloatArray, IntArray

# Log-odds that exclude a class from a snippet. They are finite, so prefix sums stay finite.
_EXCLUDED_LOG_ODDS = -1000


@dataclass(frozen=True, eq=False)
class ShardPoints(PointAnnotations):
    """The annotations of B concatenated samples, with N points in R = ``length`` snippets.

    Attributes:
        num_classes: The number of classes, C.
        sample_bounds: (B, 2) the half-open snippet range of each sample, without gaps.
        is_mined: (N,) whether each point stands for a mined instance, and is not an annotation.
        is_uniform: Whether the points can be taken for uniform draws from their instances.
    """

    num_classes: int
    sample_bounds: IntArray
    is_mined: BoolArray
    is_uniform: bool = True

    @classmethod
    def from_samples(cls, samples: Sequence[PointAnnotations], num_classes: int) -> 'ShardPoints':
        """Concatenate annotations, keeping one point for each snippet and class.

        Args:
            samples: The annotations of each sample.
            num_classes: The number of classes.

        Returns:
            The points, ordered by snippet and then by class.
        """
        annotations = PointAnnotations.concatenate(samples).drop_duplicates()
        edges = np.cumsum([0, *(sample.length for sample in samples)])
        return cls(
            **vars(annotations),
            num_classes=num_classes,
            sample_bounds=np.stack([edges[:-1], edges[1:]], axis=1),
            is_mined=np.zeros(annotations.point_count, dtype=bool),
        )

    @cached_property
    def class_counts(self) -> IntArray:
        """(C,) the number of points of each class."""
        return np.bincount(self.labels, minlength=self.num_classes)

    @cached_property
    def present_classes(self) -> IntArray:
        """The ascending indices of the classes that have a point."""
        return np.flatnonzero(self.class_counts)

    @cached_property
    def point_bounds(self) -> IntArray:
        """(N, 2) the snippet range of each point's sample."""
        return self.sample_bounds[self.find_sample_indices(self.snippets)]

    @property
    def max_sample_length(self) -> int:
        """The number of snippets in the longest sample."""
        return int(np.diff(self.sample_bounds).max())

    def find_sample_indices(self, snippets: IntArray) -> IntArray:
        """Return the index of the sample that contains each snippet."""
        return np.searchsorted(self.sample_bounds[:, 1], snippets, side='right')

    def select_points(self, indices: IntArray | BoolArray) -> 'ShardPoints':
        """Return the points at ``indices``, or under a mask, with all negative intervals."""
        return replace(
            self,
            snippets=self.snippets[indices],
            labels=self.labels[indices],
            segments=self.segments[indices],
            is_mined=self.is_mined[indices],
        )

    def select_classes(self, class_indices: IntArray) -> 'ShardPoints':
        """Return the annotations of ``class_indices``, renumbered from 0 in that order."""
        is_selected = np.isin(self.labels, class_indices)
        is_negative_selected = np.isin(self.negative_labels, [*class_indices, ALL_CLASSES])
        # The extra last entry maps ALL_CLASSES, which is -1, to itself.
        new_indices = np.full(self.num_classes + 1, ALL_CLASSES)
        new_indices[class_indices] = np.arange(len(class_indices))
        return replace(
            self.select_points(is_selected),
            num_classes=len(class_indices),
            labels=new_indices[self.labels[is_selected]],
            negative_spans=self.negative_spans[is_negative_selected],
            negative_labels=new_indices[self.negative_labels[is_negative_selected]],
        )

    def move_points(self, snippets: IntArray) -> 'ShardPoints':
        """Return the points at (N,) ``snippets``, clipped to their samples; segments stay fixed."""
        snippets = snippets.clip(self.point_bounds[:, 0], self.point_bounds[:, 1] - 1)
        return replace(self, snippets=np.where(self.is_segment, self.snippets, snippets))

    def add_mined_points(self, snippets: IntArray, labels: IntArray) -> 'ShardPoints':
        """Return these points followed by K mined ones.

        Args:
            snippets: (K,) the snippet of each mined point.
            labels: (K,) its class index.
        """
        return replace(
            self,
            snippets=np.concatenate([self.snippets, snippets]),
            labels=np.concatenate([self.labels, labels]),
            segments=np.concatenate([self.segments, np.full((len(labels), 2), np.nan)]),
            is_mined=np.concatenate([self.is_mined, np.ones(len(labels), dtype=bool)]),
        )

    def find_disjoint_points(self) -> IntArray:
        """Return, in temporal order, the indices of points whose positive spans are disjoint.

        The selection is greedy: longer spans take precedence, and then earlier indices.
        """
        spans = self.positive_spans
        is_occupied = np.zeros(self.length, dtype=bool)
        selected_indices = []
        for index in np.argsort(spans[:, 0] - spans[:, 1], kind='stable'):
            start, end = spans[index]
            if not is_occupied[start:end].any():
                is_occupied[start:end] = True
                selected_indices.append(index)
        return np.array(selected_indices)[np.argsort(self.snippets[selected_indices])]

    def find_nearest_points(self) -> IntArray:
        """Return the (R,) index of the nearest point, within the same sample if that has one.

        The points must be in temporal order.
        """

        def to_separated_positions(snippets: IntArray) -> IntArray:
            return snippets + self.length * self.find_sample_indices(snippets)

        positions = to_separated_positions(self.snippets)
        midpoints = (positions[1:] + positions[:-1]) / 2
        return np.searchsorted(midpoints, to_separated_positions(np.arange(self.length)))

    def find_transitions(self) -> tuple[BoolArray, tuple[IntArray, IntArray]]:
        """Find the K pairs of consecutive points within a sample; they must be in order.

        Returns:
            The (N - 1,) mask of the pairs' first points, and the (K,) classes of their first and
            of their second points, which index a (C, C) matrix.
        """
        has_successor = self.point_bounds[1:, 0] == self.point_bounds[:-1, 0]
        return has_successor, (self.labels[:-1][has_successor], self.labels[1:][has_successor])

    def compute_class_means(self, values: NDArray[np.number] | BoolArray) -> FloatArray:
        """Return the (C,) mean of (N,) values over each class's points; 0 without points."""
        return np.bincount(self.labels, values, self.num_classes) / self.class_counts.clip(min=1)

    def count_class_coverage(self, spans: NDArray[np.number]) -> Float32Array:
        """Return the (R, C) number of each class's spans that contain each snippet.

        Args:
            spans: (N, 2) one half-open span for each point. They are rounded to snippets.
        """
        starts, ends = np.rint(spans).astype(np.int64).T
        increments = np.zeros((self.length + 1, self.num_classes), dtype=np.float32)
        np.add.at(increments, (starts, self.labels), 1)
        np.add.at(increments, (ends, self.labels), -1)
        return compute_prefix_sums(increments)[1:-1].astype(np.float32)

    def count_class_points(self) -> Float32Array:
        """Return the (R, C) number of each class's points in each snippet."""
        return self.count_class_coverage(self.snippets[:, None] + [0, 1])

    def mask_negatives_(self, log_odds: NDArray[np.floating], column_classes: IntArray) -> None:
        """Exclude, in place, each negative interval's class from its snippets.

        Args:
            log_odds: (R, P) log-odds against background.
            column_classes: (P,) the class index of each column.
        """
        for (start, end), label in zip(self.negative_spans, self.negative_labels, strict=True):
            is_excluded = (column_classes == label) | (label == ALL_CLASSES)
            log_odds[start:end, is_excluded] = _EXCLUDED_LOG_ODDS

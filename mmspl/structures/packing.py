"""Samples of any length, concatenated into one sequence."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from .array_types import BoolArray, IntArray
from .point_annotations import PointAnnotations

if TYPE_CHECKING:
    from mmaction.structures import ActionDataSample

# Samples start on a tile of `ops.convolution`, so that no rounding error crosses between them.
TILE_ROWS = 4


@dataclass
class PackedBatch:
    """B samples (batch items) in R rows, separated by gaps of zero rows.

    No temporal layer reads further than the gap, and each reads an input whose gaps are zero, so a
    sample's result does not depend on its neighbors.

    Attributes:
        features: (R, D) on the model's device.
        bounds: (B, 2) the half-open rows of each sample.
    """

    features: Tensor
    bounds: IntArray

    @classmethod
    def from_sequences(
        cls, inputs: Sequence[Tensor], gap: int, device: torch.device
    ) -> 'PackedBatch':
        """Return a batch of several sequences.

        Args:
            inputs: (T_i, D) tensors.
            gap: The minimum number of zero rows between two of them.
            device: The batch's device.
        """
        lengths = np.array([len(rows) for rows in inputs], dtype=np.int64)
        gaps = gap + -(lengths + gap) % TILE_ROWS
        ends = np.cumsum(lengths + gaps) - gaps
        # Convolution libraries plan each new shape, so the packed length takes few values.
        gaps[-1] = -ends[-1] % (64 if ends[-1] < 4096 else 256)
        # Concatenating on the host first would copy the whole batch once more.
        inputs = [rows.to(device, non_blocking=True) for rows in inputs]
        zeros = inputs[0].new_zeros(gaps.max(), inputs[0].shape[1])
        parts = []
        for rows, gap_length in zip(inputs, gaps, strict=True):
            parts += [rows, zeros[:gap_length]]
        with torch.autocast('cpu', enabled=False):  # Its `cat` rejects float16.
            features = torch.cat(parts)
        return cls(features, np.stack([ends - lengths, ends], axis=1))

    def __len__(self) -> int:
        return len(self.bounds)

    @cached_property
    def row_items(self) -> IntArray:
        """(R,) the index of each row's sample; -1 in the gaps."""
        row_items = np.full(len(self.features), -1)
        rows, sample_indices = expand_spans(self.bounds)
        row_items[rows] = sample_indices
        return row_items

    @cached_property
    def item_rows(self) -> IntArray:
        """The indices of the rows that belong to a sample."""
        return np.flatnonzero(self.row_items >= 0)

    @cached_property
    def gap_rows(self) -> Tensor:
        """The indices of the rows between samples."""
        return self.tensor(np.flatnonzero(self.row_items < 0))

    def find_tap_rows(self, offsets: IntArray) -> Tensor:
        """Return the row at each offset from each row, or R where it is outside the row's sample.

        Args:
            offsets: (L, K) the offsets of L kernels.

        Returns:
            (L, R, K) row indices.
        """
        starts, ends = self.bounds[self.row_items].T[..., None]
        rows = np.arange(len(self.features))[:, None] + offsets[:, None]
        is_inside = (starts <= rows) & (rows < ends) & (self.row_items >= 0)[:, None]
        return self.tensor(np.where(is_inside, rows, len(self.features)))

    def sample_rows(self, count: int) -> IntArray:
        """Return ``count`` of ``item_rows``, drawn with replacement by torch's generator."""
        return self.item_rows[torch.randint(len(self.item_rows), (count,)).numpy()]

    def clear_gaps_(self, rows: Tensor) -> Tensor:
        """Zero the gaps of an (R, ...) tensor in place, and return it."""
        return rows.index_fill_(0, self.gap_rows, 0)

    def tensor(self, array: NDArray[Any], dtype: torch.dtype | None = None) -> Tensor:
        """Return a host array as a tensor on the batch's device.

        Args:
            array: The values.
            dtype: The tensor's dtype; by default the array's.
        """
        return torch.as_tensor(array, dtype=dtype).to(self.features.device, non_blocking=True)

    def item_means(self, values: Tensor, items: IntArray) -> Tensor:
        """Return the (B,) mean of each sample's values; 0 for a sample without any.

        Args:
            values: (N,) the values.
            items: (N,) the sample index of each.
        """
        weights = 1 / np.bincount(items, minlength=len(self))[items]
        weighted_values = values * self.tensor(weights, values.dtype)
        return values.new_zeros(len(self)).index_add(0, self.tensor(items), weighted_values)


@dataclass
class PackedPoints:
    """The N distinct points of a packed batch, ordered by row and then by class.

    Attributes:
        annotations: The points, annotated segments and negative intervals, in packed rows.
        items: (N,) the sample index of each point.
        split_edges: (B, 2) whether each sample's start and end lie inside its video.
        samples: The B data samples.
    """

    annotations: PointAnnotations
    items: IntArray
    split_edges: BoolArray
    samples: Sequence['ActionDataSample']

    @classmethod
    def from_samples(
        cls, batch: PackedBatch, samples: Sequence['ActionDataSample']
    ) -> 'PackedPoints':
        """Return the points of a batch.

        Args:
            batch: The packing.
            samples: Its data samples, with ``point_annotations``.
        """
        parts = [sample.point_annotations for sample in samples]
        annotations = PointAnnotations.concatenate(parts, batch.bounds[:, 0]).drop_duplicates()
        split_edges = np.array([(s.split_start, s.split_end) for s in samples], dtype=bool)
        return cls(annotations, batch.row_items[annotations.snippets], split_edges, samples)

    def __len__(self) -> int:
        return self.annotations.point_count

    @property
    def rows(self) -> IntArray:
        """(N,) the packed row of each point."""
        return self.annotations.snippets

    @property
    def labels(self) -> IntArray:
        """(N,) the class index of each point."""
        return self.annotations.labels

    def get_classes_at_rows(self, num_classes: int) -> BoolArray:
        """Return an (N, C) mask of the classes that have a point in each point's row."""
        rows, row_indices = np.unique(self.rows, return_inverse=True)
        has_point = np.zeros((len(rows), num_classes), dtype=bool)
        has_point[row_indices, self.labels] = True
        return has_point[row_indices]


def expand_spans(spans: IntArray) -> tuple[IntArray, IntArray]:
    """Return the concatenated rows of (N, 2) half-open spans, and the span index of each row."""
    lengths = spans[:, 1] - spans[:, 0]
    span_indices = np.repeat(np.arange(len(spans)), lengths)
    offsets = spans[:, 1] - np.cumsum(lengths)
    return np.arange(len(span_indices)) + offsets[span_indices], span_indices

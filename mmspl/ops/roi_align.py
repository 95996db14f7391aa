"""Temporal RoI Align: pooling features over spans with fractional boundaries."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from mmspl.structures.array_types import FloatArray
from mmspl.structures.packing import expand_spans


def align_rois(features: Tensor, spans: FloatArray, bin_count: int) -> Tensor:
    """Return the (K, bin_count, D) mean of the interpolated features in each span's equal bins.

    As in torchvision's ``roi_align``, a bin has ``ceil(its width)`` evenly spaced samples, and a
    span is at least one snippet long. Features lie at snippet centers, and are zero outside.

    Args:
        features: (T, D) one video's features.
        spans: (K, 2) start and end, in snippets.
        bin_count: The number of bins in a span.
    """
    widths = np.diff(spans).clip(min=1) / bin_count
    bin_starts = (spans[:, :1] + widths * np.arange(bin_count)).ravel()
    widths = np.repeat(widths, bin_count)
    counts = np.ceil(widths).astype(np.int64)
    steps, bins = expand_spans(np.column_stack([np.zeros_like(counts), counts]))
    positions = bin_starts[bins] + (steps + 0.5) * (widths / counts)[bins] - 0.5

    rows = np.floor(positions).astype(np.int64)[:, None] + [0, 1]
    weights = (1 - np.abs(rows - positions[:, None])) / counts[bins, None]
    weights[(rows < 0) | (rows >= len(features))] = 0
    pooled = functional.embedding_bag(
        torch.from_numpy(rows.clip(0, len(features) - 1).ravel()).to(features.device),
        features,
        offsets=torch.from_numpy(2 * (counts.cumsum() - counts)).to(features.device),
        mode='sum',
        per_sample_weights=torch.from_numpy(weights.ravel()).to(features),
    )
    return pooled.view(len(spans), bin_count, features.shape[1])

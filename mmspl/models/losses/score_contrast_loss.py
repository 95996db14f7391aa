"""The score-contrast loss on pseudo labels."""

import numpy as np
import torch
from mmaction.registry import MODELS
from torch import Tensor, nn
from torch.nn import functional

from mmspl.ops.contrast import compute_outer_spans
from mmspl.structures.array_types import IntArray
from mmspl.structures.packing import PackedBatch, PackedPoints

from ..activations import Activations
from ..targets import Targets


@MODELS.register_module()
class ScoreContrastLoss(nn.Module):
    """The loss ``(A + B)^2`` of each sample.

    A is the mean, over the pseudo labels, of one minus the outer-inner contrast of their class's
    score. B is the same for one minus that score, over the gaps between the class's pseudo labels.

    Args:
        background: If False, B is replaced by A.
        margin: Width of each outer side, as a fraction of a span's length.
        loss_weight: The factor on the loss.
    """

    def __init__(
        self, background: bool = True, margin: float = 0.25, loss_weight: float = 1.5
    ) -> None:
        super().__init__()
        self.background = background
        self.margin = margin
        self.loss_weight = loss_weight

    def forward(self, activations: Activations, targets: Targets) -> Tensor:
        """Return the mean of the samples' losses.

        Args:
            activations: The network's outputs.
            targets: The pseudo labels.
        """
        batch, points = activations.batch, targets.points
        sums, complement_sums = compute_prefix_sums(activations)
        actions = (targets.spans, points.labels, points.items)
        action_terms = background_terms = compute_contrast_terms(sums, batch, actions, self.margin)
        if self.background:
            gaps = find_class_gaps(targets.spans, points, batch)
            background_terms = compute_contrast_terms(complement_sums, batch, gaps, self.margin)
        loss = (action_terms + background_terms).square().mean()
        return self.loss_weight * loss.to(activations.fused.dtype)


def compute_prefix_sums(activations: Activations) -> tuple[Tensor, Tensor]:
    """Return the (C, R + 1) prefix sums of the fused scores, and of one minus them."""
    has_fp64 = activations.fused.device.type != 'mps'
    dtype = torch.float64 if has_fp64 else torch.float32
    sums = functional.pad(activations.fused[:, :-1].T.to(dtype).cumsum(1), (1, 0))
    return sums, torch.arange(sums.shape[1], device=sums.device) - sums


def compute_contrast_terms(
    prefix_sums: Tensor,
    batch: PackedBatch,
    segments: tuple[IntArray, IntArray, IntArray],
    margin: float,
    floor_right_margin: bool = False,
) -> Tensor:
    """Return each sample's (B,) mean of one minus its segments' outer-inner contrast.

    Args:
        prefix_sums: (C, R + 1) of each class's scores.
        batch: The packing.
        segments: (S, 2) spans, and the (S,) class and sample index of each.
        margin: Width of each outer side, as a fraction of a span's length.
        floor_right_margin: Round the right margin down, as LACP and HR-Pro do.
    """
    spans, labels, sample_indices = segments
    bounds = batch.bounds[sample_indices]
    edges = np.stack([spans, compute_outer_spans(spans, bounds, margin, floor_right_margin)])
    flat_indices = labels[:, None] * prefix_sums.shape[1] + edges
    edge_sums = prefix_sums.flatten()[batch.tensor(flat_indices)]
    inner_sums, outer_sums = edge_sums[..., 1] - edge_sums[..., 0]
    inner_lengths, outer_lengths = batch.tensor(edges[..., 1] - edges[..., 0])
    inner_means = inner_sums / inner_lengths
    margin_means = (outer_sums - inner_sums) / (outer_lengths - inner_lengths).clamp(min=1)
    return batch.item_means(1 - (inner_means - margin_means), sample_indices)


def find_class_gaps(
    spans: IntArray, points: PackedPoints, batch: PackedBatch
) -> tuple[IntArray, IntArray, IntArray]:
    """Return the spans, classes and samples of the gaps around each class's spans in a sample.

    Args:
        spans: (N, 2) the pseudo label of each point.
        points: The N points.
        batch: The packing.
    """
    order = np.lexsort((spans[:, 0], points.labels, points.items))
    spans, labels, samples = spans[order], points.labels[order], points.items[order]
    is_first = np.ones(len(order), dtype=bool)
    is_first[1:] = (labels[1:] != labels[:-1]) | (samples[1:] != samples[:-1])
    is_last = np.roll(is_first, -1)
    # One gap precedes each span, and one follows the last span of a class.
    previous_ends = np.where(is_first, batch.bounds[samples, 0], np.roll(spans[:, 1], 1))
    starts = np.concatenate([previous_ends, spans[is_last, 1]])
    ends = np.concatenate([spans[:, 0], batch.bounds[samples[is_last], 1]])
    is_nonempty = ends > starts
    indices = np.concatenate([np.arange(len(order)), np.flatnonzero(is_last)])[is_nonempty]
    return np.stack([starts, ends], axis=1)[is_nonempty], labels[indices], samples[indices]

"""Ordered prototype alignment (OPA)."""

from typing import Any, NamedTuple

import numpy as np
import torch
from mmaction.registry import MODELS
from torch import Tensor
from torch.nn import functional
from typing_extensions import override

from mmspl.errors import InputError
from mmspl.ops.alignment import align_regions
from mmspl.structures.array_types import Float32Array, IntArray
from mmspl.structures.packing import expand_spans

from ...activations import Activations, copy_to_host
from ...targets import Targets
from .base import Assigner


class _Alignment(NamedTuple):
    """The best path of each class through the S snippets of all undetermined regions.

    Attributes:
        rows: (S,) the packed row of each snippet.
        point_indices: (S,) the point whose region holds it.
        embeddings: (S, D) with gradient.
        inverse_norms: (S, 1) of ``embeddings``.
        background_prototypes: (G, D) of each background region.
        paths: (S, C) the prototype of each snippet; -1 and -2 for the left and right background.
        cosines: (S, C) of each snippet with that prototype.
    """

    rows: IntArray
    point_indices: IntArray
    embeddings: Tensor
    inverse_norms: Tensor
    background_prototypes: Tensor
    paths: IntArray
    cosines: Float32Array


@MODELS.register_module()
class OPAHead(Assigner):
    """Aligns each point's region with [background, the memory's sub-actions, background].

    The snippets that align with sub-actions become the point's pseudo label. An ``SPCHead`` must
    come before it.

    Args:
        num_classes: The number of action classes, C.
        in_channels: The width of each embedded stream.
        loss_opa: The config of the loss on the alignment costs; None omits it.
        phi: A path's cost. ``'paper'`` is the sum along a path from one background to the other.
            ``'mean'`` divides by the region's length, and lets the backgrounds take no snippet.
    """

    def __init__(
        self,
        num_classes: int,
        in_channels: list[int],
        loss_opa: dict[str, Any] | None = None,
        phi: str = 'mean',
    ) -> None:
        super().__init__(num_classes, in_channels)
        if phi not in ('paper', 'mean'):
            raise InputError(
                f"`phi` must be 'paper' or 'mean', not {phi!r}.", code='invalid_value', option='phi'
            )
        self.phi = phi
        self.loss_opa = MODELS.build(loss_opa) if loss_opa else None

    @override
    def assign(self, activations: Activations, targets: Targets) -> dict[str, Tensor] | None:
        if targets.prototypes is None:
            if self.progress.warmed_up and not targets.is_spc_warming_up:
                raise InputError(
                    'OPAHead aligns the prototypes of an SPCHead, and none comes before it.',
                    code='missing_component',
                    location='model.spc_head',
                )
            return None
        prototypes, class_offsets = targets.prototypes
        alignment = self._align_regions(activations, targets, prototypes, class_offsets)
        _assign_aligned_spans(targets, alignment, class_offsets)
        if self.loss_opa is None:
            return None
        costs = self._compute_costs(targets, alignment, prototypes)
        has_prototypes = np.diff(class_offsets) > 0
        loss = self.loss_opa(costs, has_prototypes, targets.points, activations.batch)
        return dict(loss_opa=loss)

    def _align_regions(
        self,
        activations: Activations,
        targets: Targets,
        prototypes: Tensor,
        class_offsets: IntArray,
    ) -> _Alignment:
        batch, spans = activations.batch, targets.regions.undetermined_spans
        rows, point_indices = expand_spans(spans)
        # From packed rows to rows of `embeddings`, in which the regions follow one another.
        offsets = np.cumsum(spans[:, 1] - spans[:, 0]) - spans[:, 1]
        index = batch.tensor(rows)
        embeddings = activations.embedding.index_select(0, index)
        inverse_norms = activations.inverse_norms[index]
        left_indices = targets.regions.left_background_indices[point_indices]

        with torch.no_grad():
            backgrounds = _compute_background_prototypes(activations, targets)
            background_products = [
                backgrounds.to(embeddings.dtype).index_select(0, side).mul_(embeddings).sum(1)
                for side in batch.tensor(np.stack([left_indices, left_indices + 1]))
            ]
            similarities, background_similarities = copy_to_host(
                (embeddings @ prototypes.T).float().mul_(inverse_norms),
                torch.stack(background_products, dim=1) * inverse_norms,
            )
            paths, cosines = align_regions(
                similarities,
                background_similarities,
                class_offsets,
                spans + offsets[:, None],
                targets.spans.clip(spans[:, :1], spans[:, 1:]) + offsets[:, None],
                targets.points.rows + offsets,
                self.phi == 'paper',
            )
        return _Alignment(
            rows, point_indices, embeddings, inverse_norms, backgrounds, paths, cosines
        )

    def _compute_costs(self, targets: Targets, alignment: _Alignment, prototypes: Tensor) -> Tensor:
        """Return the (N, C) cost of each class's path through each region, with gradient."""
        batch, regions, paths = targets.activations.batch, targets.regions, alignment.paths
        left_indices = regions.left_background_indices[alignment.point_indices]
        background_indices = len(prototypes) + left_indices[:, None] - 1 - paths
        cosines = _PrecomputedCosines.apply(
            alignment.embeddings,
            alignment.inverse_norms,
            torch.cat([prototypes, alignment.background_prototypes]),
            batch.tensor(np.where(paths >= 0, paths, background_indices)),
            batch.tensor(alignment.cosines),
        )
        sums = cosines.new_zeros(len(targets.points), self.num_classes)
        sums = sums.index_add(0, batch.tensor(alignment.point_indices), cosines)
        lengths = batch.tensor(np.diff(regions.undetermined_spans))
        return lengths - sums if self.phi == 'paper' else 1 - sums / lengths


def _compute_background_prototypes(activations: Activations, targets: Targets) -> Tensor:
    """Return the (G, D) unit mean of each background region; if it is empty, of its sample's."""
    batch, spans = activations.batch, targets.regions.background_spans
    rows, region_indices = expand_spans(spans)
    embeddings = activations.select_unit_embeddings(rows)
    sums = embeddings.new_zeros(len(spans), embeddings.shape[1])
    sums.index_add_(0, batch.tensor(region_indices), embeddings)
    sample_indices = batch.tensor(targets.regions.background_sample_indices)
    sample_sums = sums.new_zeros(len(batch), sums.shape[1]).index_add_(0, sample_indices, sums)
    is_empty = batch.tensor(spans[:, :1] == spans[:, 1:])
    return functional.normalize(torch.where(is_empty, sample_sums[sample_indices], sums), dim=1)


def _assign_aligned_spans(targets: Targets, alignment: _Alignment, class_offsets: IntArray) -> None:
    """Make the snippets on the sub-actions of each point's class its pseudo label."""
    labels = targets.points.labels[alignment.point_indices]
    path = alignment.paths[np.arange(len(labels)), labels]
    is_action = path >= 0
    point_indices, first_indices, lengths = np.unique(
        alignment.point_indices[is_action], return_index=True, return_counts=True
    )
    starts = alignment.rows[is_action][first_indices]
    targets.spans[point_indices] = np.stack([starts, starts + lengths], axis=1)
    targets.sub_actions = np.full(len(targets.activations.fused), -1)
    targets.sub_actions[alignment.rows] = np.where(is_action, path - class_offsets[labels], -1)


class _PrecomputedCosines(torch.autograd.Function):
    """Gives gradient to the (S, C) cosines of embeddings with indexed rows of a unit table.

    A snippet meets one prototype per class, so the backward pass sums C rows for it, where the
    backward pass of the full product would go through all of them.
    """

    @staticmethod
    def forward(
        context: Any,
        embeddings: Tensor,
        inverse_norms: Tensor,
        table: Tensor,
        indices: Tensor,
        cosines: Tensor,
    ) -> Tensor:
        context.save_for_backward(embeddings, inverse_norms, table, indices, cosines)
        return cosines.clone()

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        embeddings, inverse_norms, table, indices, cosines = context.saved_tensors
        weights = gradients[0] * inverse_norms
        gradient = functional.embedding_bag(indices, table, mode='sum', per_sample_weights=weights)
        # Scaling an embedding changes none of its cosines, so the radial part is removed.
        radial = (weights * cosines).sum(1, keepdim=True) * inverse_norms
        gradient = gradient.to(embeddings.dtype).addcmul_(embeddings, -radial.to(embeddings.dtype))
        return gradient, None, None, None, None

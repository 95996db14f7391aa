"""The first stage of HR-Pro: snippet scores from a memory of class prototypes."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import torch
from mmaction.registry import MODELS
from mmengine import dist
from torch import Tensor
from torch.nn import functional
from typing_extensions import override

from mmspl.ops.regions import grow_action_seeds
from mmspl.structures.array_types import IntArray
from mmspl.structures.packing import PackedBatch, expand_spans

from ..activations import Activations, to_host
from ..necks.identity_embedding import validate_feature_width
from ..sample_cache import SampleCache
from ..targets import Targets
from .memory_attention import MemoryAttentionEncoder
from .tcas_head import TCASHead

if TYPE_CHECKING:
    from mmspl.datasets import PointDataset


class _SeedGroups(NamedTuple):
    """The S rows of action seeds, in G groups: one for each class that has a point in a sample."""

    rows: IntArray
    group_indices: IntArray
    sample_indices: IntArray
    labels: IntArray


@MODELS.register_module()
class ReliabilityAwareHead(TCASHead):
    """HR-Pro's first stage. It trains during the warm-up, and is frozen afterwards.

    Each class's prototype is a moving average of the embeddings around its points. The snippets
    attend to the prototypes, and a contrastive loss attracts them to their own class's.

    Args:
        num_classes: The number of action classes, C.
        in_channels: The width of the features. The neck must be an ``IdentityEmbedding``.
        encoder: The arguments of ``MemoryAttentionEncoder``.
        momentum: The weight of each sample in a prototype's moving average.
        temperature: Of the contrastive loss.
        contrast_weight: The factor on that loss.
        action_threshold: A point's seed grows while the background score is at most this.
        interleave_memory: Build the C memory tokens as the official code does, which reshapes the
            (C, D) prototypes to (D, C) where the paper transposes them.
        **options: The arguments of ``TCASHead``.
    """

    prototypes: Tensor

    def __init__(
        self,
        num_classes: int,
        in_channels: list[int],
        encoder: dict[str, Any] | None = None,
        momentum: float = 0.001,
        temperature: float = 0.1,
        contrast_weight: float = 1.0,
        action_threshold: float = 0.1,
        interleave_memory: bool = True,
        **options: Any,
    ) -> None:
        encoder_module = MemoryAttentionEncoder(sum(in_channels), **(encoder or {}))
        super().__init__(num_classes, [encoder_module.channels], **options)
        self.encoder = encoder_module
        self.feature_width = sum(in_channels)
        self.gap, self.reach = max(self.gap, 1), self.reach + 1
        self.momentum = momentum
        self.temperature = temperature
        self.contrast_weight = contrast_weight
        self.action_threshold = action_threshold
        self.interleave_memory = interleave_memory
        self.register_buffer('prototypes', torch.zeros(num_classes, encoder_module.channels))
        self._frozen_embeddings: SampleCache[Tensor] = SampleCache()

    @override
    def prepare(self, dataset: 'PointDataset', read: Callable[[int], Tensor]) -> None:
        """Set each prototype that no checkpoint has set to the mean embedding of its points."""
        validate_feature_width(self.feature_width, self.input_widths)
        self._frozen_embeddings.clear_values()
        is_missing = ~self.prototypes.any(1, keepdim=True)
        if not is_missing.any():
            return
        sums, counts = torch.zeros_like(self.prototypes), np.zeros((self.num_classes, 1))
        for index in range(len(dataset)):
            points = dataset.get_data_info(index)['point_annotations']
            batch = PackedBatch.from_sequences([read(index)], self.gap, sums.device)
            embeddings = self._embed_features(batch.features, batch)[batch.tensor(points.snippets)]
            sums.index_add_(0, batch.tensor(points.labels), embeddings)
            np.add.at(counts, points.labels, 1)
        means = sums / sums.new_tensor(counts).clamp(min=1)
        self.prototypes.copy_(torch.where(is_missing, means, self.prototypes))

    @override
    def forward(self, features: Tensor, streams: list[Tensor], batch: PackedBatch) -> Activations:
        rows = torch.cat(streams, dim=1)
        if not (self.training and self.progress.warmed_up):
            self._frozen_embeddings.clear_values()
            return super().forward(features, [self._embed_features(rows, batch)], batch)
        self.eval()
        with torch.no_grad():
            activations = super().forward(features, [self._embed_frozen(rows, batch)], batch)
        self.train()
        return activations

    @override
    def loss(self, activations: Activations, targets: Targets) -> dict[str, Tensor]:
        if self.progress.warmed_up:
            return {}
        seeds = self._find_seed_groups(activations, targets)
        contrast_loss = self._compute_contrast_loss(activations, targets, seeds)
        if self.training:
            self._update_prototypes(activations, seeds)
        losses = super().loss(activations, targets)
        return dict(losses, loss_contrast=self.contrast_weight * contrast_loss)

    @override
    def class_axes(self) -> dict[str, tuple[int, int]]:
        return dict(super().class_axes(), prototypes=(0, 0))

    def _embed_features(self, features: Tensor, batch: PackedBatch) -> Tensor:
        memory = self.prototypes
        if self.interleave_memory:
            memory = memory.view(-1, self.num_classes).T
        return self.encoder(features, memory, batch)

    def _embed_frozen(self, features: Tensor, batch: PackedBatch) -> Tensor:
        """Return the embedding from a cache, whose key is a sample's length and column sums."""
        samples = [features[start:end] for start, end in batch.bounds]
        column_sums = to_host(torch.stack([rows.sum(0, dtype=torch.float32) for rows in samples]))
        embeddings = [
            self._frozen_embeddings.get_or_compute(
                (len(rows), sums.tobytes()), partial(self._embed_sample, rows)
            )
            for rows, sums in zip(samples, column_sums, strict=True)
        ]
        packed = embeddings[0].new_zeros(len(features), self.encoder.channels)
        return packed.index_copy_(0, batch.tensor(batch.item_rows), torch.cat(embeddings))

    def _embed_sample(self, features: Tensor) -> Tensor:
        batch = PackedBatch.from_sequences([features], self.gap, features.device)
        return self._embed_features(batch.features, batch)[: len(features)].clone()

    def _find_seed_groups(self, activations: Activations, targets: Targets) -> _SeedGroups:
        points, background_scores = targets.points, activations.host_fused[:, -1]
        spans = grow_action_seeds(
            background_scores, points.rows, targets.regions, self.action_threshold
        )
        keys = points.items * self.num_classes + points.labels
        group_keys, group_indices = np.unique(keys, return_inverse=True)
        rows, point_indices = expand_spans(spans)
        return _SeedGroups(
            rows, group_indices[point_indices], *np.divmod(group_keys, self.num_classes)
        )

    def _compute_contrast_loss(
        self, activations: Activations, targets: Targets, seeds: _SeedGroups
    ) -> Tensor:
        """Contrast each group's own prototype with the other ones, and with the background."""
        batch = activations.batch
        embeddings = activations.embedding.float()
        with torch.autocast(embeddings.device.type, enabled=False):
            products = embeddings @ functional.normalize(self.prototypes, dim=1).T
        cosines = products / embeddings.norm(dim=1, keepdim=True).clamp(min=1e-12)
        similarities = (cosines / self.temperature).exp()

        # As in the official code, a sample's last snippet is in no group.
        last_rows = batch.bounds[:, 1] - 1
        rows = np.setdiff1d(expand_spans(targets.regions.background_spans)[0], last_rows)
        background_means = _average_groups(
            similarities, rows, batch.row_items[rows], len(batch), batch
        )
        is_used = ~np.isin(seeds.rows, last_rows)
        seed_means = _average_groups(
            similarities,
            seeds.rows[is_used],
            seeds.group_indices[is_used],
            len(seeds.labels),
            batch,
        )
        groups = np.unique(seeds.group_indices[is_used])
        labels, sample_indices = batch.tensor(seeds.labels[groups]), seeds.sample_indices[groups]
        seed_means = seed_means[batch.tensor(groups)]
        positives = seed_means.gather(1, labels[:, None])[:, 0]
        backgrounds = background_means[batch.tensor(sample_indices), labels]
        losses = (seed_means.sum(1) / positives).log() + (backgrounds / positives).log1p()
        class_counts = batch.tensor(np.bincount(seeds.sample_indices)[sample_indices])
        return (losses / class_counts).sum() / (2 * len(batch))

    @torch.no_grad()
    def _update_prototypes(self, activations: Activations, seeds: _SeedGroups) -> None:
        batch = activations.batch
        means = _average_groups(
            activations.embedding.float(), seeds.rows, seeds.group_indices, len(seeds.labels), batch
        )
        # The last column counts the samples.
        sums = means.new_zeros(self.num_classes, means.shape[1] + 1)
        sums.index_add_(0, batch.tensor(seeds.labels), functional.pad(means, (0, 1), value=1))
        dist.all_reduce(sums)
        counts = sums[:, -1:]
        self.prototypes.lerp_(sums[:, :-1] / counts.clamp(min=1), 1 - (1 - self.momentum) ** counts)


def _average_groups(
    values: Tensor, rows: IntArray, group_indices: IntArray, group_count: int, batch: PackedBatch
) -> Tensor:
    """Return the (group_count, D) mean of the (R, D) values in each group's rows; 0 if empty."""
    sums = values.new_zeros(group_count, values.shape[1])
    sums = sums.index_add(
        0, batch.tensor(group_indices), values.index_select(0, batch.tensor(rows))
    )
    counts = np.bincount(group_indices, minlength=group_count).clip(min=1)
    return sums / batch.tensor(counts, values.dtype)[:, None]

"""The second stage of HR-Pro: rescoring proposals and regressing their boundaries."""

from functools import partial
from hashlib import sha1
from typing import Any, NamedTuple, cast

import numpy as np
import torch
from mmaction.registry import MODELS
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence
from typing_extensions import override

from mmspl.ops.overlap import compute_tious
from mmspl.structures.array_types import Float32Array, FloatArray, IntArray
from mmspl.structures.packing import PackedBatch

from ...activations import Activations, to_host
from ...heads.base import LocalizerHead
from ...layers import ByteDropout
from ...necks.identity_embedding import validate_feature_width
from ...sample_cache import SampleCache
from ...targets import Targets
from ..proposal_pooling import PooledProposals, concatenate_proposals, pool_proposals
from .threshold_decoder import ThresholdDecoder
from .types import DecoderInputs, Detections


class TrainingProposals(NamedTuple):
    """One sample's K proposals and their targets, which are constant once stage 1 is frozen.

    Attributes:
        proposals: The proposals and their features.
        reliable_spans: (N, 2) the reliable proposal of each point; NaN if it has none.
        target_spans: (M, 2) those that exist, and an empty span so that M is at least 1.
        tious: (K,) each proposal's highest tIoU with a target.
    """

    proposals: PooledProposals
    reliable_spans: FloatArray
    target_spans: Tensor
    tious: Float32Array

    @classmethod
    def from_spans(
        cls, features: Tensor, spans: FloatArray, reliable_spans: FloatArray
    ) -> 'TrainingProposals':
        """Pool the proposals, and match them with the reliable ones of any class.

        Args:
            features: (T, D) the sample's features.
            spans: (K, 2) its proposals.
            reliable_spans: (N, 2) as the attribute.
        """
        existing_spans = reliable_spans[~np.isnan(reliable_spans[:, 0])]
        target_spans = torch.from_numpy(np.vstack([existing_spans, [0, 0]])).float()
        tious = compute_tious(torch.from_numpy(spans).float()[:, None], target_spans).amax(1)
        proposals = pool_proposals(features, spans)
        return cls(proposals, reliable_spans, target_spans.to(features.device), tious.numpy())

    @property
    def nbytes(self) -> int:
        """The approximate size in memory."""
        return self.proposals.features.nbytes + 2 * self.proposals.spans.nbytes


@MODELS.register_module()
class ProposalRefinementDecoder(LocalizerHead):
    """HR-Pro's second stage. It trains after the warm-up, on the input features.

    A ``ThresholdDecoder`` makes proposals. This decoder adds a predicted completeness to each
    score, and a copy of each proposal with regressed boundaries, before that decoder's NMS. Its
    targets are the reliable proposals: the best one around each point.

    Args:
        num_classes: The number of action classes, C.
        in_channels: The width of the features. The neck must be an ``IdentityEmbedding``.
        proposals: The arguments of the ``ThresholdDecoder``.
        channels: The hidden width; by default that of the features.
        dropout: The dropout rate in the completeness branch.
        min_tiou: A proposal is positive from this tIoU with a reliable proposal.
        negative_ratio: The number of random background proposals for each proposal.
        max_proposals: A sample with more proposals trains on a random subset of this size.
    """

    def __init__(
        self,
        num_classes: int,
        in_channels: list[int],
        proposals: dict[str, Any] | None = None,
        channels: int | None = None,
        dropout: float = 0.7,
        min_tiou: float = 0.3,
        negative_ratio: float = 0.5,
        max_proposals: int = 1000,
    ) -> None:
        super().__init__(num_classes, in_channels)
        self.proposal_decoder = ThresholdDecoder(**(proposals or {}))
        self.min_tiou = min_tiou
        self.negative_ratio = negative_ratio
        self.max_proposals = max_proposals
        width = sum(in_channels)
        channels = channels or width
        self.fusion = nn.Sequential(nn.Linear(3 * width, channels), nn.ReLU(), ByteDropout(dropout))
        self.completeness = _build_regressor(channels, channels // 2)
        self.start_offset = _build_regressor(width, channels // 2)
        self.end_offset = _build_regressor(width, channels // 2)
        self._proposal_cache: SampleCache[TrainingProposals] = SampleCache()

    @override
    def predict(self, activations: Activations) -> dict[str, Tensor]:
        validate_feature_width(sum(self.in_channels), self.input_widths)
        return dict(features=activations.features)

    def forward(self, inputs: DecoderInputs) -> Detections:
        """Return the detections in one video's ``scores``, ``fused`` and ``features``."""
        spans, labels, scores = self.proposal_decoder.find_candidates(inputs)
        features = torch.from_numpy(inputs['features']).to(next(self.parameters()))
        proposals = pool_proposals(features, spans)
        completeness = to_host(self.predict_completeness(proposals))
        refined_spans = to_host(self.regress_spans(proposals))
        is_valid = refined_spans[:, 1] > refined_spans[:, 0]
        refined_spans = refined_spans[is_valid]
        refined_proposals = pool_proposals(features, refined_spans)
        refined_completeness = to_host(self.predict_completeness(refined_proposals))
        candidates = Detections(
            np.vstack([spans, refined_spans]),
            np.append(labels, labels[is_valid]),
            np.append(scores + completeness, scores[is_valid] + refined_completeness),
        )
        return self.proposal_decoder.suppression(candidates, inputs)

    def predict_completeness(self, proposals: PooledProposals) -> Tensor:
        """Return the (K,) predicted tIoU of each proposal with its action."""
        linear, activation, dropout = cast(tuple[nn.Linear, nn.ReLU, ByteDropout], self.fusion)
        # The input (inner - left, inner, inner - right) is folded into the weight.
        left, inner, right = linear.weight.chunk(3, dim=1)
        weight = torch.cat([-left, left + inner + right, -right], dim=1)
        hidden = activation(functional.linear(proposals.features.flatten(1), weight, linear.bias))
        # Duplicates are restored before the dropout, so that each draws its own mask.
        hidden = dropout(proposals.restore_duplicates(hidden))
        return self.completeness(hidden)[:, 0].float().sigmoid()

    def regress_spans(self, proposals: PooledProposals) -> Tensor:
        """Return the (K, 2) proposals with regressed boundaries."""
        left, _, right = proposals.features.unbind(1)
        offsets = torch.cat([self.start_offset(left), self.end_offset(right)], dim=1).float()
        spans = torch.from_numpy(proposals.spans).float().to(offsets.device, non_blocking=True)
        return spans + proposals.restore_duplicates(offsets) * spans.diff()

    @override
    def loss(self, activations: Activations, targets: Targets) -> dict[str, Tensor]:
        if not self.progress.warmed_up:
            return {}
        validate_feature_width(sum(self.in_channels), self.input_widths)
        batch = activations.batch
        samples = [self._get_training_proposals(activations, targets, i) for i in range(len(batch))]
        reliable_spans = np.vstack([sample.reliable_spans for sample in samples])
        reliable_spans += batch.bounds[targets.points.items, :1]
        point_indices = np.flatnonzero(~np.isnan(reliable_spans[:, 0]))
        targets.set_fractional_spans(point_indices, reliable_spans[point_indices])
        return self.compute_losses(samples, batch)

    def compute_losses(
        self, samples: list[TrainingProposals], batch: PackedBatch
    ) -> dict[str, Tensor]:
        """Return the completeness and boundary losses, as the mean of each sample's mean.

        Args:
            samples: The proposals and targets of each sample.
            batch: The packing of those samples.
        """
        subsets = [self._draw_subset(sample.tious) for sample in samples]
        pairs = list(zip(samples, subsets, strict=True))
        proposals = concatenate_proposals([x.proposals.select_subset(i) for x, i in pairs])
        tious = np.concatenate([sample.tious[indices] for sample, indices in pairs])
        sample_indices = np.repeat(np.arange(len(samples)), list(map(len, subsets)))
        errors = self.predict_completeness(proposals) - batch.tensor(tious)
        completeness_losses = batch.item_means(errors.square() / 2, sample_indices)

        positives = np.flatnonzero(tious >= self.min_tiou)
        refined_spans = self.regress_spans(proposals.select_subset(positives))
        target_spans = pad_sequence([sample.target_spans for sample in samples], batch_first=True)
        target_spans = target_spans.index_select(0, batch.tensor(sample_indices[positives]))
        # Only the best match has a gradient, so the backward pass skips the other pairs.
        matches = compute_tious(refined_spans.detach()[:, None], target_spans).argmax(1)
        target_spans = target_spans.take_along_dim(matches[:, None, None], dim=1)[:, 0]
        errors = compute_tious(refined_spans, target_spans) - 1
        boundary_losses = batch.item_means(errors.square() / 2, sample_indices[positives])
        return dict(
            loss_completeness=completeness_losses.mean(), loss_boundary=boundary_losses.mean()
        )

    def _draw_subset(self, tious: Float32Array) -> IntArray:
        """Return the indices of the positives, and of about as many negatives."""
        indices = torch.randperm(len(tious)).numpy()[: self.max_proposals]
        is_positive = tious[indices] >= self.min_tiou
        negative_rate = is_positive.sum() / max(1, (~is_positive).sum())
        return indices[is_positive | (torch.rand(len(indices)).numpy() > 1 - negative_rate)]

    def _get_training_proposals(
        self, activations: Activations, targets: Targets, index: int
    ) -> TrainingProposals:
        compute = partial(self._compute_training_proposals, activations, targets, index)
        if not self.training:
            return compute()
        sample, (start, end) = targets.points.samples[index], activations.batch.bounds[index]
        # The digest changes if a transform changes the features, or stage 1 is not frozen.
        digest = sha1(activations.host_scores[start:end].data).digest()
        return self._proposal_cache.get_or_compute((sample.get('sample_index'), digest), compute)

    def _compute_training_proposals(
        self, activations: Activations, targets: Targets, index: int
    ) -> TrainingProposals:
        points, regions = targets.points, targets.regions
        start, end = activations.batch.bounds[index]
        candidates = self.proposal_decoder.find_candidates(
            dict(scores=activations.host_scores[start:end], fused=activations.host_fused[start:end])
        )
        is_in_sample = points.items == index
        reliable_spans = find_reliable_proposals(
            candidates, points.rows[is_in_sample] - start + 0.5, points.labels[is_in_sample]
        )
        segments = points.annotations.segments[is_in_sample] - start
        negative_spans = _draw_subspans(
            regions.background_spans[regions.background_sample_indices == index] - start,
            int(self.negative_ratio * len(candidates.spans)),
        )
        return TrainingProposals.from_spans(
            activations.features[start:end].detach().float(),
            np.vstack([candidates.spans, negative_spans]),
            np.where(np.isnan(segments), reliable_spans, segments),
        )


def find_reliable_proposals(
    proposals: Detections, positions: FloatArray, labels: IntArray
) -> FloatArray:
    """Return the (N, 2) best proposal of each point's class that contains it; NaN if none does.

    A proposal that reaches neither neighboring point takes precedence.

    Args:
        proposals: One sample's proposals. Only those with a positive score are used.
        positions: (N,) the ascending position of each of its points.
        labels: (N,) their class indices.
    """
    starts, ends = proposals.spans.T
    neighbors = np.r_[-np.inf, positions, np.inf][:, None]
    is_match = (starts <= neighbors[1:-1]) & (neighbors[1:-1] <= ends)
    is_match &= (proposals.labels == labels[:, None]) & (proposals.scores > 0)
    is_isolated = is_match & (neighbors[:-2] < starts) & (ends < neighbors[2:])
    is_match = np.where(is_isolated.any(1, keepdims=True), is_isolated, is_match)
    scores = np.column_stack([np.zeros(len(labels)), is_match * proposals.scores])
    return np.vstack([[np.nan, np.nan], proposals.spans])[scores.argmax(1)]


def _draw_subspans(spans: IntArray, count: int) -> FloatArray:
    """Return ``count`` random parts of the non-empty ``spans``, seeded by those spans."""
    spans = spans[spans[:, 1] > spans[:, 0]]
    if not len(spans):
        return np.empty((0, 2))
    rng = np.random.default_rng(spans.ravel())
    limits = rng.choice(spans, count)
    starts = rng.integers(limits[:, 0], limits[:, 1])
    return np.column_stack([starts, rng.integers(starts, limits[:, 1]) + 1]).astype(np.float64)


def _build_regressor(in_channels: int, channels: int) -> nn.Module:
    return nn.Sequential(nn.Linear(in_channels, channels), nn.ReLU(), nn.Linear(channels, 1))

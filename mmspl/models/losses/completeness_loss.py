"""LACP's completeness losses on pseudo labels."""

from typing import NamedTuple

import numpy as np
import torch
from mmaction.registry import MODELS
from torch import Tensor, nn
from torch.nn import functional

from mmspl.structures.array_types import BoolArray, IntArray

from ..activations import Activations
from ..targets import Targets
from .score_contrast_loss import compute_contrast_terms, compute_prefix_sums, find_class_gaps


class _Segments(NamedTuple):
    """The S action and background segments of each class that has a point in a sample."""

    spans: IntArray
    labels: IntArray
    sample_indices: IntArray
    is_action: BoolArray


@MODELS.register_module()
class CompletenessLoss(nn.Module):
    """LACP's score contrast and feature contrast, equal to those of its official code.

    The score contrast is ``ScoreContrastLoss`` with that code's rounding: the right margin is
    rounded down, and a sample's last snippet belongs to no segment. The feature contrast attracts
    the pseudo labels of a class in a sample to each other, and repels the gaps between them.

    Args:
        score_weight: The factor on the score contrast.
        feature_weight: The factor on the feature contrast.
        temperature: Of the softmax over a segment's similarities.
        part_count: A segment's feature is the mean of one random snippet from each of this many
            equal parts.
        last_class_only: Of a sample's classes with several pseudo labels, only the last has a
            feature contrast, as in the official code. False averages them, as in the paper.
    """

    def __init__(
        self,
        score_weight: float = 1.0,
        feature_weight: float = 1.0,
        temperature: float = 0.1,
        part_count: int = 3,
        last_class_only: bool = True,
    ) -> None:
        super().__init__()
        self.score_weight = score_weight
        self.feature_weight = feature_weight
        self.temperature = temperature
        self.part_count = part_count
        self.last_class_only = last_class_only

    def forward(self, activations: Activations, targets: Targets) -> Tensor:
        """Return the mean of the samples' losses.

        Args:
            activations: The network's outputs.
            targets: The pseudo labels.
        """
        segments = _find_segments(targets)
        score_loss = _compute_score_contrast(activations, segments, targets.margin)
        feature_loss = self._compute_feature_contrast(activations, segments)
        return self.score_weight * score_loss + self.feature_weight * feature_loss

    def _compute_feature_contrast(self, activations: Activations, segments: _Segments) -> Tensor:
        batch, class_count = activations.batch, activations.fused.shape[1]
        groups = segments.sample_indices * class_count + segments.labels
        action_counts = np.bincount(groups[segments.is_action], minlength=len(batch) * class_count)
        is_used = action_counts.reshape(len(batch), class_count) > 1
        if self.last_class_only:
            is_used &= is_used.cumsum(1) == is_used.sum(1, keepdims=True)
        indices = np.flatnonzero(is_used.ravel()[groups])
        groups, is_action = groups[indices], segments.is_action[indices]
        anchors = np.flatnonzero(is_action)

        features = self._sample_features(activations, segments.spans[indices])
        logits = (features[batch.tensor(anchors)] @ features.T).float() / self.temperature
        is_candidate = groups[anchors, None] == groups
        is_candidate[np.arange(len(anchors)), anchors] = False
        all_terms, action_terms = (
            logits.masked_fill(batch.tensor(~mask), -torch.inf).logsumexp(1)
            for mask in (is_candidate, is_candidate & is_action)
        )
        anchor_groups = groups[anchors]
        weights = 1 / (action_counts[anchor_groups] * is_used.sum(1)[anchor_groups // class_count])
        return ((all_terms - action_terms) * batch.tensor(weights, logits.dtype)).sum() / len(batch)

    def _sample_features(self, activations: Activations, spans: IntArray) -> Tensor:
        """Return the (S, D) unit feature of each span."""
        offsets = np.diff(spans) * np.arange(self.part_count + 1) // self.part_count
        fractions = torch.rand(len(spans), self.part_count).double().numpy()
        rows = spans[:, :1] + offsets[:, :-1] + (fractions * np.diff(offsets)).astype(np.int64)
        index = activations.batch.tensor(rows.ravel())
        embeddings = activations.embedding.index_select(0, index).float()
        return functional.normalize(embeddings.unflatten(0, rows.shape).mean(1), dim=1)


def _find_segments(targets: Targets) -> _Segments:
    batch, points = targets.activations.batch, targets.points
    # Points that share a pseudo label count once.
    actions = np.unique(np.column_stack([targets.spans, points.labels, points.items]), axis=0)
    table = np.vstack([actions, np.column_stack(find_class_gaps(targets.spans, points, batch))])
    is_action = np.arange(len(table)) < len(actions)
    bounds = batch.bounds[table[:, 3]]
    is_whole_sample = (table[:, :2] == bounds).all(1)
    table[:, 1] = np.minimum(table[:, 1], bounds[:, 1] - 1)
    is_valid = (table[:, 1] > table[:, 0]) & ~is_whole_sample
    table = table[is_valid]
    return _Segments(table[:, :2], table[:, 2], table[:, 3], is_action[is_valid])


def _compute_score_contrast(activations: Activations, segments: _Segments, margin: float) -> Tensor:
    terms = [
        compute_contrast_terms(
            prefix_sums,
            activations.batch,
            (segments.spans[mask], segments.labels[mask], segments.sample_indices[mask]),
            margin,
            floor_right_margin=True,
        )
        for prefix_sums, mask in zip(
            compute_prefix_sums(activations), (segments.is_action, ~segments.is_action), strict=True
        )
    ]
    return (terms[0] + terms[1]).square().mean().to(activations.fused.dtype)

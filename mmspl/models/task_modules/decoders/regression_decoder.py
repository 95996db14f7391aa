"""An anchor-free detector in the manner of ActionFormer."""

from typing import NamedTuple

import numpy as np
import torch
from mmaction.registry import MODELS
from torch import Tensor, nn
from torch.nn import functional
from typing_extensions import override

from mmspl.ops.intervals import count_coverage
from mmspl.ops.overlap import compute_tious
from mmspl.structures.array_types import FloatArray, IntArray

from ...activations import Activations, to_host
from ...heads.base import LocalizerHead
from ...layers import ByteDropout, TemporalConv
from ...losses.focal import compute_binary_focal_loss
from ...targets import Targets
from ..feature_pyramid import FeaturePyramid, PyramidLayout
from .suppression import Suppression
from .types import DecoderInputs, Detections

# A row is positive within this many strides of a segment's center, if the further boundary is
# within this range of strides. The first level has no lower limit, and the last no upper one.
_CENTER_RADIUS = 1.5
_MIN_OFFSET, _MAX_OFFSET = 2, 4
_FOCAL_ALPHA, _FOCAL_GAMMA = 0.25, 2.0
_INITIAL_LOGIT = -4.6  # A score of 0.01.
# NMS takes the best candidates: this many, or one for each snippet if that is more.
_MAX_CANDIDATES = 2000


class _Predictions(NamedTuple):
    """The (P, C) scores and (P, 2) offsets in snippets of the pyramid's rows."""

    scores: Tensor
    offsets: Tensor
    layout: PyramidLayout


@MODELS.register_module()
class RegressionDecoder(LocalizerHead):
    """Predicts class scores and both boundaries at each row of a pyramid over the embedding.

    It trains after the warm-up, on the last assigner's pseudo labels, with a focal loss and a
    distance-IoU loss. Late in training it also refines them: a pseudo label moves toward the
    predicted segment if the two already agree, and the prediction contains its point and no
    further one.

    Args:
        num_classes: The number of action classes, C.
        in_channels: The width of each embedded stream.
        level_count: The number of pyramid levels, with strides of 1, 2, 4 and so on.
        dropout: The dropout rate in the pyramid and before the output layers.
        loss_weight: The factor on both losses.
        refine_from: The fraction of the steps after which the refinement starts.
        refine_tiou: The minimum tIoU between a pseudo label and a prediction that moves it.
        refine_rate: The fraction of the distance that it moves; 0 disables the refinement.
        sigma: Soft NMS multiplies a score by ``exp(-tIoU^2 / sigma)``.
        min_score: Segments are dropped if their score is below this, before or after NMS.
    """

    def __init__(
        self,
        num_classes: int,
        in_channels: list[int],
        level_count: int = 6,
        dropout: float = 0.1,
        loss_weight: float = 1.0,
        refine_from: float = 0.5,
        refine_tiou: float = 0.6,
        refine_rate: float = 0.5,
        sigma: float = 0.5,
        min_score: float = 0.001,
    ) -> None:
        super().__init__(num_classes, in_channels)
        channels = sum(in_channels)
        self.pyramid = FeaturePyramid(channels, level_count, dropout)
        self.towers = TemporalConv(channels, 2 * channels)  # For the classifier and the regressor.
        self.dropout = ByteDropout(dropout)
        self.classifier = TemporalConv(channels, num_classes)
        self.regressor = TemporalConv(channels, 2)
        nn.init.constant_(self.classifier.bias, _INITIAL_LOGIT)
        self.loss_weight = loss_weight
        self.refine_from = refine_from
        self.refine_tiou = refine_tiou
        self.refine_rate = refine_rate
        self.suppression = Suppression(1.0, sigma, min_score)

    @override
    def predict(self, activations: Activations) -> dict[str, Tensor]:
        return dict(embedding=torch.cat(activations.streams, dim=1))

    def forward(self, inputs: DecoderInputs) -> Detections:
        """Return the detections in one video's (T, D) ``embedding``."""
        embedding = torch.from_numpy(inputs['embedding']).to(self.regressor.weight)
        length = len(embedding)
        predictions = self._predict_rows(embedding, np.array([[0, length]]))
        scores, layout = to_host(predictions.scores), predictions.layout
        min_score = max(self.suppression.min_score, inputs.get('min_score', 0))
        rows, labels = np.nonzero((scores >= min_score) & (layout.strides[:, None] > 0))
        best = np.argsort(-scores[rows, labels], kind='stable')[: max(_MAX_CANDIDATES, length)]
        rows, labels = rows[best], labels[best]
        spans = layout.positions[rows, None] + to_host(predictions.offsets)[rows]
        spans = spans.clip(0, length)
        is_valid = spans[:, 1] > spans[:, 0]
        rows, labels = rows[is_valid], labels[is_valid]
        candidates = Detections(spans[is_valid], labels, scores[rows, labels].astype(np.float64))
        return self.suppression(candidates, inputs)

    @override
    def loss(self, activations: Activations, targets: Targets) -> dict[str, Tensor]:
        if not self.progress.warmed_up:
            return {}
        batch, points = activations.batch, targets.points
        predictions = self._predict_rows(torch.cat(activations.streams, dim=1), batch.bounds)
        layout, spans = predictions.layout, targets.spans.astype(np.float64)
        rows, point_indices = _match_rows(layout, spans, points.items)
        offsets = predictions.offsets.index_select(0, batch.tensor(rows))
        positions = layout.positions[rows, None]
        if self.refine_rate and self.progress.step >= self.refine_from * self.progress.max_steps:
            spans = self._refine_spans(targets, positions + to_host(offsets), point_indices)

        labels = np.zeros(predictions.scores.shape, dtype=bool)
        labels[rows, points.labels[point_indices]] = True
        negative_weights = (1 - _FOCAL_ALPHA) * _compute_negative_weights(targets, layout)
        weights = np.where(labels, np.float32(_FOCAL_ALPHA), negative_weights[:, None])
        focal_losses = compute_binary_focal_loss(
            predictions.scores, batch.tensor(labels), _FOCAL_GAMMA
        )
        target_offsets = batch.tensor(spans[point_indices] - positions, torch.float32)
        scale = self.loss_weight / max(1, len(rows))
        return dict(
            loss_class=scale * (focal_losses * batch.tensor(weights)).sum(),
            loss_boundary=scale * _compute_distance_iou_losses(offsets, target_offsets).sum(),
        )

    @override
    def class_axes(self) -> dict[str, tuple[int, int]]:
        return dict.fromkeys(('classifier.weight', 'classifier.bias'), (0, 0))

    def _predict_rows(self, embedding: Tensor, bounds: IntArray) -> _Predictions:
        rows, layout = self.pyramid(embedding, bounds)
        strides = torch.from_numpy(layout.strides[:, None]).to(rows.device)
        hidden = self.dropout(self.towers(rows).relu()) * (strides > 0)
        class_rows, boundary_rows = hidden.chunk(2, dim=1)
        distances = functional.softplus(self.regressor(boundary_rows).float() + 1) * strides
        offsets = distances * distances.new_tensor([-1, 1])
        return _Predictions(self.classifier(class_rows).float().sigmoid(), offsets, layout)

    def _refine_spans(
        self, targets: Targets, row_spans: FloatArray, point_indices: IntArray
    ) -> FloatArray:
        """Move the pseudo labels toward their positive rows' mean prediction, and return them."""
        points, spans = targets.points, targets.spans.astype(np.float64)
        predicted = np.zeros_like(spans)
        np.add.at(predicted, point_indices, row_spans)
        predicted /= np.bincount(point_indices, minlength=len(points)).clip(min=1)[:, None]
        bounds = targets.activations.batch.bounds[points.items]
        predicted = predicted.clip(bounds[:, :1], bounds[:, 1:])

        centers = points.rows + 0.5
        (first, stop), (old_first, old_stop) = np.searchsorted(centers, [predicted.T, spans.T])
        is_moved = (predicted[:, 0] <= centers) & (centers < predicted[:, 1])
        is_moved &= (old_first <= first) & (stop <= old_stop) & ~points.annotations.is_segment
        tious = compute_tious(torch.from_numpy(predicted), torch.from_numpy(spans)).numpy()
        is_moved &= tious >= self.refine_tiou
        spans[is_moved] += self.refine_rate * (predicted - spans)[is_moved]
        targets.set_fractional_spans(np.flatnonzero(is_moved), spans[is_moved])
        return spans


def _match_rows(
    layout: PyramidLayout, spans: FloatArray, sample_indices: IntArray
) -> tuple[IntArray, IntArray]:
    """Return the positive rows, and the index of each one's span. The shortest spans win a row."""
    bounds = layout.bounds[:, sample_indices, :, None]  # (L, N, 2, 1)
    strides = 2.0 ** np.arange(len(bounds))[:, None, None]
    starts, ends = spans[:, :1], spans[:, 1:]
    centers = (starts + ends) / 2
    nearest = np.rint((centers - layout.positions[bounds[:, :, 0]]) / strides).astype(np.int64)
    rows = bounds[:, :, 0] + nearest + np.arange(-2, 3)  # (L, N, 5)
    is_match = (bounds[:, :, 0] <= rows) & (rows < bounds[:, :, 1])
    positions = layout.positions[rows.clip(0, len(layout.positions) - 1)]
    is_match &= (starts < positions) & (positions < ends)
    is_match &= np.abs(positions - centers) <= _CENTER_RADIUS * strides
    max_offsets = np.maximum(positions - starts, ends - positions) / strides
    is_match[1:] &= max_offsets[1:] >= _MIN_OFFSET
    is_match[:-1] &= max_offsets[:-1] <= _MAX_OFFSET

    matched_rows, span_indices = rows[is_match], np.nonzero(is_match)[1]
    lengths = (ends - starts)[span_indices, 0]
    min_lengths = np.full(len(layout.positions), np.inf)
    np.minimum.at(min_lengths, matched_rows, lengths)
    is_shortest = lengths == min_lengths[matched_rows]
    return matched_rows[is_shortest], span_indices[is_shortest]


def _compute_negative_weights(targets: Targets, layout: PyramidLayout) -> np.ndarray:
    """Return the (P,) weights of the rows as negatives: 0 in gaps and in mined instances."""
    row_count = len(targets.weights)
    is_mined = (targets.dense[:, -1] < 0.5) & (count_coverage(targets.spans, row_count) == 0)
    is_mined &= targets.activations.batch.row_items >= 0
    input_rows = layout.positions.astype(np.int64).clip(max=row_count - 1)
    return (targets.weights * ~is_mined)[input_rows] * (layout.strides > 0)


def _compute_distance_iou_losses(spans: Tensor, target_spans: Tensor) -> Tensor:
    """Return one minus each tIoU, plus the squared distance of the centers relative to the hull."""
    starts = torch.minimum(spans[:, 0], target_spans[:, 0])
    hulls = torch.maximum(spans[:, 1], target_spans[:, 1]) - starts
    distances = (spans - target_spans).mean(1) / hulls
    return 1 - compute_tious(spans, target_spans) + distances.square()

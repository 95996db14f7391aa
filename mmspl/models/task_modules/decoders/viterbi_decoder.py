"""Viterbi decoding, which reports each action instance once."""

from typing import Any

import numpy as np
from mmaction.registry import MODELS

from mmspl.ops.matching import find_closest_segments
from mmspl.ops.runs import score_runs, upsample_curve
from mmspl.ops.viterbi import decode_viterbi
from mmspl.structures.array_types import Float32Array, FloatArray, IntArray

from ...class_priors import ClassPriors
from .types import DecoderInputs, Detections

# Primary detections score at least this, and secondary ones less.
MIN_PRIMARY_SCORE = 0.5
_UPSAMPLING = 4
# Added to each probability, so that no single snippet can veto a segment.
_PROBABILITY_FLOOR = 0.01
# The outer margin of the contrast that ranks the primary detections.
_CONTRAST_MARGIN = 0.5
_FORBIDDEN_GAIN = -1e6
# A secondary score is multiplied by exp(-tIoU^2 / this), with the closest primary of its class.
_SUPPRESSION_SIGMA = 0.3
# A secondary detection is a duplicate from this tIoU, and is not suppressed below the next.
_DUPLICATE_TIOU = 0.95
_MIN_SUPPRESSION_TIOU = 0.05


@MODELS.register_module()
class ViterbiDecoder:
    """Finds the most probable segmentation of each exclusive group of classes.

    Its segments are the primary detections, which score 0.5 or more and are ``predict``'s default
    output. A second decoder adds overlapping secondary detections below 0.5, which raise mAP.

    Args:
        segment_penalty: Each segment of class ``c`` costs
            ``segment_penalty * sqrt(median_length[c])`` nats, with lengths in snippets, times
            the class's calibrated ``penalty_scales[c]``.
        secondary_type: The registered name of the second decoder; None omits it.
        **secondary_options: Its arguments, such as ``ThresholdDecoder``'s ``sigma``.
    """

    default_min_score = MIN_PRIMARY_SCORE

    def __init__(
        self,
        segment_penalty: float = 0.5,
        secondary_type: str | None = 'ThresholdDecoder',
        **secondary_options: Any,
    ) -> None:
        self.segment_penalty = segment_penalty
        self.secondary_decoder = None
        if secondary_type is not None:
            self.secondary_decoder = MODELS.build(dict(type=secondary_type, **secondary_options))

    def __call__(self, inputs: DecoderInputs) -> Detections:
        """Return one video's primary detections, followed by its secondary ones."""
        primary = self.decode_primary(inputs['fused'], inputs['class_priors'])
        if self.secondary_decoder is None or inputs.get('min_score', 0) >= MIN_PRIMARY_SCORE:
            return primary
        return _append_secondary(primary, Detections(*self.secondary_decoder(inputs)))

    def compute_penalties(self, priors: ClassPriors) -> FloatArray:
        """Return the (C,) cost of one segment of each class, in nats."""
        return self.segment_penalty * np.sqrt(priors.median_lengths) * priors.penalty_scales

    def decode_primary(self, scores: Float32Array, priors: ClassPriors) -> Detections:
        """Return one video's primary detections.

        Args:
            scores: (T, C + 1) class scores, background last.
            priors: The model's class priors.
        """
        classes = np.flatnonzero(scores[:, :-1].max(0) > 2 * _PROBABILITY_FLOOR)
        curves = np.empty((len(scores) * _UPSAMPLING, len(classes)), dtype=np.float32)
        for column, label in enumerate(classes):
            curves[:, column] = upsample_curve(scores[:, label].clip(max=1), _UPSAMPLING)
        runs = self._decode_groups(curves, classes, priors)
        contrasts = score_runs(curves, runs, _CONTRAST_MARGIN).clip(0, 1)
        confidences = MIN_PRIMARY_SCORE + (1 - MIN_PRIMARY_SCORE) * contrasts
        return Detections(runs[:, :2] / _UPSAMPLING, classes[runs[:, 2]], confidences)

    def _decode_groups(
        self, curves: Float32Array, classes: IntArray, priors: ClassPriors
    ) -> IntArray:
        """Return the (K, 3) start, end and column of the segments in the ``classes``' curves.

        Groups are decoded in order. An earlier segment excludes the classes it cannot occur with.
        """
        groups = priors.exclusive_groups[classes]
        runs = np.empty((0, 3), dtype=np.int64)
        for group in np.unique(groups):
            columns = np.flatnonzero(groups == group)
            offsets = priors.logit_offsets[classes[columns]].astype(np.float32)
            gains = (compute_log_odds(curves[:, columns]) + offsets) / _UPSAMPLING
            for start, end, column in runs:
                is_excluded = ~priors.cooccurrence[classes[column], classes[columns]]
                gains[start:end, is_excluded] = _FORBIDDEN_GAIN
            group_runs = decode_viterbi(gains, self.compute_penalties(priors)[classes[columns]])
            group_runs[:, 2] = columns[group_runs[:, 2]]
            runs = np.vstack([runs, group_runs])
        return runs


def compute_log_odds(scores: Float32Array) -> Float32Array:
    """Return the log-odds against background of (T, G) scores of mutually exclusive classes."""
    background = (1 - scores.sum(1, keepdims=True)).clip(min=0)
    return np.log((scores + _PROBABILITY_FLOOR) / (background + _PROBABILITY_FLOOR))


def _append_secondary(primary: Detections, secondary: Detections) -> Detections:
    """Return the primary detections, then the secondary ones that do not duplicate them."""
    _, tious = find_closest_segments(
        secondary.labels, secondary.spans, primary.labels, primary.spans, _MIN_SUPPRESSION_TIOU
    )
    scores = MIN_PRIMARY_SCORE * secondary.scores.clip(0, 0.99)
    scores = scores * np.exp(-(tious**2) / _SUPPRESSION_SIGMA)
    is_distinct = (scores > 0) & (tious < _DUPLICATE_TIOU)
    return Detections(
        np.vstack([primary.spans, secondary.spans[is_distinct]]),
        np.concatenate([primary.labels, secondary.labels[is_distinct]]),
        np.concatenate([primary.scores, scores[is_distinct]]),
    )

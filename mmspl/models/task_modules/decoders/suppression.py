"""The non-maximum suppression (NMS) that the decoders share."""

from dataclasses import dataclass

import numpy as np

from mmspl.ops.nms import soft_nms

from .types import DecoderInputs, Detections


@dataclass(frozen=True)
class Suppression:
    """Hard and soft NMS within each class.

    Attributes:
        max_tiou: Hard NMS removes a segment whose tIoU with a better one exceeds it.
        sigma: Soft NMS multiplies a score by ``exp(-tIoU^2 / sigma)``; 0 disables it.
        min_score: Segments whose score falls below it are dropped.
        extra_seconds: Added to each length in the tIoU.
    """

    max_tiou: float
    sigma: float
    min_score: float
    extra_seconds: float = 0.0

    def __call__(self, candidates: Detections, inputs: DecoderInputs) -> Detections:
        """Return the candidates that remain in the video of ``inputs``, with their new scores."""
        extra_length = self.extra_seconds / inputs['time_base'].stride if self.extra_seconds else 0
        spans = candidates.spans + np.array([0.0, extra_length])
        settings = float(self.max_tiou), float(self.sigma), float(self.min_score)
        index_parts, score_parts = [np.empty(0, dtype=np.int64)], [np.empty(0)]
        for label in np.unique(candidates.labels):
            indices = np.flatnonzero(candidates.labels == label)
            selected, scores = soft_nms(spans[indices], candidates.scores[indices], *settings)
            index_parts.append(indices[selected])
            score_parts.append(scores)
        indices = np.concatenate(index_parts)
        return Detections(
            candidates.spans[indices], candidates.labels[indices], np.concatenate(score_parts)
        )

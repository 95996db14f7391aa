"""Decoding by thresholds and non-maximum suppression."""

from collections.abc import Callable, Sequence

import numpy as np
from mmaction.registry import MODELS

from mmspl.errors import InputError
from mmspl.ops.runs import find_runs_above_thresholds, upsample_curve, upsample_curve_from_starts
from mmspl.structures.array_types import Float32Array, FloatArray, IntArray

from .suppression import Suppression
from .types import DecoderInputs, Detections

_UPSAMPLERS: dict[str, Callable[[Float32Array, int], Float32Array]] = dict(
    center=upsample_curve, start=upsample_curve_from_starts
)


@MODELS.register_module()
class ThresholdDecoder:
    """Takes the runs above several thresholds, scores them by outer-inner contrast, applies NMS.

    Args:
        action_thresholds: Thresholds on each class's fused score.
        foreground_thresholds: Thresholds on one minus the background score.
        class_threshold: Decode the classes whose video-level score reaches it, and at least the
            best one. None decodes all, so that a detection does not depend on its video's length.
        divisor: A video-level score is the mean of the top ``max(1, T // divisor)`` scores.
        video_weight: The factor on the video-level score that is added to a segment's score.
        upsampling: Interpolated steps per snippet.
        margin: Width of each outer side, as a fraction of a segment's length.
        zero_below: Zero the scores below an action threshold before computing the contrast.
        max_tiou: Hard NMS removes a segment whose tIoU with a better one exceeds it.
        sigma: Soft NMS multiplies a score by ``exp(-tIoU^2 / sigma)``; 0 disables it.
        min_score: NMS drops the segments whose score falls below it.
        score_position: Where in its snippet a score lies: ``'center'``, or ``'start'`` as in LACP
            and HR-Pro, which moves the detections almost half a snippet earlier.
        nms_extra_seconds: Added to each length in the tIoU of NMS. LACP and HR-Pro add 1.
        floor_right_margin: Round the right margin down, as LACP and HR-Pro do.
    """

    def __init__(
        self,
        action_thresholds: Sequence[float] = (
            *(0.02, 0.05, 0.1, 0.15, 0.2),
            *(0.3, 0.4, 0.5, 0.6, 0.7, 0.85),
        ),
        foreground_thresholds: Sequence[float] = (),
        class_threshold: float | None = None,
        divisor: int = 8,
        video_weight: float = 0.0,
        upsampling: int = 4,
        margin: float = 0.25,
        zero_below: bool = False,
        max_tiou: float = 1.0,
        sigma: float = 0.3,
        min_score: float = 0.001,
        score_position: str = 'center',
        nms_extra_seconds: float = 0.0,
        floor_right_margin: bool = False,
    ) -> None:
        if score_position not in _UPSAMPLERS:
            raise InputError(
                f"`score_position` must be 'center' or 'start', not {score_position!r}.",
                code='invalid_value',
                option='score_position',
            )
        self.action_thresholds = np.array(action_thresholds, dtype=np.float64)
        self.foreground_thresholds = np.array(foreground_thresholds, dtype=np.float64)
        self.class_threshold = class_threshold
        self.divisor = divisor
        self.video_weight = video_weight
        self.upsampling = upsampling
        self.margin = float(margin)
        self.zero_below = zero_below
        self.score_position = score_position
        self.floor_right_margin = floor_right_margin
        self.suppression = Suppression(max_tiou, sigma, min_score, nms_extra_seconds)

    def __call__(self, inputs: DecoderInputs) -> Detections:
        """Return the detections in one video's (T, C + 1) ``scores`` and ``fused``."""
        return self.suppression(self.find_candidates(inputs), inputs)

    def find_candidates(self, inputs: DecoderInputs) -> Detections:
        """Return one video's detections before NMS. Several thresholds may give the same span."""
        fused, upsample = inputs['fused'], _UPSAMPLERS[self.score_position]
        labels, score_offsets = self._select_classes(inputs['scores'][:, :-1])
        foreground = upsample(1 - fused[:, -1], self.upsampling)
        tables = [np.empty((0, 4))]
        for label in labels:
            runs = self._find_runs(upsample(fused[:, label].copy(), self.upsampling), foreground)
            spans, scores = runs[:, :2] / self.upsampling, runs[:, 2] + score_offsets[label]
            tables.append(np.column_stack([spans, np.full(len(spans), label), scores]))
        table = np.concatenate(tables)
        return Detections(table[:, :2], table[:, 2].astype(np.int64), table[:, 3])

    def _find_runs(self, curve: Float32Array, foreground: Float32Array) -> FloatArray:
        """Return the (K, 3) start, end and contrast of one class's candidates, upsampled."""
        action_runs = find_runs_above_thresholds(
            curve,
            self.action_thresholds,
            curve,
            self.margin,
            self.zero_below,
            self.floor_right_margin,
        )
        foreground_runs = find_runs_above_thresholds(
            foreground,
            self.foreground_thresholds,
            curve,
            self.margin,
            False,
            self.floor_right_margin,
        )
        return np.concatenate([action_runs, foreground_runs])

    def _select_classes(self, scores: Float32Array) -> tuple[IntArray, Float32Array]:
        """Return the classes to decode, and the (C,) offsets to add to their segments' scores."""
        video_scores = np.zeros(scores.shape[1], dtype=np.float32)
        if self.class_threshold is not None or self.video_weight:
            top_count = max(1, len(scores) // self.divisor)
            video_scores = np.partition(scores, -top_count, axis=0)[-top_count:].mean(axis=0)
        if self.class_threshold is not None:
            is_selected = video_scores >= min(self.class_threshold, video_scores.max())
        elif len(self.foreground_thresholds):
            is_selected = np.ones(scores.shape[1], dtype=bool)
        else:
            is_selected = scores.max(axis=0) > self.action_thresholds.min(initial=1)
        return np.flatnonzero(is_selected), self.video_weight * video_scores

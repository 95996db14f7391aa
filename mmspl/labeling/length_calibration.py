"""Calibration of the pseudo labels' lengths, by an offset on each class's evidence.

A point is a uniform draw from its instance. Any held-out score therefore has the same expected
value at the point as averaged over the instance. If it is higher at the points than over their
pseudo labels, these include background; if it is lower, they omit the low-scoring parts.
"""

import numpy as np
from scipy.special import logit

from mmspl.ops.pooling import sum_over_spans
from mmspl.structures.array_types import BoolArray, Float32Array, FloatArray

from .config import LabelerConfig
from .shard_points import ShardPoints

_MIN_CONTRAST = 0.1  # In standard deviations of a score.
_CLASS_EXCESS_STD = 0.03  # The prior std of a class's relative excess around that of all classes.
_MAX_OFFSET_STEP = 0.15  # In nats per snippet.
_SATURATING_PRIOR_LOG_ODDS = 1.75  # From here, an offset may reach `max_length_offset`.
_SEGMENT_GAIN = 0.3  # Lengths respond more strongly to an offset than the points' statistic does.
_SEGMENT_PSEUDO_COUNT = 10  # The number of annotated segments that weigh as much as all points.
_POINT_PSEUDO_COUNT = 15  # With this many points, an offset's limit is halved.


def update_length_offsets(
    offsets: FloatArray,
    points: ShardPoints,
    scores: Float32Array,
    spans: FloatArray,
    unconstrained_spans: FloatArray,
    config: LabelerConfig,
) -> FloatArray:
    """Return the (C,) offsets, in nats per snippet, after one step toward unbiased lengths.

    The evidence assumes equal priors of action and background. The points move an offset only
    toward the log prior odds, so that central points do not shorten actions that fill the time.
    Annotated segments move it either way.

    Args:
        offsets: (C,) the offsets with which ``spans`` were inferred.
        points: The N points.
        scores: (R, C) standardized held-out scores.
        spans: (N, 2) their pseudo labels.
        unconstrained_spans: (N, 2) the pseudo labels that result if each annotated segment is
            reduced to its point.
        config: The labeler's hyperparameters.
    """
    segment_weight = _compute_segment_weight(points)
    steps = (1 - segment_weight) * _estimate_point_excess(points, scores, spans)
    if segment_weight:
        excess = _estimate_segment_excess(points, np.diff(unconstrained_spans)[:, 0])
        steps += segment_weight * _SEGMENT_GAIN * excess
    limits = np.sort([0, _compute_point_limit(points, spans)]) + np.array([-1, 1]) * segment_weight
    offsets = offsets - steps.clip(-_MAX_OFFSET_STEP, _MAX_OFFSET_STEP)
    return offsets.clip(*config.max_length_offset * limits)


def compute_final_offset(points: ShardPoints, spans: FloatArray, config: LabelerConfig) -> float:
    """Return the further offset of the last E-step: negative for sparse actions, and otherwise 0.

    Pseudo labels are selected for their high scores, so the points' statistic understates their
    background. In an earlier E-step, this offset would feed back through the length prior.

    Args:
        points: The N points.
        spans: (N, 2) their current pseudo labels.
        config: The labeler's hyperparameters.
    """
    return config.final_length_offset * min(0.0, _compute_point_limit(points, spans))


def _compute_segment_weight(points: ShardPoints) -> float:
    """Return the weight of the annotated segments against the points, from 0 to 1."""
    segment_count = int(points.is_segment.sum())
    return segment_count / (segment_count + _SEGMENT_PSEUDO_COUNT)


def _compute_point_limit(points: ShardPoints, spans: FloatArray) -> float:
    """Return how far the points may move an offset, from -1 (sparse actions) to 1 (dense)."""
    prior_log_odds = logit(np.clip(np.diff(spans).sum() / points.length, 1e-3, 1 - 1e-3))
    relative_log_odds = np.clip(prior_log_odds / _SATURATING_PRIOR_LOG_ODDS, -1, 1)
    reliability = 1 / (1 + (_POINT_PSEUDO_COUNT / (~points.is_mined).sum()) ** 2)
    limit = relative_log_odds * abs(relative_log_odds)
    return float(reliability * limit * (1 - _compute_segment_weight(points)))


def _estimate_point_excess(
    points: ShardPoints, scores: Float32Array, spans: FloatArray
) -> FloatArray:
    """Return the (C,) estimated fraction of the pseudo labels that is background; may be < 0."""
    is_drawn = ~(points.is_mined | points.is_segment)
    if not (points.is_uniform and is_drawn.any()):
        return np.zeros(points.num_classes)
    # Rounding cannot exclude the point's snippet, which every candidate span contains.
    ranges = np.rint(spans).astype(np.int64)
    class_columns = np.arange(points.point_count), points.labels
    span_means = sum_over_spans(scores, ranges)[class_columns] / np.diff(ranges)[:, 0].clip(min=1)
    point_scores = scores[points.snippets, points.labels]
    contrast = max(float(point_scores[is_drawn].mean()), _MIN_CONTRAST)
    return _compute_shrunk_means(points, (point_scores - span_means) / contrast, is_drawn)


def _estimate_segment_excess(points: ShardPoints, inferred_lengths: FloatArray) -> FloatArray:
    """Return the (C,) relative excess of (N,) inferred lengths over the annotated segments'."""
    segments = points.select_points(points.is_segment)
    errors = inferred_lengths - np.nan_to_num(np.diff(points.segments)[:, 0])
    mean_lengths = segments.compute_class_means(np.diff(segments.segments)[:, 0]).clip(min=1)
    return _compute_shrunk_means(points, errors / mean_lengths[points.labels], points.is_segment)


def _compute_shrunk_means(points: ShardPoints, values: FloatArray, mask: BoolArray) -> FloatArray:
    """Return the (C,) class means of the masked (N,) values, shrunk toward their pooled mean."""
    points, values = points.select_points(mask), values[mask]
    prior_variances = points.class_counts * _CLASS_EXCESS_STD**2
    weights = prior_variances / (prior_variances + values.var() + 1e-9)
    return values.mean() + weights * (points.compute_class_means(values) - values.mean())

"""Estimating and removing annotation lag: points that come after their action."""

from dataclasses import replace

import numpy as np

from .config import LabelerConfig
from .cross_fitting import CrossFitter
from .shard_points import ShardPoints


def estimate_lag(
    fitter: CrossFitter, points: ShardPoints, stride: float, config: LabelerConfig
) -> int:
    """Return the lag in snippets whose removal raises the points' held-out scores, or else 0.

    The gain must be significant, because moving timely points would shift every pseudo label. The
    result is the smallest lag within one standard error of the best.

    Args:
        fitter: The cross-fitted classifiers of the shard.
        points: The annotations. Annotated segments are ignored.
        stride: Seconds per snippet.
        config: The labeler's hyperparameters.
    """
    max_lag = max(2, round(config.max_lag_seconds / stride))
    lags = np.unique(np.linspace(0, max_lag, config.lag_candidate_count).round().astype(np.int64))
    # Points that would be clipped to their sample's start would all resemble each other there.
    is_unclipped = points.snippets - max_lag >= points.point_bounds[:, 0]
    points = points.select_points(~points.is_segment & is_unclipped)
    if points.point_count < config.min_lag_points:
        return 0

    shifted_points = (points.move_points(points.snippets - lag) for lag in lags)
    scores = np.array([
        fitter.compute_point_scores(shifted)[shifted.snippets, shifted.labels]
        for shifted in shifted_points
    ])  # fmt: skip
    # Scores saturate: a point must lie in its action, not in its most discriminative part.
    half_peaks = np.max([points.compute_class_means(row) for row in scores], axis=0) / 2
    scores = np.minimum(scores, np.maximum(half_peaks, 1)[points.labels])
    deficits = scores[scores.mean(1).argmax()] - scores

    # Held-out scores have training points in common, so the std of weak ones understates the error.
    min_std = 0.35 if half_peaks[points.labels].mean() > 0.75 else 1.4
    standard_errors = deficits.std(1).clip(min=min_std) / np.sqrt(points.point_count)
    z_scores = deficits.mean(1) / standard_errors
    return int(lags[np.argmax(z_scores < 1)]) if z_scores[0] > config.min_lag_z_score else 0


def remove_lag(fitter: CrossFitter, points: ShardPoints, lag: int) -> ShardPoints:
    """Return the points moved back by ``lag``, and then to the best-scoring snippet nearby.

    Args:
        fitter: The cross-fitted classifiers of the shard.
        points: The annotations. Annotated segments stay fixed.
        lag: The lag in snippets, which is also the search radius.
    """
    if not lag:
        return points
    points = points.move_points(points.snippets - lag)
    scores = fitter.compute_point_scores(points)
    offsets = np.arange(-lag, lag + 1)
    candidates = points.snippets[:, None] + offsets
    candidates = candidates.clip(points.point_bounds[:, :1], points.point_bounds[:, 1:] - 1)
    penalized_scores = scores[candidates, points.labels[:, None]] - 2 * (offsets / lag) ** 2
    best_snippets = candidates[np.arange(len(candidates)), penalized_scores.argmax(1)]
    return replace(points.move_points(best_snippets), is_uniform=False)

"""Upsampling score curves, and scoring their runs as candidate segments."""

import numpy as np
from numba import njit

from mmspl.structures.array_types import Float32Array, FloatArray, IntArray

from .contrast import compute_outer_inner_contrast, compute_outer_span


@njit(cache=True)
def upsample_curve(curve: Float32Array, factor: int) -> Float32Array:
    """Return the (T * factor,) linear interpolation between snippet centers, constant beyond them.

    Args:
        curve: (T,) one score per snippet.
        factor: The number of output steps per snippet.
    """
    upsampled = np.empty(len(curve) * factor, dtype=np.float32)
    for snippet in range(len(curve)):
        score = curve[snippet]
        previous_score = curve[max(snippet - 1, 0)]
        next_score = curve[min(snippet + 1, len(curve) - 1)]
        for step in range(factor):
            offset = (step + 0.5) / factor - 0.5
            neighbor_score = next_score if offset > 0 else previous_score
            upsampled[snippet * factor + step] = score + abs(offset) * (neighbor_score - score)
    return upsampled


def upsample_curve_from_starts(curve: Float32Array, factor: int) -> Float32Array:
    """Return the (T * factor,) interpolation between snippet starts, extrapolated at the end.

    The result is almost half a snippet earlier than that of :func:`upsample_curve`.

    Args:
        curve: (T,) one score per snippet.
        factor: The number of output steps per snippet.
    """
    slopes = np.diff(curve)
    slopes = np.append(slopes, slopes[-1] if len(slopes) else 0)
    return (
        (curve[:, None] + slopes[:, None] * np.arange(factor) / factor).astype(np.float32).ravel()
    )


@njit(cache=True)
def find_runs_above_thresholds(
    curve: Float32Array,
    thresholds: FloatArray,
    scores: Float32Array,
    margin_ratio: float,
    zero_below_threshold: bool,
    floor_right_margin: bool = False,
) -> FloatArray:
    """Find the runs of a curve above each threshold, and their outer-inner contrast.

    Args:
        curve: (T,) the values that are thresholded.
        thresholds: (K,) thresholds.
        scores: (T,) the values whose contrast is computed.
        margin_ratio: Width of each margin, as a fraction of the run's length.
        zero_below_threshold: Treat ``scores`` as 0 wherever the curve is not above the threshold.
        floor_right_margin: Round the right margin down, as LACP and HR-Pro do.

    Returns:
        (N, 3) the start, exclusive end and contrast of each run.
    """
    length = len(curve)
    prefix_sums = np.zeros(length + 1)
    has_prefix_sums = False
    runs = [(0.0, 0.0, 0.0) for _ in range(0)]  # An empty list whose type numba can infer.
    peak = curve.max()
    for threshold in thresholds:
        if not peak > threshold:
            continue
        if zero_below_threshold or not has_prefix_sums:
            has_prefix_sums = True
            for step in range(length):
                is_zeroed = zero_below_threshold and curve[step] <= threshold
                prefix_sums[step + 1] = prefix_sums[step] + (0 if is_zeroed else scores[step])
        start = -1
        for step in range(length + 1):
            if step < length and curve[step] > threshold:
                if start < 0:
                    start = step
            elif start >= 0:
                contrast = compute_outer_inner_contrast(
                    prefix_sums, start, step, 0, length, margin_ratio, floor_right_margin
                )
                runs.append((float(start), float(step), contrast))
                start = -1
    table = np.empty((len(runs), 3))
    for i, run in enumerate(runs):
        table[i, 0], table[i, 1], table[i, 2] = run
    return table


@njit(cache=True)
def score_runs(curves: Float32Array, runs: IntArray, margin_ratio: float) -> FloatArray:
    """Return the (K,) average of each run's mean score and its outer-inner contrast.

    Args:
        curves: (T, C) scores.
        runs: (K, 3) the start, exclusive end and column of each run.
        margin_ratio: Width of each margin, as a fraction of the run's length.
    """
    run_scores = np.empty(len(runs))
    prefix_sums = np.zeros(len(curves) + 1)
    for i, (start, end, column) in enumerate(runs):
        outer_start, outer_end = compute_outer_span(start, end, 0, len(curves), margin_ratio)
        prefix_sums[outer_start] = 0
        for step in range(outer_start, outer_end):
            prefix_sums[step + 1] = prefix_sums[step] + curves[step, column]
        contrast = compute_outer_inner_contrast(
            prefix_sums, start, end, outer_start, outer_end, margin_ratio
        )
        mean_score = (prefix_sums[end] - prefix_sums[start]) / (end - start)
        run_scores[i] = (contrast + mean_score) / 2
    return run_scores

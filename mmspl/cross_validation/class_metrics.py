"""Each class's out-of-fold precision, recall and count ratio, with confidence intervals."""

import math
from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np

from mmspl.formatting import TableRow, format_names, format_table
from mmspl.models.task_modules.decoders.types import Detections
from mmspl.ops.matching import match_points
from mmspl.structures.array_types import FloatArray

from .held_out import HeldOutSequence

_MAX_TABLE_ROWS = 30
_UPPER_QUANTILE = 0.975


class Estimate(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A value and its 95% confidence interval."""

    value: float
    low: float
    high: float


class ClassMetrics(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """How one class's out-of-fold detections agree with its points.

    A detection matches at most one point that it contains. A metric is None if its denominator is
    0. With partial annotation, only recall is defined.

    Attributes:
        name: The class name.
        point_count: The number of points, including annotated segments.
        detection_count: The number of detections.
        precision: The fraction of the detections that match a point.
        recall: The fraction of the points that match a detection.
        count_ratio: ``detection_count / point_count``.
    """

    name: str
    point_count: int
    detection_count: int
    precision: Estimate | None
    recall: Estimate | None
    count_ratio: Estimate | None

    def to_dict(self) -> dict[str, Any]:
        """Return the fields as JSON values."""
        return msgspec.to_builtins(self)


def compute_class_metrics(
    sequences: Sequence[HeldOutSequence],
    detections: Sequence[Detections],
    classes: Sequence[str],
    is_partially_annotated: bool,
) -> list[ClassMetrics]:
    """Return the metrics of each class. Intervals allow for correlated errors within a unit.

    Args:
        sequences: The held-out sequences of all folds.
        detections: Those of each sequence, in its snippets.
        classes: The class names.
        is_partially_annotated: Whether instances were left without a point on purpose.
    """
    unit_count = max(sequence.unit_index for sequence in sequences) + 1
    counts = np.zeros((3, len(classes), unit_count))
    for sequence, (spans, labels, _) in zip(sequences, detections, strict=True):
        points = sequence.points
        centers = points.snippets.astype(np.float64) + 0.5
        matches, _, _ = match_points(labels, spans, points.labels, centers)
        for row, indices in enumerate((points.labels, labels, labels[matches >= 0])):
            np.add.at(counts[row, :, sequence.unit_index], indices, 1)

    metrics = []
    for name, (points, detected, matched) in zip(classes, counts.swapaxes(0, 1), strict=True):
        precision = count_ratio = None
        if not is_partially_annotated:
            precision = _estimate_proportion(matched, detected)
            count_ratio = _estimate_count_ratio(detected, points, matched.sum())
        recall = _estimate_proportion(matched, points)
        totals = int(points.sum()), int(detected.sum())
        metrics.append(ClassMetrics(name, *totals, precision, recall, count_ratio))
    return metrics


def format_class_metrics(metrics: Sequence[ClassMetrics]) -> list[str]:
    """Return the lines of a table of the metrics, or of the worst ones if there are many."""
    lines = []
    if names := [row.name for row in metrics if row.recall is None]:
        lines.append(f'These classes have no points: {format_names(names)}.')
    recalls = {row: row.recall.value for row in metrics if row.recall}
    listed = list(recalls)
    if len(listed) > _MAX_TABLE_ROWS:
        listed = sorted(listed, key=recalls.__getitem__)[:_MAX_TABLE_ROWS]
        lines.append(f'The table lists the {_MAX_TABLE_ROWS} classes with the lowest recall.')
    rows: list[TableRow] = [['class', 'points', 'precision', 'recall', 'detections / points']]
    for row in listed:
        estimates = row.precision, row.recall, row.count_ratio
        cells = [f'{x.value:.2f} ({x.low:.2f}-{x.high:.2f})' if x else None for x in estimates]
        rows.append([row.name, row.point_count, *cells])
    return format_table(rows).splitlines() + lines


def _estimate_proportion(successes: FloatArray, trials: FloatArray) -> Estimate | None:
    """Return Wilson's interval at the effective sample size of (U,) counts by unit."""
    count = trials.sum()
    if not count:
        return None
    value = successes.sum() / count
    variance, quantile = _estimate_ratio_variance(successes, trials)
    if variance > 0:
        count = min(count, value * (1 - value) / variance)
    shrinkage = quantile**2 / (count + quantile**2)
    center = value + shrinkage * (0.5 - value)
    radius = math.sqrt(shrinkage * ((1 - shrinkage) * value * (1 - value) + shrinkage / 4))
    return Estimate(
        float(value), max(0.0, float(center - radius)), min(1.0, float(center + radius))
    )


def _estimate_count_ratio(
    detection_counts: FloatArray, point_counts: FloatArray, match_count: float
) -> Estimate | None:
    """Return the ratio of (U,) counts, with at least the variance of independent errors."""
    point_count = point_counts.sum()
    if not point_count:
        return None
    value = float(detection_counts.sum() / point_count)
    error_count = detection_counts.sum() + point_count - 2 * match_count
    variance, quantile = _estimate_ratio_variance(detection_counts, point_counts)
    radius = quantile * math.sqrt(max(variance, (error_count + 1) / point_count**2))
    return Estimate(value, max(0.0, value - radius), value + radius)


def _estimate_ratio_variance(
    numerators: FloatArray, denominators: FloatArray
) -> tuple[float, float]:
    """Return the cluster-robust variance of a ratio of (U,) sums, and Student's quantile for it."""
    from scipy.special import stdtrit  # `predict` imports this module, and needs no SciPy.

    degrees_of_freedom = max(int(np.count_nonzero(numerators + denominators)) - 1, 1)
    residuals = numerators - numerators.sum() / denominators.sum() * denominators
    variance = (1 + 1 / degrees_of_freedom) * (residuals @ residuals) / denominators.sum() ** 2
    return float(variance), float(stdtrit(degrees_of_freedom, _UPPER_QUANTILE))

"""Prediction on only the observed time of recordings."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from mmaction.structures import ActionDataSample
from mmengine.structures import InstanceData

from mmspl.ops.intervals import find_gaps
from mmspl.structures.array_types import FloatArray, IntArray

Samples = Sequence[ActionDataSample]
Predictor = Callable[[Sequence[Any], Samples], None]


def predict_valid_time(predict: Predictor, inputs: Sequence[Any], samples: Samples) -> Samples:
    """Run ``predict`` on each valid interval separately, so that invalid time has no influence.

    Args:
        predict: Sets the ``pred_instances`` and ``snippet_scores`` of fully valid samples.
        inputs: (T_i, D) features.
        samples: Their data samples. Each has (K, 2) ``invalid_intervals`` in seconds.

    Returns:
        The samples, with detections only in valid time. Invalid snippets score as background.
    """
    part_inputs: list[Any] = []
    part_samples: list[ActionDataSample] = []
    split_samples = []
    for features, sample in zip(inputs, samples, strict=True):
        if not len(sample.invalid_intervals):
            part_inputs.append(features)
            part_samples.append(sample)
            continue
        spans, ranges = _find_valid_parts(sample, len(features))
        parts = []
        for start, stop in ranges.tolist():
            part = ActionDataSample(metainfo=sample.metainfo)
            part.set_metainfo({'first_snippet': sample.get('first_snippet', 0) + start})
            part_inputs.append(features[start:stop])
            parts.append(part)
        part_samples += parts
        split_samples.append((sample, len(features), parts, spans, ranges))
    predict(part_inputs, part_samples)
    for arguments in split_samples:
        _join_parts(*arguments)
    return samples


def _find_valid_parts(sample: ActionDataSample, length: int) -> tuple[FloatArray, IntArray]:
    """Return the (P, 2) valid intervals in seconds, and the snippets whose centers they contain.

    Without a valid snippet, the result is an empty interval with the first snippet, whose
    prediction provides the shapes of the outputs.
    """
    invalid_intervals = np.asarray(sample.invalid_intervals, np.float64)
    spans = find_gaps(invalid_intervals, 0, sample.duration)
    positions = sample.time_base.to_positions(spans) - sample.get('first_snippet', 0)
    ranges = np.ceil(positions - 0.5).clip(0, length).astype(np.int64)
    has_snippets = ranges[:, 0] < ranges[:, 1]
    if not has_snippets.any():
        return np.zeros((1, 2)), np.array([[0, 1]])
    return spans[has_snippets], ranges[has_snippets]


def _join_parts(
    sample: ActionDataSample, length: int, parts: Samples, spans: FloatArray, ranges: IntArray
) -> None:
    """Set the sample's ``pred_instances`` and ``snippet_scores`` from those of its valid parts."""
    snippet_scores = np.zeros((length, parts[0].snippet_scores.shape[1]), np.float32)
    snippet_scores[:, -1] = 1
    for part, (start_time, end_time), (start, stop) in zip(parts, spans, ranges, strict=True):
        part.pred_instances.segments = part.pred_instances.segments.clip(start_time, end_time)
        if end_time > start_time:
            snippet_scores[start:stop] = part.snippet_scores
    instances = InstanceData.cat([part.pred_instances for part in parts])
    order = np.argsort(-instances.scores, kind='stable')
    order = order[instances.segments[order, 1] > instances.segments[order, 0]]
    sample.pred_instances = InstanceData(**{key: array[order] for key, array in instances.items()})
    sample.snippet_scores = snippet_scores

"""Conversion of spans in snippets, and of a step's targets, to each sample's outputs."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from mmaction.structures import ActionDataSample
from mmengine.structures import InstanceData
from numpy.typing import NDArray

from mmspl.structures.array_types import FloatArray, IntArray

from ..targets import Targets


def build_instances(
    sample: ActionDataSample,
    spans: NDArray[np.number],
    labels: IntArray,
    scores: FloatArray,
    *,
    min_score: float = -np.inf,
) -> InstanceData:
    """Return spans in snippets as segments in seconds within the sample's video, best first.

    Args:
        sample: The data sample, with ``time_base`` and ``duration``.
        spans: (K, 2) start and end, from the sample's first snippet.
        labels: (K,) class indices.
        scores: (K,) scores.
        min_score: Spans with a lower score are dropped.
    """
    positions = spans + getattr(sample, 'first_snippet', 0)
    segments = sample.time_base.to_seconds(positions).clip(0, sample.duration)
    is_valid = (segments[:, 1] > segments[:, 0]) & (scores >= min_score)
    order = np.argsort(-scores, kind='stable')
    order = order[is_valid[order]]
    return InstanceData(segments=segments[order], labels=labels[order], scores=scores[order])


def iter_step_outputs(targets: Targets) -> Iterator[dict[str, Any]]:
    """Yield each sample's scores and pseudo labels, in snippets from its start."""
    activations = targets.activations
    for index, (start, end) in enumerate(activations.batch.bounds):
        is_in_sample = targets.points.items == index
        yield dict(
            scores=activations.host_fused[start:end],
            pseudo_spans=targets.spans[is_in_sample] - start,
            pseudo_labels=targets.points.labels[is_in_sample],
            sub_actions=None if targets.sub_actions is None else targets.sub_actions[start:end],
        )

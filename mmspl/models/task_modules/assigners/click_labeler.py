"""The assigner that labels the training set once, and looks up each step's labels."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from mmaction.registry import MODELS
from torch import Tensor
from typing_extensions import override

from mmspl.errors import InputError
from mmspl.labeling.config import LabelerConfig
from mmspl.labeling.pseudo_labels import UNCERTAIN, ActionInstances, PseudoLabels
from mmspl.structures import ALL_CLASSES, PointAnnotations, TimeBase
from mmspl.structures.array_types import Float32Array, FloatArray, IntArray
from mmspl.structures.packing import expand_spans

from ...activations import Activations, to_host
from ...targets import Targets
from .base import Assigner

if TYPE_CHECKING:
    from mmspl.datasets import PointDataset

# A negative interval weighs as much as half an instance, up to this weight for each snippet.
_MAX_NEGATIVE_WEIGHT = 8
_SNIPPET_GRID = TimeBase(stride=1)


@MODELS.register_module()
class ClickLabeler(Assigner):
    """Expands each point into a soft pseudo label before the first step, from the input features.

    It replaces the labels of any assigner before it.

    Args:
        num_classes: The number of action classes, C.
        in_channels: The width of each embedded stream; unused.
        **settings: Fields of ``mmspl.labeling.config.LabelerConfig``, such as ``phases``,
            ``find_late`` and ``find_missed``.
    """

    is_offline = True

    def __init__(self, num_classes: int, in_channels: list[int], **settings: Any) -> None:
        super().__init__(num_classes, in_channels)
        self.config = LabelerConfig.from_dict(settings)
        self._annotations: list[PointAnnotations] = []

    @override
    def prepare(self, dataset: 'PointDataset', read: Callable[[int], Tensor]) -> None:
        infos = [dataset.get_data_info(index) for index in range(len(dataset))]
        self._annotations = [info['point_annotations'].copy() for info in infos]
        if self.pseudo_labels is not None:
            return
        # It loads much of SciPy, which would add half a second to every `predict`.
        from mmspl.labeling.training_set import label_training_set

        def read_features(index: int) -> Float32Array:
            features = to_host(read(index))
            self._validate_time_grid(index, len(features), self._annotations[index])
            return features

        self.pseudo_labels = label_training_set(
            dataset, read_features, self.input_widths, self.config
        )

    @override
    def assign(self, activations: Activations, targets: Targets) -> None:
        assert self.pseudo_labels is not None
        batch, points = activations.batch, targets.points
        for sample, (start, end) in zip(points.samples, batch.bounds, strict=True):
            self._validate_time_grid(sample.sample_index, end - start, sample.point_annotations)

        instances, bounds = _select_batch_instances(self.pseudo_labels, targets)
        is_uncertain = instances.point_snippets == UNCERTAIN
        # A label fades linearly over the interquartile range of its boundary.
        fades = np.maximum(1, instances.boundary_iqrs)
        extents = np.rint(instances.spans + fades * [-0.5, 0.5]).astype(np.int64)
        extents = _clip_spans(extents, bounds)
        probabilities = np.zeros((len(batch.features), self.num_classes), dtype=np.float32)
        is_certain = ~is_uncertain
        _render_labels(probabilities, instances[is_certain], fades[is_certain], extents[is_certain])

        _lower_uncertain_weights(targets.weights, instances[is_uncertain], bounds[is_uncertain])
        np.maximum(targets.weights, probabilities.sum(1).clip(max=1), out=targets.weights)
        _raise_negative_weights(targets, self.pseudo_labels.median_lengths)

        point_rows = instances.point_snippets
        has_point = (bounds[:, 0] <= point_rows) & (point_rows < bounds[:, 1])
        spans = _SNIPPET_GRID.to_ranges(instances.spans[has_point], len(batch.features))
        targets.spans = _clip_spans(spans, bounds[has_point])
        targets.set_soft_labels(probabilities, extents[has_point])

    def _validate_time_grid(self, index: int, length: int, annotations: PointAnnotations) -> None:
        """Reject a sample whose snippets or points a transform has moved."""
        original = self._annotations[index]
        if length != original.length or not np.array_equal(annotations.snippets, original.snippets):
            raise InputError(
                f'A transform changed the length or moved the points of sample {index}'
                f' ({original.length} snippets before it, {length} after). ClickLabeler computes'
                ' its pseudo labels once, so they would be misaligned. Remove the temporal'
                ' transform; the dataset option `max_snippets` crops long videos.',
                code='temporal_transform',
                location='train_dataloader.dataset.pipeline',
            )


def _select_batch_instances(
    pseudo_labels: PseudoLabels, targets: Targets
) -> tuple[ActionInstances, IntArray]:
    """Return the K instances in the batch, in packed rows, and their samples' (K, 2) bounds."""
    batch, samples = targets.activations.batch, targets.points.samples
    video_indices, first_snippets = np.array([(s.video_index, s.first_snippet) for s in samples]).T
    all_instances = pseudo_labels.instances
    ranges = np.searchsorted(all_instances.video_indices, video_indices[:, None] + [0, 1])
    instance_indices, sample_indices = expand_spans(ranges)
    instances, bounds = all_instances[instance_indices], batch.bounds[sample_indices]

    offsets = (batch.bounds[:, 0] - first_snippets)[sample_indices]
    instances.spans[:] += offsets[:, None]
    # A point before the batch becomes -1, so that it cannot equal UNCERTAIN.
    snippets = instances.point_snippets
    snippets[:] = np.where(snippets < 0, snippets, (snippets + offsets).clip(min=-1))
    overlaps = (instances.spans[:, 1] > bounds[:, 0]) & (instances.spans[:, 0] < bounds[:, 1])
    return instances[overlaps], bounds[overlaps]


def _clip_spans(spans: IntArray, bounds: IntArray) -> IntArray:
    return spans.clip(bounds[:, :1], bounds[:, 1:])


def _render_labels(
    probabilities: Float32Array, instances: ActionInstances, fades: FloatArray, extents: IntArray
) -> None:
    """Write each instance into (R, C) ``probabilities``, as a trapezoid over its extent."""
    rows, indices = expand_spans(extents)
    boundary_distances = (rows[:, None] + 0.5 - instances.spans[indices]) * [1, -1]
    values = (0.5 + boundary_distances / fades[indices]).clip(0, 1).prod(1)
    classes = instances.class_indices[indices]
    np.maximum.at(probabilities, (rows, classes), values.astype(np.float32))


def _lower_uncertain_weights(
    weights: Float32Array, instances: ActionInstances, bounds: IntArray
) -> None:
    """Weight the rows of possible instances by the probability that they are background."""
    rows, indices = expand_spans(_clip_spans(instances.spans.astype(np.int64), bounds))
    np.minimum.at(weights, rows, 1 - instances.probabilities[indices])


def _raise_negative_weights(targets: Targets, median_lengths: FloatArray) -> None:
    annotations = targets.points.annotations
    negatives = zip(annotations.negative_spans, annotations.negative_labels, strict=True)
    for (start, end), label in negatives:
        instance_length = median_lengths.mean() if label == ALL_CLASSES else median_lengths[label]
        weight = instance_length / 2 / (end - start)
        targets.weights[start:end] = np.clip(weight, 1, _MAX_NEGATIVE_WEIGHT)

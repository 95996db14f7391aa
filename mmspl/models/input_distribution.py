"""A summary of the training features, and the distance of a new recording from it."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from mmaction.structures import ActionDataSample
from mmengine.structures import InstanceData
from torch import Tensor, nn
from typing_extensions import override

from mmspl.ops.intervals import compute_union, count_coverage, find_true_runs
from mmspl.structures.array_types import BoolArray, Float32Array, FloatArray, IntArray
from mmspl.structures.recording_quality import ANOMALY_KINDS, RecordingQuality

from .necks.standardizer import Standardizer

if TYPE_CHECKING:
    from mmspl.datasets import PointDataset

Backbone = Callable[[Sequence[Tensor]], Sequence[Tensor]]

_MAX_SAMPLES = 128  # Training samples that are read.
_CALIBRATION_SIZE = 2048  # Snippets, evenly spaced in those samples.
_UNIFORM_REFERENCE_SIZE = 384
_POINT_REFERENCE_SIZE = 128  # Annotated snippets, so that rare classes are represented.
_CALIBRATION_QUANTILE = 0.99
_TIME_BLOCK_COUNT = 4  # These stand in for the recordings if there is only one.
_MAX_Z_SCORE = 20.0

# Distances are relative to the calibration quantile of the training snippets' own.
_MAX_RECORDING_DISTANCE = 1.5
_MAX_INTERVAL_DISTANCE = 2.0
_MIN_INTERVAL_SECONDS = 5.0
_MIN_INTERVAL_SNIPPETS = 8
_MIN_ACTOR_SIZE_RATIO = 0.5  # Relative to the smallest actor in a training video.
_MAX_ANOMALY_FRACTION = 0.98  # Of a recording, if it is unknown whether the anomaly is normal.
_MAX_OUTLIER_SCORE_RATIO = 0.5  # Of the default score threshold.
# A checkpoint that does not record which anomalies were normal may be of a static scene.
_UNKNOWN_FRACTION = -1
_BUFFER_DEFAULTS = dict.fromkeys(('blank_fraction', 'frozen_fraction'), _UNKNOWN_FRACTION)


class InputDistribution(nn.Module):
    """Measures each snippet's Euclidean distance to the nearest of a set of training snippets.

    The unit is the 99th percentile of that distance among the training snippets, each measured
    against the other recordings, times ``1 + 1 / recording_count``. Until it is fitted, as in a
    checkpoint of format 2, it measures no distance. For each kind of anomaly, the buffer
    ``<kind>_fraction`` is the fraction of the training videos that have it as a normal state.

    Args:
        width: The feature dimension, D.

    Attributes:
        is_enabled: Whether ``check_sample`` compares recordings, or accepts all of them.
    """

    references: Tensor  # (R, D) standardized snippets.
    mean: Tensor
    scale: Tensor
    unit_distance: Tensor
    min_actor_size: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.is_enabled = True
        # The shapes are fixed, since mmengine's EMAHook copies the model before it is fitted.
        reference_count = _UNIFORM_REFERENCE_SIZE + _POINT_REFERENCE_SIZE
        self.register_buffer('references', torch.zeros(reference_count, width, dtype=torch.float16))
        for name in ('mean', 'scale'):
            self.register_buffer(name, torch.zeros(width))
        for name in ('unit_distance', 'min_actor_size', *(f'{x}_fraction' for x in ANOMALY_KINDS)):
            self.register_buffer(name, torch.tensor(0.0))

    def fit_quality(self, dataset: 'PointDataset') -> None:
        """Record the training videos' anomalies and actor sizes, and reset the distance."""
        self.unit_distance.zero_()
        qualities = [video.quality for video in dataset.videos]
        self.min_actor_size.fill_(min(filter(None, (x.actor_size for x in qualities)), default=0))
        for kind in ANOMALY_KINDS:
            count = sum(len(quality.get_anomaly_intervals(kind)) > 0 for quality in qualities)
            is_accepted = 'anomalies' in dataset.validation_report.accept
            self.get_buffer(f'{kind}_fraction').fill_(is_accepted or count / len(qualities))

    @torch.no_grad()
    def fit(
        self,
        dataset: 'PointDataset',
        standardizer: Standardizer | None,
        backbone: Backbone | None = None,
    ) -> None:
        """Call ``fit_quality``, select the reference snippets and calibrate the distance.

        Args:
            dataset: The training set.
            standardizer: The model's fitted standardizer, whose stream weights then apply.
            backbone: Computes the features, if the dataset has clips.
        """
        self.fit_quality(dataset)
        snippets, groups, point_labels = _sample_snippets(dataset, backbone)
        uniform_indices = np.flatnonzero(point_labels < 0)
        if standardizer is None:
            standardizer = Standardizer(snippets.shape[1])
            standardizer.fit([torch.from_numpy(snippets[uniform_indices])])
        self.mean.copy_(standardizer.mean)
        self.scale.copy_(standardizer.scale)
        snippets = self._standardize_snippets(snippets)

        reference_indices = np.concatenate(
            [
                _select_evenly(uniform_indices, _UNIFORM_REFERENCE_SIZE),
                _select_points_by_class(point_labels, _POINT_REFERENCE_SIZE),
            ]
        )
        distances = _compute_distances(snippets[uniform_indices], snippets[reference_indices])
        distances[groups[uniform_indices, None] == groups[reference_indices]] = np.inf
        unit_distance = np.quantile(distances.min(axis=1), _CALIBRATION_QUANTILE, method='higher')
        # A few recordings underestimate the variation between recordings.
        unit_distance *= 1 + 1 / len(dataset.videos)
        self.unit_distance.fill_(float(unit_distance) if unit_distance < np.inf else 0)
        padded_indices = np.resize(reference_indices, len(self.references))
        self.references.copy_(torch.from_numpy(snippets[padded_indices]))

    def check_sample(self, features: Any, sample: ActionDataSample, chunk_snippets: int) -> None:
        """Compare a recording with the training data, and add the result to its metainfo.

        The keys are ``invalid_intervals``; ``is_out_of_distribution``, if the model does not apply
        to the recording; and ``distribution_distance``, the median over its observed snippets.

        Args:
            features: Its (T, D) features, which may be lazy.
            sample: Its data sample, which may have a ``quality`` and ``ignores_distribution``.
            chunk_snippets: The maximum number of snippets to read at once.
        """
        quality = sample.get('quality') or RecordingQuality()
        intervals, distance, is_outlier = quality.invalid_intervals, None, False
        if self.is_enabled and not sample.get('ignores_distribution'):
            intervals = compute_union(intervals, *self._select_anomalies(quality, sample.duration))
            time_base, length = sample.time_base, len(features)
            is_observed = count_coverage(time_base.to_ranges(intervals, length), length) == 0
            if self.unit_distance and is_observed.any():
                distances = self._measure_distances(features, chunk_snippets)
                distance = round(float(np.median(distances[is_observed])), 3)
                # A small actor's actions resemble background, so its distance is not large.
                min_size = _MIN_ACTOR_SIZE_RATIO * self.min_actor_size.item()
                is_too_small = (quality.actor_size or np.inf) < min_size
                is_outlier = distance > _MAX_RECORDING_DISTANCE or is_too_small
                if not is_outlier:
                    is_far = is_observed & (distances > _MAX_INTERVAL_DISTANCE)
                    runs = _find_outlier_runs(is_far, time_base.stride)
                    intervals = compute_union(intervals, time_base.to_seconds(runs))
        sample.set_metainfo(
            {
                'invalid_intervals': intervals.clip(0, sample.duration),
                'is_out_of_distribution': is_outlier,
                'distribution_distance': distance,
            }
        )

    def _select_anomalies(self, quality: RecordingQuality, duration: float) -> list[FloatArray]:
        """Return the intervals of each kind of anomaly that was not normal in training."""
        selected = []
        for kind, spans in quality.anomalies.items():
            fraction = self.get_buffer(f'{kind}_fraction').item()
            fills_recording = np.diff(spans).sum() > _MAX_ANOMALY_FRACTION * duration
            is_empty = fills_recording and quality.actor_size is None
            if fraction == 0 or (fraction == _UNKNOWN_FRACTION and is_empty):
                selected.append(spans)
        return selected

    def _measure_distances(self, features: Any, chunk_snippets: int) -> Float32Array:
        """Return the (T,) distance of each snippet of (T, D) features from the training data."""
        references = self.references.cpu().float().numpy()
        distances = []
        for start in range(0, len(features), chunk_snippets):
            snippets = self._standardize_snippets(
                features[start : start + chunk_snippets].float().cpu().numpy()
            )
            distances.append(_compute_distances(snippets, references).min(axis=1))
        return np.concatenate(distances) / self.unit_distance.item()

    def _standardize_snippets(self, snippets: Float32Array) -> Float32Array:
        z_scores = (snippets - self.mean.cpu().numpy()) * self.scale.cpu().numpy()
        return z_scores.clip(-_MAX_Z_SCORE, _MAX_Z_SCORE)

    @override
    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any) -> None:
        """Load a checkpoint that lacks these buffers as not fitted."""
        for name, buffer in self.named_buffers():
            default = _BUFFER_DEFAULTS.get(name, 0)
            state_dict.setdefault(prefix + name, torch.full_like(buffer, default))
        super()._load_from_state_dict(state_dict, prefix, *args)


def scale_outlier_scores(sample: ActionDataSample, default_min_score: float) -> None:
    """Scale a sample's scores to below the default threshold, and apply its own ``min_score``.

    Args:
        sample: A predicted sample that is out of distribution.
        default_min_score: The model's score threshold.
    """
    instances = sample.pred_instances
    scale = _MAX_OUTLIER_SCORE_RATIO * default_min_score / instances.scores.max(initial=1)
    scores = instances.scores * scale
    is_kept = scores >= sample.get('min_score', -np.inf)
    sample.pred_instances = InstanceData(
        segments=instances.segments[is_kept],
        labels=instances.labels[is_kept],
        scores=scores[is_kept],
    )


def _sample_snippets(
    dataset: 'PointDataset', backbone: Backbone | None
) -> tuple[Float32Array, IntArray, IntArray]:
    """Return (N, D) snippets, their recordings, and their point's class or -1 if evenly spaced."""
    sample_indices = _select_evenly(np.arange(len(dataset)), _MAX_SAMPLES).tolist()
    count_per_sample = _CALIBRATION_SIZE // len(sample_indices)
    snippets, video_indices, positions, labels = [], [], [], []
    for sample_index in sample_indices:
        info = dataset.get_data_info(sample_index)
        points = info['point_annotations']
        uniform_rows = _select_evenly(np.arange(info['num_snippets']), count_per_sample)
        point_indices = _select_points_by_class(points.labels, count_per_sample)
        rows = np.concatenate([uniform_rows, points.snippets[point_indices]])
        start = info['first_snippet']
        features = dataset.store.read_snippets(
            info['video_name'], start, start + info['num_snippets']
        )
        if backbone is None:
            snippets.append(np.asarray(features, np.float32)[rows])
        else:
            snippets.append(backbone([torch.as_tensor(features)[rows]])[0].float().cpu().numpy())
        video_indices.append(np.full(len(rows), info['video_index']))
        positions.append(rows + start)
        labels += [np.full(len(uniform_rows), -1), points.labels[point_indices]]
    groups = np.concatenate(video_indices)
    if groups.min() == groups.max():
        all_positions = np.concatenate(positions) - min(map(min, positions))
        groups = all_positions * _TIME_BLOCK_COUNT // (all_positions.max() + 1)
    return np.concatenate(snippets), groups, np.concatenate(labels)


def _select_evenly(indices: IntArray, max_count: int) -> IntArray:
    count = min(len(indices), max_count)
    return indices[np.linspace(0, len(indices) - 1, count).astype(np.int64)]


def _select_points_by_class(labels: IntArray, max_count: int) -> IntArray:
    """Return about ``max_count`` indices, equally many for each class. Negative labels are none."""
    classes = np.unique(labels[labels >= 0])
    count_per_class = max(1, max_count // max(1, len(classes)))
    indices = [
        _select_evenly(np.flatnonzero(labels == label), count_per_class) for label in classes
    ]
    return np.concatenate([np.empty(0, np.int64), *indices])


def _compute_distances(snippets: Float32Array, references: Float32Array) -> Float32Array:
    return torch.cdist(torch.from_numpy(snippets), torch.from_numpy(references)).numpy()


def _find_outlier_runs(is_outlier: BoolArray, stride: float) -> IntArray:
    """Return the (K, 2) long snippet ranges that are mostly outliers."""
    min_length = max(_MIN_INTERVAL_SNIPPETS, round(_MIN_INTERVAL_SECONDS / stride))
    radius = min_length // 2
    padded = np.pad(is_outlier, radius, mode='edge')
    counts = np.lib.stride_tricks.sliding_window_view(padded, 2 * radius + 1).sum(axis=1)
    runs = find_true_runs(counts > radius)
    return runs[runs[:, 1] - runs[:, 0] >= min_length]

"""The labeler's output, and its serialization in checkpoints."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from mmspl.errors import InputError
from mmspl.formatting import format_names
from mmspl.structures.array_types import BoolArray, FloatArray, IntArray

# Values of `ActionInstances.point_snippets` for instances without a point. A mined instance is a
# pseudo label. An uncertain one only lowers the weight of its snippets as background.
MINED = -1
UNCERTAIN = -2

CLASS_STATISTIC_COUNT = 5

# The field that each stored key holds. The keys are part of the checkpoint format.
_INSTANCE_FIELDS = {
    'videos': 'video_indices',
    'labels': 'class_indices',
    'spans': 'spans',
    'spreads': 'boundary_iqrs',
    'clicks': 'point_snippets',
    'chances': 'probabilities',
    'odds': 'log_odds_margins',
}
_INSTANCES_KEY = 'actions'
_LABEL_FIELDS = {
    'together': 'cooccurrence',
    'layers': 'exclusive_groups',
    'lengths': 'median_lengths',
    'tally': 'class_statistics',
    'lags': 'lag_seconds',
}


@dataclass(frozen=True)
class ActionInstances:
    """K action instances. All positions and lengths are in snippets.

    Attributes:
        video_indices: (K,) the index of each instance's video in the dataset.
        class_indices: (K,) its class.
        spans: (K, 2) the posterior median of its start and end.
        boundary_iqrs: (K, 2) the interquartile range of its start and end.
        point_snippets: (K,) the snippet of its point, or ``MINED`` or ``UNCERTAIN``.
        probabilities: (K,) the probability that it is a true instance.
        log_odds_margins: (K,) the mean held-out log-odds of its class against background or the
            best other class, whichever scores higher.
    """

    video_indices: IntArray
    class_indices: IntArray
    spans: FloatArray
    boundary_iqrs: FloatArray
    point_snippets: IntArray
    probabilities: FloatArray
    log_odds_margins: FloatArray

    @classmethod
    def from_spans(
        cls, spans: np.ndarray, class_indices: IntArray, point_snippets: IntArray | int
    ) -> 'ActionInstances':
        """Return instances in video 0 that have probability 1 and exact boundaries.

        Args:
            spans: (K, 2) starts and ends.
            class_indices: (K,) classes.
            point_snippets: (K,) the snippet of each point, or one value for all.
        """
        count = len(class_indices)
        return cls(
            video_indices=np.zeros(count, dtype=np.int64),
            class_indices=class_indices,
            spans=spans.astype(np.float64),
            boundary_iqrs=np.zeros((count, 2)),
            point_snippets=np.full(count, point_snippets, dtype=np.int64),
            probabilities=np.ones(count),
            log_odds_margins=np.zeros(count),
        )

    @classmethod
    def concatenate(cls, parts: Sequence['ActionInstances']) -> 'ActionInstances':
        """Return the instances of at least one part, in order."""
        columns = ([getattr(part, field.name) for part in parts] for field in fields(cls))
        return cls(*map(np.concatenate, columns))

    def __getitem__(self, indices: IntArray | BoolArray) -> 'ActionInstances':
        return ActionInstances(*(column[indices] for column in vars(self).values()))

    def to_dict(self) -> dict[str, np.ndarray]:
        """Return the arrays under the keys that checkpoints store."""
        return {key: getattr(self, name) for key, name in _INSTANCE_FIELDS.items()}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> 'ActionInstances':
        """Return the instances that ``to_dict`` stored, rejecting unknown and missing keys."""
        validate_stored_keys(stored, _INSTANCE_FIELDS, f'labels.{_INSTANCES_KEY}')
        return cls(**{name: stored[key] for key, name in _INSTANCE_FIELDS.items()})


@dataclass(frozen=True)
class PseudoLabels:
    """The pseudo labels of a training set with C classes.

    Attributes:
        instances: Sorted by video, then by ``point_snippets``, then by class.
        cooccurrence: (C, C) whether two classes can occur at the same time.
        exclusive_groups: (C,) the group of each class. The classes of a group are mutually
            exclusive, and group 0 has the longest instances.
        median_lengths: (C,) the median length of each class's instances, in snippets.
        class_statistics: (C, 5) the numeric fields of each class's ``ClassFinding``.
        lag_seconds: The estimated annotation lag of each shard.
    """

    instances: ActionInstances
    cooccurrence: BoolArray
    exclusive_groups: IntArray
    median_lengths: FloatArray
    class_statistics: FloatArray
    lag_seconds: FloatArray

    def to_dict(self) -> dict[str, Any]:
        """Return the arrays under the keys that checkpoints store; the instances' are nested."""
        arrays = {key: getattr(self, name) for key, name in _LABEL_FIELDS.items()}
        return {_INSTANCES_KEY: self.instances.to_dict(), **arrays}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> 'PseudoLabels':
        """Return the labels that ``to_dict`` stored, rejecting unknown and missing keys."""
        validate_stored_keys(stored, [_INSTANCES_KEY, *_LABEL_FIELDS], 'labels')
        arrays = {name: stored[key] for key, name in _LABEL_FIELDS.items()}
        return cls(instances=ActionInstances.from_dict(stored[_INSTANCES_KEY]), **arrays)


def assign_exclusive_groups(cooccurrence: BoolArray, median_lengths: FloatArray) -> IntArray:
    """Return the (C,) group of each class, such that no two classes of a group co-occur.

    This is greedy graph coloring in order of descending length.

    Args:
        cooccurrence: (C, C) whether two classes co-occur.
        median_lengths: (C,) the typical instance length of each class.
    """
    groups = np.full(len(cooccurrence), -1)
    for class_index in np.argsort(-median_lengths, kind='stable'):
        conflicting_groups = set(groups[cooccurrence[class_index]])
        groups[class_index] = min(set(range(len(groups))) - conflicting_groups)
    return groups


def validate_stored_keys(
    stored: Mapping[str, Any], expected_keys: Collection[str], location: str
) -> None:
    """Validate that a stored dict has exactly the expected keys.

    Args:
        stored: The dict, as read from a file.
        expected_keys: The keys that its serializer writes.
        location: The dict's key in that file, for the error.

    Raises:
        InputError: If a key is unknown or missing.
    """
    if unknown_keys := sorted(map(str, set(stored) - set(expected_keys))):
        raise InputError(
            f'Unknown keys {format_names(unknown_keys)}. A newer mmspl may have written the file.',
            code='unknown_key',
            location=location,
        )
    if missing_keys := [key for key in expected_keys if key not in stored]:
        raise InputError(
            f'Missing keys {format_names(missing_keys)}.', code='missing_key', location=location
        )

"""The labeler's estimates, and its check that each class can be learned at all.

``class_findings`` uses the labeler's linear classifiers, which miss classes that the detector
learns. A cross-validated run applies the check to the detector instead.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mmspl.formatting import format_count, format_names

from .pseudo_labels import MINED, PseudoLabels, validate_stored_keys

_MIN_VALIDATION_POINTS = 3
# A class is at chance level if it recalls at most this fraction of the points that chance misses.
_MAX_CHANCE_LEVEL_GAIN = 0.2

# The attribute that each stored key holds. The keys are part of an annotation project's format.
_STORED_FIELDS = {
    'name': 'name',
    'clicks': 'point_count',
    'found': 'recalled_count',
    'by_chance': 'chance_recalled_count',
    'stretches': 'detection_count',
    'clicked_stretches': 'matched_detection_count',
}
_STORED_PROPERTIES = {'is_checked': 'is_validated', 'is_lost': 'is_at_chance_level'}


@dataclass(frozen=True)
class ClassFinding:
    """How well the held-out detections of one class agree with its points.

    Attributes:
        name: The class name.
        point_count: The number of points, including annotated segments.
        recalled_count: The number of points inside a detection.
        chance_recalled_count: Its expected value for detections at random positions.
        detection_count: The number of detections.
        matched_detection_count: The number of detections that overlap a point.
    """

    name: str
    point_count: float
    recalled_count: float
    chance_recalled_count: float
    detection_count: float
    matched_detection_count: float

    @property
    def is_validated(self) -> bool:
        """Whether the class has enough points for cross-validation."""
        return self.point_count >= _MIN_VALIDATION_POINTS

    @property
    def is_at_chance_level(self) -> bool:
        """Whether the class is validated, and its recall hardly exceeds that of chance."""
        gain = self.recalled_count - self.chance_recalled_count
        max_gain = self.point_count - self.chance_recalled_count
        return self.is_validated and gain <= _MAX_CHANCE_LEVEL_GAIN * max_gain

    def to_dict(self) -> dict[str, Any]:
        """Return the fields and both properties under the keys that projects store."""
        attributes = _STORED_FIELDS | _STORED_PROPERTIES
        return {key: getattr(self, name) for key, name in attributes.items()}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> 'ClassFinding':
        """Return the finding that ``to_dict`` stored, rejecting unknown and missing keys."""
        validate_stored_keys(stored, _STORED_FIELDS | _STORED_PROPERTIES, 'findings')
        return cls(**{name: stored[key] for key, name in _STORED_FIELDS.items()})


def class_findings(labels: PseudoLabels, classes: Sequence[str]) -> list[ClassFinding]:
    """Return the labeler's cross-validation result for each class.

    Args:
        labels: The pseudo labels of a trained model.
        classes: That model's class names.

    Returns:
        One finding per class, in the order of ``classes``.
    """
    rows = labels.class_statistics.tolist()
    return [ClassFinding(name, *row) for name, row in zip(classes, rows, strict=True)]


def format_findings(findings: Sequence[ClassFinding]) -> list[str]:
    """Return the lines that name the classes that cannot be checked, or were not learned."""
    lines = []
    if names := [finding.name for finding in findings if not finding.is_validated]:
        lines.append(f'These classes have too few points to check: {format_names(names)}.')
    if names := [finding.name for finding in findings if finding.is_at_chance_level]:
        lines.append(
            f'Held-out recall is near chance level for {format_names(names)}. Check that the point'
            ' times match the features (`snippet_seconds`, `fps`, `unit`) and that the features'
            ' can show the action, or add points.'
        )
    return lines


def format_estimates(labels: PseudoLabels, classes: Sequence[str]) -> list[str]:
    """Return a line each on annotation lag, co-occurrence and mined instances, if there are any.

    Args:
        labels: The pseudo labels of a trained model.
        classes: That model's class names.
    """
    lines = []
    if lag := np.median(labels.lag_seconds):
        lines.append(f'The points lag their actions by about {lag:.2g} s, and were moved back.')
    class_pairs = np.argwhere(np.triu(labels.cooccurrence))
    if names := [f'{classes[first]} + {classes[second]}' for first, second in class_pairs]:
        lines.append(f'These classes may co-occur: {format_names(names)}.')
    if count := np.count_nonzero(labels.instances.point_snippets == MINED):
        lines.append(f'Training included {format_count(count, "mined instance")} without a point.')
    return lines

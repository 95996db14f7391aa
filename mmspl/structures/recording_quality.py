"""What an extractor finds out about a recording that its features do not show."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .array_types import FloatArray

# A uniform image, an unchanging image, and fewer tracked animals than the recording has.
ANOMALY_KINDS = ('blank', 'frozen', 'missing_animal')
INTERVAL_KEYS = tuple(f'{kind}_intervals' for kind in ('invalid', *ANOMALY_KINDS))


@dataclass(frozen=True)
class RecordingQuality:
    """The unobserved time of a recording. Intervals are (K, 2) ascending, disjoint seconds.

    Attributes:
        invalid_intervals: Time that was certainly not observed.
        anomalies: Intervals by one of ``ANOMALY_KINDS``. They are invalid too, unless their kind is
            normal in the training set, as an unchanging image is where animals sleep.
        actor_size: The extent of what moves in a video, in image sides, if it was measured.
    """

    invalid_intervals: FloatArray = field(default_factory=lambda: np.empty((0, 2)))
    anomalies: Mapping[str, FloatArray] = field(default_factory=dict)
    actor_size: float | None = None

    def get_anomaly_intervals(self, kind: str) -> FloatArray:
        """Return the intervals of one of ``ANOMALY_KINDS``, which may be none."""
        return self.anomalies.get(kind, np.empty((0, 2)))

    def to_dict(self) -> dict[str, Any]:
        """Return the entries of a sidecar, without empty ones."""
        intervals = [self.invalid_intervals, *map(self.get_anomaly_intervals, ANOMALY_KINDS)]
        values = dict(zip(INTERVAL_KEYS, (spans.tolist() for spans in intervals), strict=True))
        return {
            key: value for key, value in (values | {'actor_size': self.actor_size}).items() if value
        }

    @classmethod
    def from_dict(cls, sidecar: Mapping[str, Any]) -> 'RecordingQuality':
        """Return the quality that a validated sidecar records."""
        invalid_intervals, *anomalies = (
            np.array(sidecar.get(key, ()), np.float64).reshape(-1, 2) for key in INTERVAL_KEYS
        )
        anomalies_by_kind = dict(zip(ANOMALY_KINDS, anomalies, strict=True))
        return cls(invalid_intervals, anomalies_by_kind, sidecar.get('actor_size'))

"""The per-recording metadata of a results file."""

from collections.abc import Sequence

import msgspec
import numpy as np

from mmspl.ops.intervals import find_gaps
from mmspl.structures.array_types import FloatArray

Intervals = Sequence[tuple[float, float]]
INTERVAL_FIELDS = tuple(
    f'{kind}_intervals' for kind in ('invalid', 'reviewed', 'verified', 'ignored')
)


class RecordingInfo(msgspec.Struct, kw_only=True, omit_defaults=True):
    """Which time of a recording the detections describe. The field names are keys of the file.

    Attributes:
        invalid_intervals: Seconds without usable input, such as lost tracking.
        is_out_of_distribution: Whether the recording is too far from the training data for its
            detections to be meaningful.
        distribution_distance: Its distance from the training data.
        reviewed_intervals: The only seconds that the model was run on; None for all of them.
        verified_intervals: Seconds in which ``merge`` made the rows agree with a person's points.
        ignored_intervals: Seconds whose detections ``test`` excluded from scoring.
        is_test_video: Whether ``test`` scored this recording.
        is_training_video: Whether the model was trained on it, or on a copy of it.
        is_partially_annotated: Whether only some of its actions have a point.
        frame_rate: Frames per second of the video or the tracks.
    """

    invalid_intervals: Intervals = ()
    is_out_of_distribution: bool = False
    distribution_distance: float | None = None
    reviewed_intervals: Intervals | None = None
    verified_intervals: Intervals = ()
    ignored_intervals: Intervals | None = None
    is_test_video: bool = False
    is_training_video: bool = False
    is_partially_annotated: bool = False
    frame_rate: float | None = None

    def __post_init__(self) -> None:
        # Callers may pass NumPy values, which the JSON encoder rejects.
        self.is_out_of_distribution = bool(self.is_out_of_distribution)
        for name in 'distribution_distance', 'frame_rate':
            if (value := getattr(self, name)) is not None:
                setattr(self, name, float(value))
        for name in INTERVAL_FIELDS:
            if (intervals := getattr(self, name)) is not None:
                spans = to_spans(intervals)
                if not (np.isfinite(spans).all() and (spans[:, 0] <= spans[:, 1]).all()):
                    raise ValueError(f'{name} must be finite, with no end before its start')
                setattr(self, name, tuple(map(tuple, spans.tolist())))

    def find_unobserved_intervals(self) -> FloatArray:
        """Return the (K, 2) ascending seconds that neither the model nor a person observed.

        The last end is infinite if the rest of the recording is unobserved.
        """
        excluded = [to_spans(self.invalid_intervals)]
        if self.is_out_of_distribution:
            excluded.append(to_spans([(0, np.inf)]))
        if self.reviewed_intervals is not None:
            excluded.append(find_gaps(to_spans(self.reviewed_intervals), 0, np.inf))
        predicted = find_gaps(np.concatenate(excluded), 0, np.inf)
        return find_gaps(np.concatenate([predicted, to_spans(self.verified_intervals)]), 0, np.inf)


def to_spans(intervals: Intervals | FloatArray) -> FloatArray:
    """Return intervals as a (K, 2) array, even if there are none."""
    return np.asarray(intervals, np.float64).reshape(-1, 2)

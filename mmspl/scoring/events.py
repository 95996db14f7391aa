"""Derived columns and a time unit check for event tables."""

import numpy as np

from mmspl.errors import InputError
from mmspl.structures import Points, Segments
from mmspl.structures.array_types import FloatArray, IntArray


def compute_groups(events: Points | Segments) -> IntArray:
    """Return the (N,) group of each event: ``video_id * class_count + label_id``."""
    return events.video_ids * len(events.labels) + events.label_ids


def get_video_durations(events: Points | Segments) -> FloatArray:
    """Return the (V,) duration of each video in seconds, or infinity where it is unknown."""
    return np.array([events.durations.get(video) or np.inf for video in events.videos])


def validate_time_unit(events: Points | Segments, description: str) -> None:
    """Check that the times are plausible as seconds.

    Args:
        events: Events with their videos' durations, where known.
        description: A plural noun for the events, for the error message.

    Raises:
        InputError: If more than half of the events start after the end of their video.
    """
    starts = events.times if isinstance(events, Points) else events.spans[:, 0]
    late_count = int((starts > get_video_durations(events)[events.video_ids]).sum())
    if 2 * late_count > len(events):
        raise InputError(
            f'{late_count:,} of {len(events):,} {description} start after the end of their video. '
            'Check that their times are in seconds.',
            code='time_unit_mismatch',
        )

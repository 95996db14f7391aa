"""The presentation time of every frame of a video, read from its packets without decoding."""

from pathlib import Path

import numpy as np

from mmspl.errors import InputError
from mmspl.structures.array_types import FloatArray
from mmspl.video.decoding import open_video

# A frame that is displayed for longer than both limits precedes a pause in the recording.
_MAX_FRAME_SECONDS = 5.0
_MAX_FRAME_DURATION_RATIO = 10  # Relative to the median, so that a time lapse has no pauses.


def read_frame_edges(path: str | Path) -> FloatArray:
    """Return the (F + 1,) ascending start times of a video's frames, and its duration.

    Raises:
        InputError: If the video is unreadable, or has no timestamps.
    """
    with open_video(path) as video:
        start_times = np.unique(np.fromiter(video.iter_packet_times(), np.float64))
    with open_video(path) as video:
        duration = video.measure_duration()
    if not len(start_times):
        raise InputError('The video has no timestamps.', code='unreadable_video', location=path)
    if duration <= start_times[-1] and len(start_times) > 1:  # The last packet has no duration.
        duration = 2 * start_times[-1] - start_times[-2]
    return np.append(start_times, duration)


def find_recording_pauses(frame_edges: FloatArray) -> FloatArray:
    """Return the (K, 2) intervals in seconds during which the camera recorded no frames."""
    frame_durations = np.diff(frame_edges)
    median_duration = np.median(frame_durations)
    max_duration = max(_MAX_FRAME_SECONDS, _MAX_FRAME_DURATION_RATIO * median_duration)
    indices = np.flatnonzero(frame_durations > max_duration)
    return np.stack([frame_edges[indices] + median_duration, frame_edges[indices + 1]], axis=1)

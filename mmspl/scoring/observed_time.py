"""The time of each recording that a time budget measures.

*Requested* time is the whole recording, or its reviewed intervals. *Observed* time is the part of
it that the results describe: see :class:`~mmspl.fileio.results.RecordingInfo`.
"""

import numpy as np

from mmspl.errors import InputError
from mmspl.fileio.results import Results
from mmspl.formatting import format_count, format_names
from mmspl.ops.intervals import IntervalSet, find_gaps
from mmspl.scoring.collect import TIME_DECIMALS
from mmspl.scoring.events import get_video_durations
from mmspl.scoring.video_matching import build_interval_set
from mmspl.structures import Points, Segments
from mmspl.structures.array_types import BoolArray, FloatArray


def build_requested_intervals(
    events: Points | Segments, reviewed: Segments | None, bout_spans: FloatArray, notes: list[str]
) -> tuple[IntervalSet, BoolArray]:
    """Return the requested intervals, and a (V,) mask of the videos for which they are known.

    Args:
        events: Events with their videos' durations, where known.
        reviewed: The reviewed intervals. A video without any is requested in full.
        bout_spans: (N, 2) all bouts. A video of unknown duration gets a placeholder interval that
            extends past the last of them.
        notes: Receives a note on the videos that ``reviewed`` lacks.

    Raises:
        InputError: If all reviewed intervals of a video start after its end.
    """
    videos = events.videos
    reviewed_set = build_interval_set(reviewed, videos, 'reviewed intervals', 'reviewed')
    durations = get_video_durations(events)
    reviewed_ends = np.minimum(reviewed_set.ends, durations[reviewed_set.groups])

    full_video_ids = np.flatnonzero(~reviewed_set.has_intervals)
    if reviewed is not None and len(full_video_ids):
        names = format_names((videos[index] for index in full_video_ids), 3)
        notes.append(f'Videos without reviewed intervals, observed in full: {names}.')
    video_ends = np.where(np.isfinite(durations), durations, bout_spans.max(initial=0) + 1)

    video_ids = np.concatenate([reviewed_set.groups, full_video_ids])
    starts = np.concatenate([reviewed_set.starts, np.zeros(len(full_video_ids))])
    ends = np.concatenate([reviewed_ends, video_ends[full_video_ids]])
    spans = np.stack([starts, ends], axis=1).round(TIME_DECIMALS)
    is_nonempty = spans[:, 0] < spans[:, 1]
    requested = IntervalSet(video_ids[is_nonempty], spans[is_nonempty], len(videos))
    if empty_videos := [videos[index] for index in np.flatnonzero(~requested.has_intervals)]:
        raise InputError(
            f'The reviewed intervals of {format_names(empty_videos, 3)} start after the end of the '
            'video. Check that their times are in seconds.',
            code='time_unit_mismatch',
            option='reviewed',
        )
    return requested, reviewed_set.has_intervals | np.isfinite(durations)


def remove_unobserved_time(
    requested: IntervalSet, events: Points | Segments, notes: list[str]
) -> IntervalSet:
    """Return the observed intervals. A video without any gets one of zero length.

    Args:
        requested: The requested intervals.
        events: Any events. Only ``Results`` have unobserved time.
        notes: Receives a note on the videos that have unobserved time.
    """
    if not isinstance(events, Results) or not events.recordings:
        return requested
    observed_spans = []
    for video_id, video in enumerate(events.videos):
        excluded = [
            find_gaps(get_group_spans(requested, video_id), 0, np.inf),
            events.get_recording(video).find_unobserved_intervals().round(TIME_DECIMALS),
        ]
        spans = find_gaps(np.concatenate(excluded), 0, np.inf)
        observed_spans.append(spans if len(spans) else np.zeros((1, 2)))
    video_ids = np.repeat(np.arange(len(events.videos)), [len(spans) for spans in observed_spans])
    observed = IntervalSet(video_ids, np.concatenate(observed_spans))

    lost_seconds = requested.compute_total_lengths() - observed.compute_total_lengths()
    if names := [events.videos[index] for index in np.flatnonzero(lost_seconds > 1e-3)]:
        notes.append(
            f'Excluded time that is invalid, unreviewed or out of distribution in '
            f'{format_count(len(names), "video")}: {format_names(names, 3)}.'
        )
    return observed


def get_group_spans(intervals: IntervalSet, group: int) -> FloatArray:
    """Return the (K, 2) ascending intervals of one group.

    Args:
        intervals: The set.
        group: A group, such as a video index.
    """
    rows = slice(*np.searchsorted(intervals.groups, [group, group + 1]))
    return np.stack([intervals.starts[rows], intervals.ends[rows]], axis=1)

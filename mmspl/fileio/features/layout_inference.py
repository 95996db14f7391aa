"""Inference of the time axis of stored features."""

from collections import Counter
from collections.abc import Mapping

from mmspl.errors import InputError

from .reader import FeatureVideo

# The open range of annotated time over feature duration in which an axis can be time.
_MIN_COVERAGE = 0.5
_MAX_COVERAGE = 1.1


def infer_layout(
    videos: Mapping[str, FeatureVideo],
    durations: Mapping[str, float],
    last_event_times: Mapping[str, float],
) -> str:
    """Return ``'TD'`` or ``'DT'``.

    The channel axis is the one whose size more videos have in common. If all arrays have the same
    shape, the time axis is the one whose length matches the annotations.

    Args:
        videos: The features, by video name.
        durations: The known video durations in seconds.
        last_event_times: The time of each video's last annotation in seconds.

    Raises:
        InputError: If the layout is ambiguous.
    """
    if any(video.sidecar or video.stored_columns for video in videos.values()):
        return 'TD'
    shapes = [video.shapes[0] for video in videos.values()]
    same_rows_count, same_columns_count = (
        max(Counter(sizes).values()) for sizes in zip(*shapes, strict=True)
    )
    if same_rows_count != same_columns_count:
        return 'TD' if same_columns_count > same_rows_count else 'DT'
    if same_rows_count < len(shapes):
        return 'TD'  # The widths differ in either layout, which dataset validation reports.

    # With a wrong stride, event times could match the wrong axis, so the rare 'DT' needs durations.
    if _find_time_axes(videos, durations) == [1]:
        return 'DT'
    if any(_find_time_axes(videos, times) == [0] for times in (durations, last_event_times)):
        return 'TD'
    row_count, column_count = shapes[0]
    raise InputError(
        f'Every feature array is {row_count} x {column_count}, and the annotations do not '
        f'determine the time axis. Use `layout=TD` for {row_count} snippets or `layout=DT` for '
        f'{column_count}.',
        code='ambiguous_layout',
        option='layout',
    )


def _find_time_axes(videos: Mapping[str, FeatureVideo], times: Mapping[str, float]) -> list[int]:
    """Return the axes whose lengths are consistent with videos that last until ``times``."""
    axes = []
    for axis in (0, 1):
        coverages = [
            times[name] / video.stored_time_base.compute_duration(video.shapes[0][axis] + 1)
            for name, video in videos.items()
            if name in times
        ]
        if coverages and _MIN_COVERAGE < max(coverages) < _MAX_COVERAGE:
            axes.append(axis)
    return axes

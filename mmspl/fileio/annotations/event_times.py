"""Conversion of event times to seconds, their validation, and reduction to points or segments."""

from dataclasses import replace

import numpy as np

from mmspl.errors import InputError
from mmspl.fileio.per_video import parse_positive_number
from mmspl.structures.array_types import BoolArray, FloatArray, IntArray
from mmspl.structures.time_base import convert_frames_to_seconds

from .records import NO_FPS, OPEN_END, Records

MAX_SECONDS = 1e8  # Three years: longer than any recording, and below any Unix time since 1973.


def convert_frame_times(records: Records) -> None:
    """Convert frames to seconds, at the file's frame rate or else that of the ``fps`` option."""
    if (records.fps != NO_FPS).any():
        records.mark_used('fps')
    option_fps = parse_positive_number(records.options.fps)
    file_fps = records.fps[records.fps > NO_FPS]
    if option_fps and (file_fps != option_fps).any():
        records.add_note(f"used the file's frame rate, not {option_fps:g}.")

    needs_fps = np.isnan(records.fps) & records.is_selected
    if needs_fps.any():
        records.fps[needs_fps] = _look_up_frame_rates(records, records.video.ids[needs_fps])
    _reject_missing_frame_rates(records)

    is_frames = records.is_selected & (records.fps != NO_FPS)
    for times in (records.start, records.end):
        times[is_frames] = convert_frames_to_seconds(times[is_frames], records.fps[is_frames])


def _look_up_frame_rates(records: Records, video_ids: IntArray) -> FloatArray:
    """Return the ``fps`` option's frame rate for each video id, or NaN where it has none."""
    fps_lookup = records.fps_lookup
    frame_rates = np.full(len(records.video.names), np.nan)
    for video_id in np.unique(video_ids):
        try:
            frame_rates[video_id] = fps_lookup(records.video.names[video_id]) or np.nan
        except InputError as error:
            records.errors += [
                replace(
                    diagnostic,
                    message=f'frame rate lookup failed: {diagnostic.message}',
                    location=diagnostic.location or records.origin,
                    option='fps',
                )
                for diagnostic in error.diagnostics
            ]
    return frame_rates[video_ids]


def _reject_missing_frame_rates(records: Records) -> None:
    if records.options.fps is None:
        records.reject_row_group(
            np.isnan(records.fps),
            'the times are frame numbers, and the file has no frame rate. Use `fps=RATE`, or '
            '`fps=FILE` with the rate of each video (such as fps_dict.json or gt_full.json). For '
            "Label Studio, use the frameRate of the project's Video tag (24 if it has none).",
            code='missing_frame_rate',
            option='fps',
        )
        return
    rows = np.flatnonzero(np.isnan(records.fps) & records.is_selected)
    _, first_indices = np.unique(records.video.ids[rows], return_index=True)
    for row in rows[first_indices].tolist():  # One error per video.
        records.add_error(
            f'`fps` has no frame rate for {records.video[row]!r}.',
            code='missing_frame_rate',
            location=records.locations[row],
            option='fps',
        )
    records.is_selected[rows] = False


def validate_times(records: Records) -> None:
    """Reject negative times, absolute dates, and intervals that end before they start."""
    starts, ends = records.start, records.end
    records.reject_rows(
        starts < 0,
        lambda row: f'{starts[row]:g} s is before the start of the video.',
        code='negative_time',
    )
    records.reject_row_group(
        (starts > MAX_SECONDS) | ((ends > MAX_SECONDS) & (ends != OPEN_END)),
        "the time is years into the video. Measure times from the video's start, not from a date "
        '(for BORIS, read the project instead of an export).',
        code='absolute_time',
    )
    records.reject_rows(
        ends < starts,
        lambda row: f'the event ends at {ends[row]:g} s, before its start at {starts[row]:g} s.',
        code='end_before_start',
    )


def has_only_segments(records: Records) -> bool:
    """Return whether all events are intervals, and ``intervals`` does not reduce or skip them."""
    if records.options.intervals not in (None, 'keep'):
        return False
    starts, ends = records.start[records.is_selected], records.end[records.is_selected]
    return not np.isnan(ends).any() and bool((ends > starts).any())


def convert_to_points(records: Records) -> None:
    """Apply the ``intervals`` option, and set each point's end to its start.

    Negative intervals keep their extent, as do all intervals with ``intervals='keep'``.
    """
    mode = records.options.intervals
    keeps_extent = records.is_negative | (mode == 'keep')
    is_reducible = (records.end > records.start) & ~keeps_extent
    needs_end = keeps_extent | (mode in ('center', 'end'))
    _reject_open_intervals(records, needs_end)
    if mode is None:
        records.reject_row_group(
            is_reducible,
            'expected a point, but found an interval. Use `intervals=keep` to train on its start '
            'and end; start, center or end to reduce it to that point (start for key presses in '
            'VIA); or skip.',
            code='unexpected_interval',
            option='intervals',
        )
    elif mode == 'skip':
        records.drop_rows(is_reducible, 'intervals')
    elif mode == 'center':
        records.start = np.where(is_reducible, (records.start + records.end) / 2, records.start)
    elif mode == 'end':
        records.start = np.where(is_reducible, records.end, records.start)
    records.end = np.where(keeps_extent & (records.end > records.start), records.end, records.start)


def validate_segments(records: Records) -> None:
    """Reject events without an end, and note those of zero length."""
    _reject_open_intervals(records, records.is_selected)
    records.reject_row_group(
        np.isnan(records.end),
        'expected a start and an end, but found a point. If only some labels are intervals, '
        'select those with `labels`.',
        code='unexpected_point',
        option='labels',
    )
    if empty_count := int((records.is_selected & (records.end == records.start)).sum()):
        records.add_note(f'{empty_count} intervals have zero length.')


def _reject_open_intervals(records: Records, mask: BoolArray) -> None:
    records.reject_rows(
        mask & (records.end == OPEN_END),
        lambda row: f'{records.label[row]!r} starts here and never stops.',
        code='unclosed_interval',
    )

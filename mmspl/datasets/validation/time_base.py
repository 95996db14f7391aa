"""Checks that the annotations and the features have the same time base.

With a wrong frame rate, stride or unit, training runs normally and scores near zero. So each
symptom is an error: a mismatch with the durations, events past the end, or events that end early.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from mmspl.errors import Diagnostic, ValidationReport
from mmspl.formatting import format_count
from mmspl.structures.array_types import FloatArray

from ..annotation_matching import EventKind, MatchedEvents
from ..store import Store
from ..time_typos import DOT_FOR_COLON, detect_time_typo
from ..video_record import VideoRecord

# Each video with the (N, 2) spans of its events, in seconds.
VideoSpans = Sequence[tuple[VideoRecord, FloatArray]]

# A container's duration includes its audio, which may be slightly longer than the video.
_CONTAINER_TOLERANCE_SECONDS = 0.25
# A duration mismatch in a single video is only a warning up to these seconds plus this fraction.
_MINOR_MISMATCH_SECONDS = 1
_MINOR_MISMATCH_FRACTION = 0.02

# The ratios of the last event's time to the duration that suggest other units.
_MIN_MILLISECONDS_RATIO = 300
_MIN_FRAMES_RATIO = 9
_MAX_MINUTES_RATIO = 0.03
# Events are early if they end before this fraction of their videos; 25 for 30 fps gives 0.83.
_MAX_EARLY_FRACTION = 0.85
_MAX_EARLY_P_VALUE = 1e-4
# This many decimal minutes all stay below .60 with probability 0.6 ** 18, about 1e-4.
_MIN_DISTINCT_DECIMAL_MINUTES = 18
# With a common cause, this many events outside their video are listed as examples.
_MAX_LATE_EXAMPLES = 5

_UNIT_HINT = 'State their unit with `unit` and, for frames, their rate with `fps`.'


class EarlyEvents(NamedTuple):
    """The finding that all events lie near the start of their videos.

    Attributes:
        message: The symptom and its probable cause.
        is_warning: Whether valid data can plausibly have this symptom.
        suggests_wrong_unit: Whether the events are as early as times in minutes would be.
    """

    message: str
    is_warning: bool
    suggests_wrong_unit: bool


def validate_durations(
    videos: Sequence[VideoRecord], store: Store, missing_tail: float, report: ValidationReport
) -> None:
    """Report features that are longer or shorter than the known duration of their video.

    Args:
        videos: Measured videos. Those without a known duration are skipped.
        store: The source of the inputs, which describes the stride that would fit.
        missing_tail: Seconds by which features may end before their video.
        report: Receives errors of the heuristic check ``'duration'``, and warnings.
    """
    videos = [video for video in videos if video.known_duration]
    if not videos:
        return
    end_times = np.array([video.end_time for video in videos])
    durations = np.array([video.duration for video in videos])
    tolerances = np.array([video.end_tolerance for video in videos]) + _CONTAINER_TOLERANCE_SECONDS
    gaps = np.where(
        end_times > durations, end_times - durations, durations - end_times - missing_tail
    )
    excess_seconds = gaps - tolerances
    ratios = durations / end_times
    mismatches = np.flatnonzero(excess_seconds > 0)

    def describe_mismatch(index: int) -> str:
        video = videos[index]
        return (
            f'its {video.length:,} snippets cover {video.end_time:.1f} s, but the video lasts '
            f'{video.duration:.1f} s; {store.format_scaled_stride(video, ratios[index])} would fit.'
        )

    # A common cause shifts most videos in one direction. Then even 30 for 29.97 fps is an error.
    if len(videos) > 1 and abs(np.sign(ratios[mismatches] - 1).sum()) > len(videos) / 2:
        median_index = int(mismatches[np.argsort(ratios[mismatches])[len(mismatches) // 2]])
        message = (
            f'The features of {len(mismatches)} of {len(videos)} videos do not match their '
            f'duration. {videos[median_index].name}: {describe_mismatch(median_index)}'
        )
        report.add_heuristic_errors('duration', [Diagnostic(message, 'duration_mismatch')])
        return

    errors = []
    for index in mismatches.tolist():
        diagnostic = Diagnostic(describe_mismatch(index), 'duration_mismatch', videos[index].name)
        max_minor_seconds = _MINOR_MISMATCH_SECONDS + _MINOR_MISMATCH_FRACTION * durations[index]
        if excess_seconds[index] > max_minor_seconds:
            errors.append(diagnostic)
        else:
            report.warnings.append(str(diagnostic))
    report.add_heuristic_errors('duration', errors)


def validate_event_times(
    videos: Sequence[VideoRecord], matched: MatchedEvents, store: Store, report: ValidationReport
) -> None:
    """Report events outside their video or in mistyped notation, with the probable cause.

    Args:
        videos: The annotated videos.
        matched: Points or segments.
        store: The source of the inputs, which describes the stride that would fit.
        report: Receives errors, including those of the heuristic checks ``'late_segments'`` and
            ``'early_events'``, and warnings.
    """
    noun = matched.kind.value
    video_spans = _get_video_spans(videos, matched)
    outside_errors = find_events_outside_videos(videos, matched, report.accept)
    if common_cause := _find_late_event_cause(video_spans, store, noun):
        report.errors += [common_cause, *outside_errors[:_MAX_LATE_EXAMPLES]]
    elif matched.kind is EventKind.POINT:
        report.errors += outside_errors
    else:
        report.add_heuristic_errors('late_segments', outside_errors)

    _validate_decimal_minutes(matched.spans, report)


def find_early_events(
    videos: Sequence[VideoRecord], matched: MatchedEvents, store: Store
) -> EarlyEvents | None:
    """Return a finding if all events lie improbably close to the start of their videos.

    Args:
        videos: The annotated videos.
        matched: Points or segments.
        store: The source of the inputs, which describes the stride that would fit.
    """
    video_spans = [pair for pair in _get_video_spans(videos, matched) if len(pair[1])]
    finding = _find_early_spans(video_spans, store, matched.kind.value)
    if finding and finding.suggests_wrong_unit:
        return finding
    # Any lesser earliness is expected where only some intervals are reviewed and valid.
    fully_usable = [(video, spans) for video, spans in video_spans if video.is_fully_usable]
    return _find_early_spans(fully_usable, store, matched.kind.value)


def find_events_outside_videos(
    videos: Sequence[VideoRecord], matched: MatchedEvents, accepted_checks: Collection[str]
) -> list[Diagnostic]:
    """Return a diagnostic for each event that lies outside its video.

    Args:
        videos: Measured videos.
        matched: Events of any kind.
        accepted_checks: If it has ``'duration'``, a video ends with its features, whatever its
            known duration.
    """
    diagnostics = []
    for video in videos:
        rows = matched.get_rows(video.name)
        starts, ends = matched.spans[rows].T
        min_time = max(0, video.time_base.offset - video.end_tolerance)
        if video.known_duration and 'duration' not in accepted_checks:
            max_time = video.known_duration + video.time_base.stride
        else:
            max_time = video.end_time + video.end_tolerance
        # An annotated segment counts as a point at its center.
        times = (starts + ends) / 2 if matched.kind is EventKind.POINT else starts
        for row in rows[(times > max_time) | (ends < min_time)]:
            message = (
                f'{matched.describe_event(row)} lies outside {video.name}, which spans '
                f'{max(0, video.time_base.offset):g} to {video.duration:.1f} s.'
            )
            diagnostics.append(
                Diagnostic(message, 'event_outside_video', matched.get_location(row))
            )
    return diagnostics


def _get_video_spans(videos: Sequence[VideoRecord], matched: MatchedEvents) -> VideoSpans:
    return [(video, matched.spans[matched.get_rows(video.name)]) for video in videos]


def _find_late_event_cause(video_spans: VideoSpans, store: Store, noun: str) -> Diagnostic | None:
    """Return the probable cause if events lie past the end of many videos, or else None."""
    videos = [video for video, _ in video_spans]
    last_times = np.array([spans.max(initial=0) for _, spans in video_spans])
    max_times = [max(video.end_time, video.duration) + video.end_tolerance for video in videos]
    relative_times = last_times / np.array(max_times)
    late_count = int((relative_times > 1).sum())
    annotated_count = int(np.count_nonzero(last_times))
    if late_count < max(min(2, annotated_count), annotated_count / 4, 1):
        return None

    latest_video = videos[relative_times.argmax()]
    ratio = last_times[relative_times.argmax()] / latest_video.duration
    stride = f'{store.format_scaled_stride(latest_video, ratio)} or slightly more'
    if typo_hint := _find_typo_hint(video_spans):
        cause = typo_hint
    elif ratio > _MIN_MILLISECONDS_RATIO:
        cause = f'They look like milliseconds. {_UNIT_HINT}'
    elif ratio > _MIN_FRAMES_RATIO:
        cause = (
            f'They look like frame numbers. {_UNIT_HINT} If they are seconds, {stride} would fit.'
        )
    elif latest_video.known_duration:
        cause = 'If they were read as frame numbers, their rate `fps` is too low.'
    else:
        cause = f'Either {stride} would fit, or their frame rate `fps` is too low.'
    message = (
        f'{noun.capitalize()}s lie past the end of {late_count} of '
        f'{format_count(len(videos), "video")}, at up to {ratio:.3g} times the duration. {cause}'
    )
    return Diagnostic(message, 'late_events')


def _validate_decimal_minutes(times: FloatArray, report: ValidationReport) -> None:
    """Report times such as 2.22, intended as 2:22, that were read as decimal minutes."""
    if not (times >= 60).any():
        return
    if detect_time_typo(times / 60, _MIN_DISTINCT_DECIMAL_MINUTES) is DOT_FOR_COLON:
        message = f'The times were read as decimal minutes. {DOT_FOR_COLON.hint} Omit `unit`.'
        report.add_heuristic_errors('early_events', [Diagnostic(message, 'mistyped_times')])


def _find_early_spans(video_spans: VideoSpans, store: Store, noun: str) -> EarlyEvents | None:
    """Test videos that have events. A video ends with its last reviewed interval."""
    if not video_spans:
        return None
    event_count = sum(len(spans) for _, spans in video_spans)
    end_times = np.array(
        [
            video.end_time if video.reviewed is None else min(video.end_time, video.reviewed.max())
            for video, _ in video_spans
        ]
    )
    first_fractions = np.array([spans.min() for _, spans in video_spans]) / end_times
    last_fractions = np.array([spans.max() for _, spans in video_spans]) / end_times
    latest_video, _ = video_spans[last_fractions.argmax()]
    fraction = max(float(last_fractions.max()), 1e-9)
    # The power is the p-value under the null hypothesis of uniformly distributed events.
    if fraction > _MAX_EARLY_FRACTION or fraction**event_count > _MAX_EARLY_P_VALUE:
        return None

    if fraction < _MAX_MINUTES_RATIO:
        typo_hint = _find_typo_hint(video_spans)
        unit = 'minutes or fractions of the video'
    else:
        typo_hint = None
        unit = 'frame numbers that were read at too high a rate'
    if typo_hint:
        cause = f'{typo_hint} Only if 2.5 means 2:30, use `unit=minutes`.'
    elif latest_video.known_duration:
        cause = f'The times may be {unit}.'
    else:
        stride = store.format_scaled_stride(latest_video, fraction)
        cause = f'Either {stride} or slightly more would fit, or the times are {unit}.'
    message = (
        f'All {event_count:,} {noun}s lie in the first {fraction:.1%} of their videos. {cause}'
    )

    # A wrong stride does not explain a similar interval without events at the start.
    is_idle_at_both_ends = 1 - fraction < 0.05 + 2 * first_fractions.min()
    is_warning = fraction > 0.5 and bool(latest_video.known_duration or is_idle_at_both_ends)
    return EarlyEvents(message, is_warning, fraction < _MAX_MINUTES_RATIO)


def _find_typo_hint(video_spans: VideoSpans) -> str | None:
    """Return the hint of a detected typo, if the corrected times lie inside their videos."""
    typo = detect_time_typo(np.concatenate([spans for _, spans in video_spans]))
    if typo is None:
        return None
    for video, spans in video_spans:
        if not (typo.correct_times(spans) <= video.duration + video.end_tolerance).all():
            return None
    return typo.hint

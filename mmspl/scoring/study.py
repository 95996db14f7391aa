"""Joining of the files of each recording in a study sheet into one time axis."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TypeVar, cast

import numpy as np

from mmspl.errors import InputError
from mmspl.fileio.names import NameIndex
from mmspl.fileio.results import RecordingInfo, Results
from mmspl.fileio.results.recording_info import to_spans
from mmspl.fileio.study_sheet import StudyRecording, StudySheet
from mmspl.formatting import format_count, format_names
from mmspl.structures import Points, Segments

STUDY_COLUMNS = ('animal', 'group')
# Bouts this close to both sides of the cut between two parts are one bout.
_MAX_CUT_DISTANCE_SECONDS = 0.5

EventsT = TypeVar('EventsT', bound=Points | Segments)


class StudyLayout:
    """The position of each video in the recordings of a study.

    Args:
        sheet: The study sheet.
        events: The events of the videos, with their durations.

    Attributes:
        recordings: The recordings that have videos in ``events``, with those videos' names.
        notes: A note on the recordings that have none.

    Raises:
        InputError: If a video has no row, or a part or its duration is missing.
    """

    def __init__(self, sheet: StudySheet, events: Points | Segments) -> None:
        videos_by_part = sheet.match_videos(events.videos)
        self._durations = events.durations
        self.recordings: list[StudyRecording] = []
        absent_names = []
        for recording in sheet.recordings:
            missing = [part for part in recording.parts if part not in videos_by_part]
            if missing == recording.parts:
                absent_names.append(recording.name or missing[0])
            elif missing:
                raise InputError(
                    f'the input lacks {format_names(missing)} of the recording {recording.name!r}.',
                    code='missing_part',
                    location=sheet.path,
                    option='study',
                )
            else:
                parts = [videos_by_part[part] for part in recording.parts]
                self.recordings.append(
                    replace(recording, name=recording.name or parts[0], parts=parts)
                )
        self.notes = []
        if absent_names:
            count = format_count(len(absent_names), 'recording')
            self.notes.append(
                f'The input lacks {count} of the study: {format_names(absent_names, 3)}.'
            )

        self._positions: dict[str, tuple[int, float]] = {}  # Recording index and start in seconds.
        for index, recording in enumerate(self.recordings):
            starts = np.cumsum([0.0, *map(self._require_duration, recording.parts[:-1])])
            for part, start in zip(recording.parts, starts.tolist(), strict=True):
                self._positions[part] = index, start

    def join_events(self, events: EventsT) -> EventsT:
        """Return events on their recordings' time axes, with the bouts across a cut joined."""
        joined = self.shift_events(events)
        joined.durations = {
            recording.name: self._positions[last][1] + self._durations[last]
            for recording in self.recordings
            if (last := recording.parts[-1]) in self._durations
        }
        if isinstance(events, Results) and isinstance(joined, Results):
            joined.recordings = {
                recording.name: self._join_recording_info(recording.parts, events)
                for recording in self.recordings
            }
        cuts = [position for position in self._positions.values() if position[1]]
        return _join_cut_bouts(joined, cuts)

    def shift_events(self, events: EventsT) -> EventsT:
        """Return the events of the study's videos on their recordings' time axes."""
        matches = NameIndex(self._positions).match_names(events.videos)
        positions = [self._positions.get(matches[video] or '', (-1, 0)) for video in events.videos]
        indices, starts = np.reshape(positions, (-1, 2))[events.video_ids].T
        spans = events.spans
        if isinstance(events, Segments):  # An interval must not extend into the next part.
            ends = [self._durations.get(matches[video] or '', np.inf) for video in events.videos]
            is_inside = spans[:, :1] < (limits := np.array(ends)[events.video_ids, None])
            spans = np.minimum(spans, limits)
            indices = np.where(is_inside[:, 0], indices, -1)
        shifted = replace(
            events,
            videos=[recording.name for recording in self.recordings],
            video_ids=indices.astype(np.int64),
            spans=spans + starts[:, None],
        )
        if isinstance(shifted, Points):
            shifted.times = shifted.times + starts
        return cast(EventsT, shifted.select_rows(indices >= 0))

    def get_columns(self) -> Mapping[str, list[str | None]]:
        """Return the ``STUDY_COLUMNS``, with one value for each recording."""
        return {
            name: [getattr(recording, name) or None for recording in self.recordings]
            for name in STUDY_COLUMNS
        }

    def _require_duration(self, video: str) -> float:
        if not self._durations.get(video):
            raise InputError(
                f'Joining parts requires the duration of {video!r}. JSON results record it; '
                'otherwise set `durations`.',
                code='missing_duration',
                option='durations',
            )
        return self._durations[video]

    def _join_recording_info(self, parts: Sequence[str], results: Results) -> RecordingInfo:
        infos = [results.get_recording(part) for part in parts]
        if len(parts) == 1:
            return infos[0]
        invalid, verified = [], []
        for part, info in zip(parts, infos, strict=True):
            start, duration = self._positions[part][1], self._require_duration(part)
            invalid.append(start + info.find_unobserved_intervals().clip(0, duration))
            verified.append(start + to_spans(info.verified_intervals).clip(0, duration))
        return RecordingInfo(
            invalid_intervals=np.concatenate(invalid).tolist(),
            verified_intervals=np.concatenate(verified).tolist(),
            is_out_of_distribution=all(info.is_out_of_distribution for info in infos),
        )


def _join_cut_bouts(events: EventsT, cuts: list[tuple[int, float]]) -> EventsT:
    """Join the rows that meet at a cut, unless both were merged from annotations."""
    sources = events.sources if isinstance(events, Results) else None
    is_kept = np.ones(len(events), bool)
    starts, ends = events.spans.T  # Views, through which the spans are extended.
    for video_id, time in cuts:
        is_candidate = is_kept & (events.video_ids == video_id)
        is_before = (starts < time) & (ends >= time - _MAX_CUT_DISTANCE_SECONDS)
        is_after = (starts >= time) & (starts <= time + _MAX_CUT_DISTANCE_SECONDS)
        for second in np.flatnonzero(is_candidate & is_after):
            is_same_class = events.label_ids == events.label_ids[second]
            if not len(rows := np.flatnonzero(is_candidate & is_before & is_same_class)):
                continue
            first = rows[ends[rows].argmax()]
            if sources is not None:
                if 'model' not in (pair := {sources[first], sources[second]}):
                    continue
                sources[first] = 'model' if len(pair) == 1 else 'point'
            ends[first], is_kept[second] = max(ends[first], ends[second]), False
    return cast(EventsT, events.select_rows(is_kept))

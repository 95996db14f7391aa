"""The timeline of a BORIS observation, which the project and export readers share."""

import math
from bisect import bisect_right
from itertools import accumulate
from typing import NamedTuple

from mmspl.errors import InputError
from mmspl.fileio.names import clean_text

from .records import NO_END, OPEN_END, Position, Records

_DEFAULT_SUBJECT = 'No focal subject'  # BORIS's name for an empty subject.
_MAX_OVERLAP_SECONDS = 1  # Creation times are rounded to whole seconds.


class _OpenState(NamedTuple):
    position: Position
    start: float


class Observation:
    """Maps events from an observation's timeline to times within its videos.

    Args:
        records: Receives the events.
        name: The observation's id.
        videos: The files queued in player 1, or one empty name for a live observation.
        durations: The seconds of each file, or None where unknown.
        offset: The seconds that BORIS added to every time.
        creation_times: The creation time of each file in seconds, if the timeline is based on
            these. By default the files follow each other without gaps.

    Attributes:
        videos: The files in timeline order.
    """

    def __init__(
        self,
        records: Records,
        name: str,
        videos: list[str],
        durations: list[float | None],
        offset: float = 0.0,
        creation_times: list[float] | None = None,
    ) -> None:
        records.has_label_vocabulary = True
        self._records = records
        self._name = name
        self._offset = offset
        self._open_states: dict[tuple[str, ...], _OpenState] = {}

        duration_by_video = dict(zip(videos, durations, strict=True))
        for video in videos[:-1]:
            if not duration_by_video[video]:
                raise InputError(
                    f'observation {name!r} queues several videos on one timeline, and the file '
                    f'lacks the duration of {video!r}. Read the .boris project instead, or set '
                    '`durations=FILE` to a JSON file with the seconds of each video.',
                    code='missing_duration',
                    option='durations',
                )
        if not creation_times:
            self.videos = videos
            self._starts = [0.0, *accumulate(duration or 0 for duration in durations[:-1])]
            self._ends = [*self._starts[1:], math.inf]
            return

        timeline = sorted(zip(creation_times, videos, strict=True))
        self.videos = [video for _, video in timeline]
        self._starts = [start for start, _ in timeline]
        self._ends = [start + (duration_by_video[video] or 0) for start, video in timeline[:-1]]
        for end, next_start in zip(self._ends, self._starts[1:], strict=True):
            if end - next_start > _MAX_OVERLAP_SECONDS:
                raise InputError(
                    'the videos overlap according to their creation times, so an event may belong '
                    'to several.',
                    code='overlapping_videos',
                )
        self._ends.append(math.inf)

    def find_video_index(self, seconds: float) -> int:
        """Return the index of the video at a time on the timeline, without the offset."""
        return max(bisect_right(self._starts, seconds + 1e-7) - 1, 0)

    def add_event(
        self, position: Position, subject: str, label: str, start: float, end: float = NO_END
    ) -> None:
        """Add a point or state event. A state that spans several videos is split between them.

        Args:
            position: The event's position in the file.
            subject: The subject's name, which may be empty.
            label: The behavior's code.
            start: Seconds on the timeline, including the offset.
            end: The end of a state, likewise.
        """
        start = round(start - self._offset, 6)
        end = round(end - self._offset, 6)
        for index in range(self.find_video_index(start), len(self.videos)):
            video_start = self._starts[index]
            is_last_video = index == len(self.videos) - 1
            reaches_next_video = not is_last_video and self._starts[index + 1] < end < OPEN_END
            clipped_end = self._ends[index] if reaches_next_video else end
            self._records.add(
                position,
                self.videos[index],
                label,
                round(start - video_start, 6),
                end=round(clipped_end - video_start, 6),
                subject=subject.strip() or _DEFAULT_SUBJECT,
                part=self._name,
            )
            if not reaches_next_video:
                break
            start = self._starts[index + 1]

    def toggle_state(
        self, position: Position, key: tuple[str, ...], time: float, status: str | None = None
    ) -> None:
        """Start or stop a state event.

        Args:
            position: The position of this start or stop in the file.
            key: The state's subject, behavior and modifiers.
            time: Seconds on the timeline, including the offset.
            status: ``'start'`` or ``'stop'``. By default the two alternate.
        """
        key = tuple(map(clean_text, key))
        subject, label = key[0], key[1]
        open_state = self._open_states.pop(key, None)
        if open_state is not None:
            end = OPEN_END if status == 'start' else time
            self.add_event(open_state.position, subject, label, open_state.start, end)
        elif status == 'stop':
            raise InputError(f'{label!r} stops here without a start.', code='unmatched_stop')
        if status == 'start' or open_state is None:
            self._open_states[key] = _OpenState(position, time)

    def flush_open_states(self) -> None:
        """Add the states that never stopped, with ``OPEN_END``."""
        for (subject, label, *_), state in self._open_states.items():
            self.add_event(state.position, subject, label, state.start, OPEN_END)

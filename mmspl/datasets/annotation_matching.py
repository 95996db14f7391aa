"""The events of annotation files, matched to a store's videos and a dataset's classes."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from typing import Generic, TypeVar

import numpy as np

from mmspl.fileio.names import to_class_indices
from mmspl.structures import ALL_CLASSES, Points, Segments
from mmspl.structures.array_types import FloatArray, IntArray
from mmspl.structures.events import ANY_CLASS

# The class index of a label that is not among the classes.
UNKNOWN_CLASS = -2

EventsT = TypeVar('EventsT', Points, Segments)


class EventKind(Enum):
    """The role of an annotation file's events. The value is the noun that messages use."""

    POINT = 'point'
    SAMPLED_POINT = 'sampled point'
    NEGATIVE = 'negative'
    SEGMENT = 'segment'
    REVIEWED = 'reviewed interval'
    IGNORED = 'ignored interval'


@dataclass(frozen=True)
class MatchedEvents(Generic[EventsT]):
    """N events of one kind, grouped by video.

    Attributes:
        events: The events as they were read.
        kind: Their role.
        spans: (N, 2) start and end in seconds, which are equal for a plain point.
        class_indices: (N,) a class index, ``UNKNOWN_CLASS``, or for a negative ``ALL_CLASSES``.
        rows_by_video: The indices of the events of each listed video that the store has.
    """

    events: EventsT
    kind: EventKind
    spans: FloatArray
    class_indices: IntArray
    rows_by_video: dict[str, IntArray]

    def get_rows(self, video_name: str) -> IntArray:
        """Return the indices of a video's events, which may be none."""
        return self.rows_by_video.get(video_name, np.empty(0, np.int64))

    def get_label(self, row: int) -> str:
        """Return the label of an event."""
        return self.events.labels[self.events.label_ids[row]]

    def get_location(self, row: int) -> str:
        """Return the source location of an event, or else the name of its video."""
        if len(self.events.locations):
            return self.events.locations[row]
        return self.events.videos[self.events.video_ids[row]]

    def describe_event(self, row: int) -> str:
        """Return a phrase that identifies an event, such as ``the point at 12 s``."""
        start, end = self.spans[row]
        if start == end:
            return f'the {self.kind.value} at {start:g} s'
        noun = 'segment' if self.kind is EventKind.POINT else self.kind.value
        return f'the {noun} from {start:g} to {end:g} s'

    def find_annotated_videos(self) -> set[str]:
        """Return the names of the videos that have at least one event."""
        return {name for name, rows in self.rows_by_video.items() if len(rows)}

    def compute_last_times(self) -> dict[str, float]:
        """Return the end of each annotated video's last event, in seconds."""
        return {
            name: float(self.spans[rows, 1].max())
            for name, rows in self.rows_by_video.items()
            if len(rows)
        }

    def select_before(self, end_times: dict[str, float]) -> 'MatchedEvents[EventsT]':
        """Return the events of the videos in ``end_times`` that start before that time."""
        rows_by_video = {}
        for name, end_time in end_times.items():
            rows = self.get_rows(name)
            rows_by_video[name] = rows[self.spans[rows, 0] < end_time]
        return replace(self, rows_by_video=rows_by_video)


@dataclass(frozen=True)
class MatchedAnnotations:
    """The annotations of a dataset. A field is None if its file is not configured or unreadable.

    Attributes:
        points: The points and annotated segments.
        negatives: The negatives from the same files.
        segments: The ground-truth segments.
        reviewed: The reviewed intervals.
        ignored: The intervals that are excluded from evaluation.
    """

    points: MatchedEvents[Points] | None = None
    negatives: MatchedEvents[Points] | None = None
    segments: MatchedEvents[Segments] | None = None
    reviewed: MatchedEvents[Segments] | None = None
    ignored: MatchedEvents[Segments] | None = None

    def iter_files(self) -> Iterator[MatchedEvents]:
        """Yield the events of each file; ``points`` stands for the file of the negatives too."""
        yield from filter(None, [self.points, self.segments, self.reviewed, self.ignored])

    def iter_actions(self) -> Iterator[MatchedEvents]:
        """Yield the events that mark action instances: the points, then the segments."""
        yield from filter(None, [self.points, self.segments])

    def find_annotated_videos(self) -> set[str]:
        """Return the names of the videos that have an event of any kind."""
        parts = filter(None, [*self.iter_files(), self.negatives])
        return {name for matched in parts for name in matched.find_annotated_videos()}


def match_events(
    events: EventsT, kind: EventKind, video_names: Collection[str], classes: Sequence[str]
) -> MatchedEvents[EventsT]:
    """Group events by video, and map their labels to class indices.

    Args:
        events: The events of a file.
        kind: Their role.
        video_names: The videos that the store has.
        classes: The dataset's class names.

    Returns:
        The matched events. Unknown videos and labels are left for validation to report.
    """
    class_by_label = to_class_indices(events.labels, classes, UNKNOWN_CLASS)
    if kind is EventKind.NEGATIVE and ANY_CLASS in events.labels:
        class_by_label[events.labels.index(ANY_CLASS)] = ALL_CLASSES
    valid_names = set(video_names)
    return MatchedEvents(
        events=events,
        kind=kind,
        spans=events.extents if isinstance(events, Points) else events.spans,
        class_indices=class_by_label[events.label_ids],
        rows_by_video={
            name: rows for name, rows in events.iter_video_rows() if name in valid_names
        },
    )


def iter_negative_groups(
    negatives: MatchedEvents, points: MatchedEvents, video_name: str
) -> Iterator[tuple[IntArray, IntArray]]:
    """Yield, for each class that a video's negatives exclude, the rows that may conflict.

    Args:
        negatives: The negatives of all videos.
        points: The points of all videos.
        video_name: The video.

    Yields:
        The rows of the negatives of one class, and the rows of the points that they exclude.
    """
    negative_rows, point_rows = negatives.get_rows(video_name), points.get_rows(video_name)
    negative_classes = negatives.class_indices[negative_rows]
    for class_index in np.unique(negative_classes):
        is_excluded = (points.class_indices[point_rows] == class_index) | (
            class_index == ALL_CLASSES
        )
        yield negative_rows[negative_classes == class_index], point_rows[is_excluded]

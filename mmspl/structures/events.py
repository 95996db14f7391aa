"""Points and segments of many videos, in seconds, stored by column."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, compress
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .array_types import BoolArray, FloatArray, IntArray

# The label "not:jump" is a negative for the class "jump", and "not:*" one for every class.
NEGATIVE_PREFIX = 'not:'
ANY_CLASS = '*'

EventsT = TypeVar('EventsT', bound='Events')
SegmentRow = tuple[list[float], str, float]  # [start, end], label, score


def parse_negative_label(label: str) -> str | None:
    """Return the class name, or ``ANY_CLASS``, that a negative excludes; None for other labels."""
    return label.removeprefix(NEGATIVE_PREFIX) if label.startswith(NEGATIVE_PREFIX) else None


def index_names(
    names: Iterable[str], initial_names: Iterable[str] = ()
) -> tuple[list[str], IntArray]:
    """Encode names as indices into a list of the distinct names.

    Args:
        names: N names, which may repeat.
        initial_names: Names that the list starts with, whether or not they occur in ``names``.

    Returns:
        The distinct names in order of first appearance, and the (N,) index of each of ``names``.
    """
    names = list(names)
    distinct_names = list(dict.fromkeys(chain(initial_names, names)))
    index_by_name = {name: index for index, name in enumerate(distinct_names)}
    return distinct_names, np.fromiter(map(index_by_name.__getitem__, names), np.int64, len(names))


@dataclass
class LazyLocations(Sequence[str]):
    """Source locations of events, formatted on access because few are ever displayed.

    Attributes:
        format_location: Maps a row of the source to a location, such as ``clicks.csv:12``.
        rows: (N,) the source row of each event.
    """

    format_location: Callable[[int], str]
    rows: IntArray

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: Any) -> Any:
        rows = self.rows[index]
        if np.ndim(rows):
            return LazyLocations(self.format_location, rows)
        return self.format_location(rows)


@dataclass(kw_only=True)
class Events:
    """N labeled events.

    Attributes:
        videos: The name of every video in the source, including those without events.
        labels: Every label.
        video_ids: (N,) indices into ``videos``.
        label_ids: (N,) indices into ``labels``.
        locations: The source location of each event (``clicks.csv:12``), for messages; or empty.
        durations: Seconds by video name, where the source states them.
        notes: Messages from the reader, for example about merged duplicates.
    """

    videos: list[str]
    labels: list[str]
    video_ids: IntArray
    label_ids: IntArray
    locations: Sequence[str] = ()
    durations: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.video_ids)

    def select_rows(self: EventsT, rows: NDArray) -> EventsT:
        """Return the events at ``rows`` (indices or a mask), keeping all videos and labels."""
        columns: dict[str, Any] = {
            name: value[rows] for name, value in vars(self).items() if isinstance(value, np.ndarray)
        }
        locations: Sequence[str] = ()
        if self.locations:
            locations = LazyLocations(self.locations.__getitem__, np.arange(len(self))[rows])
        return replace(self, locations=locations, **columns)

    def select_labels(self: EventsT, label_mask: BoolArray) -> EventsT:
        """Return the labels under ``label_mask`` with their events, keeping all videos."""
        selected = self.select_rows(label_mask[self.label_ids])
        selected.labels = list(compress(self.labels, label_mask))
        selected.label_ids = (np.cumsum(label_mask) - 1)[selected.label_ids]
        return selected

    def iter_video_rows(self) -> Iterator[tuple[str, IntArray]]:
        """Yield each video's name and the ascending indices of its events."""
        order = np.argsort(self.video_ids, kind='stable')
        ends = np.cumsum(np.bincount(self.video_ids, minlength=len(self.videos)))
        return zip(self.videos, np.split(order, ends[:-1]), strict=False)


@dataclass(kw_only=True)
class Points(Events):
    """Point annotations as read from a file, including annotated segments and negatives.

    Attributes:
        times: (N,) seconds; for an interval, its center.
        spans: (N, 2) the start and end of each interval in seconds; NaN for a plain point.
    """

    times: FloatArray
    spans: FloatArray = field(default_factory=lambda: np.empty((0, 2)))

    def __post_init__(self) -> None:
        if not len(self.spans):
            self.spans = np.full((len(self.times), 2), np.nan)

    @classmethod
    def from_columns(
        cls,
        videos: Iterable[str],
        times: ArrayLike,
        labels: Iterable[str],
        all_videos: Iterable[str] = (),
        spans: ArrayLike = (),
    ) -> 'Points':
        """Build N points from one value per point in each column.

        Args:
            videos: The video name of each point.
            times: (N,) seconds.
            labels: The label of each point.
            all_videos: Video names to list first, including any without points.
            spans: (N, 2) seconds, NaN for a plain point. By default all points are plain.

        Returns:
            The points, in the same order.
        """
        video_names, video_ids = index_names(videos, all_videos)
        label_names, label_ids = index_names(labels)
        return cls(
            videos=video_names,
            video_ids=video_ids,
            labels=label_names,
            label_ids=label_ids,
            times=np.asarray(times, dtype=np.float64),
            spans=np.asarray(spans, dtype=np.float64).reshape(-1, 2),
        )

    @property
    def extents(self) -> FloatArray:
        """(N, 2) the start and end of each event in seconds, which are equal for a plain point."""
        return np.where(np.isnan(self.spans), self.times[:, None], self.spans)

    def split_negatives(self) -> tuple['Points', 'Points']:
        """Separate the positive annotations from the negatives.

        Returns:
            The points with the annotated segments, and the negatives, labeled with the class that
            they exclude. Both keep all videos.
        """
        is_negative = np.array([bool(parse_negative_label(label)) for label in self.labels], bool)
        negatives = self.select_labels(is_negative)
        negatives.labels = [label.removeprefix(NEGATIVE_PREFIX) for label in negatives.labels]
        return self.select_labels(~is_negative), negatives


@dataclass(kw_only=True)
class Segments(Events):
    """Ground-truth segments or detections.

    Attributes:
        spans: (N, 2) start and end in seconds.
        scores: (N,) confidence scores of detections; None for ground truth.
    """

    spans: FloatArray
    scores: FloatArray | None = None

    @classmethod
    def from_columns(
        cls,
        videos: Iterable[str],
        spans: ArrayLike,
        labels: Iterable[str],
        scores: ArrayLike | None = None,
        all_videos: Iterable[str] = (),
    ) -> 'Segments':
        """Build N segments from one value per segment in each column.

        Args:
            videos: The video name of each segment.
            spans: (N, 2) start and end in seconds.
            labels: The label of each segment.
            scores: (N,) confidence scores, for detections.
            all_videos: Video names to list first, including any without segments.

        Returns:
            The segments, in the same order.
        """
        video_names, video_ids = index_names(videos, all_videos)
        label_names, label_ids = index_names(labels)
        return cls(
            videos=video_names,
            video_ids=video_ids,
            labels=label_names,
            label_ids=label_ids,
            spans=np.asarray(spans, dtype=np.float64).reshape(-1, 2),
            scores=None if scores is None else np.asarray(scores, dtype=np.float64),
        )

    def iter_video_segments(self) -> Iterator[tuple[str, list[SegmentRow]]]:
        """Yield each video's name and its segments. Ground truth has a score of 1."""
        scores = np.ones(len(self)) if self.scores is None else self.scores
        labels = np.array(self.labels, dtype=object)
        for video, rows in self.iter_video_rows():
            columns = self.spans[rows], labels[self.label_ids[rows]], scores[rows]
            yield video, list(zip(*(column.tolist() for column in columns), strict=True))


def get_video_names(events: Events) -> list[str]:
    """Return the video name of each event."""
    return [events.videos[index] for index in events.video_ids.tolist()]


def get_label_names(events: Events) -> list[str]:
    """Return the label of each event."""
    return [events.labels[index] for index in events.label_ids.tolist()]

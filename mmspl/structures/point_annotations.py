"""The point supervision of a sequence of snippets."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from .array_types import BoolArray, FloatArray, IntArray
from .time_base import TimeBase

# The class index of a negative interval that excludes every class.
ALL_CLASSES = -1

_SNIPPET_GRID = TimeBase(stride=1)


@dataclass(frozen=True, eq=False)
class PointAnnotations:
    """N points and M negative intervals in a video, a sample, or several concatenated samples.

    All coordinates count snippets from the start of the sequence. An annotated segment is a point
    whose boundaries are known.

    Attributes:
        length: The number of snippets in the sequence.
        snippets: (N,) the snippet of each point.
        labels: (N,) the class index of each point.
        segments: (N, 2) the fractional start and end of each annotated segment; NaN for a point
            without boundaries.
        negative_spans: (M, 2) half-open snippet ranges in which a class does not occur.
        negative_labels: (M,) the class index that each range excludes, or ``ALL_CLASSES``.
    """

    length: int
    snippets: IntArray
    labels: IntArray
    segments: FloatArray
    negative_spans: IntArray
    negative_labels: IntArray

    @classmethod
    def from_arrays(
        cls,
        length: int,
        snippets: Sequence[int] | IntArray = (),
        labels: Sequence[int] | IntArray = (),
        segments: Sequence[Sequence[float]] | FloatArray | None = None,
        negative_spans: Sequence[Sequence[int]] | IntArray = (),
        negative_labels: Sequence[int] | IntArray = (),
    ) -> 'PointAnnotations':
        """Build annotations from copies of arrays or lists, any of which may be omitted.

        Args:
            length: The number of snippets in the sequence.
            snippets: (N,) the snippet of each point.
            labels: (N,) the class index of each point.
            segments: (N, 2) the annotated segments. By default no point has boundaries.
            negative_spans: (M, 2) the negative intervals.
            negative_labels: (M,) the class index of each negative interval.

        Returns:
            The annotations, with int64 and float64 arrays.
        """
        if segments is None:
            segments = np.full((len(snippets), 2), np.nan)
        return cls(
            length=length,
            snippets=np.array(snippets, dtype=np.int64),
            labels=np.array(labels, dtype=np.int64),
            segments=np.array(segments, dtype=np.float64).reshape(-1, 2),
            negative_spans=np.array(negative_spans, dtype=np.int64).reshape(-1, 2),
            negative_labels=np.array(negative_labels, dtype=np.int64),
        )

    @staticmethod
    def concatenate(
        parts: Sequence['PointAnnotations'], starts: IntArray | None = None
    ) -> 'PointAnnotations':
        """Join the annotations of B sequences into those of one sequence.

        Args:
            parts: The annotations of each sequence; at least one.
            starts: (B,) the ascending first snippet of each part in the result. By default the
                parts follow each other without gaps.

        Returns:
            The shifted annotations in the order of ``parts``. The result ends with the last part.
        """
        if starts is None:
            starts = np.cumsum([0, *(part.length for part in parts[:-1])])
        pairs = list(zip(parts, starts, strict=True))
        return PointAnnotations(
            length=int(starts[-1]) + parts[-1].length,
            snippets=np.concatenate([part.snippets + start for part, start in pairs]),
            labels=np.concatenate([part.labels for part in parts]),
            segments=np.concatenate([part.segments + start for part, start in pairs]),
            negative_spans=np.concatenate([part.negative_spans + start for part, start in pairs]),
            negative_labels=np.concatenate([part.negative_labels for part in parts]),
        )

    @property
    def point_count(self) -> int:
        """The number of points, N, including the annotated segments."""
        return len(self.snippets)

    @property
    def is_segment(self) -> BoolArray:
        """(N,) whether each point is an annotated segment."""
        return ~np.isnan(self.segments[:, 0])

    @property
    def positive_spans(self) -> IntArray:
        """(N, 2) the half-open snippets known to belong to each point's action.

        These are the snippets of an annotated segment, or else the point's one snippet.
        """
        spans = self.snippets[:, None] + np.arange(2)
        is_segment = self.is_segment
        spans[is_segment] = _SNIPPET_GRID.to_ranges(self.segments[is_segment], self.length)
        return spans

    def slice(self, start: int, stop: int) -> 'PointAnnotations':
        """Crop the annotations to a window.

        An annotated segment that the window cuts gets its point at the center of the part inside.

        Args:
            start: The window's first snippet.
            stop: The snippet after the window's last.

        Returns:
            New annotations that count from ``start``, with points in ascending order.
        """
        spans = self.positive_spans
        cropped_spans = spans.clip(start, stop)
        is_uncut = (cropped_spans == spans).all(axis=1)
        snippets = np.where(is_uncut, self.snippets, cropped_spans.sum(axis=1) // 2)
        snippets = snippets.clip(cropped_spans[:, 0], cropped_spans[:, 1] - 1)
        indices = np.flatnonzero(cropped_spans[:, 0] < cropped_spans[:, 1])
        indices = indices[np.argsort(snippets[indices], kind='stable')]

        segments = self.segments[indices].clip(start, stop)
        # A segment before the first snippet or after the last one becomes a plain point.
        segments[segments[:, 0] == segments[:, 1]] = np.nan

        negative_spans = self.negative_spans.clip(start, stop)
        is_inside = negative_spans[:, 0] < negative_spans[:, 1]
        return PointAnnotations(
            length=stop - start,
            snippets=snippets[indices] - start,
            labels=self.labels[indices],
            segments=segments - start,
            negative_spans=negative_spans[is_inside] - start,
            negative_labels=self.negative_labels[is_inside],
        )

    def select_points(self, indices: IntArray | BoolArray) -> 'PointAnnotations':
        """Return the points at ``indices``, or under a mask, with all negative intervals."""
        return replace(
            self,
            snippets=self.snippets[indices],
            labels=self.labels[indices],
            segments=self.segments[indices],
        )

    def drop_duplicates(self) -> 'PointAnnotations':
        """Return one point for each snippet and class, ordered by snippet and then by class.

        An annotated segment takes precedence over a plain point.
        """
        keys = self.snippets * (self.labels.max(initial=0) + 1) + self.labels
        segments_first = np.argsort(~self.is_segment, kind='stable')
        _, first_indices = np.unique(keys[segments_first], return_index=True)
        return self.select_points(segments_first[first_indices])

    def copy(self) -> 'PointAnnotations':
        """Return equal annotations that share no array with these."""
        return PointAnnotations(
            self.length,
            self.snippets.copy(),
            self.labels.copy(),
            self.segments.copy(),
            self.negative_spans.copy(),
            self.negative_labels.copy(),
        )

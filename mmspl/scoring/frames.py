"""Segments as per-frame labels and scores, stored by run so that the cost ignores frame rates."""

from dataclasses import dataclass

import numpy as np

from mmspl.scoring.comparison import Comparison
from mmspl.structures import Segments
from mmspl.structures.array_types import FloatArray, IntArray

BACKGROUND = -1


@dataclass
class FrameAxis:
    """The scored frames of all videos, concatenated. Unreviewed time has no frames.

    Attributes:
        video_bounds: (V + 1,) the first frame of each video, then the total frame count.
        detection_spans: (N, 2) half-open frame ranges of the detections.
        gt_spans: (M, 2) the same for the ground-truth segments.
        has_durations: Whether every video's duration is known. A video without one ends with its
            last segment.
    """

    video_bounds: IntArray
    detection_spans: IntArray
    gt_spans: IntArray
    has_durations: bool

    @classmethod
    def from_comparison(cls, comparison: Comparison[Segments], frame_rate: float) -> 'FrameAxis':
        """Convert seconds to frames. A frame belongs to the segments that contain its center.

        Args:
            comparison: The detections and the ground truth.
            frame_rate: Frames per second.
        """
        sides = comparison.detections, comparison.ground_truth
        video_ids = np.concatenate([side.video_ids for side in sides])
        spans = np.concatenate([comparison.remove_unreviewed_time(side) for side in sides])
        durations = comparison.compute_scored_seconds()
        has_duration = np.isfinite(durations)
        last_ends = np.zeros(len(durations))
        np.maximum.at(last_ends, video_ids, spans[:, 1])
        frame_counts = _round_to_frames(np.where(has_duration, durations, last_ends), frame_rate)
        video_bounds = np.append(0, np.cumsum(frame_counts))
        frame_spans = _round_to_frames(spans, frame_rate).clip(0, frame_counts[video_ids, None])
        frame_spans += video_bounds[video_ids, None]
        detection_spans, gt_spans = np.split(frame_spans, [len(comparison.detections)])
        return cls(video_bounds, detection_spans, gt_spans, bool(has_duration.all()))


def _round_to_frames(seconds: FloatArray, frame_rate: float) -> IntArray:
    """Return the first frame whose center is at or after each time."""
    # The inner rounding gives equal frames to times that differ only by floating-point error.
    return np.ceil(np.round(seconds * frame_rate, 3) - 0.5).astype(np.int64)


def rasterize_spans(
    bounds: IntArray, spans: IntArray, values: np.ndarray, fill_value: float
) -> np.ndarray:
    """Return the (K,) value of the first span that covers each interval between ``bounds``.

    Args:
        bounds: (K + 1,) ascending frames, which include every start and end of ``spans``.
        spans: (N, 2) half-open frame ranges, in order of descending priority.
        values: (N,) the value of each span.
        fill_value: The value where no span covers an interval.
    """
    raster = np.full(len(bounds) - 1, fill_value, dtype=values.dtype)
    index_spans = np.searchsorted(bounds, spans).tolist()
    for (start, end), value in zip(index_spans[::-1], values[::-1].tolist(), strict=True):
        raster[start:end] = value
    return raster


@dataclass
class LabelRuns:
    """Maximal runs of frames with one label, in temporal order. No run crosses videos.

    Attributes:
        spans: (R, 2) half-open ranges on a ``FrameAxis``.
        label_ids: (R,) class indices, or ``BACKGROUND``.
    """

    spans: IntArray
    label_ids: IntArray

    @classmethod
    def from_spans(
        cls, spans: IntArray, label_ids: IntArray, video_bounds: IntArray
    ) -> 'LabelRuns':
        """Give every frame the label of the first span that covers it, or ``BACKGROUND``.

        Args:
            spans: (N, 2) frame ranges, in order of descending priority.
            label_ids: (N,) their classes.
            video_bounds: See ``FrameAxis``.
        """
        bounds = np.union1d(spans, video_bounds)
        labels = rasterize_spans(bounds, spans, label_ids, BACKGROUND)
        is_first = np.isin(bounds[:-1], video_bounds)
        is_first[1:] |= labels[1:] != labels[:-1]
        run_bounds = np.append(bounds[:-1][is_first], bounds[-1])
        return cls(np.stack([run_bounds[:-1], run_bounds[1:]], axis=1), labels[is_first])

    def split_labels(self, video_bounds: IntArray, include_background: bool) -> list[list[int]]:
        """Return each video's sequence of labels.

        Args:
            video_bounds: See ``FrameAxis``.
            include_background: Whether runs of background are part of a sequence.
        """
        is_included = (self.label_ids != BACKGROUND) | include_background
        split_indices = np.searchsorted(self.spans[is_included, 0], video_bounds[1:-1])
        return [labels.tolist() for labels in np.split(self.label_ids[is_included], split_indices)]


def intersect_runs(first: LabelRuns, second: LabelRuns) -> tuple[IntArray, IntArray, IntArray]:
    """Find the overlapping pairs of runs that have the same label.

    Args:
        first: Runs that cover a whole axis.
        second: Other runs that cover the same axis.

    Returns:
        For each of P pairs in temporal order, the (P,) index into ``first``, the (P,) index into
        ``second``, and the (P,) number of frames in common.
    """
    bounds = np.union1d(first.spans, second.spans)
    first_indices = np.searchsorted(first.spans[:, 1], bounds[:-1], 'right')
    second_indices = np.searchsorted(second.spans[:, 1], bounds[:-1], 'right')
    is_equal = first.label_ids[first_indices] == second.label_ids[second_indices]
    return first_indices[is_equal], second_indices[is_equal], np.diff(bounds)[is_equal]

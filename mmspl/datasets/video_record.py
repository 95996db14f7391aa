"""One video of a dataset, with its annotations."""

from dataclasses import dataclass, field

import numpy as np

from mmspl.structures import PointAnnotations, TimeBase
from mmspl.structures.array_types import FloatArray, IntArray
from mmspl.structures.recording_quality import RecordingQuality


@dataclass
class VideoRecord:
    """The timing and annotations of a video. A store creates it without annotations.

    Attributes:
        name: The video's name in its store.
        length: The number of snippets, after pooling.
        time_base: The time base of those snippets.
        end_time: The end of the last stored snippet's window, in seconds.
        known_duration: The video's duration in seconds, if a source other than the snippets has it.
        point_annotations: The N points in ascending order and the negative intervals, in snippets.
        point_times: (N,) the same points in seconds; for an annotated segment, its center.
        point_segment_times: (N, 2) the annotated segments in seconds; NaN for a plain point.
        gt_segments: (G, 2) the ground-truth segments in seconds; only in test mode.
        gt_segment_labels: (G,) their class indices.
        reviewed: (R, 2) disjoint, ascending reviewed intervals in seconds; None if the whole video
            was reviewed.
        ignored: (K, 2) intervals in seconds whose detections are not scored, or None.
        quality: The time without usable input. In a training set, the anomalies that it still
            lists are normal.
        group: The animal or recording that the study sheet assigns the video to, or None.
        is_training_video: Whether it is a copy of a video that the tested model was trained on.
    """

    name: str
    length: int
    time_base: TimeBase
    end_time: float
    known_duration: float | None = None
    point_annotations: PointAnnotations = field(init=False)
    point_times: FloatArray = field(default_factory=lambda: np.empty(0))
    point_segment_times: FloatArray = field(default_factory=lambda: np.empty((0, 2)))
    gt_segments: FloatArray = field(default_factory=lambda: np.empty((0, 2)))
    gt_segment_labels: IntArray = field(default_factory=lambda: np.empty(0, np.int64))
    reviewed: FloatArray | None = None
    ignored: FloatArray | None = None
    quality: RecordingQuality = field(default_factory=RecordingQuality)
    group: str | None = None
    is_training_video: bool = False

    def __post_init__(self) -> None:
        self.point_annotations = PointAnnotations.from_arrays(self.length)

    @property
    def duration(self) -> float:
        """The known duration in seconds, or else ``end_time``."""
        return self.known_duration or self.end_time

    @property
    def is_fully_usable(self) -> bool:
        """Whether the video has neither reviewed intervals nor invalid ones."""
        return self.reviewed is None and not len(self.quality.invalid_intervals)

    @property
    def covered_duration(self) -> float:
        """The seconds that the snippets cover, counting an incomplete last pool in full."""
        return self.time_base.compute_duration(self.length)

    @property
    def end_tolerance(self) -> float:
        """The seconds by which rounding and padding can move ``end_time`` from the video's end."""
        return self.time_base.window + self.time_base.stride

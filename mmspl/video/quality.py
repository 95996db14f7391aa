"""Measurement of a video's blank time, frozen time and actor size while it is decoded."""

from pathlib import Path

import numpy as np

from mmspl.ops.intervals import compute_union, find_true_runs
from mmspl.structures.array_types import BoolArray, FloatArray
from mmspl.structures.recording_quality import RecordingQuality
from mmspl.video.decoding import TimedFrames, open_video
from mmspl.video.frame_transform import FULL_FRAME, FrameTransform, Image
from mmspl.video.timestamps import find_recording_pauses, read_frame_edges

_IMAGE_SIZE = 128
_SAMPLE_SECONDS = 0.25
_MAX_NOISE_LEVELS = 12  # Gray levels by which compression changes a pixel.
_MAX_REPEAT_LEVELS = 1  # The same for a repeated frame, except at a keyframe.
_MIN_CHANGED_PIXELS = 4
_MIN_SAMPLE_COUNT = 8
# A high quantile, since an actor that moves only one limb looks smaller than it is.
_SIZE_QUANTILE = 0.75
_MIN_INTERVAL_SECONDS = 2.0
# With this fraction of the other images' pixels at its gray level, a blank image may be the scene.
_MIN_PLAIN_SCENE_FRACTION = 0.75
# So may blank images that fill most of a video, in this many separate runs.
_MIN_SCENE_RECURRENCES = 3


class QualityMeter:
    """Samples the grayscale images of one video.

    Args:
        region: The part of the frame to analyze.
    """

    def __init__(self, region: tuple[float, ...] = FULL_FRAME) -> None:
        size = _IMAGE_SIZE, _IMAGE_SIZE
        self._transform = FrameTransform(size, region, antialias=True, grayscale=True)
        self._previous_image: Image | None = None
        self._times: list[float] = []
        self._blank_levels: list[float] = []  # NaN for an image that is not uniform.
        self._max_changes: list[float] = []  # From the previous sample.
        self._extents: list[float] = []
        self._scene_histogram = np.zeros(256, np.int64)

    def measure_frames(self, timed_frames: TimedFrames) -> TimedFrames:
        """Yield a whole video's frames, and measure some of them."""
        for time, frame in timed_frames:
            if not self._times or time - self._times[-1] >= _SAMPLE_SECONDS:
                self._add_image(time, self._transform(frame))
            yield time, frame

    def compute_quality(self, path: str | Path) -> RecordingQuality:
        """Return the quality of the video at ``path``, whose frames have been observed."""
        frame_edges = read_frame_edges(path)
        levels = np.array(self._blank_levels)
        is_blank = np.isfinite(levels)
        level_offsets = np.abs(np.arange(256)[:, None] - np.arange(256))
        pixel_counts = (level_offsets <= _MAX_NOISE_LEVELS) @ self._scene_histogram
        is_scene_level = pixel_counts >= _MIN_PLAIN_SCENE_FRACTION * self._scene_histogram.sum()
        may_be_scene = is_blank & is_scene_level[np.nan_to_num(levels).astype(np.int64)]
        if is_blank.mean() > 0.5 and len(find_true_runs(is_blank)) >= _MIN_SCENE_RECURRENCES:
            may_be_scene = is_blank

        changes = np.array(self._max_changes)
        is_repeat = changes <= _MAX_REPEAT_LEVELS
        is_repeat[1:-1] |= is_repeat[:-2] & is_repeat[2:] & (changes[1:-1] <= _MAX_NOISE_LEVELS)

        def find_intervals(mask: BoolArray) -> FloatArray:
            # An interval extends to the adjacent samples, and so contains the transitions.
            times = np.array([0, *self._times, frame_edges[-1]]).clip(0, frame_edges[-1])
            runs = find_true_runs(mask)
            is_long = np.diff(times[runs + np.array([1, 0])])[:, 0] >= _MIN_INTERVAL_SECONDS
            return compute_union(times[runs[is_long] + np.array([0, 1])])

        return RecordingQuality(
            compute_union(
                find_recording_pauses(frame_edges), find_intervals(is_blank & ~may_be_scene)
            ),
            {
                'blank': find_intervals(may_be_scene),
                'frozen': find_intervals(is_repeat & ~is_blank),
            },
            self._estimate_actor_size(),
        )

    def _add_image(self, time: float, image: Image) -> None:
        max_change = np.inf
        if self._previous_image is not None:
            changes = np.abs(image.astype(np.int16) - self._previous_image)
            max_change = changes.max()
            coordinates = np.argwhere(changes > _MAX_NOISE_LEVELS)
            if len(coordinates) >= _MIN_CHANGED_PIXELS:
                lower, upper = np.quantile(coordinates, [0.25, 0.75], axis=0)
                self._extents.append(float(np.hypot(*(upper - lower + 1))) / len(image))
        is_blank = np.ptp(image) <= _MAX_NOISE_LEVELS
        if not is_blank:
            self._scene_histogram += np.bincount(image.ravel(), minlength=256)
        self._times.append(time)
        self._blank_levels.append(float(image.mean()) if is_blank else np.nan)
        self._max_changes.append(max_change)
        self._previous_image = image

    def _estimate_actor_size(self) -> float | None:
        if len(self._extents) < _MIN_SAMPLE_COUNT:
            return None
        return round(float(np.quantile(self._extents, _SIZE_QUANTILE)), 4)


def measure_video_quality(path: Path, region: tuple[float, ...] = FULL_FRAME) -> RecordingQuality:
    """Decode a whole video, and return its quality.

    Args:
        path: The video file.
        region: The part of the frame to analyze.
    """
    meter = QualityMeter(region)
    with open_video(path, thread_count=0) as video:
        for _ in meter.measure_frames(video.iter_frames()):
            pass
    return meter.compute_quality(path)

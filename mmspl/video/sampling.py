"""Time-based sampling of each snippet's clip, and selection of the snippet stride."""

import itertools
import math
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import av
import numpy as np

from mmspl.errors import InputError, ValidationReport
from mmspl.structures import Points, TimeBase
from mmspl.structures.array_types import FloatArray, IntArray
from mmspl.video.decoding import TimedFrames, VideoFile
from mmspl.video.frame_transform import FULL_FRAME, FrameTransform, Image

# Default strides in seconds. The short one localizes brief actions well. A video network is too
# slow for it, and its clips span several snippets.
FINE_STRIDE = 0.125
CLIP_STRIDE = 0.5
_MIN_SELECTED_STRIDE = 0.0625
_MIN_SNIPPETS_BETWEEN_POINTS = 8
# Seconds. A frame that starts at a sample time is selected even if timestamps are rounded to 1 ms.
_TIME_TOLERANCE = 1e-3

ElementT = TypeVar('ElementT')


class _PendingClip(NamedTuple):
    """A clip's sample times, and the images of those that decoding has reached."""

    sample_times: list[float]
    images: list[Image]


@dataclass(frozen=True)
class ClipSampling:
    """The snippet grid, and the frames of each snippet's clip.

    Snippet ``i`` covers ``[i * stride, (i + 1) * stride)``, and its clip is centered on it.

    Args:
        stride: Seconds between snippets.
        window: Seconds that a clip spans, with evenly spaced frames; 0 means the stride.
        frame_count: Frames in a clip.
        size: Image width and height in pixels, or one number for both.
        region: Left, top, right and bottom of the crop, as fractions of the frame.
    """

    stride: float = CLIP_STRIDE
    window: float = 0.0
    frame_count: int = 1
    size: tuple[int, ...] = (224, 224)
    region: tuple[float, ...] = FULL_FRAME

    def __post_init__(self) -> None:
        vars(self).update(
            stride=float(self.stride),
            window=float(self.window or self.stride),
            frame_count=int(self.frame_count),
            size=tuple(map(int, np.broadcast_to(self.size, 2))),
            region=tuple(map(float, self.region)),
        )
        self._validate_ranges()

    def _validate_ranges(self) -> None:
        report = ValidationReport()
        width, height = self.size
        for description, option, value, minimum, maximum in (
            ('snippet stride in seconds', 'snippet_seconds', self.stride, 0.01, 60),
            ('clip duration in seconds', 'clip_seconds', self.window, 0.01, 60),
            ('number of frames in a clip', 'clip_frames', self.frame_count, 1, 256),
            ('image width', 'size', width, 16, 2048),
            ('image height', 'size', height, 16, 2048),
        ):
            if not minimum <= value <= maximum:
                report.add_error(
                    f'The {description} must be between {minimum} and {maximum}, not {value:g}.',
                    code='invalid_value',
                    option=option,
                )
        left, top, right, bottom = self.region
        if not (0 <= left < right <= 1 and 0 <= top < bottom <= 1):
            report.add_error(
                '`region` must be left, top, right and bottom as fractions of the frame (the right '
                f'half is 0.5 0 1 1), not {left:g} {top:g} {right:g} {bottom:g}.',
                code='invalid_value',
                option='region',
            )
        report.raise_errors()

    def to_dict(self) -> dict[str, Any]:
        """Return the stored form, which contains only JSON types."""
        return {
            'stride': self.stride,
            'window': self.window,
            'frames': self.frame_count,
            'size': list(self.size),
            'region': list(self.region),
        }

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> 'ClipSampling':
        """Parse the stored form, or a config's ``clips``. Missing keys take their defaults."""
        valid_keys = cls().to_dict()
        if unknown_keys := [key for key in values if key not in valid_keys]:
            raise InputError(
                f'Unknown clip sampling key {unknown_keys[0]!r}; '
                f'valid keys are {", ".join(valid_keys)}.',
                code='unknown_key',
            )
        return cls(
            stride=values.get('stride', cls.stride),
            window=values.get('window', cls.window),
            frame_count=values.get('frames', cls.frame_count),
            size=values.get('size', cls.size),
            region=values.get('region', cls.region),
        )

    @property
    def time_base(self) -> TimeBase:
        """The time base of the snippets."""
        return TimeBase(self.stride, self.window, (self.stride - self.window) / 2)

    def count_snippets(self, duration: float) -> int:
        """Return how many snippet centers lie within ``duration`` seconds; at least 1."""
        end_position = float(self.time_base.to_positions(duration - _TIME_TOLERANCE))
        return max(1, math.ceil(end_position - 0.5))

    def compute_frame_times(self, snippet_index: int | IntArray) -> FloatArray:
        """Return a snippet's (frames,) sample times in seconds; (N, frames) for (N, 1) indices."""
        relative_offsets = (np.arange(self.frame_count) + 0.5) / self.frame_count - 0.5
        return self.time_base.to_seconds(snippet_index + 0.5) + relative_offsets * self.window

    def iter_clips(
        self,
        video: VideoFile,
        start: int = 0,
        stop: int | None = None,
        timed_frames: TimedFrames | None = None,
        transform: FrameTransform | None = None,
    ) -> Iterator[list[Image]]:
        """Yield each snippet's clip as a list of (height, width, 3) RGB images.

        A sample time takes the frame that is displayed then; before the first frame or after the
        last, it takes that frame. Each frame is decoded and transformed at most once, and clips
        that contain it refer to the same array.

        Args:
            video: The open video.
            start: Index of the first snippet.
            stop: Index after the last snippet; by default the video's length.
            timed_frames: Replaces ``video.iter_frames()``.
            transform: Replaces the default transform to ``size`` and ``region``.
        """
        transform = transform or FrameTransform(self.size, self.region)
        unstarted_clips = (
            _PendingClip(self.compute_frame_times(index).tolist(), [])
            for index in itertools.count(start)
        )
        next_clip = next(unstarted_clips)
        pending_clips: deque[_PendingClip] = deque()
        snippet_index = start

        timed_frames = timed_frames or video.iter_frames(next_clip.sample_times[0])
        for frame, display_end_time in _iter_display_end_times(timed_frames):
            if stop is None and display_end_time == math.inf:
                stop = self.count_snippets(video.end_time)
            max_sample_time = display_end_time - _TIME_TOLERANCE
            image = None  # The frame is transformed only if a clip samples it.
            while stop is None or snippet_index < stop:
                while next_clip.sample_times[0] < max_sample_time and _can_add_clip(pending_clips):
                    pending_clips.append(next_clip)
                    next_clip = next(unstarted_clips)
                for sample_times, images in pending_clips:
                    while (
                        len(images) < self.frame_count
                        and sample_times[len(images)] < max_sample_time
                    ):
                        if image is None:
                            image = transform(frame)
                        images.append(image)
                if not pending_clips or len(pending_clips[0].images) < self.frame_count:
                    break
                yield pending_clips.popleft().images
                snippet_index += 1
            if stop is not None and snippet_index >= stop:
                return


def _iter_display_end_times(timed_frames: TimedFrames) -> Iterator[tuple[av.VideoFrame, float]]:
    """Yield each frame with the next frame's time, which is infinite for the last frame."""
    _, frame = next(timed_frames)
    for next_time, next_frame in timed_frames:
        yield frame, next_time
        frame = next_frame
    yield frame, math.inf


def _can_add_clip(pending_clips: deque[_PendingClip]) -> bool:
    """Return whether all pending clips overlap the oldest, which bounds the queue's length."""
    if not pending_clips:
        return True
    return pending_clips[-1].sample_times[0] <= pending_clips[0].sample_times[-1]


def iter_batches(elements: Iterable[ElementT], batch_size: int) -> Iterator[list[ElementT]]:
    """Yield consecutive lists of elements; the last may be shorter.

    Args:
        elements: Any iterable, which is consumed lazily.
        batch_size: Elements in each list.
    """
    iterator = iter(elements)
    while batch := list(itertools.islice(iterator, batch_size)):
        yield batch


def select_stride_for_points(points: Points, max_stride: float = CLIP_STRIDE) -> float:
    """Return ``max_stride``, halved until 75% of the gaps between points span 8 snippets.

    Halving keeps the stride, and thus the extracted features, stable when a few points are added.

    Args:
        points: The point annotations.
        max_stride: The initial stride in seconds.
    """
    order = np.lexsort((points.times, points.video_ids))
    is_same_video = np.diff(points.video_ids[order]) == 0
    gaps = np.diff(points.times[order])[is_same_video]
    gaps = gaps[gaps > 0]
    if not len(gaps):
        return max_stride
    target_stride = np.quantile(gaps, 0.25) / _MIN_SNIPPETS_BETWEEN_POINTS
    stride = max_stride
    while stride > max(target_stride, _MIN_SELECTED_STRIDE):
        stride /= 2
    return stride

"""Conversions between frames, snippets and seconds. No other module converts between them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from mmspl.errors import InputError
from mmspl.formatting import format_names

from .array_types import FloatArray, IntArray

# In snippets. A time on a boundary belongs to the later snippet, however the division rounds.
_BOUNDARY_TOLERANCE = 1e-6


@dataclass(frozen=True)
class TimeBase:
    """The timing of a video's snippets.

    Snippet ``i`` is computed from ``[offset + i * stride, offset + i * stride + window)`` and
    represents one stride of time around that window's center. A *position* is a fractional snippet
    coordinate: snippet ``i`` spans the positions from ``i`` to ``i + 1``.

    Args:
        stride: Seconds from one snippet to the next.
        window: Seconds of input for each snippet; 0 means ``stride``.
        offset: The start of the first window, in seconds.
    """

    stride: float
    window: float = 0.0
    offset: float = 0.0

    def __post_init__(self) -> None:
        stride, window, offset = map(float, (self.stride, self.window or self.stride, self.offset))
        if not (0 < stride < math.inf and 0 < window < math.inf and math.isfinite(offset)):
            raise InputError(
                f'A time base needs a positive stride and window and a finite offset, not {self}.',
                code='invalid_time_base',
            )
        vars(self).update(stride=stride, window=window, offset=offset)  # The dataclass is frozen.

    @classmethod
    def from_frames(
        cls, fps: float, stride: float, window: float = 0, offset: float = 0
    ) -> 'TimeBase':
        """Build a time base from frame counts.

        Args:
            fps: Frames per second.
            stride: Frames from one snippet to the next.
            window: Frames of input for each snippet; 0 means ``stride``.
            offset: The first frame of the first window.

        Returns:
            The time base, in seconds.
        """
        return cls(*convert_frames_to_seconds([stride, window, offset], fps))

    @classmethod
    def from_dict(cls, values: Mapping[str, float]) -> 'TimeBase':
        """Return the time base that ``to_dict`` serialized.

        Raises:
            InputError: If ``values`` has an unknown key or no ``stride``.
        """
        if 'stride' not in values or values.keys() - {'stride', 'window', 'offset'}:
            raise InputError(
                f'A time base has the keys stride, window and offset, not {format_names(values)}.',
                code='invalid_time_base',
            )
        return cls(values['stride'], values.get('window', 0.0), values.get('offset', 0.0))

    def to_dict(self) -> dict[str, float]:
        """Return the JSON values that sidecars and checkpoints store."""
        return {'stride': self.stride, 'window': self.window, 'offset': self.offset}

    @property
    def origin(self) -> float:
        """The time of position 0, in seconds."""
        return self.offset + (self.window - self.stride) / 2

    def to_positions(self, seconds: ArrayLike) -> FloatArray:
        """Return the fractional positions of times, in the same shape."""
        return (np.asarray(seconds, dtype=np.float64) - self.origin) / self.stride

    def to_seconds(self, positions: ArrayLike) -> FloatArray:
        """Return the times of positions. The center of snippet ``i`` is at ``i + 0.5``."""
        return np.asarray(positions, dtype=np.float64) * self.stride + self.origin

    def to_snippets(self, seconds: ArrayLike, length: int) -> IntArray:
        """Return the index of the snippet nearest to each time.

        Args:
            seconds: Times, in any shape.
            length: The number of snippets. Indices are clipped to ``[0, length)``.
        """
        snippets = np.floor(self.to_positions(seconds) + _BOUNDARY_TOLERANCE)
        return np.clip(snippets, 0, length - 1).astype(np.int64)

    def to_ranges(self, spans: FloatArray, length: int) -> IntArray:
        """Return the (N, 2) half-open range of the snippets whose center lies in each span.

        A span that contains no center gets the snippet nearest to its midpoint.

        Args:
            spans: (N, 2) start and end in seconds.
            length: The number of snippets.
        """
        ranges = np.ceil(self.to_positions(spans) - 0.5 - _BOUNDARY_TOLERANCE).clip(0, length)
        nearest = self.to_snippets(spans.mean(axis=1, keepdims=True), length) + np.arange(2)
        return np.where(ranges[:, :1] < ranges[:, 1:], ranges, nearest).astype(np.int64)

    def compute_duration(self, length: int) -> float:
        """Return the time, in seconds, at which the last of ``length`` windows ends."""
        return self.offset + (length - 1) * self.stride + self.window

    def pool_snippets(self, size: int) -> 'TimeBase':
        """Return the time base after averaging every ``size`` consecutive snippets into one."""
        return TimeBase(self.stride * size, self.window + (size - 1) * self.stride, self.offset)


def convert_frames_to_seconds(frames: ArrayLike, fps: ArrayLike) -> FloatArray:
    """Return the start time of each frame, in seconds.

    Args:
        frames: Frame numbers, counted from 0.
        fps: One frame rate for all frames, or one for each.
    """
    if not np.all(np.greater(fps, 0) & np.isfinite(fps)):
        raise InputError(
            f'A frame rate must be a positive number, not {fps!s}.', code='invalid_frame_rate'
        )
    return np.divide(frames, fps, dtype=np.float64)

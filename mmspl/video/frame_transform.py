"""Cropping, resizing and orienting decoded frames."""

from typing import NamedTuple

import av
import cv2
import numpy as np
from av.video.reformatter import Interpolation, VideoReformatter
from numpy.typing import NDArray

# A region is left, top, right and bottom, as fractions of the displayed frame.
FULL_FRAME = (0.0, 0.0, 1.0, 1.0)
# Without this FFmpeg flag, colors depend on whether the width is even.
_SWS_FULL_CHR_H_INT = 0x2000
_AREA_INTERPOLATION = Interpolation.AREA | _SWS_FULL_CHR_H_INT

Image = NDArray[np.uint8]


class Orientation(NamedTuple):
    """How a stored frame is displayed: an optional transpose, followed by optional flips.

    Attributes:
        is_transposed: Whether rows and columns are swapped.
        x_step: -1 for a horizontal flip, else 1.
        y_step: -1 for a vertical flip, else 1.
    """

    is_transposed: bool
    x_step: int
    y_step: int

    @property
    def is_mirrored(self) -> bool:
        """Whether the transform is a reflection and not a pure rotation."""
        return (self.x_step == self.y_step) == self.is_transposed


class FrameTransform:
    """Crops, resizes and orients the frames of one video. The aspect ratio is not preserved.

    Args:
        size: Output width and height in pixels.
        region: Left, top, right and bottom of the crop, as fractions of the displayed frame.
        antialias: Downscale by area averaging, so that the output does not depend on the video's
            resolution. Otherwise use bilinear sampling, as in MMAction2's training pipelines.
        grayscale: Output luma only.
    """

    def __init__(
        self,
        size: tuple[int, ...],
        region: tuple[float, ...] = FULL_FRAME,
        antialias: bool = False,
        grayscale: bool = False,
    ) -> None:
        self.size = size
        self.region = region
        self.antialias = antialias
        self._pixel_format = 'gray' if grayscale else 'rgb24'
        self._reformatter = VideoReformatter()
        self._orientation: Orientation | None = None  # Read from the first frame.

    def __call__(self, frame: av.VideoFrame) -> Image:
        """Return the (height, width, 3) RGB image, or the (height, width) grayscale image."""
        if self._orientation is None:
            self._orientation = read_orientation(frame)
        is_transposed, x_step, y_step = self._orientation

        # Crop and resize in the stored orientation, so that only the small image is rotated.
        left, top, right, bottom = self.region
        row_span = _flip_span(top, bottom, y_step)
        column_span = _flip_span(left, right, x_step)
        size = self.size
        if is_transposed:
            row_span, column_span, size = column_span, row_span, size[::-1]
        width, height, interpolation = frame.width, frame.height, None
        if self.antialias:
            width = min(width, round(size[0] / (column_span[1] - column_span[0])))
            height = min(height, round(size[1] / (row_span[1] - row_span[0])))
            interpolation = _AREA_INTERPOLATION
        image = self._reformatter.reformat(
            frame, width, height, self._pixel_format, interpolation=interpolation, threads=1
        ).to_ndarray()
        crop = image[_to_pixel_slice(*row_span, height), _to_pixel_slice(*column_span, width)]
        resized = cv2.resize(crop, size)

        if is_transposed:
            resized = resized.swapaxes(0, 1)
        return np.ascontiguousarray(resized[::y_step, ::x_step], np.uint8)


def read_orientation(frame: av.VideoFrame) -> Orientation:
    """Return the orientation that a frame's display matrix specifies."""
    matrix = frame.side_data.get('DISPLAYMATRIX')
    if not matrix:
        return Orientation(False, 1, 1)
    # The stored pixel (x, y) is displayed at (a x + c y, b x + d y).
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5]
    is_transposed = bool(abs(b) > abs(a))
    x_scale, y_scale = (c, b) if is_transposed else (a, d)
    return Orientation(is_transposed, -1 if x_scale < 0 else 1, -1 if y_scale < 0 else 1)


def _flip_span(start: float, end: float, step: int) -> tuple[float, float]:
    """Return a span of [0, 1], flipped if ``step`` is negative."""
    return (start, end) if step > 0 else (1 - end, 1 - start)


def _to_pixel_slice(start: float, end: float, pixel_count: int) -> slice:
    """Return a span of [0, 1] as a slice of at least one pixel."""
    start_pixel = min(round(start * pixel_count), pixel_count - 1)
    return slice(start_pixel, max(round(end * pixel_count), start_pixel + 1))

"""Handling of color tags that FFmpeg's converter rejects. Tag values follow ITU-T H.273."""

import av
import numpy as np
from av.video.reformatter import ColorRange

_UNSPECIFIED = 2
_YCGCO = 8
_BT2020 = 9
_BT2020_VARIANTS = range(10, 15)
_SUPPORTED_TRANSFERS = {*range(1, 19)} - {3, 9, 10}
_SUPPORTED_PRIMARIES = {*range(1, 23)} - {3}
_SUPPORTED_MATRICES = {0, 1, 2, 4, 5, 6, 7, _BT2020}
_YCGCO_OFFSET = np.array([0, 128, 128], np.float32)
_YCGCO_TO_RGB = np.array([[1, 1, 1], [-1, 1, -1], [1, 0, -1]], np.float32)


def normalize_color_tags(frame: av.VideoFrame) -> av.VideoFrame:
    """Return the frame in a form that ``reformat`` accepts.

    Unsupported tags are replaced in place by the closest supported ones. A YCgCo frame is converted
    to a new RGB frame.
    """
    if frame.color_trc not in _SUPPORTED_TRANSFERS:
        frame.color_trc = _UNSPECIFIED
    if frame.color_primaries not in _SUPPORTED_PRIMARIES:
        frame.color_primaries = _UNSPECIFIED
    matrix = frame.colorspace
    if matrix not in _SUPPORTED_MATRICES:
        frame.colorspace = _BT2020 if matrix in _BT2020_VARIANTS else _UNSPECIFIED
    if matrix == _YCGCO and not frame.format.is_rgb:
        return _convert_ycgco_to_rgb(frame)
    return frame


def _convert_ycgco_to_rgb(frame: av.VideoFrame) -> av.VideoFrame:
    planes = frame.reformat(format='yuv444p', threads=1).to_ndarray()
    rgb = (np.moveaxis(planes, 0, -1) - _YCGCO_OFFSET) @ _YCGCO_TO_RGB
    if frame.color_range != ColorRange.JPEG:
        rgb = (rgb - 16) * (255 / 219)  # From limited range to full range.
    # Reformatting copies the timestamp and the display matrix; the pixels are then overwritten.
    rgb_frame = frame.reformat(format='rgb24', threads=1)
    rgb_frame.to_ndarray()[:] = rgb.round().clip(0, 255)
    return rgb_frame

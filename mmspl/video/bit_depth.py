"""Detection of videos whose pixel format has more bits than their camera."""

from pathlib import Path

import av
import numpy as np

from mmspl.errors import InputError

_MIN_CHECKED_BITS = 12
_MIN_UNUSED_BITS = 2  # Conversion to 8 bits then leaves at most 64 gray levels.


class BitDepthCheck:
    """Tracks the highest value in a video, until it shows that the format's range is used.

    Scientific cameras store 10, 12 or 14 bits in the low bits of a 16-bit format, and the file does
    not say which. Converted to 8 bits, such frames are almost black.
    """

    def __init__(self) -> None:
        self._max_value = 0
        self._format: av.VideoFormat | None = None
        self._is_range_used = False

    def add_frame(self, frame: av.VideoFrame) -> None:
        """Process the next decoded frame."""
        if self._is_range_used:
            return
        self._format = frame.format
        format_bits = frame.format.components[0].bits
        if not _MIN_CHECKED_BITS <= format_bits <= 16:
            self._is_range_used = True
            return
        plane = frame.planes[0]
        values = np.frombuffer(plane, '>u2' if frame.format.is_big_endian else '<u2')  # type: ignore[call-overload]
        values_per_pixel = sum(component.plane == 0 for component in frame.format.components)
        rows = values.reshape(plane.height, -1)[:, : plane.width * values_per_pixel]
        self._max_value = max(self._max_value, int(rows.max()))
        self._is_range_used = self._max_value.bit_length() > format_bits - _MIN_UNUSED_BITS

    def validate_range(self, path: Path) -> None:
        """Raise ``InputError`` if the frames so far use only the low bits of their format."""
        if self._is_range_used or self._format is None or not self._max_value:
            return
        format_bits = self._format.components[0].bits
        camera_bits = max(8, -(-self._max_value.bit_length() // 2) * 2)
        expression = f'val*{2 ** (format_bits - camera_bits)}'
        channels = ('r', 'g', 'b') if self._format.is_rgb else ('c0',)
        options = ':'.join(f'{channel}={expression}' for channel in channels)
        video_filter = f'{"lutrgb" if self._format.is_rgb else "lut"}={options}'
        raise InputError(
            f'The video has {format_bits} bits per value, but no value above {self._max_value}, so '
            f'it decodes almost black. For a camera with {camera_bits} bits, rescale it: '
            f'ffmpeg -i IN -vf "{video_filter}" -c:v ffv1 OUT.mkv',
            code='unused_bit_depth',
            location=path,
        )

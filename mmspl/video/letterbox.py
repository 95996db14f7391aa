"""Detection of the content region of a letterboxed or padded video."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mmspl.structures.array_types import BoolArray
from mmspl.video.decoding import measure_duration, open_video
from mmspl.video.frame_transform import FULL_FRAME, FrameTransform

# Stored in extractor identities. Version 1 crops every bar that the sampled frames show.
VERSION = 2

_SAMPLE_COUNT = 7
_MIN_SEEK_SECONDS = 10.0  # A closer frame is reached faster by decoding than by seeking.
_IMAGE_SIZE = 512  # Side of the analyzed images in pixels, and thus the result's resolution.
# A line is uniform if at most this fraction of it deviates by more than this many gray levels.
_MAX_OUTLIER_FRACTION = 0.02
_MAX_GRAY_DEVIATION = 10
_EDGE_WIDTH = 8  # Pixels over which a bar's edge is blurred in a low-resolution video.
_MIN_CONTENT_FRACTION = 0.2  # Of the frame's width and height.
_VERIFIED_IMAGE_SIZE = 128
_VERIFIED_MARGIN = 2  # Lines next to the content that are not checked.
# In this many further lines, compression artifacts of the content may be this large.
_RINGING_WIDTH = 5
_MAX_RINGING_DEVIATION = 20
# A low-contrast texture is not a bar: this quantile of a line's deviations has a tighter limit.
_FLATNESS_QUANTILE = 0.9
_MAX_FLAT_DEVIATION = 3

Images = NDArray[np.int16]  # (N, height, width) gray levels


class _Border(NamedTuple):
    """The uniform lines at one side of the images, and the width of the bar, or 0 for no bar."""

    uniform_line_count: int
    bar_width: int


def detect_content_region(
    path: str | Path, thread_count: int = 1, version: int = VERSION
) -> tuple[float, ...]:
    """Return left, top, right and bottom of the content, as fractions of the displayed frame.

    A bar has one gray level, ends in a long straight edge, and does not change in any frame. A bar
    on only one side is kept, since it may be a part of the scene that the actor did not enter.

    Args:
        path: The video file.
        thread_count: Decoder threads.
        version: The version of this algorithm, at most ``VERSION``.
    """
    region = _propose_content_region(path, thread_count)
    if version == 1 or region == FULL_FRAME:
        return region
    is_bar = _find_static_bars(path, thread_count, region)
    return tuple(np.where(is_bar, region, FULL_FRAME).tolist()) if is_bar.sum() > 1 else FULL_FRAME


def _find_static_bars(path: str | Path, thread_count: int, region: tuple[float, ...]) -> BoolArray:
    """Return the (4,) mask of the bars around ``region`` that are flat and never change."""
    size = _VERIFIED_IMAGE_SIZE
    transform = FrameTransform((size, size), antialias=True, grayscale=True)
    bar_widths = np.abs(np.subtract(region, FULL_FRAME)) * size
    checked_widths = (bar_widths - _VERIFIED_MARGIN).astype(int)
    with open_video(path, thread_count) as video:
        images = (transform(frame).astype(np.int16)[None] for _, frame in video.iter_frames())
        first_image = next(images)
        is_bar = checked_widths > 0
        for side in np.flatnonzero(is_bar):
            # The adjacent bars may have another gray level, so they are left out.
            start, end = np.rint(size * np.array(region[1 - side % 2 :: 2])).astype(int)
            lines = _rotate_sides_to_top(first_image)[side][0, : checked_widths[side], start:end]
            deviations = np.abs(lines - np.median(lines, axis=1, keepdims=True))
            is_bar[side] = np.quantile(deviations, _FLATNESS_QUANTILE) <= _MAX_FLAT_DEVIATION
        for image in images:
            if is_bar.sum() < 2:
                break
            differences = _rotate_sides_to_top(image - first_image)
            for side in np.flatnonzero(is_bar):
                is_bar[side] = _is_unchanged(differences[side][0, : checked_widths[side]])
    return is_bar


def _is_unchanged(differences: Images) -> bool:
    """Return whether a bar's (lines, length) differences, outermost line first, are only noise."""
    # A fade changes the whole bar equally.
    changes = np.abs(differences - np.median(differences[0])).max(axis=1)
    is_outer_unchanged = (changes[:-_RINGING_WIDTH] <= _MAX_GRAY_DEVIATION).all()
    return bool(is_outer_unchanged and changes.max() <= _MAX_RINGING_DEVIATION)


def _propose_content_region(path: str | Path, thread_count: int) -> tuple[float, ...]:
    """Return the region inside the bars of a few frames that are sampled from the whole video."""
    transform = FrameTransform((_IMAGE_SIZE, _IMAGE_SIZE), antialias=True, grayscale=True)
    with open_video(path, thread_count) as video:
        frames = video.iter_frames()
        time, frame = next(frames)
        first_borders = _measure_borders(transform(frame)[None].astype(np.int16))
        if not any(border.uniform_line_count for border in first_borders):
            return FULL_FRAME
        images = []
        sample_times = measure_duration(path) * (np.arange(_SAMPLE_COUNT) + 0.5) / _SAMPLE_COUNT
        for sample_time in sample_times:
            if sample_time > time + _MIN_SEEK_SECONDS:
                frames = video.iter_frames(sample_time)
            later_frames = (timed_frame for timed_frame in frames if timed_frame[0] >= sample_time)
            time, frame = next(later_frames, (time, frame))
            images.append(transform(frame))
    return _find_content_region(np.array(images, np.int16))


def _find_content_region(images: Images) -> tuple[float, ...]:
    """Crop bars repeatedly, since they may be nested, and return the remaining region."""
    box = np.array([0, 0, _IMAGE_SIZE, _IMAGE_SIZE])
    while True:
        left, top, right, bottom = box
        borders = _measure_borders(images[:, top:bottom, left:right])
        uniform_line_counts, bar_widths = np.transpose(borders)
        # A dark scene has no edge against a black bar, so assume the opposite bar's width.
        opposite_widths = np.roll(bar_widths, 2)
        is_hidden = (bar_widths == 0) & (uniform_line_counts + _EDGE_WIDTH >= opposite_widths)
        bar_widths = np.where(is_hidden, opposite_widths.clip(max=uniform_line_counts), bar_widths)
        cropped_box = box + bar_widths * (1, 1, -1, -1)
        cropped_size = cropped_box[2:] - cropped_box[:2]
        if not bar_widths.any() or cropped_size.min() < _MIN_CONTENT_FRACTION * _IMAGE_SIZE:
            return tuple((box / _IMAGE_SIZE).tolist())
        box = cropped_box


def _measure_borders(images: Images) -> list[_Border]:
    """Return the left, top, right and bottom borders."""
    return [_measure_top_border(view) for view in _rotate_sides_to_top(images)]


def _rotate_sides_to_top(images: Images) -> tuple[Images, ...]:
    """Return views of the images with the left, top, right and bottom side as the first line."""
    transposed = images.swapaxes(1, 2)
    return transposed, images, transposed[:, ::-1], images[:, ::-1]


def _measure_top_border(images: Images) -> _Border:
    bar_levels = np.median(images[:, 0], axis=1).astype(np.int16)[:, None, None]
    is_outlier = np.abs(images - bar_levels) > _MAX_GRAY_DEVIATION
    outlier_fractions = np.sort(is_outlier.mean(axis=2), axis=0)  # (N, height)
    # The second largest fraction decides, so that one image, such as a title, is ignored.
    is_content = outlier_fractions[-2:][0] > _MAX_OUTLIER_FRACTION
    uniform_line_count = int(is_content.argmax()) if is_content.any() else len(is_content)
    edge_lines = slice(uniform_line_count, uniform_line_count + _EDGE_WIDTH)
    is_edge = np.median(outlier_fractions, axis=0)[edge_lines] >= 0.5
    if uniform_line_count and is_edge.any():
        return _Border(uniform_line_count, uniform_line_count + int(is_edge.argmax()))
    return _Border(uniform_line_count, 0)

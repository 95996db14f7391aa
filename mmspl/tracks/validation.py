"""The error type and size limits of track files."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from mmspl.errors import InputError
from mmspl.structures.array_types import IntArray

MAX_FRAMES = 10_000_000
MAX_ANIMALS = 32
MAX_PARTS = 256
MAX_KEYPOINTS = 50_000_000  # Frames x animals x body parts.


class TrackFileError(InputError):
    """The content of a track file is invalid.

    Parsers raise it without a location, which :func:`locate_track_errors` adds.
    """


@contextmanager
def locate_track_errors(path: Path) -> Iterator[None]:
    """Set ``path`` as the location of a ``TrackFileError`` that the block raises without one."""
    try:
        yield
    except TrackFileError as error:
        if error.location is not None:
            raise
        message = error.diagnostics[0].message
        raise TrackFileError(message, code=error.code, location=path, option=error.option) from None


def validate_track_size(frame_count: float, animal_count: int, part_count: int) -> None:
    """Reject tracks that exceed a size limit. Call it before allocating their arrays.

    Args:
        frame_count: The number of frames.
        animal_count: The number of animals.
        part_count: The number of body parts per animal.
    """
    _validate_limit(frame_count, MAX_FRAMES, 'frames')
    _validate_limit(animal_count, MAX_ANIMALS, 'animals')
    _validate_limit(part_count, MAX_PARTS, 'body parts')
    validate_keypoint_count(frame_count * animal_count * part_count)


def validate_keypoint_count(keypoint_count: float) -> None:
    """Reject more than ``MAX_KEYPOINTS`` keypoints."""
    _validate_limit(keypoint_count, MAX_KEYPOINTS, 'keypoints (frames x animals x body parts)')


def to_frame_indices(values: np.ndarray) -> IntArray:
    """Return a file's (N,) frame numbers as validated integers; the video's first frame is 0."""
    if not len(values):
        raise TrackFileError('contains no frames.', code='no_frames')
    invalid_values = values[~((values >= 0) & (values == np.floor(values)))]
    if len(invalid_values):
        raise TrackFileError(
            f'the frame number {invalid_values[0]:g} is not a non-negative integer.',
            code='invalid_frame_number',
        )
    _validate_limit(values.max() + 1, MAX_FRAMES, 'frames')
    return values.astype(np.int64)


def _validate_limit(count: float, limit: int, unit: str) -> None:
    if count > limit:
        raise TrackFileError(f'exceeds the limit of {limit:,} {unit}.', code='limit_exceeded')

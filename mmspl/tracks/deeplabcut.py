"""DeepLabCut's table: one row per frame, and one column per animal, body part and coordinate."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from mmspl.fileio.names import clean_text, normalize_text
from mmspl.formatting import format_names

from .poses import Keypoints, Poses, Skeleton, group_instances
from .validation import TrackFileError, to_frame_indices, validate_track_size

_LANDMARK_INDIVIDUAL = 'single'  # The individual under which DeepLabCut lists unique body parts.
_EXTRA_PEAK_PATTERN = re.compile(r'(x|y|likelihood)\d+')


class Column(NamedTuple):
    """The header of one column.

    Attributes:
        individual: The animal's name; empty in a single-animal project.
        part: The body part.
        coordinate: ``'x'``, ``'y'``, ``'z'`` or ``'likelihood'``.
    """

    individual: str
    part: str
    coordinate: str


def build_deeplabcut_poses(
    columns: Sequence[Column], frame_numbers: np.ndarray, values: np.ndarray
) -> Poses:
    """Return the poses in a DeepLabCut table.

    Args:
        columns: The C column headers.
        frame_numbers: (N,) frame of each row, in any order.
        values: (N, C) cells.
    """
    columns = [
        Column(normalize_text(individual), clean_text(part), normalize_text(coordinate))
        for individual, part, coordinate in columns
    ]
    reject_extra_peaks(column.coordinate for column in columns)
    column_indices = _index_columns(columns)
    is_3d = any(column.coordinate == 'z' for column in columns)
    axes = ('x', 'y', 'z') if is_3d else ('x', 'y')
    individuals = list(dict.fromkeys(column.individual for column in columns))
    animal_names = [name for name in individuals if name != _LANDMARK_INDIVIDUAL] or individuals
    parts = list(dict.fromkeys(part for name, part, _ in columns if name in animal_names))
    landmarks = list(dict.fromkeys(part for name, part, _ in columns if name not in animal_names))

    frame_indices = to_frame_indices(frame_numbers)
    rows_per_frame = np.bincount(frame_indices)
    if rows_per_frame.max() > 1:
        raise TrackFileError(
            f'has frame {rows_per_frame.argmax()} twice. Were two files concatenated?',
            code='duplicate_frame',
        )
    frame_count = len(rows_per_frame)
    validate_track_size(frame_count, len(animal_names), len(parts) + len(landmarks))

    def gather_keypoints(names: Sequence[str], part_names: Sequence[str]) -> Keypoints:
        shape = (frame_count, len(names), len(part_names), len(axes) + 1)
        keypoints = np.full(shape, np.nan, np.float32)
        for animal, part in np.ndindex(shape[1:3]):
            indices = _find_keypoint_columns(column_indices, names[animal], part_names[part], axes)
            keypoints[frame_indices, animal, part, : len(indices)] = values[:, indices]
        return keypoints

    instances = gather_keypoints(animal_names, parts).reshape(-1, len(parts), len(axes) + 1)
    return Poses(
        skeleton=Skeleton(parts, landmarks, len(axes)),
        animals=group_instances(np.arange(frame_count).repeat(len(animal_names)), instances),
        landmarks=gather_keypoints([_LANDMARK_INDIVIDUAL], landmarks)[:, 0],
        coverage='all',
    )


def reject_extra_peaks(coordinates: Iterable[str]) -> None:
    """Reject the columns ``x2``, ``y2``, ... that DeepLabCut writes with ``num_outputs`` > 1."""
    if names := sorted(set(filter(_EXTRA_PEAK_PATTERN.fullmatch, coordinates))):
        raise TrackFileError(
            f"has the columns {format_names(names)} of DeepLabCut's num_outputs, whose peaks are "
            'not assigned to animals. Use a multi-animal project or, for one animal, remove them.',
            code='unassigned_peaks',
        )


def build_training_data_error() -> TrackFileError:
    """Return the error for a table that is indexed by image paths."""
    return TrackFileError(
        "its rows are DeepLabCut's labeled training images, not video frames. Use the files that "
        'analyze_videos writes.',
        code='tracker_training_data',
    )


def _index_columns(columns: Sequence[Column]) -> dict[Column, int]:
    column_indices = {column: index for index, column in enumerate(columns)}
    if len(column_indices) < len(columns):
        duplicate = next(
            column for index, column in enumerate(columns) if column_indices[column] != index
        )
        raise TrackFileError(
            f'has two columns for {" ".join(duplicate).strip()!r}.', code='duplicate_column'
        )
    return column_indices


def _find_keypoint_columns(
    column_indices: dict[Column, int], individual: str, part: str, axes: Sequence[str]
) -> list[int]:
    """Return the column of each axis, then of the likelihood. Triangulated parts have none."""
    indices = []
    for axis in axes:
        index = column_indices.get(Column(individual, part, axis))
        if index is None:
            keypoint_name = f'{individual} {part}'.strip()
            raise TrackFileError(
                f'has no column {axis} for {keypoint_name!r}.', code='missing_column'
            )
        indices.append(index)
    likelihood_index = column_indices.get(Column(individual, part, 'likelihood'))
    return indices if likelihood_index is None else [*indices, likelihood_index]

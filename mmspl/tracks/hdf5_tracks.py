"""HDF5 track files: DeepLabCut's pandas data frames, and SLEAP's analysis files.

The data frames are parsed without pandas, which unpickles attributes and so could execute code.
"""

import io
import json
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np

from mmspl.fileio.features.pickles import load_pickled_arrays
from mmspl.fileio.hdf5 import open_hdf5

from .deeplabcut import Column, build_deeplabcut_poses, build_training_data_error
from .poses import Poses, build_sleap_poses
from .validation import MAX_KEYPOINTS, TrackFileError, validate_keypoint_count, validate_track_size

_MAX_DATASET_BYTES = MAX_KEYPOINTS * 4 * 8  # Decompressed: four float64 values per keypoint.


class _ColumnBlock(NamedTuple):
    """The columns of a data frame that have one dtype."""

    column_names: list[tuple]  # C names, each with one item per header level.
    values: np.ndarray  # (N, C)


def has_hdf5_tracks(path: Path) -> bool:
    """Return whether an HDF5 file is a SLEAP analysis file or contains a data frame."""
    with open_hdf5(path) as file:
        return 'node_names' in file or bool(_find_data_frames(file))


def read_hdf5_tracks(path: Path) -> Poses:
    """Return the poses in a DeepLabCut HDF5 file or a SLEAP analysis file."""
    with open_hdf5(path) as file:
        if 'node_names' in file:
            return _read_sleap_analysis(file)
        frame_numbers, blocks = _read_data_frame(file)
    columns = [_parse_column_name(name) for block in blocks for name in block.column_names]
    values = np.concatenate([block.values for block in blocks], axis=1, dtype=np.float32)
    return build_deeplabcut_poses(columns, frame_numbers, values)


def validate_dataset_size(node: h5py.Dataset | h5py.Group) -> None:
    """Reject a dataset whose decompressed size exceeds the limit. Groups are ignored."""
    if isinstance(node, h5py.Dataset) and node.nbytes > _MAX_DATASET_BYTES:
        raise TrackFileError(
            f'the dataset {node.name} exceeds the limit of {_MAX_DATASET_BYTES:,} bytes.',
            code='limit_exceeded',
        )


def _read_dataset(dataset: h5py.Dataset) -> np.ndarray:
    validate_dataset_size(dataset)
    return dataset[()]


def _read_strings(dataset: h5py.Dataset) -> list[str]:
    return [
        item.decode() if isinstance(item, bytes) else str(item) for item in _read_dataset(dataset)
    ]


def _find_data_frames(file: h5py.File) -> list[h5py.Group]:
    return [node for node in file.values() if 'pandas_type' in node.attrs]


def _read_data_frame(file: h5py.File) -> tuple[np.ndarray, list[_ColumnBlock]]:
    """Return the (N,) index and the columns of the file's only data frame."""
    groups = _find_data_frames(file)
    if not groups:
        raise TrackFileError(
            'is neither a DeepLabCut table nor a SLEAP analysis file.', code='unknown_track_format'
        )
    if len(groups) > 1:
        raise TrackFileError(
            f'contains {len(groups)} tables ({", ".join(group.name for group in groups)}). Remove '
            'all but one.',
            code='multiple_tables',
        )
    (group,) = groups
    return _read_table_format(group['table']) if 'table' in group else _read_fixed_format(group)


def _read_table_format(table: h5py.Dataset) -> tuple[np.ndarray, list[_ColumnBlock]]:
    """Read what ``DataFrame.to_hdf(format='table')`` writes."""
    if 'index' not in table.dtype.names or table.dtype['index'].kind not in 'iuf':
        raise build_training_data_error()
    rows = _read_dataset(table)
    blocks = []
    for field in table.dtype.names:
        if field.startswith('values_block'):
            column_names = load_pickled_arrays(io.BytesIO(table.attrs[f'{field}_kind']))
            blocks.append(_ColumnBlock(column_names, rows[field]))
    return rows['index'], blocks


def _read_fixed_format(group: h5py.Group) -> tuple[np.ndarray, list[_ColumnBlock]]:
    """Read what ``DataFrame.to_hdf(format='fixed')`` writes."""
    if 'axis1' not in group or group['axis1'].dtype.kind not in 'iuf':
        raise build_training_data_error()
    blocks = []
    for block_index in range(group.attrs['nblocks']):
        prefix = f'block{block_index}'
        levels = []
        for level in range(group.attrs.get(f'{prefix}_items_nlevels', 0)):
            names = _read_strings(group[f'{prefix}_items_level{level}'])
            name_indices = _read_dataset(group[f'{prefix}_items_label{level}'])
            levels.append([names[index] for index in name_indices])
        column_names = list(zip(*levels, strict=True))
        blocks.append(_ColumnBlock(column_names, _read_dataset(group[f'{prefix}_values'])))
    return _read_dataset(group['axis1']), blocks


def _parse_column_name(name: Any) -> Column:
    """Parse ``(scorer, individual, part, coordinate)``; one animal has no individual level."""
    has_levels = isinstance(name, tuple) and len(name) in (3, 4)
    if not has_levels or not all(isinstance(item, str | int | float | np.ndarray) for item in name):
        raise TrackFileError(
            "its columns are not DeepLabCut's body parts and coordinates.",
            code='unknown_track_format',
        )
    individual = str(name[1]) if len(name) == 4 else ''
    return Column(individual, str(name[-2]), str(name[-1]))


def _read_sleap_analysis(file: h5py.File) -> Poses:
    """Read one track at a time, because a file with many short tracks is very sparse."""
    parts = _read_strings(file['node_names'])
    coordinates = file['tracks']
    axes = _read_axis_names(file)
    sizes = dict(zip(axes, coordinates.shape, strict=True))
    validate_track_size(sizes['frame'], 1, len(parts))
    if sizes['node'] != len(parts) or sizes['xy'] != 2:
        raise TrackFileError(
            f'the dataset tracks has the shape {coordinates.shape}, but there are {len(parts)} '
            'body parts with 2 coordinates.',
            code='invalid_shape',
        )
    occupancy = _read_dataset(file['track_occupancy'])  # (frames, tracks)
    if file['track_occupancy'].attrs.get('dims', '').startswith('["track"'):
        occupancy = occupancy.T
    validate_keypoint_count(int(np.count_nonzero(occupancy)) * len(parts))

    all_frames = [np.empty(0, np.intp)]
    all_instances = [np.empty((0, len(parts), 3), np.float32)]
    for track in np.flatnonzero(occupancy.any(axis=0)).tolist():
        frames = np.flatnonzero(occupancy[:, track])
        instances = np.full((len(frames), len(parts), 3), np.nan, np.float32)
        instances[..., :2] = _read_track_frames(coordinates, axes, track, frames)
        if 'point_scores' in file:
            instances[..., 2] = _read_track_frames(file['point_scores'], axes, track, frames)
        all_frames.append(frames)
        all_instances.append(instances)
    first_frame = _find_first_frame(file, occupancy)
    frame_numbers = np.concatenate(all_frames) + (first_frame or 0)
    frame_count = sizes['frame'] + (first_frame or 0)
    poses = build_sleap_poses(parts, frame_numbers, np.concatenate(all_instances), frame_count)
    return replace(poses, coverage='range') if first_frame is None else poses


def _find_first_frame(file: h5py.File, occupancy: np.ndarray) -> int | None:
    """Return the video frame at which an analysis file starts, or None if it is ambiguous.

    With ``all_frames=False``, sleap-io omits the frames before the first instance and stores no
    offset. If it knows the video's length, the file always ends with the video.
    """
    if 'sleap_io_version' not in file.attrs:
        return 0
    metadata = json.loads(file.attrs.get('video_backend_metadata', '{}'))
    video_frame_count = int((metadata.get('shape') or [0])[0])
    if video_frame_count:
        validate_track_size(video_frame_count, 1, 1)
        return max(video_frame_count - len(occupancy), 0)
    return None if occupancy[:1].any() else 0


def _read_axis_names(file: h5py.File) -> list[str]:
    """Return the order of the axes track, xy, node and frame in a SLEAP analysis file."""
    if 'dims' in file['tracks'].attrs:
        return json.loads(file['tracks'].attrs['dims'])
    axes = ['track', 'xy', 'node', 'frame']
    return axes if file.attrs.get('transpose', True) else axes[::-1]


def _read_track_frames(
    dataset: h5py.Dataset, axes: list[str], track: int, frames: np.ndarray
) -> np.ndarray:
    """Return one track's (N, K, 2) coordinates or (N, K) scores in N sorted frames."""
    if dataset.ndim != len(axes):
        axes = [axis for axis in axes if axis != 'xy']
    selection = {'track': track, 'frame': slice(frames[0], frames[-1] + 1)}
    values = dataset[tuple(selection.get(axis, slice(None)) for axis in axes)]
    value_axes = [axis for axis in axes if axis != 'track']
    order = [value_axes.index(axis) for axis in ('frame', 'node', 'xy') if axis in value_axes]
    return values.transpose(order)[frames - frames[0]]

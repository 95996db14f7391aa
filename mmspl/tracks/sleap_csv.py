"""SLEAP's CSV exports, which have one row for each instance or for each frame."""

import re
from pathlib import Path

import numpy as np

from mmspl.fileio.names import clean_text, normalize_text
from mmspl.fileio.numeric_csv import MISSING_VALUE_MARKERS
from mmspl.fileio.tables import Table
from mmspl.structures.events import index_names

from .csv_rows import read_data_rows
from .poses import Poses, build_sleap_poses
from .validation import TrackFileError

_VIDEO_COLUMNS = ('video_path', 'video_idx', 'video')
_INSTANCE_PREFIX_PATTERN = re.compile(r'((?:inst|track_)\d+\.).+\.x', re.IGNORECASE)
_INSTANCE_COLUMN_PATTERN = re.compile(r'(.+\.)track(?:_score)?', re.IGNORECASE)
_EXPORT_HINT = (
    "Export one file per video (File > Export Analysis CSV > All Videos, or sleap-io's video=)."
)


def read_sleap_csv(path: Path, head: Table, header_index: int) -> Poses:
    """Read a table with the columns ``[<instance>.]<part>.x``, ``.y`` and ``.score``.

    Args:
        path: The CSV file.
        head: Its first rows.
        header_index: The index of the header row in ``head``.
    """
    header = [clean_text(cell) for cell in head.rows[header_index]]
    column_indices = {normalize_text(name): index for index, name in enumerate(header)}
    prefixes = _find_instance_prefixes(header)
    parts = _find_parts(header, prefixes[0])
    value_names = [
        normalize_text(f'{prefix}{part}.{field}')
        for prefix in prefixes
        for part in parts
        for field in ('x', 'y', 'score')
    ]
    for name in value_names:
        if name not in column_indices and not name.endswith('.score'):
            raise TrackFileError(f'has no column {name!r}.', code='missing_column')

    columns = [
        column_indices[name] for name in ['frame_idx', *value_names] if name in column_indices
    ]
    text_columns = {
        name: column_indices[name] for name in ('track', *_VIDEO_COLUMNS) if name in column_indices
    }
    values, texts = read_data_rows(path, head, header_index, columns, text_columns)
    track_names = texts.pop('track', [])
    if (video_count := max((len(set(cells) - {''}) for cells in texts.values()), default=1)) > 1:
        raise TrackFileError(f'has {video_count} videos. {_EXPORT_HINT}', code='multiple_videos')
    frame_numbers = values[:, 0]
    instances = np.full((len(values), len(value_names)), np.nan, np.float32)
    instances[:, [name in column_indices for name in value_names]] = values[:, 1:]
    redundant_rows = _find_redundant_rows(frame_numbers, track_names, instances)
    instances[redundant_rows] = np.nan
    _reject_repeated_frames(np.delete(frame_numbers, redundant_rows), bool(prefixes[0]))
    return build_sleap_poses(parts, frame_numbers.repeat(len(prefixes)), instances)


def _find_instance_prefixes(header: list[str]) -> list[str]:
    """Return each instance's prefix in the ``frames`` format, and otherwise the empty prefix."""
    for pattern in (_INSTANCE_COLUMN_PATTERN, _INSTANCE_PREFIX_PATTERN):
        if prefixes := [match[1] for match in map(pattern.fullmatch, header) if match]:
            return list(dict.fromkeys(prefixes))
    return ['']


def _find_parts(header: list[str], prefix: str) -> list[str]:
    parts = [
        name[len(prefix) : -len('.x')]
        for name in header
        if name.startswith(prefix) and name.lower().endswith('.x')
    ]
    if parts:
        return parts
    if 'node' in map(normalize_text, header):
        raise build_unsupported_export_error('points')
    raise TrackFileError("has no column such as 'nose.x'.", code='missing_column')


def build_unsupported_export_error(format_name: str) -> TrackFileError:
    """Return the error for a CSV format of sleap-io that is not read."""
    return TrackFileError(
        f"is in sleap-io's {format_name!r} format. Export it in the 'sleap', 'instances' or "
        "'frames' format, or use the .slp file.",
        code='unsupported_sleap_export',
    )


def _reject_repeated_frames(frame_numbers: np.ndarray, has_row_per_frame: bool) -> None:
    """Reject a frame whose rows are not adjacent. The default export does not name its videos."""
    if not has_row_per_frame:
        frame_numbers = frame_numbers[np.diff(frame_numbers, prepend=np.nan) != 0]
    unique_numbers, counts = np.unique(frame_numbers, return_counts=True)
    if (counts > 1).any():
        raise TrackFileError(
            f'has frame {unique_numbers[counts.argmax()]:.0f} in non-adjacent rows, so it may '
            f'have several videos. {_EXPORT_HINT} If it is one video, sort its rows by frame_idx.',
            code='multiple_videos',
        )


def _find_redundant_rows(
    frame_numbers: np.ndarray, track_names: list[str], instances: np.ndarray
) -> np.ndarray:
    """Return the rows that repeat a track in a frame: copies, and predictions a user corrected.

    Args:
        frame_numbers: (N,) frame of each row.
        track_names: The track of each row; empty if the file has no track column.
        instances: (N, K * 3) x, y and score of each body part.

    Raises:
        TrackFileError: If two predictions, or two corrections, of a track differ in a frame.
    """
    unique_names, track_ids = index_names(track_names)
    untracked_names = (*MISSING_VALUE_MARKERS, 'nan')
    is_named = np.array(
        [normalize_text(name) not in untracked_names for name in unique_names], bool
    )
    is_predicted = np.isfinite(instances[:, 2::3]).any(axis=1)  # Corrections have no scores.

    # Sort by frame and track, with corrections first.
    rows = np.flatnonzero(is_named[track_ids])
    rows = rows[np.lexsort((is_predicted[rows], track_ids[rows], frame_numbers[rows]))]
    is_repeat = (np.diff(frame_numbers[rows]) == 0) & (np.diff(track_ids[rows]) == 0)
    previous_rows, repeated_rows = rows[:-1][is_repeat], rows[1:][is_repeat]

    is_copy = np.isclose(instances[previous_rows], instances[repeated_rows], equal_nan=True)
    is_corrected = is_predicted[previous_rows] != is_predicted[repeated_rows]
    conflicting_rows = repeated_rows[~is_copy.all(axis=1) & ~is_corrected]
    if len(conflicting_rows):
        row = conflicting_rows[0]
        raise TrackFileError(
            f'the track {track_names[row][:40]!r} has two different poses in frame '
            f'{frame_numbers[row]:.0f}. If the file has several videos, export one file per '
            'video. Otherwise assign one of the animals to another track.',
            code='duplicate_track',
        )
    return repeated_rows

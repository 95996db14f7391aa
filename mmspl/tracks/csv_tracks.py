"""CSV track files: detection of their format, and DeepLabCut's header."""

from pathlib import Path

from mmspl.fileio.names import normalize_text
from mmspl.fileio.numeric_csv import open_text, read_table_head
from mmspl.fileio.tables import Table

from .csv_rows import read_data_rows
from .deeplabcut import (
    Column,
    build_deeplabcut_poses,
    build_training_data_error,
    reject_extra_peaks,
)
from .poses import Poses
from .sleap_csv import build_unsupported_export_error, read_sleap_csv
from .validation import TrackFileError

_HEAD_LINE_COUNT = 20
_SNIFFED_CHARACTER_COUNT = 1 << 18
_IMAGE_PATH_MARKERS = ('labeled-data', '.png', '.jpg')
_DEEPLABCUT_COORDINATES = ('x', 'y', 'z', 'likelihood')


def has_csv_tracks(path: Path) -> bool:
    """Return whether a CSV file starts with a DeepLabCut or SLEAP header."""
    with open_text(path) as file:
        head = file.read(_SNIFFED_CHARACTER_COUNT).lower()
    return 'bodyparts' in head or 'frame_idx' in head


def read_csv_tracks(path: Path) -> Poses:
    """Return the poses in a DeepLabCut or SLEAP CSV file."""
    head = read_table_head(path, _HEAD_LINE_COUNT)
    normalized_rows = [[normalize_text(cell) for cell in row] for row in head.rows]
    for index, row in enumerate(normalized_rows):
        if 'coords' in row:
            return _read_deeplabcut_csv(path, head, normalized_rows[: index + 1])
        if 'frame_idx' in row:
            return read_sleap_csv(path, head, index)
    raise TrackFileError(
        "has neither DeepLabCut's header (the rows scorer, bodyparts and coords) nor SLEAP's "
        '(track, frame_idx, ...).',
        code='unknown_track_format',
    )


def _read_deeplabcut_csv(path: Path, head: Table, header_rows: list[list[str]]) -> Poses:
    """Read a table whose normalized ``header_rows`` end with the row ``coords``."""
    coordinates = header_rows[-1]
    reject_extra_peaks(coordinates)
    # The frame column holds the names of the header levels.
    frame_column = coordinates.index('coords')
    row_by_level = {
        row[frame_column]: index for index, row in enumerate(header_rows) if len(row) > frame_column
    }
    value_columns = [
        index for index, cell in enumerate(coordinates) if cell in _DEEPLABCUT_COORDINATES
    ]
    if 'bodyparts' not in row_by_level or not value_columns:
        raise TrackFileError(
            'its header has no row bodyparts, or no columns x and y.', code='missing_column'
        )
    data_cells = [cell for row in head.rows[len(header_rows) :] for cell in row]
    if any(marker in cell for cell in data_cells for marker in _IMAGE_PATH_MARKERS):
        if 'sleap-io' in header_rows[0]:
            raise build_unsupported_export_error('dlc')
        raise build_training_data_error()

    columns = []
    for index in value_columns:
        cells = head.get_column(index)
        individual = cells[row_by_level['individuals']] if 'individuals' in row_by_level else ''
        columns.append(Column(individual, cells[row_by_level['bodyparts']], coordinates[index]))
    values, _ = read_data_rows(path, head, len(header_rows) - 1, [frame_column, *value_columns], {})
    return build_deeplabcut_poses(columns, values[:, 0], values[:, 1:])

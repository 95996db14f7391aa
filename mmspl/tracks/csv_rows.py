"""The data rows of a CSV track file. These files are large, so their rows are streamed."""

import math
import sys
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from mmspl.fileio.numeric_csv import NumericRowReader, iter_rows, open_text
from mmspl.fileio.tables import Table

from .validation import MAX_KEYPOINTS, TrackFileError, validate_keypoint_count

_MAX_VALUES_PER_KEYPOINT = 4


def read_data_rows(
    path: Path, head: Table, header_index: int, columns: list[int], text_columns: Mapping[str, int]
) -> tuple[np.ndarray, dict[str, list[str]]]:
    """Read the rows below the header, skipping those that are empty in ``columns``.

    Args:
        path: The CSV file.
        head: Its first rows.
        header_index: The index of the last header row in ``head``.
        columns: The C columns to read, starting with the frame number.
        text_columns: The columns to read as text, by name.

    Returns:
        The (N, C) float32 values, and the N cells of each text column.
    """
    reader = NumericRowReader(path, columns, np.float32, lenient=True)
    max_row_count = MAX_KEYPOINTS * _MAX_VALUES_PER_KEYPOINT // len(columns)
    texts: dict[str, list[str]] = {name: [] for name in text_columns}
    with open_text(path) as file:
        for line_number, cells in iter_rows(file, head.delimiter, head.line_numbers[header_index]):
            numbers = reader.parse_row(line_number, cells)
            if math.isnan(numbers[0]):
                if all(map(math.isnan, numbers)):
                    continue
                raise TrackFileError(
                    'the frame number is missing.',
                    code='missing_value',
                    location=f'{path}:{line_number}',
                )
            reader.append_row(line_number, cells, numbers)
            for name, column in text_columns.items():
                texts[name].append(sys.intern(cells[column].strip()) if column < len(cells) else '')
            if reader.row_count > max_row_count:
                validate_keypoint_count(reader.row_count * len(columns) / _MAX_VALUES_PER_KEYPOINT)
    return reader.build_matrix(check_means=True), texts

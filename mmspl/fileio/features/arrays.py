"""Conversion of stored arrays to (T, D) features."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mmspl.errors import InputError
from mmspl.fileio.read_errors import translate_read_errors

from .openers import UNNAMED_ARRAY, get_file_signature, open_matrices
from .sources import FeatureSource

LAYOUTS = ('TD', 'DT')  # The index of a layout is its time axis.
MAX_VALUE_COUNT = 2**33  # Per array: twice 10 hours of 4,096 channels at 30 snippets per second.
_MAX_LISTED_ARRAYS = 8
_FLOAT16_EXPONENT_MASK = 0x7C00

Shape = tuple[int, int]


class _MatrixHeader(NamedTuple):
    shape: tuple[int, ...]
    dtype: np.dtype
    columns: tuple[str, ...]


def read_stream_headers(source: FeatureSource) -> tuple[list[Shape], tuple[str, ...]]:
    """Return each stream's stored shape, and the column names of all streams.

    The names are empty if no stream has any. Otherwise an unnamed column is ``''``.
    """
    shapes, column_names = [], []
    for path, key in source.streams:
        header = _select_matrix(_read_matrix_headers(path, get_file_signature(path)), path, key)
        row_axis, column_axis = _find_matrix_axes(header.shape, path)
        shapes.append((header.shape[row_axis], header.shape[column_axis]))
        column_names.append(header.columns)
    if not any(column_names):
        return shapes, ()
    padded_names: list[str] = []
    for names, (_, column_count) in zip(column_names, shapes, strict=True):
        padded_names += names or [''] * column_count
    return shapes, tuple(padded_names)


def read_streams(source: FeatureSource, layout: str, start: int, stop: int) -> np.ndarray:
    """Return a range of stored snippets as (T, D), with the streams concatenated along D.

    Formats with random access read only that range.

    Args:
        source: The video's files.
        layout: ``'TD'`` or ``'DT'``.
        start: The first snippet.
        stop: The end of the half-open range.
    """
    streams = []
    for path, key in source.streams:
        with translate_read_errors(path):
            matrix = _select_matrix(open_matrices(path), path, key)
            axes = _find_matrix_axes(matrix.shape, path)
            index: list[slice | int] = [
                slice(None) if axis in axes else 0 for axis in range(len(matrix.shape))
            ]
            index[axes[LAYOUTS.index(layout)]] = slice(start, stop)
            values = matrix[tuple(index)]
            streams.append(to_finite_floats(values if layout == 'TD' else values.T, path, start))
    return streams[0] if len(streams) == 1 else np.concatenate(streams, axis=1)


def to_finite_floats(values: np.ndarray, location: str | Path, start: int = 0) -> np.ndarray:
    """Return a contiguous copy of features: float16 if they are, and otherwise float32.

    Args:
        values: (T, D) numbers of any dtype.
        location: Their origin, for the error.
        start: The snippet index of the first row, for the error.

    Raises:
        InputError: If a value is NaN or infinite after the conversion.
    """
    is_float16 = values.dtype.kind == 'f' and values.dtype.itemsize == 2
    with np.errstate(over='ignore'):
        values = np.array(values, np.float16 if is_float16 else np.float32, order='C', subok=False)
    if is_float16:  # numpy's float16 arithmetic is slow, so test the exponent bits.
        is_finite = (values.view(np.uint16) & _FLOAT16_EXPONENT_MASK) != _FLOAT16_EXPONENT_MASK
    else:
        is_finite = np.isfinite(values)
    if not is_finite.all():
        invalid_rows = np.flatnonzero(~is_finite.all(axis=1))
        raise InputError(
            f'{len(invalid_rows)} of {len(values)} snippets contain NaN or infinite values, '
            f'starting at snippet {start + invalid_rows[0]} (zero-based).',
            code='non_finite_features',
            location=location,
        )
    return values


def compute_column_order(stored_names: Sequence[str], expected_names: Sequence[str]) -> list[int]:
    """Return the (D,) stored index of each expected column, matching names in any case.

    The result is empty if the names are equal, or are not a permutation of each other.

    Args:
        stored_names: The column names in the file.
        expected_names: The column names in the required order.
    """
    if tuple(stored_names) == tuple(expected_names):
        return []
    stored_keys = [name.casefold() for name in stored_names]
    expected_keys = [name.casefold() for name in expected_names]
    if sorted(stored_keys) != sorted(expected_keys):
        return []
    # The sorts are stable, so columns with the same name (as in two streams) stay in order.
    stored_order = np.lexsort((stored_names, stored_keys))
    expected_ranks = np.lexsort((expected_names, expected_keys)).argsort()
    return stored_order[expected_ranks].tolist()


def pool_snippets(values: np.ndarray, pool_size: int) -> np.ndarray:
    """Return the (ceil(T / pool_size), D) means of consecutive snippets.

    Args:
        values: (T, D) features.
        pool_size: The number of snippets per mean. The last mean may cover fewer.
    """
    if pool_size == 1:
        return values
    remainder_start = len(values) // pool_size * pool_size
    windows = values[:remainder_start].reshape(-1, pool_size, values.shape[1])
    means = [windows.mean(axis=1, dtype=np.float32)]
    if remainder_start < len(values):
        means.append(values[remainder_start:].mean(axis=0, dtype=np.float32, keepdims=True))
    return np.concatenate(means)


@lru_cache(maxsize=65536)
def _read_matrix_headers(path: Path, signature: tuple[int, ...]) -> dict[str, _MatrixHeader]:
    """Return the metadata of a file's matrices. ``signature`` invalidates the cache."""
    return {
        name: _MatrixHeader(matrix.shape, matrix.dtype, getattr(matrix, 'columns', ()))
        for name, matrix in open_matrices(path).items()
    }


def _select_matrix(matrices: Mapping[str, Any], path: Path, key: str | None) -> Any:
    """Return the matrix named ``key`` or, without a key, the only (floating-point) matrix."""
    if key is not None and key in matrices:
        return matrices[key]
    if set(matrices) == {UNNAMED_ARRAY}:
        return matrices[UNNAMED_ARRAY]
    if key is None:
        float_matrices = [matrix for matrix in matrices.values() if matrix.dtype.kind == 'f']
        candidates = float_matrices or list(matrices.values())
        if len(candidates) == 1:
            return candidates[0]
        problem, code = 'contains several arrays', 'ambiguous_array'
    else:
        problem, code = f'has no array {key!r}', 'missing_array'
    available = ', '.join(
        f'{name!r} {matrix.shape}' for name, matrix in islice(matrices.items(), _MAX_LISTED_ARRAYS)
    )
    raise InputError(
        f'{problem}. Select one with `key`: {available}.', code=code, location=path, option='key'
    )


def _find_matrix_axes(shape: Sequence[int], path: Path) -> list[int]:
    """Return the two axes that remain after dropping singleton (pooled or batch) axes."""
    axes = list(range(len(shape)))
    while len(axes) > 2 and (singleton_axes := [axis for axis in axes if shape[axis] == 1]):
        axes.remove(singleton_axes[-1])
    if len(axes) > 2:
        raise InputError(
            f'has the shape {shape}, but features must be one vector per snippet. Average over '
            'crops or spatial positions first.',
            code='invalid_shape',
            location=path,
        )
    if not all(shape):
        raise InputError(f'is empty, with the shape {shape}.', code='invalid_shape', location=path)
    if shape[axes[0]] * shape[axes[1]] > MAX_VALUE_COUNT:
        raise InputError(
            f'the shape {shape} exceeds the limit of {MAX_VALUE_COUNT:,} values.',
            code='limit_exceeded',
            location=path,
        )
    return axes

"""One opener per feature format. Each returns a file's arrays by name, lazily where possible."""

import os
import pickle
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from mmspl.errors import InputError, MissingInputError
from mmspl.fileio.read_errors import translate_read_errors

from .number_table import read_number_table
from .pickles import PickledArray, load_pickled_arrays, read_npy_header

MAX_NESTING_DEPTH = 8
UNNAMED_ARRAY = ''  # The name of the array in a format that stores only one.
_MAX_CACHED_NPY_BYTES = 2**20
_MAX_LISTED_ARRAYS = 5

# Each value has a `shape` and a `dtype`, and indexing it returns a numpy array.
Arrays = Mapping[str, Any]
# The last opened file, if it is likely to be opened again, by (path, signature, process ID).
_last_file_cache: dict[tuple, Arrays] = {}


@dataclass
class LazyArray:
    """An array that is read from its file when it is indexed.

    Attributes:
        shape: The stored shape.
        dtype: The stored dtype.
        read: Returns the values at a numpy index.
    """

    shape: tuple[int, ...]
    dtype: np.dtype
    read: Callable[[Any], np.ndarray]

    def __getitem__(self, index: Any) -> np.ndarray:
        return self.read(index)


def _collect_arrays(content: Any, name: str = UNNAMED_ARRAY, depth: int = 0) -> dict[str, Any]:
    """Return the arrays and tensors in nested dicts, as numpy arrays named ``outer/inner``."""
    if isinstance(content, Mapping):
        if depth == MAX_NESTING_DEPTH:
            raise ValueError(f'its dicts are nested deeper than {MAX_NESTING_DEPTH} levels')
        # Clearing each visited dict bounds the traversal of dicts that reference each other.
        entries = list(content.items())
        content.clear()  # type: ignore[attr-defined]
        arrays: dict[str, Any] = {}
        for key, value in entries:
            arrays |= _collect_arrays(value, f'{name}/{key}' if name else str(key), depth + 1)
        return arrays
    if isinstance(content, PickledArray):
        content = content.value
    elif hasattr(content, 'detach'):
        content = _convert_tensor(content)
    return {name: content} if isinstance(content, np.ndarray) else {}


def _convert_tensor(tensor: Any) -> np.ndarray:
    """Return a tensor as a numpy array. bfloat16 and float8, which numpy lacks, become float32."""
    is_low_precision = tensor.is_floating_point() and tensor.element_size() < 4
    if is_low_precision and str(tensor.dtype) != 'torch.float16':
        tensor = tensor.float()
    return tensor.detach().numpy()


def _open_npy(path: Path) -> Arrays:
    # numpy would resolve a Path, which costs system calls.
    return {UNNAMED_ARRAY: np.lib.format.open_memmap(str(path), mode='r')}


def _open_npz(path: Path) -> Arrays:
    archive: Any = np.lib.npyio.NpzFile(str(path))  # type: ignore[arg-type]

    def open_member(name: str) -> LazyArray:
        with archive.zip.open(f'{name}.npy') as member:
            shape, dtype = read_npy_header(member)
        return LazyArray(shape, dtype, lambda index: archive[name][index])

    return {name: open_member(name) for name in archive.files}


def _open_torch(path: Path) -> Arrays:
    import zipfile

    import torch

    try:
        content = torch.load(path, 'cpu', weights_only=True, mmap=zipfile.is_zipfile(path))
    except pickle.UnpicklingError:
        # torch's message would advise disabling the protection.
        raise ValueError(
            'it is corrupt, or contains objects other than tensors, which could execute code'
        ) from None
    return _collect_arrays(content)


def _open_safetensors(path: Path) -> Arrays:
    from safetensors.torch import load_file  # The numpy loader does not support bfloat16.

    return _collect_arrays(load_file(path))


def _open_hdf5_datasets(path: Path) -> Arrays:
    import h5py

    from mmspl.fileio.hdf5 import open_hdf5

    arrays = {}

    def read_dataset(name: str, index: Any) -> np.ndarray:
        # The file is reopened for each read, because an open handle would lock out writers.
        with h5py.File(path, 'r') as file:
            return file[name][index]

    def collect_dataset(name: str, node: Any) -> None:
        if isinstance(node, h5py.Dataset) and node.shape:
            arrays[name] = LazyArray(node.shape, node.dtype, partial(read_dataset, name))

    with open_hdf5(path) as file:
        file.visititems(collect_dataset)
    return arrays


def _open_matlab(path: Path) -> Arrays:
    from scipy.io import loadmat, matlab

    if matlab.matfile_version(str(path))[0] == 2:  # -v7.3 is HDF5, with the axes reversed.
        return {name: array[()].T for name, array in _open_hdf5_datasets(path).items()}
    return _collect_arrays(loadmat(path))


def _open_pickle(path: Path) -> Arrays:
    with path.open('rb') as file:
        return _collect_arrays(load_pickled_arrays(file))


def _open_csv(path: Path) -> Arrays:
    return {UNNAMED_ARRAY: read_number_table(path)}


_OPENERS: dict[str, Callable[[Path], Arrays]] = {
    '.npy': _open_npy,
    '.npz': _open_npz,
    '.pt': _open_torch,
    '.pth': _open_torch,
    '.safetensors': _open_safetensors,
    '.mat': _open_matlab,
    '.h5': _open_hdf5_datasets,
    '.hdf5': _open_hdf5_datasets,
    '.pkl': _open_pickle,
    '.csv': _open_csv,
}
FEATURE_SUFFIXES = tuple(_OPENERS)


def get_file_signature(path: Path) -> tuple[int, int, int, int]:
    """Return a file's size, mtime, ctime and inode.

    Any write changes the signature, even one that restores the size and mtime.
    """
    try:
        status = path.stat()
    except FileNotFoundError:
        raise MissingInputError('no such file.', code='missing_file', location=path) from None
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


def open_matrices(path: Path) -> Arrays:
    """Return a file's numeric arrays that have two or more axes, by name."""
    opener = _OPENERS.get(path.suffix.lower())
    if opener is None:
        raise InputError(
            f'not a feature file ({", ".join(FEATURE_SUFFIXES)}).',
            code='unsupported_extension',
            location=path,
        )
    signature = get_file_signature(path)
    # A forked worker must not use its parent's open archive, whose file offset both would move.
    cache_key = (path, signature, os.getpid())
    if cached_matrices := _last_file_cache.get(cache_key):
        return cached_matrices
    _last_file_cache.clear()
    with translate_read_errors(path):
        arrays = opener(path)
    matrices = _filter_matrices(arrays, path)
    # A multi-video file is opened once per video, and a small file again after its header is read.
    is_small_npy = opener is _open_npy and signature[0] < _MAX_CACHED_NPY_BYTES
    if len(matrices) > 2 or is_small_npy:
        _last_file_cache[cache_key] = matrices
    return matrices


def _filter_matrices(arrays: Arrays, path: Path) -> Arrays:
    matrices = {
        name: array
        for name, array in arrays.items()
        if array.dtype.kind in 'fiub' and len(array.shape) >= 2
    }
    if not matrices:
        contents = ', '.join(
            f'{array.dtype} {array.shape}' for array in islice(arrays.values(), _MAX_LISTED_ARRAYS)
        )
        raise InputError(
            f'contains {contents or "no array"}, but features must be a numeric matrix with one '
            'vector per snippet.',
            code='no_feature_matrix',
            location=path,
        )
    # MATLAB stores a scalar as a 1 x 1 matrix.
    return {name: matrix for name, matrix in matrices.items() if max(matrix.shape) > 1} or matrices

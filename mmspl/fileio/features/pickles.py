"""A restricted unpickler that loads only arrays and tensors.

A pickle never gets numpy's constructors, with which it could forge pointers; it gets stand-ins.
"""

import io
import pickle
from collections import OrderedDict
from typing import IO, Any

import numpy as np


class _PickledDtype:
    """The stand-in for ``numpy.dtype``. It restores only the type code and byte order."""

    def __init__(self, type_code: str, *_: object) -> None:
        self.dtype = np.dtype(str(type_code))

    def __setstate__(self, state: tuple) -> None:
        self.dtype = self.dtype.newbyteorder(state[1])


class PickledArray:
    """The stand-in for an unpickled ``numpy.ndarray``.

    Attributes:
        value: The array or, for an object array, a list of its items.
    """

    def __init__(self, *_: object) -> None:
        self.value: Any = None

    def __setstate__(self, state: tuple) -> None:
        shape, dtype, is_fortran_order, data = state[-4:]
        if isinstance(data, list):
            self.value = [item.value if isinstance(item, PickledArray) else item for item in data]
        else:
            self.value = _build_array(data, dtype, shape, 'F' if is_fortran_order else 'C')


def _build_array(data: Any, dtype: _PickledDtype, shape: tuple, order: Any) -> np.ndarray:
    if isinstance(data, str):  # Python 2 pickled bytes as str.
        data = data.encode('latin1')
    return np.frombuffer(data, dtype.dtype).reshape(shape, order=order)


def _load_storage(data: bytes) -> Any:
    """Replace ``torch.storage._load_from_bytes``, which unpickles its argument unrestricted."""
    import torch

    try:
        return torch.load(io.BytesIO(data), map_location='cpu', weights_only=True)
    except pickle.UnpicklingError:
        raise pickle.UnpicklingError('a tensor storage contains arbitrary objects') from None


def _rebuild_tensor(storage: Any, offset: int, size: tuple, stride: tuple, *_: object) -> Any:
    import torch

    flat_tensor = torch.empty(0, dtype=storage.dtype).set_(storage._untyped_storage)
    return flat_tensor.as_strided(size, stride, offset)


_ALLOWED_GLOBALS = {
    'numpy.ndarray': None,  # Only passed as an argument, and never called.
    'numpy.dtype': _PickledDtype,
    'numpy.core.multiarray._reconstruct': PickledArray,
    'numpy.core.multiarray.scalar': lambda dtype, data: _build_array(data, dtype, (), 'C'),
    'numpy.core.numeric._frombuffer': _build_array,
    '_codecs.encode': lambda text, _: text.encode('latin1'),
    '__builtin__.bytes': lambda: b'',
    'collections.OrderedDict': OrderedDict,
    'torch._utils._rebuild_tensor_v2': _rebuild_tensor,
    'torch.storage._load_from_bytes': _load_storage,
}


class _ArrayUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        qualified_name = f'{module}.{name}'.replace('numpy._core.', 'numpy.core.')
        if qualified_name not in _ALLOWED_GLOBALS:
            raise pickle.UnpicklingError(
                f'it references {qualified_name}, but only arrays are allowed'
            )
        return _ALLOWED_GLOBALS[qualified_name]


def load_pickled_arrays(file: IO[bytes]) -> Any:
    """Unpickle built-in values, ``PickledArray`` objects and tensors, also in lists and dicts."""
    return _ArrayUnpickler(file, encoding='latin1').load()


def read_npy_header(file: IO[bytes]) -> tuple[tuple[int, ...], np.dtype]:
    """Return the shape and dtype of an ``.npy`` file, and advance it to the start of the data."""
    major_version, _ = np.lib.format.read_magic(file)
    if major_version == 1:
        shape, _, dtype = np.lib.format.read_array_header_1_0(file)
    else:
        shape, _, dtype = np.lib.format.read_array_header_2_0(file)
    return shape, dtype

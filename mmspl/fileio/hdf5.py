"""Opening untrusted HDF5 files."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py

from mmspl.errors import InputError


@contextmanager
def open_hdf5(path: Path) -> Iterator[h5py.File]:
    """Open an HDF5 file for reading, after validating that it references no other file.

    Raises:
        InputError: If it has an external link, a dataset with external storage, or a virtual
            dataset. Each would let the file read any other file on the machine.
    """
    with h5py.File(path, 'r') as file:
        links: dict[str, Any] = {}
        file.visititems_links(links.__setitem__)
        for name, link in links.items():
            if _is_external_reference(file, name, link):
                raise InputError(
                    f'the dataset {name!r} is stored in another file, which is not supported.',
                    code='external_reference',
                    location=path,
                )
        yield file


def _is_external_reference(file: h5py.File, name: str, link: Any) -> bool:
    if isinstance(link, h5py.SoftLink):
        # Resolving it could follow an external link. Its target is validated separately.
        return False
    if isinstance(link, h5py.ExternalLink):
        return True
    node = file[name]
    return isinstance(node, h5py.Dataset) and bool(node.external or node.is_virtual)

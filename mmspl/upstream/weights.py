"""A data-only checkpoint loader. mmengine's either fails or lets a file execute code."""

import hashlib
import pickle
import re
import sys
import tempfile
import warnings
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlparse

import mmengine.runner.checkpoint as checkpoint_module
import numpy as np
import torch
from mmengine.logging import HistoryBuffer

from mmspl.errors import InputError

DOWNLOAD_TIMEOUT_SECONDS = 30  # The longest wait for a server's next response.
# OpenMMLab and PyTorch end a file name with a prefix of its SHA-256. Digits only may be a date.
_HASH_IN_FILE_NAME = re.compile(r'-(?!\d+\.)([0-9a-f]{8,64})\.pth$')
_HISTORY_STATISTICS = ('min', 'max', 'mean', 'current')


def load_weights(source: str | Path, map_location: Any = 'cpu') -> Any:
    """Load a ``.pth`` or ``.safetensors`` file without executing any code in it.

    Args:
        source: A path, or an HTTP(S) URL. Downloads are cached in torch's hub directory.
        map_location: As in ``torch.load``.

    Returns:
        The file's contents, without the ``meta['config']`` of an mmengine checkpoint.

    Raises:
        InputError: If the file is missing, corrupt, or holds anything but data.
    """
    if str(source).startswith(('http://', 'https://')):
        return _load_url(str(source), map_location)
    path = Path(source).expanduser()
    if not path.is_file():
        raise InputError('No such checkpoint file.', code='missing_file', location=path)
    return _load_file(path, path, map_location)


def _load_file(path: Path, source: str | Path, map_location: Any) -> Any:
    """Load a local file, and report errors under the name ``source``."""
    try:
        if path.suffix == '.safetensors':
            from safetensors.torch import load_file

            return load_file(path)
        with torch.serialization.safe_globals(_list_safe_globals()), warnings.catch_warnings():
            warnings.simplefilter('ignore')  # torch warns about the pickles that it then rejects.
            checkpoint = torch.load(path, map_location=map_location, weights_only=True)
    except (PermissionError, MemoryError):
        raise
    except Exception as error:  # A corrupt file can raise almost any exception type.
        raise _build_load_error(error, source) from error
    if isinstance(checkpoint, dict) and isinstance(checkpoint.get('meta'), dict):
        checkpoint['meta'].pop('config', None)  # Runner.resume would execute it as Python.
    return checkpoint


def _build_load_error(cause: Exception, source: str | Path) -> InputError:
    rejected_global = re.search(r'GLOBAL (\S+)', str(cause))
    if rejected_global and isinstance(cause, pickle.UnpicklingError):
        return InputError(
            f'Loading this file would call {rejected_global[1]}; a checkpoint may hold only data.',
            code='unsafe_checkpoint',
            location=source,
        )
    return InputError(
        'The file is truncated, corrupt or not a checkpoint.',
        code='corrupt_checkpoint',
        location=source,
    )


def _load_url(url: str, map_location: Any) -> Any:
    """Load a URL through the cache, which only complete and loadable files enter."""
    cache_dir = Path(torch.hub.get_dir(), 'checkpoints')
    # The hash of the URL keeps different files with the same name apart.
    url_hash = hashlib.sha256(url.encode()).hexdigest()[:8]
    cached_path = cache_dir / f'{url_hash}-{_get_file_name(url)}'
    if cached_path.is_file():
        with suppress(InputError):
            return _load_file(cached_path, url, map_location)
        cached_path.unlink(missing_ok=True)

    cache_dir.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache_dir) as temporary_dir:
        partial_path = Path(temporary_dir, cached_path.name)
        _download_file(url, partial_path)
        checkpoint = _load_file(partial_path, url, map_location)
        partial_path.replace(cached_path)
    return checkpoint


def _get_file_name(url: str) -> str:
    return Path(urlparse(url).path).name


def _download_file(url: str, path: Path) -> None:
    """Download a URL, and verify it if its file name has a SHA-256 prefix.

    MMAction2's model zoo repeats some of those prefixes for other files, so a file that does not
    match its name is still accepted if it is intact.
    """
    import pooch

    download = pooch.HTTPDownloader(
        progressbar=sys.stderr.isatty(), chunk_size=1 << 20, timeout=DOWNLOAD_TIMEOUT_SECONDS
    )
    expected_hash = _HASH_IN_FILE_NAME.search(_get_file_name(url))
    try:
        download(url, str(path), None)
        if expected_hash and not (digest := pooch.file_hash(str(path))).startswith(
            expected_hash[1]
        ):
            mismatch = f'its SHA-256 does not start with {expected_hash[1]}, as in its name'
            download(url, str(path), None)
            if pooch.file_hash(str(path)) != digest or _has_crc_error(path):
                raise OSError(mismatch)
            warnings.warn(f'{url}: {mismatch}, but two downloads are identical.', stacklevel=1)
    except OSError as error:
        raise InputError(
            f'Could not download the file ({error}). Download it manually and pass its path.',
            code='download_failed',
            location=url,
        ) from error


def _has_crc_error(path: Path) -> bool:
    """Return whether a file in PyTorch's zip format is corrupt. Its older format has no CRCs."""
    if not zipfile.is_zipfile(path):
        return False
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.testzip() is not None
    except (zipfile.BadZipFile, NotImplementedError):
        return True


def _get_history_statistic(owner: object, name: str) -> Any:
    """Replace ``getattr``, through which a pickled ``HistoryBuffer`` refers to its statistics."""
    if owner is not HistoryBuffer or name not in _HISTORY_STATISTICS:
        raise pickle.UnpicklingError('GLOBAL getattr is allowed for HistoryBuffer only')
    return getattr(HistoryBuffer, name)


def _list_safe_globals() -> list[Any]:
    """Return the globals that the logged scalars in mmengine's checkpoints refer to."""
    numpy_constructors = {
        '_reconstruct': np.zeros(0).__reduce__()[0],
        'scalar': np.int8().__reduce__()[0],
    }
    # Integers, float16, float32, float64 and bool.
    dtype_classes = {type(np.dtype(code)) for code in np.typecodes['AllInteger'] + 'efd?'}
    safe_globals: list[Any] = [
        HistoryBuffer,
        (_get_history_statistic, 'builtins.getattr'),
        np.ndarray,
        np.dtype,
        *dtype_classes,
    ]
    for name, constructor in numpy_constructors.items():
        safe_globals.append((constructor, f'numpy.core.multiarray.{name}'))  # NumPy 1
        safe_globals.append((constructor, f'numpy._core.multiarray.{name}'))  # NumPy 2
    return safe_globals


def patch_checkpoint_loader() -> None:
    """Route mmengine's loading of local files and URLs through ``load_weights``."""

    def load_checkpoint(filename: str, map_location: Any = None, **_: Any) -> Any:
        return load_weights(filename, map_location)

    checkpoint_module.CheckpointLoader.register_scheme('', load_checkpoint, force=True)
    # Every scheme that downloads calls this: http(s)://, torchvision://, open-mmlab://.
    checkpoint_module.load_url = load_checkpoint

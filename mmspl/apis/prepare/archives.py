"""Iteration over the files of a directory, or of a local or remote archive."""

import tarfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple, cast

import requests
import urllib3

from mmspl.errors import InputError
from mmspl.fileio.directories import walk_files

READ_TIMEOUT_SECONDS = 30


class Member(NamedTuple):
    """A regular file in a download.

    Attributes:
        name: Its path. In an archive this is untrusted, so no file may be written to it.
        size: Its size in bytes.
        content: The file, or a stream that is valid until the next member is read.
    """

    name: str
    size: int
    content: Path | IO[bytes]

    @property
    def path(self) -> PurePosixPath:
        """The name, with either kind of separator."""
        return PurePosixPath(self.name.replace('\\', '/'))


def iter_members(download: Path | str, suffixes: Sequence[str]) -> Iterator[Member]:
    """Yield the files of a download.

    Args:
        download: The path of a zip or tar archive, a directory or an ``.npy`` file; or, as a
            string, the URL of a tar archive.
        suffixes: The extensions of the files to yield from a directory.
    """
    if isinstance(download, str):
        with requests.get(download, stream=True, timeout=READ_TIMEOUT_SECONDS) as response:
            response.raise_for_status()
            yield from _iter_tar_members(cast(IO[bytes], response.raw))
    elif download.is_dir() or download.suffix == '.npy':
        paths = walk_files(download, suffixes) if download.is_dir() else [download]
        for path in filter(Path.is_file, paths):
            yield Member(str(path.absolute()), path.stat().st_size, path)
    elif zipfile.is_zipfile(download):
        with zipfile.ZipFile(download) as zip_file:
            for zip_info in zip_file.infolist():
                with zip_file.open(zip_info) as content:
                    yield Member(zip_info.filename, zip_info.file_size, content)
    elif tarfile.is_tarfile(download):
        with download.open('rb') as file:
            yield from _iter_tar_members(file)
    else:
        raise InputError(
            'not a complete zip or tar archive, a directory or an .npy file. Google Drive returns '
            'a web page instead of a large file unless it is downloaded in a browser.',
            code='corrupt_file',
            location=download,
        )


def _iter_tar_members(file: IO[bytes]) -> Iterator[Member]:
    with tarfile.open(fileobj=file, mode='r|*') as tar_file:
        for tar_info in tar_file:
            if tar_info.isfile() and (stream := tar_file.extractfile(tar_info)):
                yield Member(tar_info.name, tar_info.size, stream)


@contextmanager
def translate_archive_errors(download: Path | str) -> Iterator[None]:
    """Raise the errors of reading the members of ``download`` as ``InputError``."""
    try:
        yield
    except (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise InputError(
            f'the archive is corrupt or incomplete ({error}).',
            code='corrupt_file',
            location=download,
        ) from None
    except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
        raise InputError(
            f'Cannot download {download}: {error}. Run again, or download the archive another way '
            'and pass it as `features`.',
            code='download_failed',
            option='features',
        ) from None

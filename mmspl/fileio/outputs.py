"""Atomic writes, and checks that protect existing files."""

import errno
import os
import secrets
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from mmspl.errors import InputError


@contextmanager
def stage_atomic_write(path: str | Path) -> Iterator[Path]:
    """Yield a temporary path that replaces ``path`` if the block raises no exception."""
    target = Path(path).resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    # The file is hidden, so that directory scans skip it if the process is killed. It has the
    # target's extension, from which some writers infer the format.
    temporary_path = target.with_name(f'.{secrets.token_hex(4)}.partial{target.suffix}')
    try:
        yield temporary_path
        with temporary_path.open('r+b') as file:
            os.fsync(file.fileno())
        temporary_path.replace(target)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        reason = 'The disk is full' if error.errno == errno.ENOSPC else error.strerror
        raise OSError(error.errno, f'{reason}, so this file was not written', str(path)) from error
    finally:
        temporary_path.unlink(missing_ok=True)


def write_text(path: str | Path, text: str) -> None:
    """Write a UTF-8 file atomically.

    Args:
        path: The file. Missing parent directories are created.
        text: Its content.
    """
    with stage_atomic_write(path) as temporary_path:
        temporary_path.write_bytes(text.encode())


def write_json(path: str | Path, value: object) -> None:
    """Write indented JSON atomically.

    Args:
        path: The file.
        value: Anything that msgspec encodes.
    """
    write_text(path, msgspec.json.format(msgspec.json.encode(value)).decode() + '\n')


def validate_suffix(output_path: str | Path, *suffixes: str) -> str:
    """Return the lowercase extension of an output file.

    Args:
        output_path: The file to write.
        *suffixes: The supported extensions, with their dots.

    Raises:
        InputError: If the extension is not supported.
    """
    suffix = Path(output_path).suffix.lower()
    if suffix not in suffixes:
        *leading_suffixes, choices = suffixes
        if leading_suffixes:
            choices = f'{", ".join(leading_suffixes)} or {choices}'
        raise InputError(
            f'the file name must end in {choices}.',
            code='unsupported_extension',
            location=output_path,
        )
    return suffix


def reject_overwrite(
    output_path: str | Path,
    force: bool,
    inputs: Iterable[str | Path | None] = (),
    *content_prefixes: str,
) -> None:
    """Validate, before any work is done, that a file can be written and holds no user data.

    Args:
        output_path: The file that the command will write.
        force: Whether any existing file may be replaced.
        inputs: The files that the command reads.
        *content_prefixes: How the command's output files begin. An existing file that begins with
            one of them, and is not an input, is replaced without ``force``.

    Raises:
        InputError: If ``output_path`` is a directory, is not writable, or must not be replaced.
    """
    output_path = Path(output_path)
    if output_path.is_dir():
        raise InputError(
            'is a directory; the output must be a file.',
            code='output_is_directory',
            location=output_path,
        )
    _validate_writable(output_path)
    if force or not output_path.exists():
        return
    remedy = 'Write to another file, or use `force`.'
    if any(path and Path(path).exists() and output_path.samefile(path) for path in inputs):
        raise InputError(
            f'is also an input. {remedy}',
            code='output_is_input',
            location=output_path,
            option='force',
        )
    with output_path.open(encoding='utf-8-sig', errors='replace') as file:
        head = file.read(max(map(len, content_prefixes), default=0))
    if not head.startswith(content_prefixes):
        raise InputError(
            f'already exists. {remedy}', code='output_exists', location=output_path, option='force'
        )


def _validate_writable(output_path: Path) -> None:
    """Create a temporary file in the nearest existing directory, as an atomic write will."""
    directory = next(parent for parent in output_path.resolve().parents if os.path.exists(parent))
    try:
        tempfile.TemporaryFile(dir=directory).close()
    except OSError as error:
        raise InputError(
            f'cannot be written to {directory} ({error.strerror}).',
            code='output_not_writable',
            location=output_path,
        ) from None

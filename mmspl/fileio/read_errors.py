"""Translation of third-party parser exceptions into input errors."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mmspl.errors import InputError


@contextmanager
def translate_read_errors(path: str | Path) -> Iterator[None]:
    """Raise any exception of the block as an ``InputError`` located at ``path``."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # Each library raises different types for a corrupt file.
        reason = str(error) or type(error).__name__
        raise InputError(f'cannot be read: {reason}', code='corrupt_file', location=path) from None

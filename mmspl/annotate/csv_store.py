"""A CSV file that both the page and an external editor may modify."""

import os
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Generic, TypeVar

from mmspl.annotate.page_errors import reword_options
from mmspl.errors import InputError
from mmspl.fileio.outputs import stage_atomic_write
from mmspl.formatting import format_count

RowT = TypeVar('RowT', bound=tuple)

# A file that was modified more recently than this may still be incomplete.
_DEBOUNCE_SECONDS = 0.2
_MAX_READ_ATTEMPTS = 10


class CsvStore(Generic[RowT]):
    """A set of rows on disk. Changes are idempotent, so a client may resend them.

    Args:
        path: The CSV file, which need not exist.
        read_rows: Parses a file that has at least one row.
        format_rows: Returns the file's text for some rows.
        snapshot_path: A copy of the content that was last read or written. It reveals external
            changes between runs.
        backup_directory: Receives both versions of a file that was changed externally.

    Attributes:
        rows: The sorted rows of the last valid version.
        content: The bytes of that version.
        error: Why the current version cannot be read, if so. It is then never overwritten.
    """

    def __init__(
        self,
        path: Path,
        read_rows: Callable[[Path], set[RowT]],
        format_rows: Callable[[Iterable[RowT]], str],
        snapshot_path: Path,
        backup_directory: Path,
    ) -> None:
        self.path = path
        self.rows: list[RowT] = []
        self.content = b''
        self.error: InputError | None = None
        self._read_rows = read_rows
        self._format_rows = format_rows
        self._snapshot_path = snapshot_path
        self._backup_directory = backup_directory
        self._stripped_header = _strip_formatting(format_rows([]).encode())
        self._invalid_content: bytes | None = None
        with suppress(InputError, OSError):
            self.rows, self.content = self._load_rows(snapshot_path), snapshot_path.read_bytes()

    def reload_if_changed(self) -> str | None:
        """Load an external change, and return a notice for the user if there was a valid one."""
        try:
            content = self._read_stable_content()
            if content == self._invalid_content:
                return None
            self._invalid_content = None
            self.error = None
            if content != self.content:
                return self._load_external_change(content)
        except InputError as error:
            self._invalid_content = content
            self.error = reword_options(error, controls={})
        except OSError as error:
            self.error = InputError(f'{error.strerror}.', code='os_error', location=self.path)
        return None

    def apply_change(self, add: Iterable[RowT], remove: Iterable[RowT]) -> None:
        """Remove and then add rows. The change is durable when this returns.

        Args:
            add: Rows to add, which may be present already.
            remove: Rows to remove, which may be absent already.

        Raises:
            OSError: If the file is invalid or cannot be written. A retry may succeed.
        """
        if self.error:
            raise OSError(str(self.error))
        added_rows = set(add)
        rows = sorted([*self.get_rows_except({*remove, *added_rows}), *added_rows])
        content = self._format_rows(rows).encode()
        _write_durably(self.path, content)
        self._update_snapshot(rows, content)

    def get_rows_except(self, rows: Iterable[RowT]) -> list[RowT]:
        """Return the stored rows that are not among ``rows``."""
        excluded_rows = set(rows)
        return [row for row in self.rows if row not in excluded_rows]

    def _read_stable_content(self) -> bytes:
        """Return the file's bytes once an external write appears to be complete.

        An editor truncates a file before it writes. Saving in between would lose its version.
        """
        if not self.path.exists():
            return b''
        for _ in range(_MAX_READ_ATTEMPTS):
            content = self.path.read_bytes()
            is_recent = abs(time.time() - self.path.stat().st_mtime) < _DEBOUNCE_SECONDS
            if not is_recent or content in (self.content, self._invalid_content):
                break
            time.sleep(_DEBOUNCE_SECONDS)
        return content

    def _load_rows(self, path: Path) -> list[RowT]:
        if not path.exists():
            return []
        if _strip_formatting(path.read_bytes()) in (b'', self._stripped_header):
            return []
        return sorted(self._read_rows(path))

    def _load_external_change(self, content: bytes) -> str:
        rows = self._load_rows(self.path)
        # The editor may have overwritten newer rows, and the next write drops its extra columns.
        previous_backup = self._write_backup(self.content, 'before')
        edited_backup = self._write_backup(content, 'edited')
        added_count = len(set(rows).difference(self.rows))
        removed_count = len(self.get_rows_except(rows))
        self._update_snapshot(rows, content)

        notice = (
            f'{self.path.name} was changed outside this page: '
            f'{format_count(added_count, "row")} added, {removed_count} removed.'
        )
        if previous_backup:
            notice += f' The previous version is in {previous_backup}.'
        if edited_backup:
            notice += f' Saving here drops extra columns; your version is in {edited_backup}.'
        return notice

    def _write_backup(self, content: bytes, suffix: str) -> str | None:
        """Return the new backup's path relative to the project, or None for empty content."""
        if not content:
            return None
        prefix = f'{self.path.stem}_{time.strftime("%Y-%m-%d_%H%M")}'
        candidates = (self._backup_directory / f'{prefix}_{i}_{suffix}.csv' for i in count(1))
        path = next(candidate for candidate in candidates if not candidate.exists())
        _write_durably(path, content)
        return f'{self._backup_directory.name}/{path.name}'

    def _update_snapshot(self, rows: list[RowT], content: bytes) -> None:
        self.rows = rows
        self.content = content
        with suppress(OSError):  # The rows are saved. At worst, the next start shows a notice.
            _write_durably(self._snapshot_path, content)


def _strip_formatting(content: bytes) -> bytes:
    """Remove what a spreadsheet may change: the byte order mark, quotes and separators."""
    return content.translate(None, b'\xef\xbb\xbf",; \t\r\n')


def _write_durably(path: Path, content: bytes) -> None:
    with stage_atomic_write(path) as temporary_path:
        temporary_path.write_bytes(content)
    # Sync the directory, so that the rename survives a power failure. Windows cannot open one.
    with suppress(OSError):
        descriptor = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)

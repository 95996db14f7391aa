"""The files in a run's work directory."""

import itertools
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from mmspl.errors import InputError

FINAL_CHECKPOINT = 'final.pth'
LATEST_CHECKPOINT = 'latest.pth'
# The data loader workers of a killed run hold its lock for up to 5 s, until they exit.
LOCK_TIMEOUT_SECONDS = 7.0


@contextmanager
def lock_work_dir(work_dir: Path) -> Iterator[None]:
    """Hold an exclusive lock on a work directory, and delete its partially written checkpoints.

    Raises:
        InputError: If another run still holds the lock after ``LOCK_TIMEOUT_SECONDS``.
    """
    try:
        lock = FileLock(work_dir / '.lock').acquire(timeout=LOCK_TIMEOUT_SECONDS)
    except Timeout:
        raise InputError(
            'Another run is training in this directory. Set another `work_dir`.',
            code='work_dir_locked',
            location=work_dir,
            option='work_dir',
        ) from None
    with lock:
        for partial_path in work_dir.glob('.*.partial.pth'):
            partial_path.unlink()
        yield


def archive_checkpoints(checkpoint_paths: Iterable[Path]) -> Path | None:
    """Move checkpoints and their metrics files into a new ``earlier_N`` directory.

    Args:
        checkpoint_paths: Paths in one work directory. Those that do not exist are skipped.

    Returns:
        The new directory, or None if there was nothing to move.
    """
    existing_paths = [path for path in checkpoint_paths if path.exists()]
    if not existing_paths:
        return None
    work_dir = existing_paths[0].parent
    candidates = (work_dir / f'earlier_{number}' for number in itertools.count(1))
    archive_dir = next(directory for directory in candidates if not directory.exists())
    archive_dir.mkdir()
    for checkpoint_path in existing_paths:
        for path in (checkpoint_path, *work_dir.glob(f'{checkpoint_path.stem}.metrics*.json')):
            path.rename(archive_dir / path.name)
    return archive_dir


def format_path(path: str | Path) -> str:
    """Return a path relative to the current directory if it lies below it, and else absolute."""
    path = Path(os.path.abspath(path))
    if path.is_relative_to(Path.cwd()):
        path = path.relative_to(Path.cwd())
    return str(path)

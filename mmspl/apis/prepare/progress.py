"""The progress reports of :func:`prepare`."""

from collections.abc import Callable, Iterable, Iterator
from typing import Literal, NamedTuple, TypeVar

Stage = Literal['download', 'read']
ItemT = TypeVar('ItemT')


class PrepareProgress(NamedTuple):
    """The state of one stage, reported at its start and after each file.

    Args:
        stage: ``'download'`` for the published files, or ``'read'`` for the features.
        completed_count: The number of files that the stage has processed.
        total_count: The number of files in the stage, or None if it is unknown.
    """

    stage: Stage
    completed_count: int
    total_count: int | None


ProgressCallback = Callable[[PrepareProgress], None]


def iter_with_progress(
    files: Iterable[ItemT],
    progress: ProgressCallback | None,
    stage: Stage,
    total_count: int | None = None,
) -> Iterator[ItemT]:
    """Yield each file, and report progress after the caller has processed it.

    Args:
        files: The stage's files.
        progress: The callback, if any.
        stage: The stage to report.
        total_count: The number of files, if it is known.
    """
    if progress is None:
        yield from files
        return
    progress(PrepareProgress(stage, 0, total_count))
    for completed_count, file in enumerate(files, 1):
        yield file
        progress(PrepareProgress(stage, completed_count, total_count))

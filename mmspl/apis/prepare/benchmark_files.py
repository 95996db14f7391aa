"""Download of a benchmark's published files, verified by checksum."""

import logging
import shutil
from collections.abc import Sequence
from pathlib import Path

import pooch
import requests

from mmspl.errors import InputError, ValidationReport
from mmspl.fileio.directories import walk_files
from mmspl.fileio.outputs import stage_atomic_write

from .activitynet import convert_activitynet
from .archives import READ_TIMEOUT_SECONDS
from .catalog import BENCHMARKS, GROUND_TRUTH_FILE, Benchmark
from .frame_datasets import import_frame_dataset
from .progress import ProgressCallback, iter_with_progress
from .staging import reject_modified_files

DEFAULT_MIRROR = 'https://raw.githubusercontent.com'
ARCHIVE_SERVER = 'https://codeload.github.com'
REGISTRY_DIRECTORY = Path(__file__).with_name('published')
RETRY_COUNT = 2


def prepare(
    name: str,
    root: str | Path | None = None,
    source: str | Path | None = None,
    features: str | Path | None = None,
    mirror: str = DEFAULT_MIRROR,
    force: bool = False,
    progress: ProgressCallback | None = None,
) -> Path:
    """Install a benchmark's files where its config reads them.

    Files that already have the right checksum are skipped, so an interrupted run resumes.

    Args:
        name: A key of ``BENCHMARKS``, such as ``'thumos14'`` or ``'breakfast-fv'``.
        root: The data root. The default is the config's, under ``data/``.
        source: A directory to copy the published files from, at any depth, instead of downloading.
        features: Downloaded features: an archive, a directory, or SF-Net's ``.npy`` file.
        mirror: A server with the same paths as ``DEFAULT_MIRROR`` and ``ARCHIVE_SERVER``.
        force: Whether to replace files that differ from the published or downloaded ones.
        progress: Called with a :class:`PrepareProgress` after each file.

    Returns:
        The data root.
    """
    if name not in BENCHMARKS:
        raise InputError(
            f'The benchmark must be one of {", ".join(BENCHMARKS)}, not {name!r}.',
            code='unknown_benchmark',
        )
    benchmark = BENCHMARKS[name]
    root = Path(root or f'data/{benchmark.stem}').expanduser()
    repository = pooch.Pooch(root, '', retry_if_failed=RETRY_COUNT)
    repository.load_registry(REGISTRY_DIRECTORY / f'{benchmark.registry_stem}.txt')
    if features and any(file.startswith('features/') for file in repository.registry):
        raise InputError(
            f'{name} includes its features; omit `features`.',
            code='conflicting_options',
            option='features',
        )
    for path in filter(None, (source, features)):
        if not Path(path).expanduser().exists():
            raise InputError('no such file or directory.', code='missing_file', location=path)

    pending_files = [
        file
        for file, checksum in repository.registry.items()
        if not _has_checksum(root / file, checksum)
    ]
    if not force:
        reject_modified_files(root / file for file in pending_files)
    if source:
        _copy_files(repository, pending_files, Path(source).expanduser(), root)
    elif pending_files:
        _download_files(repository, pending_files, mirror, progress)

    download = Path(features).expanduser() if features else None
    _import_benchmark(benchmark, download, root, mirror, force, progress)
    return root


def _import_benchmark(
    benchmark: Benchmark,
    download: Path | None,
    root: Path,
    mirror: str,
    force: bool,
    progress: ProgressCallback | None,
) -> None:
    """Convert the published files, and import the features if there are any."""
    if layout := benchmark.frame_layout:
        if download:
            import_frame_dataset(download, layout, root, force, progress)
        elif layout.archive_path and (force or not (root / GROUND_TRUTH_FILE).exists()):
            server = ARCHIVE_SERVER if mirror == DEFAULT_MIRROR else mirror.rstrip('/')
            import_frame_dataset(f'{server}/{layout.archive_path}', layout, root, force, progress)
        return
    if benchmark.stem == 'activitynet':
        convert_activitynet(root, force)
    if download:
        from .feature_import import import_features  # It imports torch.

        import_features(download, benchmark.stem, root, force, progress)


def _has_checksum(path: Path, sha256: str) -> bool:
    return path.is_file() and pooch.file_hash(str(path)) == sha256


def _copy_files(repository: pooch.Pooch, files: Sequence[str], source: Path, root: Path) -> None:
    """Copy each file from wherever below ``source`` its name and checksum match."""
    available_paths = walk_files(source)
    report = ValidationReport()
    for file in files:
        checksum = repository.registry[file]
        url = f'{DEFAULT_MIRROR}/{repository.urls[file]}'
        candidates = [path for path in available_paths if path.name == file.rpartition('/')[2]]
        if match := next((path for path in candidates if _has_checksum(path, checksum)), None):
            with stage_atomic_write(root / file) as temporary_path:
                shutil.copyfile(match, temporary_path)
        elif candidates:
            message = f'contains no copy of {url} with the expected checksum.'
            report.add_error(message, code='checksum_mismatch', location=source)
        else:
            report.add_error(f'contains no copy of {url}', code='missing_file', location=source)
    report.raise_errors()


def _download_files(
    repository: pooch.Pooch, files: Sequence[str], mirror: str, progress: ProgressCallback | None
) -> None:
    pooch.get_logger().setLevel(logging.WARNING)
    for file in iter_with_progress(files, progress, 'download', len(files)):
        url = repository.urls[file] = f'{mirror.rstrip("/")}/{repository.urls[file]}'
        try:
            repository.fetch(file, downloader=pooch.HTTPDownloader(timeout=READ_TIMEOUT_SECONDS))
        except (requests.RequestException, ValueError) as error:
            if isinstance(error, OSError):
                reason, code = str(error), 'download_failed'
            else:
                reason, code = 'the checksum does not match', 'checksum_mismatch'
            raise InputError(
                f'Cannot download {url}: {reason}. Run again to resume, or download the files '
                'another way and pass their directory as `source`.',
                code=code,
                option='source',
            ) from None

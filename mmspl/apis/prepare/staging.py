"""Staging of imported files, so that a data root receives only validated ones."""

import filecmp
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from mmspl.errors import InputError, ValidationReport
from mmspl.fileio.directories import walk_files
from mmspl.fileio.features import find_features
from mmspl.fileio.outputs import write_text

from .archives import Member

MAX_FILE_BYTES = 2**30  # The longest video's features take 300 MB as float64.


@contextmanager
def create_staging_directory(root: Path) -> Iterator[Path]:
    """Yield a hidden temporary directory on the file system of ``root``."""
    with tempfile.TemporaryDirectory(prefix='.staging-', dir=root) as directory:
        yield Path(directory)


def validate_member_size(member: Member) -> None:
    """Reject a member of more than ``MAX_FILE_BYTES``."""
    if member.size > MAX_FILE_BYTES:
        raise InputError(
            f'exceeds the limit of {MAX_FILE_BYTES >> 30} GiB.',
            code='limit_exceeded',
            location=member.name,
        )


def prepare_target(target: Path, member: Member) -> None:
    """Create the parent directory of a staged file.

    Args:
        target: The staged file, which must not exist yet.
        member: Its source, for the error message.
    """
    if target.exists():
        raise InputError(
            f'is a second copy of {target.stem}. The download must have one set of features.',
            code='duplicate_video_name',
            location=member.name,
        )
    target.parent.mkdir(parents=True, exist_ok=True)


def stage_member(member: Member, target: Path) -> None:
    """Copy a member, or hard-link it if it is a file on the same file system.

    Args:
        member: The source.
        target: The staged file, which must not exist yet.
    """
    validate_member_size(member)
    prepare_target(target, member)
    if isinstance(member.content, Path):
        try:
            os.link(member.content.resolve(), target)
        except OSError:
            shutil.copyfile(member.content, target)
    else:
        with target.open('wb') as file:
            shutil.copyfileobj(member.content, file)


def reject_modified_files(paths: Iterable[Path]) -> None:
    """Raise an error for each of ``paths`` that exists, since ``prepare`` would replace it."""
    report = ValidationReport()
    for path in filter(Path.exists, paths):
        report.add_error(
            'differs from the published file. Move it, or use `force`.',
            code='output_exists',
            location=path,
            option='force',
        )
    report.raise_errors()


def install_text_files(texts: Mapping[str, str], root: Path, force: bool) -> None:
    """Write converted annotation files in order, skipping those that are up to date.

    Args:
        texts: The content of each file, by its path relative to ``root``.
        root: The data root.
        force: Whether to replace existing files that differ.
    """
    pending_texts = {
        root / name: text
        for name, text in texts.items()
        if not (root / name).is_file() or (root / name).read_bytes() != text.encode()
    }
    if not force:
        reject_modified_files(pending_texts)
    for path, text in pending_texts.items():
        write_text(path, text)


def install_features(staging_directory: Path, feature_directory: Path, force: bool) -> None:
    """Move the staged files, and delete the existing files of the same videos.

    Args:
        staging_directory: The staged features, and nothing else.
        feature_directory: Their destination.
        force: Whether to replace existing features that differ.
    """
    staged_by_target = {
        feature_directory / path.relative_to(staging_directory): path
        for path in walk_files(staging_directory)
    }
    conflicting_paths = _find_conflicting_files(staged_by_target, feature_directory)
    if conflicting_paths and not force:
        raise InputError(
            f'already contains different features, such as {conflicting_paths[0]}. Move them, or '
            'use `force` to replace them.',
            code='output_exists',
            location=feature_directory,
            option='force',
        )
    for target, staged_path in staged_by_target.items():
        target.parent.mkdir(parents=True, exist_ok=True)
        staged_path.replace(target)
    for path in conflicting_paths:
        if path not in staged_by_target:
            path.unlink()


def _find_conflicting_files(
    staged_by_target: Mapping[Path, Path], feature_directory: Path
) -> list[Path]:
    """Return the existing features of staged videos, except those identical to a staged file."""
    candidates = set(staged_by_target)
    with suppress(InputError):  # The directory may be empty or missing.
        sources = find_features(feature_directory).values()
        candidates |= {path for source in sources for path, _ in source.streams}

    def is_unchanged(path: Path) -> bool:
        return path in staged_by_target and filecmp.cmp(path, staged_by_target[path], shallow=False)

    staged_videos = {path.stem for path in staged_by_target}
    return sorted(
        path
        for path in candidates
        if path.stem in staged_videos and path.exists() and not is_unchanged(path)
    )

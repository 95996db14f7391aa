"""Directory scans, and the names of the recordings that they find."""

import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from mmspl.errors import ValidationReport

Paths = str | Path | Iterable[str | Path]

PROJECT_CACHE_NAME = '.mmspl'  # The hidden directory in a project of `mmspl annotate`.
_IGNORED_PREFIXES = ('.', '~$', '__MACOSX')
# Elementary streams have no timestamps. They are listed so that their error can be reported.
_RAW_STREAM_SUFFIXES = ('.h264', '.h265', '.hevc', '.mjpeg', '.mjpg')
VIDEO_SUFFIXES = (
    *('.mp4', '.m4v', '.mov', '.3gp', '.mkv', '.webm', '.avi', '.wmv', '.asf', '.flv', '.ogv'),
    *('.mpg', '.mpeg', '.vob', '.mod', '.ts', '.mts', '.m2ts', '.mxf', '.dv'),
    *_RAW_STREAM_SUFFIXES,
)


def to_path_list(inputs: Paths) -> list[Path]:
    """Return one path or several as a list."""
    return [Path(inputs)] if isinstance(inputs, str | Path) else list(map(Path, inputs))


def walk_files(directory: Path, suffixes: Sequence[str] | None = None) -> list[Path]:
    """Return the sorted files at any depth below a directory.

    Symbolic links are followed. Hidden files and the metadata files of macOS and Office are
    skipped.

    Args:
        directory: The root of the scan.
        suffixes: The lowercase extensions to include; by default, all.
    """
    included_suffixes = tuple(suffixes or [''])
    files, visited_directories = [], set()
    for parent, subdirectories, file_names in os.walk(directory, followlinks=True):
        visited_directories.add(os.path.realpath(parent))  # Links may form a cycle.
        subdirectories[:] = [
            name
            for name in sorted(subdirectories)
            if not name.startswith(_IGNORED_PREFIXES)
            and os.path.realpath(Path(parent, name)) not in visited_directories
        ]
        files += [
            Path(parent, name)
            for name in file_names
            if not name.startswith(_IGNORED_PREFIXES) and name.lower().endswith(included_suffixes)
        ]
    return sorted(files, key=lambda file: file.parts)


def is_video(path: str | Path) -> bool:
    """Return whether a path has a video extension, in any letter case."""
    return Path(path).suffix.lower() in VIDEO_SUFFIXES


def is_raw_stream(path: str | Path) -> bool:
    """Return whether a path has the extension of a video stream without a container."""
    return Path(path).suffix.lower() in _RAW_STREAM_SUFFIXES


def find_videos(inputs: Paths, suffixes: Sequence[str] = VIDEO_SUFFIXES) -> dict[str, Path]:
    """Return the video files by name.

    A name is the path relative to the input directory (``day1/cam``), or an input file's name,
    without the extension.

    Args:
        inputs: Files, and directories to search at any depth.
        suffixes: The extensions to search for.
    """
    return find_recordings(
        inputs,
        scan_directory=lambda directory: _drop_remuxed_streams(walk_files(directory, suffixes)),
        parse_stem=str,
        description=f'video ({", ".join(suffixes)})',
    )


def find_recordings(
    inputs: Paths,
    scan_directory: Callable[[Path], list[Path]],
    parse_stem: Callable[[str], str],
    description: str,
) -> dict[str, Path]:
    """Return the files of any kind of recording, named as by :func:`find_videos`.

    Args:
        inputs: Files and directories.
        scan_directory: Returns the recordings below a directory.
        parse_stem: Returns the recording's name for a file's stem.
        description: The kind of file, for errors.

    Raises:
        InputError: With every missing input, directory without recordings, and name collision.
    """
    recordings: dict[str, Path] = {}
    report = ValidationReport()
    for input_path in to_path_list(inputs):
        input_path = input_path.expanduser()
        relative_paths = {}
        if input_path.is_dir():
            for path in scan_directory(input_path):
                relative_paths[path] = path.relative_to(input_path)
            if not relative_paths:
                message = f'contains no {description}.'
                report.add_error(message, code='empty_directory', location=input_path)
        elif input_path.exists():
            relative_paths[input_path] = Path(input_path.name)
        else:
            report.add_error('no such file or directory.', code='missing_file', location=input_path)

        for path, relative_path in relative_paths.items():
            name = (relative_path.parent / parse_stem(relative_path.stem)).as_posix()
            first_path = recordings.setdefault(name, path)
            if first_path.resolve() != path.resolve():
                message = _format_name_collision(name, first_path, path)
                report.add_error(message, code='duplicate_video_name', location=path)
    report.raise_errors()
    return recordings


def _drop_remuxed_streams(paths: list[Path]) -> list[Path]:
    """Return the paths without the raw streams that also exist in a container."""
    stems = {path.with_suffix('') for path in paths if not is_raw_stream(path)}
    return [path for path in paths if not is_raw_stream(path) or path.with_suffix('') not in stems]


def _format_name_collision(name: str, first_path: Path, second_path: Path) -> str:
    remedy = 'Rename or move one'
    if first_path.parent != second_path.parent:
        remedy += ', or pass their common parent directory'
    return f'has the same video name, {name!r}, as {first_path}. {remedy}.'

"""Discovery of the files and arrays that hold each video's features."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from mmspl.errors import InputError, MissingInputError, ValidationReport
from mmspl.fileio.directories import Paths, to_path_list, walk_files

from .openers import FEATURE_SUFFIXES, open_matrices

DEFAULT_STREAMS = ('rgb', 'flow')
Keys = str | Sequence[str] | None


@dataclass(frozen=True)
class FeatureSource:
    """The location of one video's features.

    Args:
        streams: For each stream, its file and the name of its array, or None for the only array.
    """

    streams: tuple[tuple[Path, str | None], ...]

    @classmethod
    def from_files(cls, files: Iterable[Path], key: Keys = None) -> 'FeatureSource':
        """Build a source from files and array names.

        Args:
            files: The feature files.
            key: The array to read in each file, or several.

        Returns:
            A source with one stream for each combination of file and key.
        """
        keys: Sequence[str | None] = [key] if key is None or isinstance(key, str) else key
        return cls(tuple((file, name) for file in files for name in keys))

    @property
    def path(self) -> Path:
        """The first stream's file."""
        return self.streams[0][0]

    def __str__(self) -> str:
        return ' + '.join(f'{path}[{key}]' if key else str(path) for path, key in self.streams)


NamedSource = tuple[str, FeatureSource]
NamedFile = tuple[str, Path]


def find_features(
    inputs: Paths, key: Keys = None, streams: Sequence[str] | None = None
) -> dict[str, FeatureSource]:
    """Find each video's features in files and directories.

    Args:
        inputs: Files, and directories to search at any depth. An input file with several arrays of
            the same width, none of them named ``key``, is a multi-video file: one array per video.
        key: The array to read in files that contain several. Several keys are streams.
        streams: The streams that are stored in separate files, as ``rgb/v.npy`` or ``v_rgb.npy``.
            The default is ``rgb`` and ``flow``, if both are present.

    Returns:
        The sources by video name: the path relative to the input directory, without the extension.

    Raises:
        InputError: If a directory has no feature file, or two sources have the same name.
    """
    files: list[NamedFile] = []
    sources: list[NamedSource] = []
    for path in to_path_list(inputs):
        if path.is_dir():
            files += _scan_directory(path)
        elif contained_sources := _split_multi_video_file(path, key):
            sources += contained_sources
        else:
            files.append((path.stem, path))
    sources += _group_stream_files(files, key, streams)
    return _index_by_unique_name(sources)


def _scan_directory(directory: Path) -> list[NamedFile]:
    files = walk_files(directory, FEATURE_SUFFIXES)
    # If there are features in another format, the CSV files are annotations.
    files = [file for file in files if file.suffix.lower() != '.csv'] or files
    if not files:
        raise MissingInputError(
            f'contains no feature file ({", ".join(FEATURE_SUFFIXES)}).',
            code='empty_directory',
            location=directory,
        )
    depth = len(directory.parts)
    return [('/'.join([*file.parts[depth:-1], file.stem]), file) for file in files]


def _split_multi_video_file(path: Path, key: Keys) -> list[NamedSource]:
    """Return the videos of a multi-video file; none if it holds one video or is unreadable."""
    if path.suffix.lower() in ('.npy', '.csv'):
        return []
    try:
        shapes = {name: matrix.shape for name, matrix in open_matrices(path).items()}
    except InputError:
        return []
    split_names = [name.rpartition('/') for name in shapes]

    if key is not None:  # The arrays are named <video>/<key>.
        keys = [key] if isinstance(key, str) else key
        return [
            (group, FeatureSource.from_files([path], [f'{group}/{name}' for name in keys]))
            for group, _, leaf in split_names
            if group and leaf == keys[0] and keys[0] not in shapes
        ]

    widths = {shape[-1] for shape in shapes.values()}
    if len(shapes) < 2 or len(widths) > 1 or set(shapes) == set(DEFAULT_STREAMS):
        return []
    has_common_leaf = len({leaf for _, _, leaf in split_names}) == 1
    return [
        (group if has_common_leaf else name, FeatureSource.from_files([path], name))
        for name, (group, _, _) in zip(shapes, split_names, strict=True)
    ]


def _group_stream_files(
    files: list[NamedFile], key: Keys, streams: Sequence[str] | None
) -> list[NamedSource]:
    """Return one source per file, or per video where its streams are in separate files."""
    stream_names = tuple(streams or DEFAULT_STREAMS)
    parsed_names = [_split_stream_name(name, path, stream_names) for name, path in files]
    detected_streams = {stream for _, stream in parsed_names}
    has_separate_streams = bool(streams) or detected_streams >= set(stream_names)

    sources = []
    stream_files_by_video: dict[str, list[tuple[str, Path]]] = defaultdict(list)
    for (name, path), (video_name, stream) in zip(files, parsed_names, strict=True):
        if has_separate_streams and stream:
            stream_files_by_video[video_name].append((stream, path))
        else:
            sources.append((name, FeatureSource.from_files([path], key)))

    for video_name, stream_files in stream_files_by_video.items():
        first_stream = stream_files[0][0]
        # Several files of that stream give several sources, which are reported as duplicates.
        for first_path in [path for stream, path in stream_files if stream == first_stream]:
            path_by_stream = dict(stream_files) | {first_stream: first_path}
            # The path of a stream that is not among the inputs is derived; it may not exist.
            paths = [
                path_by_stream.get(stream) or _derive_stream_path(first_path, first_stream, stream)
                for stream in stream_names
            ]
            sources.append((video_name, FeatureSource.from_files(paths, key)))
    return sources


def _split_stream_name(name: str, path: Path, streams: Sequence[str]) -> tuple[str, str | None]:
    """Return a name without its stream directory or suffix, and that stream, if any."""
    *directories, stem = name.split('/')
    for stream in streams:
        if stream in directories:
            directories.remove(stream)
            return '/'.join([*directories, stem]), stream
        if re.search(f'.[-_.]{re.escape(stream)}$', stem):
            return name[: -len(stream) - 1], stream
    # The stream directory may be above the input: the file's parent or grandparent.
    ancestors = reversed(path.parts[-3:-1])
    return name, next((directory for directory in ancestors if directory in streams), None)


def _derive_stream_path(path: Path, stream: str, other_stream: str) -> Path:
    """Return ``path`` with the last occurrence of ``stream`` replaced by ``other_stream``."""
    parts = list(path.parts)
    if stream in parts[:-1]:
        last_index = len(parts) - 1 - parts[::-1].index(stream)
        parts[last_index] = other_stream
        return Path(*parts)
    prefix, _, suffix = str(path).rpartition(stream)
    return Path(prefix + other_stream + suffix)


def _index_by_unique_name(named_sources: list[NamedSource]) -> dict[str, FeatureSource]:
    sources: dict[str, FeatureSource] = {}
    report = ValidationReport()
    for name, source in named_sources:
        if sources.setdefault(name, source) != source:
            report.add_error(
                f'has the same video name, {name!r}, as {sources[name]}. Remove one, pass their '
                'common parent directory or, if they are streams, use `streams`.',
                code='duplicate_video_name',
                location=str(source),
                option='streams',
            )
    report.raise_errors()
    return sources

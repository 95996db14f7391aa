"""Finding the files that a trained model can take among a user's files and directories."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from mmspl.errors import InputError, MissingInputError, ValidationReport
from mmspl.extraction.input_reader import InputReader
from mmspl.fileio.directories import is_video, walk_files
from mmspl.fileio.features import FEATURE_SUFFIXES, FeatureSource
from mmspl.formatting import format_count, format_names
from mmspl.tracks.track_files import find_tracks, is_track_file, list_track_files
from mmspl.video.clips import find_recordings

PredictionSource = Path | FeatureSource

_MAX_LISTED_FILES = 20


def find_prediction_sources(
    inputs: Iterable[str | Path], reader: InputReader, report: ValidationReport
) -> dict[str, PredictionSource]:
    """Return the recordings and feature sources among ``inputs``, by name.

    A directory contributes one kind of file: its tracks if the model takes tracks; else its videos,
    unless the model does not accept videos and there are features; else its features.

    Args:
        inputs: Files and directories.
        reader: The model's input reader.
        report: Receives an error for each missing or unusable input, and a note for each directory
            with skipped files.

    Raises:
        InputError: If two inputs have the same name.
    """
    paths = [Path(path).expanduser() for path in inputs]
    files_by_directory = {path: walk_files(path) for path in paths if path.is_dir()}
    clip_settings = reader.spec.clips or {}
    track_inputs, recording_inputs, feature_inputs = [], [], []
    for path in paths:
        files = files_by_directory.get(path, [path])
        has_videos = any(map(is_video, files))
        has_features = any(file.suffix.lower() in FEATURE_SUFFIXES for file in files)
        # Each input is searched separately first, so that its error does not affect the others.
        with report.collect_errors():
            if not path.exists():
                raise MissingInputError(
                    'No such file or directory.', code='missing_file', location=path
                )
            if reader.track_extractor and _is_track_input(path, files):
                find_tracks(path)
                track_inputs.append(path)
            elif clip_settings or (has_videos and (reader.accepts_videos or not has_features)):
                find_recordings(path, clip_settings)
                recording_inputs.append(path)
            elif has_features:
                feature_inputs.append(path)
            else:
                raise InputError(
                    f'Found no video and no feature file ({", ".join(FEATURE_SUFFIXES)}).',
                    code='unsupported_input',
                    location=path,
                )

    recordings = find_recordings(recording_inputs, clip_settings) | find_tracks(track_inputs)
    feature_sources = reader.find_features(feature_inputs)
    if duplicate_names := sorted(recordings.keys() & feature_sources.keys()):
        raise InputError(
            f'{duplicate_names[0]!r} is among the inputs both as a recording and as features. '
            'Pass only one of them.',
            code='duplicate_video_name',
        )
    sources: dict[str, PredictionSource] = {**feature_sources, **recordings}
    report.notes.extend(_iter_skipped_file_notes(files_by_directory, sources.values()))
    return sources


def _is_track_input(path: Path, files: list[Path]) -> bool:
    """Return whether an input has tracks, and not just the features extracted from tracks."""
    if not path.is_dir():
        return is_track_file(path)
    has_extracted_features = any(file.suffix == '.npy' for file in files)
    return not has_extracted_features or bool(list_track_files(path))


def _iter_skipped_file_notes(
    files_by_directory: Mapping[Path, list[Path]], sources: Iterable[PredictionSource]
) -> Iterator[str]:
    used_paths = set()
    for source in sources:
        if isinstance(source, Path):
            used_paths.add(source)
        else:
            used_paths.add(source.path.with_suffix('.json'))
            used_paths.update(path for path, _ in source.streams)
    for directory, files in files_by_directory.items():
        names = [file.relative_to(directory).as_posix() for file in files if file not in used_paths]
        if names:
            yield (
                f'Skipped {format_count(len(names), "file")} in {directory}: '
                f'{format_names(names, _MAX_LISTED_FILES)}.'
            )

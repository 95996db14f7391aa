"""The jobs that ``ExtractionTask`` runs, by name, in its worker process."""

import json
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from mmspl.annotate.worker import ProgressReporter
from mmspl.errors import InputError, MissingInputError
from mmspl.extraction import FeatureExtractor, TrackProbe, extract_features
from mmspl.fileio.names import NameIndex
from mmspl.tracks.track_files import find_tracks


def load_extractor(report_progress: ProgressReporter, options: Mapping[str, Any]) -> None:
    """Build and cache the extractor, so that invalid options fail once and not for each video.

    Args:
        report_progress: Unused.
        options: Arguments of ``make_extractor``.
    """
    _get_extractor(json.dumps(options))


def extract_video_features(
    report_progress: ProgressReporter,
    options: Mapping[str, Any],
    name: str,
    video_path: Path,
    output_directory: Path,
) -> None:
    """Extract one video's features, unless they are up to date.

    Args:
        report_progress: Receives the video's name and its completed fraction.
        options: Arguments of ``make_extractor``.
        name: The video's name.
        video_path: Its file.
        output_directory: The project's feature directory.
    """
    result = extract_features(
        {name: video_path},
        output_directory,
        _get_extractor(json.dumps(options)),
        overwrite=True,
        progress=lambda event: report_progress(event.name, event.fraction),
    )
    result.raise_errors()


def extract_track_features(
    report_progress: ProgressReporter,
    video_paths: Mapping[str, Path],
    track_directory: Path,
    stride: float | None,
    output_directory: Path,
) -> dict[str, InputError]:
    """Extract features from each video's pose tracks, on that video's clock.

    Args:
        report_progress: Unused.
        video_paths: The video files by name.
        track_directory: Contains a track file for each video.
        stride: Seconds between snippets, or None for the default.
        output_directory: The project's feature directory.

    Returns:
        The error of each video that failed, by name.
    """
    available_paths = find_tracks(track_directory)
    track_index = NameIndex(available_paths)
    errors: dict[str, InputError] = {}
    track_paths = {}
    for name in video_paths:
        try:
            track_name = track_index.find_name(name)
            if track_name is None:
                raise MissingInputError(
                    f'No track file matches the video {name!r}.',
                    code='missing_file',
                    location=track_directory,
                )
            track_paths[name] = available_paths[track_name]
        except InputError as error:
            errors[name] = error

    # Probe each file first: build_extractor() raises a single error if none is readable.
    probe = TrackProbe(video_paths=video_paths)
    for name, track_path in list(track_paths.items()):
        try:
            probe.read_info(name, track_path)
        except InputError as error:
            errors[name] = error
            del track_paths[name]
    if track_paths:
        extractor = probe.build_extractor(track_paths, stride, output_directory)
        errors |= extract_features(track_paths, output_directory, extractor, overwrite=True).errors
    return errors


@cache
def _get_extractor(options_json: str) -> FeatureExtractor:
    from mmspl.apis.extract import make_extractor  # Deferred: tracks do not need torch.

    return make_extractor(**json.loads(options_json))

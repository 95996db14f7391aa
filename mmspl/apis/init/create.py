"""Validation of custom data, and creation of its config."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from mmspl.apis.check import format_data_summary
from mmspl.apis.recipes import build_recipe_settings
from mmspl.errors import InputError
from mmspl.extraction import ExtractionProgress
from mmspl.fileio.directories import Paths
from mmspl.fileio.outputs import reject_overwrite, write_text
from mmspl.fileio.per_video import PerVideoValue

from .holdout_history import HoldoutHistory
from .options import InitOptions
from .sources import FeatureInputs, InputSource, TrackInputs, VideoInputs
from .splits import build_validated_splits
from .statistics import compute_data_statistics
from .template import format_new_config


class InitListener:
    """Receives the progress of ``create_config``. This base class ignores every event."""

    def on_notes(self, notes: Sequence[str]) -> None:
        """Handle the notes of the validation that precedes an extraction."""

    def on_extraction_progress(self, progress: ExtractionProgress) -> None:
        """Handle a progress event of the extraction."""

    def on_summary(self, lines: Sequence[str]) -> None:
        """Handle the summary of the data, with its notes and warnings, once the config exists."""


def create_config(
    out: str | Path,
    source: InputSource,
    options: InitOptions,
    listener: InitListener | None = None,
) -> Path:
    """Validate the data, extract features if necessary, and write a self-contained config.

    The annotations are validated against the recordings first, since extraction may take hours.

    Args:
        out: The config's path, which ends in ``.py``. Paths in the config are relative to it.
        source: The features, videos or pose tracks.
        options: The annotations, the test set and the recipe.
        listener: Receives notes, extraction progress and the summary of the data.

    Returns:
        The config's path.

    Raises:
        InputError: With all errors in the data. No config is written then.
    """
    listener = listener or InitListener()
    config_path = Path(out).expanduser()
    if config_path.suffix != '.py':
        raise InputError(
            f'`out` must be a .py file, not {config_path}.', code='invalid_value', option='out'
        )
    reject_overwrite(config_path, options.force)

    history = HoldoutHistory(config_path, options.holdout) if options.holdout else None
    splits = build_validated_splits(source.probe(), options, history)
    if source.needs_extraction:
        reports = [dataset.validation_report for dataset in splits.datasets.values()]
        listener.on_notes(list(dict.fromkeys(note for report in reports for note in report.notes)))
        default_directory = config_path.with_name(f'{config_path.stem}_features')
        features = source.extract(
            splits, default_directory, options.force, listener.on_extraction_progress
        )
        splits = build_validated_splits(features, options, history)

    statistics = compute_data_statistics(splits.datasets['train'])
    recipe_settings = build_recipe_settings(options.recipe, statistics)
    text = format_new_config(config_path.parent, splits.settings, recipe_settings, options.recipe)
    write_text(config_path, text)
    if history:
        history.write_history()
        splits.datasets['test'].validation_report.notes += history.notes
    listener.on_summary(format_data_summary(splits.datasets, splits.split_report))
    return config_path


def init_config(
    out: str | Path,
    features: Paths,
    points: Paths,
    snippet_seconds: float | None = None,
    *,
    val_features: Paths | None = None,
    listener: InitListener | None = None,
    **options: Any,
) -> Path:
    """Validate point annotations and precomputed features, and write a config for them.

    Args:
        out: The config's path, which ends in ``.py``.
        features: The training set's feature files and directories.
        points: Its point annotations.
        snippet_seconds: The stride in seconds; short for ``time_base=dict(stride=...)``.
        val_features: The test set's features; by default they are among ``features``.
        listener: Receives the summary of the data.
        **options: Further fields of ``InitOptions``, and arguments of ``PointDataset``.

    Returns:
        The config's path.
    """
    if snippet_seconds is not None:
        options['time_base'] = {'stride': snippet_seconds}
    source = FeatureInputs(features, val_features)
    return create_config(out, source, InitOptions.from_keywords(points=points, **options), listener)


def init_config_from_videos(
    out: str | Path,
    videos: Paths,
    points: Paths,
    val_videos: Paths | None = None,
    features: str | Path | None = None,
    extractor_options: Mapping[str, Any] | None = None,
    *,
    listener: InitListener | None = None,
    **options: Any,
) -> Path:
    """Validate point annotations against videos, extract their features, and write a config.

    Args:
        out: The config's path, which ends in ``.py``.
        videos: The training set's video files and directories.
        points: Its point annotations.
        val_videos: The test set's videos; by default they are among ``videos``.
        features: The feature directory; by default ``<out>_features`` next to the config.
        extractor_options: Arguments of ``make_extractor``. By default the stride is derived from
            the spacing of the points.
        listener: Receives notes, extraction progress and the summary of the data.
        **options: Further fields of ``InitOptions``, and arguments of ``PointDataset``.

    Returns:
        The config's path.
    """
    source = VideoInputs(videos, val_videos, features, extractor_options)
    return create_config(out, source, InitOptions.from_keywords(points=points, **options), listener)


def init_config_from_tracks(
    out: str | Path,
    tracks: Paths,
    points: Paths,
    fps: PerVideoValue = None,
    val_tracks: Paths | None = None,
    features: str | Path | None = None,
    snippet_seconds: float | None = None,
    *,
    listener: InitListener | None = None,
    **options: Any,
) -> Path:
    """Validate point annotations against pose tracks, extract their features, and write a config.

    Args:
        out: The config's path, which ends in ``.py``.
        tracks: The training set's DeepLabCut or SLEAP files and directories.
        points: Its point annotations.
        fps: The frame rate of tracks that have no video beside them: a number, or a dict or JSON
            file with one for each video.
        val_tracks: The test set's tracks; by default they are among ``tracks``.
        features: The feature directory; by default ``<out>_features`` next to the config.
        snippet_seconds: The stride in seconds. By default it is derived from the spacing of the
            points.
        listener: Receives notes, extraction progress and the summary of the data.
        **options: Further fields of ``InitOptions``, and arguments of ``PointDataset``.

    Returns:
        The config's path.
    """
    source = TrackInputs(tracks, fps, val_tracks, features, snippet_seconds)
    return create_config(out, source, InitOptions.from_keywords(points=points, **options), listener)

"""The kinds of input from which ``init`` creates a config: features, videos and pose tracks."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from typing_extensions import override

from mmspl.apis.extract import make_extractor
from mmspl.datasets.store import Store
from mmspl.datasets.video_record import VideoRecord
from mmspl.errors import ValidationReport
from mmspl.extraction import FeatureExtractor, ProgressCallback, TrackProbe, extract_features
from mmspl.fileio.directories import Paths, find_videos
from mmspl.fileio.features import find_features
from mmspl.fileio.per_video import PerVideoValue
from mmspl.structures import Points, TimeBase
from mmspl.tracks.extractor import DEFAULT_STRIDE
from mmspl.tracks.track_files import find_tracks
from mmspl.video.decoding import measure_duration
from mmspl.video.sampling import select_stride_for_points

from .splits import SplitInputs, ValidatedSplits

# A fine time base for validating annotations before the extraction stride is selected.
_PROBE_TIME_BASE = TimeBase(stride=0.05)


class InputSource(ABC):
    """The inputs of a new config.

    Attributes:
        needs_extraction: Whether ``probe`` returns recordings, so that ``extract`` must follow.
    """

    needs_extraction = False

    @abstractmethod
    def probe(self) -> SplitInputs:
        """Return inputs against which the annotations can be validated, without extracting."""

    def extract(
        self,
        splits: ValidatedSplits,
        default_directory: Path,
        overwrite: bool,
        progress: ProgressCallback | None,
    ) -> SplitInputs:
        """Extract the features of the videos that the datasets use.

        Args:
            splits: The datasets that were built from the result of ``probe``.
            default_directory: The feature directory, unless the source has one.
            overwrite: Whether the user asked to overwrite existing outputs.
            progress: Receives the extraction's progress events.

        Returns:
            The feature paths of each split.
        """
        raise NotImplementedError


class FeatureInputs(InputSource):
    """Precomputed features.

    Args:
        features: The training set's feature files and directories.
        val_features: The test set's; by default they are among ``features``.
    """

    def __init__(self, features: Paths, val_features: Paths | None = None) -> None:
        self._inputs = SplitInputs(features, val_features)

    @override
    def probe(self) -> SplitInputs:
        return self._inputs


class _RecordingInputs(InputSource):
    """Recordings whose features go to the subdirectories ``train`` and ``test``."""

    needs_extraction = True
    # Whether overwriting the config also overwrites features that come from other recordings.
    _may_overwrite_features = False

    def __init__(self, feature_directory: str | Path | None) -> None:
        self._feature_directory = feature_directory

    @override
    def extract(
        self,
        splits: ValidatedSplits,
        default_directory: Path,
        overwrite: bool,
        progress: ProgressCallback | None,
    ) -> SplitInputs:
        # Held-out videos are stored with the training videos, and count toward the stride.
        paths_by_split: dict[str, dict[str, Path]] = {}
        training_videos = []
        for split, dataset in splits.datasets.items():
            stored_split = 'train' if splits.settings.held_out else split
            paths = paths_by_split.setdefault(stored_split, {})
            names = dataset.annotated_names | {video.name for video in dataset.videos}
            paths |= {name: dataset.store.files[name] for name in sorted(names)}
            if stored_split == 'train':
                training_videos += dataset.videos
        directory = Path(self._feature_directory or default_directory).expanduser()
        points = _collect_points(training_videos)
        extractor = self._build_extractor(paths_by_split['train'], points, directory / 'train')

        overwrite = overwrite and self._may_overwrite_features
        report = ValidationReport()
        for split, paths in paths_by_split.items():
            result = extract_features(paths, directory / split, extractor, overwrite, progress)
            for error in result.errors.values():
                report.errors += error.diagnostics
        if report.errors:
            report.add_error(
                'Fix these errors and run again; finished videos are skipped.',
                code='extraction_failed',
            )
            report.raise_errors()
        # Leftovers are excluded and not deleted, since another config may read them.
        current_names = {
            split: sorted(paths)
            for split, paths in paths_by_split.items()
            if _has_leftovers(directory / split, paths)
        }
        test_directory = directory / 'test' if 'test' in paths_by_split else None
        return SplitInputs(
            directory / 'train',
            test_directory,
            current_names.get('train'),
            current_names.get('test'),
        )

    @abstractmethod
    def _build_extractor(
        self, paths: Mapping[str, Path], points: Points, directory: Path
    ) -> FeatureExtractor:
        """Return an extractor that fits the training recordings, points and feature directory."""


class VideoInputs(_RecordingInputs):
    """Video files.

    Args:
        videos: The training set's files and directories.
        val_videos: The test set's; by default they are among ``videos``.
        feature_directory: Where to store the features; by default ``<config name>_features``.
        extractor_options: Arguments of ``make_extractor``. By default the stride is derived from
            the spacing of the points.
    """

    def __init__(
        self,
        videos: Paths,
        val_videos: Paths | None = None,
        feature_directory: str | Path | None = None,
        extractor_options: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__(feature_directory)
        self._videos = videos
        self._val_videos = val_videos
        self._extractor_options = extractor_options or {}

    @override
    def probe(self) -> SplitInputs:
        test_store = _VideoProbeStore(find_videos(self._val_videos)) if self._val_videos else None
        return SplitInputs(_VideoProbeStore(find_videos(self._videos)), test_store)

    @override
    def _build_extractor(
        self, paths: Mapping[str, Path], points: Points, directory: Path
    ) -> FeatureExtractor:
        return make_extractor(points=points, **self._extractor_options)


class TrackInputs(_RecordingInputs):
    """DeepLabCut or SLEAP track files.

    Args:
        tracks: The training set's files and directories.
        fps: The frame rate of tracks that have no video beside them: a number, or a dict or JSON
            file with one for each video.
        val_tracks: The test set's files and directories; by default they are among ``tracks``.
        feature_directory: Where to store the features; by default ``<config name>_features``.
        snippet_seconds: The stride. By default it is derived from the spacing of the points.
    """

    _may_overwrite_features = True

    def __init__(
        self,
        tracks: Paths,
        fps: PerVideoValue = None,
        val_tracks: Paths | None = None,
        feature_directory: str | Path | None = None,
        snippet_seconds: float | None = None,
    ) -> None:
        super().__init__(feature_directory)
        self._tracks = tracks
        self._val_tracks = val_tracks
        self._snippet_seconds = snippet_seconds
        self._probe = TrackProbe(fps)

    @override
    def probe(self) -> SplitInputs:
        test_store = _TrackProbeStore(self._val_tracks, self._probe) if self._val_tracks else None
        return SplitInputs(_TrackProbeStore(self._tracks, self._probe), test_store)

    @override
    def _build_extractor(
        self, paths: Mapping[str, Path], points: Points, directory: Path
    ) -> FeatureExtractor:
        stride = self._snippet_seconds or select_stride_for_points(points, DEFAULT_STRIDE)
        return self._probe.build_extractor(paths, stride, directory)


class _VideoProbeStore(Store):
    """Video files that can be measured, but not read."""

    missing_video_message = 'is not among the video files'

    @override
    def measure_video(self, name: str, duration: float | None) -> VideoRecord:
        seconds = measure_duration(self.files[name])
        return _build_probe_record(name, seconds, known_duration=seconds)


class _TrackProbeStore(Store):
    """Track files that can be measured, but not read."""

    missing_video_message = 'is not among the track files'

    def __init__(self, paths: Paths, probe: TrackProbe) -> None:
        super().__init__(find_tracks(paths))
        self._probe = probe

    @override
    def measure_video(self, name: str, duration: float | None) -> VideoRecord:
        info = self._probe.read_info(name, self.files[name])
        # Without a video, the duration depends on the frame rate that the user states.
        return _build_probe_record(name, info.duration, info.duration if info.video_path else None)

    @override
    def format_scaled_stride(self, video: VideoRecord, factor: float) -> str:
        fps = self._probe.read_info(video.name, self.files[video.name]).fps / factor
        return f'a frame every {1 / fps:.3g} s (`snippet_fps={fps:.4g}`)'


def _has_leftovers(directory: Path, names: Iterable[str]) -> bool:
    """Return whether a feature directory has files other than those of the videos ``names``."""
    expected_paths = {directory / f'{name}.npy' for name in names}
    return any(source.path not in expected_paths for source in find_features(directory).values())


def _build_probe_record(name: str, seconds: float, known_duration: float | None) -> VideoRecord:
    length = math.ceil(seconds / _PROBE_TIME_BASE.stride)
    return VideoRecord(name, length, _PROBE_TIME_BASE, seconds, known_duration)


def _collect_points(videos: Iterable[VideoRecord]) -> Points:
    """Return the points of these videos, without their labels."""
    video_names, times = [], []
    for video in videos:
        video_names += [video.name] * len(video.point_times)
        times += video.point_times.tolist()
    return Points.from_columns(video_names, times, [''] * len(times))

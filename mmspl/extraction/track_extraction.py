"""Pose track files as input of the extraction loop."""

import hashlib
import statistics
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from typing_extensions import override

from mmspl.errors import InputError, ValidationReport
from mmspl.extraction.protocol import FeatureExtractor
from mmspl.extraction.track_clock import TrackClock, resolve_track_clock
from mmspl.fileio.features import read_sidecar
from mmspl.fileio.per_video import PerVideoLookup, PerVideoValue
from mmspl.ops.intervals import compute_union
from mmspl.structures.recording_features import RecordingFeatures
from mmspl.structures.recording_quality import RecordingQuality
from mmspl.tracks.arena import Occupancy, fit_arena, measure_occupancy
from mmspl.tracks.extractor import DEFAULT_STRIDE, TrackExtractor
from mmspl.tracks.poses import Poses, Skeleton
from mmspl.tracks.track_files import read_tracks
from mmspl.tracks.visibility import Visibility, count_persistent_animals


class TrackFileInfo(NamedTuple):
    """The dimensions and timing of a track file.

    Attributes:
        skeleton: Its keypoints, in canonical order.
        animal_count: The number of animals, without false detections.
        clock: The times of its frames.
        visibility: How well each frame of ``clock`` is tracked.
        occupancy: Where its animals are.
    """

    skeleton: Skeleton
    animal_count: int
    clock: TrackClock
    visibility: Visibility
    occupancy: Occupancy | None

    @property
    def fps(self) -> float:
        """The frame rate; the mean rate if it is variable."""
        return self.clock.fps

    @property
    def duration(self) -> float:
        """The recording's duration in seconds."""
        return self.clock.duration

    @property
    def video_path(self) -> Path | None:
        """The video from which the timing was read, if there is one."""
        return self.clock.video_path


class TrackProbe:
    """Reads and caches the dimensions of track files, and builds an extractor that fits them.

    Args:
        fps: The frame rate of the tracks that have no video, or a dict or JSON file with one for
            each recording.
        video_paths: The tracked videos by name; by default those beside the track files.
    """

    def __init__(
        self, fps: PerVideoValue = None, video_paths: Mapping[str, Path] | None = None
    ) -> None:
        self._frame_rates = PerVideoLookup(fps, 'fps')
        self._video_paths = video_paths or {}
        self._info_by_path: dict[Path, TrackFileInfo] = {}

    def read_info(self, name: str, path: Path) -> TrackFileInfo:
        """Return a track file's dimensions and timing.

        Args:
            name: The recording's name, by which its frame rate and video are looked up.
            path: The track file.
        """
        if path not in self._info_by_path:
            poses = read_tracks(path)
            fps, video_path = self._frame_rates(name), self._video_paths.get(name)
            clock = resolve_track_clock(path, poses, fps, video_path)
            poses = clock.align_poses(poses)
            skeleton = poses.skeleton.to_canonical_order()
            part_order = [poses.skeleton.parts.index(part) for part in skeleton.parts]
            self._info_by_path[path] = TrackFileInfo(
                skeleton=skeleton,
                animal_count=count_persistent_animals(poses),
                clock=clock,
                visibility=Visibility.from_poses(poses),
                occupancy=measure_occupancy(poses.animals[:, :, part_order]),
            )
        return self._info_by_path[path]

    def build_extractor(
        self, paths: Mapping[str, Path], stride: float | None = None, directory: Path | None = None
    ) -> 'TrackFileExtractor':
        """Return an extractor for the most common skeleton among the readable files.

        Unreadable files, and those with another skeleton, fail individually during extraction.

        Args:
            paths: The training set's track files, by name; at least one.
            stride: Seconds between snippets; by default ``DEFAULT_STRIDE``.
            directory: Their feature directory. Features in it keep their version and arena, so that
                they and their checkpoints stay valid when recordings are added.

        Raises:
            InputError: If no file can be read.
        """
        report = ValidationReport()
        infos = report.map_names(paths, lambda name: self.read_info(name, paths[name])).values()
        if not infos:
            report.raise_errors()
        skeleton = Counter(info.skeleton for info in infos).most_common(1)[0][0]
        has_single_animal_files = any(info.animal_count == 1 for info in infos)
        has_multi_animal_files = any(info.animal_count > 1 for info in infos)
        frame_rates = {info.fps for info in infos}
        common_fps = frame_rates.pop() if len(frame_rates) == 1 else None
        track_extractor = TrackExtractor(
            skeleton,
            stride or DEFAULT_STRIDE,
            has_single_animal_files,
            has_multi_animal_files,
            common_fps,
            max_animal_count=max(info.animal_count for info in infos),
            reference_likelihood=round(
                statistics.median(info.visibility.reference_likelihood for info in infos), 2
            ),
        )
        stored_extractor = directory and _find_stored_extractor(directory, paths, track_extractor)
        occupancies = [x.occupancy for x in infos if x.occupancy and x.skeleton == skeleton]
        if stored_extractor:
            track_extractor = replace(track_extractor, arena=stored_extractor.arena)
        elif occupancies:
            track_extractor = replace(track_extractor, arena=fit_arena(occupancies))
        return TrackFileExtractor(track_extractor, self)


def _find_stored_extractor(
    directory: Path, paths: Mapping[str, Path], extractor: TrackExtractor
) -> TrackExtractor | None:
    """Return an extractor of stored features of these files that differs at most in its arena."""
    import pooch

    digests = {pooch.file_hash(str(path)) for path in paths.values() if path.is_file()}
    for path in sorted(directory.rglob('*.npy')):
        with suppress(InputError):  # Such features are outdated, and will be extracted again.
            sidecar = read_sidecar(path) or {}
            if sidecar.get('source', {}).get('sha256') not in digests:
                continue
            identity = sidecar.get('extractor') or {}
            stored_extractor = TrackExtractor.from_identity(identity)
            expected_identity = replace(extractor, arena=stored_extractor.arena).identity
            if identity['tracks'] == expected_identity['tracks']:
                return stored_extractor
    return None


class TrackFileExtractor(FeatureExtractor):
    """A ``TrackExtractor`` with the frame rate of each file.

    Args:
        track_extractor: Computes the features of one file.
        probe: Provides each file's frame rate and length.
    """

    def __init__(self, track_extractor: TrackExtractor, probe: TrackProbe) -> None:
        self._track_extractor = track_extractor
        self._probe = probe

    @property
    @override
    def identity(self) -> Mapping[str, Any]:
        return self._track_extractor.identity

    @property
    @override
    def stream_widths(self) -> tuple[int, ...]:
        return self._track_extractor.stream_widths

    @override
    def describe_timing(self, name: str, path: Path) -> dict[str, Any]:
        info = self._probe.read_info(name, path)
        timing: dict[str, Any] = {'fps': info.fps}
        quality = _compute_quality(self._track_extractor, info.clock, info.visibility)
        intervals = np.concatenate([quality.invalid_intervals, *quality.anomalies.values()])
        frame_edges = info.clock.frame_edges
        times = np.append(intervals, () if frame_edges is None else frame_edges)
        if len(times):
            timing['timing'] = hashlib.sha256(times.tobytes()).hexdigest()
        return timing

    @override
    def count_snippets(self, name: str, path: Path) -> int:
        duration = self._probe.read_info(name, path).duration
        return max(1, round(duration / self._track_extractor.stride))

    @override
    def can_reuse(self, path: Path, stored_identity: Mapping[str, Any]) -> bool:
        return True

    @override
    def can_overwrite(self, stored_identity: Mapping[str, Any]) -> bool:
        # `force` is usually meant for a config, and video features may have taken hours.
        return 'tracks' in stored_identity

    @override
    def extract_recording(
        self, name: str, path: Path, progress: Callable[[int], object]
    ) -> RecordingFeatures:
        clock = self._probe.read_info(name, path).clock
        return extract_track_features(self._track_extractor, path, read_tracks(path), clock)


def extract_track_features(
    extractor: TrackExtractor, path: Path, poses: Poses, clock: TrackClock
) -> RecordingFeatures:
    """Return the features of a track file, and the intervals in which animals were not tracked.

    Args:
        extractor: The extractor of the training features.
        path: The track file.
        poses: Its content.
        clock: The times of its frames.
    """
    poses = clock.align_poses(poses)
    features, time_base, duration = extractor.compute_features(poses, clock.fps, path)
    quality = _compute_quality(extractor, clock, Visibility.from_poses(poses))
    return RecordingFeatures(features, time_base, duration, quality)


def _compute_quality(
    extractor: TrackExtractor, clock: TrackClock, visibility: Visibility
) -> RecordingQuality:
    gaps, partial_gaps = visibility.find_gaps(clock.fps, extractor.reference_likelihood)
    # A model of one animal ignores the others, and one trained on both kinds of file knows both.
    anomalies = {} if extractor.single_animal else {'missing_animal': partial_gaps}
    return RecordingQuality(compute_union(gaps, clock.pauses), anomalies)

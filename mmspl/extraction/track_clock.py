"""The times of a track file's frames: those of its video, or else a stated frame rate."""

import glob
import logging
import math
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from mmspl.errors import InputError
from mmspl.fileio.directories import is_raw_stream, is_video
from mmspl.fileio.names import parse_tracked_video_name
from mmspl.structures.array_types import FloatArray
from mmspl.structures.input_spec import TIME_TOLERANCE
from mmspl.structures.time_base import convert_frames_to_seconds
from mmspl.tracks.poses import Keypoints, Poses
from mmspl.tracks.preprocessing import assign_identities
from mmspl.tracks.validation import locate_track_errors, validate_track_size
from mmspl.video.timestamps import find_recording_pauses, read_frame_edges

# Decoders disagree about a few frames at the ends of a video.
_MAX_FRAME_COUNT_DIFFERENCE = 5
_MAX_FRAME_COUNT_DIFFERENCE_FRACTION = 0.002
_MAX_CONSTANT_RATE_ERROR_FRAMES = 0.5

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrackClock:
    """The timing of a recording.

    Attributes:
        fps: The frame rate of the poses that ``align_poses`` returns.
        frame_count: Their number of frames, which spans the whole recording.
        video_path: The video from which the timing was read, if there is one.
        frame_edges: (F + 1,) start times of the video's frames and its duration, if the frame rate
            is variable.
        pauses: (K, 2) intervals in seconds during which the camera recorded no frames.
    """

    fps: float
    frame_count: int
    video_path: Path | None = None
    frame_edges: FloatArray | None = None
    pauses: FloatArray = field(default_factory=lambda: np.empty((0, 2)))

    @property
    def duration(self) -> float:
        """The recording's duration in seconds."""
        return float(convert_frames_to_seconds(self.frame_count, self.fps))

    def align_poses(self, poses: Poses) -> Poses:
        """Return ``frame_count`` frames at the constant rate ``fps``, with NaN after the tracks."""
        if self.frame_edges is None and self.frame_count == len(poses.animals):
            return poses
        positions = np.arange(self.frame_count, dtype=np.float64)
        animals = poses.animals
        if self.frame_edges is not None:
            edge_indices = np.arange(len(self.frame_edges))
            positions = np.interp(positions / self.fps, self.frame_edges, edge_indices)
            animals = animals.copy()
            assign_identities(animals)  # Interpolation must not blend two animals.
        return replace(
            poses,
            animals=_interpolate_keypoints(animals, positions),
            landmarks=_interpolate_keypoints(poses.landmarks, positions),
        )


def find_tracked_video(track_path: Path) -> Path | None:
    """Return the video in a track file's directory that has its name, if there is one."""
    name = parse_tracked_video_name(track_path.stem)
    paths = [
        path
        for path in sorted(track_path.parent.glob(f'{glob.escape(name)}.*'))
        if path.stem == name and is_video(path) and not is_raw_stream(path)
    ]
    # SLEAP's file names may contain the video's extension.
    return min(paths, key=lambda path: path.name not in track_path.name, default=None)


def resolve_track_clock(
    track_path: Path, poses: Poses, fps: float | None, video_path: Path | None = None
) -> TrackClock:
    """Return the clock of a track file. A video's timestamps take precedence over ``fps``.

    Args:
        track_path: The track file.
        poses: Its content.
        fps: The frame rate that the user stated, if any.
        video_path: The tracked video; by default the one beside the track file.

    Raises:
        InputError: If there is neither a readable video nor ``fps``, or the tracks do not fit.
    """
    video_path = video_path or find_tracked_video(track_path)
    frame_edges = None
    if video_path:
        try:
            frame_edges = read_frame_edges(video_path)
        except InputError as error:
            if fps is None:
                raise _build_missing_rate_error(track_path, error) from None
            logger.warning(f'{error} Its tracks are read at {fps:.4g} fps.')
    _validate_first_frame(track_path, poses, frame_edges)
    if frame_edges is None or video_path is None:
        if fps is None:
            raise _build_missing_rate_error(track_path)
        return TrackClock(fps, len(poses.animals))

    _validate_frame_count(track_path, poses, video_path, len(frame_edges) - 1)
    clock = _build_video_clock(video_path, frame_edges, len(poses.animals))
    with locate_track_errors(track_path):
        validate_track_size(clock.frame_count, *poses.animals.shape[1:3])
    if fps and not math.isclose(fps, clock.fps, rel_tol=TIME_TOLERANCE):
        logger.warning(
            f'{video_path} has {clock.fps:.4g} fps, not {fps:.4g}. Its tracks use its timestamps.'
        )
    return clock


def _build_video_clock(video_path: Path, frame_edges: FloatArray, track_length: int) -> TrackClock:
    frame_count = len(frame_edges) - 1
    duration = float(frame_edges[-1])
    fps = frame_count / duration
    errors = np.abs(frame_edges * fps - np.arange(frame_count + 1))
    if errors.max() <= _MAX_CONSTANT_RATE_ERROR_FRAMES:
        # Timestamps are rounded, so prefer the integer rate if it fits as well.
        if abs(duration * round(fps) - frame_count) < 0.1:
            fps = float(round(fps))
        return TrackClock(fps, max(frame_count, track_length), video_path)
    pauses = find_recording_pauses(frame_edges)
    recorded_fps = frame_count / (duration - np.diff(pauses).sum())
    aligned_count = max(1, round(duration * recorded_fps))
    return TrackClock(aligned_count / duration, aligned_count, video_path, frame_edges, pauses)


def _is_similar_length(frame_count: float, video_frame_count: float) -> bool:
    return math.isclose(
        frame_count,
        video_frame_count,
        rel_tol=_MAX_FRAME_COUNT_DIFFERENCE_FRACTION,
        abs_tol=_MAX_FRAME_COUNT_DIFFERENCE,
    )


def _validate_first_frame(track_path: Path, poses: Poses, frame_edges: FloatArray | None) -> None:
    """Reject a file that may lack leading frames, unless it is as long as its video."""
    if poses.coverage != 'range':
        return
    if frame_edges is None or not _is_similar_length(len(poses.animals), len(frame_edges) - 1):
        raise InputError(
            'does not record at which frame of the video it starts: with all_frames=False, '
            'sleap-io omits the frames before the first animal. Use the .slp file or a CSV export '
            'or, if the file has every frame, put its video in the same directory.',
            code='unknown_first_frame',
            location=track_path,
        )


def _validate_frame_count(
    track_path: Path, poses: Poses, video_path: Path, video_frame_count: int
) -> None:
    """Reject tracks that are longer than their video, or that have only every n-th frame."""
    frame_count = len(poses.animals)
    if _is_similar_length(frame_count, video_frame_count):
        return
    ratio = round(video_frame_count / frame_count)
    is_subsampled = (
        poses.coverage == 'all'
        and ratio > 1
        and _is_similar_length(frame_count, video_frame_count / ratio)
    )
    if is_subsampled or frame_count > video_frame_count:
        raise InputError(
            f'has {frame_count} frames, but {video_path.name} has {video_frame_count}, so it is '
            'from another version of the video. Replace that file with the tracked one, or move it '
            'away and set `snippet_fps`.',
            code='frame_count_mismatch',
            location=track_path,
        )


def _build_missing_rate_error(track_path: Path, cause: InputError | None = None) -> InputError:
    return InputError(
        'does not record its frame rate. Set it with `snippet_fps`, or put a readable video named '
        f'{parse_tracked_video_name(track_path.stem)!r} in the same directory.',
        code='missing_frame_rate',
        location=track_path,
        option='snippet_fps',
        details=cause.diagnostics if cause else (),
    )


def _interpolate_keypoints(keypoints: Keypoints, positions: FloatArray) -> Keypoints:
    """Return the keypoints at fractional frame indices; NaN after the last frame."""
    last_index = len(keypoints) - 1
    indices = positions.astype(np.int64)
    previous = keypoints[indices.clip(max=last_index)]
    following = keypoints[np.ceil(positions).astype(np.int64).clip(max=last_index)]
    weights = (positions - indices).astype(np.float32).reshape(-1, *[1] * (keypoints.ndim - 1))
    interpolated = previous + weights * (following - previous)
    # A blend with a false detection is as unreliable as that detection.
    interpolated[..., -1] = np.minimum(previous[..., -1], following[..., -1])
    interpolated[indices > last_index] = np.nan
    return interpolated

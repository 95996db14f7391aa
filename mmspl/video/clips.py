"""Lazily decoded clips of a recording, for a localizer that contains a backbone."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from typing_extensions import override

from mmspl.errors import InputError
from mmspl.fileio.directories import VIDEO_SUFFIXES, Paths, find_videos
from mmspl.structures import TimeBase
from mmspl.structures.recording_quality import RecordingQuality
from mmspl.video.decoding import measure_duration, open_video
from mmspl.video.quality import measure_video_quality
from mmspl.video.sampling import ClipSampling, iter_batches


class Clips(ABC):
    """A lazy (T, ...) tensor of clips that supports ``len`` and ``split``.

    Args:
        path: The recording's file.
        sampling: The snippet grid and the frames of each clip.

    Attributes:
        duration: The recording's duration in seconds.
        pose_shape: The numbers of people, joints and coordinates; empty for videos.
    """

    duration: float
    pose_shape: Sequence[int] = ()

    def __init__(self, path: Path, sampling: ClipSampling) -> None:
        self.path = path
        self.sampling = sampling

    def __len__(self) -> int:
        return self.sampling.count_snippets(self.duration)

    def measure_quality(self) -> RecordingQuality:
        """Return the recording's unobserved time, for which a video is decoded once."""
        return RecordingQuality()

    @abstractmethod
    def split(self, chunk_size: int, start: int = 0, stop: int | None = None) -> Iterator[Tensor]:
        """Yield the clips in chunks, as ``Tensor.split`` does.

        Args:
            chunk_size: Clips in each chunk; the last chunk may have fewer.
            start: Index of the first snippet.
            stop: Index after the last snippet; by default the recording's length.
        """


class VideoClips(Clips):
    """uint8 RGB clips of shape (T, frames, height, width, 3).

    Args:
        path: The video file.
        sampling: The snippet grid and the frames of each clip.
    """

    def __init__(self, path: Path, sampling: ClipSampling) -> None:
        super().__init__(path, sampling)
        self.duration = measure_duration(path)

    @override
    def measure_quality(self) -> RecordingQuality:
        return measure_video_quality(self.path, self.sampling.region)

    @override
    def split(self, chunk_size: int, start: int = 0, stop: int | None = None) -> Iterator[Tensor]:
        with open_video(self.path, torch.get_num_threads()) as video:
            clips = self.sampling.iter_clips(video, start, stop or len(self))
            for chunk in iter_batches(clips, chunk_size):
                yield torch.from_numpy(np.array(chunk))


class SkeletonClips(Clips):
    """float32 clips of shape (T, people, frames, joints, coordinates). NaN becomes 0.

    Args:
        path: A ``.npy`` file of shape (frames, people, joints, coordinates), or
            (frames, joints, coordinates) for one person.
        sampling: The snippet grid and the frames of each clip.
        fps: The file's frame rate.
    """

    def __init__(self, path: Path, sampling: ClipSampling, fps: float) -> None:
        super().__init__(path, sampling)
        self._frame_time_base = TimeBase.from_frames(fps, 1)
        frame_count, *self.pose_shape = self._open_poses().shape
        self.duration = self._frame_time_base.compute_duration(frame_count)

    @override
    def split(self, chunk_size: int, start: int = 0, stop: int | None = None) -> Iterator[Tensor]:
        poses = self._open_poses()
        stop = stop or len(self)
        for chunk_start in range(start, stop, chunk_size):
            snippet_indices = np.arange(chunk_start, min(chunk_start + chunk_size, stop))
            times = self.sampling.compute_frame_times(snippet_indices[:, None])
            frame_indices = self._frame_time_base.to_snippets(times, len(poses))
            clips = torch.from_numpy(poses[frame_indices].astype(np.float32))
            yield clips.nan_to_num(0, 0, 0).transpose(1, 2)

    def _open_poses(self) -> np.ndarray:
        """Return the memory-mapped (frames, people, joints, coordinates) array."""
        try:
            poses = np.lib.format.open_memmap(self.path, mode='r')
        except ValueError as error:
            raise InputError(
                f'Not a numeric .npy array ({error}).',
                code='invalid_skeleton_file',
                location=self.path,
            ) from error
        if poses.ndim not in (3, 4) or not poses.size or poses.dtype.kind not in 'fiu':
            raise InputError(
                'Skeletons must be numbers of shape (frames, people, joints, coordinates), '
                f'not {poses.dtype} of shape {poses.shape}.',
                code='invalid_skeleton_file',
                location=self.path,
            )
        return poses if poses.ndim == 4 else poses[:, None]


def parse_clip_settings(settings: Mapping[str, Any]) -> tuple[ClipSampling, float | None]:
    """Return the sampling and the ``skeleton_fps``, if any, of a dataset's ``clips`` setting."""
    sampling_settings = dict(settings)
    skeleton_fps = sampling_settings.pop('skeleton_fps', None)
    valid_keys = ', '.join([*ClipSampling().to_dict(), 'skeleton_fps'])
    if unknown_keys := sorted(sampling_settings.keys() - ClipSampling().to_dict().keys()):
        raise InputError(
            f'Unknown key {unknown_keys[0]!r}; valid keys are {valid_keys}.',
            code='unknown_key',
            location='clips',
        )
    try:
        return ClipSampling.from_dict(sampling_settings), skeleton_fps
    except TypeError as error:
        raise InputError(
            f'The values of {valid_keys} must be numeric: {error}',
            code='invalid_value',
            location='clips',
        ) from error


def find_recordings(inputs: Paths, settings: Mapping[str, Any]) -> dict[str, Path]:
    """Return the video files by name, or the skeleton files if ``skeleton_fps`` is set.

    Args:
        inputs: Files and directories.
        settings: A dataset's ``clips`` setting.
    """
    return find_videos(inputs, ('.npy',) if settings.get('skeleton_fps') else VIDEO_SUFFIXES)


def open_clips(path: Path, settings: Mapping[str, Any]) -> Clips:
    """Return a recording's lazy clips.

    Args:
        path: A video or skeleton file.
        settings: A dataset's ``clips`` setting.
    """
    sampling, skeleton_fps = parse_clip_settings(settings)
    if skeleton_fps:
        return SkeletonClips(path, sampling, skeleton_fps)
    return VideoClips(path, sampling)

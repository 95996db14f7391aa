"""The dataset of video or skeleton clips, for a localizer that contains a backbone."""

from collections.abc import Mapping
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
from mmaction.registry import DATASETS
from typing_extensions import override

from mmspl.errors import InputError
from mmspl.fileio.directories import Paths
from mmspl.ops.intervals import find_overlapping
from mmspl.structures import InputSpec
from mmspl.structures.json_values import to_json_value
from mmspl.video.clips import Clips, find_recordings, open_clips, parse_clip_settings

from .paths import PathSpec
from .point_dataset import PointDataset
from .store import Inputs, Store
from .video_record import VideoRecord


@DATASETS.register_module()
class ClipPointDataset(PointDataset):
    """A ``PointDataset`` whose snippets are clips of video frames or of skeletons.

    Training samples are windows around the points. Test samples are whole recordings, which are
    decoded in chunks while the backbone processes them.

    Args:
        recordings: A directory, or a list of directories and files.
        clips: The settings of ``ClipSampling``. If it also has ``skeleton_fps``, the recordings are
            ``.npy`` files of skeletons at that frame rate; see ``SkeletonClips``.
        max_snippets: The maximum length of a training window.
        **settings: Further arguments of ``PointDataset``.
    """

    def __init__(
        self,
        recordings: PathSpec,
        clips: Mapping[str, Any],
        max_snippets: int = 64,
        **settings: Any,
    ) -> None:
        self.clips = clips
        super().__init__(recordings, max_snippets=max_snippets, **settings)

    @override
    def open_store(self, paths: list[Path], spec: InputSpec) -> Store:
        return ClipStore(paths, self.clips)

    @override
    def split(self, video: VideoRecord) -> list[tuple[int, int]]:
        windows = super().split(video)
        annotations = video.point_annotations
        spans = np.concatenate([annotations.positive_spans, annotations.negative_spans])
        if not len(spans):  # A background video.
            return windows
        # A window without annotations would train as background, but may lie inside a long action.
        is_annotated = find_overlapping(np.reshape(windows, (-1, 2)), spans) >= 0
        return list(compress(windows, is_annotated))


class ClipStore(Store):
    """Video or skeleton files.

    Args:
        paths: Files and directories.
        settings: The ``clips`` argument of ``ClipPointDataset``.
    """

    missing_video_message = 'is not among the recordings'

    def __init__(self, paths: Paths, settings: Mapping[str, Any]) -> None:
        sampling, skeleton_fps = parse_clip_settings(settings)
        self.settings = to_json_value(sampling.to_dict() | {'skeleton_fps': skeleton_fps})
        self.spec = InputSpec(clips=self.settings, time_base=sampling.time_base.to_dict())
        super().__init__(find_recordings(paths, settings))
        self._clips: dict[str, Clips] = {}

    @override
    def measure_video(self, name: str, duration: float | None) -> VideoRecord:
        clips = open_clips(self.files[name], self.settings)
        first_clips = next(iter(self._clips.values()), clips)
        if clips.pose_shape != first_clips.pose_shape:
            raise InputError(
                f'the shape (people, joints, coordinates) is {clips.pose_shape}, but '
                f'{first_clips.pose_shape} in {first_clips.path}.',
                code='incompatible_input',
                location=clips.path,
            )
        self._clips[name] = clips
        time_base = clips.sampling.time_base
        video = VideoRecord(name, len(clips), time_base, clips.duration, duration or clips.duration)
        video.quality = clips.measure_quality()
        return video

    @override
    def read_snippets(self, name: str, start: int, stop: int) -> Inputs:
        (clips,) = self._clips[name].split(stop - start, start, stop)
        return clips

    @override
    def read_video(self, name: str, length: int) -> Inputs:
        return self._clips[name]

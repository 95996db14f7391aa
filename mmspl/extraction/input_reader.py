"""Converting a new recording or feature file to a trained model's input."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from mmspl.errors import InputError
from mmspl.extraction.track_clock import resolve_track_clock
from mmspl.extraction.track_extraction import extract_track_features
from mmspl.extraction.video_factory import rebuild_video_extractor
from mmspl.fileio.directories import Paths, is_video
from mmspl.fileio.features import FeatureReader, FeatureSource, FeatureVideo, find_features
from mmspl.structures import InputSpec, TimeBase
from mmspl.structures.recording_quality import RecordingQuality
from mmspl.tracks.extractor import TrackExtractor
from mmspl.tracks.track_files import is_track_file, read_tracks
from mmspl.video.clips import Clips, open_clips
from mmspl.video.decoding import open_video
from mmspl.video.video_extractor import VideoExtractor

InputSource = str | Path | FeatureSource | np.ndarray | torch.Tensor

_ARRAY_LOCATION = '<array>'


class ModelInput(NamedTuple):
    """One recording as a model takes it.

    Attributes:
        inputs: (T, D) features; lazily read features, if they are very long; or lazy clips.
        time_base: The time base of the snippets.
        duration: The recording's duration in seconds.
        source: The lazy features, or the file of the clips.
        quality: Its unobserved time.
        frame_rate: The mean frame rate of the video or the tracks, if it is known.
    """

    inputs: torch.Tensor | FeatureVideo | Clips
    time_base: TimeBase
    duration: float
    source: FeatureVideo | Path
    quality: RecordingQuality
    frame_rate: float | None = None


class InputReader:
    """Reads new inputs with the extractor and the preprocessing of a model's training data.

    Args:
        data_info: The description of the training data in a checkpoint's ``meta['data']``.
        device: The device of the video extractor.
        backbone_checkpoint: The video extractor's weights, if they have moved.

    Attributes:
        spec: The model's input specification.
        track_extractor: The track extractor, if the model was trained on pose tracks.
        accepts_videos: Whether the model has a video extractor or contains a backbone.
    """

    def __init__(
        self,
        data_info: Mapping[str, Any],
        device: str | torch.device,
        backbone_checkpoint: str | None = None,
    ) -> None:
        self.spec = InputSpec.from_dict(data_info)
        self._device = str(device)
        self._backbone_checkpoint = backbone_checkpoint
        self._feature_reader = FeatureReader(self.spec)
        self._identity = self.spec.extractor or {}
        self.track_extractor = None
        if 'tracks' in self._identity:
            self.track_extractor = TrackExtractor.from_identity(self._identity)
        self.accepts_videos = bool(self._identity or self.spec.clips) and not self.track_extractor

    @cached_property
    def extractor(self) -> VideoExtractor:
        """The video extractor of the training features, which is built on first use."""
        return rebuild_video_extractor(self._identity, self._backbone_checkpoint, self._device)

    def time_base(self, fps: float | None = None, stride: float | None = None) -> TimeBase:
        """Adapt the training time base to inputs with another frame rate or stride.

        Args:
            fps: The frame rate of the inputs' videos.
            stride: Seconds between the inputs' snippets. It does not apply to pose tracks.

        Returns:
            The time base of the inputs' snippets or, for pose tracks, of their frames.
        """
        if self.track_extractor and stride is not None:
            raise InputError(
                "This model takes pose tracks: set their videos' frame rate with `snippet_fps`.",
                code='conflicting_options',
                option='snippet_fps',
            )
        if self.track_extractor and fps is not None:
            return TimeBase.from_frames(fps, 1)
        settings = self.spec.time_base or {}
        if settings.get('fps'):  # The training time base is in frames.
            if stride is not None:
                fps = settings['stride'] / TimeBase(stride).stride
            return TimeBase.from_frames(**{**settings, 'fps': fps})
        if stride is None:
            raise InputError(
                'The training time base is in seconds, so a frame rate does not apply. '
                'Use `snippet_seconds`.',
                code='conflicting_options',
                option='snippet_seconds',
            )
        return TimeBase(stride, settings.get('window', 0), settings.get('offset', 0))

    def find_features(self, inputs: Paths) -> dict[str, FeatureSource]:
        """Return the videos in these feature files and directories, by name."""
        return find_features(inputs, self.spec.key, self.spec.streams)

    def __call__(
        self, source: InputSource, time_base: TimeBase | None = None, name: str = ''
    ) -> ModelInput:
        """Return the model's input for one recording.

        Args:
            source: A video, track, skeleton or feature file, or (T, D) features in memory.
            time_base: The time base of the features; by default that of the sidecar, or else of
                training. For tracks without a video, that of their frames, which is required.
            name: The video's name, if training had a frame rate for each video.

        Raises:
            InputError: If the source is unreadable or incompatible with the training data.
        """
        if isinstance(source, torch.Tensor):
            source = source.detach().float().cpu().numpy()
        if isinstance(source, np.ndarray):
            return self._read_features(source, _ARRAY_LOCATION, name, time_base)
        location = str(source)
        if not isinstance(source, str | Path):
            return self._read_features(source, location, name, time_base)

        if self.spec.clips:
            clips = open_clips(Path(source), self.spec.clips)
            return ModelInput(
                clips, clips.sampling.time_base, clips.duration, clips.path, clips.measure_quality()
            )
        if self.track_extractor and is_track_file(source):
            path = Path(source).expanduser()
            poses = read_tracks(path)
            clock = resolve_track_clock(path, poses, 1 / time_base.stride if time_base else None)
            recording = extract_track_features(self.track_extractor, path, poses, clock)
            frame_rate = clock.fps
        elif is_video(source):
            self._validate_accepts_videos(location)
            recording = self.extractor.extract_recording(name, Path(source))
            with open_video(source) as video:
                frame_rate = float(video.stream.average_rate or 0)
        else:
            name, feature_source = self._find_single_video(source)
            return self._read_features(feature_source, location, name, time_base)
        model_input = self._read_features(recording.features, location, name, recording.time_base)
        return model_input._replace(
            duration=recording.duration, quality=recording.quality, frame_rate=frame_rate or None
        )

    def _find_single_video(self, path: str | Path) -> tuple[str, FeatureSource]:
        sources = self.find_features(path)
        if len(sources) > 1:
            raise InputError(
                f'Contains the features of {len(sources)} videos, but one is expected.',
                code='multiple_videos',
                location=path,
            )
        return next(iter(sources.items()))

    def _validate_accepts_videos(self, location: str) -> None:
        if self.accepts_videos:
            return
        if self.track_extractor:
            message = (
                'This is a video, but the model was trained on pose tracks. Pass the DeepLabCut or '
                'SLEAP output for it.'
            )
        else:
            message = (
                'This is a video, but the model was trained on features that `mmspl extract` did '
                'not compute. Extract its features with the same tool, and pass that file.'
            )
        raise InputError(message, code='unsupported_input', location=location)

    def _read_features(
        self,
        source: FeatureSource | np.ndarray,
        location: str,
        name: str,
        time_base: TimeBase | None,
    ) -> ModelInput:
        video = self._feature_reader.open_features(source, name or location, time_base)
        if differences := self.spec.find_differences(video.spec):
            hint = ' Pass the video file instead.' if self.accepts_videos else ''
            raise InputError(
                f'{differences[0]}.{hint}', code='incompatible_input', location=location
            )
        inputs = video if len(video) > video.max_snippets_per_read else video[:]
        return ModelInput(
            inputs,
            video.time_base,
            duration=video.sidecar.get('duration', video.end_time),
            source=video,
            quality=video.quality,
            frame_rate=video.sidecar.get('source', {}).get('fps'),
        )

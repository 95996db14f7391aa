"""Extraction of one video's snippet features in a single decoding pass."""

import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from mmspl.errors import InputError
from mmspl.structures import TimeBase
from mmspl.structures.array_types import Float32Array
from mmspl.structures.recording_features import RecordingFeatures
from mmspl.video import motion
from mmspl.video.decoding import TimedFrames, VideoFile, measure_duration, open_video
from mmspl.video.extractor_identity import MotionConfig, VideoExtractorIdentity
from mmspl.video.frame_transform import FULL_FRAME, FrameTransform
from mmspl.video.frozen_encoder import Clip, FrameCache
from mmspl.video.letterbox import detect_content_region
from mmspl.video.motion import MotionTracker
from mmspl.video.network import FeatureNetwork
from mmspl.video.quality import QualityMeter
from mmspl.video.sampling import ClipSampling, iter_batches

_TRIAL_SECONDS = 0.5

ClipsWithSaliency = Iterator[tuple[Clip, Float32Array | None]]


class VideoExtractor:
    """Computes network features, motion features, or their concatenation.

    It implements ``mmspl.extraction.FeatureExtractor``.

    Args:
        network: The network, or None for motion features only.
        motion_config: Settings of the motion tracker, or None for network features only.

    Attributes:
        name: The streams' names, for messages.
        identity: JSON data from which ``rebuild_video_extractor`` restores this extractor.
        sampling: The snippet grid of the output.
        stream_widths: The feature width of each stream; the network's comes first.
        width: The total feature width D.
        device: The device of the network, or the CPU.
    """

    def __init__(
        self, network: FeatureNetwork | None, motion_config: MotionConfig | None = None
    ) -> None:
        self.network = network
        self.motion_config = motion_config
        network_identity = network.identity if network else None
        self.identity = VideoExtractorIdentity(network_identity, motion_config).to_dict()
        self.device = network.device if network else torch.device('cpu')
        width_by_stream = {}
        if network:
            self.sampling = network.sampling
            width_by_stream[network.name] = network.width
        if motion_config:
            self.sampling = motion_config.sampling
            if motion_config.is_stream:
                width_by_stream['motion'] = motion.FEATURE_WIDTH
        self.name = ' and '.join(width_by_stream)
        self.stream_widths = tuple(width_by_stream.values())
        self.width = sum(self.stream_widths)

    def __call__(
        self, path: str | Path, progress: Callable[[int], object] = lambda increment: None
    ) -> tuple[NDArray[np.float16], TimeBase, float]:
        """Return a video's (T, D) features, their time base, and its duration in seconds.

        Args:
            path: The video file.
            progress: Called with 0 when decoding starts, and then with the number of snippets
                decoded since the previous call.
        """
        features, time_base, duration, _ = self.extract_recording('', Path(path), progress)
        return features, time_base, duration

    def measure_seconds_per_snippet(self, path: str | Path) -> float:
        """Return the wall time per snippet, from a short trial on the start of a video."""
        start_time = None
        snippet_count = 0
        elapsed_seconds = 0.0

        def record_progress(increment: int) -> None:
            nonlocal start_time, snippet_count, elapsed_seconds
            if start_time is None:
                start_time = time.perf_counter()
            snippet_count += increment
            elapsed_seconds = time.perf_counter() - start_time
            if elapsed_seconds > _TRIAL_SECONDS:
                raise TimeoutError

        with suppress(TimeoutError):
            self(path, record_progress)
        return elapsed_seconds / snippet_count

    def describe_timing(self, name: str, path: Path) -> dict[str, Any]:
        """Return no entries, since videos have timestamps.

        Args:
            name: The video's name.
            path: The video file.
        """
        return {}

    def count_snippets(self, name: str, path: Path) -> int:
        """Return the expected number of snippets, without decoding.

        Args:
            name: The video's name.
            path: The video file.
        """
        return self.sampling.count_snippets(measure_duration(path))

    def can_overwrite(self, stored_identity: Mapping[str, Any]) -> bool:
        """Return True: ``overwrite`` replaces the features of any extractor."""
        return True

    def can_reuse(self, path: Path, stored_identity: Mapping[str, Any]) -> bool:
        """Return whether the stored extractor's letterbox detection crops the video as this one's.

        Args:
            path: The video file.
            stored_identity: The identity of the extractor of the stored features.
        """
        stored_config = VideoExtractorIdentity.from_dict(stored_identity).motion_config
        if not self.motion_config or not stored_config or self.sampling.region != FULL_FRAME:
            return True
        versions = {self.motion_config.letterbox_version, stored_config.letterbox_version}
        if len(versions) == 1:
            return True
        return len({detect_content_region(path, version=version) for version in versions}) == 1

    def extract_recording(
        self, name: str, path: Path, progress: Callable[[int], object] = lambda increment: None
    ) -> RecordingFeatures:
        """Return a video's features and its quality.

        Args:
            name: The video's name.
            path: The video file.
            progress: Called with the number of snippets decoded since the previous call.
        """
        thread_count = torch.get_num_threads()
        sampling = self.sampling
        if self.motion_config and sampling.region == FULL_FRAME:
            version = self.motion_config.letterbox_version
            sampling = replace(sampling, region=detect_content_region(path, thread_count, version))
        progress(0)

        streams = []
        meter = QualityMeter(sampling.region)
        with open_video(path, thread_count) as video:
            report_progress = _make_progress_reporter(video, sampling, progress)
            tracker = MotionTracker(video, sampling) if self.motion_config else None
            frames = meter.measure_frames(tracker.iter_frames() if tracker else video.iter_frames())
            if self.network:
                streams.append(
                    _extract_network_stream(
                        self.network, video, frames, sampling, tracker, report_progress
                    )
                )
            else:
                for _ in frames:
                    report_progress()
        if tracker and self.motion_config and self.motion_config.is_stream:
            streams.append(tracker.get_features())
        quality = meter.compute_quality(path)
        return RecordingFeatures(np.hstack(streams), sampling.time_base, video.end_time, quality)


def _make_progress_reporter(
    video: VideoFile, sampling: ClipSampling, progress: Callable[[int], object]
) -> Callable[[], None]:
    """Return a function that passes the number of newly decoded snippets to ``progress``."""
    reported_count = 0

    def report_progress() -> None:
        nonlocal reported_count
        decoded_count = sampling.count_snippets(video.end_time)
        if decoded_count > reported_count:
            progress(decoded_count - reported_count)
            reported_count = decoded_count

    return report_progress


def _extract_network_stream(
    network: FeatureNetwork,
    video: VideoFile,
    frames: TimedFrames,
    sampling: ClipSampling,
    tracker: MotionTracker | None,
    report_progress: Callable[[], None],
) -> NDArray[np.float16]:
    """Return the network's (T, D) features on the grid of ``sampling``, and drive the tracker."""
    transform = FrameTransform(network.sampling.size, sampling.region, antialias=bool(tracker))
    clips = (
        (clip, tracker.saliency if tracker else None)  # The saliency at the clip's last frame.
        for clip in network.sampling.iter_clips(video, timed_frames=frames, transform=transform)
    )
    thread_count = torch.get_num_threads()
    if tracker and network.sampling.frame_count == 1:
        # Motion tracking costs as much as a single-frame network, so it gets one of the cores.
        thread_count = max(1, thread_count - 1)
    with _limit_torch_threads(thread_count):
        features = _encode_clips(network, clips, report_progress)
    if not np.isfinite(features).all():
        is_fp32 = network.precision == 'fp32'
        hint = '' if is_fp32 else ' Try `precision=fp32`.'
        raise InputError(
            f'The features of {network.name} are not finite in float16.{hint}',
            code='non_finite_features',
            location=video.path,
            option=None if is_fp32 else 'precision',
        )
    if tracker:
        return _resample_features(features, network.sampling, sampling, video.end_time)
    return features


@contextmanager
def _limit_torch_threads(thread_count: int) -> Iterator[None]:
    previous_count = torch.get_num_threads()
    torch.set_num_threads(thread_count)
    try:
        yield
    finally:
        torch.set_num_threads(previous_count)


def _encode_clips(
    network: FeatureNetwork, clips: ClipsWithSaliency, report_progress: Callable[[], None]
) -> NDArray[np.float16]:
    """Return the (T, D) features of all clips. A thread prefetches the next batch."""
    batches = iter_batches(clips, network.batch_size)
    batch_features = []
    frame_cache: FrameCache = {}
    with ThreadPoolExecutor(1) as executor:
        next_batch = executor.submit(next, batches, None)
        while (batch := next_batch.result()) is not None:
            next_batch = executor.submit(next, batches, None)
            batch_clips, saliency_maps = zip(*batch, strict=True)
            saliency = None if saliency_maps[0] is None else np.array(saliency_maps)
            batch_features.append(network(batch_clips, frame_cache, saliency))
            report_progress()
    return np.concatenate(batch_features)


def _resample_features(
    features: NDArray[np.float16], source: ClipSampling, target: ClipSampling, duration: float
) -> NDArray[np.float16]:
    """Interpolate linearly from the snippet centers of ``source`` to those of ``target``."""
    source_times = source.time_base.to_seconds(np.arange(len(features)) + 0.5)
    target_times = target.time_base.to_seconds(np.arange(target.count_snippets(duration)) + 0.5)
    return np.column_stack(
        [np.interp(target_times, source_times, column).astype(np.float16) for column in features.T]
    )

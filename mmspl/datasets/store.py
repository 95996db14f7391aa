"""The base class of the sources from which datasets read snippets."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from torch import Tensor

from mmspl.errors import ValidationReport
from mmspl.fileio.features import FeatureVideo
from mmspl.fileio.fingerprints import compute_file_fingerprint
from mmspl.structures import InputSpec
from mmspl.video.clips import Clips

from .content_ids import hash_text
from .signatures import NO_SIGNATURE, Signature
from .video_record import VideoRecord

# `FeatureVideo` and `Clips` are read lazily.
Inputs = np.ndarray | Tensor | FeatureVideo | Clips


class Store:
    """The inputs of a set of videos. This base class assumes one file per video.

    A subclass implements ``measure_video`` and ``read_snippets``.

    Args:
        files: The path of each video, by name.

    Attributes:
        names: The names of all videos, whether or not the dataset uses them.
        spec: The specification of the inputs, complete once the videos are measured.
        missing_video_message: The end of the sentence "The video NAME ..." for an unknown name.
    """

    missing_video_message = 'has no features'
    spec = InputSpec()

    def __init__(self, files: Mapping[str, Path]) -> None:
        self.files = files
        self.names = list(files)

    def measure_videos(
        self,
        names: Sequence[str],
        durations: Mapping[str, float],
        last_event_times: Mapping[str, float],
        report: ValidationReport,
    ) -> list[VideoRecord]:
        """Determine the length and time base of videos.

        Args:
            names: The videos that the dataset uses.
            durations: Seconds by video name, where the annotations or the config state them.
            last_event_times: The end of each video's last annotation in seconds, from which a
                store may infer the layout of its files.
            report: Receives an error for each unreadable video.

        Returns:
            A record without annotations for each readable video.
        """
        videos = report.map_names(names, lambda name: self.measure_video(name, durations.get(name)))
        return list(videos.values())

    def measure_video(self, name: str, duration: float | None) -> VideoRecord:
        """Return the record of one video, without annotations.

        Args:
            name: The video's name.
            duration: Its duration in seconds, if the annotations or the config state it.
        """
        raise NotImplementedError

    def read_snippets(self, name: str, start: int, stop: int) -> Inputs:
        """Return a window of a measured video.

        Args:
            name: The video's name.
            start: The window's first snippet.
            stop: The snippet after the window's last.
        """
        raise NotImplementedError

    def read_video(self, name: str, length: int) -> Inputs:
        """Return all snippets of a measured video, or an object that reads them lazily.

        Args:
            name: The video's name.
            length: Its number of snippets.
        """
        return self.read_snippets(name, 0, length)

    def set_column_order(self, columns: Sequence[str]) -> None:
        """Read named features in the order of ``columns`` from now on."""

    def compute_fingerprint(self, name: str) -> str:
        """Return a fast hash of a video's input that does not depend on its path."""
        return compute_file_fingerprint(self.files[name])

    def compute_content_ids(self, name: str) -> list[str]:
        """Return the IDs by which a measured video is recognized under any name."""
        return [hash_text(self.compute_fingerprint(name))]

    def compute_signature(self, name: str) -> Signature:
        """Return the signature by which an altered copy of a measured video is recognized."""
        return NO_SIGNATURE

    def validate_values(
        self, videos: Sequence[VideoRecord], report: ValidationReport, only_if_small: bool
    ) -> None:
        """Read the inputs and report invalid values. The base class reads nothing.

        Args:
            videos: Measured videos.
            report: Receives the errors.
            only_if_small: Skip the scan unless it takes negligible time.
        """

    def format_scaled_stride(self, video: VideoRecord, factor: float) -> str:
        """Return a phrase with the settings that would scale a video's stride.

        Args:
            video: A measured video.
            factor: The ratio of the suggested stride to the current one.
        """
        return f'a stride of {video.time_base.stride * factor:.4g} s'

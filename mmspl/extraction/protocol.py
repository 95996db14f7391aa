"""The interface between the extraction loop and an extractor of videos or pose tracks."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

from mmspl.structures.recording_features import RecordingFeatures


class FeatureExtractor(Protocol):
    """Computes snippet features. Its methods raise ``InputError`` for an invalid recording."""

    @property
    def identity(self) -> Mapping[str, Any]:
        """JSON data that determines the features; it is stored in sidecars and checkpoints."""

    @property
    def stream_widths(self) -> Sequence[int]:
        """The feature width of each stream; empty if all features form one stream."""

    def describe_timing(self, name: str, path: Path) -> Mapping[str, Any]:
        """Return JSON data on the timing of a recording that its file does not determine.

        The keys are among ``fps`` and ``timing``. Stored features with other values are outdated.

        Args:
            name: The recording's name.
            path: Its file.
        """

    def count_snippets(self, name: str, path: Path) -> int:
        """Return the expected number of snippets, at least 1, without computing features.

        Args:
            name: The recording's name.
            path: Its file.
        """

    def can_reuse(self, path: Path, stored_identity: Mapping[str, Any]) -> bool:
        """Return whether a compatible but unequal extractor gave this one's features.

        Args:
            path: The recording's file.
            stored_identity: The other extractor's identity.
        """

    def can_overwrite(self, stored_identity: Mapping[str, Any]) -> bool:
        """Return whether ``overwrite`` may replace features that have this extractor identity."""

    def extract_recording(
        self, name: str, path: Path, progress: Callable[[int], object]
    ) -> RecordingFeatures:
        """Return a recording's features.

        Args:
            name: The recording's name.
            path: Its file.
            progress: May be called with the number of snippets read since the previous call.
        """

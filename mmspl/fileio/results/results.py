"""The in-memory form of a results file."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mmspl.fileio.results.recording_info import RecordingInfo
from mmspl.structures import Segments

# The values of ``Results.sources``, from the most to the least annotated.
SOURCES = ('segment', 'point', 'point_only', 'model')
# A complete ranked list has scores below this, so a table without any was cut at a threshold.
_MIN_TRUNCATION_SCORE = 0.02


@dataclass(kw_only=True)
class Results(Segments):
    """Detections with metadata about the model that produced them.

    Attributes:
        meta: JSON-serializable values. If it has ``classes``, then ``labels`` lists every class of
            the model, detected or not. ``default_min_score`` is the model's score threshold.
        video_paths: The video files by name, where known. ELAN and BORIS files link to them.
        recordings: What is known about each recording, by name. Entries are optional.
        sources: (N,) the origin of each row, one of ``SOURCES``; None unless annotations were
            merged into the detections.
    """

    meta: dict[str, Any] = field(default_factory=dict)
    video_paths: dict[str, Path] = field(default_factory=dict)
    recordings: dict[str, RecordingInfo] = field(default_factory=dict)
    sources: NDArray[np.str_] | None = None

    def get_recording(self, video: str) -> RecordingInfo:
        """Return a recording's entry, or the defaults of a fully observed recording."""
        return self.recordings.get(video) or RecordingInfo()

    @property
    def is_truncated(self) -> bool:
        """Whether detections below a score threshold may have been dropped, which lowers AP.

        A file that records its ``min_score`` is conclusive. Any other is truncated if no score is
        below the threshold. Equal scores are not a ranking, so such a table is not truncated.
        """
        if self.meta.get('min_score') is not None:
            return self.meta['min_score'] > 0
        if self.scores is None or not len(self):
            return False
        if threshold := self.meta.get('default_min_score'):
            return bool(self.scores.min() >= threshold)
        is_ranked = 'classes' not in self.meta and np.ptp(self.scores) > 0
        return bool(is_ranked and self.scores.min() >= _MIN_TRUNCATION_SCORE)

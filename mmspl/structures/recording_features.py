"""What an extractor computes for one recording."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .recording_quality import RecordingQuality
from .time_base import TimeBase


class RecordingFeatures(NamedTuple):
    """The features of one recording.

    Attributes:
        features: (T, D) features.
        time_base: Their time base.
        duration: The recording's duration in seconds.
        quality: Its unobserved time.
    """

    features: NDArray[np.float16]
    time_base: TimeBase
    duration: float
    quality: RecordingQuality = RecordingQuality()

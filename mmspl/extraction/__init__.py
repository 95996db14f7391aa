"""Feature extraction from videos and pose tracks: one protocol, one loop and the feature cache.

Importing this package does not import torch; ``video_factory`` and the ``input_*`` modules do.
"""

from mmspl.extraction.loop import (
    ExtractionPlan,
    ExtractionProgress,
    ExtractionResult,
    ProgressCallback,
    extract_features,
)
from mmspl.extraction.protocol import FeatureExtractor
from mmspl.extraction.track_extraction import TrackFileExtractor, TrackFileInfo, TrackProbe

__all__ = [
    'ExtractionPlan',
    'ExtractionProgress',
    'ExtractionResult',
    'FeatureExtractor',
    'ProgressCallback',
    'TrackFileExtractor',
    'TrackFileInfo',
    'TrackProbe',
    'extract_features',
]

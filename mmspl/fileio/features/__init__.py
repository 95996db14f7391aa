"""Feature files: discovery, reading without code execution, and writing with a sidecar."""

from .openers import FEATURE_SUFFIXES
from .reader import FeatureReader, FeatureVideo
from .sidecar import read_sidecar, write_features
from .sources import FeatureSource, find_features

__all__ = [
    'FEATURE_SUFFIXES',
    'FeatureReader',
    'FeatureSource',
    'FeatureVideo',
    'find_features',
    'read_sidecar',
    'write_features',
]

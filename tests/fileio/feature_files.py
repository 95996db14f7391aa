"""A helper that reads feature files in tests."""

from mmspl.fileio.features import FeatureReader, FeatureSource
from mmspl.structures import InputSpec, TimeBase


def read_features(source, key=None):
    """Return all (T, D) features of a file or a ``FeatureSource``."""
    if not isinstance(source, FeatureSource):
        source = FeatureSource.from_files([source], key)
    video = FeatureReader(InputSpec()).open_features(source, '', TimeBase(1))
    return video.read_snippets(0, len(video))

"""Point-supervised datasets, their transforms and their validation."""

import mmspl.upstream  # noqa: F401  # isort: skip

from .clip_dataset import ClipPointDataset
from .point_dataset import PointDataset
from .sample_info import SampleInfo
from .splits import TOP_LEVEL_OPTIONS, build_validated_dataset, get_dataset_config
from .transforms import LoadSnippetFeatures, PackPointInputs

__all__ = [
    'TOP_LEVEL_OPTIONS',
    'ClipPointDataset',
    'LoadSnippetFeatures',
    'PackPointInputs',
    'PointDataset',
    'SampleInfo',
    'build_validated_dataset',
    'get_dataset_config',
]

"""Creation of a config for custom point annotations, from features, videos or pose tracks."""

from .create import (
    InitListener,
    create_config,
    init_config,
    init_config_from_tracks,
    init_config_from_videos,
)
from .options import InitOptions
from .sources import FeatureInputs, InputSource, TrackInputs, VideoInputs

__all__ = [
    'FeatureInputs',
    'InitListener',
    'InitOptions',
    'InputSource',
    'TrackInputs',
    'VideoInputs',
    'create_config',
    'init_config',
    'init_config_from_tracks',
    'init_config_from_videos',
]

"""The serialized identity of a video extractor, as stored in sidecars and checkpoints.

The keys that ``to_dict`` writes are a file format: they do not follow the field names.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from mmspl.errors import InputError
from mmspl.structures.json_values import reject_unknown_keys, to_json_value
from mmspl.video import letterbox, motion
from mmspl.video.frame_transform import FULL_FRAME
from mmspl.video.sampling import ClipSampling

_MOTION_KEYS = ('stride', 'region', 'is_stream', 'version')
_NETWORK_KEYS = ('encoder', 'sampling', 'weights', 'digest')
_ENCODER_KEYS = ('backbone', 'mean', 'std', 'bgr')


@dataclass(frozen=True)
class MotionConfig:
    """Settings of the motion tracker, which also define the extractor's snippet grid.

    Args:
        stride: Seconds between snippets. A network may sample its clips at a longer stride.
        region: Left, top, right and bottom of the region of interest, as fractions of the frame.
            The full frame means the region inside the letterbox, which is detected per video.
        is_stream: Whether motion features are output. If not, motion only provides the spatial
            pooling weights of an image network.
        version: Version of the motion features.
        letterbox_version: Version of the letterbox detection. Models accept features of either.
    """

    stride: float
    region: tuple[float, ...] = FULL_FRAME
    is_stream: bool = True
    version: int = motion.VERSION
    letterbox_version: int = letterbox.VERSION

    def __post_init__(self) -> None:
        if self.version != motion.VERSION:
            raise InputError(
                f'Motion features of version {self.version} require a newer mmspl.',
                code='unsupported_version',
            )
        if self.letterbox_version not in (1, letterbox.VERSION):
            raise InputError(
                f'Letterbox detection of version {self.letterbox_version} requires a newer mmspl.',
                code='unsupported_version',
            )
        ClipSampling(self.stride, region=self.region)  # Validates both fields.

    @property
    def sampling(self) -> ClipSampling:
        """The snippet grid and region of the motion features."""
        return ClipSampling(self.stride, region=self.region)

    def to_dict(self) -> dict[str, Any]:
        """Return the stored form."""
        return {
            'stride': self.stride,
            'region': list(self.region),
            'is_stream': self.is_stream,
            'version': self.version,
        }

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> 'MotionConfig':
        """Parse the stored form. Unknown keys raise ``ValueError``."""
        reject_unknown_keys(values, _MOTION_KEYS)
        return cls(
            stride=values['stride'],
            region=tuple(values['region']),
            is_stream=values['is_stream'],
            version=values['version'],
        )


@dataclass(frozen=True)
class NetworkIdentity:
    """Everything that determines a frozen network's features.

    Args:
        encoder_config: Keyword arguments of ``ClipEncoder``.
        sampling: Sampling of the network's clips.
        weights: Path or URL of the weights, or None for seeded random weights.
        weights_digest: SHA-256 of the loaded weights.
    """

    encoder_config: Mapping[str, Any]
    sampling: ClipSampling
    weights: str | None
    weights_digest: str

    def to_dict(self) -> dict[str, Any]:
        """Return the stored form."""
        return {
            'encoder': to_json_value(self.encoder_config),
            'sampling': self.sampling.to_dict(),
            'weights': self.weights,
            'digest': self.weights_digest,
        }

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> 'NetworkIdentity':
        """Parse the stored form. Unknown keys raise ``ValueError``."""
        reject_unknown_keys(values, _NETWORK_KEYS)
        reject_unknown_keys(values['encoder'], _ENCODER_KEYS)
        if not isinstance(values['weights'], str | None):
            raise TypeError(f'weights must be a path or a URL, not {values["weights"]!r}')
        return cls(
            encoder_config={**values['encoder'], 'backbone': dict(values['encoder']['backbone'])},
            sampling=ClipSampling.from_dict(values['sampling']),
            weights=values['weights'],
            weights_digest=values['digest'],
        )


@dataclass(frozen=True)
class VideoExtractorIdentity:
    """Everything that is needed to rebuild a video extractor.

    Args:
        network: The network stream, if there is one.
        motion_config: The motion tracker, if there is one.
    """

    network: NetworkIdentity | None
    motion_config: MotionConfig | None

    def to_dict(self) -> dict[str, Any]:
        """Return the stored form, which contains only JSON types."""
        values = self.network.to_dict() if self.network else {}
        if self.motion_config:
            values['tracking'] = self.motion_config.to_dict()
            if self.motion_config.letterbox_version > 1:
                values['letterbox'] = self.motion_config.letterbox_version
        return values

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> 'VideoExtractorIdentity':
        """Parse the stored form.

        Raises:
            InputError: A key is unknown or missing, or a value is invalid.
        """
        try:
            network_values = dict(values)
            motion_config = None
            if 'tracking' in network_values:
                motion_config = replace(
                    MotionConfig.from_dict(network_values.pop('tracking')),
                    letterbox_version=network_values.pop('letterbox', 1),
                )
            if motion_config and motion_config.is_stream and not network_values:
                return cls(None, motion_config)
            return cls(NetworkIdentity.from_dict(network_values), motion_config)
        except InputError:
            raise
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise InputError(
                f'The stored extractor identity is invalid: {error}',
                code='invalid_extractor_identity',
            ) from error

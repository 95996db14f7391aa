"""The specification of a model's input, and the comparison of two specifications."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from mmspl.errors import InputError
from mmspl.formatting import format_names

from .json_values import (
    CHECKPOINT_AND_CURRENT,
    Origins,
    find_name_differences,
    iter_differences,
    to_json_value,
)
from .time_base import TimeBase

# Relative tolerance of times and rates: 29.97 fps matches 30 fps, and 0.533 s matches 16 / 30.
TIME_TOLERANCE = 2e-3
# A model whose stride is a frame count accepts strides within this ratio, such as 24 for 30 fps.
_MAX_FRAME_RATE_RATIO = 1.3

# The checkpoint key of each field. The keys must keep their spelling.
_STORED_KEYS = {
    'width': 'width',
    'stream_widths': 'stream_widths',
    'columns': 'columns',
    'time_base': 'time_base',
    'strides': 'strides',
    'key': 'key',
    'streams': 'streams',
    'layout': 'layout',
    'pool': 'pool',
    'extractor': 'extractor',
    'clips': 'clips',
}
# The other keys of a checkpoint's `meta['data']`.
_DATASET_KEYS = ('classes', 'label_set', 'protocol', 'points_digest', 'features_digest')
DATA_DESCRIPTION_KEYS = frozenset((*_STORED_KEYS.values(), *_DATASET_KEYS))


@dataclass(frozen=True, kw_only=True)
class InputSpec:
    """The inputs of a dataset, a checkpoint or one video. An empty field is unknown.

    Attributes:
        width: The feature dimension, summed over the streams.
        stream_widths: The feature dimension of each stream.
        columns: The name of each feature, if the files are tables with a header.
        time_base: ``stride``, ``window`` and ``offset`` of the stored snippets: in seconds, or in
            frames if it also has ``fps`` (a number, or one for each video).
        strides: The minimum, median and maximum stride of the videos in seconds, after pooling.
        key: The array to read from files that contain several.
        streams: The names of streams that are stored in separate files.
        layout: ``'TD'`` if time is the first axis of the stored arrays, ``'DT'`` if the second.
        pool: The number of stored snippets that are averaged into one.
        extractor: The identity of the extractor, for features that mmspl extracted.
        clips: The clip sampling settings, for a model that contains a backbone.
    """

    width: int = 0
    stream_widths: Sequence[int] = ()
    columns: Sequence[str] = ()
    time_base: Mapping[str, Any] | None = None
    strides: Sequence[float] = ()
    key: str | Sequence[str] | None = None
    streams: Sequence[str] | None = None
    layout: str | None = None
    pool: int = 0
    extractor: Mapping[str, Any] | None = None
    clips: Mapping[str, Any] | None = None

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> 'InputSpec':
        """Deserialize a specification.

        Args:
            values: The result of ``to_dict``, or a checkpoint's ``meta['data']``.

        Returns:
            The specification. A field whose key is missing is unknown.

        Raises:
            InputError: If ``values`` has a key that this version does not write.
        """
        if unknown_keys := sorted(values.keys() - DATA_DESCRIPTION_KEYS):
            raise InputError(
                f'The stored input specification has unknown keys: {format_names(unknown_keys)}.',
                code='unknown_key',
            )
        fields = {name: values[key] for name, key in _STORED_KEYS.items() if values.get(key)}
        return cls(**to_json_value(fields))

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON values that a checkpoint stores."""
        return to_json_value({key: getattr(self, name) for name, key in _STORED_KEYS.items()})

    def find_differences(
        self,
        other: 'InputSpec',
        allow_other_fps: bool = False,
        origins: Origins = CHECKPOINT_AND_CURRENT,
    ) -> list[str]:
        """Compare the fields that are known in both specifications.

        Args:
            other: The input to which a model trained on this one would be applied.
            allow_other_fps: Accept the same frame counts at a different frame rate.
            origins: Where each specification comes from.

        Returns:
            A description of each difference that makes the model's predictions unreliable.
        """
        differences = []
        if self.columns and other.columns:  # Columns are read by name, so their order is free.
            differences += find_name_differences(
                'columns',
                map(str.casefold, self.columns),
                map(str.casefold, other.columns),
                origins,
            )
        if self.width and other.width:
            differences += iter_differences(self.width, other.width, 'the feature width', origins)
        for name in ('streams', 'pool', 'clips'):
            value, other_value = getattr(self, name), getattr(other, name)
            if value and other_value:
                differences += iter_differences(
                    to_json_value(value), to_json_value(other_value), name, origins
                )
        if self.extractor and other.extractor:
            changed_settings = find_extractor_differences(self.extractor, other.extractor, origins)
            if changed_settings:
                differences.append(
                    f"the extractor's weights or settings differ: {changed_settings[0]}"
                )
        time_differences = self._find_time_base_differences(other, allow_other_fps, origins)
        return differences + (time_differences or self._find_stride_differences(other, origins))

    def _find_time_base_differences(
        self, other: 'InputSpec', allow_other_fps: bool, origins: Origins
    ) -> list[str]:
        """Compare the configured stride, window and offset, in frames or in seconds."""
        if not (self.time_base and other.time_base):
            return []
        frame_rates = self.time_base.get('fps'), other.time_base.get('fps')
        has_per_video_fps = any(isinstance(fps, Mapping | str) for fps in frame_rates)
        if has_per_video_fps and not all(frame_rates):
            return []
        in_frames = all(frame_rates) and (has_per_video_fps or allow_other_fps)
        unit = 'frames' if in_frames else 's'
        values = _convert_time_base(self.time_base, in_frames)
        other_values = _convert_time_base(other.time_base, in_frames)

        names = ['stride', 'window', 'offset']
        if not (self.time_base.get('window') or other.time_base.get('window')):
            names.remove('window')  # Both windows equal their stride.
        differences = []
        for name in names:
            value, other_value = values[name], other_values[name]
            is_close = math.isclose(value, other_value, rel_tol=TIME_TOLERANCE, abs_tol=1e-6)
            if name in other.time_base and not is_close:
                differences.append(
                    f'the {name} is {value:.4g} {unit} {origins[0]}, '
                    f'but {other_value:.4g} {origins[1]}'
                )
        return differences

    def _find_stride_differences(self, other: 'InputSpec', origins: Origins) -> list[str]:
        """Compare the other's median stride in seconds with the range of these strides."""
        if not (self.strides and other.strides):
            return []
        min_stride, median_stride, max_stride = self.strides
        other_stride = other.strides[1]
        is_in_frames = bool(self.time_base and self.time_base.get('fps'))
        max_ratio = _MAX_FRAME_RATE_RATIO if is_in_frames else 1 + TIME_TOLERANCE
        if min_stride / max_ratio <= other_stride <= max_stride * max_ratio:
            return []
        return [
            f'the median stride is {median_stride:.4g} s {origins[0]}, '
            f'but {other_stride:.4g} s {origins[1]}'
        ]


def find_extractor_differences(
    first: Mapping[str, Any], second: Mapping[str, Any], origins: Origins = CHECKPOINT_AND_CURRENT
) -> list[str]:
    """Return the differences of two extractors, in the keys that define what a feature means.

    Args:
        first: An extractor's identity.
        second: The identity to compare it with.
        origins: Where each identity comes from.
    """
    ignored = dict.fromkeys(('weights', 'fps', 'training_files', 'letterbox'))
    first, second = {**first, **ignored}, {**second, **ignored}
    return [] if first == second else list(iter_differences(first, second, '', origins))


def _convert_time_base(settings: Mapping[str, Any], in_frames: bool) -> dict[str, float]:
    """Return the stride, window and offset of ``InputSpec.time_base``, in frames or seconds."""
    fps = 1 if in_frames else settings.get('fps') or 1
    return TimeBase.from_frames(**{**settings, 'fps': fps}).to_dict()

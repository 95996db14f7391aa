"""The feature reader that training and inference both use."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from mmspl.errors import InputError
from mmspl.fileio.per_video import PerVideoLookup
from mmspl.structures import InputSpec, TimeBase
from mmspl.structures.recording_quality import RecordingQuality

from .arrays import (
    LAYOUTS,
    Shape,
    compute_column_order,
    pool_snippets,
    read_stream_headers,
    read_streams,
    to_finite_floats,
)
from .sidecar import read_sidecar
from .sources import FeatureSource

if TYPE_CHECKING:
    from torch import Tensor

MAX_VALUES_PER_READ = 2**24
MAX_STREAM_LENGTH_DIFFERENCE = 2  # In snippets. Optical flow has one frame fewer than RGB.
_RANDOM_ACCESS_SUFFIXES = ('.npy', '.h5', '.hdf5')
_IN_MEMORY_LOCATION = '<array>'


@dataclass
class FeatureVideo:
    """One video's features, loaded lazily. Slicing it returns a (T, D) tensor.

    Args:
        source: The feature files, or an in-memory array in the stored layout.
        shapes: The stored shape of each stream.
        stored_time_base: The time base before pooling.
        sidecar: The sidecar's entries; empty if there is none.
        layout: ``'TD'`` or ``'DT'``.
        pool: The number of stored snippets that are averaged into one.
        stored_columns: The column names in the file's order; empty if it has none.
        columns: The column names in the order to return them.
    """

    source: FeatureSource | np.ndarray
    shapes: Sequence[Shape]
    stored_time_base: TimeBase
    sidecar: Mapping[str, Any]
    layout: str
    pool: int
    stored_columns: Sequence[str]
    columns: Sequence[str]

    @cached_property
    def time_base(self) -> TimeBase:
        """The time base after pooling."""
        if self.pool == 1:
            return self.stored_time_base
        return self.stored_time_base.pool_snippets(self.pool)

    @property
    def end_time(self) -> float:
        """The end of the last stored snippet's window, in seconds."""
        return self.stored_time_base.compute_duration(self._stored_length)

    @property
    def quality(self) -> RecordingQuality:
        """The unobserved time that the sidecar records."""
        return RecordingQuality.from_dict(self.sidecar)

    @property
    def spec(self) -> InputSpec:
        """The description of this video as a model input."""
        width = sum(self._stream_widths)
        sidecar_widths = tuple(self.sidecar.get('stream_widths', ()))
        return InputSpec(
            width=width,
            stream_widths=sidecar_widths if sum(sidecar_widths) == width else self._stream_widths,
            columns=self.stored_columns if self.layout == 'TD' else (),
            strides=[self.time_base.stride] * 3,  # Minimum, median and maximum.
            extractor=self.sidecar.get('extractor'),
        )

    @property
    def max_snippets_per_read(self) -> int:
        """The chunk size that bounds memory; the full length if the format has no random access."""
        if (
            isinstance(self.source, np.ndarray)
            or self.source.path.suffix.lower() not in _RANDOM_ACCESS_SUFFIXES
        ):
            return len(self)
        return max(1, MAX_VALUES_PER_READ // (sum(self._stream_widths) * self.pool))

    def __len__(self) -> int:
        return math.ceil(self._stored_length / self.pool)

    def __getitem__(self, snippets: slice) -> 'Tensor':
        import torch

        start, stop, _ = snippets.indices(len(self))
        return torch.from_numpy(self.read_snippets(start, stop))

    def read_snippets(self, start: int, stop: int) -> np.ndarray:
        """Read a range of pooled snippets.

        Args:
            start: The first snippet, after pooling.
            stop: The end of the half-open range.

        Returns:
            (stop - start, D) features: float16 if stored so and not pooled, otherwise float32.
        """
        stored_start = start * self.pool
        stored_stop = min(stop * self.pool, self._stored_length)
        if isinstance(self.source, np.ndarray):
            matrix = self.source if self.layout == 'TD' else self.source.T
            values = to_finite_floats(matrix[stored_start:stored_stop], _IN_MEMORY_LOCATION)
        else:
            values = read_streams(self.source, self.layout, stored_start, stored_stop)
        if values.shape != (stored_stop - stored_start, sum(self._stream_widths)):
            raise InputError(
                'has changed since it was validated.',
                code='file_changed',
                location=str(self.source),
            )
        if self.layout == 'TD':
            column_order = compute_column_order(self.stored_columns, self.columns)
            if column_order:
                values = values.take(column_order, axis=1)
        return pool_snippets(values, self.pool)

    @cached_property
    def _stored_length(self) -> int:
        """The number of stored snippets that all streams have."""
        return self._validated_size[0]

    @cached_property
    def _stream_widths(self) -> tuple[int, ...]:
        return self._validated_size[1]

    @cached_property
    def _validated_size(self) -> tuple[int, tuple[int, ...]]:
        row_counts, column_counts = zip(*self.shapes, strict=True)
        if self.layout == 'TD':
            lengths, widths = row_counts, column_counts
        else:
            lengths, widths = column_counts, row_counts
        if max(lengths) - min(lengths) > MAX_STREAM_LENGTH_DIFFERENCE:
            raise InputError(
                f'the streams have {" and ".join(map(str, lengths))} snippets. Extract them with '
                'the same stride.',
                code='stream_length_mismatch',
                location=str(self.source),
            )
        return min(lengths), widths


class FeatureReader:
    """Opens the features of videos.

    Args:
        spec: The expected input: its layout, width, pooling, column order and default time base.
    """

    def __init__(self, spec: InputSpec) -> None:
        if spec.layout and spec.layout not in LAYOUTS:
            raise InputError(
                f"`layout` must be 'TD' (time first) or 'DT', not {spec.layout!r}.",
                code='invalid_value',
                option='layout',
            )
        self.spec = spec
        # Stride, window and offset: in frames if there is an fps, and otherwise in seconds.
        self._grid_settings = dict(spec.time_base or {})
        self._fps = self._grid_settings.pop('fps', None)
        try:
            self._unscaled_time_base = TimeBase(**self._grid_settings) if spec.time_base else None
        except InputError:
            raise
        except (TypeError, ValueError):
            raise InputError(
                '`time_base` takes the numbers stride, window, offset and fps, not '
                f'{spec.time_base}.',
                code='invalid_value',
                option='time_base',
            ) from None

    @cached_property
    def frame_rates(self) -> PerVideoLookup:
        """The frame rate of each video, from ``spec.time_base['fps']``."""
        return PerVideoLookup(self._fps, 'fps')

    def get_time_base(self, name: str) -> TimeBase:
        """Look up the time base that ``spec`` defines for a video.

        Args:
            name: The video's name.

        Returns:
            The time base of its stored snippets, in seconds.
        """
        if self._unscaled_time_base is None:
            raise InputError(
                'The features do not record their time base. Set the snippet stride with '
                '`snippet_seconds`, or with `snippet_frames` and `snippet_fps` (time_base= in a '
                'config).',
                code='missing_time_base',
                option='snippet_seconds',
            )
        if self._fps is None:
            return self._unscaled_time_base
        fps = self.frame_rates(name)
        if fps is None:
            raise InputError(
                "has no frame rate in `snippet_fps` (time_base's fps in a config).",
                code='missing_frame_rate',
                location=name,
                option='snippet_fps',
            )
        return TimeBase.from_frames(fps, **self._grid_settings)

    def open_features(
        self, source: FeatureSource | np.ndarray, name: str, time_base: TimeBase | None = None
    ) -> FeatureVideo:
        """Read the shapes and sidecar of one video's features.

        Args:
            source: The feature files, or an in-memory matrix.
            name: The video's name, which selects its frame rate.
            time_base: The time base of the stored snippets. The default is the sidecar's, and
                otherwise that of ``spec``.

        Returns:
            The features, whose values are not yet read.
        """
        if isinstance(source, FeatureSource):
            sidecar = read_sidecar(source.path) or {}
            shapes, stored_columns = read_stream_headers(source)
        elif source.ndim == 2 and source.size and source.dtype.kind in 'fiub':
            sidecar = {}
            shapes, stored_columns = [(source.shape[0], source.shape[1])], ()
        else:
            raise InputError(
                f'Features must be a numeric matrix, not {source.dtype} {source.shape}.',
                code='no_feature_matrix',
            )
        if time_base is None and sidecar:
            time_base = TimeBase.from_dict(sidecar['time_base'])
        elif time_base is None:
            time_base = self.get_time_base(name)
        return FeatureVideo(
            source=source,
            shapes=shapes,
            stored_time_base=time_base,
            sidecar=sidecar,
            layout=self._select_layout(shapes),
            pool=self.spec.pool or 1,
            stored_columns=stored_columns,
            columns=self.spec.columns,
        )

    def _select_layout(self, shapes: Sequence[Shape]) -> str:
        """Return the layout in which the streams have the expected width, preferring the spec's."""
        row_counts, column_counts = zip(*shapes, strict=True)
        width_by_layout = {'TD': sum(column_counts), 'DT': sum(row_counts)}
        default_layout = self.spec.layout or 'TD'
        for layout in (default_layout, *LAYOUTS):
            if width_by_layout[layout] == self.spec.width:
                return layout
        return default_layout

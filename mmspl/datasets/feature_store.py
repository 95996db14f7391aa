"""The store of precomputed feature files."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from typing_extensions import override

from mmspl.errors import InputError, ValidationReport
from mmspl.fileio.directories import Paths
from mmspl.fileio.features import FeatureReader, FeatureVideo, find_features
from mmspl.fileio.features.layout_inference import infer_layout
from mmspl.fileio.features.sources import DEFAULT_STREAMS
from mmspl.fileio.fingerprints import compute_file_fingerprint
from mmspl.structures import InputSpec

from .content_ids import hash_feature_values, hash_text
from .signatures import NO_SIGNATURE, Signature, compute_signature
from .store import Store
from .video_record import VideoRecord

# A dataset with at most this many values is read in about a second.
_MAX_SMALL_DATASET_VALUES = 2**28
_BYTES_PER_VALUE = 4


class FeatureStore(Store):
    """Feature files, with an in-memory cache that fills in order of first access.

    Args:
        paths: Feature files and directories.
        spec: How to read them. Measuring the videos completes it.
        cache_gb: The capacity of the cache in GiB.
        names: Only these videos exist, whatever other files ``paths`` contain.
    """

    def __init__(
        self, paths: Paths, spec: InputSpec, cache_gb: float, names: Collection[str] | None = None
    ) -> None:
        self.sources = find_features(paths, spec.key, spec.streams)
        if names is not None:
            self.sources = {name: self.sources[name] for name in names if name in self.sources}
        self.names = list(self.sources)
        self.spec = spec
        self._reader = FeatureReader(spec)
        self._features: dict[str, FeatureVideo] = {}
        self._cache: dict[str, np.ndarray] = {}
        self._free_cache_bytes = cache_gb * 2**30

    @override
    def measure_videos(
        self,
        names: Sequence[str],
        durations: Mapping[str, float],
        last_event_times: Mapping[str, float],
        report: ValidationReport,
    ) -> list[VideoRecord]:
        opened_features = report.map_names(names, self._open_features)
        if not opened_features:
            return []
        layout = self.spec.layout or infer_layout(opened_features, durations, last_event_times)

        def build_record(name: str) -> VideoRecord:
            features = replace(opened_features[name], layout=layout)
            duration = durations.get(name) or features.sidecar.get('duration')
            video = VideoRecord(
                name, len(features), features.time_base, features.end_time, duration
            )
            video.quality = features.quality
            self._features[name] = features
            return video

        videos = report.map_names(opened_features, build_record)
        if videos:
            video_specs = {name: features.spec for name, features in self._features.items()}
            self._infer_spec(list(video_specs.values()), layout)
            self._validate_video_specs(video_specs, report)
        return list(videos.values())

    @override
    def read_snippets(self, name: str, start: int, stop: int) -> np.ndarray:
        if name not in self._cache:
            features = self._features[name]
            if len(features) * self.spec.width * _BYTES_PER_VALUE > self._free_cache_bytes:
                return features.read_snippets(start, stop)
            self._cache[name] = features.read_snippets(0, len(features))
            self._free_cache_bytes -= self._cache[name].nbytes
        return self._cache[name][start:stop]

    @override
    def read_video(self, name: str, length: int) -> np.ndarray | FeatureVideo:
        features = self._features[name]
        if length > features.max_snippets_per_read:
            return features
        return self.read_snippets(name, 0, length)

    @override
    def set_column_order(self, columns: Sequence[str]) -> None:
        self.spec = replace(self.spec, columns=columns)
        for features in self._features.values():
            features.columns = columns
        self._free_cache_bytes += sum(values.nbytes for values in self._cache.values())
        self._cache.clear()

    @override
    def compute_fingerprint(self, name: str) -> str:
        streams = self.sources[name].streams
        return ' '.join(f'{key}:{compute_file_fingerprint(path)}' for path, key in streams)

    @override
    def compute_content_ids(self, name: str) -> list[str]:
        features = self._features[name]
        try:
            content_ids = [hash_feature_values(features)]
        except InputError:  # `validate_values` reports it.
            content_ids = super().compute_content_ids(name)
        # The recording's hash also identifies its features from another extractor or stride.
        source = features.sidecar.get('source')
        if isinstance(source, dict) and source.get('sha256'):
            content_ids.append(hash_text(str(source['sha256'])))
        return content_ids

    @override
    def compute_signature(self, name: str) -> Signature:
        try:
            return compute_signature(self._features[name])
        except InputError:  # `validate_values` reports it.
            return NO_SIGNATURE

    @override
    def validate_values(
        self, videos: Sequence[VideoRecord], report: ValidationReport, only_if_small: bool
    ) -> None:
        value_count = sum(video.length for video in videos) * self.spec.width * self.spec.pool
        if only_if_small and value_count > _MAX_SMALL_DATASET_VALUES:
            return
        for video in videos:
            features = self._features[video.name]
            chunk_size = features.max_snippets_per_read
            # The scan of a small dataset precedes its use, so it also fills the cache.
            read_cached = partial(self.read_snippets, video.name)
            read_chunk = read_cached if only_if_small else features.read_snippets
            with report.collect_errors():
                for start in range(0, video.length, chunk_size):
                    read_chunk(start, min(start + chunk_size, video.length))

    @override
    def format_scaled_stride(self, video: VideoRecord, factor: float) -> str:
        stride = self._features[video.name].stored_time_base.stride * factor
        text = f'a stride of {stride:.4g} s'
        if fps := self._reader.frame_rates(video.name):
            frame_count = stride * fps / factor
            text += (
                f' ({frame_count:.4g} frames at {fps / factor:.4g} fps, or '
                f'{frame_count * factor:.3g} frames at {fps:.4g} fps)'
            )
        return text

    def _open_features(self, name: str) -> FeatureVideo:
        """Open a video's features, rejecting a sidecar that contradicts the config."""
        features = self._reader.open_features(self.sources[name], name)
        if features.sidecar and self.spec.time_base:
            fps = self._reader.frame_rates(name)
            differences = InputSpec(time_base=features.sidecar['time_base']).find_differences(
                InputSpec(time_base={**self.spec.time_base, 'fps': fps}),
                origins=('in its sidecar', 'in the settings'),
            )
            if differences:
                raise InputError(
                    f'{differences[0]}. Omit the time base: the sidecar provides it.',
                    code='time_base_mismatch',
                    location=str(features.source),
                    option='time_base',
                )
        return features

    def _infer_spec(self, video_specs: Sequence[InputSpec], layout: str) -> None:
        """Set the fields of ``spec`` that come from the files to their most common values."""
        stream_widths = Counter(spec.stream_widths for spec in video_specs).most_common(1)[0][0]
        streams = self.spec.streams
        if not streams and any(map(self._has_stream_files, self._features)):
            streams = DEFAULT_STREAMS  # Inference finds the second stream's file by these names.
        self.spec = replace(
            self.spec,
            width=sum(stream_widths),
            stream_widths=stream_widths,
            time_base=self._resolve_time_base(),
            layout=layout,
            streams=streams or None,
            extractor=next((spec.extractor for spec in video_specs if spec.extractor), None),
        )
        column_counts = Counter(spec.columns for spec in video_specs if spec.columns)
        self.set_column_order(max(column_counts, key=column_counts.__getitem__, default=()))

    def _has_stream_files(self, name: str) -> bool:
        """Return whether a video's streams are stored in separate files."""
        return len({path for path, _ in self.sources[name].streams}) > 1

    def _resolve_time_base(self) -> dict[str, Any] | None:
        """Return the sidecars' time base if all videos have the same, else the configured one."""
        time_bases = {features.stored_time_base for features in self._features.values()}
        if len(time_bases) == 1 and any(features.sidecar for features in self._features.values()):
            return time_bases.pop().to_dict()
        if not self.spec.time_base:
            return None
        time_base = {'window': 0, 'offset': 0, **self.spec.time_base}
        if frame_rates := self._reader.frame_rates.values:
            time_base['fps'] = frame_rates  # A checkpoint must not depend on the file of rates.
        return time_base

    def _validate_video_specs(
        self, video_specs: Mapping[str, InputSpec], report: ValidationReport
    ) -> None:
        """Report each video whose input differs from the inferred ``spec``."""
        width = self.spec.width
        for name, spec in video_specs.items():
            is_transposed = spec.width != width and width in self._features[name].shapes[0]
            hint = ' It seems to be transposed.' if is_transposed else ''
            for difference in self.spec.find_differences(spec, origins=('in other files', 'here')):
                report.add_error(
                    f'{difference}.{hint}',
                    code='incompatible_input',
                    location=str(self.sources[name]),
                )

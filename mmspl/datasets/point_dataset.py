"""The point-supervised dataset."""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, cast

import numpy as np
from mmaction.registry import DATASETS, TRANSFORMS
from mmengine.dataset import Compose
from mmengine.logging import MMLogger
from torch.utils.data import Dataset

from mmspl.errors import Diagnostic, ValidationReport, validate_count
from mmspl.fileio.features.arrays import compute_column_order
from mmspl.structures import InputSpec, PointAnnotations

from .annotation_loader import LoadedVideos, load_videos, resolve_cooccurrence_groups
from .config import AnnotationConfig, convert_setting
from .content_ids import ContentIds, label_connected_groups
from .digests import compute_features_digest, compute_points_digest
from .feature_store import FeatureStore
from .paths import DataRoot, PathSpec, resolve_option_paths, resolve_paths
from .sample_info import SampleInfo
from .signatures import Signature, SignatureIndex
from .store import Store
from .usable_time import exclude_unannotated_tails
from .validation import validate_videos
from .video_record import VideoRecord
from .windows import Window, crop_annotations, split_into_windows

DEFAULT_PIPELINE = ({'type': 'LoadSnippetFeatures'}, {'type': 'PackPointInputs'})

_MAX_LOGGED_PATHS = 6


@DATASETS.register_module()
class PointDataset(Dataset):
    """Video features with point annotations or, for testing, with ground-truth segments.

    The constructor runs every check that does not read feature values. A training sample is a
    whole video, a reviewed interval, or a window of either. A test sample is a whole video.

    Args:
        features: A directory, a list of directories and files, one file with an array per video,
            or a ``Store``.
        time_base: ``dict(stride=, window=, offset=)`` of the stored snippets: in seconds, or in
            frames if it also has ``fps`` (a number, a dict by video name, or a file of them).
            Features from ``mmspl extract`` do not need it.
        key: The array to read from files that contain several. Several keys are read as streams.
        streams: The names of streams that are stored in separate files.
        layout: ``'TD'`` if time is the first axis of the arrays, ``'DT'`` if it is the second. By
            default it is inferred.
        pool: The number of stored snippets that are averaged into one.
        data_root: The base directory of relative paths.
        test_mode: Whether the dataset is used for evaluation.
        max_snippets: The maximum length of a training sample.
        cache_gb: GiB of features to keep in memory. The rest is read on demand.
        pipeline: The transforms from a ``SampleInfo`` to the model's input.
        protocol: The name of the evaluation protocol, which is saved with the results. A
            protocol fixes the data, so no tail, outlier or altered copy is excluded from it.
        missing_hint: A message to show first if files are missing. ``DATA_ROOT`` in it is replaced
            with ``data_root``.
        accept: The ``HEURISTIC_CHECKS`` whose errors are downgraded to warnings.
        strict: Raise errors and log the rest. If False, all stay in ``validation_report``.
        feature_videos: Only these videos exist; any other file in ``features`` is a leftover.
        **annotations: The fields of ``AnnotationConfig``, such as ``points``, ``segments`` and
            ``classes``.

    Attributes:
        videos: The record of each video.
        classes: The class names.
        annotated_names: The store's videos that have an annotation, whether used or not.
        windows: The window of each sample.
        lengths: (len(self),) the number of snippets of each sample.
        is_partially_annotated: Whether only some action instances have a point, on purpose.
        cooccurrence_groups: Groups of class indices that can co-occur; None if not configured.
        validation_report: The errors, warnings and notes of loading and validation.
    """

    def __init__(
        self,
        features: PathSpec | Store,
        time_base: Mapping[str, Any] | None = None,
        key: str | Sequence[str] | None = None,
        streams: Sequence[str] | None = None,
        layout: str | None = None,
        pool: int = 1,
        data_root: DataRoot = None,
        test_mode: bool = False,
        max_snippets: int = 4096,
        cache_gb: float = 2.0,
        pipeline: Sequence[Mapping[str, Any] | Callable] = DEFAULT_PIPELINE,
        protocol: str | None = None,
        missing_hint: str = '',
        accept: Sequence[str] = (),
        strict: bool = True,
        feature_videos: Sequence[str] | None = None,
        **annotations: Any,
    ) -> None:
        self.data_root = data_root
        self.test_mode = test_mode
        self.protocol = protocol
        self.annotation_config = AnnotationConfig.from_settings(
            data_root=data_root, test_mode=test_mode, **annotations
        )
        self.is_partially_annotated = self.annotation_config.some_clicks
        self.max_snippets = validate_count('max_snippets', max_snippets, minimum=4)
        self.cache_gb = convert_setting('cache_gb', cache_gb, float, 'a number')
        self.feature_videos = convert_setting(
            'feature_videos', feature_videos, list[str] | None, 'a list of video names'
        )
        self.feature_paths = () if isinstance(features, Store) else features
        self.pipeline = Compose(
            [TRANSFORMS.build(step) if isinstance(step, dict) else step for step in pipeline]
        )
        spec = InputSpec(
            time_base=convert_setting(
                'time_base', time_base, dict | None, 'a dict, such as dict(stride=0.5)'
            ),
            key=key,
            streams=[streams] if isinstance(streams, str) else streams,
            layout=layout,
            pool=validate_count('pool', pool),
        )

        self.validation_report = report = ValidationReport(accept)
        loaded = self._load_and_validate(features, spec)
        self.videos, self.classes = loaded.videos, loaded.classes
        self.annotated_names = loaded.annotations.find_annotated_videos()
        self.cooccurrence_groups = resolve_cooccurrence_groups(
            self.annotation_config.together, self.classes, report
        )
        if missing_hint and report.has_missing_input:
            hint = missing_hint.replace('DATA_ROOT', str(data_root))
            report.errors.insert(0, Diagnostic(hint, 'missing_file', option='data_root'))
        if strict:
            report.raise_errors()
            self.log_report()

        self._set_windows(
            [
                Window(video_index, start, stop)
                for video_index, video in enumerate(self.videos)
                for start, stop in ([(0, video.length)] if test_mode else self.split(video))
            ]
        )

    def __len__(self) -> int:
        return len(self.windows)

    def __getitem__(self, index: int) -> dict[str, Any]:
        return self.pipeline(self.get_data_info(index))

    @property
    def metainfo(self) -> dict[str, Any]:
        """The ``classes``, and the ``label_set`` and ``protocol`` that results are saved with."""
        config = self.annotation_config
        protocol = self.protocol
        if config.ignore_ambiguous and config.ambiguous:
            protocol = ', '.join(filter(None, [protocol, 'ambiguous segments ignored']))
        label_set = config.label_set
        if label_set and config.label_seed:
            label_set = f'{label_set} (seed {config.label_seed})'
        return {'classes': list(self.classes), 'label_set': label_set, 'protocol': protocol}

    @property
    def spec(self) -> InputSpec:
        """The specification of the inputs."""
        strides = np.percentile([video.time_base.stride for video in self.videos], [0, 50, 100])
        return replace(self.store.spec, strides=strides.tolist())

    @cached_property
    def content_ids(self) -> ContentIds:
        """The IDs by which each video is recognized under any name."""
        return {video.name: self.store.compute_content_ids(video.name) for video in self.videos}

    @cached_property
    def signatures(self) -> dict[str, Signature]:
        """The signatures by which altered copies are recognized; none under a ``protocol``."""
        videos = () if self.protocol else self.videos
        return {video.name: self.store.compute_signature(video.name) for video in videos}

    @cached_property
    def split_groups(self) -> list[int]:
        """A number for each video, which is equal for videos that no split may separate.

        These are copies of one recording, and the videos of one ``VideoRecord.group``.
        """
        signatures = {} if 'overlap' in self.validation_report.accept else self.signatures
        index = SignatureIndex(signatures)
        copies = {name: index.find_copies(value) for name, value in signatures.items()}
        return label_connected_groups(
            [
                [
                    *self.content_ids[video.name],
                    *(('name', name) for name in [video.name, *copies.get(video.name, ())]),
                    ('group', video.group) if video.group else ('name', video.name),
                ]
                for video in self.videos
            ]
        )

    def select_windows(self, windows: Sequence[Window]) -> 'PointDataset':
        """Return a training set with only these samples, which shares the store and its cache.

        Args:
            windows: Disjoint ranges within ``self.windows``, in ascending order.

        Returns:
            A dataset with the same video indices. Its videos have no annotation outside
            ``windows``.
        """
        ranges_by_video: list[list[tuple[int, int]]] = [[] for _ in self.videos]
        for video_index, start, stop in windows:
            ranges_by_video[video_index].append((start, stop))
        subset = copy.copy(self)
        subset.videos = list(map(crop_annotations, self.videos, ranges_by_video))
        subset._set_windows(windows)
        vars(subset).pop('_digests', None)
        return subset

    def open_store(self, paths: list[Path], spec: InputSpec) -> Store:
        """Open the source of the inputs. Override this to read something other than feature files.

        Args:
            paths: The existing paths that ``features`` names.
            spec: The configured part of the input specification.

        Returns:
            The store.
        """
        return FeatureStore(paths, spec, self.cache_gb, self.feature_videos)

    def split(self, video: VideoRecord) -> list[tuple[int, int]]:
        """Return the half-open snippet ranges of a video's training samples."""
        return split_into_windows(video, self.max_snippets)

    def get_data_info(self, index: int) -> SampleInfo:
        """Return the pipeline's input for a sample, without reading its features."""
        window = self.windows[index]
        video = self.videos[window.video_index]
        if window not in self._window_annotations:
            self._window_annotations[window] = video.point_annotations.slice(
                window.start, window.stop
            )
        info = SampleInfo(
            store=self.store,
            num_snippets=window.stop - window.start,
            test_mode=self.test_mode,
            video_name=video.name,
            video_index=window.video_index,
            sample_index=int(index) % len(self),
            time_base=video.time_base,
            duration=video.duration,
            first_snippet=window.start,
            split_start=window.start > 0,
            split_end=window.stop < video.length,
            # Transforms may modify the arrays in place.
            point_annotations=self._window_annotations[window].copy(),
        )
        if self.test_mode:
            return cast(SampleInfo, {**info, **self._get_ground_truth(video)})
        return info

    def validate_values(self, only_if_small: bool = False) -> None:
        """Read the inputs, and add unreadable and non-finite ones to ``validation_report``.

        Args:
            only_if_small: Skip the scan unless it takes negligible time.
        """
        if self.videos:
            self.store.validate_values(self.videos, self.validation_report, only_if_small)

    def log_report(self) -> None:
        """Log the paths that were read, and the notes and warnings of ``validation_report``."""
        config = self.annotation_config
        specs = filter(None, [config.points, config.segments, config.reviewed, self.feature_paths])
        paths = [
            str(path.resolve()) for spec in specs for path in resolve_paths(spec, self.data_root)
        ]
        if len(paths) > _MAX_LOGGED_PATHS:
            paths[_MAX_LOGGED_PATHS:] = ['...']
        logger = MMLogger.get_current_instance()
        logger.info(f'Read {", ".join(paths)}')
        for note in self.validation_report.notes:
            logger.info(note)
        for warning in self.validation_report.warnings:
            logger.warning(warning)

    def match_column_order(self, model_spec: InputSpec) -> None:
        """Read named columns in the order of ``model_spec``, if it has the same names."""
        if compute_column_order(self.store.spec.columns, model_spec.columns):
            self.store.set_column_order(model_spec.columns)

    def describe_data(self) -> dict[str, Any]:
        """Return a checkpoint's ``meta['data']``: what inference needs and resuming compares."""
        metainfo = self.metainfo
        # `InputSpec.from_dict` would reject other keys that a subclass adds to `metainfo`.
        description = {key: metainfo.get(key) for key in ('classes', 'label_set', 'protocol')}
        return description | self.spec.to_dict() | self._digests

    @cached_property
    def _digests(self) -> dict[str, str]:
        points_digest = compute_points_digest(
            self.videos, self.windows, self.is_partially_annotated, self.cooccurrence_groups
        )
        fingerprints = [self.store.compute_fingerprint(video.name) for video in self.videos]
        features_digest = compute_features_digest(self.videos, fingerprints)
        return {'points_digest': points_digest, 'features_digest': features_digest}

    def _set_windows(self, windows: Sequence[Window]) -> None:
        self.windows = list(windows)
        self.lengths = np.array([window.stop - window.start for window in windows], np.int64)
        self._window_annotations: dict[Window, PointAnnotations] = {}

    def _resolve_store(self, features: PathSpec | Store, spec: InputSpec) -> Store:
        time_base = resolve_option_paths(spec.time_base, self.data_root) or None
        if isinstance(features, Store):
            return features
        paths = resolve_paths(features, self.data_root)
        return self.open_store(paths, replace(spec, time_base=time_base))

    def _load_and_validate(self, features: PathSpec | Store, spec: InputSpec) -> LoadedVideos:
        """Set ``store``, and return the annotated videos."""
        config, report = self.annotation_config, self.validation_report
        store = None
        with report.collect_errors():
            store = self.store = self._resolve_store(features, spec)

        def load_undivided() -> tuple[LoadedVideos, Store]:
            separate_store = self._resolve_store(features, spec)
            undivided_config = replace(config, videos=None, exclude_videos=())
            return load_videos(separate_store, undivided_config, ValidationReport()), separate_store

        loaded = load_videos(store, config, report)
        if store is not None:
            validate_videos(loaded, store, config, report, load_undivided)
        if not (config.some_clicks or self.protocol or report.errors):
            exclude_unannotated_tails(loaded.videos, self.test_mode, report)
        if config.missing_tail:
            # Validation needs the full durations; evaluation covers only the time with features.
            for video in loaded.videos:
                video.known_duration = min(video.duration, video.covered_duration)
        return loaded

    def _get_ground_truth(self, video: VideoRecord) -> dict[str, Any]:
        """Return the keys that only test samples have."""
        ground_truth: dict[str, Any] = {
            'reviewed': video.reviewed,
            'ignored': video.ignored,
            'quality': video.quality,
            'is_training_video': video.is_training_video,
            'ignores_distribution': bool(self.protocol),
        }
        if self.annotation_config.segments:
            ground_truth['gt_segments'] = video.gt_segments
            ground_truth['gt_segment_labels'] = video.gt_segment_labels
        if self.annotation_config.points:
            ground_truth['is_partially_annotated'] = self.is_partially_annotated
            ground_truth['gt_point_times'] = video.point_times
            ground_truth['gt_point_labels'] = video.point_annotations.labels
        return ground_truth

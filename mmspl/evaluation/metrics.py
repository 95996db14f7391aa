"""The registered metrics, which gather predictions across ranks, score them and save both."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any

from mmaction.registry import METRICS
from mmengine.dist import all_gather_object, is_main_process
from mmengine.evaluator import BaseMetric
from mmengine.logging import print_log

from mmspl.fileio.results import write_metrics, write_results
from mmspl.scoring.collect import (
    RECORDING_KEYS,
    collect_detections,
    collect_points,
    collect_segments,
    collect_test_recordings,
)
from mmspl.scoring.comparison import Comparison, build_comparison
from mmspl.scoring.points import PointScores
from mmspl.scoring.scores import Scores
from mmspl.scoring.segmentation import DEFAULT_FRAME_RATE, SegmentationScores
from mmspl.scoring.segments import DEFAULT_THRESHOLDS, SegmentScores

# The fields of one data sample that scoring needs. A missing field is None.
SampleFields = dict[str, Any]

_SAMPLE_KEYS = (
    'video_name',
    'video_index',
    'duration',
    'pred_instances',
    'reviewed',
    'ignored',
    'is_partially_annotated',
    *RECORDING_KEYS,
)


class LocalizationMetric(BaseMetric):
    """The base class of the metrics that score the detections of whole videos.

    Args:
        min_score: The score threshold of every metric except AP. By default the model's.
        out_file: A results file to which to write the detections.
        report_file: A JSON file to which to write the metrics.
        extra_info: Additional metadata for both files, such as the seed.
        prefix: A prefix for the metric keys.
    """

    default_prefix = ''
    # A subclass names the data sample's keys of the ground-truth times and class indices, and the
    # function that concatenates them.
    gt_keys: tuple[str, str]
    collect_ground_truth: Callable[..., Any]

    def __init__(
        self,
        min_score: float | None = None,
        out_file: str | None = None,
        report_file: str | None = None,
        extra_info: dict[str, Any] | None = None,
        prefix: str | None = None,
    ) -> None:
        super().__init__(prefix=prefix)
        self.min_score = min_score
        self._has_configured_min_score = min_score is not None
        self.out_file = out_file
        self.report_file = report_file
        self.extra_info = dict(extra_info or {})

    def set_default_min_score(self, min_score: float) -> None:
        """Use the model's score threshold, unless the metric was constructed with one."""
        if not self._has_configured_min_score:
            self.min_score = min_score

    def process(self, data_batch: Any, data_samples: Sequence[SampleFields]) -> None:
        """Store the fields that scoring needs, which exclude the large snippet scores.

        Args:
            data_batch: Unused.
            data_samples: The predictions of one batch, as dicts.
        """
        for sample in data_samples:
            self.results.append({key: sample.get(key) for key in (*_SAMPLE_KEYS, *self.gt_keys)})

    def evaluate(self, size: int) -> dict[str, float]:
        """Gather the videos of all ranks, drop the sampler's duplicates, and score them.

        Every rank computes the metrics, so that an error is raised on all of them and none blocks.

        Args:
            size: The number of videos in the dataset.

        Returns:
            The metrics by key, with the prefix.
        """
        records = chain.from_iterable(all_gather_object(self.results))
        records_by_index = {record['video_index']: record for record in records}
        self.results.clear()
        if len(records_by_index) != size:
            raise RuntimeError(f'Got predictions for {len(records_by_index)} of {size} videos.')
        metrics = self.compute_metrics([records_by_index[key] for key in sorted(records_by_index)])
        prefix = f'{self.prefix}/' if self.prefix else ''
        return {prefix + key: value for key, value in metrics.items()}

    def compute_metrics(self, results: list[SampleFields]) -> dict[str, float]:
        """Save the detections, score them, log the table, and return the metrics by key."""
        dataset_meta = self.dataset_meta
        meta = {key: dataset_meta[key] for key in ('label_set', 'protocol') if key in dataset_meta}
        meta |= self.extra_info
        detections = collect_detections(
            [record['video_name'] for record in results],
            [record['pred_instances'] for record in results],
            dataset_meta['classes'],
            {record['video_name']: record['duration'] for record in results},
        )
        detections.recordings = collect_test_recordings(results)
        if self.out_file and is_main_process():
            thresholds = {'min_score': 0, 'default_min_score': self.min_score}
            write_results(self.out_file, detections, meta | thresholds)

        gt_times, gt_class_indices = (_get_arrays(results, key) for key in self.gt_keys)
        comparison = build_comparison(
            detections,
            self.collect_ground_truth(
                detections.videos, gt_times, gt_class_indices, detections.labels
            ),
        )
        scores = self.compute_scores(comparison)
        if is_main_process():
            print_log(scores.table(), 'current')
            if self.report_file:
                write_metrics(self.report_file, meta | scores.to_dict())
        return scores.summary()

    @abstractmethod
    def compute_scores(self, comparison: Comparison) -> Scores | SegmentationScores:
        """Return the scores of ``comparison``."""


@METRICS.register_module()
class SegmentMAPMetric(LocalizationMetric):
    """mAP against ground-truth segments, in percent, under keys such as ``mAP@0.1:0.7``.

    Args:
        thresholds: The tIoU thresholds, each in (0, 1].
        **options: See :class:`LocalizationMetric`.
    """

    gt_keys = ('gt_segments', 'gt_segment_labels')
    collect_ground_truth = staticmethod(collect_segments)

    def __init__(self, thresholds: Sequence[float] = DEFAULT_THRESHOLDS, **options: Any) -> None:
        super().__init__(**options)
        self.thresholds = thresholds

    def compute_scores(self, comparison: Comparison) -> SegmentScores:
        """Return the scores against segments."""
        return SegmentScores(comparison, self.thresholds, self.min_score)


@METRICS.register_module()
class SegmentationMetric(LocalizationMetric):
    """Frame-level metrics against ground-truth segments, in percent.

    The keys are ``frame_accuracy``, ``edit``, ``F1@10``, ``F1@25``, ``F1@50``, ``frame_F1`` and
    ``frame_mAP``. Multi-label ground truth has only the last two.

    Args:
        frame_rate: The frames per second at which labels are compared.
        background_is_class: Count the intervals without an action as segments in ``edit`` and in
            the segmental F1.
        **options: See :class:`LocalizationMetric`.
    """

    gt_keys = SegmentMAPMetric.gt_keys
    collect_ground_truth = staticmethod(collect_segments)

    def __init__(
        self,
        frame_rate: float = DEFAULT_FRAME_RATE,
        background_is_class: bool = False,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.frame_rate = frame_rate
        self.background_is_class = background_is_class

    def compute_scores(self, comparison: Comparison) -> SegmentationScores:
        """Return the frame-level scores."""
        return SegmentationScores(
            comparison, self.min_score, self.frame_rate, self.background_is_class
        )


@METRICS.register_module()
class ClickMetric(LocalizationMetric):
    """Metrics against ground-truth points, with the arguments of :class:`LocalizationMetric`.

    The keys are ``click_mAP`` and ``click_recall``, in percent, and ``false_alarms_per_hour``.
    """

    gt_keys = ('gt_point_times', 'gt_point_labels')
    collect_ground_truth = staticmethod(collect_points)

    def compute_scores(self, comparison: Comparison) -> PointScores:
        """Return the scores against points."""
        return PointScores(comparison, self.min_score)


def _get_arrays(records: list[SampleFields], key: str) -> list[Any]:
    """Return each video's array under ``key``, which is empty if the video has none."""
    return [() if record[key] is None else record[key] for record in records]

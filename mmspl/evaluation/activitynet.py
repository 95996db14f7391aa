"""The registered metric of ActivityNet's protocol."""

from collections.abc import Sequence
from typing import Any

from mmaction.registry import METRICS

from mmspl.evaluation.metrics import SampleFields, SegmentMAPMetric
from mmspl.fileio.text import read_bytes
from mmspl.scoring.video_scores import VideoScores

ACTIVITYNET_THRESHOLDS = (0.5, 0.55, 0.6, 0.65, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95)


@METRICS.register_module()
class ActivityNetMetric(SegmentMAPMetric):
    """mAP at tIoU 0.5:0.95, optionally with the class labels of an external video classifier.

    Args:
        video_scores: A JSON file of class scores for each video; see :class:`VideoScores`. The
            saved detections are the relabeled ones.
        top_k: The number of its classes to use for each video.
        thresholds: The tIoU thresholds.
        **options: See :class:`LocalizationMetric`.
    """

    def __init__(
        self,
        video_scores: str | None = None,
        top_k: int = 2,
        thresholds: Sequence[float] = ACTIVITYNET_THRESHOLDS,
        **options: Any,
    ) -> None:
        super().__init__(thresholds, **options)
        self.video_scores = video_scores
        self.top_k = top_k
        if video_scores:
            read_bytes(video_scores)  # A missing file fails before the test run.
            self.extra_info['video_scores'] = f'{video_scores} (top {top_k})'

    def compute_metrics(self, results: list[SampleFields]) -> dict[str, float]:
        """Relabel the detections if there are video scores, then save and score them."""
        if self.video_scores:
            video_scores = VideoScores(self.video_scores, self.dataset_meta['classes'], self.top_k)
            for record in results:
                record['pred_instances'] = video_scores.relabel_detections(
                    record['video_name'], record['pred_instances']
                )
        return super().compute_metrics(results)

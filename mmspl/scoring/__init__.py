"""Metrics of detections against ground-truth segments or points. This package imports no torch."""

from .collect import collect_detections, collect_points, collect_segments
from .comparison import build_comparison
from .points import PointScores, score_clicks
from .segmentation import SegmentationScores, score_segmentation
from .segments import SegmentScores, compute_mean_tiou, score_segments

__all__ = [
    'PointScores',
    'SegmentScores',
    'SegmentationScores',
    'build_comparison',
    'collect_detections',
    'collect_points',
    'collect_segments',
    'compute_mean_tiou',
    'score_clicks',
    'score_segmentation',
    'score_segments',
]

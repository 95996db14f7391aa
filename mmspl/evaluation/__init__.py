"""The registered metrics, which wrap :mod:`mmspl.scoring`."""

import mmspl.upstream  # noqa: F401

from .activitynet import ActivityNetMetric
from .metrics import ClickMetric, SegmentationMetric, SegmentMAPMetric

__all__ = ['ActivityNetMetric', 'ClickMetric', 'SegmentMAPMetric', 'SegmentationMetric']

"""Plain data types. Those exported here depend only on NumPy."""

from .events import Points, Segments
from .input_spec import InputSpec
from .point_annotations import ALL_CLASSES, PointAnnotations
from .time_base import TimeBase

__all__ = ['ALL_CLASSES', 'InputSpec', 'PointAnnotations', 'Points', 'Segments', 'TimeBase']

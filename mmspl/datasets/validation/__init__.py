"""Validation of loaded datasets. It adds to a ``ValidationReport``."""

from .dataset import validate_videos
from .splits import find_input_mismatches, validate_splits

__all__ = ['find_input_mismatches', 'validate_splits', 'validate_videos']

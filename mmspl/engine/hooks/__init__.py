"""The hooks, which work under any loop and any runner."""

from .cross_validation import CrossValidationHook
from .latest_checkpoint import LatestCheckpointHook
from .progress import ProgressHook
from .training import TrainingHook, register_required_hooks
from .visualization import TimelineHook

__all__ = [
    'CrossValidationHook',
    'LatestCheckpointHook',
    'ProgressHook',
    'TimelineHook',
    'TrainingHook',
    'register_required_hooks',
]

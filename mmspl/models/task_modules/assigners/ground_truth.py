"""The assigner of full supervision."""

from mmaction.registry import MODELS
from typing_extensions import override

from mmspl.errors import InputError

from ...activations import Activations
from ...targets import Targets
from .base import Assigner


@MODELS.register_module()
class GroundTruthAssigner(Assigner):
    """Labels each action with its annotated segment, and rejects a point without boundaries."""

    @override
    def assign(self, activations: Activations, targets: Targets) -> None:
        points = targets.points
        if not points.annotations.is_segment.all():
            sample = points.samples[points.items[points.annotations.is_segment.argmin()]]
            raise InputError(
                'Full supervision needs the start and end of every action, and this video has a'
                ' point without them. Read segments with `intervals=keep`.',
                code='missing_boundaries',
                location=sample.video_name,
                option='intervals',
            )
        targets.spans = points.annotations.positive_spans

"""LACP's assigner."""

import numpy as np
from mmaction.registry import MODELS
from typing_extensions import override

from mmspl.ops.intervals import count_coverage
from mmspl.ops.regions import grow_action_seeds
from mmspl.ops.sequence_search import search_sequences

from ...activations import Activations
from ...targets import Targets
from .base import Assigner


@MODELS.register_module()
class SequenceSearchAssigner(Assigner):
    """LACP's optimal sequence search, on each step's scores without dropout.

    It replaces the labels of any assigner before it.

    Args:
        num_classes: The number of action classes, C.
        in_channels: The width of each embedded stream; unused.
        beam_width: The number of hypotheses that are kept at each snippet: the paper's budget.
        min_contrast: Hypotheses with a lower mean contrast are dropped, except the best.
        action_threshold: A point's seed grows while the background score is at most this.
    """

    def __init__(
        self,
        num_classes: int,
        in_channels: list[int],
        beam_width: int = 25,
        min_contrast: float = 0.1,
        action_threshold: float = 0.1,
    ) -> None:
        super().__init__(num_classes, in_channels)
        self.beam_width = beam_width
        self.min_contrast = float(min_contrast)
        self.action_threshold = float(action_threshold)

    @override
    def assign(self, activations: Activations, targets: Targets) -> None:
        if not self.progress.warmed_up:
            return
        points, scores = targets.points, activations.host_fused_without_dropout
        background_scores = np.ascontiguousarray(scores[:, -1])
        regions = targets.find_regions(background_scores)
        targets.spans = search_sequences(
            scores,
            points.rows,
            points.labels,
            activations.batch.bounds[points.items],
            grow_action_seeds(background_scores, points.rows, regions, self.action_threshold),
            count_coverage(regions.background_spans, len(scores)) > 0,
            self.beam_width,
            self.min_contrast,
            targets.margin,
        )

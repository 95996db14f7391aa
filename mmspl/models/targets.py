"""The annotations and pseudo labels of one training step."""

from functools import cached_property

import numpy as np
from torch import Tensor

from mmspl.ops.contrast import search_proposals
from mmspl.ops.regions import Regions, find_regions
from mmspl.structures import ALL_CLASSES, TimeBase
from mmspl.structures.array_types import Float32Array, FloatArray, IntArray
from mmspl.structures.packing import PackedPoints, expand_spans

from .activations import Activations


class Targets:
    """The N points of a packed batch of R rows, and their pseudo labels.

    Spans are half-open packed rows. Each pseudo label is computed when first read. An assigner
    assigns to ``spans`` or edits it in place, and ``dense`` follows.

    Args:
        points: The points.
        activations: The network's outputs, from which regions and proposals are computed.
        background_threshold: The score from which a snippet is pseudo background.
        margin: Width of each outer side of a proposal, as a fraction of its length.

    Attributes:
        prototypes: What ``PrototypeMemory.read_prototypes`` returned, once ``SPCHead`` has run.
        is_spc_warming_up: Whether an ``SPCHead`` has run, but offers no prototypes yet.
        sub_actions: (R,) the prototype to which ``OPAHead`` aligned each row, or -1.
    """

    def __init__(
        self,
        points: PackedPoints,
        activations: Activations,
        background_threshold: float = 0.95,
        margin: float = 0.25,
    ) -> None:
        self.points = points
        self.activations = activations
        self.background_threshold = background_threshold
        self.margin = margin
        self.prototypes: tuple[Tensor, IntArray] | None = None
        self.is_spc_warming_up = False
        self.sub_actions: IntArray | None = None
        self._dense: Float32Array | None = None
        # The spans that `_dense` reflects, and the rows that each point's label covers in it.
        self._rendered_spans = self._rendered_extents = np.empty((0, 2), dtype=np.int64)

    @cached_property
    def regions(self) -> Regions:
        """The pseudo background, and the undetermined region of each point."""
        return self.find_regions(self.activations.host_fused[:, -1])

    @cached_property
    def proposals(self) -> tuple[IntArray, FloatArray]:
        """(N, 2) the span of highest outer-inner contrast at each point, and (N,) that contrast."""
        return search_proposals(
            self.activations.host_fused,
            self.points.rows,
            self.points.labels,
            self.regions.undetermined_spans,
            self.activations.batch.bounds[self.points.items],
            self.margin,
        )

    @cached_property
    def spans(self) -> IntArray:
        """(N, 2) the pseudo label of each point: its proposal, until an assigner changes it."""
        return self.proposals[0].copy()

    @cached_property
    def weights(self) -> Float32Array:
        """(R,) the loss weight of each row. An assigner lowers it where its label is uncertain."""
        return np.ones(len(self.activations.fused), dtype=np.float32)

    @property
    def dense(self) -> Float32Array:
        """(R, C + 1) each row's class probabilities, background last; zero in the gaps."""
        if self._dense is None:
            probabilities = np.zeros(self.activations.fused[:, :-1].shape, dtype=np.float32)
            probabilities[self._index_spans(self.spans, slice(None))] = 1
            self.set_soft_labels(probabilities, self.spans)
        elif not np.array_equal(self.spans, self._rendered_spans):
            self._render_changed_spans(self._dense[:, :-1].copy())
        assert self._dense is not None
        return self._dense

    @dense.setter
    def dense(self, dense: Float32Array) -> None:
        self._dense = dense
        self._rendered_spans = self._rendered_extents = self.spans.copy()

    def find_regions(self, background_scores: Float32Array) -> Regions:
        """Return the points' regions under (R,) background scores."""
        return find_regions(
            background_scores,
            self.activations.batch.bounds,
            self.points.split_edges,
            self.points.rows,
            self.background_threshold,
        )

    def set_fractional_spans(self, indices: IntArray, spans: FloatArray) -> None:
        """Round spans to the rows whose center they contain, and make them pseudo labels.

        Args:
            indices: (K,) the points whose pseudo labels to replace.
            spans: (K, 2) their new start and end, in packed rows.
        """
        bounds = self.activations.batch.bounds[self.points.items[indices]]
        ranges = TimeBase(stride=1).to_ranges(spans, len(self.activations.fused))
        self.spans[indices] = ranges.clip(bounds[:, :1], bounds[:, 1:])

    def restore_annotated_segments(self) -> None:
        """Make each annotated segment its own pseudo label."""
        annotations = self.points.annotations
        is_segment = annotations.is_segment
        if is_segment.any():
            bounds = self.activations.batch.bounds[self.points.items]
            spans = annotations.positive_spans.clip(bounds[:, :1], bounds[:, 1:])
            self.spans = np.where(is_segment[:, None], spans, self.spans)

    def set_soft_labels(self, probabilities: Float32Array, extents: IntArray) -> None:
        """Set ``dense`` from class probabilities that go with the current ``spans``.

        Negative intervals are cleared, and the background gets the remaining probability.

        Args:
            probabilities: (R, C) of each class. They may include instances without a point.
            extents: (N, 2) the rows in which each point's label is not zero. They are cleared if
                a later component changes that point's span.
        """
        annotations = self.points.annotations
        negatives = zip(annotations.negative_spans, annotations.negative_labels, strict=True)
        for (start, end), label in negatives:
            probabilities[start:end, slice(None) if label == ALL_CLASSES else label] = 0
        is_in_sample = self.activations.batch.row_items >= 0
        background = (is_in_sample - probabilities.sum(1)).clip(min=0)
        self.dense = np.column_stack([probabilities, background])
        self._rendered_extents = extents.copy()

    def _render_changed_spans(self, probabilities: Float32Array) -> None:
        """Replace the labels of the points whose spans changed by hard ones; keep the others."""
        is_changed = (self.spans != self._rendered_spans).any(axis=1)
        unchanged_index = self._index_spans(self.spans, ~is_changed)
        unchanged_values = probabilities[unchanged_index]
        probabilities[self._index_spans(self._rendered_extents, is_changed)] = 0
        probabilities[unchanged_index] = unchanged_values
        probabilities[self._index_spans(self.spans, is_changed)] = 1
        extents = np.where(is_changed[:, None], self.spans, self._rendered_extents)
        self.set_soft_labels(probabilities, extents)

    def _index_spans(
        self, spans: IntArray, selection: np.ndarray | slice
    ) -> tuple[IntArray, IntArray]:
        """Return the (row, class) index of the selected points' spans, within their samples."""
        bounds = self.activations.batch.bounds[self.points.items]
        starts = spans[:, 0].clip(bounds[:, 0], bounds[:, 1])
        clipped_spans = np.column_stack([starts, spans[:, 1].clip(starts, bounds[:, 1])])
        rows, point_indices = expand_spans(clipped_spans[selection])
        return rows, self.points.labels[selection][point_indices]

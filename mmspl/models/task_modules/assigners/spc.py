"""Sub-action prototype clustering (SPC)."""

from typing import Any

import numpy as np
from mmaction.registry import MODELS
from typing_extensions import override

from mmspl.ops.clustering import cluster_sub_actions, select_representative_snippets
from mmspl.structures.array_types import Float32Array, IntArray
from mmspl.structures.packing import expand_spans

from ...activations import Activations, copy_to_host
from ...targets import Targets
from .base import Assigner


@MODELS.register_module()
class SPCHead(Assigner):
    """Clusters each epoch's most confident proposals into sub-action prototypes for ``OPAHead``.

    After another assigner, it clusters that one's pseudo labels of the same points.

    Args:
        num_classes: The number of action classes, C.
        in_channels: The width of each embedded stream.
        memory: The config of the prototype memory. By default a ``PrototypeMemory``.
        snippets_per_prototype: The paper's r_p.
        max_prototypes: The paper's N_max.
        adaptive: If False, every proposal has ``max_prototypes`` prototypes.
        gamma: The weight of temporal distance against feature distance.
        iterations: The number of clustering iterations, the paper's L.
        temperature: Of the softmax that associates snippets with prototypes.
        warmup: The fraction of the steps before the prototypes are used; by default the model's.
    """

    def __init__(
        self,
        num_classes: int,
        in_channels: list[int],
        memory: dict[str, Any] | None = None,
        snippets_per_prototype: float = 5,
        max_prototypes: int = 5,
        adaptive: bool = True,
        gamma: float = 3.0,
        iterations: int = 6,
        temperature: float = 0.1,
        warmup: float | None = None,
    ) -> None:
        super().__init__(num_classes, in_channels)
        self.snippets_per_prototype = snippets_per_prototype
        self.max_prototypes = max_prototypes
        self.adaptive = adaptive
        self.gamma = float(gamma)
        self.iterations = iterations
        self.temperature = float(temperature)
        self.warmup = warmup
        shape = dict(num_classes=num_classes, slots=max_prototypes, channels=in_channels[0])
        self.memory = MODELS.build(memory or dict(type='PrototypeMemory'), default_args=shape)

    @override
    def assign(self, activations: Activations, targets: Targets) -> None:
        warmup_steps = self.progress.warmup_steps
        if self.warmup is not None:
            warmup_steps = round(self.warmup * self.progress.max_steps)
        steps_since_warmup = self.progress.step - warmup_steps
        targets.is_spc_warming_up = steps_since_warmup < 0
        if steps_since_warmup >= 0:
            if self.training and steps_since_warmup % self.progress.epoch_steps == 0:
                self.memory.commit_candidates()
            targets.prototypes = self.memory.read_prototypes()
        # Collecting starts one epoch early, so that the memory is full when the warm-up ends.
        if self.training and steps_since_warmup >= -self.progress.epoch_steps:
            self._collect_candidates(activations, targets)

    def compute_prototypes(
        self, features: Float32Array, scores: Float32Array, lengths: IntArray, counts: IntArray
    ) -> Float32Array:
        """Return the (P, max_prototypes, D) prototypes of P proposals.

        Args:
            features: (S, D) the unit embeddings of the proposals' snippets, concatenated.
            scores: (S,) each snippet's score for its proposal's class.
            lengths: (P,) the number of snippets in each proposal.
            counts: (P,) the number of prototypes for each proposal.
        """
        return cluster_sub_actions(
            features,
            lengths,
            counts,
            self.max_prototypes,
            self.gamma,
            self.iterations,
            self.temperature,
        )

    @override
    def class_axes(self) -> dict[str, tuple[int, int]]:
        return {f'memory.{name}': (0, 0) for name in self.memory.state_dict()}

    def _collect_candidates(self, activations: Activations, targets: Targets) -> None:
        _, confidences = targets.proposals
        # Clustering is the costly part, so it runs only on proposals that would enter the memory.
        indices = self.memory.select_admissible(targets.points.labels, confidences)
        spans, labels = targets.spans[indices], targets.points.labels[indices]
        lengths = spans[:, 1] - spans[:, 0]
        counts = np.full(len(spans), self.max_prototypes)
        if self.adaptive:
            counts = (lengths / self.snippets_per_prototype).astype(np.int64).clip(1, counts)
        rows, span_indices = expand_spans(spans)
        (features,) = copy_to_host(activations.select_unit_embeddings(rows))
        scores = activations.host_fused[rows, labels[span_indices]]
        prototypes = self.compute_prototypes(features, scores, lengths, counts)
        self.memory.add_candidates(labels, confidences[indices], prototypes, counts)


@MODELS.register_module()
class RepresentativeSnippetHead(SPCHead):
    """The paper's ablation of ``SPCHead``: each sub-span's top snippet replaces its prototype.

    It takes the arguments of ``SPCHead``.
    """

    @override
    def compute_prototypes(
        self, features: Float32Array, scores: Float32Array, lengths: IntArray, counts: IntArray
    ) -> Float32Array:
        return select_representative_snippets(
            features, scores, lengths, counts, self.max_prototypes
        )

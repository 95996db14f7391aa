"""The memory bank of sub-action prototypes."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from mmaction.registry import MODELS
from mmengine.dist import all_gather_object
from torch import Tensor, nn
from torch.nn import functional
from typing_extensions import override

from mmspl.structures.array_types import Float32Array, FloatArray, IntArray

# Below any contrast, and finite, so that a checkpoint can be checked for non-finite values.
_EMPTY_CONFIDENCE = -1e9


@MODELS.register_module()
class PrototypeMemory(nn.Module):
    """For each class, the prototypes of the last epoch's most confident proposals.

    Candidates stay in the ``pending`` buffers until :meth:`commit_candidates`. All ranks see all
    candidates and select the same, so their buffers are always equal.

    Args:
        num_classes: The number of action classes, C.
        slots: The maximum number of prototypes for a proposal.
        channels: The width of a prototype, D.
        proposals_per_class: The paper's k_sub.
    """

    prototypes: Tensor
    counts: Tensor
    pending_prototypes: Tensor
    pending_counts: Tensor
    pending_confidences: Tensor
    _used_prototypes: tuple[Tensor, IntArray] | None
    _host_confidences: FloatArray | None

    def __init__(
        self, num_classes: int, slots: int, channels: int, proposals_per_class: int = 10
    ) -> None:
        super().__init__()
        shape = (num_classes, proposals_per_class)
        for prefix in ('', 'pending_'):
            self.register_buffer(f'{prefix}prototypes', torch.zeros(*shape, slots, channels))
            self.register_buffer(f'{prefix}counts', torch.zeros(shape, dtype=torch.int64))
        self.register_buffer(
            'pending_confidences', torch.full(shape, _EMPTY_CONFIDENCE, dtype=torch.float64)
        )
        self._clear_caches()

    def select_admissible(self, labels: IntArray, confidences: FloatArray) -> IntArray:
        """Return the indices of the candidates that are confident enough to enter.

        Args:
            labels: (N,) the class of each candidate.
            confidences: (N,) its outer-inner contrast.
        """
        return self._find_replacements(labels, confidences)[0]

    def add_candidates(
        self, labels: IntArray, confidences: FloatArray, prototypes: Float32Array, counts: IntArray
    ) -> None:
        """Store the best candidates of all ranks. Every rank must call this in the same steps.

        Args:
            labels: (N,) the class of each candidate. N may be 0.
            confidences: (N,) its outer-inner contrast.
            prototypes: (N, slots, D) its prototypes.
            counts: (N,) how many of its slots are used.
        """
        gathered = all_gather_object((labels, confidences, prototypes, counts))
        labels, confidences, prototypes, counts = map(np.concatenate, zip(*gathered, strict=True))
        candidate_indices, entry_indices = self._find_replacements(labels, confidences)
        if not len(entry_indices):
            return
        self._get_host_confidences().flat[entry_indices] = confidences[candidate_indices]
        index = torch.from_numpy(entry_indices).to(self.counts.device, non_blocking=True)
        for buffer, values in (
            (self.pending_confidences, confidences),
            (self.pending_prototypes, prototypes),
            (self.pending_counts, counts),
        ):
            entries = torch.from_numpy(values[candidate_indices]).to(buffer.dtype)
            buffer.flatten(0, 1)[index] = entries.to(buffer.device, non_blocking=True)

    def commit_candidates(self) -> None:
        """Replace each class's prototypes by its candidates, if it has any."""
        has_candidates = self.pending_counts.any(dim=1, keepdim=True)
        unit_prototypes = functional.normalize(self.pending_prototypes, dim=-1)
        self.prototypes.copy_(
            torch.where(has_candidates[..., None, None], unit_prototypes, self.prototypes)
        )
        self.counts.copy_(torch.where(has_candidates, self.pending_counts, self.counts))
        self.pending_counts.zero_()
        self.pending_confidences.fill_(_EMPTY_CONFIDENCE)
        self._clear_caches()

    def read_prototypes(self) -> tuple[Tensor, IntArray]:
        """Return (M, D) unit prototypes in class order, and the (C + 1,) offsets of the classes."""
        if self._used_prototypes is None:
            counts = self.counts.cpu().numpy()
            used_slots = np.flatnonzero(np.arange(self.prototypes.shape[2]) < counts[..., None])
            index = torch.from_numpy(used_slots).to(self.counts.device, non_blocking=True)
            offsets = np.concatenate([[0], counts.sum(axis=1).cumsum()])
            self._used_prototypes = self.prototypes.flatten(0, 2).index_select(0, index), offsets
        return self._used_prototypes

    @override
    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Any:
        self._clear_caches()
        return super()._apply(fn, recurse)

    @override
    def _load_from_state_dict(self, *args: Any, **kwargs: Any) -> None:
        super()._load_from_state_dict(*args, **kwargs)
        self._clear_caches()

    def _clear_caches(self) -> None:
        """Drop what is derived from the buffers, which spares each step a wait for the device."""
        self._used_prototypes = self._host_confidences = None

    def _get_host_confidences(self) -> FloatArray:
        if self._host_confidences is None:
            self._host_confidences = self.pending_confidences.cpu().double().numpy().copy()
        return self._host_confidences

    def _find_replacements(
        self, labels: IntArray, confidences: FloatArray
    ) -> tuple[IntArray, IntArray]:
        """Return the candidates that enter, and the flat indices of the entries that they evict."""
        stored_confidences = self._get_host_confidences()
        num_classes, capacity = stored_confidences.shape
        classes = np.concatenate([np.arange(num_classes).repeat(capacity), labels])
        order = np.lexsort((-np.concatenate([stored_confidences.ravel(), confidences]), classes))
        ranks = np.arange(len(order)) - np.searchsorted(classes[order], classes[order])
        is_retained, is_new = ranks < capacity, order >= stored_confidences.size
        # Both lists are in class order, and a class evicts as many entries as it admits.
        return order[is_retained & is_new] - stored_confidences.size, order[~is_retained & ~is_new]

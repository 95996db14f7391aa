"""The network's outputs for one packed batch."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from mmspl.structures.array_types import Float32Array, IntArray
from mmspl.structures.packing import PackedBatch


@dataclass
class Activations:
    """The network's outputs for a packed batch of R rows.

    Attributes:
        batch: The packing.
        features: (R, F) the input, after standardization and before augmentation.
        streams: (R, D) the embedding of each stream, before dropout.
        scores: (R, C + 1) fp32 class scores, background last.
        fused: (R, C + 1) the scores to decode. ``TCASHead`` multiplies each action's score by one
            minus the background's; with a softmax they equal ``scores``.
        compute_fused_without_dropout: Recomputes ``fused`` without the classifier's dropout; None
            if the head does not offer that.
    """

    batch: PackedBatch
    features: Tensor
    streams: list[Tensor]
    scores: Tensor
    fused: Tensor
    compute_fused_without_dropout: Callable[[], Tensor] | None = None

    @property
    def host_scores(self) -> Float32Array:
        """``scores`` as an array."""
        return self._host_outputs[0]

    @property
    def host_fused(self) -> Float32Array:
        """``fused`` as an array."""
        return self._host_outputs[1]

    @cached_property
    def host_fused_without_dropout(self) -> Float32Array:
        """``host_fused`` without the classifier's dropout, if the head offers that."""
        if self.compute_fused_without_dropout is None:
            return self.host_fused
        with torch.no_grad():
            return to_host(self.compute_fused_without_dropout())

    @cached_property
    def embedding(self) -> Tensor:
        """(R, D) the sum of the streams. Only its direction is used, which is their mean's."""
        return sum(self.streams[1:], self.streams[0])

    @cached_property
    def inverse_norms(self) -> Tensor:
        """(R, 1) the factors that scale ``embedding`` to unit rows; fp32, without gradient."""
        norms = torch.linalg.vector_norm(self.embedding.detach(), dim=1, keepdim=True)
        return 1 / (norms.float() + 1e-6)

    def select_unit_embeddings(self, rows: IntArray) -> Tensor:
        """Return the given rows of ``embedding`` at unit length; fp32, without gradient."""
        index = self.batch.tensor(rows)
        embeddings = self.embedding.detach().index_select(0, index).float()
        return embeddings.mul_(self.inverse_norms[index])

    @cached_property
    def _host_outputs(self) -> list[Float32Array]:
        return copy_to_host(self.scores, self.fused)


def copy_to_host(*tensors: Tensor) -> list[Float32Array]:
    """Return ``to_host`` of each tensor; from CUDA in pinned memory, with one synchronization."""
    if not tensors[0].is_cuda:
        return list(map(to_host, tensors))
    copies = [tensor.detach().float().to('cpu', non_blocking=True) for tensor in tensors]
    torch.cuda.current_stream(tensors[0].device).synchronize()
    return list(map(to_host, copies))


def to_host(tensor: Tensor) -> Float32Array:
    """Return a tensor as a contiguous fp32 array, which on the CPU may share its memory."""
    return tensor.detach().float().cpu().contiguous().numpy()

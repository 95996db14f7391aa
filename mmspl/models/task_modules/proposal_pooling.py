"""The features of proposals in HR-Pro's second stage."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from mmspl.ops.roi_align import align_rois
from mmspl.structures.array_types import FloatArray, IntArray

# A proposal is extended by this fraction of its length on each side, and pooled into these bins.
_CONTEXT_RATIO = 0.25
_LEFT_INNER_RIGHT_BINS = [2, 8, 2]
# The number of proposals that are pooled at once, which bounds the memory.
_CHUNK_PROPOSALS = 1024


class PooledProposals(NamedTuple):
    """K proposals, of which U are distinct. Many thresholds give the same span.

    Attributes:
        spans: (K, 2) start and end, in snippets.
        features: (U, 3, D) the maximum over the left, inner and right bins of each distinct span.
        feature_indices: (K,) each proposal's index in ``features``.
    """

    spans: FloatArray
    features: Tensor
    feature_indices: IntArray

    def select_subset(self, indices: IntArray) -> 'PooledProposals':
        """Return the proposals at ``indices``, with only the features that they use."""
        used, feature_indices = np.unique(self.feature_indices[indices], return_inverse=True)
        index = torch.from_numpy(used).to(self.features.device, non_blocking=True)
        features = self.features.index_select(0, index)
        return PooledProposals(self.spans[indices], features, feature_indices)

    def restore_duplicates(self, values: Tensor) -> Tensor:
        """Return each proposal's row of the (U, D) ``values``, as (K, D)."""
        index = torch.from_numpy(self.feature_indices).to(values.device, non_blocking=True)
        return values.index_select(0, index)


def concatenate_proposals(parts: list[PooledProposals]) -> PooledProposals:
    """Return the proposals of several samples, in order."""
    offsets = np.cumsum([0, *(len(part.features) for part in parts[:-1])])
    return PooledProposals(
        np.vstack([part.spans for part in parts]),
        torch.cat([part.features for part in parts]),
        np.concatenate([x.feature_indices + n for x, n in zip(parts, offsets, strict=True)]),
    )


def pool_proposals(features: Tensor, spans: np.ndarray) -> PooledProposals:
    """Pool one sample's features over each proposal and its context.

    Args:
        features: (T, D) in fp32.
        spans: (K, 2) the proposals, in snippets.
    """
    keys, feature_indices = np.unique(spans[:, 0] + 1j * spans[:, 1], return_inverse=True)
    contexts = np.column_stack([keys.real, keys.imag]).astype(np.float64)
    contexts += np.diff(contexts) * [-_CONTEXT_RATIO, _CONTEXT_RATIO]
    chunks = np.array_split(contexts, len(contexts) // _CHUNK_PROPOSALS + 1)
    pooled = torch.cat([_pool_parts(features, chunk) for chunk in chunks])
    return PooledProposals(spans, pooled, feature_indices)


def _pool_parts(features: Tensor, spans: FloatArray) -> Tensor:
    bins = align_rois(features, spans, sum(_LEFT_INNER_RIGHT_BINS))
    return torch.stack([part.amax(1) for part in bins.split(_LEFT_INNER_RIGHT_BINS, dim=1)], dim=1)

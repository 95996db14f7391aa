"""The differentiable temporal intersection over union (tIoU)."""

import torch
from torch import Tensor


def compute_tious(spans: Tensor, other_spans: Tensor) -> Tensor:
    """Return the tIoU of each pair of spans.

    Args:
        spans: (..., 2) start and end.
        other_spans: (..., 2) spans that broadcast with them.
    """
    (starts, ends), (other_starts, other_ends) = spans.unbind(-1), other_spans.unbind(-1)
    overlaps = (torch.minimum(ends, other_ends) - torch.maximum(starts, other_starts)).clamp(min=0)
    unions = ends - starts + other_ends - other_starts - overlaps
    return overlaps / unions.clamp(min=1e-6)

"""Standardization of the input features."""

from collections.abc import Iterable, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from mmspl.errors import InputError

# A channel that was nearly constant in training must not dominate the others at test time.
_MAX_Z_SCORE = 20.0


class Standardizer(nn.Module):
    """Gives each channel zero mean and unit variance over the training set.

    Args:
        width: The total width of all streams.
        stream_weights: The standard deviation that each stream gets in place of 1. A stream with
            a lower one is learned later, and regularized more strongly by the labeler.
        stream_widths: The width of each stream.
    """

    mean: Tensor
    scale: Tensor
    fitted: Tensor

    def __init__(
        self, width: int, stream_weights: Sequence[float] = (), stream_widths: Sequence[int] = ()
    ) -> None:
        super().__init__()
        if stream_weights and len(stream_weights) != len(stream_widths):
            raise InputError(
                f'There are {len(stream_weights)} weights for {len(stream_widths)} streams.',
                code='invalid_value',
                location='model.stream_weights',
            )
        self._channel_weights = (
            np.repeat(stream_weights, stream_widths) if stream_weights else np.ones(width)
        )
        self.register_buffer('mean', torch.zeros(width))
        self.register_buffer('scale', torch.ones(width))
        self.register_buffer('fitted', torch.tensor(False))

    def fit(self, videos: Iterable[Tensor]) -> None:
        """Compute the statistics of (T, width) tensors, unless a checkpoint has set them."""
        if self.fitted:
            return
        moments = [
            (len(rows), *torch.var_mean(rows.cpu().double(), dim=0, correction=0))
            for rows in videos
        ]
        lengths, variances, means = zip(*moments, strict=True)
        fractions = torch.tensor(lengths).to(means[0]) / sum(lengths)
        mean = fractions @ torch.stack(means)
        std = (fractions @ (torch.stack(variances) + (torch.stack(means) - mean) ** 2)).sqrt()
        is_varying = std > 1e-7 * mean.abs() + 1e-30
        self.mean.copy_(mean.float())
        scale = torch.where(is_varying, 1 / std, 0) * std.new_tensor(self._channel_weights)
        self.scale.copy_(scale.float())
        self.fitted.fill_(True)

    def forward(self, rows: Tensor) -> Tensor:
        """Return standardized (R, width) features."""
        return (rows - self.mean).mul_(self.scale).clamp_(-_MAX_Z_SCORE, _MAX_Z_SCORE)

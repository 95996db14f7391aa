"""Layers for (R, D) packed rows."""

import torch
from torch import Tensor, nn

from mmspl.errors import InputError
from mmspl.ops.convolution import convolve_rows


class TemporalConv(nn.Module):
    """A same-length convolution along the rows of an (R, D) tensor, initialized like ``Conv1d``.

    Args:
        in_channels: The input width.
        channels: The output width.
        kernel: The kernel size, which must be odd.
    """

    def __init__(self, in_channels: int, channels: int, kernel: int = 3) -> None:
        super().__init__()
        if kernel % 2 == 0:
            raise InputError(
                f'`kernel` must be odd, not {kernel}.', code='invalid_value', option='kernel'
            )
        bound = (kernel * in_channels) ** -0.5
        self.weight = nn.Parameter(
            torch.empty(channels, kernel, in_channels).uniform_(-bound, bound)
        )
        self.bias = nn.Parameter(torch.empty(channels).uniform_(-bound, bound))

    def forward(self, rows: Tensor) -> Tensor:
        """Return the (R, channels) convolution of (R, in_channels) rows."""
        return convolve_rows(rows, self.weight, self.bias)


class ByteDropout(nn.Module):
    """Dropout that draws one random byte for each value.

    Drawing a float for each value, as torch does, takes longer on a CPU than the classifier.

    Args:
        rate: The probability of zeroing a value. It is rounded to a multiple of 1/256.
    """

    def __init__(self, rate: float) -> None:
        super().__init__()
        if not 0 <= rate < 1:
            raise InputError(
                f'`dropout` must be in [0, 1), not {rate}.', code='invalid_value', option='dropout'
            )
        self.byte_threshold = min(255, round(rate * 256))

    def forward(self, values: Tensor) -> Tensor:
        """Return ``values`` with dropout in training, and unchanged otherwise."""
        if not self.training or self.byte_threshold == 0:
            return values
        words = torch.empty(-(-values.numel() // 8), dtype=torch.int64, device=values.device)
        random_bytes = words.random_(-(2**63), None).view(torch.uint8)[: values.numel()]
        mask = random_bytes.ge_(self.byte_threshold).view(values.shape).to(values.dtype)
        return values * mask.mul_(256 / (256 - self.byte_threshold))

"""Same-padded convolution along the rows of an (R, D) tensor, by each device's fastest method."""

import torch
from torch import Tensor
from torch.nn import functional

from mmspl.structures.packing import TILE_ROWS

from .precision import get_compute_dtype

# With at least this many weights per tap, the saved multiplications outweigh the transforms.
_MIN_WINOGRAD_WEIGHTS = 2**19
# Winograd's F(4, 3): four outputs from six products, interpolated at 0, 1, -1, 2, -2 and infinity.
_INPUT_TRANSFORM = (
    (4, 0, -5, 0, 1, 0),
    (0, -4, -4, 1, 1, 0),
    (0, 4, -4, -1, 1, 0),
    (0, -2, -1, 2, 1, 0),
    (0, 2, -1, -2, 1, 0),
    (0, 4, 0, -5, 0, 1),
)
_WEIGHT_TRANSFORM = (
    (1 / 4, 0, 0),
    (-1 / 6, -1 / 6, -1 / 6),
    (-1 / 6, 1 / 6, -1 / 6),
    (1 / 24, 1 / 12, 1 / 6),
    (1 / 24, -1 / 12, 1 / 6),
    (0, 0, 1),
)
_OUTPUT_TRANSFORM = (
    (1, 1, 1, 1, 1, 0),
    (0, 1, -1, 2, -2, 0),
    (0, 1, 1, 4, 4, 0),
    (0, 1, -1, 8, -8, 1),
)


def convolve_rows(rows: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """Return the (R, O) zero-padded temporal convolution of a sequence.

    Args:
        rows: (R, D) input features.
        weight: (O, K, D) kernel, with K odd.
        bias: (O,) bias, or None.
    """
    kernel_size = weight.shape[1]
    if kernel_size == 1:
        return functional.linear(rows, weight[:, 0], bias)
    if bias is None:
        bias = weight.new_zeros(len(weight))
    padding = kernel_size // 2
    if rows.device.type != 'cpu' or get_compute_dtype(rows.device) == torch.bfloat16:
        return _convolve_channels_last(rows, weight, bias, padding)
    # In fp32 on AVX2, torch's channels-last weight gradient is seven times slower than matmul.
    if padding == 1 and weight[:, 0].numel() >= _MIN_WINOGRAD_WEIGHTS:
        return _convolve_winograd(rows, weight, bias)
    padded_rows = functional.pad(rows, (0, 0, padding, padding))
    output = bias
    for index, tap in enumerate(weight.unbind(1)):
        output = torch.addmm(output, padded_rows.narrow(0, index, len(rows)), tap.T)
    return output


def _convolve_channels_last(rows: Tensor, weight: Tensor, bias: Tensor, padding: int) -> Tensor:
    """Convolve the rows as a channels-last image of height 1, which is a view of them."""
    image = rows.contiguous()[None, None].permute(0, 3, 1, 2)
    kernel = weight[:, None].permute(0, 3, 1, 2)
    output = functional.conv2d(image, kernel, bias, padding=(0, padding))
    return output.permute(0, 2, 3, 1).reshape(len(rows), -1)


def _convolve_winograd(rows: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """Convolve with a kernel of size 3, using half the multiplications."""

    def apply_transform(matrix: tuple[tuple[float, ...], ...], batch: Tensor) -> Tensor:
        return rows.new_tensor(matrix).expand(len(batch), -1, -1).bmm(batch)

    tile_padding = -len(rows) % TILE_ROWS
    padded_rows = functional.pad(rows, (0, 0, 1, 1 + tile_padding))
    tiles = apply_transform(_INPUT_TRANSFORM, padded_rows.unfold(0, TILE_ROWS + 2, TILE_ROWS).mT)
    taps = apply_transform(_WEIGHT_TRANSFORM, weight)
    biases = (None, bias, None, None, None, None)  # The second product enters every output once.
    # Separate products, because bmm would return the weight gradient in transposed layout.
    products = list(map(functional.linear, tiles.unbind(1), taps.unbind(1), biases))
    output = apply_transform(_OUTPUT_TRANSFORM, torch.stack(products).transpose(0, 1)).flatten(0, 1)
    return output[: len(rows)] if tile_padding else output

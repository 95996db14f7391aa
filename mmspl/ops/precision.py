"""Selecting the floating-point precision of the network's wide layers."""

import torch

from mmspl.errors import InputError

PRECISIONS = ('auto', 'fp32', 'bf16')


def has_native_bf16(device: torch.device) -> bool:
    """Return whether the device multiplies bf16 in hardware. Emulation is slower than fp32."""
    if device.type == 'cuda':
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == 'cpu' and torch.cpu._is_avx512_bf16_supported()


def create_autocast_context(
    precision: str, device: torch.device, is_backbone: bool = False
) -> torch.autocast:
    """Return the context in which layers run at the requested precision.

    Args:
        precision: One of ``PRECISIONS``. ``'auto'`` follows an enclosing autocast context, such as
            that of ``AmpOptimWrapper``. Without one, it selects bf16 where that is native.
        device: The device of the layers.
        is_backbone: Whether they are a video backbone. Its bf16 forward pass is unreliable on CPUs
            with AMX, so ``'auto'`` selects fp32 there.

    Raises:
        InputError: If ``precision`` is not one of ``PRECISIONS``.
    """
    if precision not in PRECISIONS:
        raise InputError(
            f'`precision` must be one of {", ".join(PRECISIONS)}, not {precision!r}.',
            code='invalid_value',
            option='precision',
        )
    if precision != 'auto':
        use_bf16 = precision == 'bf16'
    elif torch.is_autocast_enabled(device.type):
        return torch.autocast(device.type, get_compute_dtype(device))
    elif is_backbone and device.type == 'cpu' and torch.cpu._is_amx_tile_supported():
        use_bf16 = False
    else:
        use_bf16 = has_native_bf16(device)
    return torch.autocast(device.type, torch.bfloat16, enabled=use_bf16)


def get_compute_dtype(device: torch.device) -> torch.dtype:
    """Return the dtype in which layers compute on ``device`` in the current autocast context."""
    if torch.is_autocast_enabled(device.type):
        return torch.get_autocast_dtype(device.type)
    return torch.get_default_dtype()

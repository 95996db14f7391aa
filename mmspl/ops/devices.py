"""Resolving the compute device, and moving tensors to it."""

from collections.abc import Callable

import torch
from torch import Tensor

from mmspl.errors import InputError


def resolve_device(name: str | torch.device | None = None) -> torch.device:
    """Return the named device; by default CUDA if it is available, or else the CPU.

    Raises:
        InputError: If ``name`` is malformed, or the device is unavailable.
    """
    try:
        device = torch.device(name or ('cuda' if torch.cuda.is_available() else 'cpu'))
        # A visible GPU is not probed, because that would allocate a CUDA context on it.
        if device.type != 'cuda' or (device.index or 0) >= torch.cuda.device_count():
            torch.empty(1, device=device)
    except (RuntimeError, AssertionError, ImportError):  # The type depends on the backend.
        raise InputError(
            f'Device {str(name)!r} is unavailable. Set `device` to cpu, cuda or cuda:N;'
            f' PyTorch detects {torch.cuda.device_count()} GPUs.',
            code='unavailable_device',
            option='device',
        ) from None
    return device


def convert_with_float32_fallback(convert: Callable[[Tensor], Tensor], tensor: Tensor) -> Tensor:
    """Return ``convert(tensor)``, in float32 if the device lacks float64, as MPS does.

    Args:
        convert: Moves a tensor to a device, and raises ``TypeError`` for an unsupported dtype.
        tensor: A parameter or a buffer.
    """
    try:
        return convert(tensor)
    except TypeError:
        if tensor.dtype != torch.float64:
            raise
        return convert(tensor.float())

"""Keeps the features of training samples on a GPU between steps."""

from typing import Any

import torch
from torch import Tensor

# The cache takes at most this fraction of the device memory that is free when training starts.
_MAX_MEMORY_FRACTION = 0.25


class DeviceFeatureCache:
    """Copies a sample's features to the device once, if they are a view of the dataset's cache.

    Features that a transform or a file read produces anew in each step stay on the host.

    Args:
        device: The model's device.
        max_bytes: The capacity. Samples that arrive after it is used up stay on the host.
    """

    def __init__(self, device: torch.device, max_bytes: float) -> None:
        self._device = device
        self._free_bytes = max_bytes
        # The host tensor is retained, so that no other tensor can get its address.
        self._entries: dict[int, tuple[Tensor, Tensor] | None] = {}

    @classmethod
    def from_free_memory(cls, device: torch.device, max_gigabytes: float) -> 'DeviceFeatureCache':
        """Return a cache that leaves most of a CUDA device's free memory to the model.

        Args:
            device: A CUDA device.
            max_gigabytes: The upper limit of the capacity, in GiB.
        """
        free_bytes, _ = torch.cuda.mem_get_info(device)
        return cls(device, min(max_gigabytes * 2**30, _MAX_MEMORY_FRACTION * free_bytes))

    def get_features(self, sample_index: int, inputs: Any) -> Any:
        """Return the device's copy of a sample's ``inputs``, or else ``inputs`` itself.

        Args:
            sample_index: The sample's index in the dataset.
            inputs: What the pipeline returned in this step: (T, D) features, or clips.
        """
        if not isinstance(inputs, Tensor) or inputs.ndim != 2:
            return inputs
        if sample_index not in self._entries and inputs.nbytes <= self._free_bytes:
            self._entries[sample_index] = inputs, inputs.to(self._device, copy=True)
            self._free_bytes -= inputs.nbytes
        if (entry := self._entries.get(sample_index)) is None:
            return inputs
        host_features, device_features = entry
        if _describe_view(host_features) == _describe_view(inputs):
            return device_features
        self._entries[sample_index] = None
        self._free_bytes += host_features.nbytes
        return inputs


def _describe_view(tensor: Tensor) -> tuple[object, ...]:
    return tensor.data_ptr(), tensor.shape, tensor.stride(), tensor.dtype

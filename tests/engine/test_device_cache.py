import numpy as np
import torch

from mmspl.engine.device_cache import DeviceFeatureCache

CPU = torch.device('cpu')


def test_view_of_same_memory_is_copied_once():
    cache, array = DeviceFeatureCache(CPU, 1000), np.ones((10, 4), np.float32)
    first = cache.get_features(0, torch.as_tensor(array[:5]))
    assert first.data_ptr() != array.ctypes.data
    assert cache.get_features(0, torch.as_tensor(array[:5])) is first


def test_transformed_features_are_never_replaced_by_earlier_ones():
    cache, array = DeviceFeatureCache(CPU, 1000), np.arange(40, dtype=np.float32).reshape(10, 4)
    for values in (array, array * 2, array * 3, array[:4], array[:4].T):
        np.testing.assert_array_equal(cache.get_features(0, torch.as_tensor(values)), values)


def test_samples_beyond_capacity_stay_on_host_until_an_entry_is_evicted():
    cache, (first, second) = DeviceFeatureCache(CPU, 200), torch.ones(2, 10, 4)
    assert cache.get_features(0, first) is not first
    assert cache.get_features(1, second) is second
    cache.get_features(0, first.clone())
    assert cache.get_features(1, second) is not second

"""Feature files whose unrestricted unpickling would create a marker directory."""

import io
import os
import pickle

import numpy as np
import pytest
import torch

from mmspl.errors import InputError
from mmspl.fileio.features import find_features
from tests.fileio.feature_files import read_features


class PickledCall:
    """An object that calls ``function(*arguments)`` when it is unpickled."""

    def __init__(self, function, *arguments):
        self.call = function, arguments

    def __reduce__(self):
        return self.call


def wrap_in_array(payload):
    return np.array([[payload]], dtype=object)


def wrap_in_storage(payload):
    buffer = io.BytesIO()
    save_legacy_torch(buffer, payload)
    return PickledCall(torch.storage._load_from_bytes, buffer.getvalue())


def save_legacy_torch(file, content):
    torch.save(content, file, _use_new_zipfile_serialization=False)


def save_pickle(path, content):
    path.write_bytes(pickle.dumps(content))


def load_pickle(path):
    return pickle.loads(path.read_bytes())


def load_numpy(path):
    content = np.load(path, allow_pickle=True)
    return dict(content) if hasattr(content, 'files') else content


def load_torch(path):
    return torch.load(path, weights_only=False)


# By file name: a function that saves the payload, and an unrestricted loader.
CASES = {
    'array.npy': (lambda path, payload: np.save(path, wrap_in_array(payload)), load_numpy),
    'renamed.npy': (save_pickle, load_numpy),
    'array.npz': (lambda path, payload: np.savez(path, x=wrap_in_array(payload)), load_numpy),
    'renamed.npz': (save_pickle, load_numpy),
    'zip.pt': (
        lambda path, payload: torch.save({'x': torch.ones(2, 2), 'y': payload}, path),
        load_torch,
    ),
    'legacy.pth': (save_legacy_torch, load_torch),
    'plain.pkl': (save_pickle, load_pickle),
    'array.pkl': (lambda path, payload: save_pickle(path, wrap_in_array(payload)), load_pickle),
    'storage.pkl': (lambda path, payload: save_pickle(path, wrap_in_storage(payload)), load_pickle),
    'renamed.mat': (save_pickle, load_pickle),
    'renamed.h5': (save_pickle, load_pickle),
    'renamed.safetensors': (save_pickle, load_pickle),
    'renamed.csv': (save_pickle, load_pickle),
}


@pytest.mark.parametrize('name', CASES)
def test_reading_features_executes_no_code(tmp_path, name):
    marker, path = tmp_path / 'marker', tmp_path / name
    save_payload, load_unrestricted = CASES[name]
    save_payload(path, PickledCall(os.mkdir, str(marker)))
    (source,) = find_features(path).values()
    with pytest.raises(InputError) as caught:
        read_features(source)
    assert caught.value.location.startswith(str(path))
    assert not marker.exists()
    assert 'weights_only' not in str(caught.value)  # torch advises disabling this protection.

    load_unrestricted(path)
    assert marker.exists()


def test_reading_self_referential_dict_terminates(tmp_path):
    content = {'x': np.ones((2, 3))}
    content.update(dict.fromkeys(range(1000), content))
    save_pickle(tmp_path / 'v.pkl', content)
    assert read_features(tmp_path / 'v.pkl').shape == (2, 3)

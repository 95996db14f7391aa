import h5py
import numpy as np
import pytest

from mmspl.tracks.track_files import read_tracks
from tests.assertions import raises_input_error
from tests.fileio.feature_files import read_features


def add_external_link(file, other_path):
    file['alias'] = h5py.SoftLink('/group/x')  # It is visited before its target.
    file['group/x'] = h5py.ExternalLink(other_path, 'x')


def add_external_storage(file, other_path):
    file.create_dataset('group/x', (2, 2), 'f4', external=[(other_path, 0, 16)])


def add_virtual_dataset(file, other_path):
    layout = h5py.VirtualLayout((2, 2), 'f4')
    layout[:] = h5py.VirtualSource(other_path, 'x', (2, 2))
    file.create_virtual_dataset('group/x', layout)


@pytest.mark.parametrize('read_file', [read_features, read_tracks])
@pytest.mark.parametrize(
    'add_reference', [add_external_link, add_external_storage, add_virtual_dataset]
)
def test_readers_reject_reference_to_another_file(tmp_path, read_file, add_reference):
    with h5py.File(tmp_path / 'other.h5', 'w') as file:
        file['x'] = np.ones((2, 2), 'f4')
    with h5py.File(tmp_path / 'v.h5', 'w') as file:
        add_reference(file, str(tmp_path / 'other.h5'))
    with raises_input_error('external_reference', 'group/x', location='v.h5'):
        read_file(tmp_path / 'v.h5')


def test_internal_soft_links_are_accepted(tmp_path):
    with h5py.File(tmp_path / 'v.h5', 'w') as file:
        file['x'] = np.ones((2, 3))
        file['alias'] = h5py.SoftLink('/x')
        file['dangling'] = h5py.SoftLink('/missing')
    assert read_features(tmp_path / 'v.h5').shape == (2, 3)

import errno

import numpy as np
import pytest

from mmspl.fileio.features import write_features
from mmspl.fileio.outputs import reject_overwrite, stage_atomic_write
from mmspl.structures import TimeBase
from tests.assertions import raises_input_error


def test_full_disk_error_names_output_file(tmp_path):
    with pytest.raises(OSError, match='disk is full') as caught, stage_atomic_write(tmp_path / 'a'):
        raise OSError(errno.ENOSPC, 'No space left on device')
    assert caught.value.filename == str(tmp_path / 'a')


def test_short_write_of_features_has_errno_and_leaves_no_file(tmp_path):
    resource = pytest.importorskip('resource')
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (4096, limits[1]))
    try:
        with pytest.raises(OSError, match=r'a\.npy') as caught:
            write_features(tmp_path / 'a.npy', np.zeros((999, 99)), TimeBase(1))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert caught.value.errno == errno.EFBIG
    assert not list(tmp_path.iterdir())


def test_reject_overwrite_rejects_unwritable_path(tmp_path):
    (tmp_path / 'file').touch()
    with raises_input_error('output_not_writable', location='results.json'):
        reject_overwrite(tmp_path / 'file/new/results.json', force=True)

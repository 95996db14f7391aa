import os
import runpy

import pytest

import mmspl


@pytest.mark.parametrize('writable', [True, False])
def test_numba_cache_directory_is_set_only_if_defaults_are_read_only(monkeypatch, writable):
    monkeypatch.setattr(os, 'environ', {})
    monkeypatch.setattr(os, 'access', lambda path, mode: writable)
    namespace = runpy.run_path(mmspl.__file__, {'__path__': mmspl.__path__})
    assert os.path.isdir(os.environ.get('NUMBA_CACHE_DIR', '')) != writable
    if not writable:
        namespace['_kernel_cache'].cleanup()

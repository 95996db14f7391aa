"""Point-supervised temporal action localization, as an MMAction2 plugin."""

import os

__version__ = '0.1.0'


def _is_writable(path: str) -> bool:
    while not os.path.exists(path):
        path = os.path.dirname(path)
    return os.access(path, os.W_OK)


# numba caches kernels beside the source, or else in the user's cache directory. Where both are
# read-only, as in many containers, it raises on importing them.
_user_cache = os.path.abspath(os.environ.get('XDG_CACHE_HOME') or os.path.expanduser('~/.cache'))
if not (os.environ.get('NUMBA_CACHE_DIR') or any(map(_is_writable, [__path__[0], _user_cache]))):
    import tempfile

    _kernel_cache = tempfile.TemporaryDirectory(prefix='mmspl-')
    os.environ['NUMBA_CACHE_DIR'] = _kernel_cache.name

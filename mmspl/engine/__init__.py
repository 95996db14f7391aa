"""The runner, loops, hooks and checkpoints. Importing this package registers its components."""

import mmspl.upstream  # noqa: F401

from . import hooks, loops, runner  # noqa: F401

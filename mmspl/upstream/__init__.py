"""Patches that let the OpenMMLab stack run on current versions of Python and PyTorch.

Import this package before MMAction2. Each patch changes only behavior that would otherwise fail
or be unsafe.
"""

from . import configs, imports, schedulers, weights
from .configs import SHIPPED_PREFIX, get_shipped_config_dir
from .weights import load_weights

__all__ = ['SHIPPED_PREFIX', 'get_shipped_config_dir', 'load_weights']

imports.patch_find_loader()
imports.patch_mmaction_imports()
configs.patch_package_lookup()
configs.patch_base_config_lookup()
schedulers.patch_one_cycle_scheduler()
weights.patch_checkpoint_loader()

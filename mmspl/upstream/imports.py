"""Patches that make mmengine and MMAction2 importable."""

import importlib.util
import pkgutil
import sys
import warnings
from pathlib import Path
from types import ModuleType
from typing import Any

from mmspl.errors import InputError


def has_module(name: str) -> bool:
    """Return whether a top-level module is importable, without importing it."""
    return name in sys.modules or importlib.util.find_spec(name) is not None


def _register_stub_module(name: str, **attributes: object) -> None:
    module = ModuleType(name)
    vars(module).update(attributes)
    sys.modules.setdefault(name, module)


def patch_mmaction_imports() -> None:
    """Replace the submodules that break ``import mmaction.models`` with stubs.

    Raises:
        InputError: If MMAction2 is not installed.
    """
    spec = importlib.util.find_spec('mmaction')
    if spec is None or spec.origin is None:
        raise InputError(
            'MMAction2 is not installed. Where decord has no wheel (macOS, Linux on Arm), install'
            ' it with: pip install --no-deps mmaction2==1.2.0',
            code='missing_dependency',
        )
    # The 1.2.0 wheel omits this subpackage.
    if not (Path(spec.origin).parent / 'models/localizers/drn').exists():
        _register_stub_module('mmaction.models.localizers.drn.drn', DRN=None)
    # This one imports the undeclared importlib_metadata, and fails with current transformers.
    if not has_module('importlib_metadata') or has_module('transformers'):
        _register_stub_module('mmaction.models.multimodal', __all__=[])
    # mmcv-lite warns about a compiled operator that no MMAction2 backbone uses.
    warnings.filterwarnings('ignore', 'Fail to import ``MultiScaleDeformableAttention``')


def patch_find_loader() -> None:
    """Provide ``pkgutil.find_loader``, which mmengine calls and Python 3.14 removed."""

    def find_loader(name: str) -> Any:
        spec = importlib.util.find_spec(name)
        return spec.loader if spec else None

    vars(pkgutil).setdefault('find_loader', find_loader)

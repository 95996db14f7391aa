"""Patches to how mmengine finds and reads configs."""

import importlib.util
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import mmengine.config.config as config_module
from mmengine.config.utils import MODULE2PACKAGE

from .imports import has_module

SHIPPED_PREFIX = 'mmspl::'


def get_shipped_config_dir() -> Path:
    """Return the directory of the configs that ``mmspl::NAME.py`` refers to.

    Returns:
        ``configs/`` inside the installed package or, in a checkout, next to it.
    """
    package_dir = Path(__file__).parents[1]
    if (package_dir / 'configs').is_dir():
        return package_dir / 'configs'
    return package_dir.parent / 'configs'


def _find_package_dir(distribution: str) -> str | None:
    """Return the package directory of a distribution such as mmaction2, if it is installed."""
    module_names = (module for module, name in MODULE2PACKAGE.items() if name == distribution)
    spec = importlib.util.find_spec(next(module_names, distribution))
    return str(Path(spec.origin).parent) if spec and spec.origin else None


def patch_package_lookup() -> None:
    """Resolve ``mmaction::`` bases without ``pkg_resources``, which setuptools 82 removed."""
    if not has_module('pkg_resources'):
        config_module.get_installed_path = _find_package_dir
        config_module.is_installed = lambda package: _find_package_dir(package) is not None


def patch_base_config_lookup() -> None:
    """Let a config's ``_base_`` name a shipped config as ``mmspl::NAME.py``."""
    original_get_cfg_path = config_module.Config._get_cfg_path

    def get_cfg_path(base: str, filename: str) -> tuple[str, str | None]:
        if base.startswith(SHIPPED_PREFIX):
            # The scope is None, because mmspl's components are in MMAction2's registries.
            return str(get_shipped_config_dir() / base.removeprefix(SHIPPED_PREFIX)), None
        return original_get_cfg_path(base, filename)

    config_module.Config._get_cfg_path = staticmethod(get_cfg_path)


@contextmanager
def skip_byte_order_marks() -> Iterator[None]:
    """Make mmengine accept a config with a UTF-8 byte order mark, inside the block."""

    def open_config(file: Any, mode: str = 'r', **options: Any) -> Any:
        if mode == 'r':
            options['encoding'] = 'utf-8-sig'
        return open(file, mode, **options)

    config_module.open = open_config
    try:
        yield
    finally:
        vars(config_module).pop('open', None)

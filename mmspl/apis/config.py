"""Loading a config and building its runner, with config errors reported as ``InputError``."""

import copy
import difflib
import re
import sys
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

from mmengine.config import Config
from mmengine.registry import RUNNERS, DefaultScope
from mmengine.runner import Runner

import mmspl.plugin  # noqa: F401
from mmspl.config_migration import migrate_config
from mmspl.datasets import TOP_LEVEL_OPTIONS
from mmspl.errors import InputError
from mmspl.upstream import SHIPPED_PREFIX, get_shipped_config_dir
from mmspl.upstream.configs import skip_byte_order_marks

ConfigSource: TypeAlias = str | Path | Config

CONFIG_SUFFIXES = ('.py', '.json', '.yaml', '.yml')
# Top-level keys that the runner reads, whether or not a config sets them.
_RUNNER_KEYS = {
    'activation_checkpointing', 'auto_scale_lr', 'compile', 'cross_validation', 'custom_hooks',
    'custom_imports', 'device', 'env_cfg', 'experiment_name', 'find_unused_parameters',
    'launcher', 'load_from', 'log_level', 'log_processor', 'model_wrapper_cfg', 'param_scheduler',
    'randomness', 'resume', 'sync_bn', 'test_cfg', 'test_dataloader', 'test_evaluator', 'val_cfg',
    'val_dataloader', 'val_evaluator', 'warm_start', 'work_dir',
}  # fmt: skip
# By error code, the messages with which mmengine and Python reject a component's config.
_BUILD_ERROR_PATTERNS = {
    'unknown_component': re.compile(r'\S+ is not in the \S+ registry'),
    'unknown_key': re.compile(r"\S+__init__\(\) got an unexpected keyword .*'"),
    'missing_key': re.compile(r"\S+__init__\(\) missing \d+ required .*'"),
    'invalid_config': re.compile(r'\w+_dataloader, .* should be either all None or not None'),
}


def load_config(config: ConfigSource, options: Mapping[str, Any] | None = None) -> Config:
    """Load a config, apply overrides, and select MMAction2's registries as the default scope.

    Args:
        config: A ``Config``, the path of one, or ``mmspl::NAME.py`` for a shipped config.
        options: Overrides by dotted key, such as ``{'train_cfg.max_iters': 100}``.

    Returns:
        A new ``Config``, with retired keys migrated. The argument is not modified.

    Raises:
        InputError: If the file is missing or invalid, or an override has an unknown key.
    """
    cfg = copy.deepcopy(config) if isinstance(config, Config) else _read_config(str(config))
    if 'model' not in cfg:
        raise InputError(
            "The config has no 'model' key. `mmspl init` writes a complete config.",
            code='missing_key',
            location=cfg.filename,
        )
    migrate_config(cfg)
    for key, value in (options or {}).items():
        _apply_override(cfg, key, value)
    migrate_config(cfg)  # An override may name a retired key too.

    scope = DefaultScope.get_current_instance()
    if scope is None or scope.scope_name != 'mmaction':
        DefaultScope.get_instance(f'mmspl-{id(scope)}', scope_name='mmaction')
    return cfg


@contextmanager
def translate_config_errors(cfg: Config) -> Iterator[None]:
    """Raise ``InputError`` for an unknown component or argument that is built inside the block.

    Args:
        cfg: The config being built, whose file becomes the error's location.
    """
    try:
        yield
    except InputError:
        raise
    except (KeyError, TypeError, ValueError) as error:
        message = str(error.args[0]) if error.args else ''
        for code, pattern in _BUILD_ERROR_PATTERNS.items():
            if match := pattern.match(message):
                raise InputError(f'{match[0]}.', code=code, location=cfg.filename) from error
        raise


def resolve_work_dir(cfg: Config, work_dir: str | Path | None = None) -> Path:
    """Return the work directory of a run.

    Args:
        cfg: The config.
        work_dir: Takes precedence over the config's ``work_dir``, which takes precedence over
            ``work_dirs/<config name>``.
    """
    config_name = Path(cfg.filename).stem if cfg.filename else 'mmspl'
    return Path(work_dir or cfg.get('work_dir') or f'work_dirs/{config_name}').expanduser()


def build_runner(cfg: Config, work_dir: str | Path | None) -> Runner:
    """Return the runner that a config describes.

    Args:
        cfg: A config from ``load_config``. Its ``work_dir`` is set in place.
        work_dir: See ``resolve_work_dir``.
    """
    cfg.work_dir = str(resolve_work_dir(cfg, work_dir))
    return RUNNERS.build(cfg)


def _read_config(name: str) -> Config:
    path = _find_config_file(name)
    try:
        # custom_imports may name modules in the config's directory.
        with _extend_import_path(path.absolute().parent), skip_byte_order_marks():
            return Config.fromfile(path)
    except Exception as error:  # A config is a Python program, and may raise anything.
        line_number = _find_error_line(error, path)
        cause = error.__cause__ or error
        description = cause.msg if isinstance(cause, SyntaxError) else cause
        raise InputError(
            f'{type(cause).__name__}: {description}',
            code='invalid_config',
            location=f'{name}:{line_number}' if line_number else name,
        ) from error


def _find_config_file(name: str) -> Path:
    if name.startswith(SHIPPED_PREFIX):
        path = get_shipped_config_dir() / name.removeprefix(SHIPPED_PREFIX)
    else:
        path = Path(name).expanduser()
    if not path.is_file():
        raise InputError(
            f'No such config file.{_suggest_shipped_config(path.name)}',
            code='missing_file',
            location=name,
        )
    if path.suffix not in CONFIG_SUFFIXES:
        raise InputError(
            'This is not a config file. Pass the config (.py) first and the checkpoint second.',
            code='unsupported_format',
            location=name,
        )
    return path


def _suggest_shipped_config(file_name: str) -> str:
    config_dir = get_shipped_config_dir()
    shipped_names = [str(path.relative_to(config_dir)) for path in config_dir.rglob('*.py')]
    matches = difflib.get_close_matches(file_name, shipped_names, n=1, cutoff=0.8)
    return f' Did you mean {SHIPPED_PREFIX}{matches[0]}?' if matches else ''


@contextmanager
def _extend_import_path(directory: Path) -> Iterator[None]:
    entry = str(directory)
    sys.path.append(entry)
    try:
        yield
    finally:
        # Remove the last occurrence: the directory may have been on the path before.
        last_index = max(index for index, other in enumerate(sys.path) if other == entry)
        del sys.path[last_index]


def _find_error_line(error: Exception, config_path: Path) -> int | None:
    """Return the line of the config file at which ``error`` was raised, if it is known."""
    if isinstance(error, SyntaxError):
        return error.lineno
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if frame.filename == str(config_path.absolute()):
            return frame.lineno
    return None


def _apply_override(cfg: Config, key: str, value: Any) -> None:
    # mmengine accepts and ignores any new top-level key, so a typo would go unnoticed.
    valid_keys = {*_RUNNER_KEYS, *TOP_LEVEL_OPTIONS, *cfg}
    top_level_key = key.partition('.')[0]
    if top_level_key not in valid_keys:
        nested_keys = [
            f'{name}.{top_level_key}'
            for name, section in cfg.items()
            if isinstance(section, dict) and top_level_key in section
        ]
        matches = nested_keys or difflib.get_close_matches(top_level_key, valid_keys, n=1)
        suggestion = f' Did you mean {matches[0]}?' if matches else ''
        raise InputError(
            f'The config has no key {top_level_key!r}.{suggestion}', code='unknown_key'
        )
    try:
        cfg.merge_from_dict({key: value})
    except (KeyError, TypeError) as error:
        raise InputError(
            f'Cannot override this key: {error}', code='invalid_value', location=key
        ) from error

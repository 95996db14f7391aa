"""The arguments of every command that takes a config."""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from mmspl.cli.messages import render_flags
from mmspl.errors import InputError

if TYPE_CHECKING:
    from mmengine.config import Config

_QUOTES = '\'"'


def add_config_arguments(parser: argparse.ArgumentParser, **argument_options: Any) -> None:
    """Add the positional ``config`` and ``--cfg-options``.

    Args:
        parser: The command's parser.
        **argument_options: Passed to ``add_argument`` for ``config``.
    """
    argument_options.setdefault('help', 'a config file, or mmspl::NAME.py for a shipped one')
    parser.add_argument('config', **argument_options)
    parser.add_argument(
        '--cfg-options',
        nargs='+',
        action='extend',
        default=[],
        metavar='KEY=VALUE',
        help='config overrides, such as train_cfg.max_iters=500; write lists as "[a,b]"',
    )


def add_device_argument(parser: argparse.ArgumentParser) -> None:
    """Add ``--device``."""
    parser.add_argument('--device', help='cpu, cuda or cuda:N (default: CUDA if available)')


def add_runner_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the work directory, device and launcher flags of ``train`` and ``test``."""
    parser.add_argument(
        '--work-dir',
        help="default: work_dirs/CONFIG_NAME for training, the checkpoint's directory for testing",
    )
    add_device_argument(parser)
    parser.add_argument(
        '--launcher',
        choices=['none', 'pytorch', 'slurm', 'mpi'],
        help='the launcher that started the processes of a distributed job',
    )
    # torch.distributed.launch passes this flag, in addition to setting LOCAL_RANK.
    parser.add_argument('--local_rank', '--local-rank', type=int, help=argparse.SUPPRESS)


def parse_config_overrides(args: argparse.Namespace) -> dict[str, Any]:
    """Return ``--cfg-options`` by dotted key, and set up mmengine's logging for the console."""
    _configure_console_logging()
    return dict(map(_parse_override, args.cfg_options))


def load_config_from_args(args: argparse.Namespace) -> 'Config':
    """Return the config that the command line names, with ``--cfg-options`` applied."""
    from mmspl.apis.config import load_config

    return load_config(args.config, parse_config_overrides(args))


@contextmanager
def use_runner_config(args: argparse.Namespace) -> Iterator['Config']:
    """Yield the config with ``--launcher`` and ``--device`` applied; then end the process group."""
    import torch.distributed

    cfg = load_config_from_args(args)
    if args.launcher:
        cfg.launcher = args.launcher
    if args.device:
        cfg.device = args.device
    yield cfg
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        torch.distributed.destroy_process_group()


def _configure_console_logging() -> None:
    from mmengine.logging import MMLogger

    from mmspl.engine.console import install_console_handler, set_message_renderer

    install_console_handler(MMLogger.get_current_instance())
    set_message_renderer(render_flags)


def _parse_override(text: str) -> tuple[str, Any]:
    from mmspl.engine.mmengine_internals import parse_option_value

    key, separator, value = text.partition('=')
    if not key or not separator:
        raise InputError(
            f'--cfg-options takes KEY=VALUE, not {text!r}. Put it after the positional arguments.',
            code='invalid_value',
            option='cfg_options',
        )
    # mmengine's parser removes every space, including those in a path.
    is_sequence = value.lstrip(_QUOTES).startswith(('[', '('))
    if ' ' in value.strip() and not is_sequence:
        return key, value.strip(_QUOTES)
    try:
        return key, parse_option_value(value)
    except ValueError as error:
        raise InputError(
            str(error), code='invalid_value', location=key, option='cfg_options'
        ) from error

"""Printing the library's messages, with option names rendered as the running command's flags."""

import argparse
import re
import shlex
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from mmspl.errors import OPTION_REFERENCE

_active_parser: ContextVar[argparse.ArgumentParser | None] = ContextVar('parser', default=None)


@contextmanager
def use_parser_flags(parser: argparse.ArgumentParser) -> Iterator[None]:
    """Render option names as the flags of ``parser`` inside the block."""
    token = _active_parser.set(parser)
    try:
        yield
    finally:
        _active_parser.reset(token)


def render_flags(message: object) -> str:
    """Return a message with each option that the running command has written as its flag.

    An option is a name in backticks, alone or as ``name=value``. Any other stays as it is, and
    then reads as a config key.
    """
    return OPTION_REFERENCE.sub(_render_option, str(message))


def print_messages(messages: Iterable[object], prefix: str = '') -> None:
    """Print notes, warnings or diagnostics to standard error, one on each line.

    Args:
        messages: Strings or diagnostics from the library.
        prefix: Text before each, such as ``'Warning: '``.
    """
    for message in messages:
        print(prefix + render_flags(message), file=sys.stderr)


def _render_option(match: re.Match[str]) -> str:
    flag = _find_flag(match['name'])
    if flag is None:
        return match[0]
    value = match['value']
    if value in (None, 'True'):
        return flag
    return f'{flag} {shlex.quote(value)}'


def _find_flag(option: str) -> str | None:
    parser = _active_parser.get()
    actions = [action for action in parser._actions if action.option_strings] if parser else []
    hyphenated = '--' + option.replace('_', '-')
    if any(hyphenated in action.option_strings for action in actions):
        return hyphenated
    # A flag with another spelling, such as --column for `columns`, has the option as its `dest`.
    destinations = (option, f'reading_{option}')
    return next((a.option_strings[-1] for a in actions if a.dest in destinations), None)

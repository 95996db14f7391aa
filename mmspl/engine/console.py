"""Console logging without prefixes or mmengine's routine records. The log file has everything."""

import logging
import sys
from collections.abc import Callable
from pathlib import Path

import mmengine
from mmengine.logging import MMLogger
from tqdm import tqdm
from typing_extensions import override

# Pass as `extra=` to keep a record off the console.
FILE_ONLY = {'file_only': True}

_MMENGINE_DIR = Path(mmengine.__file__).parent
_DISPLAYED_MMENGINE_MODULES = ('checkpoint_hook', 'early_stopping_hook')

_render_message: Callable[[str], str] = str


class _ConsoleHandler(logging.Handler):
    """Writes through ``tqdm.write``, which keeps a progress bar below the message."""

    @override
    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.WARNING:
            message = _render_message(record.getMessage())
            tqdm.write(f'{record.levelname.lower()}: {message}', file=sys.stderr)
        elif not _is_file_only(record):
            tqdm.write(_render_message(record.getMessage()), file=sys.stdout)
            sys.stdout.flush()


def _is_file_only(record: logging.LogRecord) -> bool:
    if getattr(record, 'file_only', False) or str(record.msg).startswith('paramwise_options'):
        return True
    if record.module in _DISPLAYED_MMENGINE_MODULES:
        return False
    # print_log is defined in mmengine, but its records come from its callers.
    return Path(record.pathname).is_relative_to(_MMENGINE_DIR) and record.funcName != 'print_log'


def install_console_handler(logger: MMLogger) -> None:
    """Replace the logger's stream handler with the concise console handler."""
    for index, handler in enumerate(logger.handlers):
        if type(handler) is logging.StreamHandler:
            console_handler = _ConsoleHandler(handler.level)
            console_handler.filters = handler.filters
            logger.handlers[index] = console_handler
        elif isinstance(handler, logging.FileHandler):
            # On a full disk, report one error, not a traceback for each lost record.
            handler.handleError = lambda record: None  # type: ignore[method-assign]


def set_message_renderer(render_message: Callable[[str], str]) -> None:
    """Pass every console message through a function, such as one that renders options as flags."""
    global _render_message
    _render_message = render_message

"""The text style of all figures, and saving them as SVG, PDF or PNG."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure
from matplotlib.font_manager import get_font_names

from mmspl.fileio.outputs import reject_overwrite, stage_atomic_write, validate_suffix
from mmspl.formatting import format_cell

# The fallback order for each character.
FONTS = ['DejaVu Sans', 'Noto Sans CJK JP', 'Microsoft YaHei', 'Arial Unicode MS']

# Stored in the metadata, by which an earlier figure is recognized as safe to overwrite.
_CREATOR = 'mmspl figure'
_METADATA_SEARCH_BYTES = 1 << 26
_DPI = 200
_MAX_PIXELS_PER_SIDE = 16_000


@contextmanager
def use_figure_style() -> Iterator[None]:
    """Draw names verbatim and in any script, and keep text editable in vector files."""
    style = {
        'text.parse_math': False,  # A label such as "$5 to $10" is not a formula.
        'text.usetex': False,
        'font.family': _list_installed_fonts(),
        'svg.fonttype': 'none',
        'pdf.fonttype': 42,
    }
    with matplotlib.rc_context(style), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings('ignore', 'Glyph .* missing')
        yield


def validate_figure_path(path: str | Path, force: bool) -> None:
    """Check, before the computation, that ``save_figure`` may write to a file.

    Args:
        path: The file to write.
        force: Allow overwriting a file that mmspl did not write.
    """
    validate_suffix(path, '.svg', '.pdf', '.png')
    if not force and Path(path).is_file():
        with Path(path).open('rb') as file:
            force = _CREATOR.encode() in file.read(_METADATA_SEARCH_BYTES)
    reject_overwrite(path, force)


def save_figure(figure: Figure, path: str | Path) -> None:
    """Write a figure atomically.

    Args:
        figure: The figure.
        path: A file whose suffix selects the format.
    """
    dpi = min(_DPI, _MAX_PIXELS_PER_SIDE / figure.get_size_inches().max())
    with use_figure_style(), stage_atomic_write(path) as temporary_path:
        figure.savefig(temporary_path, dpi=dpi, metadata={'Creator': _CREATOR})


def truncate_text(text: str, max_length: int) -> str:
    """Remove control characters, and replace the middle of a long text with an ellipsis.

    Args:
        text: A name.
        max_length: The maximum number of characters.
    """
    text = format_cell(text)
    if len(text) <= max_length:
        return text
    return f'{text[: max_length // 2]}…{text[1 - max_length // 2 :]}'


@cache
def _list_installed_fonts() -> list[str]:
    return [font for font in FONTS if font in get_font_names()]

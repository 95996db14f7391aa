"""Counts, name lists, suggestions and tables as plain text."""

import unicodedata
from collections.abc import Iterable, Sequence
from typing import SupportsInt

TableCell = str | int | float | None
TableRow = Sequence[TableCell]

_MAX_NAME_LENGTH = 100


def format_count(count: SupportsInt, noun: str) -> str:
    """Return a count with its noun, such as ``1 video`` or ``2,000 videos``.

    Args:
        count: The number.
        noun: The singular of a noun whose plural ends in ``s``.
    """
    plural_suffix = '' if count == 1 else 's'
    return f'{int(count):,} {noun}{plural_suffix}'


def format_names(names: Iterable[str], max_count: int = 8) -> str:
    """Return names quoted and joined for a message.

    Args:
        names: The names. Each is truncated to 100 characters.
        max_count: How many to list; the rest are counted.
    """
    names = list(names)
    text = ', '.join(repr(name[:_MAX_NAME_LENGTH]) for name in names[:max_count])
    if len(names) > max_count:
        text += f' and {len(names) - max_count} more'
    return text


def find_closest_name(name: str, choices: Iterable[str]) -> str | None:
    """Return the choice that is most similar to ``name``, or None if none is similar.

    Args:
        name: A name that may be misspelled. Case is ignored.
        choices: The valid names.
    """
    from rapidfuzz import fuzz, process

    match = process.extractOne(
        name, list(choices), scorer=fuzz.ratio, processor=str.casefold, score_cutoff=45
    )
    return match[0] if match else None


def format_suggestion(name: str, choices: Iterable[str]) -> str:
    """Return `` Did you mean 'x'?`` with its leading space, or an empty string.

    Args:
        name: A name that may be misspelled.
        choices: The valid names.
    """
    closest_name = find_closest_name(name, choices)
    return '' if closest_name is None else f' Did you mean {closest_name!r}?'


def format_cell(value: TableCell) -> str:
    """Return a float with two decimals, None as a dash, and text without control characters."""
    if value is None:
        return '-'
    if isinstance(value, float):
        return f'{value:.2f}'
    return ''.join(' ' if unicodedata.category(char) == 'Cc' else char for char in str(value))


def format_table(rows: Sequence[TableRow]) -> str:
    """Return rows as text, with the first column aligned left and the others right."""
    cells = [[format_cell(value) for value in row] for row in rows]
    widths = [max(map(_measure_width, column)) for column in zip(*cells, strict=True)]
    lines = []
    for name, *values in cells:
        columns = [name + _make_padding(name, widths[0])]
        for value, width in zip(values, widths[1:], strict=True):
            columns.append(_make_padding(value, width) + value)
        lines.append('  '.join(columns).rstrip())
    return '\n'.join(lines)


def _make_padding(text: str, width: int) -> str:
    return ' ' * (width - _measure_width(text))


def _measure_width(text: str) -> int:
    """Return the terminal columns that ``text`` takes; East Asian wide characters take two."""
    return sum(2 if unicodedata.east_asian_width(char) in 'WF' else 1 for char in text)

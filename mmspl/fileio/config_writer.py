"""Serialization of settings as Python config source."""

import keyword
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

MAX_LINE_LENGTH = 100
_INDENT_WIDTH = 4
_UNPACK_KEY = '**'  # Its value is unpacked, as in `dict(**common)`.


class RawExpression(str):
    """Source text that is written without quotes, such as the name of a config variable."""


class CommentedDict(dict):
    """A dict that is written with comments above some of its keys.

    Args:
        values: The dict's items.
        comments: One-line comments by key.
    """

    def __init__(self, values: Mapping[str, Any], comments: Mapping[str, str]) -> None:
        super().__init__(values)
        self.comments = comments


class _Element(NamedTuple):
    """The source of one list item or keyword argument."""

    source: str
    is_keyword: bool = False
    comment: str | None = None


def format_config(values: Mapping[str, Any]) -> str:
    """Return one assignment for each key, from which mmengine reads back the same values."""
    lines = []
    for key, value in values.items():
        prefix = f'{key} = '
        lines.append(f'{prefix}{_format_value(value, 0, len(prefix))}\n')
    return ''.join(lines)


def _format_value(value: Any, indent: int, prefix_length: int = 0) -> str:
    """Return the source of a value that starts at column ``indent + prefix_length``."""
    if isinstance(value, RawExpression):
        return value
    if isinstance(value, str):
        # mmengine substitutes {{ ... }} in a config's text before Python parses it.
        return repr(value).replace('{', r'\x7b')
    if isinstance(value, float) and not math.isfinite(value):
        return f"float('{value}')"
    if isinstance(value, Mapping):
        return _format_mapping(value, indent, prefix_length)
    if isinstance(value, list | tuple):
        elements = [_Element(_format_value(item, indent + _INDENT_WIDTH)) for item in value]
        if isinstance(value, list):
            return _join_elements(elements, '[', ']', indent, prefix_length)
        closing = ',)' if len(value) == 1 else ')'
        return _join_elements(elements, '(', closing, indent, prefix_length)
    return repr(value)


def _format_mapping(mapping: Mapping[Any, Any], indent: int, prefix_length: int) -> str:
    """Return ``dict(key=value, ...)``, or ``dict([(key, value), ...])`` for other keys."""
    opening = 'dict('
    if not all(key == _UNPACK_KEY or _is_argument_name(key) for key in mapping):
        pairs = _format_value(list(mapping.items()), indent, prefix_length + len(opening))
        return f'{opening}{pairs})'
    comments = mapping.comments if isinstance(mapping, CommentedDict) else {}
    elements = []
    for key, value in mapping.items():
        prefix = key if key == _UNPACK_KEY else f'{key}='
        source = prefix + _format_value(value, indent + _INDENT_WIDTH, len(prefix))
        elements.append(_Element(source, is_keyword=True, comment=comments.get(key)))
    return _join_elements(elements, opening, ')', indent, prefix_length)


def _join_elements(
    elements: list[_Element], opening: str, closing: str, indent: int, prefix_length: int
) -> str:
    """Return bracketed elements on one line if they fit, and otherwise on indented lines."""
    single_line = opening + ', '.join(element.source for element in elements) + closing
    fits = indent + prefix_length + len(single_line) < MAX_LINE_LENGTH and '\n' not in single_line
    if fits and not any(element.comment for element in elements):
        return single_line

    padding = ' ' * (indent + _INDENT_WIDTH)
    lines: list[str] = []
    for element in elements:
        if element.comment:
            lines.append(f'{padding}# {element.comment}')
        if lines and not element.is_keyword:  # List items fill each line.
            extended_line = f'{lines[-1]} {element.source},'
            if '\n' not in extended_line and len(extended_line) <= MAX_LINE_LENGTH:
                lines[-1] = extended_line
                continue
        lines.append(f'{padding}{element.source},')
    return '\n'.join([opening, *lines, ' ' * indent + closing[-1]])


def _is_argument_name(key: object) -> bool:
    # Python applies Unicode normalization to identifiers that are not ASCII.
    return (
        isinstance(key, str) and key.isascii() and key.isidentifier() and not keyword.iskeyword(key)
    )

"""Conversion of settings to JSON values, and descriptions of their differences."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from mmspl.formatting import format_names

# Phrases that state where each of two compared values comes from.
Origins = tuple[str, str]
CHECKPOINT_AND_CURRENT: Origins = ('in the checkpoint', 'here')

_MAX_VALUE_LENGTH = 120


def to_json_value(value: Any) -> Any:
    """Return a deep copy that has only JSON types, so it loads safely and compares by value."""
    return json.loads(json.dumps(value, default=_encode_object))


def iter_differences(
    first: Any, second: Any, name: str = '', origins: Origins = CHECKPOINT_AND_CURRENT
) -> Iterator[str]:
    """Yield a description of each setting that differs between two JSON values.

    Dicts, and lists of dicts of equal length, are compared recursively. A missing key equals None.

    Args:
        first: A JSON value.
        second: The value to compare it with.
        name: The dotted key of both values.
        origins: Where each value comes from.
    """
    if _are_parallel_dict_lists(first, second):
        first, second = dict(enumerate(first)), dict(enumerate(second))
    if isinstance(first, dict) and isinstance(second, dict):
        for key in {**first, **second}:
            if key != '_scope_':
                nested_name = f'{name}.{key}'.lstrip('.')
                yield from iter_differences(first.get(key), second.get(key), nested_name, origins)
    elif first != second:
        yield (
            f'{name} is {_format_value(first)} {origins[0]}, '
            f'but {_format_value(second)} {origins[1]}'
        )


def find_name_differences(
    noun: str, first: Iterable[str], second: Iterable[str], origins: Origins
) -> list[str]:
    """Return one line with the names that only one of two collections has, or no line.

    Args:
        noun: What the names are, in the plural.
        first: Names in any order. Repetitions count.
        second: The names to compare them with.
        origins: Where each collection comes from.
    """
    first_counts, second_counts = Counter(first), Counter(second)
    exclusive_names = first_counts - second_counts, second_counts - first_counts
    phrases = [
        f'{format_names(names)} only {origin}'
        for names, origin in zip(exclusive_names, origins, strict=True)
        if names
    ]
    return [f'the {noun} differ: {"; ".join(phrases)}'] if phrases else []


def find_class_differences(
    first: Sequence[str], second: Sequence[str], origins: Origins = CHECKPOINT_AND_CURRENT
) -> list[str]:
    """Return how two class lists differ in their names or, failing that, in their order.

    Args:
        first: Class names.
        second: The class names to compare them with.
        origins: Where each list comes from.
    """
    if name_differences := find_name_differences('classes', first, second, origins):
        return name_differences
    return list(iter_differences(list(first), list(second), 'the class order', origins))


def _encode_object(value: Any) -> Any:
    """Return an array, tensor or NumPy scalar as Python numbers, and anything else as text."""
    return value.tolist() if hasattr(value, 'tolist') else str(value)


def _are_parallel_dict_lists(first: Any, second: Any) -> bool:
    if not (isinstance(first, list) and isinstance(second, list) and len(first) == len(second)):
        return False
    return all(isinstance(element, dict) for element in first + second)


def _format_value(value: object) -> str:
    text = 'not set' if value is None else repr(value)
    return text if len(text) <= _MAX_VALUE_LENGTH else f'{text[:_MAX_VALUE_LENGTH]}...'


def reject_unknown_keys(values: Iterable[str], valid_keys: Iterable[str]) -> None:
    """Raise ``ValueError`` if stored data has a key that this version does not write.

    Args:
        values: A stored dict.
        valid_keys: The keys that it may have.
    """
    if unknown_keys := sorted(set(values) - set(valid_keys)):
        raise ValueError(f'unknown keys {unknown_keys}')

"""Options that provide one number per video: frame rates and durations."""

import math
from collections.abc import Mapping
from contextlib import suppress
from fractions import Fraction
from pathlib import Path
from typing import Any

from mmspl.errors import InputError
from mmspl.fileio.names import NameIndex
from mmspl.fileio.text import load_json
from mmspl.fileio.times import TimeParseError, parse_time

# One number for all videos, a mapping from video names, or the path of a JSON file with one.
PerVideoValue = float | Mapping[str, float] | str | None


def parse_positive_number(value: object) -> float | None:
    """Parse ``29.97``, ``'29,97'`` or ``'30000/1001'``; return None unless finite and positive."""
    text = str(value).replace(',', '.')
    try:
        number = float(Fraction(text) if '/' in text else text)
    except (ValueError, ArithmeticError):
        return None
    return number if 0 < number < math.inf else None


class PerVideoLookup:
    """A callable that returns a video's frame rate or duration.

    Args:
        value: One number for all videos, a mapping from video names, or the path of a JSON file
            with such a mapping. A mapping's values may be ActivityNet records.
        key: ``'fps'`` or ``'duration'``, the field of an ActivityNet record.

    Attributes:
        values: The unparsed values by video name; empty if one number applies to all videos.
        has_records: Whether they come from ActivityNet records, which may cover another subset.
    """

    def __init__(self, value: PerVideoValue | Path, key: str) -> None:
        self._key = key
        self._option = 'durations' if key == 'duration' else key
        self._default = parse_positive_number(value)
        self._path: str | None = None
        entries: Any = {} if value is None or self._default else value
        if isinstance(entries, str | Path) and Path(entries).exists():
            self._path = str(entries)
            document = load_json(entries)
            entries = document.get('database', document) if isinstance(document, dict) else None
        if not isinstance(entries, Mapping):
            raise InputError(
                f'`{self._option}` must be a positive number, or a JSON file with one for each '
                f'video, not {value!r}.',
                code='invalid_value',
                option=self._option,
            )
        self.values = {
            str(video): entry.get(key) if isinstance(entry, Mapping) else entry
            for video, entry in entries.items()
        }
        self.has_records = any(isinstance(entry, Mapping) for entry in entries.values())
        self._video_index = NameIndex(self.values)

    def __call__(self, video: str) -> float | None:
        """Return a video's number, or None if it has no entry.

        Raises:
            InputError: If the entry is invalid, or the name matches several entries.
        """
        name = self._video_index.find_name(video) if self.values else None
        if name is None or self.values[name] is None:
            return self._default
        value = self.values[name]
        if self._key == 'duration' and isinstance(value, str):
            with suppress(TimeParseError):
                value = parse_time(value.strip())
        if number := parse_positive_number(value):
            return number
        expected = 'seconds, mm:ss or hh:mm:ss' if self._key == 'duration' else 'a positive number'
        raise InputError(
            f'the `{self._option}` entry of {name!r} must be {expected}, '
            f'not {self.values[name]!r}.',
            code='invalid_value',
            location=self._path,
            option=self._option,
        )

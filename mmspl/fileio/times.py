"""Parsing of times: numbers, clock times, times with units, and SMPTE timecodes."""

import math
import re
import unicodedata
from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from mmspl.errors import Diagnostic
from mmspl.structures.array_types import FloatArray
from mmspl.structures.time_base import convert_frames_to_seconds

NumberT = TypeVar('NumberT', float, FloatArray)

TIMECODE_PATTERN = re.compile(r'(\d\d?)[:;]([0-5]\d)[:;]([0-5]\d)([:;])(\d\d)')
# For callers that require a time in a cell that `parse_time_column` finds empty.
MISSING_TIME_ERROR = Diagnostic('the time is missing.', 'missing_time')

_CLOCK_PATTERN = re.compile(r'(?:(\d{1,6}):(?=[0-5]?\d:))?(\d{1,6}):([0-5]?\d(?:[.,]\d+)?)')
_UNIT_SUFFIX_PATTERN = re.compile(r'([\d.,]+) ?(ms|s|secs?|seconds?)', re.IGNORECASE)
_THOUSANDS_PATTERN = re.compile(r"[1-9]\d{0,2}([,. '\u2019])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")
# The separator of "1,250" may be a decimal or a thousands separator.
_AMBIGUOUS_SEPARATOR_PATTERN = re.compile(r'[1-9]\d{0,2}[.,]\d{3}')
_OVER_24_HOURS_PATTERN = re.compile(r'(2[4-9]|[3-9]\d|[1-9]\d\d+):(\d\d):([\d.,]+)')
_COMPONENT = r'(\d{1,6}(?:[.,]\d+)?) ?'
# Such as 1h30m, 1m05s or 1'05".
_COMPOUND_PATTERN = re.compile(
    rf'(?:{_COMPONENT}(?:h|hrs?|hours?) ?)?'
    rf"(?:{_COMPONENT}(?:m|mins?|minutes?|['\u2019\u2032]) ?)?"
    r"(?:([0-5]?\d(?:[.,]\d+)?) ?(s|secs?|seconds?|[\"\u201d]|['\u2019\u2032]{2})?)?",
    re.IGNORECASE,
)


class TimeParseError(ValueError):
    """A text is not a valid time.

    Args:
        reason: The predicate of a sentence whose subject is the text, without a period.
        code: The code of the resulting diagnostic.
        option: The option that resolves the error, if one does.
    """

    def __init__(self, reason: str, code: str, option: str | None = None) -> None:
        super().__init__(reason)
        self.code, self.option = code, option

    def to_diagnostic(self, value: object) -> Diagnostic:
        """Return a diagnostic without a location that quotes the invalid ``value``."""
        return Diagnostic(f'{value!r:.60} {self}.', self.code, option=self.option)


def parse_time_column(
    cells: Sequence[str], unit: str = 'seconds', has_decimal_comma: bool = False
) -> tuple[FloatArray, dict[int, Diagnostic]]:
    """Parse one table column of times.

    Args:
        cells: N numbers, or times such as ``mm:ss.f``, ``hh:mm:ss.f`` and ``1m05s``.
        unit: The unit of plain numbers: ``seconds``, ``ms``, ``minutes`` or ``frames``. With
            ``clock``, plain numbers are errors.
        has_decimal_comma: Whether the file's dialect implies that ``1,250`` is 1.25.

    Returns:
        (N,) seconds, or frames if that is the unit, with NaN for empty and invalid cells; and a
        diagnostic without a location for each invalid cell, by index.
    """
    try:  # Fast path: every cell is a plain number.
        values = np.fromiter(map(float, cells), np.float64, len(cells))
        if unit != 'clock' and np.isfinite(values).all():
            return _convert_to_seconds(values, unit), {}
    except ValueError:
        pass

    texts = [unicodedata.normalize('NFKC', cell).strip() for cell in cells]
    decimal_separators = _infer_decimal_separators(texts, has_decimal_comma, unit)
    values = np.full(len(texts), np.nan)
    errors = _find_ambiguous_clock_times(texts)
    for index, text in enumerate(texts):
        if text and index not in errors:
            try:
                values[index] = parse_time(text, unit, decimal_separators)
            except TimeParseError as error:
                errors[index] = error.to_diagnostic(text)
    return values, errors


def parse_time(text: str, unit: str = 'seconds', decimal_separators: str = '.') -> float:
    """Return one time in seconds, or in frames if that is the unit.

    Args:
        text: A number, a clock time, or a time with units.
        unit: See :func:`parse_time_column`.
        decimal_separators: The decimal separators that the text's column is known to use.

    Raises:
        TimeParseError: If the text is invalid or ambiguous.
    """
    if match := _CLOCK_PATTERN.fullmatch(text):
        if unit in ('frames', 'ms'):
            raise TimeParseError(f'is a clock time, but the unit is {unit}', 'time_unit_mismatch')
        return _sum_components(*match.groups())
    if unit != 'frames':
        if match := _COMPOUND_PATTERN.fullmatch(text):
            hours, minutes, seconds, seconds_unit = match.groups()
            # Seconds that directly follow hours need their unit: the 30 of 1h30 is not seconds.
            if minutes or (hours and (seconds_unit or not seconds)):
                return _sum_components(hours, minutes, seconds)
        if match := _UNIT_SUFFIX_PATTERN.fullmatch(text):
            text = match[1]
            unit = 'ms' if match[2].lower() == 'ms' else 'seconds'
    if unit == 'clock':
        raise TimeParseError('is not a clock time, which the header declares', 'time_unit_mismatch')
    return _convert_to_seconds(_parse_localized_number(text, unit, decimal_separators), unit)


def parse_timecode(text: str, fps: float) -> float:
    """Return the seconds of an SMPTE timecode.

    Args:
        text: A match of ``TIMECODE_PATTERN``. A semicolon before the frames means drop-frame.
        fps: The actual frame rate, such as 29.97.

    Raises:
        TimeParseError: If the timecode cannot occur at this frame rate.
    """
    *clock_fields, separator, frame_field = TIMECODE_PATTERN.findall(text)[0]
    hours, minutes, seconds = map(int, clock_fields)
    total_minutes = 60 * hours + minutes
    nominal_fps = round(fps)
    if int(frame_field) >= nominal_fps:
        raise TimeParseError(f'is not a valid timecode at {fps:g} fps', 'invalid_timecode')
    frame_index = (60 * total_minutes + seconds) * nominal_fps + int(frame_field)
    if separator == ';':
        if nominal_fps % 30 or nominal_fps == fps:
            raise TimeParseError(
                f'is a drop-frame timecode, which requires 29.97 or 59.94 fps, not {fps:g}',
                'drop_frame_rate_mismatch',
                option='fps',
            )
        # Every minute but each tenth drops 2 frame numbers at 29.97 fps, and 4 at 59.94 fps.
        frame_index -= nominal_fps // 15 * (total_minutes - total_minutes // 10)
    return float(convert_frames_to_seconds(frame_index, fps))


def _sum_components(*components: str | None) -> float:
    """Return the total seconds of the hours, minutes and seconds, of which any may be None."""
    hours, minutes, seconds = (float((text or '0').replace(',', '.')) for text in components)
    return round(hours * 3600 + minutes * 60 + seconds, 9)


def _parse_localized_number(text: str, unit: str, decimal_separators: str) -> float:
    """Parse a finite number that may have a decimal comma and thousands separators."""
    if _AMBIGUOUS_SEPARATOR_PATTERN.fullmatch(text):
        if unit == 'frames':
            text = text.replace(',', '')
        elif decimal_separators != text[-4]:
            raise TimeParseError(
                f'may be {text.replace(",", ".")} or {text[:-4]}{text[-3:]}. Use decimal points '
                'and no thousands separators',
                'ambiguous_time',
            )
    elif match := _THOUSANDS_PATTERN.fullmatch(text):
        text = text.replace(match[1], '')
    try:
        number = float(text.replace(',', '.'))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise TimeParseError(
            'is not a time. Use a number, mm:ss.f, hh:mm:ss.f or 1m05s', 'invalid_time'
        )
    return number


def _convert_to_seconds(value: NumberT, unit: str) -> NumberT:
    """Convert milliseconds and minutes. Frames are returned unchanged."""
    if unit == 'ms':
        return value / 1000
    if unit == 'minutes':
        return value * 60
    return value


def _find_ambiguous_clock_times(texts: list[str]) -> dict[int, Diagnostic]:
    """Return an error for each time that a spreadsheet may have converted from mm:ss, by index.

    Spreadsheets turn a typed 25:10 into 25:10:00, but leave 23:10 unchanged. If any time of 24
    hours or more has nonzero seconds, the column really has hours.
    """
    matches = {}
    for index, text in enumerate(texts):
        if match := _OVER_24_HOURS_PATTERN.fullmatch(text):
            matches[index] = match
    if any(match[3] != '00' for match in matches.values()):
        return {}
    errors = {}
    for index, match in matches.items():
        major, minor, _ = match.groups()
        errors[index] = Diagnostic(
            f'{match[0]!r:.60} may be {major}:{minor} that a spreadsheet converted to hours. '
            f'Use {major}m{minor}s or {major}h{minor}m.',
            'ambiguous_time',
        )
    return errors


def _infer_decimal_separators(texts: list[str], has_decimal_comma: bool, unit: str) -> str:
    """Return a column's decimal separators. With both or neither, ``1,250`` is ambiguous."""
    numbers = [text.rstrip('msecond ') for text in texts if ':' not in text]
    separators = ''
    if any(re.fullmatch(r'[\d, ]*\.\d+', text) for text in numbers):
        separators += '.'
    comma_numbers = [text for text in numbers if re.fullmatch(r'[\d. ]*,\d+', text)]
    if comma_numbers:
        are_all_ambiguous = all(map(_AMBIGUOUS_SEPARATOR_PATTERN.fullmatch, comma_numbers))
        if (has_decimal_comma and unit != 'ms') or not are_all_ambiguous:
            separators += ','
    return separators

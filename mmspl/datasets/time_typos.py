"""Detection of minutes and seconds that were written in a notation with another meaning."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike


class TimeTypo(NamedTuple):
    """A systematic error in the notation of times.

    Attributes:
        correct_times: Maps the times as they were read to the intended seconds.
        hint: The explanation and remedy, for an error message.
    """

    correct_times: Callable[[ArrayLike], np.ndarray]
    hint: str


DOT_FOR_COLON = TimeTypo(
    lambda times: np.floor(times) * 60 + np.mod(times, 1) * 100,
    'They look like minutes.seconds, because no fraction exceeds .59. Write 2.22 as 2:22.',
)
HOURS_FOR_MINUTES = TimeTypo(
    lambda times: np.divide(times, 60),
    'All are whole minutes, as if a spreadsheet had converted 2:22 to 02:22:00. Write it as '
    '0:02:22.',
)


def detect_time_typo(times: np.ndarray, min_distinct_count: int = 3) -> TimeTypo | None:
    """Return the typo that is consistent with all times, or None.

    Args:
        times: The times as they were read, in any shape.
        min_distinct_count: The number of distinct values that must support the typo.
    """
    are_whole_minutes = not (times % 60).any()
    if are_whole_minutes and len(np.unique(times)) >= min_distinct_count:
        return HOURS_FOR_MINUTES
    hundredths = (times * 100).round(6) % 100
    are_valid_seconds = (hundredths < 60).all() and not (hundredths % 1).any()
    if are_valid_seconds and len(np.unique(hundredths)) >= min_distinct_count:
        return DOT_FOR_COLON
    return None

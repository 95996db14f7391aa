"""Detection of the rows of totals and averages that spreadsheets append to a table."""

import re
from collections import Counter
from collections.abc import Mapping

import numpy as np

from mmspl.errors import Diagnostic, InputError

TOTAL_PATTERN = re.compile(r'((grand )?total|sum|mean|average):?', re.IGNORECASE)
# Also matches a group's subtotal, as in "track_0 Total", and names such as "Max".
STATISTIC_PATTERN = re.compile(
    r'\s*(.* )?((sub)?totals?|sum|mean|average|avg|median|min|max|count|sd|std|stdev):?\s*',
    re.IGNORECASE,
)

_MIN_SUMMED_ROWS = 5  # Fewer rows may sum to the last one by coincidence.
_MIN_NAME_OCCURRENCES = 3  # A cell that occurs this often is an animal's name, not a statistic.


def reject_totals_rows(
    source: object,
    statistic_cells: Mapping[int, str],
    values: np.ndarray,
    last_line_number: int,
    check_means: bool = False,
) -> None:
    """Raise an error if a row of a numeric table aggregates the others, by its name or values.

    Args:
        source: The file's path.
        statistic_cells: The cells that match ``STATISTIC_PATTERN``, by line number.
        values: (N, C) numbers, with NaN for empty cells.
        last_line_number: The line number of the last row.
        check_means: Whether to also reject a last row of column means. This requires a column of
            frame numbers, without which an ordinary row may be close to the means.
    """
    cell_counts = Counter(statistic_cells.values())
    line_numbers = [
        line_number
        for line_number, cell in statistic_cells.items()
        if cell_counts[cell] < _MIN_NAME_OCCURRENCES
    ]
    if len(values) > _MIN_SUMMED_ROWS and _is_last_row_aggregate(values, check_means):
        line_numbers.append(last_line_number)
    if line_numbers:
        message = 'this row of totals or averages would be read as data. Remove it.'
        raise InputError.from_diagnostics(
            Diagnostic(message, 'totals_row', f'{source}:{line_number}')
            for line_number in dict.fromkeys(line_numbers)
        )


def _is_last_row_aggregate(values: np.ndarray, check_means: bool) -> bool:
    """Return whether the last row has the column sums, or the means, of the preceding rows."""
    is_filled = np.isfinite(values[-1])
    last_row = values[-1, is_filled]
    preceding_rows = values[:-1]
    is_finite = np.isfinite(preceding_rows)
    sums = preceding_rows.sum(axis=0, dtype=np.float64, where=is_finite)[is_filled]
    counts = is_finite.sum(axis=0)[is_filled].clip(min=1)
    # The tolerances are wide because spreadsheets export only the digits that they display.
    if check_means and is_filled.any() and np.allclose(last_row, sums / counts, rtol=0, atol=0.5):
        return True
    max_magnitude = np.abs(last_row).max(initial=0)
    if not np.allclose(last_row, sums, rtol=1e-3, atol=1e-3 * max_magnitude):
        return False
    # A table of zeros also sums to its last row.
    return bool(max_magnitude > np.abs(preceding_rows).max(initial=0, where=is_finite))

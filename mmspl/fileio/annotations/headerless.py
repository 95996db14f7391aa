"""Inference of the column roles of a table without a header, from its content."""

import re
from collections.abc import Sequence

from mmspl.fileio.tables import HEADER_SEARCH_ROWS, Table, is_numeric
from mmspl.fileio.times import parse_time_column

from .columns import TIME_ROLES, Column

# The supported column orders, in order of priority.
_COMMON_ORDERS = ('video start end label', 'video label start end')
_EVENT_ORDERS = (
    *_COMMON_ORDERS,
    'video time label',
    'video label time',
    'time label',
    'start end label',
    'video time',
)
_RANGE_ORDERS = (*_COMMON_ORDERS, 'video start end', 'start end')


def infer_columns(table: Table, has_labels: bool) -> dict[str, Column] | None:
    """Return the column of each role, or None if the content is ambiguous or matches no order.

    Args:
        table: A table without a header.
        has_labels: Whether it contains labeled events, as opposed to reviewed ranges.
    """
    rows = table.rows[:HEADER_SEARCH_ROWS]
    widths = [max(count for count, cell in enumerate(row, 1) if cell.strip()) for row in rows]
    width = max(widths, key=widths.count, default=0)
    columns = list(zip(*(row[:width] for row in rows if len(row) >= width), strict=True))
    numeric_mask = [2 * sum(map(is_numeric, cells)) > len(cells) for cells in columns]
    integer_mask = [
        all(cell.strip().isdecimal() for cell in filter(is_numeric, cells)) for cells in columns
    ]

    def match_order(order: list[str], integer_roles: Sequence[str]) -> bool:
        """Return whether times are numeric, and names are text or, if allowed, integer ids."""
        if len(order) != width:
            return False
        for role, is_number, is_integer in zip(order, numeric_mask, integer_mask, strict=True):
            if role in TIME_ROLES:
                if not is_number:
                    return False
            elif is_number and not (is_integer and role in integer_roles):
                return False
        return True

    orders = [order.split() for order in (_EVENT_ORDERS if has_labels else _RANGE_ORDERS)]
    matches = [order for order in orders if match_order(order, ['video'])]
    if not matches:
        label_last_orders = [order for order in orders if order[-1] == 'label']
        matches = [order for order in label_last_orders if match_order(order, ['video', 'label'])]
        if matches and width == 3 and _are_plausible_spans(columns[1], columns[2]):
            return None  # "clip, 3, 7" may be class 7 at 3 s, or the interval from 3 s to 7 s.
    if not matches:
        return None
    if len(matches) > 1 and _are_plausible_spans(columns[0], columns[1]):
        return None  # "3, 7.5, jump" may be video 3 at 7.5 s, or the interval from 3 s to 7.5 s.
    return {role: Column(position) for position, role in enumerate(matches[0])}


def _are_plausible_spans(starts: Sequence[str], ends: Sequence[str]) -> bool:
    """Return whether two columns are ordered times, and the first does not look like ids."""
    is_zero_padded = any(re.fullmatch(r'\s*0\d+\s*', start) for start in starts)
    is_repetitive = 2 * len(set(starts)) <= len(starts)
    is_ordered = bool((parse_time_column(starts)[0] <= parse_time_column(ends)[0]).all())
    return is_ordered and not (is_zero_padded or is_repetitive)

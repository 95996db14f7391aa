"""Printing benchmark results as the Markdown tables of the docs."""

from collections.abc import Iterable, Sequence

import numpy as np


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a title and a Markdown table. Each row is printed as soon as ``rows`` yields it."""
    print(f'\n{title}\n')
    _print_row(header)
    _print_row(['---'] * len(header))
    for row in rows:
        _print_row(row)


def format_mean_and_std(values: Sequence[float]) -> str:
    """Return the mean and, for several values, ± their sample standard deviation."""
    if len(values) == 1:
        return f'{values[0]:.1f}'
    return f'{np.mean(values):.1f} ± {np.std(values, ddof=1):.1f}'


def _print_row(cells: Sequence[object]) -> None:
    print('| ' + ' | '.join(map(str, cells)) + ' |', flush=True)

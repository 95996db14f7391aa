"""The mean and standard deviation of benchmark runs over seeds, as Markdown, LaTeX and CSV."""

import re
import statistics
from collections import Counter, defaultdict
from collections.abc import Sequence

from mmspl.fileio.tables import format_csv

from .runs import HEADLINE_METRIC, BenchmarkRun

_LATEX_REPLACEMENTS = {
    **{character: f'\\{character}' for character in '&%$#_{}'},
    '\\': r'\textbackslash{}',
    '~': r'\textasciitilde{}',
    '^': r'\textasciicircum{}',
    '±': r'$\pm$',
}

# The value of each successful seed, by (dataset, method, metric).
_Values = dict[tuple[str, str, str], list[float]]


def format_benchmark_tables(
    runs: Sequence[BenchmarkRun], metrics: Sequence[str] = (HEADLINE_METRIC,)
) -> dict[str, str]:
    """Tabulate runs. The deviation is the sample standard deviation.

    Args:
        runs: The runs, including failed ones. A cell that lacks some seeds states how many it has.
        metrics: The metric keys to show for each dataset in Markdown and LaTeX, which have a row
            for each method. The CSV has a row for every dataset, method and metric.

    Returns:
        The text for each of the extensions ``.md``, ``.tex`` and ``.csv``.
    """
    values: _Values = defaultdict(list)
    for run in runs:
        for metric, value in run.metrics.items():
            values[run.dataset, run.method, metric].append(value)
    seed_counts = Counter((run.dataset, run.method) for run in runs)
    datasets = dict.fromkeys(run.dataset for run in runs)
    columns = [(dataset, metric) for dataset in datasets for metric in metrics]

    rows = [['method', *(f'{dataset} {metric}' for dataset, metric in columns)]]
    for method in dict.fromkeys(run.method for run in runs):
        cells = [
            _format_cell(values.get((dataset, method, metric), []), seed_counts[dataset, method])
            for dataset, metric in columns
        ]
        rows.append([method, *cells])
    return {'.md': _format_markdown(rows), '.tex': _format_latex(rows), '.csv': _format_csv(values)}


def _format_cell(values: Sequence[float], seed_count: int) -> str:
    if not values:
        return '-'
    text = f'{statistics.mean(values):.1f}'
    if len(values) > 1:
        text += f' ± {statistics.stdev(values):.1f}'
    return text if len(values) == seed_count else f'{text} ({len(values)} of {seed_count} seeds)'


def _format_markdown(rows: list[list[str]]) -> str:
    header, *body = [[re.sub(r'[\\|*<\[`]', r'\\\g<0>', cell) for cell in row] for row in rows]
    separator = ['---', *['--:'] * (len(header) - 1)]
    return ''.join(f'| {" | ".join(row)} |\n' for row in (header, separator, *body))


def _format_latex(rows: list[list[str]]) -> str:
    """Return a ``tabular`` with the rules of the booktabs package."""
    replacements = str.maketrans(_LATEX_REPLACEMENTS)
    header, *body = [' & '.join(x.translate(replacements) for x in row) + r' \\' for row in rows]
    begin = rf'\begin{{tabular}}{{l{"r" * (len(rows[0]) - 1)}}}'
    lines = [begin, r'\toprule', header, r'\midrule', *body, r'\bottomrule', r'\end{tabular}']
    return '\n'.join(lines) + '\n'


def _format_csv(values: _Values) -> str:
    rows: list[list[str | float | None]] = [['dataset', 'method', 'metric', 'mean', 'std', 'seeds']]
    for key, seed_values in values.items():
        std = round(statistics.stdev(seed_values), 4) if len(seed_values) > 1 else None
        rows.append([*key, round(statistics.mean(seed_values), 4), std, len(seed_values)])
    return format_csv(rows)

"""Compare methods over datasets and seeds, and write the table as Markdown, CSV and LaTeX.

    python tools/benchmark.py mmspl::spl_loc_gtea_cnn.py --methods plus paper --seeds 0 1 2

Run it again to resume. See docs/datasets.md.
"""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from mmengine.config import DictAction

from mmspl.apis.benchmark import (
    format_benchmark_tables,
    iter_benchmark_runs,
    load_benchmark_datasets,
)
from mmspl.apis.recipes import RECIPES
from mmspl.cli.messages import print_messages, use_parser_flags
from mmspl.datasets import TOP_LEVEL_OPTIONS
from mmspl.errors import InputError
from mmspl.fileio.outputs import write_text
from mmspl.formatting import format_names


def build_parser() -> argparse.ArgumentParser:
    """Return the parser of the command line."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        'datasets',
        nargs='+',
        metavar='[NAME=]DATASET',
        help='a config with a test set, or a dataset directory',
    )
    parser.add_argument(
        '--methods',
        nargs='+',
        choices=RECIPES,
        default=RECIPES,
        metavar='RECIPE',
        help='of %(choices)s (default: all)',
    )
    parser.add_argument('--seeds', nargs='+', type=int, default=[0, 1, 2], help='default: 0 1 2')
    parser.add_argument(
        '--metrics',
        nargs='+',
        default=['mAP'],
        metavar='KEY',
        help='the columns of each dataset, such as frame_accuracy F1@50 (default: mAP)',
    )
    parser.add_argument(
        '--work-dir', type=Path, default='work_dirs/benchmark', help='default: %(default)s'
    )
    parser.add_argument(
        '--cross-validate',
        action='store_true',
        help='let recipes select settings by cross-validation (default: no method is tuned)',
    )
    parser.add_argument(
        '--cfg-options',
        nargs='+',
        action=DictAction,
        default={},
        metavar='KEY=VALUE',
        help='config overrides for every run, such as device=cpu or label_set=uniform',
    )
    return parser


def run_benchmark(args: argparse.Namespace) -> bool:
    """Complete all runs, write the tables, and return whether every run succeeded."""
    run_options = dict(args.cfg_options)
    data_options = {key: run_options.pop(key) for key in TOP_LEVEL_OPTIONS if key in run_options}
    datasets = load_benchmark_datasets(args.datasets, data_options)
    runs = list(
        iter_benchmark_runs(
            datasets, args.methods, args.seeds, args.work_dir, run_options, args.cross_validate
        )
    )
    tables = format_benchmark_tables(runs, args.metrics)
    for suffix, text in tables.items():
        write_text(args.work_dir / f'table{suffix}', text)
    print(f'\n{tables[".md"]}\nThe tables are in {args.work_dir / "table"}.md, .csv and .tex')

    errors = [f'{x.dataset}, {x.method}, seed {x.seed}: {x.error}' for x in runs if x.error]
    metric_keys = dict.fromkeys(key for run in runs for key in run.metrics)
    if metric_keys and (unknown_keys := [key for key in args.metrics if key not in metric_keys]):
        errors.append(
            f'No run has {format_names(unknown_keys)}. `metrics` takes {", ".join(metric_keys)}.'
        )
    print_messages(errors)
    return not errors


def main(argv: Sequence[str] | None = None) -> int:
    """Run the benchmark and return the exit status."""
    parser = build_parser()
    args = parser.parse_args(argv)
    with use_parser_flags(parser):
        try:
            return 0 if run_benchmark(args) else 1
        except InputError as error:
            print_messages([error])
            return 1


if __name__ == '__main__':
    sys.exit(main())

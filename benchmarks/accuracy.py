"""Regenerate the accuracy tables of docs/benchmarks.md.

    python benchmarks/accuracy.py [TABLE ...] [--seeds 3] [--jobs N] [--threads 1]

Each run is `mmspl init`, `train`, `test` and `label`, and is evaluated at its last step. It needs
the public data (see real_datasets.py).
"""

import argparse
import multiprocessing
import os
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from multiprocessing.pool import AsyncResult
from pathlib import Path
from typing import Any

import numpy as np
import real_datasets
import torch
from markdown_table import format_mean_and_std, print_table
from timing import suppress_output, time_call

from mmspl.apis import init_config, load_config
from mmspl.apis.label import label
from mmspl.apis.test import test
from mmspl.apis.train import train
from mmspl.fileio.annotations import read_segments
from mmspl.fileio.results import read_results
from mmspl.scoring import compute_mean_tiou, score_segments

DEFAULT_METHOD = 'SPL-Loc+'

Metrics = dict[str, Any]
# The metrics of each seed, by method name and dataset name.
TableResults = dict[str, dict[str, list[Metrics]]]
HeaderAndRows = tuple[list[str], list[list[str]]]


@dataclass
class Method:
    """A recipe with config overrides, trained on points or on the ground-truth segments."""

    recipe: str
    options: dict[str, Any] = field(default_factory=dict)
    is_fully_supervised: bool = False


@dataclass
class Table:
    """The methods and datasets of one table, and the function that formats their results."""

    methods: dict[str, Method]
    dataset_names: Iterable[str]
    format_results: Callable[[TableResults], HeaderAndRows]


def flatten_config(config: dict[str, Any], prefix: str) -> dict[str, Any]:
    """Return the leaves of a nested config by dotted key."""
    leaves: dict[str, Any] = {}
    for key, value in config.items():
        if isinstance(value, dict):
            leaves |= flatten_config(value, f'{prefix}.{key}')
        else:
            leaves[f'{prefix}.{key}'] = value
    return leaves


def load_ablation(name: str) -> Method:
    """Return the paper recipe with the changes that a shipped ablation makes to its base."""
    base = flatten_config(load_config('mmspl::spl_loc_thumos14.py').model, 'model')
    ablation = flatten_config(load_config(f'mmspl::ablations/{name}.py').model, 'model')
    changes = {
        key: value for key, value in ablation.items() if key not in base or base[key] != value
    }
    return Method('paper', changes)


def build_tables() -> dict[str, Table]:
    """Return the tables by the name that selects them on the command line."""
    default_method = {DEFAULT_METHOD: Method('plus')}
    plus_ablations = {
        **default_method,
        'without sub-actions': Method('plus', {'model.labeler.phases': 1}),
        'without the shift augmentation': Method('plus', {'model.augment.shift': 0.0}),
        'on ground-truth segments': Method('plus', is_fully_supervised=True),
    }
    paper_ablations = {
        'baseline': load_ablation('baseline'),
        '+ OPA loss, on snippets': load_ablation('snippets_opa_loss'),
        '+ OPA loss': load_ablation('opa_loss'),
        '+ pseudo labels from proposals': load_ablation('proposal_labels'),
        'SPL-Loc on snippets': load_ablation('snippets'),
        'SPL-Loc': Method('paper'),
        'fixed prototype count': load_ablation('fixed_count'),
        **{f'N_max = {count}': load_ablation(f'n_max_{count}') for count in (1, 2, 3, 4, 6, 7)},
        "the paper's phi": Method('paper', {'model.opa_head.phi': 'paper'}),
    }
    half_variants = [*real_datasets.HALF_POINT_VARIANTS, *real_datasets.HALF_VIDEO_VARIANTS]
    multi_label_datasets = ['rats_pose', *real_datasets.MULTI_LABEL_VARIANTS]
    return {
        'defaults': Table(default_method, real_datasets.BASE_DATASETS, format_details),
        'missing': Table(default_method, real_datasets.MISSING_POINT_VARIANTS, format_details),
        'half': Table(default_method, half_variants, format_details),
        'late': Table(default_method, real_datasets.LAG_VARIANTS, format_details),
        'nested': Table(default_method, multi_label_datasets, format_class_ap),
        'rare': Table(default_method, real_datasets.RARE_EVENT_VARIANTS, format_details),
        'wider': Table(default_method, real_datasets.ROBUSTNESS_VARIANTS, format_details),
        'recipe': Table(plus_ablations, real_datasets.BASE_DATASETS, format_comparison),
        'paper': Table(paper_ablations, real_datasets.CLEAN_DATASETS, format_comparison),
    }


def write_config(method: Method, dataset_name: str, dataset_dir: Path, path: Path) -> Path:
    """Run `mmspl init` for a method and a dataset, and return the config's path."""
    init_options: dict[str, Any] = {}
    if dataset_name not in real_datasets.BASE_DATASETS:
        init_options.update(accept=['early_events'])
    if dataset_name in real_datasets.RARE_EVENT_VARIANTS:
        init_options.update(background_videos='unclicked')
    if dataset_name in real_datasets.HALF_POINT_VARIANTS:
        init_options.update(some_clicks=True)
    annotation_path = dataset_dir / 'points.csv'
    if method.is_fully_supervised:
        annotation_path = dataset_dir / 'train_segments.json'
        init_options.update(point_options=dict(intervals='keep'))
    return init_config(
        path,
        dataset_dir / 'train',
        annotation_path,
        real_datasets.read_stride(dataset_dir),
        val_features=dataset_dir / 'test',
        val_segments=dataset_dir / 'test_segments.json',
        recipe=method.recipe,
        **init_options,
    )


def run_experiment(method: Method, dataset_name: str, seed: int, thread_count: int) -> Metrics:
    """Train and evaluate one method on one dataset with one seed, in a pool worker."""
    torch.set_num_threads(thread_count)
    multiprocessing.set_start_method('fork', force=True)  # Otherwise mmengine warns and sets it.
    options = {'device': 'cpu', 'cross_validation': None, **method.options}
    if method.recipe == 'paper':
        options['model.precision'] = 'fp32'

    with tempfile.TemporaryDirectory() as temporary_dir, suppress_output():
        work_dir = Path(temporary_dir)
        checkpoint, results_path = work_dir / 'final.pth', work_dir / 'results.json'
        dataset_dir = real_datasets.prepare_dataset(dataset_name, work_dir)
        config = write_config(method, dataset_name, dataset_dir, work_dir / 'config.py')
        train_seconds, runner = time_call(lambda: train(config, work_dir, seed, options))
        test_metrics = test(config, checkpoint, work_dir, results_path, options)
        pseudo_labels = label(runner.cfg, checkpoint, 'cpu')
        train_segments = read_segments(dataset_dir / 'train_segments.json')
        test_segments = read_segments(dataset_dir / 'test_segments.json')
        scores = score_segments(read_results(results_path), test_segments)

    min_score = runner.model.default_min_score
    class_metrics = scores.by_class(min_score)
    for class_name, average_precisions in scores.to_dict()['per_class'].items():
        class_metrics[class_name]['AP'] = average_precisions['0.1:0.7']
    return {
        'train_seconds': train_seconds,
        'mAP': test_metrics['mAP@0.1:0.7'],
        'tIoU': compute_mean_tiou(pseudo_labels, train_segments),
        'classes': class_metrics,
        **scores.at_cut(min_score),
    }


def format_mean(runs: list[Metrics], key: str) -> str:
    """Return the mean of one metric over seeds, as an integer."""
    return f'{np.mean([metrics[key] for metrics in runs]):.0f}'


def format_map(runs: list[Metrics]) -> str:
    """Return the mean ± standard deviation of the mAP over seeds."""
    return format_mean_and_std([metrics['mAP'] for metrics in runs])


def format_comparison(results: TableResults) -> HeaderAndRows:
    """Tabulate each method's mAP on each dataset, with the pseudo label tIoU in parentheses."""
    dataset_names = next(iter(results.values()))
    rows = []
    for method_name, runs_by_dataset in results.items():
        cells = [f'{format_map(x)} ({format_mean(x, "tIoU")})' for x in runs_by_dataset.values()]
        rows.append([method_name, *cells])
    return ['', *dataset_names], rows


def format_details(results: TableResults) -> HeaderAndRows:
    """Tabulate the default method's pseudo labels and default predictions on each dataset."""
    columns = {
        'pseudo label tIoU': 'tIoU',
        'precision': 'precision',
        'recall': 'recall',
        'false positives per hour': 'false_alarms_per_hour',
    }
    rows = []
    for dataset_name, runs in results[DEFAULT_METHOD].items():
        duration_ratios = [
            class_metrics['time_ratio']
            for metrics in runs
            for class_metrics in metrics['classes'].values()
            if class_metrics['true']
        ]
        row = [dataset_name, format_map(runs)]
        row += [format_mean(runs, key) for key in columns.values()]
        row.append(f'{min(duration_ratios):.2f} to {max(duration_ratios):.2f}')
        row.append(format_mean(runs, 'train_seconds'))
        rows.append(row)
    return ['', 'mAP', *columns, 'detected / true duration', 'training, s'], rows


def format_class_ap(results: TableResults) -> HeaderAndRows:
    """Tabulate the default method's AP for each class on each dataset."""
    runs_by_dataset = results[DEFAULT_METHOD]
    class_names = sorted({name for runs in runs_by_dataset.values() for name in runs[0]['classes']})
    rows = []
    for dataset_name, runs in runs_by_dataset.items():
        row = [dataset_name]
        for name in class_names:
            values = [x['classes'][name]['AP'] for x in runs if name in x['classes']]
            row.append(format_mean_and_std(values) if values else '')
        rows.append(row)
    return ['', *class_names], rows


def run_tables(tables: dict[str, Table], seed_count: int, job_count: int, threads: int) -> None:
    """Run all experiments in a process pool, and print each table once it is complete."""
    with multiprocessing.get_context('spawn').Pool(job_count) as pool:
        jobs: dict[str, list[AsyncResult]] = {}

        def get_jobs(method: Method, dataset_name: str) -> list[AsyncResult]:
            """Return one job per seed. An experiment that several tables use is run once."""
            key = repr((method, dataset_name))
            if key not in jobs:
                jobs[key] = [
                    pool.apply_async(run_experiment, (method, dataset_name, seed, threads))
                    for seed in range(seed_count)
                ]
            return jobs[key]

        # Submit everything first, so that no worker idles between tables.
        for table in tables.values():
            for method in table.methods.values():
                for dataset_name in table.dataset_names:
                    get_jobs(method, dataset_name)

        for title, table in tables.items():
            results: TableResults = {}
            for method_name, method in table.methods.items():
                results[method_name] = {
                    dataset_name: [job.get() for job in get_jobs(method, dataset_name)]
                    for dataset_name in table.dataset_names
                }
            print_table(title, *table.format_results(results))


def main() -> None:
    """Print the selected tables."""
    all_tables = build_tables()
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument('tables', nargs='*', help=f'of {", ".join(all_tables)} (default: all)')
    parser.add_argument('--rows', nargs='+', help='only these methods, such as SPL-Loc+')
    parser.add_argument('--seeds', type=int, default=3, help='the number of seeds')
    parser.add_argument('--jobs', type=int, default=os.cpu_count(), help='concurrent runs')
    parser.add_argument('--threads', type=int, default=1, help='threads for each run')
    args = parser.parse_args()

    tables = {name: all_tables[name] for name in args.tables or all_tables}
    if args.rows:
        for table in tables.values():
            table.methods = {name: x for name, x in table.methods.items() if name in args.rows}
    run_tables(tables, args.seeds, args.jobs, args.threads)


if __name__ == '__main__':
    main()

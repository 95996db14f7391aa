"""The ``mmspl test`` command."""

import argparse
from collections.abc import Mapping, Sequence

from mmspl.cli.config_options import add_config_arguments, add_runner_arguments, use_runner_config
from mmspl.errors import InputError, validate_count
from mmspl.formatting import format_table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments to ``parser``."""
    add_config_arguments(parser)
    parser.add_argument(
        'checkpoints',
        nargs='+',
        metavar='checkpoint',
        help='a final.pth; the metrics of several are averaged',
    )
    parser.add_argument(
        '--out', help='write the ranked detections to this .json, .csv or .vtt file'
    )
    parser.add_argument(
        '--dump', help='pickle every prediction to this .pkl file, as MMAction2 does'
    )
    parser.add_argument(
        '--force', action='store_true', help='let --out and --dump overwrite any file'
    )
    parser.add_argument('--show-dir', help="draw each video's timeline into this directory")
    parser.add_argument(
        '--interval', type=int, default=1, metavar='N', help='draw every N-th video (default: 1)'
    )
    add_runner_arguments(parser)


def run(args: argparse.Namespace) -> None:
    """Evaluate each checkpoint."""
    validate_count('interval', args.interval)
    if len(args.checkpoints) > 1 and (args.out or args.dump or args.show_dir):
        raise InputError(
            '--out, --dump and --show-dir require a single checkpoint.', code='conflicting_options'
        )

    from mmspl.apis.test import test

    with use_runner_config(args) as cfg:
        if args.show_dir:
            hook_cfg = dict(
                type='TimelineHook', enable=True, out_dir=args.show_dir, interval=args.interval
            )
            cfg.merge_from_dict({'default_hooks.visualization': hook_cfg})
        run_metrics = [
            test(cfg, checkpoint, args.work_dir, args.out, force=args.force, dump=args.dump)
            for checkpoint in args.checkpoints
        ]
        print_metric_statistics(run_metrics)


def print_metric_statistics(run_metrics: Sequence[Mapping[str, float]]) -> None:
    """Print each metric's mean and sample standard deviation, or one run's mAP."""
    from mmengine.dist import is_main_process

    from mmspl.apis.seed_sweep import aggregate_metrics
    from mmspl.evaluation.outputs import find_headline_metric

    if not run_metrics or not is_main_process():
        return
    headline = find_headline_metric(run_metrics[0])
    if len(run_metrics) == 1:
        if headline:
            print(f'{headline}: {run_metrics[0][headline]:.2f}')
        return
    statistics = aggregate_metrics(run_metrics)
    rows = [[f'{len(run_metrics)} runs', 'mean ± std']]
    for name in sorted(statistics, key=lambda name: name == headline):
        mean, std = statistics[name]
        rows.append([name, f'{mean:.2f} ± {std:.2f}'])
    print(f'\n{format_table(rows)}')

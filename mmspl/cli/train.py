"""The ``mmspl train`` command."""

import argparse
import importlib.util
import os
from typing import TYPE_CHECKING

from mmspl.cli.config_options import add_config_arguments, add_runner_arguments, use_runner_config
from mmspl.cli.test import print_metric_statistics
from mmspl.errors import InputError

if TYPE_CHECKING:
    from mmengine.config import Config


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments to ``parser``."""
    add_config_arguments(parser, nargs='?')  # Optional, because --seed may consume it.
    add_runner_arguments(parser)
    parser.add_argument(
        '--resume',
        nargs='?',
        const='auto',
        metavar='CHECKPOINT',
        help="resume an interrupted run (default: from the work directory's latest.pth)",
    )
    parser.add_argument(
        '--warm-start',
        metavar='CHECKPOINT',
        help="start a new run from another model's weights and size, matching classes by name",
    )
    parser.add_argument(
        '--seed',
        nargs='+',
        default=[],
        help="default: the config's, or 0; several seeds train one model each and are averaged",
    )
    parser.add_argument(
        '--amp', action='store_true', help='use bfloat16 autocast (the default where it is native)'
    )
    parser.add_argument(
        '--tensorboard', action='store_true', help='log losses and timelines to TensorBoard'
    )
    parser.add_argument('--no-validate', action='store_true', help='skip validation in training')
    parser.add_argument(
        '--auto-scale-lr',
        action='store_true',
        help='scale the learning rate by the number of processes',
    )
    parser.add_argument(
        '--diff-rank-seed',
        action='store_true',
        help='accepted for compatibility with MMAction2; dropout always differs between ranks',
    )
    parser.add_argument(
        '--deterministic', action='store_true', help="use CUDA's deterministic kernels"
    )


def run(args: argparse.Namespace) -> None:
    """Train one model, or one for each seed."""
    _recover_config_argument(args)
    seeds = _parse_seeds(args.seed)
    resume = True if args.resume == 'auto' else args.resume or False

    from mmspl.apis.seed_sweep import run_seed_sweep
    from mmspl.apis.train import train

    with use_runner_config(args) as cfg:
        if not cfg.get('train_dataloader'):
            raise InputError(
                'The config has no train_dataloader.', code='missing_key', location=args.config
            )
        _apply_training_flags(cfg, args)
        if len(seeds) > 1:
            run_metrics = run_seed_sweep(
                cfg, seeds, args.work_dir, resume=resume, warm_start=args.warm_start
            )
            print_metric_statistics(run_metrics)
        else:
            seed = seeds[0] if seeds else None
            train(cfg, args.work_dir, seed, resume=resume, warm_start=args.warm_start)


def _recover_config_argument(args: argparse.Namespace) -> None:
    """Handle ``--seed 0 my.py``, in which argparse reads the config as the last seed."""
    if args.config is not None:
        return
    if len(args.seed) < 2:
        raise InputError('The config argument is required.', code='missing_option')
    args.config = args.seed.pop()


def _parse_seeds(texts: list[str]) -> list[int]:
    """Return the distinct seeds, in their original order."""
    if not all(text.isdecimal() for text in texts):
        raise InputError(
            f'--seed takes non-negative integers, not {" ".join(texts)}.',
            code='invalid_value',
            option='seed',
        )
    return list(dict.fromkeys(map(int, texts)))


def _apply_training_flags(cfg: 'Config', args: argparse.Namespace) -> None:
    from mmspl.engine.dataloader import DEFAULT_BATCH_SIZE

    if args.amp:
        cfg.model.precision = 'bf16'
    if args.tensorboard:
        _enable_tensorboard(cfg)
    if args.no_validate:
        cfg.val_cfg = cfg.val_dataloader = cfg.val_evaluator = None
    if args.deterministic:
        # PyTorch requires this for deterministic cuBLAS kernels.
        os.environ.setdefault('CUBLAS_WORKSPACE_CONFIG', ':4096:8')
        cfg.merge_from_dict({'randomness.deterministic': True})
    if args.auto_scale_lr:
        batch_size = cfg.train_dataloader.setdefault('batch_size', DEFAULT_BATCH_SIZE)
        scaling_cfg = cfg.get('auto_scale_lr') or {}
        cfg.auto_scale_lr = {'base_batch_size': batch_size, **scaling_cfg, 'enable': True}


def _enable_tensorboard(cfg: 'Config') -> None:
    if importlib.util.find_spec('tensorboard') is None:
        raise InputError(
            '--tensorboard requires: pip install tensorboard',
            code='missing_dependency',
            option='tensorboard',
        )
    backends = [dict(type='LocalVisBackend'), dict(type='TensorboardVisBackend')]
    cfg.merge_from_dict(
        {'visualizer.vis_backends': backends, 'default_hooks.visualization.enable': True}
    )

"""Training with several seeds, and aggregating the metrics of several runs."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mmspl.apis.config import ConfigSource, load_config, resolve_work_dir
from mmspl.apis.test import test
from mmspl.apis.train import train
from mmspl.engine.work_dir import FINAL_CHECKPOINT
from mmspl.errors import InputError


class MetricStatistics(NamedTuple):
    """One metric over several runs.

    Attributes:
        mean: The mean.
        std: The sample standard deviation.
    """

    mean: float
    std: float


def run_seed_sweep(
    config: ConfigSource,
    seeds: Iterable[int],
    work_dir: str | Path | None = None,
    options: Mapping[str, Any] | None = None,
    *,
    resume: bool = False,
    warm_start: str | Path | None = None,
) -> list[dict[str, float]]:
    """Train one model per seed in ``<work_dir>/seed_<seed>``, and test each one.

    Args:
        config: A ``Config`` or the path of one.
        seeds: The seeds, in the order to train.
        work_dir: The parent directory of the runs. It defaults as in ``train``.
        options: Config overrides by dotted key.
        resume: Resume each run from its ``latest.pth``.
        warm_start: A checkpoint whose weights initialize every run.

    Returns:
        The test metrics of each run, or an empty list if the config has no test set.
    """
    if not isinstance(resume, bool):
        raise InputError(
            'With several seeds, `resume` takes no checkpoint: each run resumes from its own.',
            code='conflicting_options',
            option='resume',
        )
    cfg = load_config(config, options)
    sweep_dir = resolve_work_dir(cfg, work_dir)
    run_metrics = []
    for seed in seeds:
        run_dir = sweep_dir / f'seed_{seed}'
        train(cfg, run_dir, seed, resume=resume, warm_start=warm_start)
        if cfg.get('test_dataloader'):
            run_metrics.append(test(cfg, run_dir / FINAL_CHECKPOINT, run_dir))
    return run_metrics


def aggregate_metrics(run_metrics: Sequence[Mapping[str, float]]) -> dict[str, MetricStatistics]:
    """Compute the mean and the sample standard deviation of each metric.

    Args:
        run_metrics: The metrics of at least two runs, from ``test`` or ``run_seed_sweep``.

    Returns:
        The statistics by metric name.
    """
    statistics = {}
    for name in run_metrics[0]:
        values = np.array([metrics[name] for metrics in run_metrics])
        statistics[name] = MetricStatistics(float(values.mean()), float(values.std(ddof=1)))
    return statistics

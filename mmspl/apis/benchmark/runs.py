"""Training and testing of each (dataset, method, seed), with a cache of finished runs."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, is_dataclass
from itertools import product
from pathlib import Path
from typing import Any

from mmengine.config import Config

from mmspl import __version__
from mmspl.apis.config import load_config
from mmspl.apis.init.statistics import compute_data_statistics
from mmspl.apis.recipes import RECIPES, build_recipe_settings
from mmspl.apis.test import test
from mmspl.apis.train import train
from mmspl.datasets import PointDataset, build_validated_dataset
from mmspl.engine.work_dir import FINAL_CHECKPOINT
from mmspl.errors import InputError, validate_count
from mmspl.evaluation.outputs import find_headline_metric
from mmspl.fileio.outputs import write_text
from mmspl.fileio.text import load_json

from .datasets import BenchmarkDataset

# The key under which a run also has its headline metric, whose own key varies with the dataset.
HEADLINE_METRIC = 'mAP'
RESULT_FILE = 'benchmark.json'
_FULLY_SUPERVISED_RECIPE = 'supervised'


@dataclass
class BenchmarkRun:
    """One method's last checkpoint on one dataset.

    Attributes:
        dataset: The dataset's name.
        method: The recipe's name.
        seed: The random seed of training.
        metrics: The test metrics by key; empty if the run failed.
        error: Why the run failed, if it did.
    """

    dataset: str
    method: str
    seed: int
    metrics: dict[str, float] = field(default_factory=dict)
    error: InputError | None = None


def iter_benchmark_runs(
    datasets: Sequence[BenchmarkDataset],
    methods: Sequence[str],
    seeds: Sequence[int],
    work_dir: str | Path,
    options: Mapping[str, Any] | None = None,
    cross_validate: bool = False,
) -> Iterator[BenchmarkRun]:
    """Train and test every combination in ``<work_dir>/<dataset>/<method>/seed_<seed>``.

    A finished run with the same settings and data is read back, and an interrupted one resumes.

    Args:
        datasets: From ``load_benchmark_datasets``.
        methods: Names of recipes. Each is scaled to each training set, as by ``mmspl init``.
        seeds: The random seeds.
        work_dir: The parent directory of the runs.
        options: Config overrides for every run, such as ``{'device': 'cpu'}``.
        cross_validate: Let the recipes that select settings by cross-validation do so. By default
            no method is tuned.

    Yields:
        Each run when it ends. A run that raises an ``InputError`` does not stop the others.
    """
    if unknown_methods := [method for method in methods if method not in RECIPES]:
        raise InputError(
            f'`methods` takes {", ".join(RECIPES)}; not {unknown_methods[0]!r}.',
            code='invalid_value',
            option='methods',
        )
    seeds = [validate_count('seeds', seed, minimum=0) for seed in dict.fromkeys(seeds)]
    for dataset, method in product(datasets, dict.fromkeys(methods)):
        try:
            cfg, digest = _build_run_config(dataset, method, options, cross_validate)
        except InputError as error:
            yield from (BenchmarkRun(dataset.name, method, seed, error=error) for seed in seeds)
            continue
        for seed in seeds:
            run = BenchmarkRun(dataset.name, method, seed)
            run_directory = Path(work_dir, dataset.name, method, f'seed_{seed}')
            try:
                run.metrics = _ensure_run_metrics(cfg, digest, seed, run_directory)
            except InputError as error:
                run.error = error
            yield run


def _build_run_config(
    dataset: BenchmarkDataset, method: str, options: Mapping[str, Any] | None, cross_validate: bool
) -> tuple[Config, str]:
    """Return a recipe scaled to a dataset, and a digest of that config and its data."""
    data_settings = dataset.build_data_settings(method == _FULLY_SUPERVISED_RECIPE)
    train_set = build_validated_dataset(data_settings, 'train', skip_other_splits=True)
    # The test set may lack a class.
    data_settings['test_dataloader']['dataset'].setdefault('classes', list(train_set.classes))
    test_set = build_validated_dataset(data_settings, 'test', skip_other_splits=True)

    cfg = Config(build_recipe_settings(method, compute_data_statistics(train_set)))
    cfg.merge_from_dict(data_settings)
    if not cross_validate:
        cfg.cross_validation = None
    cfg = load_config(cfg, options)
    description = [__version__, cfg.to_dict(), *map(_describe_content, (train_set, test_set))]
    text = json.dumps(description, sort_keys=True, default=_to_serializable)
    return cfg, hashlib.sha256(text.encode()).hexdigest()


def _describe_content(dataset: PointDataset) -> list[Any]:
    """Return the fingerprint of each video's features, and its annotations."""
    return [[dataset.store.compute_fingerprint(video.name), video] for video in dataset.videos]


def _to_serializable(value: Any) -> Any:
    if hasattr(value, 'tolist'):
        return value.tolist()
    return vars(value) if is_dataclass(value) else str(value)


def _ensure_run_metrics(
    cfg: Config, digest: str, seed: int, run_directory: Path
) -> dict[str, float]:
    """Return a run's metrics, after whatever training and testing they still need."""
    result_path = run_directory / RESULT_FILE
    if result_path.exists() and (result := load_json(result_path)).get('digest') == digest:
        return dict(result['metrics'])
    # Resuming rejects a checkpoint of other settings or data, so no stale model is tested.
    train(cfg, run_directory, seed, resume=True)
    metrics = test(cfg, run_directory / FINAL_CHECKPOINT, run_directory)
    if headline := find_headline_metric(metrics):
        metrics[HEADLINE_METRIC] = metrics[headline]
    write_text(result_path, json.dumps({'digest': digest, 'metrics': metrics}, indent=1))
    return metrics

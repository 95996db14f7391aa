"""Evaluating a checkpoint: the function behind ``mmspl test``."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mmengine.config import Config
from mmengine.runner import Runner

from mmspl.apis.config import ConfigSource, build_runner, load_config, translate_config_errors
from mmspl.datasets import get_dataset_config
from mmspl.engine.hooks.evaluation import get_localization_metrics
from mmspl.errors import InputError
from mmspl.evaluation.outputs import add_dump_metric, validate_dump_path
from mmspl.fileio.results import validate_results_path

__all__ = ['test']


def test(
    config: ConfigSource,
    checkpoint: str | Path,
    work_dir: str | Path | None = None,
    out: str | Path | None = None,
    options: Mapping[str, Any] | None = None,
    *,
    force: bool = False,
    dump: str | Path | None = None,
) -> dict[str, float]:
    """Evaluate a checkpoint on the config's test set.

    Args:
        config: A ``Config`` or the path of one.
        checkpoint: The path or URL of a checkpoint written by training.
        work_dir: The directory for the log and the metrics. Defaults to the checkpoint's
            directory, unless the config has a ``work_dir`` that does not contain the checkpoint.
        out: A file for the ranked detections (.json, .csv or .vtt).
        options: Config overrides by dotted key.
        force: Allow ``out`` to overwrite a file that is not a results file, and ``dump``
            any file.
        dump: A ``.pkl`` file for every data sample, including its snippet scores.

    Returns:
        The metrics by name, such as ``'mAP@0.5'``, in percent.

    Raises:
        InputError: If the config has no test set, or the checkpoint is incompatible with it.
    """
    cfg = load_config(config, options)
    get_dataset_config(cfg, 'test')  # Raises if the config has no test set.
    if out is not None:
        validate_results_path(out, force, [cfg.filename or checkpoint, checkpoint])
    if dump is not None:
        validate_dump_path(dump, force)
    cfg.load_from = str(checkpoint)
    cfg.resume = False
    with translate_config_errors(cfg):
        runner = build_runner(cfg, work_dir or _find_default_work_dir(cfg, checkpoint))
        if out is not None:
            _set_results_file(runner, out)
        if dump is not None:
            add_dump_metric(runner.test_evaluator, dump)
        return runner.test()


# Otherwise pytest collects the function in every test module that imports it.
test.__test__ = False  # type: ignore[attr-defined]


def _find_default_work_dir(cfg: Config, checkpoint: str | Path) -> Path | None:
    """Return the checkpoint's directory if it is writable and inside any configured work_dir."""
    checkpoint_path = Path(checkpoint).expanduser()
    checkpoint_dir = checkpoint_path.parent.resolve()
    if not checkpoint_path.is_file() or not os.access(checkpoint_dir, os.W_OK):
        return None
    configured_dir = Path(cfg.get('work_dir') or checkpoint_dir).expanduser().resolve()
    return checkpoint_dir if checkpoint_dir.is_relative_to(configured_dir) else None


def _set_results_file(runner: Runner, out: str | Path) -> None:
    metrics = get_localization_metrics(runner.test_loop)
    if not metrics:
        raise InputError(
            '`out` requires a SegmentMAPMetric or a ClickMetric.',
            code='missing_metric',
            location='test_evaluator',
            option='out',
        )
    metrics[0].out_file = str(out)

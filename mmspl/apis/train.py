"""Training a localizer: the function behind ``mmspl train``."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mmengine.runner import Runner

from mmspl.apis.config import ConfigSource, build_runner, load_config, translate_config_errors
from mmspl.errors import validate_count

__all__ = ['train']


def train(
    config: ConfigSource,
    work_dir: str | Path | None = None,
    seed: int | None = None,
    options: Mapping[str, Any] | None = None,
    *,
    resume: bool | str | Path = False,
    warm_start: str | Path | None = None,
) -> Runner:
    """Train a localizer, and write ``final.pth`` to the work directory.

    Args:
        config: A ``Config`` or the path of one.
        work_dir: Defaults to the config's ``work_dir``, or else ``work_dirs/<config name>``.
        seed: Defaults to the config's ``randomness.seed``, or else 0.
        options: Config overrides, such as ``{'train_cfg.max_iters': 100}``.
        resume: True to resume from the work directory's ``latest.pth``, or the checkpoint to
            resume from.
        warm_start: A checkpoint whose weights and model size initialize a new run, with classes
            matched by name. With ``resume``, it is used only if there is nothing to resume.

    Returns:
        The runner, with the trained ``model``.

    Raises:
        InputError: If the config, the data or a checkpoint is invalid, or the loss is not finite.
    """
    cfg = load_config(config, options)
    if warm_start is None and not cfg.get('resume'):
        warm_start = cfg.get('load_from')
    if warm_start:
        cfg.warm_start = str(warm_start)
        cfg.load_from = None
    if resume:
        cfg.resume = True
        cfg.load_from = None if resume is True else str(resume)

    randomness = cfg.get('randomness') or {}
    if seed is None:
        seed = randomness.get('seed') or 0
    cfg.randomness = {**randomness, 'seed': validate_count('seed', seed, minimum=0)}

    with translate_config_errors(cfg):
        runner = build_runner(cfg, work_dir)
        runner.train()
    return runner

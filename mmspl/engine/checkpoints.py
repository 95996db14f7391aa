"""The checkpoint format, and writing and reading it safely."""

import io
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch
from mmaction.registry import MODELS
from mmengine import dist
from mmengine.model import is_model_wrapper
from mmengine.runner import Runner
from mmengine.utils import apply_to
from torch import Tensor, nn

from mmspl import __version__
from mmspl.cross_validation.result import CrossValidationResult
from mmspl.datasets.training_history import describe_training_videos
from mmspl.engine.migrations import migrate_checkpoint
from mmspl.errors import InputError
from mmspl.fileio.outputs import stage_atomic_write
from mmspl.labeling.pseudo_labels import PseudoLabels
from mmspl.models import PointLocalizer
from mmspl.structures.json_values import to_json_value
from mmspl.upstream import load_weights
from mmspl.video.backbone_config import strip_weight_settings, validate_backbone_config

FORMAT_VERSION = 3

Checkpoint = dict[str, Any]


def unwrap_localizer(model: nn.Module) -> PointLocalizer:
    """Return the localizer, without any distributed wrapper."""
    return cast(PointLocalizer, model.module if is_model_wrapper(model) else model)


def describe_run(runner: Runner) -> dict[str, Any]:
    """Return the ``meta`` of a run's checkpoints: what inference and resuming need to know."""
    loader = runner.train_dataloader
    settings = {key: runner.cfg.get(key) for key in ('model', 'optim_wrapper', 'param_scheduler')}
    settings['run'] = dict(
        max_iters=runner.max_iters,
        batch_size=loader.batch_size,
        max_snippets=getattr(loader, 'max_snippets', None),
        processes=runner.world_size,
    )
    return dict(
        format_version=FORMAT_VERSION,
        mmspl_version=__version__,
        data=to_json_value(loader.dataset.describe_data()),
        **describe_training_videos(loader.dataset),
        settings=to_json_value(settings),
        # Rank 0's, so that all ranks shuffle alike even with diff_rank_seed.
        seed=dist.all_gather_object(runner.seed)[0],
    )


@dist.master_only
def save_checkpoint(
    runner: Runner, path: Path, completed_steps: int, resumable: bool = True
) -> None:
    """Save a checkpoint like ``Runner.save_checkpoint``, but atomically and as plain data.

    Args:
        runner: The training run.
        path: The file to write.
        completed_steps: The number of steps that the weights have had.
        resumable: Include the optimizer, the schedulers and the best validation scores.
    """
    weights = dict(unwrap_localizer(runner.model).state_dict())
    checkpoint: Checkpoint = dict(meta=dict(iter=completed_steps), state_dict=weights)
    if resumable:
        best_scores = {
            key: value
            for key, value in runner.message_hub.runtime_info.items()
            if key.startswith(('best_', 'keep_'))
        }
        checkpoint['message_hub'] = dict(runtime_info=to_json_value(best_scores))
        checkpoint['optimizer'] = runner.optim_wrapper.state_dict()
        schedulers = runner.param_schedulers or ()
        checkpoint['param_schedulers'] = [scheduler.state_dict() for scheduler in schedulers]
    runner.call_hook('before_save_checkpoint', checkpoint=checkpoint)
    write_checkpoint(checkpoint, path)


def write_checkpoint(checkpoint: Checkpoint, path: Path) -> None:
    """Replace a file atomically by a checkpoint, if all of its weights are finite.

    Args:
        checkpoint: The content.
        path: The file to write.
    """
    checkpoint = apply_to(checkpoint, torch.is_tensor, Tensor.cpu)
    weights = checkpoint['state_dict']
    if keys := [key for key, value in weights.items() if has_non_finite_values(value)]:
        raise InputError(
            f'Not written, because {keys[0]} is not finite.',
            code='non_finite_weights',
            location=path,
        )
    # Serialized in memory first, since torch.save reports a full disk as an internal error.
    buffer = io.BytesIO()
    torch.save(checkpoint, buffer)
    try:
        with stage_atomic_write(path) as temporary_path:
            temporary_path.write_bytes(buffer.getbuffer())
    except OSError as error:
        raise InputError(
            f'{error.strerror}. Earlier checkpoints are intact. Fix the cause,'
            ' then continue with `resume`.',
            code='write_failed',
            location=path,
            option='resume',
        ) from error


def read_checkpoint(source: str | Path) -> Checkpoint:
    """Return a checkpoint of any format from a path or URL, migrated to today's layout."""
    checkpoint = load_weights(source)
    meta = checkpoint.get('meta') if isinstance(checkpoint, dict) else None
    if not isinstance(meta, dict) or 'format_version' not in meta:
        raise InputError(
            'It was not written by `mmspl train`; look for a final.pth.',
            code='invalid_checkpoint',
            location=source,
        )
    if meta['format_version'] not in range(1, FORMAT_VERSION + 1):
        raise InputError(
            f'It has checkpoint format {meta["format_version"]}, and mmspl {__version__} reads up'
            f' to format {FORMAT_VERSION}. Upgrade mmspl.',
            code='unsupported_version',
            location=source,
        )
    missing_keys = [key for key in ('data', 'iter', 'seed', 'settings') if key not in meta]
    if 'state_dict' not in checkpoint:
        missing_keys.append('state_dict')
    if missing_keys:
        raise InputError(
            f'It lacks {", ".join(missing_keys)}.', code='invalid_checkpoint', location=source
        )
    migrate_checkpoint(checkpoint)
    return checkpoint


def read_cross_validation(source: str | Path) -> CrossValidationResult | None:
    """Return the result in a checkpoint's file or URL; None if it was not cross-validated."""
    return CrossValidationResult.from_checkpoint(read_checkpoint(source))


def store_pseudo_labels(model: PointLocalizer, checkpoint: Checkpoint) -> None:
    """Add the training set's pseudo labels, which resuming and ``label`` need, to a checkpoint.

    Args:
        model: The localizer.
        checkpoint: The content that is about to be written.
    """
    if model.labels:
        checkpoint['labels'] = apply_to(model.labels.to_dict(), _is_array, torch.tensor)


def load_model_state(model: PointLocalizer, checkpoint: Checkpoint) -> None:
    """Load a checkpoint's pseudo labels and weights.

    Args:
        model: The localizer.
        checkpoint: What ``read_checkpoint`` returned.
    """
    stored_labels = apply_to(checkpoint.get('labels'), torch.is_tensor, Tensor.numpy)
    model.labels = PseudoLabels.from_dict(stored_labels) if stored_labels else None
    model.load_state_dict(checkpoint['state_dict'])


def sanitize_model_config(stored_config: dict[str, Any], source: str | Path) -> dict[str, Any]:
    """Return a checkpoint's model config, if building it calls only registered components.

    Args:
        stored_config: The checkpoint's ``meta['settings']['model']``.
        source: The checkpoint's path or URL.
    """
    config = strip_weight_settings(stored_config)
    try:
        _validate_component_types({**config, 'backbone': None})
        if config.get('backbone'):
            validate_backbone_config(config['backbone'])
            weight_options = dict(weights=str(source), random_weights=False)
            config['backbone_cfg'] = {**(config.get('backbone_cfg') or {}), **weight_options}
    except InputError as error:
        raise InputError(
            'This checkpoint needs its config; pass that first.',
            code='config_required',
            location=source,
            details=error.diagnostics,
        ) from None
    return config


def has_non_finite_values(tensor: Tensor) -> bool:
    """Return whether a tensor holds NaN or infinity."""
    return tensor.is_floating_point() and not tensor.isfinite().all()


def _is_array(value: object) -> bool:
    return isinstance(value, np.ndarray)


def _validate_component_types(config: Any) -> None:
    """Reject a type that is not registered, since mmengine would import and call it."""
    if isinstance(config, list | tuple):
        for value in config:
            _validate_component_types(value)
    elif isinstance(config, dict):
        for key, value in config.items():
            _validate_component_types(value)
            if key == 'type' or (key == 'secondary_type' and value is not None):
                component = MODELS.module_dict.get(str(value))
                if component is None or component.__module__.startswith('mmaction.'):
                    raise InputError(
                        f'{value!r} is not a component of mmspl, and was not imported.',
                        code='unknown_component',
                    )

"""Initializing a training run: from scratch, by resuming, or by a warm start."""

from pathlib import Path
from typing import Any, NamedTuple

from mmengine import dist
from mmengine.runner import EpochBasedTrainLoop, Runner

from mmspl.datasets.training_history import inherit_training_videos, validate_held_out
from mmspl.engine import compatibility, mmengine_internals
from mmspl.engine.checkpoints import Checkpoint, load_model_state, read_checkpoint, unwrap_localizer
from mmspl.engine.dataloader import BatchLoader
from mmspl.engine.schedulers import has_epoch_counter, restore_optimizer, validate_schedulers
from mmspl.engine.warm_start import remap_class_weights
from mmspl.engine.work_dir import (
    FINAL_CHECKPOINT,
    LATEST_CHECKPOINT,
    archive_checkpoints,
    format_path,
)
from mmspl.errors import InputError
from mmspl.structures import InputSpec
from mmspl.structures.json_values import iter_differences

RunMeta = dict[str, Any]


class InitialCheckpoint(NamedTuple):
    """The checkpoint that a runner starts from.

    Attributes:
        source: Its path or URL, or None to start from scratch.
        is_resume: Whether its run is resumed. Otherwise only its weights are used.
    """

    source: str | Path | None
    is_resume: bool


def find_initial_checkpoint(runner: Runner) -> InitialCheckpoint:
    """Return the checkpoint that ``resume``, ``load_from`` and ``warm_start`` select."""
    load_from = mmengine_internals.get_load_from(runner)
    if mmengine_internals.is_resume_requested(runner):
        if load_from:
            return InitialCheckpoint(load_from, is_resume=True)
        for name in (LATEST_CHECKPOINT, FINAL_CHECKPOINT):
            path = Path(runner.work_dir, name)
            if path.exists():
                return InitialCheckpoint(path, is_resume=True)
    return InitialCheckpoint(load_from or runner.cfg.get('warm_start'), is_resume=False)


def initialize_run(runner: Runner, run_meta: RunMeta) -> bool:
    """Bring the model, optimizer and loop to the first step, and archive outdated checkpoints.

    Args:
        runner: A runner that is about to train.
        run_meta: From ``describe_run``. Updated in place with the seed of a resumed run, the
            source of a warm start, and the order of the feature columns.

    Returns:
        Whether there is anything to train. False if a resumed run is already finished.

    Raises:
        InputError: If the initial checkpoint is incompatible with the config or its data.
    """
    validate_schedulers(runner)
    latest_path = Path(runner.work_dir, LATEST_CHECKPOINT)
    final_path = Path(runner.work_dir, FINAL_CHECKPOINT)
    outdated_paths = [latest_path, final_path]
    source, is_resume = find_initial_checkpoint(runner)
    if mmengine_internals.is_resume_requested(runner) and not is_resume:
        runner.logger.info(f'{format_path(latest_path)} does not exist: starting a new run.')
    mmengine_internals.set_load_from(runner, None)
    unwrap_localizer(runner.model).labels = None  # Only a resumed run keeps them.

    if source and is_resume:
        checkpoint = read_checkpoint(source)
        _validate_same_run(runner, run_meta, checkpoint, source)
        if Path(source).resolve() in (latest_path.resolve(), final_path.resolve()):
            if _load_if_finished(runner, final_path):
                return False
            outdated_paths = [final_path]
        _resume_run(runner, run_meta, checkpoint, source)
    elif source:
        _apply_warm_start(runner, run_meta, read_checkpoint(source), source)

    # Loading a checkpoint may have reordered the training set's feature columns.
    spec = runner.train_dataloader.dataset.spec
    run_meta['data']['columns'] = list(spec.columns)
    if runner.val_loop is not None:
        runner.val_dataloader.dataset.match_column_order(spec)
        if source:
            validate_held_out(run_meta, runner.val_dataloader.dataset, source)

    dist.barrier()  # All ranks must have read the checkpoints before they move.
    if dist.is_main_process() and (archive_dir := archive_checkpoints(outdated_paths)):
        runner.logger.warning(f'The previous model was moved to {format_path(archive_dir)}')
    return True


def _format_warm_start_hint(source: str | Path) -> str:
    return f'To start a new run from its weights, replace `resume` with `warm_start={source}`'


def _validate_same_run(
    runner: Runner, run_meta: RunMeta, checkpoint: Checkpoint, source: str | Path
) -> None:
    """Raise unless the checkpoint has this run's data, model, optimizer and schedulers."""
    stored_meta = checkpoint['meta']
    differences = compatibility.adapt_dataset(stored_meta['data'], runner.train_dataloader.dataset)
    differences += compatibility.diff_training_data(stored_meta['data'], run_meta['data'])
    differences += compatibility.diff_model_config(checkpoint, runner.cfg.model)
    for key in ('optim_wrapper', 'param_scheduler'):
        differences += iter_differences(
            stored_meta['settings'][key], run_meta['settings'][key], key
        )
    if stored_meta['iter'] > runner.max_iters:
        differences.append(
            f'the checkpoint is at step {stored_meta["iter"]}, but max_iters is {runner.max_iters}'
        )
    if not differences:
        model = unwrap_localizer(runner.model)
        differences = compatibility.diff_weights(model, checkpoint['state_dict'])
    compatibility.raise_on_differences(
        f'{source} is not from this run, so it cannot be resumed:',
        differences,
        _format_warm_start_hint(source),
    )


def _load_weights(runner: Runner, checkpoint: Checkpoint) -> None:
    runner.call_hook('after_load_checkpoint', checkpoint=checkpoint)
    load_model_state(unwrap_localizer(runner.model), checkpoint)


def _load_if_finished(runner: Runner, final_path: Path) -> bool:
    """Load the final checkpoint if it exists for the same ``max_iters``; return whether it does."""
    if not final_path.exists():
        return False
    checkpoint = read_checkpoint(final_path)
    if checkpoint['meta']['settings']['run']['max_iters'] != runner.max_iters:
        return False
    _load_weights(runner, checkpoint)
    runner.logger.info(f'This run is finished already: {format_path(final_path)}')
    return True


def _resume_run(
    runner: Runner, run_meta: RunMeta, checkpoint: Checkpoint, source: str | Path
) -> None:
    if 'optimizer' not in checkpoint:
        raise InputError(
            'This is a final model, with no optimizer state to resume from.'
            f' {_format_warm_start_hint(source)}',
            code='missing_optimizer_state',
            location=source,
            option='warm_start',
        )
    stored_meta = checkpoint['meta']
    for key, value in run_meta['settings']['run'].items():
        for difference in iter_differences(stored_meta['settings']['run'][key], value, key):
            runner.logger.warning(difference)
    run_meta.update(seed=stored_meta['seed'], warm_start=stored_meta.get('warm_start'))
    inherit_training_videos(run_meta, stored_meta)

    _load_weights(runner, checkpoint)
    _restore_loop_position(runner, stored_meta['iter'])
    _restore_runtime_info(runner, checkpoint)
    restore_optimizer(runner, checkpoint)
    runner.logger.info(f'Resuming {format_path(source)} after step {runner.iter}.')


def _restore_loop_position(runner: Runner, step: int) -> None:
    loop = runner.train_loop
    steps_per_epoch = len(loop.dataloader)
    epoch = step // steps_per_epoch if has_epoch_counter(runner) else 0
    if isinstance(loop, EpochBasedTrainLoop) and not isinstance(loop.dataloader, BatchLoader):
        step = epoch * steps_per_epoch  # A plain DataLoader cannot start inside an epoch.
    mmengine_internals.set_loop_position(loop, step, epoch)


def _restore_runtime_info(runner: Runner, checkpoint: Checkpoint) -> None:
    """Restore the best score and the checkpoint paths that ``CheckpointHook`` tracks."""
    for key, value in checkpoint.get('message_hub', {}).get('runtime_info', {}).items():
        # The hook deletes the previous best checkpoint, which must not be another run's.
        if key.startswith('best_ckpt') and not Path(value).is_relative_to(runner.work_dir):
            continue
        runner.message_hub.update_info(key, value)


def _apply_warm_start(
    runner: Runner, run_meta: RunMeta, checkpoint: Checkpoint, source: str | Path
) -> None:
    model = unwrap_localizer(runner.model)
    stored_data = checkpoint['meta']['data']
    classes = run_meta['data']['classes']
    weights = remap_class_weights(model, checkpoint['state_dict'], stored_data['classes'], classes)
    if weight_differences := compatibility.diff_weights(model, weights):
        config_differences = compatibility.diff_model_config(checkpoint, runner.cfg.model)
        compatibility.raise_on_differences(
            f'{source} cannot warm-start this model:', config_differences + weight_differences
        )
    model.load_state_dict(weights)
    run_meta['warm_start'] = str(source)
    inherit_training_videos(run_meta, checkpoint['meta'])

    new_classes = [name for name in classes if name not in stored_data['classes']]
    summary = f'{len(classes) - len(new_classes)} of {len(classes)} classes carry over'
    if new_classes:
        summary += f'; new: {", ".join(new_classes)}'
    runner.logger.info(f'Warm start from {source}: {summary}.')

    dataset = runner.train_dataloader.dataset
    stored_spec = InputSpec.from_dict(stored_data)
    dataset.match_column_order(stored_spec)
    for difference in stored_spec.find_differences(dataset.spec):
        runner.logger.warning(difference)

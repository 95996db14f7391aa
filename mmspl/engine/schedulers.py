"""Validating parameter schedulers, and restoring them with the optimizer on resume."""

import warnings

from mmengine.runner import IterBasedTrainLoop, Runner

from mmspl.engine.checkpoints import Checkpoint
from mmspl.errors import InputError


def has_epoch_counter(runner: Runner) -> bool:
    """Return whether the training loop counts epochs, which ``IterBasedTrainLoop`` does not."""
    return type(runner.train_loop) is not IterBasedTrainLoop


def validate_schedulers(runner: Runner) -> None:
    """Reject an epoch-based scheduler under a loop that counts no epochs."""
    if has_epoch_counter(runner):
        return
    scheduler_cfgs = runner.cfg.get('param_scheduler') or []
    if isinstance(scheduler_cfgs, dict):
        scheduler_cfgs = [scheduler_cfgs]
    for scheduler_cfg in scheduler_cfgs:
        is_converted = scheduler_cfg.get('convert_to_iter_based') and 'end' in scheduler_cfg
        if scheduler_cfg.get('by_epoch', True) and not is_converted:
            raise InputError(
                'IterBasedTrainLoop counts no epochs, so an epoch-based scheduler would never'
                ' step. Set `by_epoch=False`, or `convert_to_iter_based` with an `end`;'
                ' or use ResumableLoop.',
                code='scheduler_needs_epochs',
                location='param_scheduler',
            )


def restore_optimizer(runner: Runner, checkpoint: Checkpoint) -> None:
    """Restore the optimizer and its schedulers to the loop's current step.

    Schedulers are replayed, so that they follow a changed ``max_iters``. If one depends on
    validation metrics, they cannot be, and their stored states are loaded instead.

    Args:
        runner: A runner whose training loop is already at the checkpoint's step.
        checkpoint: A checkpoint with optimizer state.
    """
    schedulers = runner.param_schedulers or []
    optimizer_state = checkpoint['optimizer']
    if any(getattr(scheduler, 'need_val_args', False) for scheduler in schedulers):
        for scheduler, state in zip(schedulers, checkpoint['param_schedulers'], strict=True):
            scheduler.load_state_dict(state)
    else:
        _replay_schedulers(runner)
        # Keep the replayed learning rates and momenta, not the stored ones.
        replayed_state = runner.optim_wrapper.state_dict()
        for key in ('param_groups', 'base_param_settings'):
            if key in replayed_state:
                optimizer_state[key] = replayed_state[key]
    runner.optim_wrapper.load_state_dict(optimizer_state)


def _replay_schedulers(runner: Runner) -> None:
    # As in training, iteration-based schedulers step before epoch-based ones.
    schedulers = sorted(runner.param_schedulers or [], key=lambda scheduler: scheduler.by_epoch)
    steps_per_epoch = len(runner.train_dataloader)
    with warnings.catch_warnings():
        warnings.filterwarnings('ignore', 'Detected call of `scheduler.step')
        for step in range(1, runner.iter + 1):
            is_epoch_end = step % steps_per_epoch == 0
            for scheduler in schedulers:
                if is_epoch_end or not scheduler.by_epoch:
                    scheduler.step()

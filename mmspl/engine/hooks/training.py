"""The hook that a localizer requires in order to train."""

import itertools
from pathlib import Path

import torch
from mmaction.registry import HOOKS
from mmengine import dist
from mmengine.hooks import CheckpointHook, Hook, IterTimerHook, RuntimeInfoHook
from mmengine.runner import EpochBasedTrainLoop, IterBasedTrainLoop, Runner
from torch import Tensor
from typing_extensions import override

from mmspl.engine import mmengine_internals
from mmspl.engine.checkpoints import (
    Checkpoint,
    describe_run,
    save_checkpoint,
    store_pseudo_labels,
    unwrap_localizer,
)
from mmspl.engine.dataloader import Batch, BatchLoader
from mmspl.engine.resume import initialize_run
from mmspl.engine.seeding import MODEL_STREAM, seed_global_generators
from mmspl.engine.work_dir import FINAL_CHECKPOINT, format_path
from mmspl.errors import InputError
from mmspl.labeling.findings import class_findings, format_estimates, format_findings

from .cross_validation import CrossValidationHook
from .evaluation import EvaluationHook
from .latest_checkpoint import LatestCheckpointHook


def register_required_hooks(runner: Runner) -> None:
    """Register the hooks that every run requires, unless the runner already has them."""
    for hook_type in (
        TrainingHook,
        CrossValidationHook,
        EvaluationHook,
        LatestCheckpointHook,
        RuntimeInfoHook,
        IterTimerHook,
    ):
        if not any(isinstance(hook, hook_type) for hook in runner.hooks):
            runner.register_hook(hook_type())


@HOOKS.register_module()
class TrainingHook(Hook):
    """Manages a localizer's training run.

    It starts or resumes the run, passes the current step to the model, stops on a non-finite
    loss, adds the run's metadata to every checkpoint, and writes ``final.pth``.

    Sampling and dropout are seeded from (seed, step, rank), so a resumed run needs no stored
    random state and reloads no earlier batch.
    """

    priority = 'HIGHEST'

    @override
    def before_run(self, runner: Runner) -> None:
        register_required_hooks(runner)
        # The hooks load checkpoints strictly; the runner would only log mismatched weights.
        mmengine_internals.disable_checkpoint_loading(runner)
        _validate_checkpoint_hooks(runner)
        self._summary_lines: list[str] = []

    @override
    def before_train(self, runner: Runner) -> None:
        loop = runner.train_loop
        if 'by_epoch' not in (runner.cfg.get('log_processor') or {}):
            runner.log_processor.by_epoch = isinstance(loop, EpochBasedTrainLoop)
        self._run_meta = describe_run(runner)
        self._should_train = initialize_run(runner, self._run_meta)
        loop.stop_training = not self._should_train
        if not self._should_train:
            return

        seed = self._run_meta['seed']
        runner.optim_wrapper.initialize_count_status(runner.model, loop.iter, loop.max_iters)
        _seek_train_loader(runner, seed)
        seed_global_generators(seed, MODEL_STREAM)
        model = unwrap_localizer(runner.model)
        model.begin_training(runner.train_dataloader.dataset)
        runner.logger.info(
            f'Training for {loop.max_iters} steps on {model.device.type.upper()}, seed {seed}.'
        )

    @override
    def before_train_iter(self, runner: Runner, batch_idx: int, data_batch: Batch) -> None:
        seed_global_generators(self._run_meta['seed'], MODEL_STREAM, runner.iter, runner.rank)
        model = unwrap_localizer(runner.model)
        model.begin_step(runner.iter, runner.max_iters, len(runner.train_dataloader))

    @override
    def after_train_iter(
        self, runner: Runner, batch_idx: int, data_batch: Batch, outputs: dict[str, Tensor]
    ) -> None:
        # One device-to-host transfer here, instead of one per loss in each later hook.
        host_losses = torch.stack([loss.detach().float() for loss in outputs.values()]).cpu()
        outputs.update(zip(list(outputs), host_losses, strict=True))
        dist.all_reduce(outputs['loss'], op='mean')  # All ranks must stop at the same step.
        if not outputs['loss'].isfinite():
            raise _build_non_finite_loss_error(runner.iter + 1, outputs, data_batch)

    @override
    def before_save_checkpoint(self, runner: Runner, checkpoint: Checkpoint) -> None:
        checkpoint['meta'].update(self._run_meta)
        store_pseudo_labels(unwrap_localizer(runner.model), checkpoint)
        for scheduler_state in checkpoint.get('param_schedulers', ()):
            # OneCycleLR stores a function, which the data-only loader would reject.
            scheduler_state.pop('anneal_func', None)

    @override
    def after_train(self, runner: Runner) -> None:
        final_path = Path(runner.work_dir, FINAL_CHECKPOINT)
        if self._should_train:
            save_checkpoint(runner, final_path, runner.iter, resumable=False)
            self._summary_lines = [f'The trained model is {format_path(final_path)}']
            model, classes = unwrap_localizer(runner.model), self._run_meta['data']['classes']
            if model.labels:
                self._summary_lines += format_estimates(model.labels, classes)
                if not model.fold_models:  # Otherwise cross-validation checks the detector.
                    self._summary_lines += format_findings(class_findings(model.labels, classes))
            if isinstance(runner.train_dataloader, BatchLoader):
                runner.train_dataloader.training_batches.close()  # Shuts down its workers.
        # A later runner.test() evaluates the final checkpoint.
        mmengine_internals.set_load_from(runner, str(final_path))
        mmengine_internals.clear_resume_request(runner)
        dist.barrier()

    @override
    def after_run(self, runner: Runner) -> None:
        for line in self._summary_lines:
            runner.logger.info(line)


def _validate_checkpoint_hooks(runner: Runner) -> None:
    """Reject unknown arguments now; ``CheckpointHook`` fails on them only when it first saves."""
    for hook in runner.hooks:
        if isinstance(hook, CheckpointHook) and hook.args:
            raise InputError(
                f'CheckpointHook has no argument {", ".join(hook.args)}.', code='unknown_key'
            )


def _seek_train_loader(runner: Runner, seed: int) -> None:
    loop, loader = runner.train_loop, runner.train_dataloader
    if not isinstance(loader, BatchLoader):
        return
    loader.seek(seed, loop.iter, loop.max_iters, unwrap_localizer(runner.model).device)
    if isinstance(loop, IterBasedTrainLoop):
        # On resume, this loop discards one batch for each completed step.
        placeholders = itertools.repeat(None, loop.iter)
        loop.dataloader_iterator = itertools.chain(placeholders, loader.training_batches)


def _build_non_finite_loss_error(step: int, losses: dict[str, Tensor], batch: Batch) -> InputError:
    """Return an error that names the losses and the videos involved. All ranks must call this."""
    local_samples = [
        (sample.video_name, bool(inputs.isfinite().all()))
        for inputs, sample in zip(batch['inputs'], batch['data_samples'], strict=True)
    ]
    all_samples = list(itertools.chain.from_iterable(dist.all_gather_object(local_samples)))
    video_names = {name for name, is_finite in all_samples if not is_finite}
    if video_names:
        hint, option = 'Their features contain NaN or infinity.', None
    else:
        video_names = {name for name, _ in all_samples}
        option = 'optim_wrapper.optimizer.lr'
        hint = f'Check their features for very large values, or lower the learning rate ({option}).'
    loss_names = [name for name, value in losses.items() if not value.isfinite()]
    return InputError(
        f'The loss is not finite at step {step} ({", ".join(loss_names)}), on these videos:'
        f' {", ".join(sorted(video_names))}.\n{hint}\n'
        'Training stopped, and no checkpoint was overwritten.',
        code='non_finite_loss',
        option=option,
    )

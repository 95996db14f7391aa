"""Loops that validate their data and register the localizer's hooks, under any runner."""

import math
from typing import Any

from mmaction.registry import LOOPS
from mmengine.runner import IterBasedTrainLoop, Runner, TestLoop, ValLoop
from torch import nn

from mmspl.engine import mmengine_internals
from mmspl.engine.dataloader import build_batch_loader
from mmspl.engine.hooks import register_required_hooks
from mmspl.errors import validate_count


@LOOPS.register_module()
class ResumableLoop(IterBasedTrainLoop):
    """An iteration-based training loop that also counts epochs, for schedulers and hooks.

    Args:
        runner: The runner.
        dataloader: Unused. The loader is built from the config's ``train_dataloader``.
        max_iters: The number of training steps. The last epoch may be incomplete.
        val_interval: Steps between validations, if the config has a ``val_cfg``. The final model
            is always validated.
        **options: ``val_begin`` and ``dynamic_intervals`` of ``IterBasedTrainLoop``.
    """

    def __init__(
        self,
        runner: Runner,
        dataloader: dict,
        max_iters: int,
        val_interval: int | None = None,
        **options: Any,
    ) -> None:
        max_iters = validate_count('train_cfg.max_iters', max_iters)
        val_interval = validate_count('train_cfg.val_interval', val_interval or max_iters)
        loader = build_batch_loader(runner.cfg, 'train')
        super().__init__(runner, loader, max_iters, val_interval=val_interval, **options)
        mmengine_internals.set_max_epochs(self, math.ceil(max_iters / len(loader)))
        register_required_hooks(runner)

    def run(self) -> nn.Module:
        """Train from the current step to ``max_iters``, and return the model."""
        runner = self.runner
        steps_per_epoch = len(self.dataloader)
        runner.call_hook('before_train')
        runner.model.train()
        start_step = self.iter  # A resumed run may start inside an epoch.
        while self.iter < self.max_iters and not self.stop_training:
            if self.iter % steps_per_epoch == 0 or self.iter == start_step:
                runner.call_hook('before_train_epoch')
            self.run_iter(next(self.dataloader.training_batches))

            is_last_step = self.iter == self.max_iters
            if self.iter % steps_per_epoch == 0 or is_last_step:
                runner.call_hook('after_train_epoch')
                mmengine_internals.set_loop_position(self, self.iter, self.epoch + 1)

            mmengine_internals.update_val_interval(self)
            is_val_step = self.iter >= self.val_begin and self.iter % self.val_interval == 0
            if runner.val_loop is not None and (is_val_step or is_last_step):
                runner.val_loop.run()
                runner.model.train()
        runner.call_hook('after_train')
        return runner.model


@LOOPS.register_module()
class LocalizerValLoop(ValLoop):
    """A validation loop over whole videos.

    Args:
        runner: The runner.
        dataloader: Unused. The loader is built from the config's ``val_dataloader``.
        **options: Further arguments of ``ValLoop``.
    """

    def __init__(self, runner: Runner, dataloader: dict, **options: Any) -> None:
        super().__init__(runner, build_batch_loader(runner.cfg, 'val'), **options)
        register_required_hooks(runner)


@LOOPS.register_module()
class LocalizerTestLoop(TestLoop):
    """A test loop over whole videos.

    Args:
        runner: The runner.
        dataloader: Unused. The loader is built from the config's ``test_dataloader``.
        **options: Further arguments of ``TestLoop``.
    """

    def __init__(self, runner: Runner, dataloader: dict, **options: Any) -> None:
        super().__init__(runner, build_batch_loader(runner.cfg, 'test'), **options)
        register_required_hooks(runner)

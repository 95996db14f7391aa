"""The hook that keeps ``latest.pth`` up to date."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from mmaction.registry import HOOKS
from mmengine import dist
from mmengine.hooks import Hook
from mmengine.runner import Runner
from typing_extensions import override

from mmspl.engine.checkpoints import save_checkpoint
from mmspl.engine.work_dir import LATEST_CHECKPOINT


@HOOKS.register_module()
class LatestCheckpointHook(Hook):
    """Saves a resumable checkpoint periodically, on SIGINT or SIGTERM, and after the last step.

    Args:
        seconds: Wall time between checkpoints, which bounds the work that a crash loses.
        interval: Also save every ``interval`` steps.
    """

    priority = 80  # After the schedulers and EMAHook, and before mmengine's CheckpointHook.

    def __init__(self, seconds: float = 30.0, interval: int | None = None) -> None:
        self.seconds = seconds
        self.interval = interval
        self._has_started_training = False
        self._has_received_signal = False

    @override
    def before_train(self, runner: Runner) -> None:
        self._last_save_time = time.monotonic()
        self._has_started_training = True
        self._has_received_signal = False

    @override
    def after_train_iter(self, runner: Runner, **_: Any) -> None:
        if not runner.optim_wrapper.should_update():
            return  # Checkpoints hold no gradients, so none is saved while these accumulate.
        completed_steps = runner.iter + 1
        should_stop = self._has_any_rank_received_signal()
        if should_stop or self._is_save_due(runner):
            save_checkpoint(runner, Path(runner.work_dir, LATEST_CHECKPOINT), completed_steps)
            self._last_save_time = time.monotonic()
        if should_stop:
            runner.logger.info(f'Saved after step {completed_steps}. Continue with `resume`.')
            raise KeyboardInterrupt

    @contextmanager
    def defer_signals(self) -> Iterator[None]:
        """Defer SIGINT and SIGTERM until the current step is finished and saved.

        A signal before the first step interrupts immediately, as does a second SIGINT unless the
        run is distributed. Outside the main thread, which cannot handle signals, nothing changes.
        """
        is_main_thread = threading.current_thread() is threading.main_thread()
        signal_numbers = (signal.SIGINT, signal.SIGTERM) if is_main_thread else ()
        previous_handlers = {
            number: signal.signal(number, self._handle_signal) for number in signal_numbers
        }
        try:
            yield
        finally:
            for number, handler in previous_handlers.items():
                signal.signal(number, handler)

    def _handle_signal(self, signal_number: int, _frame: object) -> None:
        is_second_interrupt = self._has_received_signal and signal_number == signal.SIGINT
        if not self._has_started_training or (is_second_interrupt and not dist.is_distributed()):
            raise KeyboardInterrupt
        self._has_received_signal = True

    def _has_any_rank_received_signal(self) -> bool:
        signal_count = torch.tensor(float(self._has_received_signal))
        dist.all_reduce(signal_count)
        return bool(signal_count)

    def _is_save_due(self, runner: Runner) -> bool:
        return (
            time.monotonic() - self._last_save_time >= self.seconds
            or self.every_n_train_iters(runner, self.interval or 0)
            or self.is_last_train_iter(runner)
        )

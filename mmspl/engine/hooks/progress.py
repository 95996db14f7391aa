"""The hook that shows progress and logs the losses."""

import math
import time
from typing import Any

from mmaction.registry import HOOKS
from mmengine.hooks import LoggerHook
from mmengine.runner import Runner
from tqdm import tqdm
from typing_extensions import override

from mmspl.engine.console import FILE_ONLY

_BAR_FORMAT = '{desc} {percentage:3.0f}%|{bar:24}| {n_fmt}/{total_fmt}, {remaining} left{postfix}'
_STATUS_INTERVAL_SECONDS = 10


def create_progress_bar(runner: Runner, description: str, total: int, initial: int = 0) -> tqdm:
    """Return a progress bar, which is disabled unless this is rank 0 and has a terminal.

    Args:
        runner: The runner.
        description: The text before the bar.
        total: The number of units of work.
        initial: The number that are already completed.
    """
    return tqdm(
        desc=description,
        total=total,
        initial=initial,
        bar_format=_BAR_FORMAT,
        leave=False,
        disable=None if runner.rank == 0 else True,
    )


@HOOKS.register_module()
class ProgressHook(LoggerHook):
    """Records what ``LoggerHook`` records, and shows only a progress bar on the console.

    Without a terminal, a status line every 10 seconds at most replaces the bar.

    Args:
        interval: Steps between records in the log file and the visualizer.
        **options: Further arguments of ``LoggerHook``.
    """

    _progress_bar: tqdm

    def __init__(self, interval: int = 20, **options: Any) -> None:
        options.setdefault('log_metric_by_epoch', False)
        super().__init__(interval, **options)

    @override
    def before_train(self, runner: Runner) -> None:
        self._progress_bar = create_progress_bar(runner, 'train', runner.max_iters, runner.iter)
        self._start_time = time.monotonic()
        self._last_status_time = -math.inf

    @override
    def after_train_iter(self, runner: Runner, batch_idx: int, **_: Any) -> None:
        self._progress_bar.update()
        if self.every_n_train_iters(runner, self.interval) or self.is_last_train_iter(runner):
            scalars, log_line = runner.log_processor.get_log_after_iter(runner, batch_idx, 'train')
            runner.visualizer.add_scalars(scalars, step=runner.iter + 1)
            runner.logger.info(log_line, extra=FILE_ONLY)
            self._show_status(runner)

    @override
    def after_train(self, runner: Runner) -> None:
        self.close_progress_bar()
        if 'train/loss' in runner.message_hub.log_scalars:
            elapsed_time = tqdm.format_interval(time.monotonic() - self._start_time)
            runner.logger.info(f'Trained in {elapsed_time}.')

    @override
    def before_test(self, runner: Runner) -> None:
        video_indices = range(runner.rank, len(runner.test_dataloader.dataset), runner.world_size)
        self._progress_bar = create_progress_bar(runner, 'test', len(video_indices))

    @override
    def after_test_iter(self, runner: Runner, outputs: list[Any], **_: Any) -> None:
        self._progress_bar.update(len(outputs))
        if self._progress_bar.n >= self._progress_bar.total:
            self.close_progress_bar()

    def close_progress_bar(self) -> None:
        """Remove the progress bar from the terminal, if one was opened."""
        if hasattr(self, '_progress_bar'):
            self._progress_bar.close()

    def _show_status(self, runner: Runner) -> None:
        mean_loss = runner.message_hub.get_scalar('train/loss').mean(self.interval)
        loss_text = f'loss {mean_loss:.3f}'
        self._progress_bar.set_postfix_str(loss_text, refresh=False)
        is_status_due = time.monotonic() - self._last_status_time >= _STATUS_INTERVAL_SECONDS
        if self._progress_bar.disable and is_status_due:
            remaining_time = tqdm.format_interval(runner.message_hub.get_info('eta'))
            runner.logger.info(
                f'step {runner.iter + 1}/{runner.max_iters}, {remaining_time} left, {loss_text}'
            )
            self._last_status_time = time.monotonic()

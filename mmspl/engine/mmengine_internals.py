"""The engine's only access to private attributes of mmengine.

mmengine has no public way to do these things. Review this module when its version changes.
"""

from typing import Any

from mmengine.config import Config, DictAction
from mmengine.logging import MMLogger
from mmengine.runner import EpochBasedTrainLoop, IterBasedTrainLoop, Runner


class EnvironmentLogMixin:
    """Lets a ``Runner`` subclass replace the environment report with ``log_environment``."""

    def log_environment(self) -> None:
        """Log the software and hardware of the run."""
        raise NotImplementedError

    def _log_env(self, env_cfg: dict[str, Any]) -> None:
        self.log_environment()


def get_load_from(runner: Runner) -> str | None:
    """Return the path or URL of the checkpoint that the runner is set to load."""
    return runner._load_from


def is_resume_requested(runner: Runner) -> bool:
    """Return whether the runner is set to resume a run."""
    return runner._resume


def set_load_from(runner: Runner, source: str | None) -> None:
    """Set the checkpoint that the runner loads next.

    Args:
        runner: The runner.
        source: A path or URL, or None to load nothing.
    """
    runner._load_from = source


def clear_resume_request(runner: Runner) -> None:
    """Make the runner and its hooks treat the next checkpoint as weights only."""
    runner._resume = False


def disable_checkpoint_loading(runner: Runner) -> None:
    """Turn ``Runner.load_or_resume`` into a no-op."""
    runner._has_loaded = True


def set_timestamp(runner: Runner, timestamp: str) -> None:
    """Set the name of the runner's log directory, logger and visualizer.

    Args:
        runner: A runner that has not built its logger yet.
        timestamp: The new value of ``runner.timestamp``.
    """
    runner._timestamp = timestamp


def get_logger_names() -> list[str]:
    """Return the names of all ``MMLogger`` instances in this process."""
    return list(MMLogger._instance_dict)


def set_loop_position(
    loop: EpochBasedTrainLoop | IterBasedTrainLoop, step: int, epoch: int
) -> None:
    """Set the counters of a training loop.

    Args:
        loop: The loop.
        step: The number of completed steps.
        epoch: The number of completed epochs.
    """
    loop._iter = step
    loop._epoch = epoch


def set_max_epochs(loop: IterBasedTrainLoop, max_epochs: int) -> None:
    """Give an iteration-based loop the epoch count that epoch-based schedulers read.

    Args:
        loop: The loop.
        max_epochs: The new value of ``loop.max_epochs``.
    """
    loop._max_epochs = max_epochs


def update_val_interval(loop: IterBasedTrainLoop) -> None:
    """Apply the loop's ``dynamic_intervals`` to its ``val_interval`` at the current step."""
    loop._decide_current_val_interval()


def disable_config_formatting(cfg: Config) -> None:
    """Make ``cfg.pretty_text`` skip the yapf formatter."""
    object.__setattr__(cfg, '_format_python_code', False)


def parse_option_value(text: str) -> Any:
    """Parse a value in the syntax of mmengine's ``--cfg-options``.

    Raises:
        ValueError: If the brackets in ``text`` are unbalanced.
    """
    try:
        return DictAction._parse_iterable(text)
    except AssertionError as error:
        raise ValueError(str(error)) from error

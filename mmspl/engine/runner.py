"""A subclass of mmengine's ``Runner`` with concise logging, fast startup and CPU support."""

import copy
import itertools
import os
import platform
import warnings
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import mmaction
import mmengine
import torch
from mmaction.registry import RUNNERS
from mmengine import dist
from mmengine.config import Config
from mmengine.logging import MMLogger
from mmengine.model import MMDistributedDataParallel, revert_sync_batchnorm
from mmengine.optim import OptimWrapper
from mmengine.runner import Runner
from torch import nn
from typing_extensions import override

import mmspl
from mmspl.config_migration import migrate_config
from mmspl.engine import mmengine_internals
from mmspl.engine.checkpoints import read_checkpoint, unwrap_localizer
from mmspl.engine.compatibility import apply_trained_settings
from mmspl.engine.console import FILE_ONLY, install_console_handler
from mmspl.engine.dataloader import build_batch_loader
from mmspl.engine.hooks import (
    CrossValidationHook,
    LatestCheckpointHook,
    ProgressHook,
    register_required_hooks,
)
from mmspl.engine.resume import find_initial_checkpoint
from mmspl.engine.warm_start import copy_model_size
from mmspl.engine.work_dir import lock_work_dir
from mmspl.errors import InputError
from mmspl.fileio.config_writer import format_config
from mmspl.fileio.outputs import write_text
from mmspl.ops.devices import resolve_device

# The environment variable in which each launcher passes the rank.
_RANK_VARIABLES = {'pytorch': 'RANK', 'slurm': 'SLURM_PROCID', 'mpi': 'OMPI_COMM_WORLD_RANK'}
_AMP_WRAPPER_KEYS = ('type', 'loss_scale', 'dtype')


@RUNNERS.register_module()
class LocalizerRunner(mmengine_internals.EnvironmentLogMixin, Runner):
    """The runner of mmspl's configs.

    It gives any loop validated data and the hooks that a localizer requires, locks the work
    directory, and saves a checkpoint on SIGINT or SIGTERM. The config's top-level ``device``
    selects the device. Its arguments are those of mmengine's ``Runner``.
    """

    @classmethod
    def from_cfg(cls, cfg: Config) -> Runner:
        """Build the runner from a copy of ``cfg`` whose retired keys are migrated."""
        cfg = copy.deepcopy(cfg)
        migrate_config(cfg)
        return super().from_cfg(cfg)

    def train(self) -> nn.Module:
        """Train with the work directory locked and signals deferred, and return the model."""
        checkpoint_hook = next(h for h in self.hooks if isinstance(h, LatestCheckpointHook))
        lock = lock_work_dir(Path(self.work_dir)) if self.rank == 0 else nullcontext()
        with lock, checkpoint_hook.defer_signals():
            try:
                self._prepare_model()
                return super().train()
            finally:
                for hook in self.hooks:
                    if isinstance(hook, ProgressHook):
                        hook.close_progress_bar()

    @override
    def register_hooks(self, *args: Any, **kwargs: Any) -> None:
        super().register_hooks(*args, **kwargs)
        register_required_hooks(self)

    @override
    def build_dataloader(self, dataloader: Any, *args: Any, **kwargs: Any) -> Any:
        for split in ('train', 'val', 'test'):
            if dataloader == self.cfg.get(f'{split}_dataloader'):
                return build_batch_loader(self.cfg, split)
        return super().build_dataloader(dataloader, *args, **kwargs)

    @override
    def build_model(self, model: nn.Module | dict) -> nn.Module:
        self._configured_model = copy.deepcopy(model) if isinstance(model, dict) else None
        source, is_resume = find_initial_checkpoint(self)
        if source and isinstance(model, dict):
            checkpoint = read_checkpoint(source)
            # A run resumes as configured, unless a warm start or cross-validation overrode that.
            is_overridden = checkpoint['meta'].get('warm_start') or 'cross_validation' in checkpoint
            if not is_resume or is_overridden:
                apply_trained_settings(self.cfg.model, checkpoint)
                for message in apply_trained_settings(model, checkpoint):
                    self.logger.info(message)
        return super().build_model(model)

    @override
    def build_optim_wrapper(self, optim_wrapper: Any) -> OptimWrapper:
        is_amp = isinstance(optim_wrapper, dict) and optim_wrapper.get('type') == 'AmpOptimWrapper'
        if is_amp and self.device.type == 'cpu':
            # AmpOptimWrapper rejects the CPU. The model's own bf16 autocast needs no loss scaling.
            model = unwrap_localizer(self.model)
            if model.precision == 'auto':
                model.precision = 'bf16'
            optim_wrapper = {
                key: value for key, value in optim_wrapper.items() if key not in _AMP_WRAPPER_KEYS
            }
        return super().build_optim_wrapper(optim_wrapper)

    @override
    def setup_env(self, env_cfg: dict) -> None:
        # Visualizer backends serialize the config, and formatting it takes about a second.
        mmengine_internals.disable_config_formatting(self.cfg)
        self.device = resolve_device(self.cfg.get('device'))
        if self.distributed and not dist.is_distributed():
            self._prepare_process_group()
        elif self.device.type == 'cuda' and self.device.index is not None:
            torch.cuda.set_device(self.device)
        super().setup_env(env_cfg)
        main_timestamp = dist.all_gather_object(self._find_unused_timestamp())[0]
        mmengine_internals.set_timestamp(self, main_timestamp)

    @override
    def build_logger(self, *args: Any, **kwargs: Any) -> MMLogger:
        logger = super().build_logger(*args, **kwargs)
        hook_cfg = self.cfg.get('default_hooks', {}).get('logger', {'type': 'LoggerHook'})
        if hook_cfg is None or hook_cfg['type'] == 'ProgressHook':
            install_console_handler(logger)
        return logger

    def log_environment(self) -> None:
        """Log versions, hardware and seed. mmengine's report is slow, as it runs the compilers."""
        packages = (mmspl, mmaction, mmengine, torch)
        versions = ', '.join(f'{package.__name__} {package.__version__}' for package in packages)
        device = torch.cuda.get_device_name() if self.device.type == 'cuda' else self.device
        self.logger.info(
            f'{versions}; Python {platform.python_version()} on {platform.platform()}; {device},'
            f' {torch.get_num_threads()} threads, {self.world_size} processes; seed {self.seed}',
            extra=FILE_ONLY,
        )

    def dump_config(self) -> None:
        """Write the config to the log directory, as ``WORK_DIR/NAME.py`` may be the user's file."""
        if self.rank == 0:
            write_text(Path(self.log_dir) / 'config.py', format_config(self.cfg.to_dict()))

    @override
    def wrap_model(self, model_wrapper_cfg: dict | None, model: nn.Module) -> nn.Module:
        # mmengine passes this argument too, and only the newest PyTorch has its replacement.
        warnings.filterwarnings('ignore', '`broadcast_buffers` is deprecated')
        if self.distributed and self.device.type == 'cuda':
            return super().wrap_model(model_wrapper_cfg, model)
        model = revert_sync_batchnorm(model.to(self.device))
        if not self.distributed:
            return model
        return MMDistributedDataParallel(
            model,
            broadcast_buffers=False,
            find_unused_parameters=self.cfg.get('find_unused_parameters', False),
        )

    def _prepare_model(self) -> None:
        """Cross-validate a new run if its config says so, and build the model that it trains."""
        source, is_resume = find_initial_checkpoint(self)
        is_requested = self.cfg.get('cross_validation') is not None
        model_cfg = copy.deepcopy(self._configured_model)
        if model_cfg is None or is_resume:
            return
        if source is None and is_requested:
            hook = next(h for h in self.hooks if isinstance(h, CrossValidationHook))
            hook.select_model(self, model_cfg)
        elif source is not None:
            if is_requested:
                self.logger.info(
                    'A warm start is not cross-validated, since its weights may have seen any fold.'
                )
            if self.cfg.model.get('fold_count'):  # The source's fold models do not carry over.
                copy_model_size(model_cfg, self.cfg.model)
                self.cfg.model = model_cfg
                model = super().build_model(model_cfg)
                self.model = self.wrap_model(self.cfg.get('model_wrapper_cfg'), model)

    def _prepare_process_group(self) -> None:
        """Validate the launcher and, on the CPU, initialize the process group."""
        rank_variable = _RANK_VARIABLES[self.launcher]
        if rank_variable not in os.environ:
            raise InputError(
                f'`launcher={self.launcher}` requires a process started by that launcher, but'
                f' {rank_variable} is not set. See tools/dist_train.sh and tools/slurm_train.sh.',
                code='launcher_not_running',
                option='launcher',
            )
        if self.device.type != 'cpu':
            return
        if self.launcher != 'pytorch':
            raise InputError(
                f'`launcher={self.launcher}` requires GPUs. On CPUs, use `launcher=pytorch`.',
                code='invalid_value',
                option='launcher',
            )
        torch.distributed.init_process_group('gloo')  # mmengine would select a GPU first.

    def _find_unused_timestamp(self) -> str:
        """Return the timestamp, with a suffix if another run started in the same second.

        mmengine would give both runs the same logger, visualizer and log directory.
        """
        logger_names = mmengine_internals.get_logger_names()

        def is_unused(timestamp: str) -> bool:
            has_logger = any(name.endswith(timestamp) for name in logger_names)
            return not has_logger and not Path(self.work_dir, timestamp).exists()

        suffixed = (f'{self.timestamp}_{number}' for number in itertools.count(1))
        return next(filter(is_unused, itertools.chain([self.timestamp], suffixed)))

"""A tiny data set with its config, and failures to inject into a run on it."""

import os
import signal
from pathlib import Path

import torch
from mmengine.hooks import Hook
from mmengine.model import is_model_wrapper
from mmengine.registry import HOOKS

from mmspl.cli import main
from tests.synthetic import SNIPPET_SECONDS, write_synthetic_dataset

STEP_COUNT = 12


def make_config(directory, recipe='paper', **data):
    """Write the data and the config that `mmspl init` makes for it, with few steps on the CPU."""
    if not (directory / 'train').exists():
        write_synthetic_dataset(directory, **{'videos': (6, 3), 'actions': 3, 'width': 8, **data})
    config = directory / f'{recipe}.py'
    arguments = dict(
        features=directory / 'train',
        points=directory / 'clicks.csv',
        snippet_seconds=SNIPPET_SECONDS,
        val_features=directory / 'test',
        val_segments=directory / 'test_segments.csv',
        recipe=recipe,
        out=config,
    )
    flags = [f'--{name.replace("_", "-")}={value}' for name, value in arguments.items()]
    assert main(['init', *flags, '--force']) == 0
    with config.open('a') as file:
        file.write(
            f"\ndevice = 'cpu'\ntrain_cfg.update(max_iters={STEP_COUNT})\n"
            'train_dataloader.update(batch_size=4)\ncross_validation = None\n'
        )
    return config


def load_state_dict(path):
    return torch.load(path, weights_only=True)['state_dict']


def has_equal_weights(first, second):
    first, second = load_state_dict(first), load_state_dict(second)
    return first.keys() == second.keys() and all(torch.equal(first[k], second[k]) for k in first)


def make_failure_options(action, step, **settings):
    """Return options that call `action` of FailureHook before a step, counted from 1."""
    return {'custom_hooks': [dict(type='FailureHook', action=action, step=step, **settings)]}


@HOOKS.register_module()
class FailureHook(Hook):
    def __init__(self, action, step, number=signal.SIGINT):
        self.action, self.step, self.number = action, step, number

    def before_train_iter(self, runner, batch_idx, data_batch=None):
        if runner.iter + 1 == self.step:
            actions = dict(
                crash=self.raise_error,
                send_signal=self.send_signal,
                poison=self.inject_nan,
                kill_while_saving=self.kill_while_saving,
            )
            actions[self.action](runner, data_batch)

    def raise_error(self, runner, batch):
        raise ZeroDivisionError

    def send_signal(self, runner, batch):
        signal.raise_signal(self.number)

    def inject_nan(self, runner, batch):
        if runner.rank == runner.world_size - 1:
            batch['inputs'][0] = batch['inputs'][0] * torch.nan
            Path(runner.work_dir, 'poisoned').write_text(batch['data_samples'][0].video_name)

    def kill_while_saving(self, runner, batch):
        def write_half(path, content):
            with path.open('wb') as file:
                file.write(content[: len(content) // 2])
            os.kill(os.getpid(), signal.SIGKILL)

        Path.write_bytes = write_half


@HOOKS.register_module()
class KeepEachRankHook(Hook):
    def after_train(self, runner):
        assert is_model_wrapper(runner.model)
        state = dict(state_dict=runner.model.module.state_dict())
        torch.save(state, Path(runner.work_dir, f'rank_{runner.rank}.pth'))

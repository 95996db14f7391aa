import errno
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import mmaction
import numpy as np
import pytest
import torch

from mmspl.apis.config import load_config
from mmspl.apis.train import train
from mmspl.cli import main
from mmspl.engine.checkpoints import read_checkpoint
from tests.assertions import raises_input_error
from tests.conftest import REPOSITORY_ROOT
from tests.toy import STEP_COUNT, has_equal_weights, make_config, make_failure_options

SAVE_EVERY_STEP = {'default_hooks.checkpoint.interval': 1}


def read_saved_step(work_dir):
    return read_checkpoint(work_dir / 'latest.pth')['meta']['iter']


def train_until_crash(config, work_dir, step, **options):
    """Train with a checkpoint after every step, and crash before ``step``."""
    options = {**SAVE_EVERY_STEP, **make_failure_options('crash', step), **options}
    with pytest.raises(ZeroDivisionError):
        train(config, work_dir, options=options)


@pytest.mark.parametrize('recipe', ['paper', 'plus'])
def test_repeatedly_resumed_run_matches_uninterrupted_run(tmp_path, recipe):
    config = make_config(tmp_path, recipe)
    reference_dir, resumed_dir = tmp_path / 'reference', tmp_path / 'resumed'
    train(config, reference_dir, seed=3)
    # During warmup, right after it, inside an epoch, and before the last step.
    for step in (2, 4, 8, STEP_COUNT):
        seed_option = {'randomness.seed': 3} if step == 2 else {}  # Resuming restores the seed.
        train_until_crash(config, resumed_dir, step, resume=True, **seed_option)
        assert read_saved_step(resumed_dir) == step - 1
    train(config, resumed_dir, resume=True)
    assert has_equal_weights(reference_dir / 'final.pth', resumed_dir / 'final.pth')

    (resumed_dir / 'final.pth').unlink()  # Simulates a crash after the last step.
    train(config, resumed_dir, resume=True)
    assert has_equal_weights(reference_dir / 'final.pth', resumed_dir / 'final.pth')


def test_run_resumes_after_sigkill_during_save_under_mmaction_script(toy_run, tmp_path):
    config, reference_path = toy_run
    failing_config = tmp_path / 'failing.py'
    failing_config.write_text(
        f'_base_ = [{str(config)!r}]\n'
        "custom_imports = dict(imports=['mmspl.plugin', 'tests.toy'])\n"
        f'custom_hooks = {make_failure_options("kill_while_saving", 7)["custom_hooks"]}\n'
        'default_hooks = dict(checkpoint=dict(interval=1))\n'
    )
    script = Path(mmaction.__file__).parent / '.mim/tools/train.py'
    command = [sys.executable, script, failing_config, '--work-dir', tmp_path, '--seed', '0']
    process = subprocess.run(command, env={**os.environ, 'PYTHONPATH': str(REPOSITORY_ROOT)})
    assert process.returncode == -signal.SIGKILL
    assert read_saved_step(tmp_path) == 6
    assert list(tmp_path.glob('.*.partial.pth'))

    assert main(['train', str(config), '--work-dir', str(tmp_path), '--resume']) == 0
    assert has_equal_weights(tmp_path / 'final.pth', reference_path)
    assert not list(tmp_path.glob('.*.partial.pth'))


@pytest.mark.parametrize(
    ('signal_number', 'worker_count'), [(signal.SIGINT, 0), (signal.SIGTERM, 2)]
)
def test_signal_saves_current_step(toy_run, tmp_path, capsys, signal_number, worker_count):
    config, reference_path = toy_run
    original_handler = signal.getsignal(signal_number)
    options = make_failure_options('send_signal', 5, number=int(signal_number))
    options['train_dataloader.num_workers'] = worker_count
    interrupted_config = tmp_path / 'interrupted.py'
    load_config(config, options).dump(interrupted_config)

    assert main(['train', str(interrupted_config), f'--work-dir={tmp_path}']) == 130
    assert read_saved_step(tmp_path) == 5
    assert '--resume' in capsys.readouterr().out
    assert signal.getsignal(signal_number) is original_handler
    train(config, tmp_path, resume=True)
    assert has_equal_weights(tmp_path / 'final.pth', reference_path)


def test_full_disk_keeps_previous_checkpoint(toy_run, tmp_path, monkeypatch):
    config, reference_path = toy_run
    train_until_crash(config, tmp_path, 5)
    original_write_bytes = Path.write_bytes

    def write_until_disk_full(path, content):
        if path.suffix != '.pth':
            return original_write_bytes(path, content)
        original_write_bytes(path, content[:1000])
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with (
        monkeypatch.context() as patch,
        raises_input_error('write_failed', 'full', location='latest.pth'),
    ):
        patch.setattr(Path, 'write_bytes', write_until_disk_full)
        train(config, tmp_path, resume=True)
    assert read_saved_step(tmp_path) == 4
    assert [path.name for path in tmp_path.glob('*.pth')] == ['latest.pth']
    train(config, tmp_path, resume=True)
    assert has_equal_weights(tmp_path / 'final.pth', reference_path)


@pytest.mark.filterwarnings('ignore:Detected call of')  # mmengine warns under accumulation.
def test_timed_checkpoint_waits_for_gradient_accumulation(toy_run, tmp_path):
    config = toy_run[0]
    options = {'optim_wrapper.accumulative_counts': 3, 'default_hooks.checkpoint.seconds': 0}
    train(config, tmp_path / 'reference', options=options)
    with pytest.raises(ZeroDivisionError):
        train(config, tmp_path, options={**options, **make_failure_options('crash', 9)})
    assert read_saved_step(tmp_path) == 6
    train(config, tmp_path, options=options, resume=True)
    assert has_equal_weights(tmp_path / 'final.pth', tmp_path / 'reference/final.pth')


def test_non_finite_features_stop_training_and_name_only_that_video(toy_run, tmp_path):
    options = {**SAVE_EVERY_STEP, **make_failure_options('poison', 6)}
    with raises_input_error('non_finite_loss', 'step 6') as caught:
        train(toy_run[0], tmp_path, options=options)
    assert re.findall(r'train_\d+', str(caught.value)) == [(tmp_path / 'poisoned').read_text()]
    assert read_saved_step(tmp_path) == 5
    assert not (tmp_path / 'final.pth').exists()


def test_divergence_stops_training_and_points_to_learning_rate(toy_run, tmp_path):
    options = {'param_scheduler': None, 'optim_wrapper.optimizer.lr': 1e30}
    with raises_input_error('non_finite_loss', 'train_0', option='optim_wrapper.optimizer.lr'):
        train(toy_run[0], tmp_path, options=options)
    assert not list(tmp_path.glob('*.pth'))


def shift_first_point(data_dir):
    header, first_row, *other_rows = (data_dir / 'clicks.csv').read_text().splitlines()
    video, time, class_name = first_row.split(',')
    shifted_row = f'{video},{float(time) + 1},{class_name}'
    (data_dir / 'clicks.csv').write_text('\n'.join([header, shifted_row, *other_rows]))


def scale_feature_file(data_dir):
    path = data_dir / 'train/train_02.npy'
    np.save(path, np.load(path) * 2)


@pytest.mark.parametrize(
    ('modify_data', 'options', 'values'),
    [
        (shift_first_point, {}, ['points']),
        (scale_feature_file, {}, ['features']),
        (None, {'model.warmup': 0.5}, ['model.warmup', '0.2', '0.5']),
        (None, {'optim_wrapper.optimizer.type': 'Adam'}, ["'AdamW'", "'Adam'"]),
        (None, {'model.embedding.channels': 8}, ['model.embedding.channels', '128']),
        (None, {'train_cfg.max_iters': 2}, ['step 3', 'max_iters']),
    ],
)
def test_resume_rejects_changed_run_and_suggests_warm_start(tmp_path, modify_data, options, values):
    config = make_config(tmp_path)
    train_until_crash(config, tmp_path, 4)
    if modify_data:
        modify_data(tmp_path)
    with raises_input_error('incompatible_checkpoint', *values, 'warm_start='):
        train(config, tmp_path, options=options, resume=True)
    assert read_saved_step(tmp_path) == 3


def test_resume_keeps_finished_run_or_extends_it(toy_run, tmp_path):
    config, final_path = toy_run
    for name in ('latest.pth', 'final.pth'):  # A work directory can be relocated.
        shutil.copy(final_path.with_name(name), tmp_path)
    runner = train(config, tmp_path, resume=True)
    assert not (tmp_path / 'earlier_1').exists()
    assert (tmp_path / 'final.pth').read_bytes() == final_path.read_bytes()
    torch.testing.assert_close(
        dict(runner.model.state_dict()), read_checkpoint(final_path)['state_dict'], rtol=0, atol=0
    )

    train(config, tmp_path, resume=True, options={'train_cfg.max_iters': STEP_COUNT + 3})
    assert read_checkpoint(tmp_path / 'final.pth')['meta']['iter'] == STEP_COUNT + 3
    assert has_equal_weights(tmp_path / 'earlier_1/final.pth', final_path)


def test_resume_rejects_checkpoint_without_optimizer_state(toy_run, tmp_path):
    config, final_path = toy_run
    with raises_input_error('missing_optimizer_state', location=final_path, option='warm_start'):
        train(config, tmp_path, resume=final_path)

"""mmengine's loops, hooks, samplers, schedulers and optimizer wrappers, used from a config."""

import json
import math
import re
import shutil
from pathlib import Path

import pytest
import torch
from mmengine.hooks import Hook
from mmengine.optim.optimizer import amp_optimizer_wrapper
from mmengine.registry import HOOKS
from mmengine.runner import Runner

from mmspl.apis import init_localizer, load_config
from mmspl.apis.test import test as run_test
from mmspl.apis.train import train
from mmspl.engine.checkpoints import read_checkpoint
from mmspl.models import PointLocalizer
from mmspl.ops.precision import get_compute_dtype
from tests.assertions import raises_input_error
from tests.conftest import REPOSITORY_ROOT
from tests.toy import STEP_COUNT, has_equal_weights, load_state_dict, make_failure_options

# The toy dataset has six videos and a batch size of four.
STEPS_PER_EPOCH = 2
LOOP_CONFIGS = {
    'resumable': dict(type='ResumableLoop', max_iters=STEP_COUNT),
    'iter_based': dict(type='IterBasedTrainLoop', max_iters=STEP_COUNT),
    'epoch_based': dict(type='EpochBasedTrainLoop', max_epochs=STEP_COUNT // STEPS_PER_EPOCH),
}
SAMPLER_CONFIG = dict(type='DefaultSampler', shuffle=True)
for_each_loop = pytest.mark.parametrize('loop', LOOP_CONFIGS)


@pytest.fixture
def cfg(toy_run, tmp_path):
    options = {'work_dir': str(tmp_path), 'randomness.seed': 0, 'experiment_name': tmp_path.name}
    return load_config(toy_run[0], options)


def enable_validation(cfg, step_interval):
    is_epoch_based = cfg.train_cfg.type == 'EpochBasedTrainLoop'
    cfg.train_cfg.val_interval = (
        step_interval // STEPS_PER_EPOCH if is_epoch_based else step_interval
    )
    cfg.val_cfg = dict(type='ValLoop')
    cfg.val_dataloader, cfg.val_evaluator = cfg.test_dataloader, cfg.test_evaluator


def read_scalars(work_dir):
    (path,) = work_dir.glob('*/vis_data/scalars.json')
    return [json.loads(line) for line in path.read_text().splitlines()]


def record_learning_rates(cfg, work_dir):
    """Train, and return the learning rate of each step."""
    cfg.default_hooks.logger.interval = 1
    train(cfg, work_dir)
    return [record['lr'] for record in read_scalars(work_dir) if 'lr' in record]


def train_until_crash(cfg, work_dir, step):
    failing_cfg = load_config(cfg, {'default_hooks.checkpoint.interval': 1})
    # mmengine's Runner identifies a run by this name and its start time in seconds.
    failing_cfg.experiment_name += '_crash'
    crash_hooks = make_failure_options('crash', step)['custom_hooks']
    failing_cfg.custom_hooks = [*cfg.get('custom_hooks', []), *crash_hooks]
    with pytest.raises(ZeroDivisionError):
        train(failing_cfg, work_dir)


def resume_after_crash(cfg, work_dir, step=6):
    """Train with a crash before ``step``, resume, and return the final checkpoint's path."""
    train_until_crash(cfg, work_dir, step)
    assert train(cfg, work_dir, resume=True).iter == STEP_COUNT
    return work_dir / 'final.pth'


@for_each_loop
def test_loop_trains_and_resumes_to_reference_weights(toy_run, cfg, tmp_path, loop):
    cfg.train_cfg = LOOP_CONFIGS[loop]
    enable_validation(cfg, 4)
    train(cfg)
    val_steps = [record['step'] for record in read_scalars(tmp_path) if 'mAP@0.5' in record]
    assert val_steps == [4, 8, 12]
    assert has_equal_weights(tmp_path / 'final.pth', toy_run[1])
    assert has_equal_weights(resume_after_crash(cfg, tmp_path / 'resumed'), toy_run[1])


@pytest.mark.parametrize('runner_type', ['LocalizerRunner', 'Runner'])
@for_each_loop
def test_begin_training_runs_seeded_and_after_loading(cfg, monkeypatch, capsys, loop, runner_type):
    calls = []
    original_begin_training = PointLocalizer.begin_training

    def begin_training(model, dataset):
        calls.append((len(dataset), torch.rand(()).item(), model.standardizer.fitted.item()))
        original_begin_training(model, dataset)

    monkeypatch.setattr(PointLocalizer, 'begin_training', begin_training)
    cfg.runner_type, cfg.train_cfg = runner_type, LOOP_CONFIGS[loop]
    cfg.train_dataloader.sampler = SAMPLER_CONFIG
    resume_after_crash(cfg, Path(cfg.work_dir))
    random_value = calls[0][1]
    assert calls == [(6, random_value, False), (6, random_value, True)]
    assert 'final.pth' in capsys.readouterr().out


def test_model_rejects_training_without_training_hook(cfg):
    cfg.train_cfg = LOOP_CONFIGS['iter_based']
    cfg.default_hooks = {}
    cfg.train_dataloader.sampler = SAMPLER_CONFIG
    with raises_input_error('missing_training_hook', 'TrainingHook'):
        Runner.from_cfg(cfg).train()


def test_mmengine_test_loop_gives_same_metrics_and_checks_weights(toy_run, cfg):
    final_path = toy_run[1]
    expected_metrics = run_test(cfg, final_path)
    cfg.test_cfg = dict(type='TestLoop')
    cfg.test_dataloader.sampler = dict(type='DefaultSampler', shuffle=False)
    assert run_test(cfg, final_path) == expected_metrics
    with raises_input_error('incompatible_checkpoint', 'model.standardize'):
        run_test(cfg, final_path, options={'model.standardize': False})


@for_each_loop
def test_checkpoint_hook_saves_best_and_usable_checkpoints(toy_run, cfg, tmp_path, capsys, loop):
    by_epoch = loop != 'iter_based'
    cfg.train_cfg = LOOP_CONFIGS[loop]
    # `seconds` is inherited where a config changes the hook's type without `_delete_`.
    cfg.default_hooks.checkpoint = dict(
        type='CheckpointHook', seconds=30, save_best='mAP@0.1:0.7', by_epoch=by_epoch, interval=2
    )
    enable_validation(cfg, 4)
    train(cfg)
    assert has_equal_weights(tmp_path / 'final.pth', toy_run[1])

    (best_path,) = tmp_path.glob('best_*.pth')
    assert best_path.name in capsys.readouterr().out
    best_map = max(record.get('mAP@0.1:0.7', 0) for record in read_scalars(tmp_path))
    assert run_test(cfg, best_path)['mAP@0.1:0.7'] == best_map
    assert init_localizer(best_path).classes == cfg.train_dataloader.dataset.classes

    cfg.val_cfg = cfg.val_dataloader = cfg.val_evaluator = None
    train(
        cfg, tmp_path / 'resumed', resume=tmp_path / ('epoch_2.pth' if by_epoch else 'iter_4.pth')
    )
    assert has_equal_weights(tmp_path / 'resumed/final.pth', toy_run[1])


def test_example_config_in_manual_trains(toy_run, tmp_path):
    page = (REPOSITORY_ROOT / 'docs/training.md').read_text()
    (example,) = re.findall(r'```python\n(_base_.*?)```', page, re.DOTALL)
    replacements = {
        "'my.py'": repr(str(toy_run[0])),
        "'val'": "'test'",
        'val.csv': 'test_segments.csv',
    }
    for placeholder, replacement in replacements.items():
        example = example.replace(placeholder, replacement)
    (tmp_path / 'example.py').write_text(example)
    train(tmp_path / 'example.py', tmp_path, options={'train_cfg.max_epochs': 2})
    assert [path.name for path in tmp_path.glob('best*')] == ['best_mAP@0.5_epoch_2.pth']


def test_best_checkpoint_is_tracked_across_resume_but_not_across_copies(cfg, tmp_path):
    cfg.custom_hooks = [dict(type='CheckpointHook', by_epoch=False, save_best='mAP@0.1:0.7')]
    enable_validation(cfg, 2)
    resume_after_crash(cfg, tmp_path / 'run')
    assert len(list(tmp_path.glob('run/best_*.pth'))) == 1

    train_until_crash(cfg, tmp_path / 'original', 4)
    (best_path,) = tmp_path.glob('original/best_*.pth')
    runner = train(cfg, shutil.copytree(tmp_path / 'original', tmp_path / 'copy'), resume=True)
    assert best_path.exists()
    assert runner.message_hub.get_info('best_ckpt') != str(best_path)


def test_unknown_checkpoint_hook_argument_is_rejected_before_training(cfg):
    cfg.default_hooks.checkpoint = dict(type='CheckpointHook', save_bets='auto')
    with raises_input_error('unknown_key', 'save_bets'):
        train(cfg)


@pytest.mark.parametrize('hook_type', ['ProgressHook', 'LoggerHook'])
def test_logger_hooks_record_standard_keys(cfg, tmp_path, capsys, hook_type):
    # Older configs disable runtime_info and timer.
    cfg.default_hooks.update(logger=dict(type=hook_type, interval=6), runtime_info=None, timer=None)
    train(cfg)
    last_record = read_scalars(tmp_path)[-1]
    assert {'loss', 'loss_opa', 'lr', 'time', 'data_time', 'iter', 'step'} <= set(last_record)
    assert ('Iter(train) [12/12]' in capsys.readouterr().out) == (hook_type == 'LoggerHook')


@for_each_loop
def test_early_stopping_leaves_finished_run(cfg, tmp_path, capsys, loop):
    cfg.train_cfg = LOOP_CONFIGS[loop]
    cfg.custom_hooks = [dict(type='EarlyStoppingHook', monitor='mAP@0.5', min_delta=99, patience=1)]
    enable_validation(cfg, 2)
    train(cfg)
    assert 'did not improve' in capsys.readouterr().out  # mmengine's message.
    train(cfg, resume=True)
    assert read_checkpoint(tmp_path / 'final.pth')['meta']['iter'] == 4
    assert not (tmp_path / 'earlier_1').exists()


@HOOKS.register_module()
class ReferenceEMAHook(Hook):
    """Computes the exponential moving average of one bias, independently of EMAHook."""

    average = None

    def after_train_iter(self, runner, **_):
        bias = runner.model.tcas_head.classifiers[0].bias.detach().clone()
        ReferenceEMAHook.average = bias if runner.iter == 0 else self.average.lerp(bias, 0.3)


def test_ema_hook_saves_average_as_final_model(cfg, tmp_path):
    cfg.custom_hooks = [dict(type='EMAHook', momentum=0.3), dict(type='ReferenceEMAHook')]
    runner = Runner.from_cfg(cfg)
    runner.train()
    final_path = tmp_path / 'final.pth'
    weights = load_state_dict(final_path)
    torch.testing.assert_close(weights['tcas_head.classifiers.0.bias'], ReferenceEMAHook.average)
    assert weights['standardizer.fitted']

    cfg.custom_hooks.pop()
    assert has_equal_weights(resume_after_crash(cfg, tmp_path / 'resumed'), final_path)
    metrics = runner.test()
    assert run_test(cfg, final_path) == metrics
    assert run_test(cfg, final_path, options={'custom_hooks': []}) == metrics


def test_amp_optim_wrapper_selects_bf16_on_cpu(cfg, tmp_path):
    train(cfg, tmp_path / 'bf16', options={'model.precision': 'bf16'})
    cfg.optim_wrapper.update(type='AmpOptimWrapper', loss_scale='dynamic')
    assert train(cfg).model.precision == 'bf16'
    assert has_equal_weights(tmp_path / 'final.pth', tmp_path / 'bf16/final.pth')


def test_model_follows_fp16_of_amp_optim_wrapper(cfg, tmp_path, monkeypatch):
    # Run the real wrapper, with the CPU's gradient scaler and autocast replacing CUDA's.
    monkeypatch.setattr(amp_optimizer_wrapper, 'is_cuda_available', lambda: True)
    monkeypatch.setattr(amp_optimizer_wrapper, 'GradScaler', lambda: torch.GradScaler('cpu', 64))
    monkeypatch.setattr(
        'mmengine.runner.amp.autocast', lambda **_: torch.autocast('cpu', torch.half)
    )
    cfg.optim_wrapper.type = 'AmpOptimWrapper'
    cfg.default_hooks.logger.interval = 1
    runner = Runner.from_cfg(cfg)
    compute_dtypes = set()
    runner.model.cpu().embedding.register_forward_hook(
        lambda *_: compute_dtypes.add(get_compute_dtype(torch.device('cpu')))
    )
    runner.train()
    assert compute_dtypes == {torch.half}
    losses = [record['loss_point'] for record in read_scalars(tmp_path)]
    assert losses[-1] < losses[0]


@pytest.mark.filterwarnings('ignore:.pin_memory. argument')
@pytest.mark.parametrize('sampler_type', ['DefaultSampler', 'InfiniteSampler'])
def test_mmengine_loader_settings_train_and_resume_exactly(toy_run, cfg, tmp_path, sampler_type):
    cfg.train_dataloader.update(
        pin_memory=True,
        persistent_workers=True,
        collate_fn=dict(type='pseudo_collate'),
        sampler=dict(type=sampler_type, shuffle=True),
    )
    train(cfg)
    assert not has_equal_weights(tmp_path / 'final.pth', toy_run[1])
    assert has_equal_weights(resume_after_crash(cfg, tmp_path / 'resumed'), tmp_path / 'final.pth')


@pytest.mark.parametrize('loop', ['resumable', 'epoch_based'])
@pytest.mark.parametrize('is_iter_based', [False, True])
def test_epoch_based_scheduler_spans_run(cfg, tmp_path, loop, is_iter_based):
    cfg.train_cfg = LOOP_CONFIGS[loop]
    cfg.param_scheduler = dict(type='CosineAnnealingLR', convert_to_iter_based=is_iter_based)
    update_period = 1 if is_iter_based else STEPS_PER_EPOCH
    update_steps = [step - step % update_period for step in range(STEP_COUNT)]
    expected = [1e-3 * (1 + math.cos(math.pi * step / STEP_COUNT)) for step in update_steps]
    assert record_learning_rates(cfg, tmp_path) == pytest.approx(expected)
    for crash_step in (5, 6):  # Between two epochs, and inside one.
        resumed_path = resume_after_crash(cfg, tmp_path / str(crash_step), crash_step)
        assert has_equal_weights(resumed_path, tmp_path / 'final.pth')


def test_iter_based_loop_rejects_epoch_based_scheduler(cfg):
    cfg.train_cfg = LOOP_CONFIGS['iter_based']
    cfg.param_scheduler = dict(type='CosineAnnealingLR', convert_to_iter_based=True)
    with raises_input_error('scheduler_needs_epochs', location='param_scheduler'):
        train(cfg)


def test_metric_driven_scheduler_resumes_exactly(cfg, tmp_path):
    cfg.param_scheduler = dict(
        type='ReduceOnPlateauLR',
        monitor='mAP@0.5',
        rule='greater',
        threshold=100,
        threshold_rule='abs',
        patience=0,
        factor=0.5,
    )
    enable_validation(cfg, 2)
    assert record_learning_rates(cfg, tmp_path)[-1] == pytest.approx(2e-3 / 16)
    assert has_equal_weights(resume_after_crash(cfg, tmp_path / 'resumed'), tmp_path / 'final.pth')

import json
import runpy
import shutil
import sys
from pathlib import Path

import mmaction
import pytest
from mmengine.config import Config
from mmengine.runner import Runner

from mmspl.apis import load_config, run_seed_sweep
from mmspl.apis.test import test as run_test
from mmspl.apis.train import train
from mmspl.cli import main
from mmspl.engine import work_dir
from tests.assertions import raises_input_error
from tests.toy import STEP_COUNT, has_equal_weights, make_config


def test_weights_depend_on_seed_but_not_on_worker_count(toy_run, tmp_path):
    config, final_path = toy_run
    train(config, tmp_path / 'workers', options={'train_dataloader.num_workers': 2})
    assert has_equal_weights(tmp_path / 'workers/final.pth', final_path)
    train(config, tmp_path / 'seed', seed=1, options={'randomness.seed': 0})
    assert not has_equal_weights(tmp_path / 'seed/final.pth', final_path)


def test_new_run_archives_previous_models_and_keeps_config(toy_run, tmp_path, capsys):
    config, final_path = toy_run
    user_config, config_text = tmp_path / 'user.py', f'_base_ = [{str(config)!r}]'
    user_config.write_text(config_text)
    shutil.copy(final_path, tmp_path)
    for _ in range(2):
        train(user_config, tmp_path, seed=1)
    assert (tmp_path / 'earlier_1/final.pth').read_bytes() == final_path.read_bytes()
    assert has_equal_weights(tmp_path / 'earlier_2/final.pth', tmp_path / 'final.pth')
    assert 'earlier_1' in capsys.readouterr().err
    assert user_config.read_text() == config_text


def test_relocated_project_trains_and_resumes_on_its_own_files(tmp_path, capsys):
    config = make_config(tmp_path / 'original')
    copy_dir = shutil.copytree(config.parent, tmp_path / 'copy')
    shutil.rmtree(config.parent)
    capsys.readouterr()
    train(copy_dir / config.name, copy_dir)
    assert str(copy_dir / 'clicks.csv') in capsys.readouterr().out

    moved_dir = copy_dir.rename(tmp_path / 'moved')
    train(moved_dir / config.name, moved_dir, resume=True)
    assert not (moved_dir / 'earlier_1').exists()  # The run counts as finished.


def test_failed_start_archives_nothing(toy_run, tmp_path):
    config, final_path = toy_run
    shutil.copy(final_path, tmp_path)
    with raises_input_error('missing_file', location='typo.pth'):
        train(config, tmp_path, warm_start=tmp_path / 'typo.pth')
    assert (tmp_path / 'final.pth').exists()


def test_train_rejects_locked_work_dir(toy_run, tmp_path, monkeypatch):
    monkeypatch.setattr(work_dir, 'LOCK_TIMEOUT_SECONDS', 0)
    with work_dir.lock_work_dir(tmp_path), raises_input_error('work_dir_locked', option='work_dir'):
        train(toy_run[0], tmp_path)


def test_console_is_concise_and_log_file_is_complete(toy_run, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(['train', str(toy_run[0]), '--amp', '--seed', '7', '--auto-scale-lr']) == 0
    stdout, stderr = capsys.readouterr()
    assert len(stdout.splitlines()) < 8
    assert f'{STEP_COUNT}/{STEP_COUNT}' in stdout
    assert stdout.endswith('work_dirs/paper/final.pth\n')
    assert stderr == ''
    (log_path,) = tmp_path.glob('work_dirs/paper/*/*.log')
    assert 'loss_point' in log_path.read_text()
    dumped_cfg = Config.fromfile(log_path.with_name('config.py'))
    assert (dumped_cfg.model.precision, dumped_cfg.randomness.seed) == ('bf16', 7)


@pytest.mark.parametrize('step_count', [1, 2, 10])
def test_scheduler_adapts_to_very_short_run(toy_run, tmp_path, step_count):
    options = {'train_cfg.max_iters': step_count, 'param_scheduler.pct_start': 0.1}
    runner = train(toy_run[0], tmp_path, options=options)
    assert runner.iter == runner.param_schedulers[0].end == step_count


def test_validation_is_reported_and_changes_no_weight(toy_run, tmp_path, capsys):
    config, final_path = toy_run
    cfg = load_config(config, {'train_cfg.val_interval': 5})
    cfg.val_cfg = dict(type='LocalizerValLoop')
    cfg.val_dataloader, cfg.val_evaluator = cfg.test_dataloader, cfg.test_evaluator
    train(cfg, tmp_path)
    stdout_lines = capsys.readouterr().out.splitlines()
    assert sum(line.startswith('mAP ') for line in stdout_lines) == 3  # At steps 5, 10 and 12.
    assert has_equal_weights(tmp_path / 'final.pth', final_path)


def test_test_command_records_checkpoint_provenance(toy_run, tmp_path):
    config, final_path = toy_run
    flags = [
        f'--work-dir={tmp_path}',
        f'--out={tmp_path / "results.json"}',
        f'--show-dir={tmp_path / "images"}',
        '--interval=3',
    ]
    assert main(['test', str(config), str(final_path), *flags]) == 0
    (metrics_path,) = tmp_path.glob('*/metrics.json')
    metrics = json.loads(metrics_path.read_text())
    assert (metrics['seed'], metrics['steps']) == (0, STEP_COUNT)
    assert metrics['checkpoint'] == str(final_path)
    assert len(json.loads((tmp_path / 'results.json').read_text())['results']) == 3
    assert len(list(tmp_path.glob('images/*.png'))) == 1


def test_metrics_file_is_saved_and_archived_with_checkpoint(toy_run, tmp_path, monkeypatch):
    config = toy_run[0]
    monkeypatch.chdir(tmp_path)
    train(config, 'run')
    run_test(config, 'run/final.pth')
    assert json.loads(Path('run/final.metrics.json').read_text())['checkpoint'] == 'run/final.pth'
    train(config, 'run', seed=1)
    assert list(Path().rglob('final.metrics.json')) == [Path('run/earlier_1/final.metrics.json')]
    assert not Path('work_dirs').exists()


def test_seed_sweep_prints_mean_and_standard_deviation(toy_run, tmp_path, capsys):
    config = str(toy_run[0])
    assert main(['train', f'--work-dir={tmp_path}', '--seed', '0', '1', config]) == 0
    last_table_row = capsys.readouterr().out.splitlines()[-1]
    checkpoints = [str(tmp_path / f'seed_{seed}/final.pth') for seed in (0, 1)]
    assert has_equal_weights(checkpoints[0], toy_run[1])
    assert main(['test', config, *checkpoints]) == 0
    assert capsys.readouterr().out.splitlines()[-1] == last_table_row

    first, second = (run_test(config, checkpoint)['mAP@0.1:0.7'] for checkpoint in checkpoints)
    assert first != second
    mean, std = (first + second) / 2, abs(first - second) / 2**0.5
    assert last_table_row.endswith(f' {mean:.2f} ± {std:.2f}')


def test_seed_sweep_rejects_resume_checkpoint(toy_run, tmp_path):
    config, final_path = toy_run
    with raises_input_error('conflicting_options', option='resume'):
        run_seed_sweep(config, [0, 1], tmp_path, resume=str(final_path))


@pytest.mark.parametrize(
    ('arguments', 'expected_text'),
    [
        (['test', 'my.py', 'a.pth', 'b.pth', '--out', 'results.json'], '--out'),
        (['test', 'my.py', 'a.pth', '--interval', '0'], '--interval'),
        (['train', 'my.py', '--seed', 'x'], '--seed'),
        (['train', '--seed', '1'], 'config'),
    ],
)
def test_commands_reject_invalid_arguments(capsys, arguments, expected_text):
    assert main(arguments) == 1
    assert expected_text in capsys.readouterr().err


def test_results_file_does_not_overwrite_ground_truth(toy_run, tmp_path):
    config, final_path = toy_run
    ground_truth_path = config.with_name('test_segments.csv')
    original_content = ground_truth_path.read_bytes()
    with raises_input_error('output_exists', option='force'):
        run_test(config, final_path, tmp_path, out=ground_truth_path)
    assert ground_truth_path.read_bytes() == original_content


def test_mmaction_scripts_give_same_weights_and_metrics(toy_run, tmp_path, monkeypatch):
    config, final_path = toy_run
    monkeypatch.setenv('LOCAL_RANK', '0')
    script_arguments = {'train': ['--seed', '0'], 'test': [str(tmp_path / 'final.pth')]}
    for name, arguments in script_arguments.items():
        monkeypatch.setattr(sys, 'argv', [name, str(config), *arguments, f'--work-dir={tmp_path}'])
        script = Path(mmaction.__file__).parent / f'.mim/tools/{name}.py'
        runpy.run_path(script, run_name='__main__')
    assert has_equal_weights(tmp_path / 'final.pth', final_path)

    run_test(config, final_path, tmp_path / 'mmspl')
    mmaction_metrics = next(tmp_path.glob('*/metrics.json')).read_text()
    mmspl_metrics = next(tmp_path.glob('mmspl/*/metrics.json')).read_text()
    assert mmaction_metrics.replace(str(tmp_path), str(final_path.parent)) == mmspl_metrics


def test_mmengine_runner_tests_after_training_and_rejects_random_weights(toy_run, tmp_path):
    options = {'work_dir': str(tmp_path), 'randomness.seed': 0, 'experiment_name': 'untrained'}
    cfg = load_config(toy_run[0], options)
    with raises_input_error('missing_checkpoint', option='load_from'):
        Runner.from_cfg(cfg).test()
    cfg.experiment_name = 'trained'
    runner = Runner.from_cfg(cfg)
    runner.train()
    assert runner.test() == run_test(cfg, tmp_path / 'final.pth', options={'device': None})

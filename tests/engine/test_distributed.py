import json
import os
import socket
import subprocess
import sys

import pytest

from mmspl.apis.test import test as run_test
from mmspl.apis.train import train
from mmspl.engine.checkpoints import read_checkpoint
from tests.assertions import raises_input_error
from tests.conftest import REPOSITORY_ROOT
from tests.toy import has_equal_weights, make_config


def run_script(name, *arguments, **variables):
    """Run a script from tools/ with further environment variables, and return its stdout."""
    import_paths = filter(None, [str(REPOSITORY_ROOT), os.environ.get('PYTHONPATH')])
    environment = dict(
        os.environ, PYTHON=sys.executable, PYTHONPATH=os.pathsep.join(import_paths), **variables
    )
    command = [REPOSITORY_ROOT / 'tools' / name, *map(str, arguments)]
    process = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    assert process.returncode == 0, process.stderr
    return process.stdout


def find_free_port():
    with socket.create_server(('127.0.0.1', 0)) as server:
        return str(server.getsockname()[1])


def read_metrics(work_dir):
    (path,) = work_dir.glob('*/metrics.json')
    return json.loads(path.read_text())


def test_two_gloo_ranks_stay_in_sync_and_match_single_process_metrics(tmp_path):
    # With one video per batch and two of four classes per video, every batch lacks some classes.
    config = make_config(tmp_path, 'plus', videos=(7, 5), actions=2)
    with config.open('a') as file:
        file.write(
            "custom_imports['imports'].append('tests.toy')\n"
            "custom_hooks = [dict(type='KeepEachRankHook')]\n"
            "model.update(precision='fp32')\n"
            'cross_validation = dict(folds=2)\n'
            'train_dataloader.update(batch_size=1)\n'
        )
    final_path = tmp_path / 'final.pth'
    stdout = run_script('dist_train.sh', config, 2, '--work-dir', tmp_path, PORT=find_free_port())
    assert stdout.count('final.pth') == 1  # Only rank 0 writes to the console.
    assert read_checkpoint(final_path)['meta']['settings']['run']['processes'] == 2
    assert has_equal_weights(tmp_path / 'rank_0.pth', tmp_path / 'rank_1.pth')
    assert has_equal_weights(tmp_path / 'rank_0.pth', final_path)

    distributed_dir, single_dir = tmp_path / 'distributed', tmp_path / 'single'
    run_script(
        'dist_test.sh', config, final_path, 2, '--work-dir', distributed_dir, PORT=find_free_port()
    )
    run_test(config, final_path, single_dir)
    assert read_metrics(distributed_dir) == read_metrics(single_dir)


@pytest.mark.parametrize(
    ('command', 'file_names'), [('train', ['a b.py']), ('test', ['a.py', 'f.pth'])]
)
def test_slurm_scripts_forward_arguments_to_srun(tmp_path, command, file_names):
    fake_srun = tmp_path / 'srun'
    fake_srun.write_text('#!/bin/sh\nprintf "%s\\n" "$@"\n')
    fake_srun.chmod(0o755)
    search_path = f'{tmp_path}:{os.environ["PATH"]}'
    stdout = run_script(
        f'slurm_{command}.sh', 'gpus', 'job', *file_names, PATH=search_path, GPUS='2'
    )
    arguments = stdout.splitlines()
    assert {'--partition=gpus', '--job-name=job', '--ntasks=2', '--gres=gpu:2'} < set(arguments)
    expected_tail = [f'{REPOSITORY_ROOT}/tools/{command}.py', *file_names, '--launcher', 'slurm']
    assert arguments[-len(expected_tail) :] == expected_tail


def test_train_rejects_launcher_without_rank_variable(toy_run, tmp_path):
    with raises_input_error('launcher_not_running', 'RANK', 'dist_train.sh', option='launcher'):
        train(toy_run[0], tmp_path, options={'launcher': 'pytorch'})

import argparse
import sys

import pytest
from mmengine.config import Config
from mmengine.registry import RUNNERS

from mmspl.apis.config import load_config
from mmspl.apis.train import train
from mmspl.cli import main
from mmspl.cli.config_options import load_config_from_args
from tests.assertions import raises_input_error

SHIPPED_CONFIG = 'mmspl::spl_loc_gtea.py'


def load_with_cfg_options(*cfg_options):
    args = argparse.Namespace(config=SHIPPED_CONFIG, cfg_options=cfg_options)
    return load_config_from_args(args)


@pytest.mark.parametrize(
    ('text', 'code', 'location', 'value'),
    [
        ('a = 1\nmodel = dict(\n', 'invalid_config', 'c.py:2', 'SyntaxError'),
        ('a = 1\nmodel = dict(type=undefined)\n', 'invalid_config', 'c.py:2', "'undefined'"),
        ("_base_ = ['mmspl::nothing.py']", 'invalid_config', 'c.py', 'nothing.py'),
        ("model = {}\ncustom_imports = dict(imports=['my_head'])", 'invalid_config', '', 'my_head'),
        ('a = 1', 'missing_key', 'c.py', "'model'"),
    ],
)
def test_load_config_reports_error_location(tmp_path, text, code, location, value):
    (tmp_path / 'c.py').write_text(text)
    with raises_input_error(code, value, location=location):
        load_config(tmp_path / 'c.py')


def test_load_config_imports_module_from_config_directory(tmp_path):
    (tmp_path / 'sibling_head.py').write_text('IS_IMPORTED = True')
    (tmp_path / 'c.py').write_text("model = {}\ncustom_imports = dict(imports=['sibling_head'])")
    load_config(tmp_path / 'c.py')
    assert sys.modules['sibling_head'].IS_IMPORTED
    assert str(tmp_path) not in sys.path


def test_load_config_finds_shipped_config_from_any_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert load_config(SHIPPED_CONFIG).model.num_classes == 7
    with raises_input_error('missing_file', SHIPPED_CONFIG, location='configs/spl_loc_gtea.py'):
        load_config('configs/spl_loc_gtea.py')


def test_load_config_migrates_retired_key_in_config_and_in_override():
    retired = {'train_cfg.choose_cut_at': 0.5}
    cfg = load_config(SHIPPED_CONFIG, retired)
    assert 'choose_cut_at' not in cfg.train_cfg
    cfg.merge_from_dict(retired)
    assert 'choose_cut_at' not in load_config(cfg).train_cfg


def test_runner_migrates_config_that_bypassed_load_config(toy_run, tmp_path):
    cfg = Config.fromfile(toy_run[0])
    cfg.merge_from_dict({'work_dir': str(tmp_path), 'train_cfg.choose_cut_at': 0.5})
    assert 'choose_cut_at' not in RUNNERS.build(cfg).cfg.train_cfg
    assert cfg.train_cfg.choose_cut_at == 0.5


def test_cfg_options_parse_values_and_keep_spaces_in_paths():
    cfg = load_with_cfg_options(
        'data_root=/my data/set', 'train_cfg.max_iters=5', 'model.x=[1, 2]', 'load_from=None'
    )
    values = cfg.data_root, cfg.train_cfg.max_iters, cfg.model.x, cfg.load_from
    assert values == ('/my data/set', 5, [1, 2], None)


@pytest.mark.parametrize(
    ('text', 'value'), [('nothing', "'nothing'"), ('model.x=[[1,2]', 'model.x')]
)
def test_cfg_options_reject_malformed_override(text, value):
    with raises_input_error('invalid_value', value, option='cfg_options'):
        load_with_cfg_options(text)


@pytest.mark.parametrize(
    ('key', 'value', 'code', 'expected_text'),
    [
        ('max_iters', 5, 'unknown_key', 'train_cfg.max_iters'),
        ('train_cfg.max_iter', 5, 'unknown_key', "'max_iter'"),
        ('train_cfg.max_iters', 0, 'invalid_value', 'train_cfg.max_iters'),
        ('train_dataloader.batch_size', 'many', 'invalid_value', 'train_dataloader.batch_size'),
        ('train_dataloader.shuffle', True, 'unknown_key', "'shuffle'"),
        ('model.decoder.type', 'Decoder', 'unknown_component', 'Decoder'),
        ('test_cfg', None, 'invalid_config', 'test_cfg'),
    ],
)
def test_train_rejects_invalid_override(toy_run, tmp_path, key, value, code, expected_text):
    with raises_input_error(code, expected_text):
        train(toy_run[0], tmp_path, options={key: value})


@pytest.mark.parametrize(
    ('override', 'values'),
    [('model.num_classes=9', ['num_classes', '9']), ('device=cuda:99', ['cuda:99'])],
)
def test_train_command_reports_invalid_override(toy_run, tmp_path, capsys, override, values):
    arguments = [str(toy_run[0]), f'--work-dir={tmp_path}', '--cfg-options', override]
    assert main(['train', *arguments]) == 1
    error_line = capsys.readouterr().err.rpartition('mmspl train')[2]
    assert all(value in error_line for value in values)

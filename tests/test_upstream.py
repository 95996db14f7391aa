import functools
import http.server
import pickle
import pkgutil
import subprocess
import sys
import threading

import numpy as np
import pytest
import torch
from mmengine.config import Config
from mmengine.logging import HistoryBuffer
from mmengine.optim import OneCycleLR
from mmengine.runner.checkpoint import CheckpointLoader
from safetensors.torch import save_file

from mmspl import upstream
from mmspl.apis.config import load_config
from mmspl.upstream import configs, imports
from tests.assertions import raises_input_error


class FileCreatingPayload:
    """An object whose unpickling creates a file."""

    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return open, (self.path, 'w')


class GetattrPayload:
    """An object whose unpickling looks up an attribute that is not a history statistic."""

    def __reduce__(self):
        return getattr, (HistoryBuffer, '__init__')


@pytest.fixture
def server_url(tmp_path, monkeypatch):
    """The URL of a loopback HTTP server for tmp_path."""
    monkeypatch.setenv('TORCH_HOME', str(tmp_path / 'cache'))
    monkeypatch.setenv('no_proxy', '127.0.0.1')
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(('127.0.0.1', 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f'http://127.0.0.1:{server.server_port}'
        server.shutdown()


def test_mmaction_models_import_and_register():
    from mmaction.registry import MODELS

    assert MODELS.get('ResNet3d').__module__.startswith('mmaction.models')


def test_patches_are_skipped_where_upstream_works(monkeypatch):
    for module in (configs, imports):
        monkeypatch.setattr(module, 'has_module', lambda name: name != 'transformers')
    monkeypatch.setattr(configs.config_module, 'is_installed', 'original')
    monkeypatch.setattr(pkgutil, 'find_loader', 'original', raising=False)
    stub_names = []
    monkeypatch.setattr(imports, '_register_stub_module', lambda name, **_: stub_names.append(name))
    configs.patch_package_lookup()
    imports.patch_find_loader()
    imports.patch_mmaction_imports()
    assert configs.config_module.is_installed == pkgutil.find_loader == 'original'
    assert 'mmaction.models.multimodal' not in stub_names


def test_patch_find_loader_restores_removed_function(monkeypatch):
    from mmengine.utils.dl_utils import mmcv_full_available

    monkeypatch.delattr(pkgutil, 'find_loader')
    imports.patch_find_loader()
    assert pkgutil.find_loader('json') is not None
    assert mmcv_full_available() is False


def test_plugin_import_has_no_unrelated_side_effects():
    program = """
import os, mmengine.config.config as config, mmengine.registry as registry
os.environ.pop('THP_MEM_ALLOC_ENABLE', None)
original_get = registry.Registry.get
import mmspl.plugin
assert registry.Registry.get is original_get and not hasattr(config, 'open')
assert 'THP_MEM_ALLOC_ENABLE' not in os.environ
"""
    subprocess.run([sys.executable, '-c', program], check=True)


@pytest.mark.parametrize('three_phase', [False, True])
def test_one_cycle_scheduler_allows_one_step_warmup(three_phase):
    optimizer = torch.optim.SGD([torch.zeros(1)])
    scheduler = OneCycleLR(optimizer, eta_max=1.0, end=10, pct_start=0.1, three_phase=three_phase)
    learning_rates = []
    for _ in range(10):
        learning_rates += scheduler.get_last_value()
        optimizer.step()
        scheduler.step()
    assert learning_rates[0] == pytest.approx(1 / 25)
    assert np.all(np.diff(learning_rates[1:]) < 0)


def test_config_inherits_from_mmaction_base(tmp_path):
    (tmp_path / 'c.py').write_text("_base_ = ['mmaction::_base_/models/tsn_r50.py']")
    assert Config.fromfile(tmp_path / 'c.py').model.backbone.depth == 50


def test_config_inherits_from_shipped_base_without_scope_keys(tmp_path):
    (tmp_path / 'c.py').write_text("_base_ = ['mmspl::spl_loc_gtea.py']")
    shipped_cfg = Config.fromfile(upstream.get_shipped_config_dir() / 'spl_loc_gtea.py')
    assert Config.fromfile(tmp_path / 'c.py').to_dict() == shipped_cfg.to_dict()


def test_load_config_accepts_byte_order_mark_and_crlf(tmp_path):
    (tmp_path / 'c.py').write_bytes("# comment\r\nmodel = dict(x='走る')\r\n".encode('utf-8-sig'))
    assert load_config(tmp_path / 'c.py').to_dict() == {'model': {'x': '走る'}}
    assert not hasattr(configs.config_module, 'open')


def test_loader_reads_mmengine_checkpoint_and_drops_executable_config(tmp_path):
    history = HistoryBuffer([1.0, 3.0], [1, 1])
    meta = dict(config='raise SystemExit', top1=np.float64(0.5), counts=np.arange(3))
    torch.save(dict(meta=meta, message_hub=dict(loss=history)), tmp_path / 'c.pth')
    checkpoint = CheckpointLoader.load_checkpoint(str(tmp_path / 'c.pth'))
    assert checkpoint['message_hub']['loss'].mean() == 2
    assert set(checkpoint['meta']) == {'top1', 'counts'}
    assert checkpoint['meta']['counts'].tolist() == [0, 1, 2]


def test_loader_reads_safetensors(tmp_path):
    save_file({'weight': torch.ones(2)}, tmp_path / 'w.safetensors')
    weights = CheckpointLoader.load_checkpoint(str(tmp_path / 'w.safetensors'))
    assert weights['weight'].tolist() == [1, 1]


@pytest.mark.parametrize(
    ('container', 'code'),
    [
        ('zip', 'unsafe_checkpoint'),
        ('legacy', 'unsafe_checkpoint'),
        ('pickle', 'corrupt_checkpoint'),
        ('array', 'corrupt_checkpoint'),
        ('url', 'unsafe_checkpoint'),
    ],
)
def test_loader_does_not_execute_code(tmp_path, server_url, container, code):
    payload, path = FileCreatingPayload(tmp_path / 'executed'), tmp_path / 'c.pth'
    if container == 'pickle':
        path.write_bytes(pickle.dumps(payload))
    else:
        content = np.array([payload]) if container == 'array' else payload
        torch.save(dict(meta=content), path, _use_new_zipfile_serialization=container != 'legacy')
    source = f'{server_url}/c.pth' if container == 'url' else str(path)
    with raises_input_error(code, location=source):
        CheckpointLoader.load_checkpoint(source)
    assert not (tmp_path / 'executed').exists()


def test_loader_allows_getattr_only_for_history_statistics(tmp_path):
    torch.save(GetattrPayload(), tmp_path / 'c.pth')
    with raises_input_error('unsafe_checkpoint', 'call getattr'):
        upstream.load_weights(tmp_path / 'c.pth')


def test_urls_with_same_file_name_have_separate_cache_entries(tmp_path, server_url):
    for run in (1, 2):
        (tmp_path / str(run)).mkdir()
        torch.save({'run': run}, tmp_path / f'{run}/final.pth')
    for run in (1, 2):
        assert upstream.load_weights(f'{server_url}/{run}/final.pth') == {'run': run}
    with raises_input_error('download_failed', location='3/final.pth'):
        upstream.load_weights(f'{server_url}/3/final.pth')


@pytest.mark.parametrize('byte_count', [0, 3, 200])
def test_loader_rejects_truncated_checkpoint(tmp_path, byte_count):
    path = tmp_path / 'c.pth'
    torch.save({'weight': torch.ones(100)}, path)
    path.write_bytes(path.read_bytes()[:byte_count])
    with raises_input_error('corrupt_checkpoint', location=path):
        upstream.load_weights(path)

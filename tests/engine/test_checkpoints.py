import json

import numpy as np
import pytest
import torch

from mmspl.apis import init_localizer
from mmspl.apis.test import test as run_test
from mmspl.engine.checkpoints import read_checkpoint, write_checkpoint
from tests.assertions import raises_input_error
from tests.synthetic import CLASSES


def test_checkpoint_meta_is_json_and_describes_training(toy_run):
    checkpoint = torch.load(toy_run[1], weights_only=True)
    meta = checkpoint['meta']
    assert json.loads(json.dumps(meta)) == meta
    assert (meta['format_version'], meta['data']['classes']) == (3, list(CLASSES))
    assert meta['data']['time_base']['stride'] == 0.5
    features = np.concatenate([np.load(path) for path in toy_run[0].parent.glob('train/*.npy')])
    mean = checkpoint['state_dict']['standardizer.mean']
    np.testing.assert_allclose(mean, features.mean(axis=0), atol=1e-5)


@pytest.mark.parametrize(
    ('options', 'values'),
    [
        ({'model.embedding.kernel': 5}, ['model.embedding.kernel', '[128, 5, 8]']),
        ({'model.standardize': False}, ['standardizer.mean']),
        ({'SPLIT.classes': CLASSES[::-1]}, [list(CLASSES[::-1])]),
        ({'SPLIT.time_base.stride': 0.55}, ['stride', 0.55]),
        ({'SPLIT.pool': 2}, ['pool']),
    ],
)
def test_incompatible_config_is_rejected(toy_run, tmp_path, options, values):
    options = {
        key.replace('SPLIT', f'{split}_dataloader.dataset'): value
        for key, value in options.items()
        for split in ('train', 'test')
    }
    with raises_input_error('incompatible_checkpoint', *values):
        init_localizer(*toy_run, options=options)
    with raises_input_error('incompatible_checkpoint', *values):
        run_test(*toy_run, tmp_path, options=options)


def test_test_set_with_other_time_base_is_rejected(toy_run, tmp_path):
    with raises_input_error('incompatible_checkpoint', 'offset', 0.25):
        run_test(*toy_run, tmp_path, options={'test_dataloader.dataset.time_base.offset': 0.25})


def test_changed_training_setting_warns_and_changed_decoder_does_not(toy_run, tmp_path, capsys):
    options = {'model.decoder.sigma': 0.5, 'model.precision': 'fp32', 'model.margin': 0.125}
    run_test(*toy_run, tmp_path, options=options)
    (warning,) = capsys.readouterr().err.splitlines()
    assert 'model.margin' in warning


@pytest.mark.parametrize(
    ('change', 'code'),
    [
        (lambda c: c['meta'].update(format_version=4), 'unsupported_version'),
        (lambda c: c.pop('meta'), 'invalid_checkpoint'),
        (lambda c: c['meta'].pop('data'), 'invalid_checkpoint'),
        (lambda c: c['state_dict'].pop('standardizer.mean'), 'incompatible_checkpoint'),
        (lambda c: c['state_dict']['standardizer.mean'].fill_(np.nan), 'incompatible_checkpoint'),
    ],
)
def test_invalid_checkpoint_is_rejected(toy_run, tmp_path, change, code):
    checkpoint = read_checkpoint(toy_run[1])
    change(checkpoint)
    torch.save(checkpoint, tmp_path / 'c.pth')
    with raises_input_error(code, 'c.pth'):
        init_localizer(toy_run[0], tmp_path / 'c.pth')


@pytest.mark.parametrize(
    'change',
    [
        lambda marker: dict(decoder=dict(type='os.mkdir', path=marker)),
        lambda marker: dict(
            decoder=dict(type='ViterbiDecoder', secondary_type='os.mkdir', path=marker)
        ),
        lambda marker: dict(extra_heads=[dict(type='LFBInferHead')]),
        lambda marker: dict(backbone=dict(type='os.mkdir', path=marker)),
        lambda marker: dict(backbone=dict(type='C3D', act_cfg=dict(type='os.mkdir', path=marker))),
    ],
)
def test_checkpoint_without_config_builds_only_registered_components(toy_run, tmp_path, change):
    checkpoint = read_checkpoint(toy_run[1])
    checkpoint['meta']['settings']['model'].update(change(str(tmp_path / 'marker')))
    torch.save(checkpoint, tmp_path / 'c.pth')
    with raises_input_error('config_required', location='c.pth'):
        init_localizer(tmp_path / 'c.pth')
    assert not (tmp_path / 'marker').exists()


def test_non_finite_weights_never_replace_checkpoint(tmp_path):
    (tmp_path / 'latest.pth').write_text('good')
    with raises_input_error('non_finite_weights', 'bias'):
        write_checkpoint(dict(state_dict=dict(bias=torch.tensor(np.inf))), tmp_path / 'latest.pth')
    assert (tmp_path / 'latest.pth').read_text() == 'good'

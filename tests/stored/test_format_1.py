"""Configs and checkpoints of format 1. Never regenerate the files in format_1/.

RECIPE.config is what `mmspl init` wrote for the toy data in /data/toy. The checkpoints were trained
from it with 8 channels: RECIPE.pth to the end, and RECIPE_latest.pth for 5 of 12 steps.
"""

import shutil
from pathlib import Path

import numpy as np
import pytest

from mmspl.apis import inference_localizer, init_localizer
from mmspl.apis.test import test as run_test
from mmspl.apis.train import train
from tests.synthetic import CLASSES
from tests.toy import load_state_dict

FIXTURES = Path(__file__).parent / 'format_1'
OPTIONS = {
    'device': 'cpu',
    'model.embedding.channels': 8,
    'model.precision': 'fp32',
    'train_cfg.max_iters': 12,
    'train_dataloader.batch_size': 4,
}
pytestmark = pytest.mark.parametrize('recipe', ['paper', 'plus'])


@pytest.fixture
def config(recipe, toy_run, tmp_path):
    text = (FIXTURES / f'{recipe}.config').read_text()
    (tmp_path / 'my.py').write_text(text.replace('/data/toy', toy_run[0].parent.as_posix()))
    return tmp_path / 'my.py'


def test_checkpoint_reproduces_stored_scores(recipe, config):
    checkpoint, expected = FIXTURES / f'{recipe}.pth', np.load(FIXTURES / f'{recipe}.npz')
    for paths in ([config, checkpoint], [FIXTURES / f'{recipe}.json', checkpoint], [checkpoint]):
        model = init_localizer(*paths, options=OPTIONS if config in paths else {'device': 'cpu'})
        sample = inference_localizer(model, expected['features'], min_score=0)
        assert model.classes == list(CLASSES)
        assert type(model.decoder).__name__ == 'ThresholdDecoder'
        np.testing.assert_allclose(sample.snippet_scores, expected['scores'], atol=1e-4)
        np.testing.assert_allclose(sample.pred_instances.segments[0], expected['best'], atol=0.05)


def test_config_trains_and_tests(config, tmp_path):
    assert train(config, tmp_path, options=OPTIONS).iter == 12
    assert load_state_dict(tmp_path / 'final.pth')['standardizer.fitted']
    assert run_test(config, tmp_path / 'final.pth', tmp_path, options=OPTIONS)['mAP@0.1'] > 1


def test_interrupted_run_resumes(recipe, config, tmp_path, capsys):
    shutil.copy(FIXTURES / f'{recipe}_latest.pth', tmp_path / 'latest.pth')
    assert train(config, tmp_path, options=OPTIONS, resume=True).iter == 12
    output = capsys.readouterr()
    assert 'step 5' in output.out
    assert output.err == ''

"""Training runs of format 2. Never regenerate the files in format_2/training/.

RECIPE.config is what `mmspl init` wrote for the toy data, limited to 12 steps. With OPTIONS, it
gave RECIPE_latest.pth after 5 steps and RECIPE_final.pth after 12. plus_converged.pth is from a
longer run, and plus_detections.npz holds its default detections.
"""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

from mmspl.apis import inference_localizer, init_localizer
from mmspl.apis.train import train
from mmspl.models import ContextEmbedding
from tests.toy import load_state_dict, make_config

FIXTURES = Path(__file__).parent / 'format_2/training'
OPTIONS = {'model.embedding.channels': 8, 'model.precision': 'fp32'}


@pytest.mark.parametrize('with_config', [False, True])
def test_checkpoint_reproduces_stored_detections(with_config):
    expected = np.load(FIXTURES / 'plus_detections.npz')
    model = init_localizer(FIXTURES / 'plus_converged.pth', device='cpu')
    if with_config:
        model = init_localizer(model.cfg, FIXTURES / 'plus_converged.pth', device='cpu')
    detections = inference_localizer(model, expected['features']).pred_instances
    assert len(detections) > 1
    for name in ('segments', 'labels', 'scores'):
        np.testing.assert_allclose(detections[name], expected[name], atol=1e-4)


@pytest.mark.parametrize('resume', [False, True])
@pytest.mark.parametrize('recipe', ['paper', 'plus'])
def test_seeded_run_reproduces_stored_weights(tmp_path, capsys, monkeypatch, recipe, resume):
    # Random draws are per packed row, and format 2's gaps were as wide as the largest dilation.
    format_2_gap = property(
        lambda self: 2 ** len(getattr(self, 'context', ())) // 2, lambda *_: None
    )
    monkeypatch.setattr(ContextEmbedding, 'gap', format_2_gap, raising=False)
    config = make_config(tmp_path, recipe)
    shutil.copy(FIXTURES / f'{recipe}.config', config)
    if resume:
        shutil.copy(FIXTURES / f'{recipe}_latest.pth', tmp_path / 'latest.pth')
    train(config, tmp_path, options=OPTIONS, resume=resume)
    assert ('step 5' in capsys.readouterr().out) == resume

    expected = load_state_dict(FIXTURES / f'{recipe}_final.pth')
    weights = load_state_dict(tmp_path / 'final.pth')
    # The tolerance allows for another processor's rounding; one step moves a weight further.
    torch.testing.assert_close({key: weights[key] for key in expected}, expected, atol=2e-4, rtol=0)


def test_checkpoint_with_custom_dataset_metainfo_loads(tmp_path):
    checkpoint = torch.load(FIXTURES / 'plus_final.pth', weights_only=True)
    checkpoint['meta']['data']['species'] = 'rat'
    torch.save(checkpoint, tmp_path / 'custom.pth')
    assert len(init_localizer(tmp_path / 'custom.pth', device='cpu').classes) == 4

import inspect
import math

import pytest

from mmspl.apis.config import load_config
from mmspl.structures.json_values import to_json_value
from mmspl.upstream import get_shipped_config_dir
from tests.models.samples import load_recipe, make_sample, train_steps

# isort: split
import torch
from mmaction.registry import MODELS

CONFIG_DIRECTORY = get_shipped_config_dir()
CONFIGS = sorted([*CONFIG_DIRECTORY.glob('*.py'), *CONFIG_DIRECTORY.glob('ablations/*.py')])


def test_all_paper_variants_are_shipped():
    assert len(CONFIGS) == 13 + 13


@pytest.mark.parametrize('path', CONFIGS, ids=lambda path: path.stem)
def test_shipped_config_builds_and_trains(path):
    cfg = load_config(path, {'model.embedding.channels': 16})
    assert cfg.model.num_classes == len(cfg.train_dataloader.dataset.classes)
    model = MODELS.build(cfg.model)
    sample = make_sample(40, [(5, 0), (20, 1), (33, 6)])[1]
    losses = train_steps(model, [torch.rand(40, model.in_channels)], [sample], steps=5)[-1]
    assert all(map(math.isfinite, losses.values()))
    assert ('loss_opa' in losses) == bool(cfg.model.get('opa_head'))
    assert ('loss_pseudo' in losses) == bool(cfg.model.get('loss_pseudo'))


@pytest.mark.parametrize('name', ['augment', 'embedding', 'tcas_head', 'loss_pseudo', 'decoder'])
def test_class_defaults_equal_default_recipe(name):
    settings = dict(load_recipe('plus').model[name])
    class_name = settings.pop('type').replace('Viterbi', 'Threshold')
    parameters = inspect.signature(MODELS.get(class_name)).parameters
    assert to_json_value({key: parameters[key].default for key in settings}) == to_json_value(
        settings
    )

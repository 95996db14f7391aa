"""The model zoo's configs, pages and index."""

import re

import pytest
import torch
import yaml
from mmaction.registry import MODELS

from mmspl.apis.config import load_config
from mmspl.apis.method_recipes import METHOD_RECIPES
from mmspl.apis.recipes import DataStatistics, build_recipe_settings
from tests.conftest import REPOSITORY_ROOT

CONFIG_DIRECTORY = REPOSITORY_ROOT / 'configs'


@pytest.mark.parametrize('method', METHOD_RECIPES)
def test_method_configs_build(method):
    statistics = DataStatistics(3, (5, 4), 10, 3000, 200, 12.0)
    models = [build_recipe_settings(method, statistics)['model']]
    models += [load_config(path).model for path in (CONFIG_DIRECTORY / method).glob('*.py')]
    with torch.device('meta'):
        class_counts = [MODELS.build(model).num_classes for model in models]
    assert class_counts[0] == 3 and len(class_counts) > 1


def test_model_index_lists_every_method_with_existing_files():
    index = yaml.safe_load((REPOSITORY_ROOT / 'model-index.yml').read_text())
    pages = {collection['README'] for collection in index['Collections']}
    assert pages >= {f'configs/{method}/README.md' for method in METHOD_RECIPES}
    for path in (*pages, *(model['Config'] for model in index['Models'])):
        assert (REPOSITORY_ROOT / path).is_file()


def test_links_in_model_zoo_resolve():
    for page in CONFIG_DIRECTORY.rglob('README.md'):
        for target in re.findall(r'\]\((?!http)([^)#]+)', page.read_text()):
            assert (page.parent / target).exists(), (page, target)

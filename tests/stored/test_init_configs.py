"""Configs that ``mmspl init`` wrote for checkpoint format 2, and the digests of their data."""

import json
import shutil
from pathlib import Path

import pytest
from mmaction.registry import MODELS

from mmspl.apis.config import load_config
from mmspl.datasets import PointDataset, build_validated_dataset

STORED_DIRECTORY = Path(__file__).parent / 'format_2' / 'configs'
DESCRIPTIONS = json.loads((STORED_DIRECTORY / 'descriptions.json').read_text())

# Points, annotated segments and negative intervals in one table.
MIXED = {'points': 'mixed.csv', 'point_options': {'intervals': 'keep'}}


def describe_stored_data(**settings):
    """Return the description of the stored features, with ``settings`` over the defaults."""
    defaults = {'points': 'points.csv', 'time_base': {'stride': 0.5}, 'layout': 'TD'}
    return PointDataset('train', data_root=STORED_DIRECTORY, **defaults | settings).describe_data()


@pytest.mark.parametrize('name', DESCRIPTIONS)
def test_stored_config_builds_same_datasets_and_model(tmp_path, name):
    project = shutil.copytree(STORED_DIRECTORY, tmp_path / 'project')
    cfg = load_config((project / f'{name}.config').rename(project / f'{name}.py'))
    for split, expected in DESCRIPTIONS[name].items():
        assert build_validated_dataset(cfg, split).describe_data() == expected
    assert MODELS.build(cfg.model).num_classes == len(DESCRIPTIONS[name]['train']['classes'])


@pytest.mark.parametrize(
    ('settings', 'expected'),
    [
        ({}, 'e50af233a53a942bf6cc395faac5c61be658223ecf4974c4043b0db044ebf775'),
        ({'max_snippets': 16}, '997f9e6e06b25e30ebe69a76d14dfda89343941af3b4666d05f22b382f58cee1'),
        ({'pool': 3}, 'f5b40ec1de57a8eacaf80c8c8ed36090dd20703035c84ef2e11c652a2a96a0eb'),
        (MIXED, '2434bd83f9c26796daa56f5f83a338daad793cec1a6d5348e428ab2a29269652'),
        (
            MIXED | {'max_snippets': 16},
            '5e89a7efe70e27c7bf78c1963708e1a4e344d0a4f959facf42e5be1c5512cf47',
        ),
        (
            MIXED | {'reviewed': 'reviewed.csv', 'unlisted_videos': 'reviewed', 'max_snippets': 24},
            'b75572709d7ffeef5f1e2e2d97041232eaaabe0b754051d1c575c56a34c14a0f',
        ),
        ({'some_clicks': True}, '99274a3239fffe1754cbdfd0152ff05b22a03c1c829d2692cd992ffcaba07b72'),
        (
            {'together': [['jump', 'wave']]},
            '31053a390e8005cbfcd33f48f354a24fe8fa42ff35109d8dbfb54b863d266385',
        ),
        ({'together': []}, '651771c8c2e1eb7d473e1d410a7a993bdfd67c34aee7072b39af4351eeb340e5'),
    ],
)
def test_points_digest_matches_format_2(settings, expected):
    assert describe_stored_data(**settings)['points_digest'] == expected


@pytest.mark.parametrize(
    ('pool', 'expected'),
    [
        (1, '7328c6735e9bee75cd2eb4219da0bc1c303ddef59a6ae7ec15bafc8ecce33c51'),
        (3, 'd20328941bb6d77ec0fe55a00d26e9ba27bd81349c9d98b666ec718595d2fc8c'),
    ],
)
def test_features_digest_matches_format_2(pool, expected):
    assert describe_stored_data(pool=pool)['features_digest'] == expected

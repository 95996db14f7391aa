import pytest

from mmspl.apis.recipes import DataStatistics, build_recipe_settings
from mmspl.cross_validation.config import CrossValidationConfig, find_missing_keys


def build_settings(recipe, stream_widths, extractor=None):
    statistics = DataStatistics(3, stream_widths, 10, 5000, 200, 20.0, extractor)
    return build_recipe_settings(recipe, statistics)


@pytest.mark.parametrize(
    ('stream_widths', 'extractor', 'default_weights', 'candidate_weights'),
    [
        ((64,), None, None, []),
        ((64, 64), None, None, [[0.1, 1], [1, 0.1]]),
        ((64, 64), dict(tracking={}), (0.1, 1), [[1, 1], [1, 0.1]]),
        ((64, 32, 8), dict(tracks={}), (1, 0, 0), [[1, 1, 1]]),
    ],
)
def test_default_recipe_has_candidates_that_fit_its_model(
    stream_widths, extractor, default_weights, candidate_weights
):
    settings = build_settings('plus', stream_widths, extractor)
    candidates = CrossValidationConfig.from_dict(settings['cross_validation']).flatten_candidates()
    assert settings['model'].get('stream_weights') == default_weights
    assert [x['stream_weights'] for x in candidates if 'stream_weights' in x] == candidate_weights
    assert not any(find_missing_keys(settings['model'], candidate) for candidate in candidates)


@pytest.mark.parametrize(
    ('class_count', 'point_count', 'truncation_rate', 'has_shallow_candidate'),
    [(3, 300, 0.5, True), (3, 301, 0, True), (3, 2001, 0, False), (33, 300, 0, False)],
)
def test_small_networks_are_used_only_for_small_training_sets(
    class_count, point_count, truncation_rate, has_shallow_candidate
):
    statistics = DataStatistics(class_count, (64,), 10, 50_000, point_count, 20.0)
    settings = build_recipe_settings('plus', statistics)
    candidates = settings['cross_validation']['candidates']
    assert settings['model']['embedding']['truncation_rate'] == truncation_rate
    assert (dict(embedding=dict(levels=3)) in candidates) == has_shallow_candidate


def test_paper_recipe_is_not_cross_validated():
    assert 'cross_validation' not in build_settings('paper', (64,))

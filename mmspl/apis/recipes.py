"""The recipes of ``mmspl init``, and the scaling of their settings to a training set."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from mmspl.apis.method_recipes import METHOD_RECIPES, get_base_recipe, scale_method_recipe

DEFAULT_RECIPE = 'plus'
RECIPES = (DEFAULT_RECIPE, 'paper', *METHOD_RECIPES)

_MIN_EPOCHS = 5
_MAX_ITERS = 10_000
# At full weight, the detector would overfit the less informative stream before using the other.
_REDUCED_WEIGHT = 0.1
# With more points, truncating the network undertrains its deep layers, and prevents no overfitting.
_MAX_TRUNCATION_POINTS = 300


@dataclass(frozen=True)
class DataStatistics:
    """What a recipe may know about the training set: no names and no ground-truth boundaries.

    Attributes:
        class_count: The number of action classes.
        stream_widths: The feature dimension of each stream.
        sample_count: The number of training samples; a very long video has several.
        snippet_count: The number of snippets in all samples.
        point_count: The number of points.
        point_spacing: The median distance between consecutive points of a video, in snippets.
        extractor: The identity of the features' extractor; None for the user's own features.
    """

    class_count: int
    stream_widths: tuple[int, ...]
    sample_count: int
    snippet_count: int
    point_count: int
    point_spacing: float
    extractor: Mapping[str, Any] | None = None

    @property
    def is_large(self) -> bool:
        """Whether the default network would underfit, so that a wider one is needed."""
        return self.point_count > 2000 or self.class_count > 32


def build_recipe_settings(name: str, statistics: DataStatistics) -> dict[str, Any]:
    """Return a recipe's top-level config keys, scaled to a training set.

    Args:
        name: One of ``RECIPES``.
        statistics: The statistics of the training set.
    """
    # These imports load torch, which `mmspl init --help` does not need to list the recipes.
    from mmspl.apis.config import load_config
    from mmspl.upstream import get_shipped_config_dir

    scale_recipe = _scale_plus_recipe if get_base_recipe(name) == 'plus' else _scale_paper_recipe
    overrides = scale_method_recipe(name, scale_recipe(statistics), sum(statistics.stream_widths))
    if name == DEFAULT_RECIPE:
        overrides['cross_validation'] = _build_cross_validation_settings(statistics)
    overrides['model.num_classes'] = statistics.class_count
    overrides['model.embedding.in_channels'] = statistics.stream_widths
    cfg = load_config(get_shipped_config_dir() / '_base_' / 'recipes' / f'{name}.py')
    cfg.merge_from_dict(overrides)
    return cfg.to_dict()


def _scale_paper_recipe(statistics: DataStatistics) -> dict[str, Any]:
    batch_size = 8
    # The model overfits a small dataset within 200 iterations.
    min_iters = _MIN_EPOCHS * statistics.sample_count / batch_size
    target_iters = max(2 * math.sqrt(statistics.snippet_count), min_iters)
    max_iters = _round_and_clip(target_iters, 100, _MAX_ITERS)
    return {'train_dataloader.batch_size': batch_size, 'train_cfg.max_iters': round(max_iters, -1)}


def _scale_plus_recipe(statistics: DataStatistics) -> dict[str, Any]:
    # A batch should contain about 64 points, so sparser points need more snippets.
    batch_snippets = _round_and_clip(
        64 * statistics.snippet_count / statistics.point_count, 2048, 8192
    )
    mean_sample_length = statistics.snippet_count / statistics.sample_count
    max_batch_size = min(64, max(2, statistics.sample_count))
    batch_size = _round_and_clip(batch_snippets / mean_sample_length, 2, max_batch_size)

    # A long schedule overfits few points.
    min_iters = _MIN_EPOCHS * statistics.sample_count / batch_size
    target_iters = max(25 * math.sqrt(statistics.point_count), min_iters)
    max_iters = _round_and_clip(target_iters, 500, _MAX_ITERS)

    # The receptive field and the augmentation's periods span a few actions, whatever the stride.
    octaves = _round_and_clip(math.log2(statistics.point_spacing / 11), 0, 2)
    has_few_points = statistics.point_count <= _MAX_TRUNCATION_POINTS and not statistics.is_large
    overrides: dict[str, Any] = {
        'train_dataloader.batch_size': batch_size,
        'train_cfg.max_iters': round(max_iters, -2),
        'model.embedding.channels': 128 if statistics.is_large else 64,
        'model.embedding.levels': 6 + octaves,
        'model.embedding.truncation_rate': 0.5 if has_few_points else 0.0,
        'find_unused_parameters': True,
        'model.augment.periods': (4 * 2**octaves, 64 * 2**octaves),
    }
    if default_weights := _list_stream_weights(statistics)[0]:
        overrides['model.stream_weights'] = default_weights
    return overrides


def _build_cross_validation_settings(statistics: DataStatistics) -> dict[str, Any]:
    # A fold model's batch should contain about 20 points.
    snippets_per_point = statistics.snippet_count / statistics.point_count
    batch_snippets = 1024 * _round_and_clip(20 * snippets_per_point / 1024, 1, 2)
    return dict(folds=3, batch_snippets=batch_snippets, candidates=_list_candidates(statistics))


def _list_candidates(statistics: DataStatistics) -> list[dict[str, Any]]:
    """Return the overrides of the model that cross-validation tries, most consequential first."""
    return [
        *(dict(stream_weights=weights) for weights in _list_stream_weights(statistics)[1:]),
        *([] if statistics.is_large else [dict(embedding=dict(levels=3))]),
        dict(augment=dict(strength=0.2, shift=0.15), embedding=dict(truncation_rate=0.0)),
    ]


def _list_stream_weights(statistics: DataStatistics) -> list[tuple[float, ...]]:
    """Return the default stream weights, which are empty if all equal, and their alternatives."""
    extractor, stream_count = statistics.extractor or {}, len(statistics.stream_widths)
    if 'tracks' in extractor and stream_count == 3:
        # Location and heading tie a model to one camera position, so they must prove useful.
        return [(1, 0, 0), (1, 1, 1)]
    if stream_count != 2:
        return [()]
    if 'tracking' in extractor:  # Appearance, then motion.
        return [(_REDUCED_WEIGHT, 1), (1, 1), (1, _REDUCED_WEIGHT)]
    return [(), (_REDUCED_WEIGHT, 1), (1, _REDUCED_WEIGHT)]


def _round_and_clip(value: float, minimum: int, maximum: int) -> int:
    return min(max(round(value), minimum), maximum)

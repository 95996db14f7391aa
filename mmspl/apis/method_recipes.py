"""The recipes of ``mmspl init`` for the model zoo's other methods, and how each is scaled."""

from typing import Any, NamedTuple


class MethodRecipe(NamedTuple):
    """How to scale the config ``_base_/recipes/NAME.py`` to a training set.

    Attributes:
        base_recipe: The recipe whose scaling rules it shares: ``'plus'`` or ``'paper'``.
        step_factor: The factor on that recipe's number of steps.
    """

    base_recipe: str
    step_factor: float = 1.0


METHOD_RECIPES: dict[str, MethodRecipe] = {
    'lacp': MethodRecipe('paper'),
    'hr_pro': MethodRecipe('paper', step_factor=1.5),  # The last third trains the second stage.
    'regression': MethodRecipe('plus'),
    'plus_opa': MethodRecipe('plus'),
    'video_level': MethodRecipe('paper'),
    'supervised': MethodRecipe('plus'),
}
# HR-Pro has no input projection. The recipe adds one to 128 channels, except for features of about
# that width which its 8 attention heads divide.
_HR_PRO_UNPROJECTED_WIDTHS = range(64, 129, 8)


def get_base_recipe(name: str) -> str:
    """Return the recipe whose scaling rules apply to the recipe ``name``."""
    return METHOD_RECIPES[name].base_recipe if name in METHOD_RECIPES else name


def scale_method_recipe(
    name: str, base_overrides: dict[str, Any], feature_width: int
) -> dict[str, Any]:
    """Return a recipe's config overrides.

    Args:
        name: The recipe.
        base_overrides: The overrides of its base recipe, by dotted key.
        feature_width: The total width of the features.
    """
    if name not in METHOD_RECIPES:
        return base_overrides
    max_iters = round(base_overrides['train_cfg.max_iters'] * METHOD_RECIPES[name].step_factor)
    overrides = {**base_overrides, 'train_cfg.max_iters': max_iters}
    if name == 'hr_pro' and feature_width in _HR_PRO_UNPROJECTED_WIDTHS:
        overrides |= {'model.tcas_head.encoder.channels': None, 'model.decoder.channels': None}
    return overrides

"""Starting a new run from a checkpoint whose classes and model size may differ."""

from collections.abc import Mapping, Sequence
from typing import Any

from torch import Tensor

from mmspl.models import PointLocalizer
from mmspl.structures.json_values import to_json_value

# The settings that `mmspl init` derives from the data, which may change when points are added.
_SIZE_KEYS = ('channels', 'levels')


def copy_model_size(
    config: dict[str, Any], stored_config: Mapping[str, Any], prefix: str = 'model'
) -> list[str]:
    """Overwrite the sizes in a model's config with those of a checkpoint.

    Args:
        config: The config to change in place.
        stored_config: The checkpoint's model config.
        prefix: The dotted key of ``config``, for the messages.

    Returns:
        A message for each changed setting.
    """
    if config.get('type') != stored_config.get('type'):
        return []
    messages = []
    for key, stored_value in stored_config.items():
        if isinstance(stored_value, dict) and isinstance(config.get(key), dict):
            messages += copy_model_size(config[key], stored_value, f'{prefix}.{key}')
        elif key in _SIZE_KEYS and to_json_value(config.get(key)) != stored_value:
            messages.append(f'{prefix}.{key} stays {stored_value}, as in the checkpoint.')
            config[key] = stored_value
    return messages


def remap_class_weights(
    model: PointLocalizer,
    weights: Mapping[str, Tensor],
    stored_classes: Sequence[str],
    classes: Sequence[str],
) -> dict[str, Tensor]:
    """Reorder a checkpoint's class-indexed weights by class name.

    Args:
        model: The new model. A new class keeps its initial values, and so do the class priors.
            It has no fold models.
        weights: The checkpoint's ``state_dict``.
        stored_classes: The checkpoint's class names.
        classes: The new model's class names.

    Returns:
        Weights for ``model``. A tensor whose other dimensions differ is unchanged, so that the
        caller's shape check reports it.
    """
    stored_indices = {name: index for index, name in enumerate(stored_classes)}
    shared_indices = [index for index, name in enumerate(classes) if name in stored_indices]
    initial_weights = model.state_dict()
    remapped = {key: value for key, value in weights.items() if not key.startswith('fold_models.')}
    for key, value in initial_weights.items():
        if key.startswith('class_priors.'):
            remapped[key] = value
    for key, (axis, extra_count) in model.class_axes().items():
        if key not in remapped:
            continue
        source = weights[key].movedim(axis, 0)
        target = initial_weights[key].cpu().movedim(axis, 0).clone()
        group_count = len(target) // (len(classes) + extra_count)
        if source.shape != (group_count * (len(stored_classes) + extra_count), *target.shape[1:]):
            continue
        extra_rows = range(-extra_count, 0)
        target_rows = [*shared_indices, *extra_rows]
        source_rows = [*(stored_indices[classes[index]] for index in shared_indices), *extra_rows]
        grouped_source = source.unflatten(0, (group_count, -1))
        target.unflatten(0, (group_count, -1))[:, target_rows] = grouped_source[:, source_rows]
        remapped[key] = target.movedim(0, axis)
    return remapped

"""Comparing a config and its data with those that a checkpoint was trained with."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mmengine.config import Config
from mmengine.logging import MMLogger
from torch import Tensor, nn

from mmspl.config_migration import migrate_model_config
from mmspl.cross_validation.config import apply_settings
from mmspl.cross_validation.result import CrossValidationResult
from mmspl.datasets import PointDataset
from mmspl.engine.checkpoints import Checkpoint, has_non_finite_values, load_model_state
from mmspl.engine.migrations import restore_stored_decoding
from mmspl.engine.warm_start import copy_model_size
from mmspl.errors import InputError
from mmspl.models import PointLocalizer
from mmspl.structures import InputSpec
from mmspl.structures.json_values import find_class_differences, iter_differences, to_json_value

# Model settings that may change after training without changing what the weights mean.
_INFERENCE_SETTINGS = ('precision', 'decoder', 'min_score', 'chunk_snippets')
_MAX_LISTED_KEYS = 3
_MAX_LISTED_DIFFERENCES = 20


def adapt_dataset(
    stored_data: Mapping[str, Any], dataset: PointDataset, allow_other_fps: bool = False
) -> list[str]:
    """Make a dataset read its columns in a checkpoint's order, and compare the two.

    Args:
        stored_data: The checkpoint's ``meta['data']``.
        dataset: The dataset to adapt in place.
        allow_other_fps: Accept snippets of the same number of frames at another frame rate.

    Returns:
        A message for each remaining difference in classes or inputs.
    """
    stored_spec = InputSpec.from_dict(stored_data)
    dataset.match_column_order(stored_spec)
    input_differences = stored_spec.find_differences(dataset.spec, allow_other_fps)
    return find_class_differences(stored_data['classes'], dataset.classes) + input_differences


def diff_training_data(stored_data: Mapping[str, Any], data: Mapping[str, Any]) -> list[str]:
    """Return a message for each digest in which two training sets differ.

    Args:
        stored_data: A checkpoint's ``meta['data']``.
        data: The same description of the current training set.
    """
    return [
        f'the {name} have changed'
        for name in ('points', 'features')
        if stored_data[f'{name}_digest'] != data[f'{name}_digest']
    ]


def diff_weights(model: nn.Module, weights: Mapping[str, Tensor]) -> list[str]:
    """Return a message for each way in which stored weights do not fit a model exactly.

    Args:
        model: The model to load them into.
        weights: A checkpoint's ``state_dict``.
    """
    expected = {
        key: value
        for key, value in model.state_dict().items()
        if key in weights or 'input_distribution.' not in key  # It has defaults for older files.
    }
    keys_by_problem = {
        'the checkpoint lacks': [key for key in expected if key not in weights],
        "the config's model lacks": [key for key in weights if key not in expected],
        'shapes differ for': [
            f'{key} ({list(weights[key].shape)} in the checkpoint, {list(value.shape)} here)'
            for key, value in expected.items()
            if key in weights and weights[key].shape != value.shape
        ],
        'values are not finite in': [
            key for key, value in weights.items() if has_non_finite_values(value)
        ],
    }
    messages = []
    for problem, keys in keys_by_problem.items():
        if len(keys) > _MAX_LISTED_KEYS:
            keys = [*keys[:_MAX_LISTED_KEYS], f'and {len(keys) - _MAX_LISTED_KEYS} more']
        if keys:
            messages.append(f'{problem} {", ".join(keys)}')
    return messages


def apply_trained_settings(model_cfg: dict[str, Any], checkpoint: Checkpoint) -> list[str]:
    """Give a model's config the sizes of a checkpoint, and what cross-validation selected for it.

    Args:
        model_cfg: The config to change in place.
        checkpoint: The checkpoint.

    Returns:
        A message for each size that changed for another reason than cross-validation.
    """
    if result := CrossValidationResult.from_checkpoint(checkpoint):
        model_cfg.update(
            apply_settings(model_cfg, result.selected_settings), fold_count=result.fold_count
        )
    return copy_model_size(model_cfg, checkpoint['meta']['settings']['model'])


def diff_model_config(checkpoint: Checkpoint, model_cfg: Mapping[str, Any]) -> list[str]:
    """Return a message for each model setting that differs from the one in training.

    Args:
        checkpoint: The checkpoint.
        model_cfg: The current ``model`` config.
    """
    current = to_json_value(model_cfg)
    migrate_model_config(current)
    ignored = dict.fromkeys(_INFERENCE_SETTINGS)
    stored = checkpoint['meta']['settings']['model']
    return list(iter_differences(stored | ignored, current | ignored, 'model'))


def load_trained_model(
    model: PointLocalizer,
    cfg: Config,
    checkpoint: Checkpoint,
    source: str | Path,
    dataset: PointDataset | None = None,
) -> None:
    """Load a checkpoint for inference.

    Args:
        model: The localizer, built from ``cfg``.
        cfg: The whole config. Its training files are not opened.
        checkpoint: What was read from ``source``.
        source: The checkpoint's path or URL, for messages.
        dataset: The dataset that the model will run on, if there is one.

    Raises:
        InputError: Lists every difference, if the checkpoint does not fit the config or dataset.
    """
    stored_data = checkpoint['meta']['data']
    differences = _diff_declared_data(stored_data, cfg)
    if dataset is not None and not differences:
        differences = adapt_dataset(stored_data, dataset, allow_other_fps=True)
    config_differences = diff_model_config(checkpoint, cfg.model)
    if weight_differences := diff_weights(model, checkpoint['state_dict']):
        differences += config_differences + weight_differences
    raise_on_differences(f'{source} does not fit this config:', differences)
    for message in config_differences:
        MMLogger.get_current_instance().warning(message)
    load_model_state(model, checkpoint)
    restore_stored_decoding(model, checkpoint)


def raise_on_differences(heading: str, differences: list[str], *advice: str) -> None:
    """Raise one ``incompatible_checkpoint`` error that lists the differences, if there are any.

    Args:
        heading: The message's first line.
        differences: One line for each.
        *advice: Its last lines.
    """
    if differences:
        lines = [f'  {line}' for line in differences[:_MAX_LISTED_DIFFERENCES]]
        raise InputError('\n'.join([heading, *lines, *advice]), code='incompatible_checkpoint')


def _diff_declared_data(stored_data: Mapping[str, Any], cfg: Config) -> list[str]:
    """Compare a checkpoint's training data with what a config states, opening no file."""
    declared = to_json_value((cfg.get('train_dataloader') or {}).get('dataset') or {})
    spec = InputSpec.from_dict({key: declared.get(key) for key in ('time_base', 'streams', 'pool')})
    differences = InputSpec.from_dict(stored_data).find_differences(spec)
    if isinstance(declared.get('classes'), list):  # It may also be a file's path.
        differences += find_class_differences(stored_data['classes'], declared['classes'])
    return differences

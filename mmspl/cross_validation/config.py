"""The top-level config key ``cross_validation``."""

import copy
import functools
import operator
from collections.abc import Iterator, Mapping
from typing import Annotated, Any

import msgspec

from mmspl.errors import InputError
from mmspl.structures.json_values import to_json_value

# Model settings by dotted key, such as {'embedding.levels': 3}. Values are numeric, so that
# those from a checkpoint cannot name a type to import.
Settings = dict[str, float | int | bool | list[float]]


class CrossValidationConfig(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """How a training run is cross-validated.

    Attributes:
        folds: The maximum number of folds.
        step_fraction: The number of steps of a fold's model, as a fraction of the final model's.
        batch_snippets: The maximum number of snippets in one of those steps.
        candidates: Nested overrides of ``model``, with numbers or lists of numbers as values.
            They are tried in order, each on top of those that were selected before it.
    """

    folds: Annotated[int, msgspec.Meta(ge=2)] = 3
    step_fraction: Annotated[float, msgspec.Meta(gt=0, le=10)] = 0.5
    batch_snippets: Annotated[int, msgspec.Meta(ge=16)] = 1024
    candidates: tuple[dict[str, Any], ...] = ()

    @classmethod
    def from_dict(cls, settings: object) -> 'CrossValidationConfig':
        """Return the config that a dict states, or raise an ``InputError``."""
        return _convert_value(settings, cls)

    def flatten_candidates(self) -> list[Settings]:
        """Return each candidate's settings by dotted key."""
        return [_convert_value(dict(_iter_leaves(x)), Settings) for x in self.candidates]


def find_missing_keys(model_cfg: Mapping[str, Any], settings: Settings) -> list[str]:
    """Return the keys of components that ``settings`` has and a model's config lacks.

    Args:
        model_cfg: The config.
        settings: Values by dotted key. The localizer's own keys need not be in the config.
    """
    configured_keys = dict(_iter_leaves(model_cfg))
    return [key for key in settings if '.' in key and key not in configured_keys]


def apply_settings(model_cfg: Mapping[str, Any], settings: Settings) -> dict[str, Any]:
    """Return a copy of a model's config with other values, except for the keys that it lacks.

    Args:
        model_cfg: The config.
        settings: The values by dotted key.
    """
    result: Any = copy.deepcopy(model_cfg)
    missing_keys = find_missing_keys(model_cfg, settings)
    for dotted_key, value in settings.items():
        if dotted_key not in missing_keys:
            *parents, key = dotted_key.split('.')
            functools.reduce(operator.getitem, parents, result)[key] = value
    return result


def format_settings(settings: Settings) -> str:
    """Return settings as ``--cfg-options`` takes them."""
    return ' '.join(f'model.{key}={value}'.replace(' ', '') for key, value in settings.items())


def _iter_leaves(nested: Mapping[str, Any], prefix: str = '') -> Iterator[tuple[str, Any]]:
    for key, value in nested.items():
        if isinstance(value, dict):
            yield from _iter_leaves(value, f'{prefix}{key}.')
        else:
            yield prefix + key, value


def _convert_value(value: object, value_type: Any) -> Any:
    try:
        return msgspec.convert(to_json_value(value), value_type)
    except msgspec.ValidationError as error:
        raise InputError(f'{error}.', code='invalid_value', location='cross_validation') from None

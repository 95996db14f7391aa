"""Validation of the labeler's config."""

import dataclasses
import subprocess
import sys

import numpy as np
import pytest

from mmspl.labeling.config import LabelerConfig
from tests.assertions import raises_input_error


@pytest.mark.parametrize(
    ('name', 'value'),
    [
        ('phases', 0),
        ('phases', 2.5),
        ('fold_count', 1),
        ('find_late', 'no'),
        ('ridge_penalty', 0),
        ('ridge_penalty', '1'),
        ('local_weight', 1.5),
        ('max_lag_seconds', np.inf),
        ('detection_penalty', np.nan),
    ],
)
def test_config_rejects_invalid_value(name, value):
    with raises_input_error('invalid_value', value, option=name):
        LabelerConfig(**{name: value})


def test_from_dict_rejects_unknown_key_and_suggests_closest():
    with raises_input_error('unknown_key', 'find_missed', option='find_mised'):
        LabelerConfig.from_dict({'find_mised': False})


def test_config_converts_values_to_builtin_types():
    config = LabelerConfig.from_dict({'phases': 2.0, 'local_weight': np.float64(1), 'find_late': 0})
    values = config.phases, config.local_weight, config.find_late
    assert values == (2, 1.0, False)
    assert [type(value) for value in values] == [int, float, bool]


def test_config_is_frozen():
    with pytest.raises(dataclasses.FrozenInstanceError):
        LabelerConfig().phases = 1


def test_config_docstring_describes_every_field():
    for field in dataclasses.fields(LabelerConfig):
        assert f' {field.name}: ' in LabelerConfig.__doc__


def test_config_module_imports_neither_scipy_nor_numba():
    code = 'import sys, mmspl.labeling.config; sys.exit(bool({"scipy", "numba"} & {*sys.modules}))'
    assert subprocess.run([sys.executable, '-c', code], check=False).returncode == 0

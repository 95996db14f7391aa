"""Serialization and comparison of input specifications."""

from dataclasses import fields

import pytest

from mmspl.structures import InputSpec
from tests.assertions import raises_input_error

TRAINING_SPEC = InputSpec(
    width=6,
    pool=1,
    time_base={'stride': 16, 'window': 32, 'offset': -8, 'fps': 30},
    strides=[16 / 30] * 3,
    extractor={'digest': 'a', 'weights': 'original.pth'},
)


def find_differences(other_values):
    stored_spec = InputSpec.from_dict(TRAINING_SPEC.to_dict())
    return stored_spec.find_differences(InputSpec.from_dict(other_values))


@pytest.mark.parametrize(
    'other_values',
    [
        {},
        {'extractor': {'digest': 'a', 'weights': 'moved.pth'}},
        {'time_base': {'stride': 0.533}},
        {'time_base': {'stride': 16, 'fps': 29.97}},
        {'strides': [0.64] * 3},
    ],
)
def test_find_differences_accepts_unknown_and_close_values(other_values):
    assert find_differences(other_values) == []


@pytest.mark.parametrize(
    ('other_values', 'expected_terms'),
    [
        ({'width': 7}, ['width', '6', '7']),
        ({'pool': 2}, ['pool', '1', '2']),
        ({'extractor': {'digest': 'b'}}, ['digest', "'a'", "'b'"]),
        ({'time_base': {'stride': 0.533, 'offset': 0}}, ['offset', '-0.2667 s']),
        ({'time_base': {'stride': 0.533, 'window': 0}}, ['window', '1.067 s']),
        ({'time_base': {'stride': 16, 'fps': 25}}, ['stride', '0.5333 s', '0.64']),
        ({'strides': [1, 1, 1]}, ['stride', '0.5333 s', '1 s']),
    ],
)
def test_find_differences_names_field_and_values(other_values, expected_terms):
    (difference,) = find_differences(other_values)
    assert all(term in difference for term in expected_terms), difference


@pytest.mark.parametrize(('stride', 'fps', 'difference_count'), [(16, 25, 0), (8, 30, 1)])
def test_allow_other_fps_compares_frame_counts(stride, fps, difference_count):
    other = InputSpec(time_base={'stride': stride, 'fps': fps})
    assert len(TRAINING_SPEC.find_differences(other, allow_other_fps=True)) == difference_count


def test_to_dict_stores_every_field():
    assert len(TRAINING_SPEC.to_dict()) == len(fields(InputSpec))


def test_from_dict_accepts_dataset_keys_and_rejects_unknown_keys():
    assert InputSpec.from_dict({'width': 6, 'classes': ['jump']}) == InputSpec(width=6)
    with raises_input_error('unknown_key', "'feature_dim'"):
        InputSpec.from_dict({'feature_dim': 6})

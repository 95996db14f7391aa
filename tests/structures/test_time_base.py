"""Conversions between frames, snippets and seconds."""

import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmspl.structures import TimeBase
from tests.assertions import raises_input_error

FRAME_RATES = st.sampled_from([15, 24, 25, Fraction(30000, 1001), 30, 60])
STRIDES = st.integers(1, 32)
WINDOWS = st.integers(1, 64)
OFFSETS = st.integers(-32, 32)


@given(FRAME_RATES, STRIDES, WINDOWS, OFFSETS, st.integers(0, 100_000))
def test_to_snippets_selects_nearest_window_center(fps, stride, window, offset, frame):
    time_base = TimeBase.from_frames(float(fps), stride, window, offset)
    expected = math.floor((frame - offset - Fraction(window, 2)) / stride + Fraction(1, 2))
    assert time_base.to_snippets(float(frame / Fraction(fps)), 10**6) == max(expected, 0)


@given(FRAME_RATES, STRIDES, WINDOWS, OFFSETS)
def test_to_seconds_inverts_positions_and_snippets(fps, stride, window, offset):
    time_base = TimeBase.from_frames(float(fps), stride, window, offset)
    assert time_base.to_seconds(time_base.to_positions(10)) == pytest.approx(10, abs=1e-9)
    center = time_base.to_seconds(time_base.to_snippets(10, 10**6) + 0.5)
    assert abs(center - 10) <= time_base.stride / 2 + 1e-9


@given(STRIDES, WINDOWS, OFFSETS, st.integers(1, 8))
def test_pooled_snippet_is_centered_on_its_inputs(stride, window, offset, size):
    time_base = TimeBase.from_frames(25, stride, window, offset)
    pooled = time_base.pool_snippets(size)
    centers = time_base.to_seconds(np.arange(3 * size) + 0.5).reshape(3, size).mean(axis=1)
    np.testing.assert_allclose(pooled.to_seconds([0.5, 1.5, 2.5]), centers, atol=1e-9)
    assert pooled.compute_duration(3) == pytest.approx(time_base.compute_duration(3 * size))


@pytest.mark.parametrize('stride', [0, -1, math.nan, math.inf])
def test_time_base_rejects_invalid_stride(stride):
    with raises_input_error('invalid_time_base'):
        TimeBase(stride)


def test_serialization_uses_stored_keys():
    stored = {'stride': 0.5, 'window': 2, 'offset': -0.75}
    assert TimeBase.from_dict(stored) == TimeBase(0.5, 2, -0.75)
    assert TimeBase.from_dict(stored).to_dict() == stored
    with raises_input_error('invalid_time_base', "'hop'"):
        TimeBase.from_dict(stored | {'hop': 1})

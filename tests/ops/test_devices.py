"""Validation of the device and of the precision."""

import pytest
import torch

from mmspl.ops.devices import resolve_device
from mmspl.ops.precision import create_autocast_context
from tests.assertions import raises_input_error


@pytest.mark.parametrize('name', ['gpu', 'cuda:99'])
def test_resolve_device_rejects_unavailable_device(name):
    with raises_input_error('unavailable_device', name, option='device'):
        resolve_device(name)


def test_create_autocast_context_rejects_unknown_precision():
    with raises_input_error('invalid_value', 'fp16', option='precision'):
        create_autocast_context('fp16', torch.device('cpu'))

import pytest
import torch

from mmspl.models.necks.standardizer import Standardizer
from tests.assertions import raises_input_error


def test_stream_std_equals_its_weight():
    rows = torch.randn(50, 3) * torch.tensor([9, 0.1, 4]) + 7
    standardizer = Standardizer(3, (0.25, 1), (2, 1))
    standardizer.fit([rows])
    assert standardizer(rows).std(0, correction=0).tolist() == pytest.approx([0.25, 0.25, 1])
    with raises_input_error('invalid_value', location='model.stream_weights'):
        Standardizer(3, (0.25,), (2, 1))

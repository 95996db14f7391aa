"""Assertions on the errors that mmspl raises."""

from contextlib import contextmanager

import pytest

from mmspl.errors import InputError


@contextmanager
def raises_input_error(code, *values, location=None, option=None):
    """Expect an InputError that has a diagnostic with this code.

    Args:
        code: The diagnostic's code.
        *values: Names and numbers that the error's text must contain; never sentences.
        location: The end of that diagnostic's location, such as ``'clicks.csv:12'``.
        option: That diagnostic's option.
    """
    with pytest.raises(InputError) as caught:
        yield caught
    assert any(
        diagnostic.code == code
        and (location is None or (diagnostic.location or '').endswith(str(location)))
        and (option is None or diagnostic.option == option)
        for diagnostic in caught.value.diagnostics
    ), caught.value.diagnostics
    for value in values:
        assert str(value) in str(caught.value)

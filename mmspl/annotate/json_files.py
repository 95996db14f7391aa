"""Reading a project's typed JSON files."""

from pathlib import Path
from typing import TypeVar

import msgspec

from mmspl.errors import InputError
from mmspl.fileio.text import load_json

ValueT = TypeVar('ValueT')


def read_json_file(path: Path, value_type: type[ValueT], default: ValueT) -> ValueT:
    """Return the validated content of a file.

    Args:
        path: The file.
        value_type: The type of its content.
        default: The result if the file does not exist.
    """
    if not path.exists():
        return default
    try:
        return msgspec.convert(load_json(path), value_type)
    except msgspec.ValidationError as error:
        raise InputError(f'{error}.', code='invalid_settings', location=path) from None

import json

import pytest


@pytest.fixture
def write_file(tmp_path):
    """A function that writes text, bytes or JSON below ``tmp_path`` and returns the path."""

    def write_content(content, name='clicks.csv'):
        if isinstance(content, list | dict):
            content = json.dumps(content)
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write_content

"""The example reader in docs/formats.md."""

import re
from pathlib import Path
from types import ModuleType

from mmspl.fileio.annotations import formats
from tests.fileio.annotations.helpers import collect_errors, read_rows

MANUAL_PATH = Path(__file__).parents[3] / 'docs/formats.md'


def test_documented_reader_reads_events_and_locates_errors(write_file, monkeypatch):
    section = MANUAL_PATH.read_text(encoding='utf-8').partition('## Adding a reader')[2]
    reader = ModuleType('reader')
    exec(re.search(r'```python\n(.*?)```', section, re.DOTALL)[1], vars(reader))
    monkeypatch.setattr(formats, 'JSON_READERS', (*formats.JSON_READERS, reader))

    tags = [{'file': 'a.mp4', 'class': 'jump', 'time': '1:02'}]
    assert read_rows(write_file({'tags': tags}, 'a.json')) == [('a.mp4', 62, 'jump')]
    errors = collect_errors(write_file({'tags': [*tags, {}]}, 'a.json'))
    assert errors == [('a.json, tag 2', 'missing_key', None)]

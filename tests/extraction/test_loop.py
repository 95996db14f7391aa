import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from mmspl.errors import InputError
from mmspl.extraction import extract_features
from mmspl.structures import TimeBase
from mmspl.structures.recording_features import RecordingFeatures
from tests.assertions import raises_input_error

MAPS_PATH = Path('/proc/self/maps')


class TextExtractor:
    """Gives one snippet for each character of a text file, and expects 4. It rejects a ``!``."""

    stream_widths = ()

    def __init__(self, version=1):
        self.identity = {'text': version}

    def describe_timing(self, name, path):
        return {}

    def count_snippets(self, name, path):
        return 4

    def can_reuse(self, path, stored_identity):
        return True

    def can_overwrite(self, stored_identity):
        return stored_identity == self.identity

    def extract_recording(self, name, path, progress):
        text = path.read_text()
        for character in text:
            if character == '!':
                raise InputError('Invalid character.', code='invalid_value', location=path)
            progress(1)
        return RecordingFeatures(np.zeros((len(text), 2), np.float16), TimeBase(1), len(text))


def write_recordings(directory, **text_by_name):
    directory.mkdir(exist_ok=True)
    for name, text in text_by_name.items():
        (directory / f'{name}.txt').write_text(text)
    return {name: directory / f'{name}.txt' for name in text_by_name}


def test_progress_reaches_total_despite_errors_and_wrong_estimates(tmp_path):
    paths = write_recordings(tmp_path, short='ab', invalid='a!', long='abcdef')
    events = []
    result = extract_features(paths, tmp_path / 'out', TextExtractor(), progress=events.append)
    assert result.written == ['short', 'long']
    assert {event.total_snippet_count for event in events} == {12}
    completed_counts = [event.completed_snippet_count for event in events]
    assert completed_counts == [0, 1, 2, 4, 4, 5, 8, 8, 9, 10, 11, 12, 12, 12, 12]
    assert [event.fraction for event in events if event.name == 'invalid'] == [0, 0.25, 1]


def test_errors_are_recorded_by_name(tmp_path):
    paths = write_recordings(tmp_path, valid='a', invalid='!') | {'absent': tmp_path / 'absent.txt'}
    result = extract_features(paths, tmp_path / 'out', TextExtractor())
    codes = {name: error.code for name, error in result.errors.items()}
    assert codes == {'absent': 'missing_file', 'invalid': 'invalid_value'}
    assert result.faults == [str(error) for error in result.errors.values()]
    with raises_input_error('invalid_value', 'absent.txt', location='invalid.txt'):
        result.raise_errors()


def test_up_to_date_recordings_cause_no_progress_events(tmp_path):
    paths = write_recordings(tmp_path, a='a')
    extract_features(paths, tmp_path / 'out', TextExtractor())
    events = []
    result = extract_features(paths, tmp_path / 'out', TextExtractor(), progress=events.append)
    assert (result.skipped, events) == (['a'], [])


def test_progress_callback_can_cancel(tmp_path):
    def cancel_at_second_recording(event):
        if event.name == 'b':
            raise TimeoutError

    paths = write_recordings(tmp_path, a='a', b='b')
    with pytest.raises(TimeoutError):
        extract_features(
            paths, tmp_path / 'out', TextExtractor(), False, cancel_at_second_recording
        )
    assert sorted(path.name for path in (tmp_path / 'out').iterdir()) == ['a.json', 'a.npy']


def test_overwrite_is_limited_by_extractor(tmp_path):
    extract_features(write_recordings(tmp_path / 'old', a='a'), tmp_path / 'out', TextExtractor())
    paths = write_recordings(tmp_path / 'new', a='bb')
    result = extract_features(paths, tmp_path / 'out', TextExtractor(version=2), overwrite=True)
    assert result.errors['a'].code == 'feature_source_mismatch'
    assert extract_features(paths, tmp_path / 'out', TextExtractor(), overwrite=True).written == [
        'a'
    ]


@pytest.mark.skipif(not MAPS_PATH.exists(), reason='needs /proc')
def test_features_of_moved_recording_are_not_mapped_while_replaced(tmp_path, monkeypatch):
    extract_features(write_recordings(tmp_path / 'old', a='ab'), tmp_path / 'out', TextExtractor())
    original_replace, is_mapped_by_name = Path.replace, {}

    def record_replace(path, target):  # Windows cannot replace a mapped file.
        is_mapped_by_name[target.name] = str(target) in MAPS_PATH.read_text()
        return original_replace(path, target)

    monkeypatch.setattr(Path, 'replace', record_replace)
    paths = write_recordings(tmp_path / 'new', a='ab')
    assert extract_features(paths, tmp_path / 'out', TextExtractor()).skipped == ['a']
    assert is_mapped_by_name['a.npy'] is False


def test_extraction_package_does_not_import_torch():
    script = "import sys, mmspl.extraction; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, '-c', script], check=True)

"""ActivityNet ground truth, and the selection of subsets."""

import pytest

from mmspl.fileio.annotations import ReadOptions, read_events, read_segments, read_subsets
from tests.assertions import raises_input_error
from tests.fileio.annotations.helpers import collect_errors, has_note, read_rows


@pytest.fixture
def database():
    annotation = {'segment': ['1.5', 2], 'label': 3}
    return {
        'a': {'subset': 'Test', 'duration': '9', 'annotations': [annotation]},
        'quiet': {'subset': 'test', 'annotations': []},
        'b': {'subset': 'train', 'annotations': [{'segment': [0, 1], 'label': 'x'}]},
    }


def test_subset_option_selects_videos(write_file, database):
    path = write_file({'database': database}, 'gt.json')
    segments = read_segments(path, ReadOptions(subset='TEST'))
    assert (segments.videos, segments.durations) == (['a', 'quiet'], {'a': 9})
    assert read_rows(path, subset='test') == [('a', 1.5, 2, '3')]
    assert read_subsets(path)['b'] == 'train'


def test_multiple_subsets_require_valid_option(write_file, database):
    path = write_file({'database': database}, 'gt.json')
    assert collect_errors(path) == [('gt.json', 'ambiguous_subset', 'subset')]
    with raises_input_error('unknown_subset', "'val'", "'train'", option='subset'):
        read_events(path, {'subset': 'val'})


def test_database_wrapper_is_optional(write_file, database):
    rows = read_rows(write_file(database, 'gt.json'), subset='all')
    assert rows == [('a', 1.5, 2, '3'), ('b', 0, 1, 'x')]


def test_malformed_annotations_are_located(write_file, database):
    database['a']['annotations'] += [{'segment': '12'}, {'segment': [1, None]}, {}]
    database['b'] = {'Annotations': []}
    assert collect_errors(write_file({'database': database}, 'gt.json')) == [
        ('gt.json, a, annotation 2', 'malformed_file', None),
        ('gt.json, a, annotation 3', 'invalid_time', None),
        ('gt.json, a, annotation 4', 'missing_key', None),
        ('gt.json, b', 'missing_key', None),
    ]


def test_durations_are_parsed_or_counted_as_invalid(write_file, database):
    database['a']['duration'], database['b']['duration'] = '1:12', 'long'
    segments = read_segments(write_file({'database': database}, 'gt.json'), {'subset': 'all'})
    assert segments.durations == {'a': 72}
    assert has_note(segments, ' 1 ', 'video durations')


def test_conflicting_key_is_rejected_beside_identical_duplicates(write_file):
    path = write_file('{"a": 1, "a": 1, "a": 1, "database": {}, "database": {"v": {}}}', 'gt.json')
    assert collect_errors(path) == [('gt.json', 'duplicate_key', None)]

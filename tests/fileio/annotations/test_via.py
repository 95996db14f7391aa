"""VIA 3 projects and CSV exports."""

import copy
import json

import pytest

from mmspl.fileio.annotations import read_events, read_points, read_segments
from tests.assertions import raises_input_error
from tests.fileio.annotations.documents import VIA_FULL_CSV, VIA_PROJECT, VIA_SEGMENT_CSV
from tests.fileio.annotations.helpers import collect_errors, has_note, read_rows


@pytest.mark.parametrize(
    'content', [VIA_PROJECT, VIA_SEGMENT_CSV, VIA_FULL_CSV], ids=['project', 'segments', 'full']
)
def test_timelines_are_read_and_shapes_skipped(write_file, content):
    path = write_file(content, 'via.txt')
    assert read_rows(path, intervals='start') == [('a b.mp4', 1.5, 'dig'), ('a b.mp4', 4, 'bark')]
    assert read_rows(path, tiers=['sound']) == [('a b.mp4', 4, 5, 'bark')]
    assert has_note(read_events(path), ' 1 ', 'shapes')
    with raises_input_error('unexpected_interval', 'VIA', option='intervals'):
        read_points(path)


@pytest.mark.parametrize('attribute_type', [2, 3, 4], ids=['checkbox', 'radio', 'select'])
def test_typed_timeline_names_and_empty_videos_are_read(write_file, attribute_type):
    project = copy.deepcopy(VIA_PROJECT)
    project['attribute']['2'].update(type=attribute_type, options={'default': 'Default'})
    project['metadata']['m2']['av']['2'] = 'bark, loud'
    project['file'] |= {'5': {'fname': 'quiet.mp4', 'type': 4}, '6': {'fname': 'a.jpg', 'type': 2}}
    segments = read_segments(write_file(project))
    assert (segments.labels, segments.videos) == (['dig', 'bark, loud'], ['a b.mp4', 'quiet.mp4'])


@pytest.mark.parametrize('time', ['1,204.5', '1.204,5', '1\xa0204,5', '1204,500'])
def test_concatenated_exports_with_localized_numbers_are_read(write_file, time):
    second_export = VIA_SEGMENT_CSV.replace('1.5,2.5', f'"{time}",1300')
    rows = read_rows(write_file(VIA_SEGMENT_CSV + second_export))
    assert ('a b.mp4', 1204.5, 1300, 'dig') in rows


def test_edited_export_is_rejected(write_file):
    path = write_file(VIA_SEGMENT_CSV.replace('1.5', ''))
    assert collect_errors(path) == [('clicks.csv:3', 'invalid_time', None)]
    with raises_input_error('invalid_json', 'ATTRIBUTE', location='clicks.csv'):
        read_events(write_file(VIA_FULL_CSV.replace('"aname"', '""aname""', 1)))


def test_segment_with_two_attributes_requires_tier(write_file):
    path = write_file(json.dumps(VIA_PROJECT).replace('_DEFAULT', 'loud'), 'via.json')
    with raises_input_error('ambiguous_tier', "'act', 'sound'", location='m1', option='tiers'):
        read_events(path)

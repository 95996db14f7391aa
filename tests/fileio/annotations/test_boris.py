"""BORIS projects and exports."""

import gzip
import json

import pytest

from mmspl.fileio.annotations import read_events, read_points, read_segments
from tests.assertions import raises_input_error
from tests.fileio.annotations.documents import BORIS_EXPORT, BORIS_PROJECT
from tests.fileio.annotations.helpers import collect_errors, read_rows


def make_project(**observation_fields):
    observation = {**BORIS_PROJECT['observations']['o'], **observation_fields}
    return {**BORIS_PROJECT, 'observations': {'o': observation}}


def make_dated_project(second_video_delay):
    """Return a project whose timeline is based on the creation times of its two videos."""
    creation_times = {'a.mp4': 1_700_000_000, 'b.mp4': 1_700_000_000 + second_video_delay}
    media_info = {'length': {'a.mp4': 60, 'b.mp4': 50}, 'media_creation_time': creation_times}
    events = [
        [1_700_000_100 + time, '', behavior, '', '']
        for time, behavior in [(12.5, 'bark'), (55, 'dig'), (504, 'dig')]
    ]
    return make_project(media_creation_date_as_offset=True, media_info=media_info, events=events)


@pytest.mark.parametrize('content', [BORIS_EXPORT, BORIS_PROJECT], ids=['export', 'project'])
def test_interleaved_states_are_mapped_to_queued_videos(write_file, content):
    path = write_file(content, 'events.txt')
    expected = [('a.mp4', 10, 20, 'dig'), ('a.mp4', 15, 60, 'dig'), ('b.mp4', 0, 5, 'dig')]
    assert read_rows(path, labels=['dig']) == expected
    assert read_rows(path, intervals='skip') == [('b.mp4', 10, 'bark')]
    assert read_points(path, {'intervals': 'start'}).durations == {'a.mp4': 60, 'b.mp4': 50}
    with raises_input_error('unexpected_interval', option='intervals'):
        read_events(path)
    with raises_input_error('unexpected_point', option='labels'):
        read_segments(path)


def test_state_without_stop_is_valid_only_as_start(write_file):
    path = write_file(BORIS_EXPORT.replace('right,STOP', 'right,POINT'))
    assert collect_errors(path, intervals='center') == [('clicks.csv:3', 'unclosed_interval', None)]
    assert ('a.mp4', 15, 'dig') in read_rows(path, intervals='start')


def test_stop_without_start_is_rejected(write_file):
    path = write_file(BORIS_EXPORT.replace('left,START', 'left,POINT'))
    with raises_input_error('unmatched_stop', "'dig'", location='clicks.csv:4'):
        read_events(path, {'intervals': 'start'})


@pytest.mark.parametrize(
    ('content', 'old_text', 'new_text', 'code'),
    [
        (BORIS_EXPORT, '100.0', '', 'invalid_time'),
        (BORIS_EXPORT, '100.0', '90', 'inconsistent_offset'),
        (BORIS_EXPORT, '#1:a.mp4;', '#1:c.mp4;', 'inconsistent_source'),
        (BORIS_EXPORT, 'POINT,170', 'POINT,', 'missing_time'),
        (BORIS_EXPORT, 'POINT,170', 'POINT,1700000170', 'absolute_time'),
        (BORIS_EXPORT, 'POINT', 'PAUSE', 'invalid_status'),
        (json.dumps(BORIS_PROJECT), 'State event', '', 'unknown_behavior'),
        (json.dumps(BORIS_PROJECT), '"1": 0', '"1": 3', 'unsupported_player_offset'),
    ],
    ids=range(8),
)
def test_edited_file_is_rejected(write_file, content, old_text, new_text, code):
    with raises_input_error(code):
        read_events(write_file(content.replace(old_text, new_text, 1)), {'intervals': 'start'})


def test_timeline_follows_creation_times(write_file):
    path = write_file(make_dated_project(500))
    assert read_rows(path, labels=['bark']) == [('a.mp4', 12.5, 'bark')]
    assert read_rows(path, labels=['dig']) == [('a.mp4', 55, 60, 'dig'), ('b.mp4', 0, 4, 'dig')]
    with raises_input_error('overlapping_videos', location="observation 'o'"):
        read_events(write_file(make_dated_project(30)))


def test_videos_without_events_are_listed(write_file):
    project = make_project(events=[[110, '', 'bark', '', '']])
    project['observations']['p'] = {
        'type': 'MEDIA',
        'file': {'1': ['c.mp4', 'd.mp4']},
        'time offset': 0,
        'events': [],
    }
    assert read_points(write_file(project)).videos == ['a.mp4', 'b.mp4', 'c.mp4', 'd.mp4']


def test_compressed_project_is_found_in_directory(write_file, tmp_path):
    write_file(gzip.compress(json.dumps(BORIS_PROJECT).encode()), 'study.boris.gz')
    assert read_rows(tmp_path, intervals='skip') == [('b.mp4', 10, 'bark')]


def test_each_live_observation_requires_video_name(write_file):
    project = make_project(type='LIVE', events=[[110, '', 'bark', '', '']])
    assert read_rows(write_file(project), single_video='a') == [('a', 10, 'bark')]
    project['observations']['p'] = project['observations']['o']
    path = write_file(project)
    with raises_input_error('missing_video_name', '`rename_videos=p=VIDEO`'):
        read_events(path, {'single_video': 'a'})
    rows = read_rows(path, rename_videos={'o': 'a', 'p': 'b'})
    assert rows == [('a', 10, 'bark'), ('b', 10, 'bark')]


def test_similar_ethogram_labels_are_not_merged(write_file):
    path = write_file(BORIS_EXPORT.replace('bark', 'Dig'))
    with raises_input_error('ambiguous_labels', "'dig', 'Dig'", option='rename_labels'):
        read_events(path, {'intervals': 'skip'})
    rows = read_rows(path, intervals='skip', rename_labels={'Dig': 'poke'})
    assert rows == [('b.mp4', 10, 'poke')]

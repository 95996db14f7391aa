"""The format-independent steps: names, duplicates, annotators, labels and options."""

from pathlib import Path

import pytest

from mmspl.fileio.annotations import read_events, read_points, read_segments
from mmspl.fileio.names import NameIndex
from tests.assertions import raises_input_error
from tests.fileio.annotations.documents import ACTIVITYNET_DATABASE
from tests.fileio.annotations.helpers import collect_errors, has_note, read_rows

TWO_ANNOTATORS = """video,time,label,coder
a,10,jump,ann
a,11,jump,bob
a,13,jump,bob
a,60,jump,ann
b,5,jump,bob
"""


def test_duplicates_are_merged_and_counted(write_file):
    points = read_points(write_file('a,1,jump\nvideos/a.mp4,1.0,Jump\nA,0:01,jump\na,1,run\n'))
    assert (points.videos, points.labels, len(points)) == (['videos/a.mp4'], ['jump', 'run'], 2)
    assert has_note(points, ' 2 ', 'duplicates')
    assert [location[-12:] for location in points.locations] == ['clicks.csv:1', 'clicks.csv:4']


def test_ambiguous_short_video_name_is_rejected(write_file):
    path = write_file('day1/cam.mp4,1,x\nday2/cam.mp4,1,x\ncam,2,x\n')
    with raises_input_error('ambiguous_video', "'cam'", 'day2/cam.mp4', location='clicks.csv:3'):
        read_events(path)


def test_project_table_names_videos_by_exact_path(write_file):
    path = Path(write_file('cam,1,x\nday2/cam,2,x\n'))
    (path.parent / '.mmspl').mkdir()
    (path.parent / '.mmspl' / path.name).touch()
    for video_index in (None, NameIndex(['day2/cam'])):
        assert read_points(path, video_index=video_index).videos == ['cam', 'day2/cam']


def test_video_index_provides_spelling(write_file):
    path = write_file('C:\\day1\\Cam.MP4,1,x\nday2/cam.mp4,2,x\nother,3,x\n')
    rows = read_rows(path, video_index=NameIndex(['day1/cam', 'day2/cam']))
    assert [video for video, _, _ in rows] == ['day1/cam', 'day2/cam', 'other']
    with raises_input_error('conflicting_video_names', "'cam'", option='ignore_folders'):
        read_events(path, video_index=NameIndex(['cam']))
    rows = read_rows(path, video_index=NameIndex(['cam']), ignore_folders=True)
    assert rows[1] == ('cam', 2, 'x')


def test_multiple_annotators_require_valid_option(write_file):
    path = write_file(TWO_ANNOTATORS)
    with raises_input_error('multiple_annotators', "'a'", "'ann', 'bob'", option='annotator'):
        read_events(path)
    with raises_input_error('unknown_annotator', "'eve'", "'ann', 'bob'", option='annotator'):
        read_events(path, {'annotator': 'eve'})


@pytest.mark.parametrize(
    ('options', 'expected_times'),
    [
        (dict(annotator='Ann'), [10, 60]),
        (dict(annotator=['ann', 'bob']), [10, 60, 5]),
        (dict(annotator='merge'), [10, 13, 60, 5]),
        (dict(annotator='merge', merge_seconds=0.5), [10, 11, 13, 60, 5]),
        (dict(annotator='all'), [10, 11, 13, 60, 5]),
    ],
)
def test_annotator_option_selects_or_merges_events(write_file, options, expected_times):
    rows = read_rows(write_file(TWO_ANNOTATORS), **options)
    assert [time for _, time, _ in rows] == expected_times


def test_videos_of_other_annotators_are_excluded(write_file):
    assert read_points(write_file(TWO_ANNOTATORS), {'annotator': 'ann'}).videos == ['a']


def test_one_annotator_and_subject_per_video_require_no_option(write_file):
    path = write_file('video,time,label,rater,subject\na,1,x,ann,s1\nb,1,x,bob,s2\n')
    assert read_rows(path) == [('a', 1, 'x'), ('b', 1, 'x')]


def test_multiple_subjects_require_option(write_file):
    path = write_file('video,time,label,animal\na,1,x,m1\na,2,y,m2\n')
    assert collect_errors(path) == [('clicks.csv:2', 'multiple_subjects', 'subject')]
    assert read_rows(path, subject='m2') == [('a', 2, 'y')]


def test_overlapping_segments_merge_into_median(write_file):
    path = write_file('video,start,end,label,coder\na,1,5,x,p\na,2,6,x,q\na,3,7,x,r\na,8,9,x,s\n')
    assert read_rows(path, annotator='merge') == [('a', 2, 6, 'x'), ('a', 8, 9, 'x')]


def test_files_with_common_label_count_as_annotators(write_file, tmp_path):
    write_file('a,1,jump\n', 'ann/jumps.csv')
    write_file('a,5,run\n', 'ann/runs.csv')
    write_file(b'\x00\xff', 'ann/~$jumps.xlsx')
    write_file(b'\x00\xff', 'ann/a.mp4')
    assert read_rows(tmp_path) == [('a', 1, 'jump'), ('a', 5, 'run')]
    write_file('a,2,jump\n', 'bob.csv')
    assert collect_errors(tmp_path) == [('jumps.csv:1', 'multiple_annotators', 'annotator')]
    assert read_rows(tmp_path, annotator='bob') == [('a', 2, 'jump')]
    assert read_rows(tmp_path, annotator='ann') == [('a', 1, 'jump'), ('a', 5, 'run')]


def test_errors_of_all_files_are_reported_together(write_file, tmp_path):
    paths = [
        write_file('', 'empty.csv'),
        tmp_path / 'absent.csv',
        write_file('{"results": {}}', 'results.json'),
    ]
    assert collect_errors(paths) == [
        ('empty.csv', 'empty_file', None),
        ('absent.csv', 'missing_file', None),
        ('results.json', 'unexpected_results', None),
    ]


def test_labels_option_filters_events(write_file):
    path = write_file('a,1,jump\na,2,run\n')
    assert read_rows(path, labels=['Run']) == [('a', 2, 'run')]
    with raises_input_error('unknown_label', "'jmup'", "'jump'", option='labels'):
        read_events(path, {'labels': ['jmup']})


def test_unknown_option_is_rejected_with_suggestion(write_file):
    with raises_input_error('unknown_key', "'intervalls'", "'intervals'"):
        read_points(write_file('a,1,x\n'), {'intervalls': 'start'})


@pytest.mark.parametrize(
    ('option', 'value'),
    [
        ('unit', 'ticks'),
        ('intervals', 'middle'),
        ('encoding', 'hex'),
        ('first_frame', 'one'),
        ('merge_seconds', -1),
        ('columns', ['time']),
        ('columns', {'when': 'time'}),
        ('fps', 0),
    ],
)
def test_invalid_option_value_is_rejected(write_file, option, value):
    with raises_input_error('invalid_value', f'`{option}`', option=option):
        read_points(write_file('video,frame,label\na,1,x\n'), {option: value})


def test_options_without_effect_are_listed_in_note(write_file):
    options = dict(fps=25, unit='ms', first_frame=1, columns={'label': 'kind'}, single_video='a')
    options |= dict(rename_videos={'a': 'c', 'z': 'y'}, rename_labels={'x': 'y', 'jmup': 'jump'})
    (note,) = read_segments(write_file(ACTIVITYNET_DATABASE, 'gt.json'), options).notes
    assert note.split('`')[1::2] == [
        'fps',
        'unit',
        'first_frame',
        'single_video',
        'columns=label',
        'rename_videos=z',
        'rename_labels=jmup',
    ]
    options |= dict(unit='frames', rename_videos={'a': 'c'}, rename_labels={'x': 'y'})
    points = read_points(write_file('time,kind\n5,x\n'), dict(options, encoding='cp1252'))
    assert not has_note(points, '`')

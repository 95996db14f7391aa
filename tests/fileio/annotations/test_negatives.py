"""Annotated segments and negative annotations in files of points."""

import numpy as np
import pytest

from mmspl.fileio.annotations import read_points, read_segments
from mmspl.structures import Points
from tests.fileio.annotations.helpers import read_rows

MIXED_TABLE = """video,start,end,label
a,1,,jump
a,4,8,jump
a,10,,Not: Jump
b,20,30,not:*
a,40,,run
a,50,52,not:run
"""
NO_SPAN = [np.nan, np.nan]


def test_intervals_keep_returns_segments_among_points(write_file):
    points = read_points(write_file(MIXED_TABLE), {'intervals': 'keep'})
    assert points.times.tolist() == [1, 6, 10, 25, 40, 51]
    expected_spans = [NO_SPAN, [4, 8], NO_SPAN, [20, 30], NO_SPAN, [50, 52]]
    np.testing.assert_array_equal(points.spans, expected_spans)
    assert sorted(points.labels) == ['jump', 'not:*', 'not:jump', 'not:run', 'run']


def test_plain_points_have_nan_spans():
    np.testing.assert_array_equal(Points.from_columns('a', [1], 'x').spans, [NO_SPAN])


@pytest.mark.parametrize('intervals', [None, 'start', 'center', 'end', 'skip'])
def test_negative_intervals_keep_their_extent(write_file, intervals):
    points = read_points(write_file('a,1,1,x\na,2,6,not:x\n'), {'intervals': intervals})
    np.testing.assert_array_equal(points.spans, [NO_SPAN, [2, 6]])


def test_negatives_are_renamed_and_selected_with_their_class(write_file):
    options = dict(intervals='keep', rename_labels={'jump': 'hop'}, labels=['hop'])
    rows = read_rows(write_file(MIXED_TABLE), read_points, **options)
    assert [label for _, _, label in rows] == ['hop', 'hop', 'not:hop', 'not:*']


def test_label_can_be_renamed_to_negative(write_file):
    rows = read_rows(write_file('a,1,x\na,2,idle\n'), read_points, rename_labels={'idle': 'not:*'})
    assert rows[1] == ('a', 2, 'not:*')


def test_ground_truth_excludes_negatives(write_file):
    rows = read_rows(write_file(MIXED_TABLE), intervals='center')
    assert [label for _, _, label in rows] == ['jump', 'jump', 'run']
    segments = read_segments(write_file('video,start,end,label\na,1,2,x\nb,3,,not:x\n'))
    assert (segments.videos, segments.labels) == (['a', 'b'], ['x'])


def test_annotator_merge_keeps_negatives_and_disjoint_intervals(write_file):
    body = 'a,1,2,x,p\na,3,4,x,q\na,10,20,not:x,p\na,15,30,not:x,q\n'
    path = write_file('video,start,end,label,coder\n' + body)
    assert len(read_rows(path, read_points, intervals='keep', annotator='merge')) == 4


def test_split_negatives_separates_labels_and_keeps_videos(write_file):
    points = read_points(write_file(MIXED_TABLE), {'intervals': 'keep'})
    positives, negatives = points.split_negatives()
    assert [positives.labels[index] for index in positives.label_ids] == ['jump', 'jump', 'run']
    assert [negatives.labels[index] for index in negatives.label_ids] == ['jump', '*', 'run']
    assert positives.times.tolist() == [1, 6, 40]
    assert negatives.spans[1].tolist() == [20, 30]
    assert negatives.locations[1].endswith('clicks.csv:5')
    assert positives.videos == negatives.videos == ['a', 'b']


def test_time_column_has_priority_unless_intervals_are_requested(write_file):
    path = write_file('video,time,start,end,label\na,1,,,x\na,5,4,8,x\na,11,10,20,not:x\n')
    points = read_points(path, {'intervals': 'keep'})
    np.testing.assert_array_equal(points.spans, [NO_SPAN, [4, 8], [10, 20]])
    points = read_points(path)
    np.testing.assert_array_equal(points.spans, [NO_SPAN, NO_SPAN, [10, 20]])
    assert points.times.tolist() == [1, 5, 15]

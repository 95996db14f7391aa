from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmspl.apis.merge import merge
from mmspl.fileio.results import Results, write_results
from mmspl.scoring.merging import merge_annotations
from mmspl.scoring.time_budget import time_budget
from mmspl.structures import Points, Segments
from mmspl.structures.events import get_video_names
from tests.assertions import raises_input_error

DETECTIONS = [(10, 20, 'a'), (30, 34, 'a'), (50, 60, 'b')]
UNCHANGED = [(10, 20, 'a', 'model'), (30, 34, 'a', 'model'), (50, 60, 'b', 'model')]


def merge_rows(annotations, reviewed=(), detections=DETECTIONS):
    """Merge (start, end, label) rows of one video; an annotation whose end is None is a point."""
    segments = Segments.from_columns(
        ['v'] * len(detections),
        [row[:2] for row in detections],
        [row[2] for row in detections],
        [0.9] * len(detections),
        ['v'],
    )
    results = Results(**vars(segments) | {'durations': {'v': 100.0}})
    spans = np.array([row[:2] if row[1] else [np.nan] * 2 for row in annotations], float)
    times = [row[0] for row in annotations]
    labels = [row[2] for row in annotations]
    points = Points.from_columns(['v.mp4'] * len(times), times, labels, spans=spans)
    intervals = Segments.from_columns(['v'] * len(reviewed), reviewed, ['r'] * len(reviewed))
    return merge_annotations(results, points, intervals)


def list_rows(merged):
    columns = merged.spans.tolist(), merged.label_ids, merged.sources
    return [(*span, merged.labels[i], source) for span, i, source in zip(*columns, strict=True)]


@pytest.mark.parametrize(
    ('annotations', 'replaced_index', 'expected_rows'),
    [
        ([(12.04, 21.3, 'a'), (13, None, 'a')], 0, [(12.04, 21.3, 'a', 'segment')]),
        ([(12, None, 'A')], 0, [(10, 20, 'a', 'point')]),
        ([(20.4, None, 'a')], 0, [(10, 20, 'a', 'point')]),
        ([(12, None, 'a'), (16, None, 'a')], 0, [(10, 14, 'a', 'point'), (14, 20, 'a', 'point')]),
        ([(10, 12, 'a'), (18, None, 'a')], 0, [(10, 12, 'a', 'segment'), (12, 20, 'a', 'point')]),
        ([(11, None, 'not:a')], 0, []),
        ([(10.5, 19.5, 'not:*')], 0, []),
        ([(18, 25, 'not:a'), (50, 60, 'not:a')], 0, [(10, 18, 'a', 'model')]),
        ([(50, 60, 'a')], 2, [(50, 60, 'a', 'segment')]),
        ([(55, None, 'a')], 2, [(50, 60, 'a', 'point_only')]),
        ([(11, None, 'a'), (12, 13, 'not:a')], 0, [(10, 12, 'a', 'point'), (13, 20, 'a', 'model')]),
        ([(99, None, 'a')], None, [(95.5, 100, 'a', 'point_only')]),
        ([(15, None, 'new')], None, [(15, 15, 'new', 'point_only')]),
    ],
)
def test_annotations_override_detections(annotations, replaced_index, expected_rows):
    kept_rows = [row for index, row in enumerate(UNCHANGED) if index != replaced_index]
    assert list_rows(merge_rows(annotations)) == sorted(kept_rows + expected_rows)


def test_reviewed_interval_has_only_annotated_actions():
    merged = merge_rows([(31, None, 'a')], [(0, 52)])
    assert list_rows(merged) == [(30, 34, 'a', 'point'), (52, 60, 'b', 'model')]
    assert merged.get_recording('v').verified_intervals == ((0, 52),)


@pytest.mark.parametrize(
    ('annotations', 'reviewed_end', 'expected_spans'),
    [
        ([(11, None, 'a')], 100, [(10, 20)]),
        ([(11, None, 'a'), (19, None, 'a')], 100, [(10, 15), (15, 20)]),
        ([(11, None, 'a'), (18, 20, 'a')], 100, [(10, 18), (18, 20)]),
        ([(11, None, 'a'), (15, None, 'not:b')], 100, [(10, 14)]),
        ([(11, None, 'a'), (15, 16, 'not:a')], 100, [(10, 15)]),
        ([(11, None, 'a')], 15, [(10, 15), (15, 16), (16, 20)]),
        ([(15, None, 'b')], 100, [(14, 16)]),  # No action of b is longer than 2 s.
    ],
)
def test_point_takes_over_removed_detections_that_it_touches(
    annotations, reviewed_end, expected_spans
):
    detections = [(10, 14, 'a'), (14, 16, 'b'), (16, 20, 'a'), (21, 25, 'a'), (50, 70, 'a')]
    rows = list_rows(merge_rows(annotations, [(0, reviewed_end)], detections))
    assert [row[:2] for row in rows if row[0] < 20] == expected_spans


@pytest.mark.parametrize(
    ('options', 'expected_videos'),
    [
        ({}, 'abcc'),
        ({'some_clicks': True}, 'aabbcc'),
        ({'reviewed': 'reviewed.csv', 'unlisted_videos': 'skip'}, 'abbcc'),
        ({'reviewed': 'reviewed.csv', 'unlisted_videos': 'reviewed'}, 'abcc'),
    ],
)
def test_merge_takes_annotated_videos_as_reviewed(tmp_path, monkeypatch, options, expected_videos):
    monkeypatch.chdir(tmp_path)
    spans = [(1, 2), (5, 6)] * 3
    write_results('results.json', Segments.from_columns('aabbcc', spans, 'rrrrrr', [1] * 6))
    Path('points.csv').write_text('video,time,label\na,1.5,r\nb,1.5,r\n')
    Path('reviewed.csv').write_text('video,start,end\na,0,10\n')
    merged = merge('results.json', 'points.csv', **options)
    assert ''.join(get_video_names(merged)) == expected_videos
    with raises_input_error('unlisted_video', option='unlisted_videos'):
        merge('results.json', 'points.csv', reviewed='reviewed.csv')


def test_segment_does_not_trim_class_that_overlaps_it_elsewhere():
    detections = [(0, 30, 'walk'), (5, 6, 'call')]
    rows = list_rows(merge_rows([(20, 21, 'call')], detections=detections))
    assert rows[0] == (0, 30, 'walk', 'model')


def test_merged_results_cannot_be_merged_again():
    with raises_input_error('already_merged'):
        merge_annotations(merge_rows([]), None)


@given(
    points=st.sets(st.tuples(st.integers(0, 199), st.sampled_from('ab')), min_size=1, max_size=40),
    detections=st.lists(st.tuples(st.integers(0, 90), st.integers(1, 10), st.sampled_from('ab'))),
)
def test_counts_of_reviewed_recording_equal_its_points(points, detections):
    merged = merge_rows(
        [(time / 2, None, label) for time, label in points],
        [(0, 100)],
        [(start, start + length, label) for start, length, label in detections],
    )
    columns = time_budget(merged).columns
    for label, count in zip(columns['label'], columns['count'], strict=True):
        assert count == sum(point[1] == label for point in points)

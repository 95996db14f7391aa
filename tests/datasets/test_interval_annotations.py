"""Annotated segments and negative intervals among the points."""

import numpy as np
import pytest

from tests.assertions import raises_input_error
from tests.datasets.custom_data import build_training_dataset, write_custom_data


@pytest.fixture
def build_dataset(tmp_path):
    """A function from rows of video,start,end,label to a dataset with a stride of 0.5 s."""
    write_custom_data(tmp_path)

    def build_dataset(*rows, **settings):
        (tmp_path / 'mixed.csv').write_text('\n'.join(['video,start,end,label', *rows]))
        settings = {'point_options': {'intervals': 'keep'}, 'layout': 'TD', **settings}
        return build_training_dataset(
            tmp_path, points='mixed.csv', accept=['early_events'], **settings
        )

    return build_dataset


def get_annotations(dataset):
    return [dataset[index]['data_samples'].point_annotations for index in range(len(dataset))]


def test_samples_have_points_segments_and_negatives(build_dataset):
    dataset = build_dataset(
        'anna,50,,wave',
        'anna,10.25,20,jump',
        'anna,30,40.1,not:*',
        'anna,12.2,,not:wave',
        'chen,0,999,not:jump',
    )
    assert dataset.classes == ['jump', 'wave']
    anna, chen = get_annotations(dataset)
    assert (anna.snippets.tolist(), anna.labels.tolist()) == ([30, 100], [0, 1])
    np.testing.assert_equal(anna.segments, [[20.5, 40], [np.nan, np.nan]])
    assert anna.negative_spans.tolist() == [[60, 80], [24, 25]]
    assert anna.negative_labels.tolist() == [-1, 1]
    assert chen.point_count == 0
    assert (chen.negative_spans.tolist(), chen.negative_labels.tolist()) == ([[0, 160]], [0])
    assert [dataset[index]['data_samples'].sample_index for index in (0, 1)] == [0, 1]


def test_segment_longer_than_window_gives_each_window_a_point(build_dataset):
    first, second = get_annotations(build_dataset('anna,5,95,jump', max_snippets=100))
    assert (first.snippets.tolist(), first.segments.tolist()) == ([55], [[10, 100]])
    assert (second.snippets.tolist(), second.segments.tolist()) == ([45], [[0, 90]])


@pytest.mark.parametrize(
    ('row', 'code', 'values'),
    [
        ('anna,49,51,not:wave', 'conflicting_annotations', ['49 to 51 s', 'mixed.csv:2']),
        ('anna,50,,not:*', 'conflicting_annotations', ['50 s', 'wave', 'mixed.csv:2']),
        ('anna,19,25,not:jump', 'conflicting_annotations', ['10 to 20 s', 'mixed.csv:3']),
        ('anna,15,,not:*', 'conflicting_annotations', ['mixed.csv:3']),
        ('anna,5,,not:jmup', 'unknown_label', ["'jmup'", "'jump'"]),
        ('anna,500,,not:*', 'event_outside_video', ['500 s', 'anna']),
        ('ana,5,,not:*', 'unknown_video', ["'ana'", '1 event']),
    ],
)
def test_invalid_negative_gives_one_error(build_dataset, row, code, values):
    with raises_input_error(code, *values, location='mixed.csv:4') as caught:
        build_dataset('anna,50,,wave', 'anna,10,20,jump', row)
    assert len(caught.value.diagnostics) == 1


def test_point_takes_precedence_over_negative_in_same_snippet(build_dataset):
    dataset = build_dataset(
        'anna,50.1,,wave',
        'anna,10,20,jump',
        'anna,20,30,not:*',
        'anna,50.2,52,not:wave',
        'anna,50.4,,not:*',
    )
    assert get_annotations(dataset)[0].negative_spans.tolist() == [[40, 60], [101, 104]]
    assert any('1 negative' in note for note in dataset.validation_report.notes)


def test_negatives_do_not_count_as_points(build_dataset):
    dataset = build_dataset('anna,50,,wave', 'anna,9,,not:*', 'chen,5,,not:wave', test_mode=True)
    assert len(dataset) == 1 and dataset[0]['data_samples'].gt_point_times.tolist() == [50]
    with raises_input_error('empty_dataset'):
        build_dataset('anna,9,,not:*')


def test_segments_and_negatives_are_cropped_to_reviewed_intervals(build_dataset, tmp_path):
    (tmp_path / 'reviewed.csv').write_text('video,start,end\nanna,0,10\nanna,40,60')
    dataset = build_dataset('anna,8,42,jump', 'anna,55,70,not:*', reviewed='reviewed.csv')
    first, second = get_annotations(dataset)
    assert (first.segments.tolist(), first.negative_spans.tolist()) == ([[16, 20]], [])
    assert (second.segments.tolist(), second.negative_spans.tolist()) == ([[0, 4]], [[30, 40]])
    with raises_input_error('unreviewed_event', '20 s', location='mixed.csv:3'):
        build_dataset('anna,8,,jump', 'anna,20,,not:*', reviewed='reviewed.csv')


def test_partial_annotation_gives_background_video_a_negative(build_dataset):
    dataset = build_dataset('anna,8,,jump', background_videos=['chen'], some_clicks=True)
    _, chen = get_annotations(dataset)
    assert (chen.negative_spans.tolist(), chen.negative_labels.tolist()) == ([[0, 160]], [-1])


def test_points_digest_covers_all_supervision(build_dataset):
    point = 'anna,15,,jump'
    datasets = [
        build_dataset(point),
        build_dataset('anna,10,20,jump'),
        build_dataset('anna,11,19,jump'),
        build_dataset(point, 'anna,30,,not:*'),
        build_dataset(point, 'anna,30,,not:jump'),
        build_dataset(point, some_clicks=True),
        build_dataset(point, together=[]),
    ]
    assert len({dataset.describe_data()['points_digest'] for dataset in datasets}) == len(datasets)

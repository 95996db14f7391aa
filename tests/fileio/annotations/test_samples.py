"""Published exports of annotation tools, and the annotation files of public benchmarks."""

import csv
import json
from collections import Counter

import numpy as np
import pytest

from mmspl.fileio.annotations import read_events, read_points, read_ranges, read_segments
from mmspl.fileio.names import NameIndex
from tests.assertions import raises_input_error
from tests.fileio.annotations.helpers import read_rows

V180, V360 = 'video_test_25fps_180s.mp4', 'video_test_25fps_360s.mp4'
AGGREGATED = 'boris/test_export_aggregated_events_test_full_1.tsv'
CVAT_VIDEO_EXPORT = 'cvat/for_video_step3_no_tags.xml'
# The numbers of points, intervals and videos, and the first event's video, time and label.
EXPECTED_SUMMARIES = {
    'boris/test_export_events_tabular.csv': (0, 4, 1, V360, 3.3, 's'),
    'boris/test_export_events_tabular.tsv': (0, 4, 1, V360, 3.3, 's'),
    AGGREGATED: (8, 10, 2, V180, 1.8, 's'),
    'boris/test.boris': (17, 17, 3, V360, 22.425, 'p'),
    'boris/test_with_leading_trailing_spaces_in_modifiers.boris': (4, 0, 1, 'none', 4.151, 'p'),
    'boris/boris9_tabular_observation1.csv': (0, 4, 1, V360, 3.3, 's'),
    'boris/boris9_tabular_modifiers.tsv': (3, 2, 1, V180, 8.475, 'q'),
    'boris/boris9_aggregated_modifiers.tsv': (3, 2, 1, V180, 8.475, 'q'),
    'label_studio/test_timeline_labels_1.json': (0, 2, 1, 'opossum_snow_short.mp4', 0, 'Car'),
    'label_studio/audio_regions_1.json': (0, 2, 1, 'barradeen-emotional.mp3', 12.778, 'Beat'),
    'label_studio/audio_video_paragraphs_1.json': (0, 1, 1, 'none', 2, 'Neutral'),
    'elan/exploface_video.eaf': (0, 105, 1, 'video.mp4', 0, 'AU10'),
}
PERMISSIVE_OPTIONS = dict(
    annotator='all',
    subject='all',
    single_video='none',
    ignore_folders=True,
    durations={V180: 179.96},
)


@pytest.fixture
def published(shared):
    return shared / 'data/published'


def test_every_sample_has_expected_summary(shared):
    names = {f'{path.parent.name}/{path.name}' for path in shared.glob('formats/*/*')}
    assert names == {*EXPECTED_SUMMARIES, CVAT_VIDEO_EXPORT}


@pytest.mark.parametrize('name', EXPECTED_SUMMARIES)
def test_sample_matches_expected_summary(shared, name):
    point_count, interval_count, video_count, video, time, label = EXPECTED_SUMMARIES[name]
    path = shared / 'formats' / name
    starts = read_rows(path, intervals='start', **PERMISSIVE_OPTIONS)
    ends = read_rows(path, intervals='end', **PERMISSIVE_OPTIONS)
    assert len(starts) == point_count + interval_count
    assert sum(start != end for start, end in zip(starts, ends, strict=True)) == interval_count
    assert len({row[0] for row in starts}) == video_count
    assert starts[0] == (video, pytest.approx(time, abs=5e-4), label)


def test_boris_export_with_queued_videos_matches_project(shared):
    export_rows = read_rows(
        shared / 'formats' / AGGREGATED, intervals='start', **PERMISSIVE_OPTIONS
    )
    assert Counter(row[0] for row in export_rows) == {V180: 6, V360: 12}
    assert (V360, 47.805, 's') in export_rows
    options = dict(annotator='observation #2', subject='all', intervals='start')
    assert sorted(export_rows) == sorted(read_rows(shared / 'formats/boris/test.boris', **options))


def test_boris_export_with_queued_videos_requires_correct_durations(shared):
    path = shared / 'formats' / AGGREGATED
    with raises_input_error('missing_duration', V180, option='durations'):
        read_events(path, dict(subject='all', intervals='start'))
    with raises_input_error('inconsistent_durations', V360):
        read_events(path, dict(PERMISSIVE_OPTIONS, intervals='start', durations={V180: 250}))


def test_label_studio_project_frame_rate_overrides_option(shared):
    path = shared / 'formats/label_studio/test_timeline_labels_1.json'
    assert [row[1:3] for row in read_rows(path, fps=30)] == [(0, 0.4), (0.16, 0.6)]


def test_cvat_video_export_is_rejected(shared):
    with raises_input_error('no_frame_tags', '3 object tracks', location=CVAT_VIDEO_EXPORT):
        read_events(shared / 'formats' / CVAT_VIDEO_EXPORT)


@pytest.mark.parametrize('benchmark', ['THUMOS', 'GTEA', 'BEOID'])
@pytest.mark.parametrize('annotator', [1, 2, 3, 4])
def test_sf_net_points_are_read_unchanged(published, benchmark, annotator):
    path = published / f'sf_net/{benchmark}{annotator}.txt'
    rows = [line.split(',') for line in path.read_text().splitlines() if line.strip()]
    assert read_rows(path) == [(video, float(time), label.strip()) for video, time, label in rows]


def test_merging_four_annotators_leaves_one_point_per_instance(published):
    points = read_rows(sorted(published.glob('sf_net/GTEA?.txt')), annotator='merge')
    gt_segments = read_rows(published / 'hr_pro/GTEA/gt_full.json', subset='training')
    point_counts = [
        sum(
            (video, label) == (gt_video, gt_label) and start <= time <= end
            for video, time, label in points
        )
        for gt_video, start, end, gt_label in gt_segments
    ]
    assert point_counts.count(1) > 0.97 * len(point_counts)


def test_sf_net_video_name_typo_is_located_and_renamed(published):
    path = published / 'sf_net/THUMOS2.txt'
    video_index = NameIndex((published / 'lacp/THUMOS14/split_train.txt').read_text().split())
    points = read_points(path, video_index=video_index)
    unknown_videos = {
        video: rows for video, rows in points.iter_video_rows() if not video_index.find_name(video)
    }
    ((video, rows),) = unknown_videos.items()
    (row,) = rows
    assert points.locations[row].endswith('THUMOS2.txt:5485')
    with raises_input_error('unknown_video', "'video_validation_0000945'"):
        video_index.resolve_name(video)
    renamed_points = read_points(path, {'rename_videos': {video: f'v{video}'}})
    assert all(map(video_index.find_name, renamed_points.videos))


@pytest.mark.parametrize(
    ('table_name', 'fps_name', 'point_count'),
    [
        ('lacp/THUMOS14/point_gaussian/point_labels.csv', 'lacp/THUMOS14/fps_dict.json', 3003),
        ('hr_pro/THUMOS14/point_labels/point_gaussian.csv', 'hr_pro/THUMOS14/gt_full.json', 3003),
        ('hr_pro/GTEA/point_labels/point_gaussian.csv', 'hr_pro/GTEA/gt_full.json', 367),
        ('hr_pro/BEOID/point_labels/point_gaussian.csv', 'hr_pro/BEOID/gt_full.json', 594),
    ],
)
def test_frame_points_use_video_frame_rates(published, table_name, fps_name, point_count):
    table_path, fps_path = published / table_name, published / fps_name
    fps = json.loads(fps_path.read_text())
    if 'database' in fps:
        fps = {video: record['fps'] for video, record in fps['database'].items()}
    rows = csv.DictReader(table_path.read_text().splitlines())
    points = read_points(table_path, {'fps': str(fps_path)})
    assert len(points) == point_count
    assert points.times.tolist() == [int(row['point']) / fps[row['video_id']] for row in rows]
    starts, ends = read_segments(table_path, {'fps': str(fps_path)}).spans.T
    assert ((starts <= points.times) & (points.times <= ends)).all()


@pytest.mark.parametrize(
    ('name', 'subset', 'video_count', 'label_count'),
    [
        ('lacp/THUMOS14/gt.json', 'test', 210, 20),
        ('hr_pro/THUMOS14/gt_full.json', 'validation', 200, 20),
        ('hr_pro/GTEA/gt_full.json', 'validation', 7, 7),
        ('hr_pro/BEOID/gt_full.json', 'all', 58, 34),
    ],
)
def test_ground_truth_subset_is_read_unchanged(published, name, subset, video_count, label_count):
    path = published / name
    expected_spans = [
        annotation['segment']
        for record in json.loads(path.read_text())['database'].values()
        for annotation in record['annotations']
        if subset in ('all', record['subset'].lower())
    ]
    segments = read_events(path, {'subset': subset})
    assert (len(segments.videos), len(segments.labels)) == (video_count, label_count)
    np.testing.assert_array_equal(segments.spans, np.array(expected_spans, dtype=float))


def test_thumos_ambiguous_intervals_are_read_as_ranges(published):
    ranges = read_ranges(published / 'hr_pro/THUMOS14/Ambiguous_test.txt')
    assert (len(ranges), ranges.videos[0]) == (99, 'video_test_0000278')
    assert ranges.spans[:2].tolist() == [[0, 1.4], [95.7, 97.2]]

"""Loading features and points into samples."""

import json
import pickle
import shutil

import numpy as np
import pytest

from mmspl.fileio.features import write_features
from mmspl.structures import TimeBase
from tests.assertions import raises_input_error
from tests.datasets.custom_data import (
    LENGTHS,
    build_training_dataset,
    write_custom_data,
    write_point_rows,
    write_points,
)


@pytest.fixture
def data_root(tmp_path):
    return write_custom_data(tmp_path / 'data')


def get_samples(dataset):
    return [dataset[index]['data_samples'] for index in range(len(dataset))]


def write_timestamp_features(path, fps, stride, window, offset):
    """Write 11 s of features whose two columns are the time of each window's center."""
    starts = np.arange(offset, 11 * fps - window, stride)
    path.parent.mkdir(exist_ok=True)
    np.save(path, np.tile((starts[:, None] + window / 2) / fps, 2))


@pytest.mark.parametrize(
    ('fps', 'stride', 'window', 'offset', 'pool', 'expected_snippet'),
    [
        (25, 16, 16, 0, 1, 15),
        (30, 16, 16, 0, 1, 18),
        (30000 / 1001, 4, 16, 0, 1, 73),
        (15, 1, 1, 0, 1, 150),
        (15, 1, 1, 0, 4, 37),
        (30, 8, 32, -12, 1, 37),
        (24, 12, 4, 48, 2, 8),
    ],
)
def test_point_maps_to_nearest_snippet(
    tmp_path, fps, stride, window, offset, pool, expected_snippet
):
    write_timestamp_features(tmp_path / 'train/v.npy', fps, stride, window, offset)
    write_point_rows(tmp_path, ['v,10,jump'])
    time_base = {'fps': fps, 'stride': stride, 'window': window, 'offset': offset}
    data = build_training_dataset(tmp_path, time_base=time_base, pool=pool, layout='TD')[0]
    sample = data['data_samples']
    assert sample.point_annotations.snippets.tolist() == [expected_snippet]
    center_time = data['inputs'][expected_snippet, 0].item()
    assert abs(center_time - 10) <= stride * pool / fps / 2 + 1e-5
    assert sample.time_base.to_seconds(expected_snippet + 0.5) == pytest.approx(center_time)
    assert sample.time_base.to_seconds(sample.time_base.to_positions(10)) == pytest.approx(10)


def test_frame_rate_can_differ_per_video(tmp_path):
    for name, fps in (('pal', 25), ('ntsc', 30)):
        write_timestamp_features(tmp_path / f'train/{name}.npy', fps, 8, 8, 0)
    (tmp_path / 'fps.json').write_text(json.dumps({'pal.mp4': 25, 'ntsc.mp4': 30}))
    (tmp_path / 'clicks.csv').write_text('video,frame,label\npal,250,jump\nntsc,300,jump')
    dataset = build_training_dataset(
        tmp_path, time_base={'stride': 8, 'fps': 'fps.json'}, point_options={'fps': 'fps.json'}
    )
    snippets = {
        sample.video_name: sample.point_annotations.snippets[0] for sample in get_samples(dataset)
    }
    assert snippets == {'pal': 31, 'ntsc': 37}


def test_sidecars_provide_time_base_and_reject_contradictions(data_root):
    time_base = TimeBase(0.5, 2, -0.75)
    paths = list((data_root / 'train').iterdir())
    for path in paths:
        write_features(path, np.load(path), time_base, {'extractor': {'size': 1}})
    description = build_training_dataset(data_root, time_base=None).describe_data()
    assert description['time_base'] == {'stride': 0.5, 'window': 2, 'offset': -0.75}
    assert build_training_dataset(data_root).describe_data() == description
    with raises_input_error('time_base_mismatch', '0.5 s', '0.6', option='time_base'):
        build_training_dataset(data_root, time_base={'stride': 0.6})

    write_features(paths[0], np.load(paths[0]), time_base, {'extractor': {'size': 2}})
    with raises_input_error('incompatible_input', 'size'):
        build_training_dataset(data_root)


def test_omitted_offset_is_compared_as_zero(data_root):
    shifted = build_training_dataset(data_root, time_base={'stride': 0.5, 'offset': 0.25})
    (difference,) = shifted.spec.find_differences(build_training_dataset(data_root).spec)
    assert 'offset' in difference and '0.25 s' in difference


def test_transposed_features_give_same_inputs(data_root):
    expected = build_training_dataset(data_root)[1]['inputs']
    for path in (data_root / 'train').iterdir():
        np.save(path, np.load(path).T)
    assert build_training_dataset(data_root)[1]['inputs'].equal(expected)


def test_ambiguous_layout_must_be_configured(data_root):
    for name in LENGTHS:
        np.save(data_root / f'train/{name}.npy', np.ones((240, 256)))
    with raises_input_error('ambiguous_layout', 240, 256, option='layout'):
        build_training_dataset(data_root)
    assert set(build_training_dataset(data_root, layout='DT').lengths) == {256}


@pytest.mark.parametrize('pool', [1, 3])
def test_uncached_reads_equal_cached_reads(data_root, pool):
    cached = build_training_dataset(data_root, pool=pool, max_snippets=30, cache_gb=1)
    uncached = build_training_dataset(data_root, pool=pool, max_snippets=30, cache_gb=0)
    assert len(cached) > 2 * len(LENGTHS)
    for index, length in enumerate(cached.lengths):
        assert len(cached[index]['inputs']) == length <= 30
        assert cached[index]['inputs'].equal(uncached[index]['inputs'])
    assert sum(sample.point_annotations.point_count for sample in get_samples(uncached)) == 80

    shutil.rmtree(data_root / 'train')
    assert len(cached[0]['inputs']) == cached.lengths[0]
    with raises_input_error('missing_file', location='anna.npy'):
        uncached[0]


def test_unannotated_videos_train_only_as_declared_background(data_root):
    for name in ('idle', 'unreviewed'):
        np.save(data_root / f'train/{name}.npy', np.ones((50, 6)))
    dataset = build_training_dataset(data_root)
    assert len(dataset) == 4
    assert "'idle', 'unreviewed'" in dataset.validation_report.notes[0]

    samples = get_samples(build_training_dataset(data_root, background_videos=['IDLE.mp4']))
    point_counts = {sample.video_name: sample.point_annotations.point_count for sample in samples}
    assert point_counts == {**dict.fromkeys(LENGTHS, 20), 'idle': 0}
    assert len(build_training_dataset(data_root, background_videos='unclicked')) == 6
    with raises_input_error('conflicting_annotations', "'anna'", option='background_videos'):
        build_training_dataset(data_root, background_videos=['anna'])


def test_only_reviewed_intervals_are_trained_on_and_scored(data_root):
    write_point_rows(data_root, ['anna,12,jump', 'anna,95,wave'])
    (data_root / 'reviewed.csv').write_text('video,start,end\nanna,10,20\nanna,90,100\nchen,0,30')
    dataset = build_training_dataset(data_root, reviewed='reviewed.csv')
    samples = get_samples(dataset)
    assert [sample.video_name for sample in samples] == ['anna', 'anna', 'chen']
    assert [sample.first_snippet for sample in samples] == [20, 180, 0]
    assert dataset.lengths.tolist() == [20, 20, 60]
    assert [sample.split_start for sample in samples] == [True, True, False]
    assert [sample.split_end for sample in samples] == [True, False, True]
    assert [sample.point_annotations.snippets.tolist() for sample in samples] == [[4], [10], []]

    anna, _ = get_samples(
        build_training_dataset(data_root, reviewed='reviewed.csv', test_mode=True)
    )
    assert anna.reviewed.tolist() == [[10, 20], [90, 100]]
    assert anna.gt_point_times.tolist() == [12, 95]


def test_training_samples_have_no_ground_truth(data_root):
    sample = get_samples(build_training_dataset(data_root))[0]
    assert not [key for key in sample.all_keys() if key.startswith('gt_')]
    with raises_input_error('conflicting_options', option='test_mode'):
        build_training_dataset(data_root, segments='truth.json')


def test_transform_cannot_modify_stored_annotations(data_root):
    def shift_points(results):
        results['point_annotations'].snippets[:] += 1
        return results

    pipeline = [{'type': 'LoadSnippetFeatures'}, shift_points, {'type': 'PackPointInputs'}]
    dataset = build_training_dataset(data_root, pipeline=pipeline)
    assert dataset[0]['data_samples'].point_annotations.snippets[0] == 5
    assert dataset.get_data_info(0)['point_annotations'].snippets[0] == 4


def test_digests_depend_on_content_and_not_on_path(data_root, tmp_path):
    expected = build_training_dataset(data_root).describe_data()
    assert json.loads(json.dumps(expected)) == expected
    moved_root = data_root.rename(tmp_path / 'moved')

    def find_changed_keys():
        description = build_training_dataset(moved_root).describe_data()
        return {key for key, value in description.items() if value != expected[key]}

    assert find_changed_keys() == set()
    np.save(moved_root / 'train/chen.npy', np.load(moved_root / 'train/chen.npy') + 1)
    assert find_changed_keys() == {'features_digest'}
    write_points(moved_root, extra_rows=['anna,50,jump'])
    assert find_changed_keys() == {'features_digest', 'points_digest'}


def test_dataset_can_be_pickled_for_workers(data_root):
    dataset = build_training_dataset(data_root, time_base={'stride': 15, 'fps': 30})
    assert pickle.loads(pickle.dumps(dataset))[2]['inputs'].equal(dataset[2]['inputs'])

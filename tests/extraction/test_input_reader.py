import json

import numpy as np
import pytest

from mmspl.apis.inference import _update_frame_rates
from mmspl.extraction.input_reader import InputReader
from mmspl.fileio.features import write_features
from mmspl.structures import TimeBase
from tests.assertions import raises_input_error
from tests.datasets.custom_data import LENGTHS, build_training_dataset, write_custom_data


@pytest.fixture
def dataset(tmp_path):
    return build_training_dataset(write_custom_data(tmp_path), pool=3)


def test_reader_matches_training_dataset_for_each_source_type(dataset, tmp_path):
    reader = InputReader(dataset.describe_data(), 'cpu')
    sample = dataset[0]
    array = np.load(tmp_path / 'train/anna.npy')
    np.savez(tmp_path / 'transposed.npz', array.T)
    feature_source = reader.find_features(tmp_path / 'train')['anna']
    for source in (feature_source, tmp_path / 'transposed.npz', array):
        features, time_base, duration, *_ = reader(source)
        np.testing.assert_array_equal(features, sample['inputs'])
        assert (time_base, duration) == (sample['data_samples'].time_base, 100)
    np.testing.assert_allclose(features[[0, -1]], [array[:3].mean(0), array[198:].mean(0)], 1e-5)


def test_sidecar_overrides_training_time_base(dataset, tmp_path):
    write_features(tmp_path / 'new.npy', np.ones((30, 6)), TimeBase(0.5, 2), {'duration': 16.1})
    reader = InputReader(dataset.describe_data(), 'cpu')
    _, time_base, duration, *_ = reader(tmp_path / 'new.npy')
    assert (time_base, duration) == (TimeBase(1.5, 3), 16.1)


def test_reader_rejects_incompatible_features(tmp_path):
    time_base = {'stride': 8, 'fps': {'a': 25}}
    reader = InputReader({'time_base': time_base, 'width': 6, 'extractor': {'size': 11}}, 'cpu')
    with raises_input_error('incompatible_input', 6, 7, location='<array>'):
        reader(np.ones((30, 7)), name='a')

    path = tmp_path / 'unlisted.npy'
    np.save(path, np.ones((30, 6)))
    with raises_input_error('missing_frame_rate', 'unlisted'):
        reader(path)

    write_features(path, np.ones((30, 6)), TimeBase(1), {'extractor': {'size': 22}})
    with raises_input_error('incompatible_input', 'size', 11, 22, location='unlisted.npy'):
        reader(path)


def test_config_frame_rates_override_checkpoint_frame_rates(tmp_path):
    rates_path = tmp_path / 'rates.json'
    rates_path.write_text(json.dumps(dict.fromkeys(LENGTHS, 30)))
    time_base = {'stride': 15, 'fps': 'rates.json'}
    dataset = build_training_dataset(write_custom_data(tmp_path), time_base=time_base)
    data_info = dataset.describe_data()
    cfg = {'data_root': tmp_path, 'train_dataloader': {'dataset': {'time_base': time_base}}}

    def read_stride(filename):
        reader = InputReader(_update_frame_rates(data_info, cfg), 'cpu')
        return reader(tmp_path / filename).time_base.stride

    rates_path.write_text(json.dumps({'emil': 25}))
    assert read_stride('test/emil.npy') == 0.6
    rates_path.unlink()
    assert read_stride('train/anna.npy') == 0.5

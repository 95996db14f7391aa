"""Recordings and intervals that are unlike the training data."""

import shutil

import numpy as np
import pytest
import torch

from mmspl.apis import inference_localizer, init_localizer, load_config
from mmspl.apis.inference import localize_batch
from mmspl.apis.predict import predict
from mmspl.apis.test import test
from mmspl.fileio.features import write_features
from mmspl.scoring.files import score_files
from mmspl.structures.recording_quality import RecordingQuality


@pytest.fixture
def model(toy_run):
    return init_localizer(*toy_run, device='cpu')


@pytest.fixture
def features(toy_run):
    config, _ = toy_run
    return np.load(min((config.parent / 'test').glob('*.npy')))


def make_noise(shape):
    return np.random.default_rng(0).normal(0, 10, shape).astype(np.float32)


def test_noise_is_out_of_distribution_and_has_no_default_detection(model, features, tmp_path):
    time_base = model.reader(features).time_base
    write_features(tmp_path / 'ordinary.npy', features, time_base)
    write_features(tmp_path / 'noise.npy', make_noise(features.shape), time_base)
    results, _ = predict(model, [tmp_path], min_score=0)
    ordinary, noise = map(results.get_recording, ('ordinary', 'noise'))
    assert (ordinary.is_out_of_distribution, noise.is_out_of_distribution) == (False, True)
    assert ordinary.distribution_distance < 1 < noise.distribution_distance
    assert not len(inference_localizer(model, tmp_path / 'noise.npy').pred_instances)

    model.input_distribution.is_enabled = False
    assert not inference_localizer(model, tmp_path / 'noise.npy').is_out_of_distribution


def test_interval_of_noise_is_invalid(model, features):
    features[20:40] = make_noise(features[20:40].shape)
    sample = inference_localizer(model, features)
    assert not sample.is_out_of_distribution
    np.testing.assert_allclose(sample.invalid_intervals, sample.time_base.to_seconds([[20, 40]]))


@pytest.mark.parametrize(('actor_size', 'expected'), [(0.09, True), (0.11, False), (None, False)])
def test_much_smaller_actor_is_out_of_distribution(model, features, actor_size, expected):
    model.input_distribution.min_actor_size.fill_(0.2)
    model_input = model.reader(features)._replace(quality=RecordingQuality(actor_size=actor_size))
    assert localize_batch(model, [model_input], ['a'])[0].is_out_of_distribution == expected


@pytest.mark.parametrize(('training_fraction', 'expected'), [(0, [[3, 9]]), (0.6, [])])
def test_anomaly_is_invalid_unless_normal_in_training(model, features, training_fraction, expected):
    model.input_distribution.frozen_fraction.fill_(training_fraction)
    quality = RecordingQuality(anomalies={'frozen': np.array([[3.0, 9.0]])})
    model_input = model.reader(features)._replace(quality=quality)
    assert localize_batch(model, [model_input], ['a'])[0].invalid_intervals.tolist() == expected


def test_model_without_statistics_rejects_only_wholly_blank_recording(model, features):
    model.input_distribution.load_state_dict({})
    model_input = model.reader(features)
    for end_time, expected_count in ((9, 0), (model_input.duration, 1)):
        quality = RecordingQuality(anomalies={'blank': np.array([[0.0, end_time]])})
        (sample,) = localize_batch(model, [model_input._replace(quality=quality)], ['a'])
        assert len(sample.invalid_intervals) == expected_count


def test_test_equals_evaluate_on_predictions(toy_run, model, tmp_path):
    config_path, checkpoint = toy_run
    directory = shutil.copytree(config_path.parent / 'test', tmp_path / 'test')
    for path, rows in zip(sorted(directory.iterdir()), (slice(None), slice(20, 40)), strict=False):
        features = np.load(path)
        features[rows] = make_noise(features[rows].shape)
        np.save(path, features)
    results, _ = predict(model, [directory], min_score=0)
    expected = score_files(results, config_path.parent / 'test_segments.csv').summary()

    cfg = load_config(config_path, {'test_dataloader.dataset.features': str(directory)})
    assert test(cfg, checkpoint, tmp_path) == pytest.approx(expected)
    cfg.test_dataloader.dataset.protocol = 'all time'
    assert test(cfg, checkpoint, tmp_path) != pytest.approx(expected)


def test_model_moves_to_device_without_float64(model, features):
    def move_tensor(tensor):
        if tensor.dtype == torch.float64:
            raise TypeError('Cannot convert a MPS Tensor to float64 dtype')
        return tensor

    expected = inference_localizer(model, features).pred_instances.segments
    model._apply(move_tensor)
    assert torch.float64 not in {buffer.dtype for buffer in model.buffers()}
    actual = inference_localizer(model, features).pred_instances.segments
    np.testing.assert_array_equal(actual, expected)

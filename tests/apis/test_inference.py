import csv
import json
import shutil

import numpy as np
import pytest
import torch

from mmspl.apis import inference_localizer, init_localizer
from mmspl.apis.inference import localize_batch
from mmspl.apis.test import test as evaluate_checkpoint
from mmspl.apis.train import train
from mmspl.cli import main
from mmspl.errors import InputError
from mmspl.fileio.features import FeatureVideo, reader, write_features
from mmspl.structures import TimeBase
from tests.assertions import raises_input_error
from tests.toy import make_config

# isort: split
from mmaction.apis import inference_recognizer, init_recognizer


def run_command(command, *arguments):
    return main([command, *map(str, arguments)])


def read_detections(path):
    return json.loads(path.read_text())['results']


@pytest.fixture(scope='module')
def model(toy_run):
    return init_localizer(*toy_run)


@pytest.fixture
def features_path(toy_run):
    return toy_run[0].parent / 'test/test_00.npy'


def test_inference_accepts_file_array_and_tensor(model, features_path):
    expected = inference_localizer(model, features_path, min_score=0).pred_instances
    assert len(expected) > 0
    assert expected.names == [model.classes[index] for index in expected.labels]
    array = np.load(features_path)
    sources = (str(features_path), array, array.T, array.astype(float), torch.from_numpy(array))
    for source in sources:
        instances = inference_localizer(model, source, min_score=0).pred_instances
        np.testing.assert_array_equal(instances.segments, expected.segments)


def test_inference_uses_model_threshold_by_default(model, features_path):
    all_scores = inference_localizer(model, features_path, min_score=0).pred_instances.scores
    scores = inference_localizer(model, features_path).pred_instances.scores
    assert scores.tolist() == all_scores[all_scores >= model.default_min_score].tolist()
    assert inference_localizer(model, features_path, min_score=99).pred_instances.names == []


def test_localize_batch_matches_single_video_inference(toy_run, features_path):
    model = init_localizer(*toy_run, options={'model.precision': 'fp32'})
    paths = sorted(features_path.parent.iterdir())
    model_inputs = [model.reader(path) for path in paths]
    samples = localize_batch(model, model_inputs, [path.stem for path in paths], 0.1)
    for sample, path in zip(samples, paths, strict=True):
        expected = inference_localizer(model, path, 0.1).pred_instances
        assert (sample.video_name, sample.pred_instances.names) == (path.stem, expected.names)
        np.testing.assert_allclose(sample.pred_instances.segments, expected.segments)


def test_inference_recognizer_refers_to_inference_localizer(toy_run, model, features_path):
    for localizer in (model, init_recognizer(*map(str, toy_run), 'cpu')):
        with pytest.raises(InputError, match='inference_localizer'):
            inference_recognizer(localizer, str(features_path))


def test_inference_rejects_input_unlike_training_features(model, features_path, tmp_path):
    with raises_input_error('incompatible_input', 8, 5):
        inference_localizer(model, np.zeros((20, 5)))
    write_features(tmp_path / 'coarse.npy', np.load(features_path), TimeBase(1.0))
    with raises_input_error('incompatible_input', '0.5 s', '1 s', location='coarse.npy'):
        inference_localizer(model, tmp_path / 'coarse.npy')
    with raises_input_error('unsupported_input', location='clip.mp4'):
        inference_localizer(model, 'clip.mp4')


def test_predict_matches_test_without_training_files(tmp_path):
    config, checkpoint = make_config(tmp_path), tmp_path / 'final.pth'
    with config.open('a') as file:
        file.write("model.update(precision='fp32')\ntest_dataloader.update(batch_size=1)\n")
    train(config, tmp_path)
    for name in ('train', 'clicks.csv'):
        (tmp_path / name).rename(tmp_path / f'moved_{name}')
    evaluate_checkpoint(config, checkpoint, tmp_path, out=tmp_path / 'expected.json')
    flags = ['--out', tmp_path / 'results.json', '--min-score', 0]
    assert run_command('predict', config, checkpoint, tmp_path / 'test', *flags) == 0
    assert read_detections(tmp_path / 'results.json') == read_detections(tmp_path / 'expected.json')


def test_predict_accepts_checkpoint_without_config(toy_run, features_path, tmp_path, capsys):
    config, checkpoint = toy_run
    flags = [features_path, '--min-score', 0, '--cfg-options', 'model.decoder.sigma=0.5']
    expected_path, results_path = tmp_path / 'expected.json', tmp_path / 'results.json'
    assert run_command('predict', config, checkpoint, *flags, '--out', expected_path) == 0
    assert run_command('predict', checkpoint, *flags, '--out', results_path) == 0
    assert read_detections(results_path) == read_detections(expected_path)
    assert capsys.readouterr().err == ''


def test_predict_requires_checkpoint_and_inputs(toy_run, tmp_path):
    assert run_command('predict', *toy_run, '--out', tmp_path / 'results.json') == 1
    with raises_input_error('missing_checkpoint'):
        init_localizer(toy_run[0])


def test_predict_continues_after_invalid_inputs(toy_run, features_path, tmp_path, capsys):
    invalid_inputs = [tmp_path / name for name in ('truncated.npy', 'absent.npy', 'empty')]
    (tmp_path / 'truncated.npy').write_bytes(features_path.read_bytes()[:200])
    (tmp_path / 'empty').mkdir()
    results_path = tmp_path / 'results.json'
    flags = ['--out', results_path, '--min-score', 99]
    assert run_command('predict', *toy_run, *invalid_inputs, features_path, *flags) == 1
    assert read_detections(results_path) == {'test_00': []}
    stderr = capsys.readouterr().err
    assert all(str(path) in stderr for path in invalid_inputs)

    # If no input is readable, the previous results remain.
    assert run_command('predict', *toy_run, *invalid_inputs, '--out', results_path) == 1
    assert read_detections(results_path) == {'test_00': []}


def test_predict_requires_force_to_overwrite_annotations(toy_run, features_path, tmp_path):
    csv_path = shutil.copy(toy_run[0].with_name('clicks.csv'), tmp_path)
    arguments = [*toy_run, features_path, '--out', csv_path]
    assert run_command('predict', *arguments) == 1
    assert run_command('predict', *arguments, '--force', '--min-score', 0) == 0
    with open(csv_path) as file:
        assert {row['video'] for row in csv.DictReader(file)} == {'test_00'}


def test_predict_rescales_frame_time_base_to_other_fps(toy_run, features_path, tmp_path):
    config = tmp_path / 'frames.py'
    override = "['dataset']['time_base'] = dict(stride=15, fps=30)\n"
    config.write_text(
        f'{toy_run[0].read_text()}train_dataloader{override}test_dataloader{override}'
    )
    shutil.copytree(toy_run[0].with_name('train'), tmp_path / 'train')
    shutil.copy(toy_run[0].with_name('clicks.csv'), tmp_path)
    train(config, tmp_path)
    end_times = []
    for flag in ('--snippet-fps=30', '--snippet-fps=25', '--snippet-seconds=0.6'):
        flags = ['--out', tmp_path / 'results.json', '--min-score', 0, flag]
        assert run_command('predict', config, tmp_path / 'final.pth', features_path, *flags) == 0
        end_times.append(read_detections(tmp_path / 'results.json')['test_00'][0]['segment'][1])
    assert end_times[1:] == pytest.approx([end_times[0] * 30 / 25] * 2)


def test_label_exports_segment_for_each_point(toy_run, tmp_path, capsys):
    segments_path = tmp_path / 'segments.json'
    assert run_command('label', *toy_run, '--out', segments_path) == 0
    database = json.loads(segments_path.read_text())['database']
    with toy_run[0].with_name('clicks.csv').open() as file:
        points = list(csv.DictReader(file))
    training_videos = [video for video in database.values() if video['subset'] == 'validation']
    assert sum(len(video['annotations']) for video in training_videos) == len(points)
    for point in points:
        assert any(
            annotation['label'] == point['label']
            and annotation['segment'][0] <= float(point['time']) <= annotation['segment'][1]
            for annotation in database[point['video']]['annotations']
        )

    # The file is not overwritten, since a user may have edited it.
    assert run_command('label', *toy_run, '--out', segments_path) == 1
    capsys.readouterr()
    flags = ['--out', tmp_path / 'second.json', '--segments', segments_path]
    assert run_command('label', *toy_run, *flags) == 0
    lines = capsys.readouterr().out.splitlines()
    assert any('tIoU' in line and '100.0%' in line for line in lines)


@pytest.mark.parametrize('pool_size', [1, 3])
def test_chunked_reading_matches_reading_whole_file(tmp_path, monkeypatch, pool_size):
    config, checkpoint = make_config(tmp_path), tmp_path / 'final.pth'
    options = {f'{split}_dataloader.dataset.pool': pool_size for split in ('train', 'test')}
    options |= {'model.chunk_snippets': 16, 'model.precision': 'fp32'}
    train(config, tmp_path, options=options)
    model = init_localizer(config, checkpoint, options=options)
    features_path = tmp_path / 'test/test_00.npy'
    expected_scores = inference_localizer(model, features_path).snippet_scores
    expected_metrics = evaluate_checkpoint(config, checkpoint, tmp_path, options=options)

    read_slices = []
    original_getitem = FeatureVideo.__getitem__

    def record_slice(video, snippets):
        read_slices.append(snippets)
        return original_getitem(video, snippets)

    monkeypatch.setattr(reader, 'MAX_VALUES_PER_READ', 10)
    monkeypatch.setattr(FeatureVideo, '__getitem__', record_slice)
    scores = inference_localizer(model, features_path).snippet_scores
    np.testing.assert_array_equal(scores, expected_scores)
    inference_read_count = len(read_slices)
    assert evaluate_checkpoint(config, checkpoint, tmp_path, options=options) == expected_metrics
    assert 1 < inference_read_count < len(read_slices)
    assert max(snippets.stop - snippets.start for snippets in read_slices) == 18

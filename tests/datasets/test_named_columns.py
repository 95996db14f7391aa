"""Feature tables whose columns are matched by name."""

import numpy as np
import pytest

from mmspl.apis import inference_localizer, init_localizer
from mmspl.apis.label import label
from mmspl.apis.test import test as evaluate_checkpoint
from mmspl.apis.train import train
from mmspl.engine.checkpoints import read_checkpoint
from mmspl.extraction.input_reader import InputReader
from tests.assertions import raises_input_error
from tests.datasets.custom_data import LENGTHS, build_training_dataset, write_custom_data
from tests.toy import has_equal_weights, make_config

NAMES = np.array(['speed', 'Angle', 'v', 'V', 'height', 'area', 'x', 'y'])
SHUFFLED_ORDER = [4, 3, 0, 5, 1, 2]


def write_table(array_path, order=None, names=NAMES):
    """Convert ``SPLIT/v.npy`` to ``csv_SPLIT/v.csv``, with the columns in ``order``."""
    values = np.load(array_path)
    order = range(values.shape[1]) if order is None else order
    path = array_path.parent.with_name(f'csv_{array_path.parent.name}') / f'{array_path.stem}.csv'
    path.parent.mkdir(exist_ok=True)
    np.savetxt(path, values[:, order], '%.9g', ',', header=','.join(names[order]), comments='')
    return path


@pytest.fixture
def data_root(tmp_path):
    for array_path in (write_custom_data(tmp_path) / 'train').iterdir():
        write_table(array_path)
    return tmp_path


@pytest.mark.parametrize('cache_gb', [0, 1])
def test_reordered_training_table_is_read_in_majority_order(data_root, cache_gb):
    names = np.char.replace(NAMES, 'Angle', ' angle')
    write_table(data_root / 'train/anna.npy', SHUFFLED_ORDER, names)
    dataset = build_training_dataset(data_root, features='csv_train', cache_gb=cache_gb)
    assert dataset.describe_data()['columns'] == NAMES[:6].tolist()
    for index, name in enumerate(LENGTHS):
        expected = np.load(data_root / f'train/{name}.npy')
        np.testing.assert_array_equal(dataset[index]['inputs'], expected)


def test_new_table_is_read_by_name_only_if_checkpoint_has_names(data_root):
    description = build_training_dataset(data_root, features='csv_train').describe_data()
    array_path = data_root / 'test/emil.npy'
    table_path, values = write_table(array_path, SHUFFLED_ORDER), np.load(array_path)
    for source in (table_path, array_path, values):
        np.testing.assert_array_equal(InputReader(description, 'cpu')(source).inputs, values)

    del description['columns']
    inputs = InputReader(description, 'cpu')(table_path).inputs
    np.testing.assert_array_equal(inputs, values[:, SHUFFLED_ORDER])


def test_each_stream_is_read_by_its_header(tmp_path):
    for stream, text in (('rgb', 'b,a\n2,1\n2,1\n'), ('flow', 'a,b\n3,4\n3,4\n')):
        (tmp_path / stream).mkdir()
        (tmp_path / stream / 'v.csv').write_text(text)
    description = {'time_base': {'stride': 1}, 'streams': ['rgb', 'flow'], 'columns': list('abab')}
    inputs = InputReader(description, 'cpu')(tmp_path / 'rgb/v.csv').inputs
    assert inputs[0].tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ('order', 'names', 'expected_names'),
    [
        (None, np.char.replace(NAMES, 'area', 'size'), ["'area'", "'size'"]),
        ([0, 1, 2, 3, 5], NAMES, ["'height'"]),
    ],
)
def test_extra_and_missing_columns_are_reported(data_root, order, names, expected_names):
    description = build_training_dataset(data_root, features='csv_train').describe_data()
    table_path = write_table(data_root / 'train/anna.npy', order, names)
    with raises_input_error('incompatible_input', *expected_names, location='anna.csv'):
        InputReader(description, 'cpu')(table_path)
    with raises_input_error('incompatible_input', *expected_names, location='anna.csv'):
        build_training_dataset(data_root, features='csv_train')

    dataset = build_training_dataset(data_root, features='csv_train', strict=False)
    dataset.validate_values()
    assert dataset.validation_report.errors[0].code == 'incompatible_input'


def test_reordered_datasets_are_read_in_model_order(tmp_path):
    config, checkpoint = make_config(tmp_path), tmp_path / 'initial/final.pth'
    with config.open('a') as file:
        for split in ('train', 'test'):
            file.write(f"{split}_dataloader['dataset']['features'] = 'csv_{split}'\n")
        file.write('train_cfg.update(max_iters=2)\n')
        file.write('val_dataloader, val_evaluator, val_cfg = test_dataloader, test_evaluator, {}\n')

    def compute_outputs(run_name, order):
        for array_path in tmp_path.glob('t*/*.npy'):
            write_table(array_path, order)
        if not checkpoint.exists():
            train(config, checkpoint.parent)
        runner = train(config, tmp_path / run_name, warm_start=checkpoint)
        description = read_checkpoint(tmp_path / run_name / 'final.pth')['meta']['data']
        assert description['columns'] == NAMES.tolist()
        sample = inference_localizer(init_localizer(checkpoint), tmp_path / 'csv_test/test_00.csv')
        return (
            runner.val_dataloader.dataset[0]['inputs'].tolist(),
            evaluate_checkpoint(config, checkpoint),
            label(config, checkpoint).spans.tolist(),
            sample.snippet_scores.tolist(),
        )

    expected = compute_outputs('original', None)
    assert compute_outputs('reordered', [7, *SHUFFLED_ORDER, 6]) == expected
    assert has_equal_weights(tmp_path / 'original/final.pth', tmp_path / 'reordered/final.pth')

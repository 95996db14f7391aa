import json
import pickle

import h5py
import numpy as np
import pytest
import scipy.io
import torch
from safetensors.torch import save_file

from mmspl.fileio.features import (
    FeatureSource,
    find_features,
    openers,
    read_sidecar,
    write_features,
)
from mmspl.fileio.features.arrays import read_streams
from mmspl.structures import TimeBase
from tests.assertions import raises_input_error
from tests.fileio.feature_files import read_features

VALUES = (np.arange(35, dtype=np.float32).reshape(7, 5) - 9) / 4  # Exact in every float dtype.


def write_hdf5(path, arrays):
    with h5py.File(path, 'w') as file:
        file.update(arrays)


def write_matlab_73(path, values):
    with h5py.File(path, 'w', userblock_size=512) as file:
        file['A'] = values.T
    with path.open('r+b') as file:
        file.write(b'MATLAB 7.3 MAT-file'.ljust(124) + b'\x00\x02IM')


def make_pickle_writer(protocol, convert=lambda values: values):
    return lambda path, values: path.write_bytes(pickle.dumps(convert(values), protocol))


WRITERS = {
    'v.npy': np.save,
    'v.NPY': lambda path, values: np.save(path.open('wb', buffering=0), values),
    'double.npy': lambda path, values: np.save(path, values.astype('>f8')),
    'half.npy': lambda path, values: np.save(path, values.astype('>f2')),
    'long.npy': lambda path, values: np.save(path, np.asfortranarray(values, np.longdouble)),
    'pooled.npy': lambda path, values: np.save(path, values[None, :, :, None, None]),
    'v.npz': lambda path, values: np.savez_compressed(path, feats=values, fps=25, name='v'),
    'v.pt': lambda path, values: torch.save(torch.tensor(values, requires_grad=True), path),
    'bfloat16.pth': lambda path, values: torch.save({'x': torch.tensor(values).bfloat16()}, path),
    'v.safetensors': lambda path, values: save_file({'x': torch.tensor(values).bfloat16()}, path),
    'v.mat': lambda path, values: scipy.io.savemat(path, {'A': values, 'Y': np.ones((7, 1), int)}),
    'fps.mat': lambda path, values: scipy.io.savemat(path, {'A': values, 'fps': 29.97}),
    'v73.mat': write_matlab_73,
    'v.h5': lambda path, values: write_hdf5(path, {'group/features': values}),
    'mmaction.pkl': make_pickle_writer(2, torch.tensor),
    'view.pkl': make_pickle_writer(4, lambda values: torch.tensor(values.T.copy()).T),
    'protocol2.pkl': make_pickle_writer(2),
    'protocol4.pkl': make_pickle_writer(
        4, lambda values: {'x': np.asfortranarray(values, '>f8'), 'n': np.int8(7)}
    ),
    'protocol5.pkl': make_pickle_writer(5),
    'mmaction.csv': lambda path, values: np.savetxt(
        path, values, '%.4f', ',', header='f0,f1,f2,f3,f4', comments=''
    ),
    'plain.csv': np.savetxt,
}


@pytest.mark.parametrize('name', WRITERS)
def test_every_format_reads_same_values_in_both_layouts(tmp_path, name):
    path = tmp_path / name
    WRITERS[name](path, VALUES)
    values = read_features(path)
    assert values.dtype == (np.float16 if name == 'half.npy' else np.float32)
    assert values.flags.writeable and values.flags.c_contiguous
    np.testing.assert_array_equal(values, VALUES)
    source = FeatureSource.from_files([path])
    np.testing.assert_array_equal(read_streams(source, 'TD', 2, 99), VALUES[2:])
    np.testing.assert_array_equal(read_streams(source, 'DT', 1, 3), VALUES.T[1:3])


@pytest.mark.parametrize('name', [name for name in WRITERS if not name.endswith('.csv')])
def test_truncated_file_error_has_location(tmp_path, name):
    path = tmp_path / name
    WRITERS[name](path, VALUES)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with raises_input_error('corrupt_file', location=name):
        read_features(path)


@pytest.mark.parametrize(
    ('values', 'code'),
    [
        (np.ones(5), 'no_feature_matrix'),
        (np.ones((4, 10, 5)), 'invalid_shape'),
        (np.ones((0, 5)), 'invalid_shape'),
        (np.full((2, 2), 1e300), 'non_finite_features'),
        (np.array([[1, -np.inf]], np.float16), 'non_finite_features'),
        (np.array([['a']]), 'no_feature_matrix'),
    ],
)
def test_invalid_array_is_rejected(tmp_path, values, code):
    np.save(tmp_path / 'v.npy', values)
    with raises_input_error(code, location='v.npy'):
        read_features(tmp_path / 'v.npy')


def test_oversized_array_is_rejected_before_reading(tmp_path):
    with h5py.File(tmp_path / 'v.h5', 'w') as file:
        file.create_dataset('x', (10**7, 10**5), 'f4', chunks=True)
    with raises_input_error('limit_exceeded', location='v.h5'):
        read_features(tmp_path / 'v.h5')


def test_multiple_arrays_require_key_and_multiple_keys_are_streams(tmp_path):
    np.savez(tmp_path / 'v.npz', audio=VALUES[:, :2], image=VALUES[:, 2:])
    with raises_input_error('ambiguous_array', "'audio' (7, 2)", "'image' (7, 3)", option='key'):
        read_features(tmp_path / 'v.npz')
    np.testing.assert_array_equal(read_features(tmp_path / 'v.npz', ['audio', 'image']), VALUES)


@pytest.mark.parametrize('pattern', ['{}/day1/v.npy', 'day1/{}/v.npy', 'day1/v_{}.npy'])
def test_streams_in_separate_files_are_concatenated_and_trimmed(tmp_path, pattern):
    rgb, flow = (tmp_path / pattern.format(stream) for stream in ('rgb', 'flow'))
    for path, values in ((rgb, VALUES[:, :3]), (flow, VALUES[:5, 3:])):
        path.parent.mkdir(parents=True, exist_ok=True)
        np.save(path, values)
    source = find_features(tmp_path)['day1/v']
    np.testing.assert_array_equal(read_features(source), VALUES[:5])
    assert find_features(flow, streams=['rgb', 'flow']) == {'v': source}

    np.save(flow, VALUES[:4, 3:])
    with raises_input_error('stream_length_mismatch', '7 and 4'):
        read_features(source)


@pytest.mark.parametrize(
    ('name_pattern', 'key'), [('{}', None), ('{}/c3d', None), ('{}/c3d', 'c3d')]
)
def test_find_features_splits_multi_video_file(tmp_path, name_pattern, key):
    write_hdf5(
        tmp_path / 'all.h5',
        {name_pattern.format('a'): VALUES, name_pattern.format('b'): VALUES[:3]},
    )
    sources = find_features(tmp_path / 'all.h5', key)
    assert list(sources) == ['a', 'b']
    np.testing.assert_array_equal(read_features(sources['b']), VALUES[:3])


@pytest.mark.parametrize('name', ['all.h5', 'all.npz', 'all.pkl'])
def test_multi_video_file_is_opened_once_until_it_is_rewritten(tmp_path, monkeypatch, name):
    path, opened_paths = tmp_path / name, []
    opener = openers._OPENERS[path.suffix]

    def record_open(path):
        opened_paths.append(path)
        return opener(path)

    monkeypatch.setitem(openers._OPENERS, path.suffix, record_open)
    write_arrays = {
        '.h5': write_hdf5,
        '.npz': lambda path, arrays: np.savez(path, **arrays),
        '.pkl': make_pickle_writer(4),
    }[path.suffix]
    for count in (4, 5):
        write_arrays(path, {f'v{i}': VALUES + i * count for i in range(count)})
        first_values = [read_features(source)[0, 0] for source in find_features(path).values()]
        assert first_values == [VALUES[0, 0] + i * count for i in range(count)]
    assert len(opened_paths) == 2


def test_find_features_skips_other_files_and_rejects_duplicate_names(tmp_path):
    for name in ('a.1.npy', '._a.1.npy', 'points.csv', 'notes.txt', 'a.1.json'):
        (tmp_path / name).touch()
    (tmp_path / 'cycle').symlink_to(tmp_path)
    assert list(find_features(tmp_path)) == ['a.1']
    (tmp_path / 'a.1.pt').touch()
    with raises_input_error('duplicate_video_name', "'a.1'", 'a.1.npy', location='a.1.pt'):
        find_features(tmp_path)


def test_sidecar_round_trips_time_base_and_metadata(tmp_path):
    path = tmp_path / 'day.1.npy'
    write_features(path, VALUES, TimeBase(0.5, 2, -0.75), {'duration': 3.4, 'extractor': {'a': 1}})
    sidecar = read_sidecar(path)
    assert TimeBase.from_dict(sidecar['time_base']) == TimeBase(0.5, 2, -0.75)
    assert (sidecar['duration'], sidecar['extractor']) == (3.4, {'a': 1})
    np.testing.assert_array_equal(read_features(path), VALUES)

    path.with_suffix('.json').write_text(json.dumps(sidecar | {'format_version': 2}))
    with raises_input_error('invalid_sidecar', 'format_version 2', location='day.1.json'):
        read_sidecar(path)
    path.with_suffix('.json').write_text('{"streams": [{"time_base": "1/25"}]}')  # From ffprobe.
    assert read_sidecar(path) is None


def test_published_mat_files_match_scipy(shared):
    sources = find_features(shared / 'data/published/tcn_gtea/Split_1', 'A')
    assert len(sources) == 28
    for source in sources.values():
        np.testing.assert_array_equal(read_features(source), scipy.io.loadmat(source.path)['A'])

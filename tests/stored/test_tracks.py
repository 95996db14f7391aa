"""Track features, sidecars and a checkpoint that were written in checkpoint format 2."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from mmspl.cli import main
from mmspl.fileio.features import read_sidecar
from mmspl.tracks.extractor import TrackExtractor
from tests.assertions import raises_input_error

FIXTURE_DIRECTORY = Path(__file__).parent / 'format_2/tracks'
INIT_COMMAND = 'init --tracks tracks --points points.csv --snippet-fps 10 --out config.py'


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A copy of the fixtures as the working directory."""
    monkeypatch.chdir(shutil.copytree(FIXTURE_DIRECTORY, tmp_path / 'project'))


def load_json(path):
    return json.loads(Path(path).read_text())


def test_stored_features_are_up_to_date(project, monkeypatch):
    def fail_extraction(*_):
        pytest.fail('The stored features were extracted again.')

    monkeypatch.setattr('mmspl.tracks.extractor.compute_pose_features', fail_extraction)
    assert main(f'{INIT_COMMAND} --features features'.split()) == 0


def test_extraction_reproduces_stored_features_and_sidecars(project):
    # One stored recording determines the version; a new directory would get the latest.
    shutil.copytree('features', 'extracted', ignore=shutil.ignore_patterns('2.*'))
    Path('extracted/train/1.npy').write_bytes(b'')
    assert main(f'{INIT_COMMAND} --features extracted'.split()) == 0
    for name in ('1', '2'):
        actual, expected = (np.load(f'{x}/train/{name}.npy') for x in ('extracted', 'features'))
        assert actual.dtype == expected.dtype
        # numpy's log and arcsinh depend on the instruction set, by at most one float16 ulp.
        np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=1e-5)

        sidecars = [load_json(f'{x}/train/{name}.json') for x in ('extracted', 'features')]
        for sidecar in sidecars:
            del sidecar['source']['path'], sidecar['source']['stamp']
        del sidecars[0]['extractor']['training_files']
        assert sidecars[0] == sidecars[1]


@pytest.mark.parametrize(
    ('inputs', 'options'), [('tracks', '--snippet-fps 10'), ('features/train', '')]
)
def test_stored_checkpoint_reproduces_predictions(project, inputs, options):
    assert main(f'predict final.pth {inputs} {options} --out actual.json'.split()) == 0
    actual, expected = load_json('actual.json'), load_json('predictions.json')
    for detections in expected['results'].values():
        for detection in detections:
            detection['score'] = pytest.approx(detection['score'], abs=1e-3)
    assert actual['results'] == expected['results']
    assert {key: actual['mmspl'][key] for key in expected['mmspl']} == expected['mmspl']


def test_stored_identity_round_trips():
    identity = load_json(FIXTURE_DIRECTORY / 'features/train/1.json')['extractor']
    assert TrackExtractor.from_identity(identity).identity == identity


@pytest.mark.parametrize('key_path', [(), ('tracks',), ('tracks', 'skeleton')])
def test_from_identity_rejects_unknown_key(key_path):
    identity = load_json(FIXTURE_DIRECTORY / 'features/train/1.json')['extractor']
    section = identity
    for key in key_path:
        section = section[key]
    section['smoothing'] = 3
    with raises_input_error('invalid_extractor_identity', 'smoothing'):
        TrackExtractor.from_identity(identity)


def test_read_sidecar_rejects_unknown_key(project):
    path = Path('features/train/1.json')
    path.write_text(json.dumps(load_json(path) | {'smoothing': 3}))
    with raises_input_error('invalid_sidecar', 'smoothing', location='1.json'):
        read_sidecar(path.with_suffix('.npy'))

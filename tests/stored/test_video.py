"""A rendered video with its motion features, a checkpoint trained on videos, and its predictions.

An earlier release wrote these files. Never regenerate them.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from mmspl.apis import inference_localizer, init_localizer
from mmspl.apis.extract import extract, make_extractor
from mmspl.video.extractor_identity import VideoExtractorIdentity
from tests.assertions import raises_input_error

FIXTURE_DIRECTORY = Path(__file__).parent / 'format_2' / 'video'
VIDEO_PATH = FIXTURE_DIRECTORY / 'clip.mp4'
FEATURES_PATH = FIXTURE_DIRECTORY / 'features' / 'clip.npy'


def read_json(path):
    return json.loads(path.read_text())


def read_portable_sidecar(directory):
    """Return the sidecar without the fields that are newer, or depend on the video's location."""
    sidecar = read_json(directory / 'clip.json')
    sidecar['source'] |= {'path': None, 'stamp': None}
    sidecar['extractor'].pop('letterbox', None)
    sidecar.pop('actor_size', None)
    return sidecar


@pytest.fixture(scope='module')
def model():
    return init_localizer(FIXTURE_DIRECTORY / 'final.pth', device='cpu')


def test_stored_features_are_up_to_date(tmp_path):
    directory = shutil.copytree(FEATURES_PATH.parent, tmp_path / 'features')
    result = extract(VIDEO_PATH, directory, make_extractor('motion'))
    assert (result.written, result.skipped, result.faults) == ([], ['clip'], [])
    np.testing.assert_array_equal(np.load(directory / 'clip.npy'), np.load(FEATURES_PATH))
    assert read_portable_sidecar(directory) == read_portable_sidecar(FEATURES_PATH.parent)


def test_extract_reproduces_stored_features_and_sidecar(tmp_path):
    assert extract(VIDEO_PATH, tmp_path, make_extractor('motion')).written == ['clip']
    np.testing.assert_allclose(np.load(tmp_path / 'clip.npy'), np.load(FEATURES_PATH), atol=0.01)
    assert read_portable_sidecar(tmp_path) == read_portable_sidecar(FEATURES_PATH.parent)


@pytest.mark.parametrize(('output', 'min_score'), [('default', None), ('ranked', 0)])
@pytest.mark.parametrize('source', [FEATURES_PATH, VIDEO_PATH], ids=['features', 'video'])
def test_stored_checkpoint_reproduces_predictions(model, source, output, min_score):
    expected = np.load(FIXTURE_DIRECTORY / 'predictions.npz')
    sample = inference_localizer(model, source, min_score)
    np.testing.assert_allclose(sample.snippet_scores, expected['snippet_scores'], atol=1e-3)
    for field in ('segments', 'labels', 'scores'):
        np.testing.assert_allclose(
            sample.pred_instances[field], expected[f'{output}_{field}'], atol=1e-3
        )


def test_default_extractor_identity_is_unchanged():
    expected = read_json(FIXTURE_DIRECTORY / 'default_identity.json')
    assert make_extractor(device='cpu').identity == expected | {'letterbox': 2}
    assert VideoExtractorIdentity.from_dict(expected).to_dict() == expected


@pytest.mark.parametrize(
    ('section', 'code'),
    [
        (None, 'invalid_extractor_identity'),
        ('encoder', 'invalid_extractor_identity'),
        ('sampling', 'unknown_key'),
        ('tracking', 'invalid_extractor_identity'),
    ],
)
def test_extractor_identity_rejects_unknown_key(section, code):
    identity = read_json(FIXTURE_DIRECTORY / 'default_identity.json')
    identity.get(section, identity)['surplus'] = 1
    with raises_input_error(code, 'surplus'):
        VideoExtractorIdentity.from_dict(identity)

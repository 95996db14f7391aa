import copy

import pytest

from mmspl.config_migration import CONFIG_VERSION, migrate_model_config
from tests.assertions import raises_input_error

LABELER = dict(type='ClickLabeler')
THRESHOLDS = dict(type='ThresholdDecoder', max_tiou=1.0, sigma=0.3, min_score=0.001)
VITERBI = THRESHOLDS | dict(type='ViterbiDecoder')


def migrate_copy(**model):
    model = copy.deepcopy(model)
    migrate_model_config(model)
    migrated = copy.deepcopy(model)
    migrate_model_config(model)
    assert model == migrated and 'counting' not in model
    return model


@pytest.mark.parametrize(
    ('model', 'expected'),
    [
        (dict(labeler=LABELER, decoder=THRESHOLDS), VITERBI),
        (dict(labeler=LABELER, decoder=THRESHOLDS, counting=False), THRESHOLDS),
        (dict(decoder=THRESHOLDS), THRESHOLDS),
        (dict(decoder=VITERBI), VITERBI),
        (dict(labeler=LABELER, decoder=THRESHOLDS, config_version=CONFIG_VERSION), THRESHOLDS),
        (dict(labeler=LABELER, decoder=VITERBI, config_version=3, counting=False), THRESHOLDS),
        (
            dict(labeler=LABELER, decoder=dict(type='Mine', size=2)),
            dict(type='ViterbiDecoder', secondary_type='Mine', size=2),
        ),
    ],
)
def test_migration_keeps_decoding(model, expected):
    assert migrate_copy(**model)['decoder'] == expected


def test_migration_pins_retired_defaults_and_drops_retired_keys():
    model = migrate_copy(
        augment=dict(type='FeatureMixing'),
        labeler=dict(LABELER, channels=64, phases=3),
        decoder=dict(type='ThresholdDecoder', max_tiou=0.5),
    )
    assert model['augment']['shift'] == 0.4
    labeler = model['labeler']
    assert (labeler['phases'], labeler['max_length_offset']) == (3, 0)
    assert labeler['class_regression_anchoring'] == 0.3
    assert 'channels' not in labeler
    assert model['decoder'] == dict(type='ViterbiDecoder', max_tiou=0.5, sigma=0, min_score=0)


def test_migration_rejects_newer_version():
    with raises_input_error('unsupported_version', location='model.config_version'):
        migrate_copy(config_version=CONFIG_VERSION + 1)

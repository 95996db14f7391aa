import pytest
import torch

from mmspl.apis import inference_localizer, init_localizer
from mmspl.apis.test import test as run_test
from mmspl.apis.train import train
from mmspl.engine.checkpoints import read_checkpoint, read_cross_validation
from mmspl.fileio.annotations import read_points
from mmspl.labeling import training_set
from mmspl.scoring import score_clicks
from tests.assertions import raises_input_error
from tests.toy import STEP_COUNT, has_equal_weights, make_config, make_failure_options

# The configured model sees no features, so the first candidate must win and the second lose.
CONFIG_SUFFIX = """
model.update(stream_weights=[0])
model['embedding'].update(channels=16, levels=1)
optim_wrapper['optimizer'].update(lr=0.03)
param_scheduler.update(eta_max=0.03)
cross_validation = dict(
    folds=2,
    step_fraction=2,
    candidates=[dict(stream_weights=[1], embedding=dict(levels=2)), dict(stream_weights=[0])],
)
"""


@pytest.fixture(scope='module')
def run(tmp_path_factory):
    """The config, its final checkpoint, and the videos that each call of the labeler saw."""
    directory = tmp_path_factory.mktemp('cross_validation')
    config = make_config(directory, 'plus', actions=8, width=48)
    config.write_text(config.read_text() + CONFIG_SUFFIX)
    labeled_videos, label_training_set = [], training_set.label_training_set

    def record_videos(dataset, *args, **kwargs):
        labeled_videos.append({window.video_index for window in dataset.windows})
        return label_training_set(dataset, *args, **kwargs)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(training_set, 'label_training_set', record_videos)
        train(config, directory)
    return config, directory / 'final.pth', labeled_videos


def test_selection_is_recorded_in_checkpoint_and_log(run):
    config, checkpoint, _ = run
    result = read_cross_validation(checkpoint)
    assert (result.fold_count, result.fold_unit) == (2, 'recording')
    assert result.selected_settings == {'stream_weights': [1], 'embedding.levels': 2}
    assert [(x.is_selected, x.fold_count) for x in result.trials] == [(True, 1), (False, 1)]
    log = min(config.parent.glob('*/*.log')).read_text()
    assert 'model.embedding.levels=2' in log
    assert all(line in log for line in result.format_summary())


def test_chance_level_is_judged_by_the_detector(run, tmp_path):
    config, checkpoint, _ = run
    assert 'chance level' not in '\n'.join(read_cross_validation(checkpoint).format_summary())
    # Without features, nothing can be learned.
    train(config, tmp_path, options={'cross_validation.candidates': []})
    warning = read_cross_validation(tmp_path / 'final.pth').format_summary()[-1]
    assert 'near chance level' in warning
    assert min(tmp_path.glob('*/*.log')).read_text().count('near chance level') == 1


def test_labeler_runs_once_per_fold_and_stream_weights_without_held_out_videos(run):
    # The second candidate reuses the configured model's labels, whose second fold is not needed.
    first, first_reweighted, second, final = run[2]
    assert first_reweighted == first
    assert not first & second and first | second == final == set(range(6))


def test_stored_detections_agree_with_stored_metrics(run):
    config, checkpoint, _ = run
    result = read_cross_validation(checkpoint)
    scores = score_clicks(result.detections, read_points(config.parent / 'clicks.csv'))
    point_count = sum(metrics.point_count for metrics in result.class_metrics)
    matched_count = sum(x.recall.value * x.point_count for x in result.class_metrics)
    assert (point_count, len(result.detections.videos)) == (48, 6)
    assert matched_count > 0.6 * point_count
    assert scores.is_true_positive.sum() == pytest.approx(matched_count, abs=4)


def test_checkpoint_predicts_with_ensemble_and_calibration_with_or_without_config(run, tmp_path):
    config, checkpoint, _ = run
    video = config.parent / 'test' / 'test_00.npy'
    model = init_localizer(config, checkpoint)
    assert (len(model.fold_models), len(model.embedding.context)) == (2, 2)
    assert model.class_priors.logit_offsets.any()
    expected = inference_localizer(model, video)
    actual = inference_localizer(init_localizer(checkpoint), video)
    assert actual.pred_instances.segments.tolist() == expected.pred_instances.segments.tolist()
    model.fold_models = torch.nn.ModuleList()
    assert (inference_localizer(model, video).snippet_scores != expected.snippet_scores).any()
    assert run_test(config, checkpoint, tmp_path)


def test_resumed_run_matches_uninterrupted_run_without_fitting_again(run, tmp_path, monkeypatch):
    config, checkpoint, _ = run
    options = {'default_hooks.checkpoint.interval': 1}
    with pytest.raises(ZeroDivisionError):
        train(config, tmp_path, options=options | make_failure_options('crash', STEP_COUNT // 2))
    monkeypatch.delattr(training_set, 'label_training_set')
    train(config, tmp_path, resume=True)
    assert has_equal_weights(checkpoint, tmp_path / 'final.pth')
    expected, actual = (read_checkpoint(x) for x in (checkpoint, tmp_path / 'final.pth'))
    assert actual['cross_validation'] == expected['cross_validation']


def test_warm_start_trains_once_and_can_be_resumed(run, tmp_path):
    config, checkpoint, _ = run
    options = {'default_hooks.checkpoint.interval': 1} | make_failure_options('crash', 3)
    with pytest.raises(ZeroDivisionError):
        train(config, tmp_path, options=options, warm_start=checkpoint)
    model = train(config, tmp_path, resume=True).model
    assert (len(model.fold_models), len(model.embedding.context)) == (0, 2)
    assert not model.class_priors.logit_offsets.any()
    assert read_cross_validation(tmp_path / 'final.pth') is None


@pytest.mark.parametrize(
    ('options', 'code'),
    [
        ({'cross_validation.folds': 1}, 'invalid_value'),
        ({'cross_validation.fold': 3}, 'invalid_value'),
        (
            {'cross_validation.candidates': [dict(embedding=dict(type='os.system'))]},
            'invalid_value',
        ),
        ({'cross_validation.candidates': [dict(stream_weight=[1])]}, 'unknown_key'),
    ],
)
def test_invalid_cross_validation_is_rejected(run, tmp_path, options, code):
    with raises_input_error(code):
        train(run[0], tmp_path, options=options)


def test_candidate_for_absent_component_is_skipped_under_stock_loop(run, tmp_path):
    options = {
        'model.augment': None,
        'cross_validation.candidates': [dict(augment=dict(strength=0.2))],
        'train_cfg': dict(_delete_=True, type='EpochBasedTrainLoop', max_epochs=2),
    }
    train(run[0], tmp_path, options=options)
    result = read_cross_validation(tmp_path / 'final.pth')
    assert (result.fold_count, result.trials) == (2, [])


def test_model_without_offline_labeler_trains_once(run, tmp_path):
    train(run[0], tmp_path, options={'model.labeler': None})
    assert read_cross_validation(tmp_path / 'final.pth') is None

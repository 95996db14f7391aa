"""The hook that cross-validates a new run."""

import copy
import math
from dataclasses import dataclass
from typing import Any, TypeVar

from mmaction.registry import MODELS
from mmengine import dist
from mmengine.hooks import Hook
from mmengine.runner import Runner
from tqdm import tqdm
from typing_extensions import override

from mmspl.cross_validation.assessment import calibrate_and_decode, convert_to_results
from mmspl.cross_validation.class_metrics import compute_class_metrics
from mmspl.cross_validation.config import (
    CrossValidationConfig,
    Settings,
    apply_settings,
    find_missing_keys,
    format_settings,
)
from mmspl.cross_validation.folds import Folds, split_into_folds
from mmspl.cross_validation.likelihood import compute_point_log_likelihoods
from mmspl.cross_validation.result import CrossValidationResult
from mmspl.cross_validation.selection import Candidate, Selection, Trial, select_settings
from mmspl.engine.checkpoints import Checkpoint, unwrap_localizer
from mmspl.engine.fold_training import FoldFit, FoldTrainer
from mmspl.engine.seeding import MODEL_STREAM, seed_global_generators
from mmspl.formatting import format_count
from mmspl.models import PointLocalizer, ViterbiDecoder
from mmspl.structures.array_types import FloatArray

from .progress import create_progress_bar

ValueT = TypeVar('ValueT')


@dataclass(frozen=True)
class _FittedFolds:
    """What is kept from the selection until the final model has its pseudo labels."""

    folds: Folds
    selection: Selection[FoldFit]


class CrossValidationHook(Hook):
    """Selects the model's settings, calibrates its decoder, and keeps the result in checkpoints.

    All of that precedes the first step, so a resumed run repeats none of it. Every rank trains the
    same fold models, and takes rank 0's.
    """

    priority = 1  # After TrainingHook, which runs the labeler on the whole training set.
    _fitted: _FittedFolds | None = None
    _result: CrossValidationResult | None = None
    _has_trained = False

    def select_model(self, runner: Runner, model_cfg: dict[str, Any]) -> None:
        """Replace the runner's model by one with the selected settings and the fold models.

        ``LocalizerRunner`` calls this before it builds the optimizer.

        Args:
            runner: A runner that is about to train from scratch.
            model_cfg: The model as configured.

        Raises:
            InputError: If the config's ``cross_validation`` is invalid.
        """
        config = CrossValidationConfig.from_dict(runner.cfg.cross_validation)
        model_cfg.pop('fold_count', None)  # A config that an earlier run saved may have it.
        if not _is_supported(unwrap_localizer(runner.model)):
            runner.logger.warning(
                'Cross-validation is skipped: it requires a ClickLabeler, a ViterbiDecoder and no'
                ' backbone.'
            )
            return
        folds = split_into_folds(runner.train_dataloader.dataset, config.folds)
        if folds is None:
            runner.logger.warning('There are too few points for cross-validation.')
            return
        seed = dist.all_gather_object(runner.seed)[0]
        selection = _take_from_rank_zero(_run_selection(runner, model_cfg, config, folds, seed))
        self._fitted = _FittedFolds(folds, selection)

        runner.cfg.model = apply_settings(model_cfg, selection.settings)
        runner.cfg.model.fold_count = folds.count
        seed_global_generators(seed, MODEL_STREAM)
        model = MODELS.build(copy.deepcopy(runner.cfg.model))
        for fold_model, fit in zip(model.fold_models, selection.fits, strict=True):
            fold_model.load_state_dict(fit.weights, strict=False)  # It has only the network.
        runner.model = runner.wrap_model(runner.cfg.get('model_wrapper_cfg'), model)

    @override
    def before_train(self, runner: Runner) -> None:
        self._has_trained = True
        if self._fitted is None:
            if runner.cfg.get('cross_validation') is not None and type(runner) is Runner:
                runner.logger.warning("`cross_validation` requires runner_type='LocalizerRunner'.")
            return
        folds, selection = self._fitted.folds, self._fitted.selection
        self._fitted = None
        dataset, model = folds.dataset, unwrap_localizer(runner.model)
        assert model.labels is not None
        sequences = [sequence for fit in selection.fits for sequence in fit.sequences]
        # With partial annotation, the number of instances is unknown.
        instances = None if dataset.is_partially_annotated else model.labels.instances
        priors, detections = _take_from_rank_zero(
            calibrate_and_decode(
                model.decoder, model.class_priors.get_priors(), sequences, instances
            )
        )
        model.class_priors.set_calibration(priors.logit_offsets, priors.penalty_scales)
        self._result = CrossValidationResult(
            fold_count=folds.count,
            fold_unit=folds.unit,
            selected_settings=selection.settings,
            trials=selection.trials,
            class_metrics=compute_class_metrics(
                sequences, detections, dataset.classes, dataset.is_partially_annotated
            ),
            detections=convert_to_results(dataset, sequences, detections),
        )

    @override
    def after_load_checkpoint(self, runner: Runner, checkpoint: Checkpoint) -> None:
        self._result = CrossValidationResult.from_checkpoint(checkpoint)

    @override
    def before_save_checkpoint(self, runner: Runner, checkpoint: Checkpoint) -> None:
        if self._result is not None:
            checkpoint['cross_validation'] = self._result.to_json()

    @override
    def after_run(self, runner: Runner) -> None:
        if self._has_trained and self._result is not None:
            for line in self._result.format_summary():
                runner.logger.info(line)
        self._has_trained = False


def _is_supported(model: PointLocalizer) -> bool:
    has_labeler = getattr(model.labeler, 'is_offline', False)
    return has_labeler and isinstance(model.decoder, ViterbiDecoder) and model.backbone is None


def _list_applicable_candidates(
    runner: Runner, model_cfg: dict[str, Any], config: CrossValidationConfig
) -> list[Candidate]:
    """Return the candidates that fit the model, whose components a user may have replaced."""
    candidates = []
    parameter_count = _count_parameters(model_cfg)
    for settings in config.flatten_candidates():
        if missing_keys := find_missing_keys(model_cfg, settings):
            runner.logger.warning(
                f'Skipped {format_settings(settings)}: the config sets no model.{missing_keys[0]}.'
            )
        else:
            # Building the model also rejects an invalid value early.
            is_smaller = _count_parameters(apply_settings(model_cfg, settings)) < parameter_count
            candidates.append(Candidate(settings, is_smaller))
    return candidates


def _count_parameters(model_cfg: dict[str, Any]) -> int:
    return sum(x.numel() for x in MODELS.build(copy.deepcopy(model_cfg)).parameters())


def _run_selection(
    runner: Runner,
    model_cfg: dict[str, Any],
    config: CrossValidationConfig,
    folds: Folds,
    seed: int,
) -> Selection[FoldFit]:
    """Train the fold models of the candidates, with a progress bar and a log line for each."""
    candidates = _list_applicable_candidates(runner, model_cfg, config)
    step_count = math.ceil(config.step_fraction * runner.max_iters)
    device = unwrap_localizer(runner.model).device
    trainer = FoldTrainer(runner.cfg, folds, config.batch_snippets, step_count, seed, device)
    runner.logger.info(
        f'Cross-validating in {folds.count} folds by {folds.unit}, with'
        f' {format_count(len(candidates), "candidate")} besides the configured model.'
    )
    # The total is an upper bound: the bar skips the folds of a candidate that stops early.
    total_steps = (1 + len(candidates)) * folds.count * step_count
    progress_bar = create_progress_bar(runner, 'cross-validate', total_steps)
    completed_steps = 0

    def advance_progress(count: int = 1) -> None:
        nonlocal completed_steps
        completed_steps += count
        progress_bar.update(count)
        runner.call_hook('after_fold_iter', fraction=completed_steps / total_steps)

    def fit_fold(settings: Settings, fold: int) -> tuple[FoldFit, FloatArray]:
        if progress_bar.disable:
            description = format_settings(settings) or 'as configured'
            runner.logger.info(f'fold {fold + 1}/{folds.count}, {description}')
        fit = trainer.fit(apply_settings(model_cfg, settings), fold, advance_progress)
        decoder = unwrap_localizer(runner.model).decoder
        return fit, compute_point_log_likelihoods(
            decoder, fit.priors, fit.sequences, folds.dataset.is_partially_annotated
        )

    def log_trial(trial: Trial) -> None:
        if not trial.is_selected:
            advance_progress((folds.count - trial.fold_count) * step_count)
        with tqdm.external_write_mode():
            runner.logger.info(
                f'{"Selected" if trial.is_selected else "Rejected"}'
                f' {format_settings(trial.settings)}: {trial.gain:+.3f} nats per point, standard'
                f' error {trial.standard_error:.3f}, in {format_count(trial.fold_count, "fold")}.'
            )

    with progress_bar:
        selection = select_settings(candidates, folds.count, fit_fold, log_trial)
        advance_progress(total_steps - completed_steps)
    return selection


def _take_from_rank_zero(value: ValueT) -> ValueT:
    values = [value]
    dist.broadcast_object_list(values)
    return values[0]

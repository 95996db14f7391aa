"""The hook that prepares the model and the metrics for validation or testing."""

import shutil
from pathlib import Path

from mmengine.hooks import Hook
from mmengine.runner import Runner, TestLoop, ValLoop
from typing_extensions import override

from mmspl.datasets.training_history import validate_held_out
from mmspl.engine import compatibility, mmengine_internals
from mmspl.engine.checkpoints import Checkpoint, read_checkpoint, unwrap_localizer
from mmspl.engine.work_dir import format_path
from mmspl.errors import InputError
from mmspl.evaluation.metrics import LocalizationMetric


def get_localization_metrics(loop: ValLoop | TestLoop) -> list[LocalizationMetric]:
    """Return the metrics of a loop's evaluator that are ``LocalizationMetric`` instances."""
    return [metric for metric in loop.evaluator.metrics if isinstance(metric, LocalizationMetric)]


class EvaluationHook(Hook):
    """Validates and loads the ``load_from`` checkpoint, and records it in the metrics files."""

    priority = 'HIGHEST'
    _has_trained_weights = False

    @override
    def after_load_checkpoint(self, runner: Runner, checkpoint: Checkpoint) -> None:
        self._has_trained_weights = True

    @override
    def before_train(self, runner: Runner) -> None:
        self._has_trained_weights = True

    @override
    def before_val(self, runner: Runner) -> None:
        self._prepare_evaluation(runner, runner.val_loop)

    @override
    def before_test(self, runner: Runner) -> None:
        self._prepare_evaluation(runner, runner.test_loop)

    @override
    def after_test(self, runner: Runner) -> None:
        source = mmengine_internals.get_load_from(runner)
        if not source:
            return
        checkpoint_path = Path(source).expanduser().absolute()
        is_in_work_dir = checkpoint_path.parent.resolve() == Path(runner.work_dir).resolve()
        for metric in get_localization_metrics(runner.test_loop):
            metrics_path = Path(str(metric.report_file))
            if runner.rank == 0 and is_in_work_dir:
                # Such as final.metrics.json, next to final.pth.
                copy_path = checkpoint_path.with_suffix(f'.{metrics_path.name}')
                metrics_path = Path(shutil.copy(metrics_path, copy_path))
            runner.logger.info(f'The metrics are in {format_path(metrics_path)}')
            if metric.out_file:
                runner.logger.info(f'The detections are in {metric.out_file}')

    def _prepare_evaluation(self, runner: Runner, loop: ValLoop | TestLoop) -> None:
        model = unwrap_localizer(runner.model)
        metrics = get_localization_metrics(loop)
        source = mmengine_internals.get_load_from(runner)
        if source is not None:
            checkpoint = read_checkpoint(source)
            validate_held_out(checkpoint['meta'], loop.dataloader.dataset, source)
            compatibility.load_trained_model(
                model, runner.cfg, checkpoint, source, loop.dataloader.dataset
            )
            runner.call_hook('after_load_checkpoint', checkpoint=checkpoint)
            _configure_metrics_files(metrics, checkpoint, source, Path(runner.log_dir))
        elif not self._has_trained_weights:
            raise InputError(
                'There is no checkpoint to evaluate. Set `load_from`.',
                code='missing_checkpoint',
                option='load_from',
            )
        for metric in metrics:
            metric.set_default_min_score(float(model.default_min_score))


def _configure_metrics_files(
    metrics: list[LocalizationMetric], checkpoint: Checkpoint, source: str, log_dir: Path
) -> None:
    """Give each metric a default output file, and the checkpoint's provenance to store in it."""
    meta = checkpoint['meta']
    provenance = dict(
        checkpoint=source,
        seed=meta['seed'],
        steps=meta['iter'],
        # The label set of training, which may differ from the one in the current config.
        label_set=meta['data'].get('label_set'),
    )
    for number, metric in enumerate(metrics, start=1):
        file_name = 'metrics.json' if number == 1 else f'metrics_{number}.json'
        metric.report_file = metric.report_file or str(log_dir / file_name)
        metric.extra_info = provenance | metric.extra_info

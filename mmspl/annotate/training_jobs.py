"""The jobs that ``TrainingTask`` runs, by name, in its worker process."""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from mmspl.active_learning.self_training import STUDENT_RUN
from mmspl.annotate.model_files import replace_model
from mmspl.annotate.project_paths import ProjectPaths
from mmspl.annotate.worker import ProgressReporter
from mmspl.apis.active_learning import describe_validation, detect_for_review, run_self_training
from mmspl.engine.checkpoints import FORMAT_VERSION, read_checkpoint, write_checkpoint
from mmspl.structures import Points, Segments

# isort: split
# After mmspl.apis, which patches the OpenMMLab packages on import.
from mmengine.hooks import Hook
from mmengine.runner import Runner

_DETECTION_STAGE_TITLES = {'ranking': 'Ranking stretches', 'detecting': 'Finding actions'}


class _ProgressHook(Hook):
    """Reports the fraction of completed training iterations."""

    def __init__(self, report_progress: ProgressReporter) -> None:
        self._report_progress = report_progress

    def after_fold_iter(self, runner: Runner, fraction: float) -> None:
        self._report_progress('Testing on held-out clicks', fraction)

    def after_train_iter(self, runner: Runner, *args: Any, **kwargs: Any) -> None:
        is_student = Path(runner.work_dir).name == STUDENT_RUN
        stage = 'Training again, with unwatched time' if is_student else 'Training'
        self._report_progress(stage, (runner.iter + 1) / runner.max_iters)


def train_model(
    report_progress: ProgressReporter,
    paths: ProjectPaths,
    points: Points,
    reviewed: Segments,
    durations: Mapping[str, float],
    config_overrides: Mapping[str, Any],
) -> tuple[Path, dict[str, Any]]:
    """Replace the project's training runs with new ones. The project's model stays.

    Args:
        report_progress: Receives the run's title and its completed fraction.
        paths: The project's paths.
        points: Points, annotated segments and negative intervals.
        reviewed: The fully annotated intervals.
        durations: The duration in seconds of each video that has features.
        config_overrides: Overrides of the training config, by dotted key.

    Returns:
        The new checkpoint, and the metadata for its detections. The metadata has only built-in
        types, so that unpickling it imports nothing in the server.
    """
    for config_path in list(paths.training.glob('*/config.py')):
        shutil.rmtree(config_path.parent)
    hooks = [{'type': _ProgressHook, 'report_progress': report_progress}]
    result = run_self_training(
        paths.training,
        paths.features,
        points,
        reviewed,
        durations,
        config_overrides,
        hooks,
        accept=['early_events'],  # That check targets manually typed times.
    )
    validation = describe_validation(result.initial_checkpoint, points, reviewed)
    return result.checkpoint, result.to_metadata() | validation


def update_detections(
    report_progress: ProgressReporter,
    paths: ProjectPaths,
    checkpoint: Path,
    metadata: Mapping[str, Any],
    video_names: Sequence[str],
    points: Points,
    reviewed: Segments,
) -> None:
    """Detect actions and rank unreviewed intervals, then make ``checkpoint`` the project's model.

    Args:
        report_progress: Receives the stage's title and its completed fraction.
        paths: The project's paths.
        checkpoint: The model. It is moved only at the end, so canceling keeps the previous one.
        metadata: Entries for the detections' ``meta``.
        video_names: Videos with features, which may include some that training did not have.
        points: Points, annotated segments and negative intervals.
        reviewed: The fully annotated intervals.
    """

    def report_stage(stage: str, fraction: float) -> None:
        report_progress(_DETECTION_STAGE_TITLES[stage], fraction)

    detections = detect_for_review(
        paths.training,
        checkpoint,
        paths.features,
        video_names,
        points,
        reviewed,
        metadata,
        report_stage,
    )
    replace_model(paths, checkpoint, detections)


def rename_model_classes(
    report_progress: ProgressReporter, path: Path, new_names: Mapping[str, str]
) -> None:
    """Rewrite a checkpoint with other class names.

    Args:
        report_progress: Unused.
        path: The checkpoint.
        new_names: The new class names by the old ones.
    """
    checkpoint = read_checkpoint(path)
    checkpoint['meta']['format_version'] = FORMAT_VERSION  # Reading has migrated it.
    data_info = checkpoint['meta']['data']
    data_info['classes'] = [new_names.get(name, name) for name in data_info['classes']]
    write_checkpoint(checkpoint, path)

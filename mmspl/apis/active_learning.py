"""The model's side of the annotation loop: self-training, its validation, and detection."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from mmspl.active_learning.reviewed_intervals import compute_reviewed_mask
from mmspl.active_learning.self_training import (
    STUDENT_RUN,
    TEACHER_RUN,
    SelfTrainingResult,
    Teacher,
    find_suspected_mislabels,
    train_teacher_and_student,
)
from mmspl.active_learning.uncertainty_sampling import (
    RANKED_INTERVALS_KEY,
    rank_unreviewed_intervals,
)
from mmspl.apis.config import load_config
from mmspl.apis.inference import collect_results, inference_localizer, init_localizer
from mmspl.apis.init.from_reviewed import init_config_from_reviewed
from mmspl.apis.label import label
from mmspl.apis.train import train
from mmspl.engine.checkpoints import read_cross_validation
from mmspl.engine.work_dir import FINAL_CHECKPOINT
from mmspl.fileio.results import Results
from mmspl.labeling.findings import class_findings
from mmspl.scoring.agreement import compute_agreement
from mmspl.structures import Points, Segments

if TYPE_CHECKING:
    from mmaction.structures import ActionDataSample

    from mmspl.models import PointLocalizer

DetectionStage = Literal['ranking', 'detecting']

_CONFIG_NAME = 'config.py'
# Pseudo points lie at the centers of their instances, which the labeler would
# mistake for annotation lag.
_STUDENT_OPTIONS = {'model.labeler.find_late': False}


def run_self_training(
    work_dir: Path,
    feature_directory: Path,
    points: Points,
    reviewed: Segments,
    durations: Mapping[str, float],
    options: Mapping[str, Any] | None = None,
    hooks: Sequence[Mapping[str, Any]] = (),
    **init_options: Any,
) -> SelfTrainingResult:
    """Train on partly annotated videos, then again with pseudo points in the unreviewed time.

    Args:
        work_dir: A new or empty directory. Each run gets a subdirectory with its config,
            annotations and checkpoint.
        feature_directory: Contains ``NAME.npy`` for each video in ``durations``.
        points: Points, annotated segments and negative intervals, in reviewed time or not.
        reviewed: The intervals in which every action has a point.
        durations: The duration of every video in seconds, annotated or not.
        options: Overrides of each run's config, by dotted key.
        hooks: Configs of further ``custom_hooks``.
        **init_options: Further arguments of ``init_config``.

    Returns:
        The checkpoints, and diagnostics of the annotations.
    """

    def train_model(run_name: str, run_points: Points, run_reviewed: Segments) -> Path:
        run_directory = work_dir / run_name
        config_path = init_config_from_reviewed(
            run_directory / _CONFIG_NAME,
            feature_directory,
            run_points,
            run_reviewed,
            durations,
            **init_options,
        )
        if run_name == STUDENT_RUN:
            teacher_options = _read_selected_options(work_dir / TEACHER_RUN / FINAL_CHECKPOINT)
            config = load_config(
                config_path, {**_STUDENT_OPTIONS, **teacher_options, **(options or {})}
            )
            config.cross_validation = None  # It would score the teacher's own detections.
        else:
            config = load_config(config_path, options)
        config.custom_hooks = [*config.get('custom_hooks', []), *hooks]
        train(config, run_directory)
        return run_directory / FINAL_CHECKPOINT

    def load_teacher(checkpoint: Path) -> Teacher:
        model = init_localizer(checkpoint)
        assert model.labels is not None
        segments = label(checkpoint.with_name(_CONFIG_NAME), checkpoint)
        predictions = (_predict_video(model, feature_directory, name) for name in durations)
        return Teacher(
            findings=class_findings(model.labels, model.classes),
            suspected_mislabels=find_suspected_mislabels(segments, model.labels.instances),
            detect_actions=lambda: collect_results(model, predictions),
        )

    return train_teacher_and_student(points, reviewed, train_model, load_teacher)


def describe_validation(checkpoint: Path, points: Points, reviewed: Segments) -> dict[str, Any]:
    """Return how a model's out-of-fold detections agree with the annotations.

    Args:
        checkpoint: A model that was trained without pseudo points.
        points: Points, annotated segments and negative intervals.
        reviewed: The intervals in which every action has a point.

    Returns:
        JSON values for the ``meta`` of detections: ``class_metrics`` and ``agreement``. There are
        none if the model was not cross-validated, or if no time is reviewed.
    """
    result = read_cross_validation(checkpoint)
    if result is None or not set(reviewed.videos) & set(result.detections.videos):
        return {}
    reviewed_points = points.select_rows(compute_reviewed_mask(points, reviewed))
    agreement = compute_agreement(result.detections, reviewed_points, reviewed)
    agreement.description = 'out-of-fold detections'
    return {
        'class_metrics': [metrics.to_dict() for metrics in result.class_metrics],
        'agreement': agreement.to_dict(),
    }


def detect_for_review(
    work_dir: Path,
    checkpoint: Path,
    feature_directory: Path,
    video_names: Sequence[str],
    points: Points,
    reviewed: Segments,
    metadata: Mapping[str, Any] | None = None,
    report_progress: Callable[[DetectionStage, float], None] | None = None,
) -> Results:
    """Detect actions and rank the unreviewed intervals, to select what is annotated next.

    Args:
        work_dir: The directory of :func:`run_self_training`. Its teacher ranks the intervals, since
            the student is overconfident at its pseudo points. Without one, ``checkpoint`` does.
        checkpoint: The model that detects.
        feature_directory: Contains ``NAME.npy`` for each of ``video_names``.
        video_names: The videos, which may include some that training did not have.
        points: Points, annotated segments and negative intervals.
        reviewed: The intervals in which every action has a point.
        metadata: Entries for the result's ``meta``, such as ``SelfTrainingResult.to_metadata()``.
        report_progress: Called before each video with the stage and its completed fraction.

    Returns:
        All detections, including those below the score threshold, with the ``meta`` that
        ``rank_doubtful_detections`` and ``get_suggested_intervals`` read.
    """

    def iter_predictions(
        model: 'PointLocalizer', stage: DetectionStage, min_score: float | None = None
    ) -> Iterator['ActionDataSample']:
        for index, name in enumerate(video_names):
            if report_progress is not None:
                report_progress(stage, index / len(video_names))
            yield _predict_video(model, feature_directory, name, min_score)

    teacher_checkpoint = work_dir / TEACHER_RUN / FINAL_CHECKPOINT
    model = init_localizer(teacher_checkpoint if teacher_checkpoint.exists() else checkpoint)
    intervals = rank_unreviewed_intervals(iter_predictions(model, 'ranking'), points, reviewed)

    model = init_localizer(checkpoint)
    detections = collect_results(model, iter_predictions(model, 'detecting', min_score=0))
    detections.meta |= {
        **(metadata or {}),
        RANKED_INTERVALS_KEY: [list(interval) for interval in intervals],
        'default_min_score': float(model.default_min_score),
    }
    return detections


def _read_selected_options(checkpoint: Path) -> dict[str, Any]:
    """Return the settings that a run's cross-validation selected, as config overrides."""
    result = read_cross_validation(checkpoint)
    settings = result.selected_settings if result else {}
    return {f'model.{key}': value for key, value in settings.items()}


def _predict_video(
    model: 'PointLocalizer', feature_directory: Path, name: str, min_score: float | None = None
) -> 'ActionDataSample':
    """Return the model's prediction for the stored features of one video."""
    return inference_localizer(model, feature_directory / f'{name}.npy', min_score, name=name)

"""Background training, and detection in videos that the model has not processed yet."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from typing_extensions import override

from mmspl.annotate.background_task import BackgroundTask
from mmspl.annotate.class_renames import RENAME_COUNT_KEY
from mmspl.annotate.detection_store import DetectionStore
from mmspl.annotate.extraction_task import ExtractionTask
from mmspl.annotate.model_files import finish_model_replacement
from mmspl.annotate.project import Project
from mmspl.annotate.project_paths import ProjectPaths
from mmspl.annotate.schemas import (
    PointRow,
    ReviewedRow,
    convert_rows_to_points,
    convert_rows_to_segments,
)
from mmspl.annotate.video_catalog import VideoCatalog
from mmspl.annotate.worker import Worker
from mmspl.errors import InputError
from mmspl.formatting import format_count, format_names
from mmspl.structures import Points, Segments
from mmspl.structures.events import ANY_CLASS


class TrainingData(NamedTuple):
    """A snapshot of the usable annotations.

    Attributes:
        points: Points, annotated segments and negative intervals.
        reviewed: The fully annotated intervals.
        durations: The duration in seconds of each video that has features.
    """

    points: Points
    reviewed: Segments
    durations: dict[str, float]


class TrainingTask(BackgroundTask):
    """Trains on a snapshot of the annotations, and then detects actions in all videos.

    Args:
        paths: The project's paths.
        catalog: The videos.
        project: The annotations.
        extraction: The task that provides the features.
        detections: The current model's detections.
        config_overrides: Overrides of the training config, by dotted key.
    """

    def __init__(
        self,
        paths: ProjectPaths,
        catalog: VideoCatalog,
        project: Project,
        extraction: ExtractionTask,
        detections: DetectionStore,
        config_overrides: Mapping[str, Any],
    ) -> None:
        super().__init__('mmspl.annotate.training_jobs', paths.worker_log)
        self._paths = paths
        self._catalog = catalog
        self._project = project
        self._extraction = extraction
        self._detections = detections
        self._config_overrides = config_overrides
        # The videos of the last automatic detection, so that a failed one is not retried forever.
        self._attempted_names: set[str] = set()
        self._annotation_error: InputError | None = None
        self._snapshot_rename_count = 0

    def start_training(self) -> None:
        """Start to train, unless a run is in progress."""
        self._extraction.start_extraction()  # A retry, if it failed on a full disk or a download.
        self._start_thread(self._train_and_detect)

    @override
    def get_state(self) -> dict[str, Any]:
        if self.error and self.error is self._annotation_error and not self.is_running:
            with suppress(InputError):
                self._load_trainable_annotations()
                self.error = None  # The user has resolved it.
        return super().get_state()

    def update_stale_detections(self) -> None:
        """Start detection with the current model if extraction has finished with new videos."""
        detections = self._detections.load_detections()
        if detections is None or self.is_running or self._extraction.is_running:
            return
        names = self._extraction.completed_names
        if names != self._attempted_names and names - set(detections.videos):
            self._attempted_names = set(names)
            self._start_thread(self._detect_with_current_model)

    def collect_training_data(self) -> TrainingData:
        """Wait for the annotated videos' features, and return the usable annotations.

        The project gets a notice of the videos that are skipped.

        Raises:
            InputError: If extraction fails, or no usable video has a positive annotation.
        """
        try:
            points, reviewed = self._load_trainable_annotations()
        except InputError as error:
            self._annotation_error = error
            raise
        self._snapshot_rename_count = len(self._project.renames)
        annotated_names = {row.video for row in points} | {row.video for row in reviewed}
        self._wait_for_features(annotated_names)
        durations = {
            name: self._catalog.measure_duration(name)
            for name in sorted(self._extraction.completed_names)
        }

        usable_points = [row for row in points if row.video in durations]
        if unusable_names := sorted(annotated_names - durations.keys()):
            self._project.notices.append(
                f'Training skips {format_count(len(points) - len(usable_points), "click")} in '
                f'{format_count(len(unusable_names), "video")}, unreadable or missing: '
                f'{format_names(unusable_names, 3)}.'
            )
        class_names = {row.label for row in usable_points if not row.is_negative}
        if not class_names:
            raise InputError('No video with a click can be used.', code='no_usable_videos')
        # The model has no output for a class that has only negatives.
        class_names.add(ANY_CLASS)
        return TrainingData(
            convert_rows_to_points([row for row in usable_points if row.class_name in class_names]),
            convert_rows_to_segments([row for row in reviewed if row.video in durations]),
            durations,
        )

    def _load_trainable_annotations(self) -> tuple[list[PointRow], list[ReviewedRow]]:
        points, reviewed = self._project.load_annotations()
        if all(row.is_negative for row in points):
            raise InputError(
                'There is nothing to learn from yet. Click on some actions first.',
                code='no_annotations',
            )
        return points, reviewed

    @contextmanager
    def _open_worker(self) -> Iterator[Worker]:
        """Yield a worker, and leave a consistent model even if it is killed while replacing it."""
        try:
            with self._start_worker() as worker:
                yield worker
        finally:
            finish_model_replacement(self._paths)

    def _wait_for_features(self, names: set[str]) -> None:
        while pending_names := names.intersection(self._extraction.get_pending_names()):
            if error := self._extraction.error:
                raise InputError.from_diagnostics(error.diagnostics)
            self._set_progress('Waiting for features', 1 - len(pending_names) / len(names))
            self._raise_if_canceled(timeout=0.1)

    def _train_and_detect(self) -> None:
        with self._open_worker() as worker:  # It imports torch during the wait for features.
            data = self.collect_training_data()
            self._set_progress('Starting', None)
            checkpoint, metadata = worker.run_job(
                'train_model', self._set_progress, self._paths, *data, self._config_overrides
            )
            metadata[RENAME_COUNT_KEY] = self._snapshot_rename_count
            self._run_detection(worker, checkpoint, metadata)

    def _detect_with_current_model(self) -> None:
        with self._open_worker() as worker:
            metadata = self._detections.require_detections().meta
            self._run_detection(worker, self._paths.model, metadata)

    def _run_detection(self, worker: Worker, checkpoint: Path, metadata: Mapping[str, Any]) -> None:
        # The last valid rows: load_annotations() raises while a file is invalid, which would
        # discard the new model.
        worker.run_job(
            'update_detections',
            self._set_progress,
            self._paths,
            checkpoint,
            metadata,
            sorted(self._extraction.completed_names),
            convert_rows_to_points(self._project.points.rows),
            convert_rows_to_segments(self._project.reviewed.rows),
        )

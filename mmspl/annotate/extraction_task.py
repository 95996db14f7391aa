"""Background feature extraction for all of a project's videos."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from typing_extensions import override

from mmspl.annotate.background_task import BackgroundTask
from mmspl.annotate.project import Project
from mmspl.annotate.project_paths import ProjectPaths
from mmspl.annotate.video_catalog import VideoCatalog
from mmspl.annotate.worker import Worker, WorkerDiedError
from mmspl.errors import InputError


class ExtractionTask(BackgroundTask):
    """Extracts features from the videos, annotated ones first, or from their pose tracks.

    Args:
        paths: The project's paths.
        catalog: The videos. It receives the error of each that fails.
        project: The annotations, which set the order.
        extractor_options: Arguments of ``make_extractor``.
        track_directory: Pose tracks to use instead of the frames, if any.

    Attributes:
        completed_names: The videos whose features are up to date.
    """

    def __init__(
        self,
        paths: ProjectPaths,
        catalog: VideoCatalog,
        project: Project,
        extractor_options: Mapping[str, Any],
        track_directory: Path | None,
    ) -> None:
        super().__init__('mmspl.annotate.extraction_jobs', paths.worker_log)
        self.completed_names: set[str] = set()
        self._paths = paths
        self._catalog = catalog
        self._project = project
        self._extractor_options = extractor_options
        self._track_directory = track_directory

    def start_extraction(self) -> None:
        """Start to extract the pending videos, unless there are none or a run is in progress."""
        if not self.get_pending_names():
            return
        self._start_thread(self._extract_tracks if self._track_directory else self._extract_videos)

    def get_pending_names(self) -> list[str]:
        """Return the videos that have neither features nor an error."""
        return [
            name
            for name in self._catalog.video_paths
            if name not in self.completed_names and name not in self._catalog.errors
        ]

    @override
    def get_state(self) -> dict[str, Any]:
        return super().get_state() | {
            'completed_count': len(self.completed_names),
            'pending_count': len(self.get_pending_names()),
        }

    def _extract_videos(self) -> None:
        # A video that kills the worker gets an error, and a new worker continues with the others.
        while self.get_pending_names():
            with self._start_worker() as worker:
                worker.run_job('load_extractor', self._set_progress, self._extractor_options)
                self._extract_until_worker_dies(worker)

    def _extract_until_worker_dies(self, worker: Worker) -> None:
        while pending_names := self.get_pending_names():
            name = self._select_next_video(pending_names)
            try:
                self._extract_video(worker, name)
            except InputError as error:
                self._raise_if_canceled()  # Canceling kills the worker, but the video is valid.
                self._catalog.errors[name] = error
                if isinstance(error, WorkerDiedError):
                    return
            else:
                self.completed_names.add(name)

    def _select_next_video(self, pending_names: list[str]) -> str:
        annotated_names = self._project.get_annotated_names()
        return next((name for name in pending_names if name in annotated_names), pending_names[0])

    def _extract_video(self, worker: Worker, name: str) -> None:
        self._catalog.measure_duration(name)  # Training needs it, so it must fail here if at all.
        worker.run_job(
            'extract_video_features',
            self._set_progress,
            self._extractor_options,
            name,
            self._catalog.video_paths[name],
            self._paths.features,
        )

    def _extract_tracks(self) -> None:
        video_paths = {name: self._catalog.video_paths[name] for name in self.get_pending_names()}
        with self._start_worker() as worker:
            errors = worker.run_job(
                'extract_track_features',
                self._set_progress,
                video_paths,
                self._track_directory,
                self._extractor_options.get('snippet_seconds'),
                self._paths.features,
            )
        self._catalog.errors |= errors
        self.completed_names |= video_paths.keys() - errors.keys()

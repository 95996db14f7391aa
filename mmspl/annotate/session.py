"""An open project with its videos and background tasks."""

import threading
import zlib
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock, Timeout

from mmspl.active_learning.doubtful_detections import LabeledInterval, rank_doubtful_detections
from mmspl.annotate.address import load_address
from mmspl.annotate.detection_store import DetectionStore
from mmspl.annotate.extraction_task import ExtractionTask
from mmspl.annotate.model_files import finish_model_replacement
from mmspl.annotate.previews import PreviewReader
from mmspl.annotate.project import Project
from mmspl.annotate.project_paths import ProjectPaths
from mmspl.annotate.project_settings import Settings, update_settings
from mmspl.annotate.schemas import convert_rows_to_segments
from mmspl.annotate.training_task import TrainingTask
from mmspl.annotate.video_catalog import VideoCatalog
from mmspl.errors import InputError
from mmspl.fileio.directories import find_videos
from mmspl.fileio.features.sidecar import read_sidecar
from mmspl.formatting import format_count, format_names
from mmspl.structures.events import get_label_names

if TYPE_CHECKING:
    from mmspl.active_learning.uncertainty_sampling import VideoInterval

# Lets the page load before the worker competes for the CPU by importing torch.
_EXTRACTION_DELAY_SECONDS = 2


class Session:
    """The state that the routes operate on. Create it with :func:`open_session`.

    Args:
        paths: The project's paths.
        video_paths: The video files by name.
        settings: The project's effective settings.
    """

    def __init__(
        self, paths: ProjectPaths, video_paths: Mapping[str, Path], settings: Settings
    ) -> None:
        self.paths = paths
        self.catalog = VideoCatalog(video_paths, paths.playable_copies)
        self.previews = PreviewReader()
        self.project = Project(paths, video_paths)
        self.detections = DetectionStore(paths.detections, self.project)
        self._report_detached_annotations()
        track_directory = Path(settings.track_directory) if settings.track_directory else None
        self.extraction = ExtractionTask(
            paths, self.catalog, self.project, settings.extractor_options, track_directory
        )
        self.training = TrainingTask(
            paths,
            self.catalog,
            self.project,
            self.extraction,
            self.detections,
            settings.config_overrides,
        )
        self._extraction_timer = threading.Timer(
            _EXTRACTION_DELAY_SECONDS, self.extraction.start_extraction
        )

    def start_background_tasks(self) -> None:
        """Start to measure the videos and, after a delay, to extract their features."""
        threading.Thread(target=self.catalog.measure_all_durations, daemon=True).start()
        self._extraction_timer.start()

    def close(self) -> None:
        """Cancel all background work, and close the open video."""
        self._extraction_timer.cancel()
        self.training.cancel_run()
        self.extraction.cancel_run()
        self.catalog.close()
        self.previews.close()

    def get_suggested_intervals(self) -> list['VideoInterval']:
        """Return the unreviewed intervals of the usable videos, by descending uncertainty."""
        # Deferred, because importing numba would delay the server's start.
        from mmspl.active_learning.uncertainty_sampling import get_suggested_intervals

        _, reviewed = self.project.load_annotations()
        detections = self.detections.require_detections()
        usable_names = self.catalog.get_usable_names()
        intervals = get_suggested_intervals(detections, convert_rows_to_segments(reviewed))
        return [interval for interval in intervals if interval.video in usable_names]

    def rank_doubtful_detections(self) -> list[LabeledInterval]:
        """Return the uncorrected rows of the results in usable videos, the most doubtful first."""
        usable_names = self.catalog.get_usable_names()
        rows = rank_doubtful_detections(self.detections.load_merged_results())
        return [row for row in rows if row.video in usable_names]

    def describe_video_results(self, name: str) -> dict[str, Any]:
        """Return one video's rows of the results, and which of its time the model cannot judge.

        A row is the start, the end, the class name, the score and the source.
        """
        sidecar = read_sidecar(self.paths.features / f'{name}.npy') or {}
        description = {
            'rows': [],
            'invalid_intervals': sidecar.get('invalid_intervals', []),
            'is_out_of_distribution': False,
        }
        detections = self.detections.load_detections()
        if detections is None or name not in detections.videos:
            return description
        rows = self.detections.load_merged_results(only_video=name)
        assert rows.scores is not None and rows.sources is not None
        columns = get_label_names(rows), rows.scores.tolist(), rows.sources.tolist()
        recording = rows.get_recording(name)
        return {
            'rows': list(zip(*rows.spans.T.tolist(), *columns, strict=True)),
            'invalid_intervals': recording.invalid_intervals,
            'is_out_of_distribution': recording.is_out_of_distribution,
        }

    def describe_model(self) -> dict[str, Any]:
        """Return the model's validation, and the videos that are out of its distribution."""
        detections = self.detections.load_current_detections()
        return {
            'class_metrics': detections.meta.get('class_metrics'),
            'agreement': detections.meta.get('agreement'),
            'out_of_distribution_videos': [
                name for name, info in detections.recordings.items() if info.is_out_of_distribution
            ],
        }

    def poll_state(self, revision: str | None, catalog_revision: str | None) -> dict[str, Any]:
        """Start any detection that is due, and return the state for the page.

        Args:
            revision: The revision of the client's tables. ``tables`` is omitted if it is current.
            catalog_revision: That of the client's video list; likewise for ``videos``.

        Returns:
            Values for JSON, in which errors are ``InputError`` objects.
        """
        self.training.update_stale_detections()
        videos = [
            (name, self.catalog.durations.get(name), self.catalog.errors.get(name))
            for name in self.catalog.video_paths
        ]
        state = self.project.get_state(revision) | {
            'project_directory': str(self.paths.root),
            'catalog_revision': str(zlib.crc32(ascii(videos).encode())),
            'extraction': self.extraction.get_state(),
            'training': self.training.get_state(),
            'model': self.detections.get_state(),
        }
        if state['catalog_revision'] != catalog_revision:
            state['videos'] = videos
        return state

    def _report_detached_annotations(self) -> None:
        """Exclude the replaced videos, and add notices of them and of the missing ones."""
        for name in self.project.replaced_names:
            self.catalog.errors[name] = error = InputError(
                f'The file of {name!r} is not the one that was annotated, so its clicks are left '
                'out. Restore that file. If this is the same recording, delete its line in '
                f'{self.paths.fingerprints.name} and restart.',
                code='replaced_video',
            )
            self.project.notices.append(str(error))
        if names := sorted(self.project.get_annotated_names() - self.catalog.video_paths.keys()):
            self.project.notices.append(
                f'The clicks of {format_count(len(names), "missing video")} are kept, but left '
                f'out of training: {format_names(names, 3)}.'
            )


@contextmanager
def open_session(
    video_location: Path, project_directory: Path | None, settings: Settings
) -> Iterator[Session]:
    """Open or create a project, and lock it against other processes.

    Args:
        video_location: A directory of videos, or one video.
        project_directory: By default, a sibling of ``video_location`` with the suffix ``_mmspl``.
        settings: Settings to merge into the stored ones.

    Yields:
        The session. Its background tasks are not started yet, and are canceled on exit.

    Raises:
        InputError: If the directory has unrelated files, cannot be created, or is locked.
    """
    video_location = video_location.expanduser().resolve()
    video_paths = find_videos(video_location)
    if project_directory is None:
        stem = video_location.name if video_location.is_dir() else video_location.stem
        project_directory = video_location.with_name(f'{stem}_mmspl')
    paths = ProjectPaths(project_directory.expanduser().resolve())
    _create_project_directory(paths)
    try:
        lock = FileLock(paths.lock).acquire(timeout=0)
    except Timeout:
        raise InputError(
            f'The project is already open at {load_address(paths).format_url()}',
            code='project_locked',
            location=paths.root,
        ) from None
    with lock:
        for path in paths.playable_copies.glob('.*.partial.mp4'):  # Left by a killed process.
            path.unlink()
        finish_model_replacement(paths)
        with closing(Session(paths, video_paths, update_settings(paths, settings))) as session:
            yield session


def _create_project_directory(paths: ProjectPaths) -> None:
    if paths.has_conflicting_files():
        raise InputError(
            'Contains files that a project would overwrite. Set `project` to a new directory.',
            code='project_directory_conflict',
            location=paths.root,
            option='project',
        )
    try:
        paths.cache.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f'Cannot create the project directory: {error.strerror}. Set `project` to another.',
            code='os_error',
            location=paths.root,
            option='project',
        ) from None

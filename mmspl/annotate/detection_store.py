"""The detections of a project's current model, and their merge with the annotations."""

import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from mmspl.annotate.class_renames import RENAME_COUNT_KEY, apply_renames, rename_detected_classes
from mmspl.annotate.project import Project
from mmspl.annotate.schemas import convert_rows_to_points, convert_rows_to_segments
from mmspl.errors import InputError
from mmspl.fileio.results import Results, read_results


class DetectionStore:
    """A results file, cached until its modification time changes.

    Args:
        path: The project's ``detections.json``, which need not exist.
        project: The annotations.
    """

    def __init__(self, path: Path, project: Project) -> None:
        self._path = path
        self._project = project
        self._lock = threading.Lock()
        self._version = ''
        self._detections: Results | None = None

    def load_detections(self) -> Results | None:
        """Return all detections regardless of their score, or None before the first training."""
        with self._lock:
            version = str(self._path.stat().st_mtime_ns) if self._path.exists() else ''
            if version != self._version:
                self._version = version
                self._detections = None
                # A corrupt file counts as missing; training rewrites it.
                with suppress(InputError):
                    self._detections = read_results(self._path)
            return self._detections

    def require_detections(self) -> Results:
        """Return all detections, or raise ``InputError`` if there is no model."""
        detections = self.load_detections()
        if detections is None:
            raise InputError('There is no model yet. Train one first.', code='missing_model')
        return detections

    def resolve_class_names(self, detections: Results) -> dict[str, str]:
        """Return the current name of each class of ``detections``, by its name in the model."""
        renames = self._project.renames[detections.meta.get(RENAME_COUNT_KEY, 0) :]
        return {name: apply_renames(name, renames) for name in detections.labels}

    def load_current_detections(self) -> Results:
        """Return the detections of the project's current classes, under their current names."""
        detections = self.require_detections()
        class_names = {row.name for row in self._project.classes.rows}
        class_names |= {row.class_name for row in self._project.points.rows}
        new_names = {
            old_name: new_name
            for old_name, new_name in self.resolve_class_names(detections).items()
            if new_name in class_names
        }
        return rename_detected_classes(detections, new_names)

    def load_merged_results(self, only_video: str | None = None) -> Results:
        """Return what the timeline shows and every export holds: annotations over detections.

        Args:
            only_video: Omit the rows of all other videos.

        Raises:
            InputError: If there is no model, or one of the project's tables cannot be read.
        """
        # Deferred, because importing numba would delay the server's start.
        from mmspl.scoring.merging import merge_annotations

        points, reviewed = self._project.load_annotations()
        detections = self.load_current_detections()
        video_names = set(detections.videos)
        return merge_annotations(
            detections,
            convert_rows_to_points([row for row in points if row.video in video_names]),
            convert_rows_to_segments([row for row in reviewed if row.video in video_names]),
            only_video=only_video,
        )

    def get_state(self) -> dict[str, Any] | None:
        """Return the model's summary for the page, or None if there is no model."""
        detections = self.load_detections()
        if detections is None:
            return None
        # The version changes with the detections.
        return {'version': self._version, 'video_count': len(detections.videos)}

"""A project's classes, points and reviewed intervals, stored as CSV files."""

import hashlib
import threading
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from mmspl.annotate import schemas
from mmspl.annotate.class_renames import update_stale_labels
from mmspl.annotate.csv_store import CsvStore, RowT
from mmspl.annotate.json_files import read_json_file
from mmspl.annotate.project_paths import ProjectPaths
from mmspl.annotate.schemas import Change, Edit, PointRow, Rename, ReviewedRow
from mmspl.annotate.video_identity import ExactNameIndex, FingerprintStore
from mmspl.errors import InputError
from mmspl.fileio.annotations import Paths
from mmspl.fileio.names import NameIndex, normalize_label
from mmspl.fileio.outputs import write_json


class Project:
    """The three annotation tables.

    ``get_state``, ``load_annotations`` and ``apply_edit`` are thread-safe, and first load any
    external changes. A revision is a hash of the three files.

    Args:
        paths: The project's paths.
        video_paths: The project's video files by name.

    Attributes:
        classes: The store of ``ClassRow``.
        points: The store of ``PointRow``.
        reviewed: The store of ``ReviewedRow``.
        renames: Every renaming of classes, in chronological order.
        replaced_names: The videos whose file is not the one that was annotated.
        notices: Messages that the user has not dismissed yet.
    """

    def __init__(self, paths: ProjectPaths, video_paths: Mapping[str, Path]) -> None:
        def open_store(
            path: Path,
            read_rows: Callable[[Path], set[RowT]],
            format_rows: Callable[[Iterable[RowT]], str],
        ) -> CsvStore[RowT]:
            return CsvStore(path, read_rows, format_rows, paths.cache / path.name, paths.backups)

        self._video_index = ExactNameIndex(video_paths)
        self._renames_path = paths.renames
        self.renames = read_json_file(paths.renames, list[Rename], [])
        # The classes come first, because the points' labels take their spelling.
        self.classes = open_store(
            paths.classes, schemas.read_class_rows, schemas.format_classes_csv
        )
        self.points = open_store(paths.points, self._read_own_rows, schemas.format_points_csv)
        self.reviewed = open_store(
            paths.reviewed,
            partial(schemas.read_reviewed_rows, video_index=self._video_index),
            schemas.format_reviewed_csv,
        )
        self.notices: list[str] = []
        # By the name of the corresponding field of Edit.
        self._stores: dict[str, CsvStore[Any]] = {
            'classes': self.classes,
            'points': self.points,
            'reviewed': self.reviewed,
        }
        self._applied_edit_ids: set[str] = set()
        self._lock = threading.Lock()
        self._reload_stores()
        self._fingerprints = FingerprintStore(paths.fingerprints, video_paths)
        annotated_names = self.get_annotated_names()
        self.replaced_names = self._fingerprints.find_replaced_videos(annotated_names)
        if not self._get_errors():  # Otherwise, rows may be missing.
            self._fingerprints.record_videos(annotated_names)

    def get_annotated_names(self) -> set[str]:
        """Return the videos that have a point or a reviewed interval, including missing ones."""
        return {row.video for row in self.points.rows} | {row.video for row in self.reviewed.rows}

    def read_foreign_rows(self, paths: Paths, options: Mapping[str, Any]) -> set[PointRow]:
        """Return the annotations in any files, with this project's spelling of each name.

        Args:
            paths: Annotation files or directories.
            options: Options of ``read_points``.
        """
        # The name of a missing video must not resolve to a video with a similar name.
        video_index = NameIndex([*self._video_index.names, *sorted(self.get_annotated_names())])
        class_names = [row.name for row in self.classes.rows]
        rows = schemas.read_point_rows(paths, options, video_index, class_names)
        return set(update_stale_labels(rows, self.renames, class_names))

    def get_state(self, client_revision: str | None) -> dict[str, Any]:
        """Return the revision, errors and notices, and the tables if the client's are stale."""
        with self._lock:
            self._reload_stores()
            state: dict[str, Any] = {
                'revision': self._compute_revision(),
                'errors': self._get_errors(),
                'notices': list(self.notices),
            }
            if state['revision'] != client_revision:
                state['renames'] = self.renames
                state['tables'] = {name: store.rows for name, store in self._stores.items()}
            return state

    def load_annotations(self) -> tuple[list[PointRow], list[ReviewedRow]]:
        """Return the sorted points and reviewed intervals.

        Raises:
            InputError: If one of the three files cannot be read.
        """
        with self._lock:
            self._reload_stores()
            if errors := self._get_errors():
                raise InputError.from_diagnostics(
                    diagnostic for error in errors for diagnostic in error.diagnostics
                )
            return self.points.rows, self.reviewed.rows

    def apply_edit(self, edit: Edit) -> tuple[str | None, str]:
        """Validate and save an edit.

        Returns:
            The revisions before and after the edit. The first is None if the edit was applied
            already, or if the saved rows differ from the edit's.

        Raises:
            InputError: If the edit is invalid. A retry would fail too.
            OSError: If it cannot be saved now. A retry may succeed.
        """
        with self._lock:
            self._reload_stores()
            base_revision = self._compute_revision()
            if edit.id and edit.id in self._applied_edit_ids:
                return None, base_revision
            _validate_intervals(edit)
            self._validate_videos(edit)
            requested_points = edit.points
            edit = msgspec.structs.replace(edit, points=self._follow_renames(edit))
            self._validate_classes(edit)
            for name, store in self._stores.items():
                change = getattr(edit, name)
                if change.add or change.remove:
                    store.apply_change(change.add, change.remove)
            if edit.rename:
                write_json(self._renames_path, [*self.renames, edit.rename])
                self.renames = [*self.renames, edit.rename]
            self._applied_edit_ids.add(edit.id)
            self._fingerprints.record_videos(self.get_annotated_names())
            is_unchanged = edit.points == requested_points and not edit.rename
            return base_revision if is_unchanged else None, self._compute_revision()

    def _read_own_rows(self, path: Path) -> set[PointRow]:
        class_names = [row.name for row in self.classes.rows]
        return schemas.read_point_rows(path, {'intervals': 'keep'}, self._video_index, class_names)

    def _validate_videos(self, edit: Edit) -> None:
        """Reject rows in an unknown video. A missing video's rows can still be relabeled."""
        names = {row.video for row in edit.points.add} | {row.video for row in edit.reviewed.add}
        unknown_names = names - self._video_index.names.keys()
        if unknown_names and (unknown_names := unknown_names - self.get_annotated_names()):
            raise InputError(
                f'There is no video named {min(unknown_names)!r:.200}.', code='unknown_video'
            )

    def _follow_renames(self, edit: Edit) -> Change[PointRow]:
        """Return the edit's points with current class names, which its tab may not have known."""
        renames = [*self.renames, edit.rename] if edit.rename else self.renames
        if not renames:
            return edit.points
        class_rows = [*self.classes.get_rows_except(edit.classes.remove), *edit.classes.add]
        update_labels = partial(
            update_stale_labels, renames=renames, class_names={row.name for row in class_rows}
        )
        add, remove = update_labels(edit.points.add), edit.points.remove
        if not edit.rename:
            return Change(add, update_labels(remove))
        # Another tab may have added points that the renaming tab had not received.
        others = self.points.get_rows_except(remove)
        pairs = [
            pair for pair in zip(others, update_labels(others), strict=True) if pair[0] != pair[1]
        ]
        return Change(add + [new for _, new in pairs], remove + [old for old, _ in pairs])

    def _validate_classes(self, edit: Edit) -> None:
        """Reject classes that are invalid, or that the readers would merge with another."""
        rows_by_name = {row.name: row for row in self.classes.get_rows_except(edit.classes.remove)}
        existing_names = set(rows_by_name)
        for old_name, new_name in (edit.rename or {}).items():
            if not any(row.name in (old_name, new_name) for row in self.classes.rows):
                raise InputError(
                    f'The class {old_name!r} was renamed or removed elsewhere.',
                    code='unknown_label',
                )
        for row in edit.classes.add:
            schemas.validate_class(*row)
            if rows_by_name.setdefault(row.name, row) != row:
                raise InputError(f'The class {row.name!r} exists already.', code='duplicate_class')

        added_names = {row.name for row in edit.classes.add}
        added_names |= {
            row.class_name for row in edit.points.add if row.label != schemas.BACKGROUND_LABEL
        }
        if added_names <= existing_names:  # The common case, which needs no scan of all points.
            return
        remaining_points = self.points.get_rows_except(edit.points.remove)
        existing_names |= {row.class_name for row in remaining_points}
        spellings = {normalize_label(name): name for name in existing_names}
        for name in sorted(added_names - existing_names):
            schemas.validate_class(name)
            other_name = spellings.setdefault(normalize_label(name), name)
            if other_name != name:
                raise InputError(
                    f'{name!r} and {other_name!r} are too similar to be different classes.',
                    code='duplicate_class',
                )

    def _reload_stores(self) -> None:
        for store in self._stores.values():
            if notice := store.reload_if_changed():
                self.notices.append(notice)

    def _get_errors(self) -> list[InputError]:
        return [store.error for store in self._stores.values() if store.error]

    def _compute_revision(self) -> str:
        contents = (store.content for store in self._stores.values())
        return hashlib.sha256(b'\0'.join(contents)).hexdigest()


def _validate_intervals(edit: Edit) -> None:
    invalid_rows: list[PointRow | ReviewedRow] = [
        *(row for row in edit.points.add if row.end < row.start),
        *(row for row in edit.reviewed.add if row.end <= row.start),
    ]
    if invalid_rows:
        row = invalid_rows[0]
        raise InputError(
            f'An interval must end after it starts; found {row.start:g} s to {row.end:g} s.',
            code='end_before_start',
        )

"""The rows of a project's three tables, and their JSON and CSV formats.

These formats are stored: in the project's files, and as pending edits in the user's browser. A row
is a JSON array of exactly its columns, and every object key is named explicitly.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Generic, NamedTuple, TypeVar

import msgspec
import numpy as np

from mmspl.errors import InputError
from mmspl.fileio.annotations import Paths, read_points, read_ranges
from mmspl.fileio.annotations.event_times import MAX_SECONDS
from mmspl.fileio.annotations.records import NEGATIVE_PREFIX_PATTERN
from mmspl.fileio.names import NameIndex, clean_text, normalize_label, normalize_text
from mmspl.fileio.tables import format_csv, parse_table, unescape_cell
from mmspl.fileio.text import decode_text, read_bytes
from mmspl.structures import Points, Segments
from mmspl.structures.events import ANY_CLASS, NEGATIVE_PREFIX, parse_negative_label

MAX_CLASS_NAME_LENGTH = 200
BACKGROUND_LABEL = NEGATIVE_PREFIX + ANY_CLASS

CLASS_COLUMNS = ('name', 'key', 'color')
POINT_COLUMNS = ('video', 'start', 'end', 'label')
REVIEWED_COLUMNS = ('video', 'start', 'end')

Seconds = Annotated[float, msgspec.Meta(ge=0, le=MAX_SECONDS)]
Name = Annotated[str, msgspec.Meta(min_length=1, max_length=4096)]
# The new class names by the old ones. They apply at once, so two classes can swap their names.
Rename = dict[str, str]
RowT = TypeVar('RowT')


class PointRow(NamedTuple):
    """A point (``end == start``) or an annotated segment; with a ``not:`` label, a negative."""

    video: Name
    start: Seconds
    end: Seconds
    label: Name

    @property
    def class_name(self) -> str:
        """The class that the row is a positive or negative of, or ``ANY_CLASS``."""
        return parse_negative_label(self.label) or self.label

    @property
    def is_negative(self) -> bool:
        """Whether the row states that its class is absent."""
        return bool(parse_negative_label(self.label))


class ReviewedRow(NamedTuple):
    """An interval in which every action instance is annotated."""

    video: Name
    start: Seconds
    end: Seconds


class ClassRow(NamedTuple):
    """An action class. The page assigns a ``key`` and a ``color`` if the color is empty."""

    name: str
    key: str
    color: str


class Change(msgspec.Struct, Generic[RowT], forbid_unknown_fields=True):
    """Rows to add to and remove from one table."""

    add: list[RowT] = msgspec.field(name='add', default_factory=list)
    remove: list[RowT] = msgspec.field(name='remove', default_factory=list)


class Edit(msgspec.Struct, forbid_unknown_fields=True):
    """One user action. An edit whose ``id`` has been applied before is ignored."""

    id: str = msgspec.field(name='id', default='')
    classes: Change[ClassRow] = msgspec.field(name='classes', default_factory=Change)
    points: Change[PointRow] = msgspec.field(name='clicks', default_factory=Change)
    reviewed: Change[ReviewedRow] = msgspec.field(name='reviewed', default_factory=Change)
    rename: Rename | msgspec.UnsetType = msgspec.field(name='rename', default=msgspec.UNSET)


def validate_class(name: str, key: str = '', color: str = '') -> None:
    """Reject a class that would not be read back unchanged from the project's files.

    Args:
        name: The class name.
        key: Its keyboard shortcut, or an empty string.
        color: Its color as lowercase ``#rrggbb``, or an empty string.

    Raises:
        InputError: If one of them is invalid.
    """
    if NEGATIVE_PREFIX_PATTERN.match(name) or name == ANY_CLASS:
        raise InputError(
            f'{name!r} cannot be a class name: it is reserved for "nothing here" marks.',
            code='invalid_class_name',
        )
    if not name.strip('",; ') or name != clean_text(name) or len(name) > MAX_CLASS_NAME_LENGTH:
        raise InputError(
            f'A class name must have 1 to {MAX_CLASS_NAME_LENGTH} visible characters, '
            f'not {name!r:.60}.',
            code='invalid_class_name',
        )
    if key and not (len(key) == 1 and key.isalnum() and key != '0'):
        raise InputError(
            f'The key of {name!r} must be a letter or a digit from 1 to 9, not {key!r}.',
            code='invalid_class_key',
        )
    if color and not re.fullmatch('#[0-9a-f]{6}', color):
        raise InputError(
            f'The color of {name!r} must have the form #7fb2ec, not {color!r}.',
            code='invalid_class_color',
        )


def read_class_rows(path: Path) -> set[ClassRow]:
    """Read and validate ``classes.csv``. Columns are read by name; only ``name`` is required."""
    table = parse_table(decode_text(read_bytes(path), str(path)), str(path))
    header = [normalize_text(cell) for cell in table.rows[0]] if table.rows else []
    if 'name' not in header or any(header.count(column) > 1 for column in CLASS_COLUMNS):
        raise InputError(
            'The header must have one column name, and at most one each of key and color.',
            code='missing_column',
            location=path,
        )
    rows_by_name: dict[str, ClassRow] = {}
    for cells, line_number in zip(table.rows[1:], table.line_numbers[1:], strict=True):
        location = f'{path}:{line_number}'
        record = dict(zip(header, cells, strict=False))
        name, key, color = (
            clean_text(unescape_cell(record.get(column, ''))) for column in CLASS_COLUMNS
        )
        row = ClassRow(name, key.lower(), color.lower())
        try:
            validate_class(*row)
        except InputError as error:
            raise InputError.from_diagnostics(
                replace(diagnostic, location=location) for diagnostic in error.diagnostics
            ) from None
        if rows_by_name.setdefault(normalize_label(name), row) != row:
            raise InputError(
                f'The class {name!r} is listed twice.', code='duplicate_class', location=location
            )
    return set(rows_by_name.values())


def read_point_rows(
    paths: Paths, options: Mapping[str, Any], video_index: NameIndex, class_names: Iterable[str]
) -> set[PointRow]:
    """Return the annotations in files of any format, with the project's spelling of each name.

    Args:
        paths: Annotation files or directories.
        options: Options of ``read_points``.
        video_index: The project's video names.
        class_names: The project's class names. Other labels keep their spelling.
    """
    points = read_points(paths, options, video_index)
    spellings = {normalize_label(name): name for name in class_names}
    negative_labels = [NEGATIVE_PREFIX + name for name in spellings.values()]
    spellings |= {normalize_label(label): label for label in negative_labels}
    labels = [spellings.get(normalize_label(label), label) for label in points.labels]
    columns = zip(points.video_ids, points.extents.tolist(), points.label_ids, strict=True)
    return {
        PointRow(points.videos[video_id], start, end, labels[label_id])
        for video_id, (start, end), label_id in columns
    }


def read_reviewed_rows(path: Path, video_index: NameIndex) -> set[ReviewedRow]:
    """Return the intervals in ``reviewed.csv``.

    Args:
        path: The file.
        video_index: The project's video names.
    """
    intervals = read_ranges(path, None, video_index)
    columns = zip(intervals.video_ids, intervals.spans.tolist(), strict=True)
    return {ReviewedRow(intervals.videos[video_id], *span) for video_id, span in columns}


def format_classes_csv(rows: Iterable[ClassRow]) -> str:
    """Return the text of ``classes.csv``."""
    return format_csv([CLASS_COLUMNS, *rows])


def format_points_csv(rows: Iterable[PointRow]) -> str:
    """Return the text of ``clicks.csv``, in which a point has an empty ``end``."""
    cells = (
        (video, start, end if end > start else None, label) for video, start, end, label in rows
    )
    return format_csv([POINT_COLUMNS, *cells])


def format_reviewed_csv(rows: Iterable[ReviewedRow]) -> str:
    """Return the text of ``reviewed.csv``."""
    return format_csv([REVIEWED_COLUMNS, *rows])


def convert_rows_to_points(rows: Sequence[PointRow]) -> Points:
    """Return rows as ``Points``. An interval keeps its span, and its time is its center."""
    extents = np.array([(row.start, row.end) for row in rows]).reshape(-1, 2)
    is_interval = extents[:, :1] < extents[:, 1:]
    return Points.from_columns(
        [row.video for row in rows],
        extents.mean(axis=1),
        [row.label for row in rows],
        spans=np.where(is_interval, extents, np.nan),
    )


def convert_rows_to_segments(rows: Sequence[ReviewedRow]) -> Segments:
    """Return rows as ``Segments`` with the label ``reviewed``."""
    videos = [row.video for row in rows]
    spans = [(row.start, row.end) for row in rows]
    return Segments.from_columns(videos, spans, ['reviewed'] * len(rows))

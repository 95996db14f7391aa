"""The options for reading annotation files."""

import codecs
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from mmspl.errors import Diagnostic, InputError
from mmspl.fileio.per_video import PerVideoValue
from mmspl.fileio.times import TIMECODE_PATTERN
from mmspl.formatting import format_names, format_suggestion

TIME_UNITS = ('seconds', 'ms', 'minutes', 'frames')
INTERVAL_MODES = ('start', 'center', 'end', 'keep', 'skip')
ROW_KINDS = ('events', 'frames')
COLUMN_ROLES = (
    'video',
    'label',
    'time',
    'start',
    'end',
    'duration',
    'annotator',
    'subject',
    'subset',
    'fps',
)

_MAPPING_OPTIONS = ('columns', 'rename_videos', 'rename_labels')
# The scalar options that get a note if they have no effect on a file.
_TRACKED_OPTIONS = (
    'fps',
    'unit',
    'rows',
    'first_frame',
    'merge_seconds',
    'encoding',
    'single_video',
    'single_label',
)


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How to interpret and filter annotation files. A config sets these fields as a dict.

    Args:
        fps: The frame rate for files that have frames or timecodes but no rate: a number, a
            mapping from video names, or a JSON file with such a mapping or ActivityNet records.
        unit: The unit of a table's times if its header declares none: ``seconds`` (the default),
            ``ms``, ``minutes`` or ``frames``.
        rows: Whether a table's rows are ``events`` or ``frames``. By default they are frames if
            their times lie on a fine grid.
        first_frame: The number or timecode of a video's first frame in a table.
        intervals: ``start``, ``center`` or ``end`` reduces an interval to that point, ``keep``
            reads it as an annotated segment, and ``skip`` drops it.
        annotator: For videos with several annotators: a name, names in order of priority,
            ``merge`` or ``all``. Files, sheets, tiers and observations count as annotators.
        subject: Like ``annotator``, for videos with several subjects.
        merge_seconds: The maximum distance between two annotators' points that ``merge`` combines.
        subset: The subset to read, or ``all``.
        labels: The labels to read; all by default.
        tiers: The ELAN tiers, VIA attributes, Label Studio controls or sheets to read.
        columns: Column names by role, for names that are not recognized. An empty name disables
            the role.
        rename_videos: New video names, by the name in the file.
        rename_labels: New labels, by the label in the file.
        ignore_folders: Whether to match videos by file name only.
        single_video: The video of events that have none.
        single_label: The label of events that have none.
        durations: Video durations in seconds, in the forms of ``fps``. Old BORIS exports with
            queued videos need them.
        encoding: The encoding of a non-Unicode text file.
    """

    fps: PerVideoValue = None
    unit: str | None = None
    rows: str | None = None
    first_frame: int | str = 0
    intervals: str | None = None
    annotator: str | Sequence[str] | None = None
    subject: str | Sequence[str] | None = None
    merge_seconds: float = 10.0
    subset: str | None = None
    labels: Sequence[str] | None = None
    tiers: Sequence[str] | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    rename_videos: Mapping[str, str] = field(default_factory=dict)
    rename_labels: Mapping[str, str] = field(default_factory=dict)
    ignore_folders: bool = False
    single_video: str | None = None
    single_label: str | None = None
    durations: PerVideoValue = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        for option in _MAPPING_OPTIONS:
            value = getattr(self, option)
            if not isinstance(value, Mapping):
                raise InputError.from_diagnostics([_make_value_error(option, 'a dict', value)])
        if errors := list(self._iter_errors()):
            raise InputError.from_diagnostics(errors)

    @classmethod
    def from_config(cls, options: 'ReadOptions | Mapping[str, Any] | None') -> 'ReadOptions':
        """Return the options that a dict specifies. An instance is returned unchanged."""
        if isinstance(options, ReadOptions):
            return options
        options = options or {}
        valid_keys = [option.name for option in fields(cls)]
        errors = [
            Diagnostic(
                f'Unknown reading option {key!r}.{format_suggestion(key, valid_keys)}',
                'unknown_key',
            )
            for key in options
            if key not in valid_keys
        ]
        if errors:
            raise InputError.from_diagnostics(errors)
        return cls(**options)

    def list_tracked_options(self) -> list[str]:
        """Return the non-default options that may have no effect on a file.

        Each entry of a mapping is listed separately, as in ``columns=label``.
        """
        options = [
            option
            for option in _TRACKED_OPTIONS
            if getattr(self, option) != getattr(ReadOptions, option)
        ]
        for option in _MAPPING_OPTIONS:
            options += [f'{option}={key}' for key in getattr(self, option)]
        return options

    def _iter_errors(self) -> Iterator[Diagnostic]:
        if self.unit not in (None, *TIME_UNITS):
            yield _make_value_error('unit', f'one of {format_names(TIME_UNITS)}', self.unit)
        if self.rows not in (None, *ROW_KINDS):
            yield _make_value_error('rows', f'one of {format_names(ROW_KINDS)}', self.rows)
        if self.intervals not in (None, *INTERVAL_MODES):
            expected = f'one of {format_names(INTERVAL_MODES)}'
            yield _make_value_error('intervals', expected, self.intervals)
        for role in self.columns:
            if role not in COLUMN_ROLES:
                roles = format_names(COLUMN_ROLES, len(COLUMN_ROLES))
                message = f'`columns` has the unknown role {role!r}. The roles are {roles}.'
                yield Diagnostic(message, 'invalid_value', option='columns')
        is_timecode = TIMECODE_PATTERN.fullmatch(str(self.first_frame))
        if not (is_timecode or _is_non_negative(self.first_frame)):
            yield _make_value_error('first_frame', 'at least 0, or a timecode', self.first_frame)
        if not _is_non_negative(self.merge_seconds):
            yield _make_value_error('merge_seconds', 'at least 0', self.merge_seconds)
        if not _is_text_encoding(self.encoding or 'utf-8'):
            yield _make_value_error('encoding', 'the name of a text encoding', self.encoding)


def to_name_list(value: object) -> list[str]:
    """Return None, one name or several as a list of strings. Configs parse ids as numbers."""
    if value is None:
        return []
    names = value if isinstance(value, list | tuple) else [value]
    return [str(name) for name in names]


def _make_value_error(option: str, expected: str, value: object) -> Diagnostic:
    return Diagnostic(
        f'`{option}` must be {expected}, not {value!r}.', 'invalid_value', option=option
    )


def _is_non_negative(value: object) -> bool:
    return isinstance(value, int | float) and value >= 0


def _is_text_encoding(name: str) -> bool:
    try:
        'a'.encode(codecs.lookup(name).name)  # Also fails for binary codecs, such as hex.
    except LookupError:
        return False
    return True

"""The interface between the format readers and the format-independent steps that follow them."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, Literal
from urllib.parse import unquote

import numpy as np

from mmspl.errors import Diagnostic, InputError, ValidationReport
from mmspl.fileio.names import clean_text, normalize_text
from mmspl.fileio.per_video import PerVideoLookup
from mmspl.fileio.times import TimeParseError, parse_time
from mmspl.structures.array_types import BoolArray
from mmspl.structures.events import LazyLocations, parse_negative_label

from .name_column import NameColumn
from .options import ReadOptions, to_name_list

# What the caller reads. With 'events', the content decides between points and segments.
EventKind = Literal['points', 'segments', 'ranges', 'events']
# A position within a file: a line number, a description such as 'task 3', or WHOLE_FILE.
Position = int | str
WHOLE_FILE = ''

# Sentinels of the `end` column.
NO_END = math.nan  # The event is a point.
OPEN_END = math.inf  # The interval was never closed.
# Sentinels of the `fps` column.
NO_FPS = 0.0  # The times are seconds.
UNKNOWN_FPS = math.nan  # The times are frames, and the file has no frame rate.

NEGATIVE_PREFIX_PATTERN = re.compile(r'^\s*not ?[:\uff1a] ?', re.IGNORECASE)

# What a reader raises if a document does not have the structure that it expects.
MALFORMED_INPUT_ERRORS = (
    LookupError,
    TypeError,
    ValueError,
    AttributeError,
    ArithmeticError,
    RecursionError,
)

_COLUMN_DEFAULTS: dict[str, Any] = {
    'file': '',
    'position': WHOLE_FILE,
    'video': '',
    'label': '',
    'start': math.nan,
    'end': NO_END,
    'fps': NO_FPS,
    'annotator': '',
    'subject': '',
    'part': '',
}
_URL_PATTERN = re.compile(
    r'file:(?://[^/]*)?(/.*)|[a-z][\w+.-]+:(?://[^/]*)?(/[^?]*)', re.IGNORECASE
)


class Records(ValidationReport):
    """The N events of some annotation files by column, with their errors and notes.

    Readers call :meth:`add` for each event. :meth:`build_columns` then creates the column
    attributes. Later steps deselect rows, but never remove or reorder them.

    Args:
        options: The reading options.
        kind: What the caller reads.
        origin: A description of all files, for messages that concern no single one.

    Attributes:
        source: The file or sheet that is being read.
        videos: The annotated videos, including those without events.
        excluded_videos: Videos that the ``subset``, ``annotator`` or ``subject`` option excludes.
        durations: Seconds, by video.
        subsets: The subset of each video that has one.
        tiers: The names of all tiers and sheets, as an ordered set.
        skipped_counts: The number of skipped items, by a plural description of them.
        uploaded_videos: Videos whose names a server has stripped of spaces and punctuation.
        unused_options: The options that have had no effect so far, as an ordered set.
        missing_video_hint: A format-specific remedy for events without a video.
        has_exact_paths: Whether a program wrote each video's whole relative path.
        has_unique_videos: Whether the format lists each video once, so similar names are distinct.
        has_label_vocabulary: Whether labels come from a fixed list, so similar ones are distinct.
        locations: (N,) locations of the events, such as ``clicks.csv:12``.
        file, video, label, annotator, subject: (N,) name columns.
        part: (N,) names of each event's tier, task, job or observation.
        start, end: (N,) seconds, or 0-based frames where ``fps`` is not ``NO_FPS``.
        fps: (N,) frame rates.
        is_selected: (N,) mask of the rows that are valid and not filtered out or merged.
    """

    def __init__(self, options: ReadOptions, kind: EventKind, origin: str) -> None:
        super().__init__()
        self.options = options
        self.kind = kind
        self.origin = origin
        self.source = origin
        self.videos: list[str] = []
        self.excluded_videos: set[str] = set()
        self.durations: dict[str, float] = {}
        self.subsets: dict[str, str] = {}
        self.tiers: dict[str, None] = {}
        self.skipped_counts: Counter[str] = Counter()
        self.uploaded_videos: set[str] = set()
        self.unused_options = dict.fromkeys(options.list_tracked_options())
        self.missing_video_hint = ''
        self.has_exact_paths = False
        self.has_unique_videos = False
        self.has_label_vocabulary = False
        self._pending_columns: dict[str, list[Any]] = {key: [] for key in _COLUMN_DEFAULTS}

    @cached_property
    def fps_lookup(self) -> PerVideoLookup:
        """The frame rate of each video according to the ``fps`` option."""
        return PerVideoLookup(self.options.fps, 'fps')

    @property
    def is_negative(self) -> BoolArray:
        """The (N,) mask of the negative annotations, whose labels start with ``not:``."""
        return self.label.compute_mask(parse_negative_label)

    def add(self, position: Position, video: str, label: str, start: float, **columns: Any) -> None:
        """Add one event.

        Args:
            position: A line number, or a description such as ``'task 3'``.
            video: The video's name.
            label: The class name.
            start: Seconds, or a 0-based frame if ``fps`` is passed.
            **columns: Any of ``end``, ``fps``, ``annotator``, ``subject`` and ``part``.
        """
        event = dict(file=self.source, position=position, video=video, label=label, start=start)
        for key, value in (_COLUMN_DEFAULTS | event | columns).items():
            self._pending_columns[key].append(value)

    def add_columns(self, **columns: list[Any]) -> None:
        """Add many events, from one list for each argument of :meth:`add`."""
        row_count = len(columns['position'])
        for key, default in dict(_COLUMN_DEFAULTS, file=self.source).items():
            self._pending_columns[key] += columns.get(key) or [default] * row_count

    def add_video(self, video: str, duration: object = None, subset: str = '') -> None:
        """List a video as annotated, whether or not it has events.

        Args:
            video: The video's name.
            duration: Its duration as the file has it, if it does.
            subset: Its subset, if it has one.
        """
        self.videos.append(video)
        if subset:
            self.subsets[video] = subset
        if duration in (None, ''):
            return
        try:
            seconds = time_of(duration)
        except InputError:
            self.skipped_counts['invalid video durations'] += 1
            return
        if seconds > 0:
            self.durations[video] = seconds

    def add_implicit_video(self, default_name: str, reason: str) -> str:
        """List the video of a file that does not name one, and return its name.

        Args:
            default_name: The name to use unless the ``single_video`` option is set.
            reason: Why the file has no video name, such as ``'has no video column'``.
        """
        video = self.options.single_video or default_name
        self.mark_used('single_video')
        self.notes.append(f'{self.source} {reason}; using the video name {video!r}.')
        self.videos.append(video)
        return video

    def select_tier(self, name: str, event_count: int = 1) -> bool:
        """Return whether the ``tiers`` option includes a tier or sheet, and record its name.

        Args:
            name: The tier's name.
            event_count: The number of events to count as skipped if it is not included.
        """
        self.tiers[name] = None
        selected_tiers = to_name_list(self.options.tiers)
        if not selected_tiers or normalize_text(name) in map(normalize_text, selected_tiers):
            return True
        self.skipped_counts['events in other tiers or sheets'] += event_count
        return False

    def mark_used(self, *options: str) -> None:
        """Record that options had an effect. See ``ReadOptions.list_tracked_options``."""
        for option in options:
            self.unused_options.pop(option, None)

    def add_note(self, message: str) -> None:
        """Add a note about all files."""
        self.notes.append(f'{self.origin}: {message}')

    def report_error(
        self, position: Position, message: str, *, code: str, option: str | None = None
    ) -> None:
        """Record an error in the current file.

        Args:
            position: The error's position within the file.
            message: See :class:`~mmspl.errors.Diagnostic`.
            code: The kind of error.
            option: The option that resolves it.
        """
        location = _format_location(self.source, position)
        self.add_error(message, code=code, location=location, option=option)

    def report_diagnostic(self, position: Position, diagnostic: Diagnostic) -> None:
        """Record a diagnostic.

        Args:
            position: Its position in the current file, unless it already has a location.
            diagnostic: The error.
        """
        location = diagnostic.location or _format_location(self.source, position)
        self.errors.append(replace(diagnostic, location=location))

    def report_exception(self, position: Position, error: Exception) -> None:
        """Record an exception that reading the current file raised.

        Args:
            position: The position that was being read.
            error: An instance of ``MALFORMED_INPUT_ERRORS``.
        """
        if isinstance(error, InputError):
            for diagnostic in error.diagnostics:
                self.report_diagnostic(position, diagnostic)
        elif isinstance(error, KeyError):
            self.report_error(position, f'{error} is missing.', code='missing_key')
        else:
            message = f'unexpected structure for this format ({error!s:.100}).'
            self.report_error(position, message, code='malformed_file')

    @contextmanager
    def reading(self, position: Position) -> Iterator[None]:
        """Record an exception in the block as an error at ``position``, and continue after it."""
        try:
            yield
        except MALFORMED_INPUT_ERRORS as error:
            self.report_exception(position, error)

    def build_columns(self) -> None:
        """Convert the added events to column attributes. No event can be added afterward."""
        columns, self._pending_columns = self._pending_columns, {}
        get_location = partial(_format_row_location, columns['file'], columns['position'])
        self.locations = LazyLocations(get_location, np.arange(len(columns['position'])))
        self.video = NameColumn.from_names(columns['video'], self.videos)
        self.file = NameColumn.from_names(columns['file'])
        self.part = NameColumn.from_names(columns['part'])
        self.label = NameColumn.from_names(columns['label']).map_names(clean_text)
        self.annotator = NameColumn.from_names(columns['annotator']).map_names(clean_text)
        self.subject = NameColumn.from_names(columns['subject']).map_names(clean_text)
        self.start = np.array(columns['start'], dtype=np.float64)
        self.end = np.array(columns['end'], dtype=np.float64)
        self.fps = np.array(columns['fps'], dtype=np.float64)
        # The reader has already reported each row without a time.
        self.is_selected: BoolArray = ~np.isnan(self.start)
        for description, count in self.skipped_counts.items():
            if count:
                self.add_note(f'skipped {count} {description}.')

    def reject_rows(
        self,
        mask: BoolArray,
        message: str | Callable[[int], str],
        *,
        code: str,
        option: str | None = None,
    ) -> None:
        """Deselect rows, with one error for each that was selected.

        Args:
            mask: (N,) mask of the invalid rows.
            message: The message, or a function from a row index to it.
            code: The kind of error.
            option: The option that resolves it.
        """
        for row in np.flatnonzero(mask & self.is_selected).tolist():
            row_message = message if isinstance(message, str) else message(row)
            self.add_error(row_message, code=code, location=self.locations[row], option=option)
        self.is_selected &= ~mask

    def reject_row_group(
        self, mask: BoolArray, message: str, *, code: str, option: str | None = None
    ) -> None:
        """Deselect rows that have a common remedy, with one error at the first that was selected.

        Args:
            mask: (N,) mask of the invalid rows.
            message: The message, to which the number of further rows is appended.
            code: The kind of error.
            option: The option that resolves it.
        """
        rows = np.flatnonzero(mask & self.is_selected).tolist()
        if len(rows) > 1:
            message += f' This applies to {len(rows)} events.'
        if rows:
            self.add_error(message, code=code, location=self.locations[rows[0]], option=option)
        self.is_selected &= ~mask

    def drop_rows(self, mask: BoolArray, description: str, verb: str = 'skipped') -> None:
        """Deselect valid rows, with a note that counts those that were selected.

        Args:
            mask: (N,) mask of the rows.
            description: A plural description of them, which follows the count.
            verb: What happens to them, in the past tense.
        """
        if count := int((mask & self.is_selected).sum()):
            self.add_note(f'{verb} {count} {description}.')
        self.is_selected &= ~mask


def time_of(value: object, decimal_separators: str = '.') -> float:
    """Return the time in a document's value.

    Args:
        value: A number, or a time as text.
        decimal_separators: With ``','``, the text ``1,250`` is 1.25.

    Raises:
        InputError: If the value is not a finite time.
    """
    if isinstance(value, float) and math.isfinite(value):
        return value
    with suppress(ValueError):
        if math.isfinite(number := float(str(value))):
            return number
    try:
        return parse_time(normalize_text(str(value)), decimal_separators=decimal_separators)
    except TimeParseError as error:
        raise InputError.from_diagnostics([error.to_diagnostic(value)]) from None


def text_of(value: object) -> str:
    """Return a JSON scalar as a string, which is empty for null.

    Raises:
        InputError: If the value is an array or an object.
    """
    if isinstance(value, list | dict):
        raise InputError(f'expected one name, not {value!r:.60}.', code='malformed_file')
    return '' if value is None else str(value)


def parse_media_path(url_or_path: str) -> str:
    """Return a relative path with forward slashes, without a URL's host, query and escapes."""
    path = url_or_path
    if match := _URL_PATTERN.match(url_or_path):
        path = match[1] or match[2]
        # ELAN does not escape URLs, so the % of "100%effort" is literal.
        if ' ' not in path and '\ufffd' not in unquote(path):
            path = unquote(path)
    return '/'.join(part for part in re.split(r'[/\\]', path) if part not in ('', '.', '..'))


def _format_location(source: str, position: Position) -> str:
    """Return ``clicks.csv:12``, ``clicks.json, task 3``, or only the source."""
    if isinstance(position, int):
        return f'{source}:{position}'
    return f'{source}, {position}' if position else source


def _format_row_location(files: list[str], positions: list[Position], row: int) -> str:
    return _format_location(files[row], positions[row])

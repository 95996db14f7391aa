"""The study sheet: a table that gives each file its recording, its animal and its group."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from mmspl.errors import InputError, ValidationReport
from mmspl.fileio.names import NameIndex, clean_text, normalize_label, split_video_name
from mmspl.fileio.tables import Table, parse_number, parse_table, unescape_cell
from mmspl.fileio.text import decode_text, read_bytes
from mmspl.fileio.totals import TOTAL_PATTERN
from mmspl.fileio.workbooks import is_workbook, read_sheets
from mmspl.formatting import format_count, format_names

_COLUMN_NAMES = {
    'video': ('video', 'file', 'filename', 'videoname', 'videofile'),
    'animal': ('animal', 'animalid', 'subject', 'subjectid'),
    'group': ('group', 'condition', 'treatment'),
    'recording': ('recording',),
    'part': ('part',),
}
_MAX_HEADER_ROW = 200


@dataclass
class StudyRecording:
    """One recording of a study. An empty ``animal`` or ``group`` is unknown.

    Attributes:
        name: The name that its parts share; empty for a single file that has none.
        animal: The animal's identifier.
        group: The experimental group.
        parts: The names of its files, in order of time.
    """

    name: str
    animal: str = ''
    group: str = ''
    parts: list[str] = field(default_factory=list)


@dataclass
class StudySheet:
    """The recordings of a study, in the order of the sheet."""

    path: str
    recordings: list[StudyRecording]

    def match_videos(self, videos: Iterable[str]) -> dict[str, str]:
        """Return the name in ``videos`` of each part that is among them.

        Raises:
            InputError: If a video has no row, or several.
        """
        videos = list(videos)
        parts = [part for recording in self.recordings for part in recording.parts]
        matches = NameIndex(parts).match_names(videos)
        videos_by_part = {part: video for video, part in matches.items() if part}
        matched_videos = set(videos_by_part.values())
        if missing := [video for video in videos if video not in matched_videos]:
            raise InputError(
                f'there is no row for {format_count(len(missing), "video")}: '
                f'{format_names(missing)}. Add one for each.',
                code='unlisted_video',
                location=self.path,
                option='study',
            )
        return videos_by_part

    def get_split_groups(self, videos: Iterable[str]) -> dict[str, str]:
        """Return a key for each video. Those of one animal or recording have the same key."""
        videos_by_part = self.match_videos(videos)
        return {
            videos_by_part[part]: f'animal {normalize_label(recording.animal)}'
            if recording.animal
            else f'recording {recording.parts[0]}'
            for recording in self.recordings
            for part in recording.parts
            if part in videos_by_part
        }


def read_study_sheet(path: str | Path, encoding: str | None = None) -> StudySheet:
    """Read a table with one row per file, and any of the columns animal, group, recording and part.

    Rows with the same ``recording`` are its parts, in the order of ``part``, or else of the rows.

    Args:
        path: A delimited text file or a workbook.
        encoding: The text encoding, if it is not a Unicode one.

    Raises:
        InputError: If a column is missing, a file is listed twice, or parts are inconsistent.
    """
    data, source = read_bytes(path), str(path)
    if is_workbook(data):
        tables = read_sheets(data, source)
    else:
        tables = [parse_table(decode_text(data, source, encoding), source)]
    body, positions, column_count = _find_body(tables, source)
    report = ValidationReport()
    overlong_rows = body.find_overlong_rows(column_count)
    columns = {role: body.get_column(position) for role, position in positions.items()}
    recordings: dict[tuple[str, ...], StudyRecording] = {}
    part_numbers: dict[tuple[str, ...], float] = {}
    for index, line_number in enumerate(body.line_numbers):
        cells = {role: clean_text(unescape_cell(column[index])) for role, column in columns.items()}
        with report.collect_errors():
            location = f'{body.source}:{line_number}'
            if error := overlong_rows.get(index):
                raise InputError(error.message, code=error.code, location=location)
            _add_row(cells, recordings, part_numbers, location)
    report.raise_errors()
    for recording in recordings.values():
        recording.parts.sort(key=lambda part: part_numbers[split_video_name(part)])
        first, last = (part_numbers[split_video_name(recording.parts[index])] for index in (0, -1))
        if first > 1 or last - first >= len(recording.parts):
            message = f'the part numbers of {recording.name!r} have a gap. Check its spelling.'
            raise InputError(message, code='missing_part', location=source)
    return StudySheet(source, list(recordings.values()))


def _find_body(tables: Sequence[Table], source: str) -> tuple[Table, dict[str, int], int]:
    """Return the rows below the first header, its columns by role, and its length."""
    roles = {name: role for role, names in _COLUMN_NAMES.items() for name in names}
    for table in tables:
        for index, row in enumerate(table.rows[:_MAX_HEADER_ROW]):
            row_roles = [roles.get(normalize_label(cell).replace(' ', '')) for cell in row]
            positions = {role: position for position, role in enumerate(row_roles) if role}
            is_ambiguous = len(positions) < len(list(filter(None, row_roles)))
            if 'video' not in positions and 'recording' in positions:
                positions['video'] = positions.pop('recording')
            if 'video' not in positions or len(positions) == 1:
                continue
            if is_ambiguous:
                raise InputError(
                    f'two of the columns {format_names(row)} have the same role. Rename one.',
                    code='ambiguous_column',
                    location=f'{table.source}:{table.line_numbers[index]}',
                )
            return table.select_body(index), positions, len(row)
    raise InputError(
        'a study sheet requires the column video, and at least one of animal, group and recording.',
        code='missing_column',
        location=source,
    )


def _add_row(
    cells: dict[str, str],
    recordings: dict[tuple[str, ...], StudyRecording],
    part_numbers: dict[tuple[str, ...], float],
    location: str,
) -> None:
    """Add a file to its recording in ``recordings``, and its sort key to ``part_numbers``."""

    def make_error(message: str, code: str) -> InputError:
        return InputError(message, code=code, location=location)

    video, name, part = cells['video'], cells.get('recording', ''), cells.get('part', '')
    video_key = split_video_name(video)
    if not video:
        raise make_error('the video name is missing.', 'missing_video_name')
    if TOTAL_PATTERN.fullmatch(video):
        raise make_error('this is a row of totals, not a video. Remove it.', 'totals_row')
    if video_key in part_numbers:
        raise make_error(f'the video {video!r} already has a row.', 'duplicate_video_name')
    key = ('recording', normalize_label(name)) if name else ('video', *video_key)
    recording = recordings.setdefault(key, StudyRecording(name))
    number = parse_number(part) if part else len(recording.parts) + 1
    if number is None or not 0 <= number < 1e9:
        raise make_error(f'the part must be a number, not {part!r}.', 'invalid_value')
    if part and number != 1 and not name:
        raise make_error('a part requires the name of its recording.', 'missing_column')
    if any(part_numbers[split_video_name(other)] == number for other in recording.parts):
        raise make_error(f'the recording {name!r} has two parts {number:g}.', 'duplicate_part')
    for role in 'animal', 'group':
        value, previous = cells.get(role, ''), getattr(recording, role)
        if value and previous and normalize_label(value) != normalize_label(previous):
            message = f'parts of {name!r} have different {role}s: {previous!r} and {value!r}.'
            raise make_error(message, 'conflicting_parts')
        setattr(recording, role, previous or value)
    recording.parts.append(video)
    part_numbers[video_key] = number

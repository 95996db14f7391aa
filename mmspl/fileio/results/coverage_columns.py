"""The CSV form of ``RecordingInfo``: extra rows that have no detection, in three extra columns."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from mmspl.errors import InputError
from mmspl.fileio.results.recording_info import INTERVAL_FIELDS, RecordingInfo
from mmspl.fileio.results.results import Results
from mmspl.fileio.tables import Table, parse_number

COVERAGE_COLUMNS = ('coverage', 'coverage_start', 'coverage_end')
_FIELDS_BY_KIND = {name.removesuffix('_intervals'): name for name in INTERVAL_FIELDS}
_FLAGS_BY_KIND = {
    'out_of_distribution': 'is_out_of_distribution',
    'test_video': 'is_test_video',
    'training_video': 'is_training_video',
    'partial_annotation': 'is_partially_annotated',
}
_KINDS = (*_FIELDS_BY_KIND, *_FLAGS_BY_KIND, 'duration', 'default_min_score')

CoverageCells = tuple[str, float | None, float | None]


def build_coverage_cells(results: Results) -> dict[str, list[CoverageCells]]:
    """Return the coverage rows of each video; nothing if all recordings are ordinary."""
    cells = {video: list(_iter_cells(results.get_recording(video))) for video in results.videos}
    # Predicting on training videos is ordinary, so it does not change the table's columns.
    if all(kind == 'training_video' for rows in cells.values() for kind, _, _ in rows):
        return {}
    for video in results.videos:
        if duration := results.durations.get(video):
            cells[video].insert(0, ('duration', 0, duration))
    if min_score := results.meta.get('default_min_score'):
        cells[results.videos[0]].insert(0, ('default_min_score', min_score, None))
    return cells


def _iter_cells(recording: RecordingInfo) -> Iterator[CoverageCells]:
    for kind, name in _FLAGS_BY_KIND.items():
        if getattr(recording, name):
            yield kind, None, None
    if recording.reviewed_intervals == ():  # Without a row, it would be read back as None.
        yield 'reviewed', 0, 0
    for kind, name in _FIELDS_BY_KIND.items():
        for start, end in getattr(recording, name) or ():
            yield kind, start, end


def parse_coverage_columns(
    header: Sequence[str], body: Table, videos: Sequence[str]
) -> dict[str, Any]:
    """Parse the coverage columns, if the table has them.

    Args:
        header: The table's column names.
        body: Its data rows.
        videos: The video name of each row.

    Returns:
        The fields ``recordings``, ``durations`` and ``meta`` of ``Results``.

    Raises:
        InputError: If a coverage row has an unknown kind or an invalid interval.
    """
    if not set(COVERAGE_COLUMNS) <= set(header):
        return {}
    fields: dict[str, dict[str, Any]] = defaultdict(dict)
    durations, meta = {}, {}
    columns = [body.get_column(header.index(name)) for name in COVERAGE_COLUMNS]
    for video, line_number, kind, *cells in zip(videos, body.line_numbers, *columns, strict=True):
        if not (kind := kind.strip()):
            continue
        start, end = map(parse_number, cells)
        if kind in _FLAGS_BY_KIND:
            fields[video][_FLAGS_BY_KIND[kind]] = True
        elif kind == 'default_min_score' and start is not None:
            meta[kind] = start
        elif kind not in _KINDS or start is None or end is None or not 0 <= start <= end < 1e15:
            raise InputError(
                f'a coverage row requires one of {", ".join(_KINDS)}, and a start and an end in '
                'seconds.',
                code='invalid_value',
                location=f'{body.source}:{line_number}',
            )
        elif kind == 'duration':
            durations[video] = end
        else:
            fields[video].setdefault(_FIELDS_BY_KIND[kind], []).append((start, end))
    recordings = {video: RecordingInfo(**values) for video, values in fields.items()}
    return {'recordings': recordings, 'durations': durations, 'meta': meta}

"""Serialization of detections as ActivityNet JSON, CSV and WebVTT."""

import html
from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np

from mmspl import __version__
from mmspl.fileio.results.bouts import to_milliseconds
from mmspl.fileio.results.coverage_columns import COVERAGE_COLUMNS, build_coverage_cells
from mmspl.fileio.results.results import Results
from mmspl.fileio.tables import format_csv
from mmspl.structures.events import SegmentRow

JSON_SIGNATURE = '{"version":"mmspl results'
_CSV_COLUMNS = ('video', 'start', 'end', 'label', 'score')
CSV_SIGNATURES = tuple(
    format_csv([_CSV_COLUMNS + source + coverage])
    for source in ((), ('source',))
    for coverage in ((), COVERAGE_COLUMNS)
)
WEBVTT_SIGNATURE = 'WEBVTT\n\nNOTE mmspl results\n'


def format_results_json(results: Results) -> str:
    """Return ActivityNet results with one detection per line, and the metadata under ``mmspl``."""
    encoder = msgspec.json.Encoder()
    video_entries = []
    for video, rows in _iter_video_rows(results):
        records = [
            {'label': label, 'score': score, 'segment': span, 'source': source}
            for span, label, score, source in rows
        ]
        if results.sources is None:
            for record in records:
                del record['source']
        lines = encoder.encode_lines(records).removesuffix(b'\n')
        array_content = b'\n  ' + lines.replace(b'\n', b',\n  ') if records else b''
        video_entries.append(b'%s:[%s]' % (encoder.encode(video), array_content))
    meta = results.meta | {'durations': results.durations}
    if results.recordings:
        meta['recordings'] = results.recordings
    entries = b',\n'.join(video_entries).decode()
    return (
        f'{JSON_SIGNATURE} {__version__}",\n'
        '"external_data":{},\n'
        f'"mmspl":{encoder.encode(meta).decode()},\n'
        f'"results":{{\n{entries}\n}}}}\n'
    )


def format_results_csv(results: Results) -> str:
    """Return a table sorted by time per video. A video without detections has only its name."""
    coverage_cells = build_coverage_cells(results)
    header = _CSV_COLUMNS + ('source',) * (results.sources is not None)
    width = len(header)
    table: list[tuple[Any, ...]] = [header + COVERAGE_COLUMNS * bool(coverage_cells)]
    padding = (None,) * (len(table[0]) - width)
    for video, rows in _iter_video_rows(results):
        name_cells = (video,) + (None,) * (width - 1)
        table += [name_cells + cells for cells in coverage_cells.get(video, ())]
        table += [(video, *span, *cells)[:width] + padding for span, *cells in sorted(rows)]
        if not rows and not coverage_cells.get(video):
            table.append(name_cells + padding)
    return format_csv(table)


def _iter_video_rows(results: Results) -> Iterator[tuple[str, list[tuple[Any, ...]]]]:
    """Yield each video's name and the span, label, score and source of its detections."""
    sources = np.full(len(results), 'model') if results.sources is None else results.sources
    videos = zip(results.iter_video_segments(), results.iter_video_rows(), strict=True)
    for (video, rows), (_, indices) in videos:
        pairs = zip(rows, sources[indices].tolist(), strict=True)
        yield video, [(*row, source) for row, source in pairs]


def format_webvtt(rows: list[SegmentRow]) -> str:
    """Return subtitles with one cue for each detection of a video, in order of time."""
    rows = sorted(rows)
    spans_ms = to_milliseconds(np.reshape([span for span, _, _ in rows], (-1, 2))).tolist()
    cues = []
    for (start_ms, end_ms), (_, label, score) in zip(spans_ms, rows, strict=True):
        timing = f'{_format_timestamp(int(start_ms))} --> {_format_timestamp(int(end_ms))}'
        text = html.escape(' '.join(label.split()), quote=False)
        cues.append(f'\n{timing}\n{text} ({score:.2f})\n')
    return WEBVTT_SIGNATURE + ''.join(cues)


def _format_timestamp(milliseconds: int) -> str:
    minutes, remainder_ms = divmod(milliseconds, 60_000)
    return f'{minutes // 60:02}:{minutes % 60:02}:{remainder_ms / 1000:06.3f}'

"""Reader of ActivityNet ground truth, the JSON format of most localization benchmarks."""

from typing import Any

from mmspl.errors import InputError

from .records import MALFORMED_INPUT_ERRORS, Records, text_of, time_of


def recognises(document: Any) -> bool:
    """Return whether a JSON document maps videos to records, under ``database`` or directly."""
    if not isinstance(document, dict):
        return False
    return 'database' in document or any(
        isinstance(record, dict) and 'annotations' in record for record in document.values()
    )


def read(document: dict[str, Any], records: Records) -> None:
    """Read each video's segments, subset and duration.

    Args:
        document: The parsed JSON.
        records: Receives the events and errors.
    """
    records.has_unique_videos = True
    for video, record in document.get('database', document).items():
        with records.reading(video):
            duration = record.get('duration', record.get('duration_second'))
            records.add_video(video, duration, text_of(record.get('subset')))
            # A record with another list may have misspelled the key, so the key is then required.
            has_list = any(isinstance(value, list) for value in record.values())
            annotations = record['annotations'] if has_list else record.get('annotations')
            _read_segments(video, annotations or [], records)


def _read_segments(video: str, annotations: list[Any], records: Records) -> None:
    if not isinstance(annotations, list):
        raise InputError('"annotations" must be a list.', code='malformed_file')
    # Benchmarks have many segments, so this loop avoids `records.reading` and `records.add`.
    rows = []
    for number, annotation in enumerate(annotations, 1):
        position = f'{video}, annotation {number}'
        try:
            span = annotation['segment']
            if not isinstance(span, list) or len(span) != 2:
                raise InputError(
                    f'"segment" must be [start, end], not {span!r:.60}.', code='malformed_file'
                )
            label = text_of(annotation.get('label'))
            rows.append((position, label, time_of(span[0]), time_of(span[1])))
        except MALFORMED_INPUT_ERRORS as error:
            records.report_exception(position, error)
    if rows:
        positions, labels, starts, ends = map(list, zip(*rows, strict=True))
        records.add_columns(
            position=positions, video=[video] * len(rows), label=labels, start=starts, end=ends
        )

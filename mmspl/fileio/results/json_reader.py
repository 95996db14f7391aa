"""Parsing of detections in ActivityNet JSON."""

from itertools import chain
from typing import Any

import msgspec
import numpy as np

from mmspl.errors import InputError, ValidationReport
from mmspl.fileio.results.agreement import Agreement
from mmspl.fileio.results.provenance import Provenance
from mmspl.fileio.results.recording_info import RecordingInfo
from mmspl.fileio.results.results import Results
from mmspl.fileio.results.validation import parse_sources, unify_label_spellings, validate_results
from mmspl.fileio.text import parse_json
from mmspl.structures.events import index_names

_SCHEMA_HINT = (
    'Expected {"results": {VIDEO: [{"label": NAME, "score": NUMBER, "segment": [START, END]}]}}.'
)


# The field names of these structs are keys of the file. Unknown keys are allowed, because other
# methods write these files too.
class _Detection(msgspec.Struct, gc=False):
    label: str | int
    score: float
    segment: tuple[float, float]
    source: Any = None


class _Metadata(msgspec.Struct):
    classes: list[str] | None = None
    default_min_score: float | None = None
    min_score: float | None = None
    agreement: Agreement | None = None
    provenance: Provenance | None = None
    durations: dict[str, float] = {}
    recordings: dict[str, RecordingInfo] = {}


class _Document(msgspec.Struct):
    # Each video is decoded separately, which bounds memory use and lets an error name the video.
    results: dict[str, msgspec.Raw]
    mmspl: dict[str, Any] = {}


def parse_results_json(text: str, source: str) -> Results:
    """Parse and validate ActivityNet results.

    Args:
        text: The JSON text.
        source: The file name, for error locations.

    Returns:
        The detections in file order, with the metadata under the key ``mmspl``.
    """
    document, metadata = _decode_document(text, source)
    results = _decode_detections(document, metadata, source)
    if text.count('"score"') > len(results):
        # msgspec keeps only the last of duplicate keys. The strict parser rejects them.
        parse_json(text, source)

    def format_location(row: int) -> str:
        video_id = results.video_ids[row]
        number = row - np.searchsorted(results.video_ids, video_id) + 1
        return f'{source}, video {results.videos[video_id]!r}, detection {number}'

    validate_results(results, source, format_location)
    return unify_label_spellings(results)


def _decode_document(text: str, source: str) -> tuple[_Document, _Metadata]:
    try:
        document = msgspec.json.decode(text, type=_Document)
        return document, msgspec.convert(document.mmspl, _Metadata)
    except (msgspec.DecodeError, RecursionError) as error:
        value = parse_json(text, source)  # Raises with a line number if the syntax is invalid.
        if isinstance(value, dict) and 'database' in value:
            message = 'the file contains ground truth, not results. Pass the results first.'
            code = 'unexpected_annotations'
        elif isinstance(error, msgspec.ValidationError):
            message, code = f'{error}. {_SCHEMA_HINT}', 'malformed_file'
        else:
            message = f'JSON does not allow NaN, Infinity or invalid characters ({error}).'
            code = 'invalid_json'
        raise InputError(message, code=code, location=source) from None


def _decode_detections(document: _Document, metadata: _Metadata, source: str) -> Results:
    decoder = msgspec.json.Decoder(list[_Detection] | None, strict=False)
    label_indices: dict[str | int, int] = {
        label: index for index, label in enumerate(dict.fromkeys(metadata.classes or ()))
    }
    report = ValidationReport()
    counts, label_ids, scores, endpoints, sources = [], [], [], [], []
    for video, raw_detections in document.results.items():
        try:
            detections = decoder.decode(raw_detections) or []
        except msgspec.ValidationError as error:
            location = f'{source}, video {video!r}'
            report.add_error(f'{error}. {_SCHEMA_HINT}', code='malformed_file', location=location)
            continue
        counts.append(len(detections))
        label_ids += [
            label_indices.setdefault(detection.label, len(label_indices))
            for detection in detections
        ]
        scores.append(np.array([detection.score for detection in detections], float))
        sources += [detection.source for detection in detections]
        segments = [detection.segment for detection in detections]
        endpoints.append(np.fromiter(chain.from_iterable(segments), float))
    report.raise_errors()

    # The labels 1 and "1" are the same class.
    class_names, class_map = index_names(map(str, label_indices))
    meta = {
        key: value
        for key, value in document.mmspl.items()
        if key not in ('durations', 'recordings')
    }
    return Results(
        videos=list(document.results),
        labels=class_names,
        video_ids=np.repeat(np.arange(len(counts)), np.array(counts, int)),
        label_ids=class_map[np.array(label_ids, int)],
        spans=np.concatenate([[], *endpoints]).reshape(-1, 2),
        scores=np.concatenate([[], *scores]),
        sources=parse_sources(sources),
        durations=metadata.durations,
        recordings=metadata.recordings,
        meta=meta | {'default_min_score': metadata.default_min_score},
    )

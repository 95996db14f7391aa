"""Writing of detections, pseudo labels and metrics."""

import glob
import hashlib
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from mmspl import __version__
from mmspl.fileio.outputs import reject_overwrite, validate_suffix, write_json, write_text
from mmspl.fileio.results import text_formats
from mmspl.fileio.results.boris import BORIS_SIGNATURE, format_boris
from mmspl.fileio.results.bouts import list_bouts
from mmspl.fileio.results.elan import ELAN_SIGNATURE, format_elan
from mmspl.fileio.results.results import Results
from mmspl.structures import Segments

# A signature is the prefix by which a file is recognized as mmspl's output, and thus as safe to
# overwrite. Existing files contain these strings, so they must not change.
METRICS_SIGNATURE = '{\n  "version": "mmspl figures'
_SIGNATURES = {
    '.json': (text_formats.JSON_SIGNATURE,),
    '.csv': text_formats.CSV_SIGNATURES,
    '.vtt': (text_formats.WEBVTT_SIGNATURE,),
    '.eaf': (ELAN_SIGNATURE,),
    '.boris': (BORIS_SIGNATURE,),
}
_SINGLE_VIDEO_SUFFIXES = ('.vtt', '.eaf')

_UNSAFE_NAME_CHARACTER = re.compile(r'[\x00-\x1f%/\\:*?"<>|]|^\.')
_MAX_NAME_BYTES = 160
_TRUNCATED_NAME_LENGTH = 32  # Characters of up to 4 bytes each.


def validate_results_path(
    path: str | Path, force: bool = False, inputs: Iterable[str | Path] = ()
) -> None:
    """Check, before the computation, that ``write_results`` may write to ``path``.

    Args:
        path: The results file to write.
        force: Allow overwriting a file that mmspl did not write.
        inputs: The files that the command reads.

    Raises:
        InputError: If the suffix is unsupported, or a user's file would be overwritten.
    """
    path, inputs = Path(path), list(inputs)
    suffix = validate_suffix(path, *_SIGNATURES)
    targets = [path]
    if suffix in _SINGLE_VIDEO_SUFFIXES:
        targets += path.parent.glob(f'{glob.escape(path.stem)}.*{path.suffix}')
    for target in targets:
        reject_overwrite(target, force, inputs, *_SIGNATURES[suffix])


def write_results(
    path: str | Path, detections: Segments, meta: Mapping[str, Any] | None = None
) -> list[Path]:
    """Write detections in the format that the suffix of ``path`` selects.

    Args:
        path: A ``.json``, ``.csv``, ``.vtt``, ``.eaf`` or ``.boris`` file. WebVTT and ELAN
            describe one video, so several videos are written to ``STEM.<video>.SUFFIX``.
        detections: The detections. ELAN and BORIS do not allow overlaps within a class; if any
            are merged, a note is appended to ``detections.notes``.
        meta: JSON-serializable values that override ``detections.meta``. Only JSON stores them.

    Returns:
        The paths of the written files.
    """
    path = Path(path)
    suffix = validate_suffix(path, *_SIGNATURES)
    results = detections if isinstance(detections, Results) else Results(**vars(detections))
    results = replace(results, meta={**results.meta, **(meta or {})})
    video_paths = results.video_paths

    def get_video_output_path(video: str) -> Path:
        if len(detections.videos) == 1:
            return path
        return path.with_name(f'{path.stem}.{encode_file_name(video)}{path.suffix}')

    if suffix == '.json':
        texts = {path: text_formats.format_results_json(results)}
    elif suffix == '.csv':
        texts = {path: text_formats.format_results_csv(results)}
    elif suffix == '.vtt':
        texts = {
            get_video_output_path(video): text_formats.format_webvtt(rows)
            for video, rows in detections.iter_video_segments()
        }
    elif suffix == '.eaf':
        texts = {}
        for video, bouts in list_bouts(results).items():
            text = format_elan(bouts, video, video_paths.get(video), path.parent)
            texts[get_video_output_path(video)] = text
    else:
        all_bouts = list_bouts(results)
        texts = {
            path: format_boris(all_bouts, detections.labels, video_paths, detections.durations)
        }
    for target, text in texts.items():
        write_text(target, text)
    return list(texts)


def write_segments(
    path: str | Path,
    subsets: Mapping[str, Segments],
    frame_rates: Mapping[str, float],
    empty_video_subsets: Mapping[str, str],
) -> list[str]:
    """Write segments as ActivityNet ground truth, for a fully supervised detector.

    ActionFormer reads ``fps`` and ``label_id``, which must be contiguous; OpenTAD reads ``frame``.

    Args:
        path: The JSON file to write.
        subsets: The segments by subset name.
        frame_rates: Frames per second by video name, where known.
        empty_video_subsets: By subset name, the subset in which to list its videos that have no
            segments. By default they stay in their subset.

    Returns:
        The names of the classes that have segments, in the order of their ``label_id``.
    """
    class_names = _list_annotated_classes(list(subsets.values()))
    class_indices = {name: index for index, name in enumerate(class_names)}
    database = {}
    for subset, segments in subsets.items():
        for video, rows in segments.iter_video_segments():
            video_subset = subset if rows else empty_video_subsets.get(subset, subset)
            record: dict[str, Any] = {'subset': video_subset}
            if duration := segments.durations.get(video):
                record['duration'] = duration
                if fps := frame_rates.get(video):
                    record |= {'fps': fps, 'frame': round(duration * fps)}
            record['annotations'] = [
                {'segment': span, 'label': label, 'label_id': class_indices[label]}
                for span, label, _ in sorted(rows)
            ]
            database[video] = record
    write_json(path, {'version': f'mmspl segments {__version__}', 'database': database})
    return class_names


def write_metrics(path: str | Path, metrics: Mapping[str, Any]) -> None:
    """Write metrics as JSON.

    Args:
        path: The file to write.
        metrics: JSON-serializable values, such as those of ``Scores.to_dict``.
    """
    write_json(path, {'version': f'mmspl figures {__version__}', **metrics})


def encode_file_name(video: str) -> str:
    """Encode a video name as a single, non-hidden path component.

    Args:
        video: Any text.

    Returns:
        The name with unsafe characters percent-encoded. A long name is truncated and gets a hash,
        so that distinct videos have distinct file names.
    """
    name = _UNSAFE_NAME_CHARACTER.sub(lambda match: f'%{ord(match[0]):02X}', video)
    if len(name.encode()) <= _MAX_NAME_BYTES:
        return name
    digest = hashlib.sha256(name.encode()).hexdigest()[:16]
    return f'{name[-_TRUNCATED_NAME_LENGTH:]}-{digest}'


def _list_annotated_classes(tables: list[Segments]) -> list[str]:
    """Return the labels that have a segment, in the order of the tables' label lists."""
    annotated = {table.labels[index] for table in tables for index in table.label_ids.tolist()}
    all_labels = dict.fromkeys(label for table in tables for label in table.labels)
    return [label for label in all_labels if label in annotated]

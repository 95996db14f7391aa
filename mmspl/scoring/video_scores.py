"""Relabeling of detections with the video-level class scores of an external classifier."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from mmspl.errors import InputError, validate_count
from mmspl.fileio.names import to_class_indices
from mmspl.fileio.text import load_json
from mmspl.formatting import format_names
from mmspl.structures.array_types import FloatArray, IntArray

# ActivityNet's feature files have this prefix, and its score files may not.
_VIDEO_PREFIX = 'v_'


class _ClassScore(msgspec.Struct):
    label: str
    score: float


class _ScoreFile(msgspec.Struct):
    """Each video's scores: labeled, as in ActivityNet's classification task, or one per class."""

    results: dict[str, list[_ClassScore | float]]
    class_names: list[str] = msgspec.field(default_factory=list, name='class')


class VideoScores:
    """The best classes of each video, according to an external classifier.

    Args:
        path: A JSON file whose ``results`` give each video a list of ``{"label", "score"}``, or a
            list of scores in the order of a top-level list ``class``.
        classes: The model's class names.
        top_k: The number of classes to use for each video.

    Raises:
        InputError: If the file is malformed, or names a class that is not in ``classes``.
    """

    def __init__(self, path: str | Path, classes: Sequence[str], top_k: int = 2) -> None:
        self.path = path
        top_k = validate_count('top_k', top_k)
        try:
            document = msgspec.convert(load_json(path), _ScoreFile)
        except msgspec.ValidationError as error:
            raise self._build_error(f'is not a file of video scores: {error}.') from None

        best_scores = {}
        for video, entries in document.results.items():
            scores = self._get_class_scores(video, entries, document.class_names)
            best_scores[video] = sorted(scores.items(), key=lambda item: -item[1])[:top_k]
        labels = sorted({label for pairs in best_scores.values() for label, _ in pairs})
        index_by_label = dict(zip(labels, to_class_indices(labels, classes).tolist(), strict=True))
        if unknown_labels := [label for label, index in index_by_label.items() if index < 0]:
            message = f'has labels that the model lacks: {format_names(unknown_labels, 3)}.'
            raise self._build_error(message, 'unknown_label')
        self._best_classes: dict[str, tuple[IntArray, FloatArray]] = {
            video: (
                np.array([index_by_label[label] for label, _ in pairs]),
                np.array([score for _, score in pairs]),
            )
            for video, pairs in best_scores.items()
        }

    def relabel_detections(self, video: str, detections: Mapping[str, Any]) -> dict[str, Any]:
        """Return one copy of a video's proposals for each of its best classes.

        The proposals are the detections of the model's best class; other classes would add
        duplicates of the same intervals. A copy's score is the product of both scores.

        Args:
            video: The video's name.
            detections: ``segments`` (K, 2), ``labels`` (K,) and ``scores`` (K,).

        Raises:
            InputError: If the file has no scores for ``video``.
        """
        name = video if video in self._best_classes else video.removeprefix(_VIDEO_PREFIX)
        if name not in self._best_classes:
            raise self._build_error(f'has no scores for the video {video!r}.', 'unknown_video')
        class_indices, class_scores = self._best_classes[name]
        spans, labels, scores = (
            np.asarray(detections[key]) for key in ('segments', 'labels', 'scores')
        )
        rows = np.flatnonzero(labels == (labels[scores.argmax()] if len(scores) else -1))
        return {
            'segments': np.tile(spans[rows], (len(class_indices), 1)),
            'labels': np.repeat(class_indices, len(rows)),
            'scores': np.outer(class_scores, scores[rows]).ravel(),
        }

    def _get_class_scores(
        self, video: str, entries: list[_ClassScore | float], class_names: list[str]
    ) -> dict[str, float]:
        scores = {entry.label: entry.score for entry in entries if isinstance(entry, _ClassScore)}
        if not scores and len(entries) == len(class_names):
            numbers = [entry for entry in entries if isinstance(entry, float)]
            scores = dict(zip(class_names, numbers, strict=True))
        is_complete = entries and len(scores) == len(entries)
        if not is_complete or not all(0 <= score < np.inf for score in scores.values()):
            raise self._build_error(
                f'the entry of {video!r} must be non-negative scores, each with a distinct '
                '"label", or one for each name in "class".'
            )
        return scores

    def _build_error(self, message: str, code: str = 'malformed_file') -> InputError:
        return InputError(message, code=code, location=self.path, option='video_scores')

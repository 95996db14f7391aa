"""Concatenation of per-video arrays, from a model or a dataset, into one event table."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from mmspl.fileio.results import RecordingInfo, Results
from mmspl.structures import Points, Segments
from mmspl.structures.events import index_names

# Rounding to microseconds turns 0.30000000000000004 into 0.3, in the metrics and in the files.
TIME_DECIMALS = 6
# The fields of `RecordingInfo` that a predicted sample's metainfo may have.
RECORDING_KEYS = (
    'invalid_intervals',
    'is_out_of_distribution',
    'distribution_distance',
    'is_training_video',
    'frame_rate',
)


def collect_detections(
    videos: Sequence[str],
    predictions: Sequence[Any],
    classes: Sequence[str],
    durations: Mapping[str, float] | None = None,
    min_score: float | None = None,
) -> Results:
    """Concatenate per-video predictions.

    Args:
        videos: The video name of each prediction. Windows of one video repeat its name.
        predictions: ``pred_instances`` or dicts, each with ``segments`` (K, 2) in seconds,
            ``labels`` (K,) as indices into ``classes``, and ``scores`` (K,).
        classes: The names of all of the model's classes.
        durations: Seconds by video name.
        min_score: Drop the detections with a lower score.

    Returns:
        The detections in input order, with times rounded to microseconds.
    """
    class_indices = [prediction['labels'] for prediction in predictions]
    spans = _concatenate_arrays(prediction['segments'] for prediction in predictions)
    scores = _concatenate_arrays(prediction['scores'] for prediction in predictions)
    detections = Results(
        **_build_event_fields(videos, class_indices, classes),
        spans=spans.reshape(-1, 2).round(TIME_DECIMALS),
        scores=scores,
        durations={video: float(seconds) for video, seconds in (durations or {}).items()},
        meta={'classes': list(classes)},
    )
    return detections if min_score is None else detections.select_rows(scores >= min_score)


def collect_test_recordings(samples: Iterable[Mapping[str, Any]]) -> dict[str, RecordingInfo]:
    """Return the ``Results.recordings`` that define which videos and time ``test`` scores.

    Args:
        samples: The metainfo of each test sample; see ``SampleInfo``.
    """
    return {
        sample['video_name']: RecordingInfo(
            is_test_video=True,
            is_partially_annotated=bool(sample.get('is_partially_annotated')),
            reviewed_intervals=sample.get('reviewed'),
            ignored_intervals=sample.get('ignored'),
            **{key: sample[key] for key in RECORDING_KEYS if sample.get(key) is not None},
        )
        for sample in samples
    }


def collect_segments(
    videos: Sequence[str],
    spans: Sequence[ArrayLike],
    class_indices: Sequence[ArrayLike] | None = None,
    classes: Sequence[str] = ('',),
) -> Segments:
    """Concatenate per-video segments.

    Args:
        videos: Video names.
        spans: For each video, (M, 2) starts and ends in seconds.
        class_indices: For each video, (M,) indices into ``classes``. Omit it for unlabeled
            intervals.
        classes: Class names.

    Returns:
        The segments in input order.
    """
    if class_indices is None:
        class_indices = [np.zeros(np.size(video_spans) // 2) for video_spans in spans]
    fields = _build_event_fields(videos, class_indices, classes)
    return Segments(**fields, spans=_concatenate_arrays(spans).reshape(-1, 2))


def collect_points(
    videos: Sequence[str],
    times: Sequence[ArrayLike],
    class_indices: Sequence[ArrayLike],
    classes: Sequence[str],
) -> Points:
    """Concatenate per-video points.

    Args:
        videos: Video names.
        times: For each video, (M,) times in seconds.
        class_indices: For each video, (M,) indices into ``classes``.
        classes: Class names.

    Returns:
        The points in input order.
    """
    fields = _build_event_fields(videos, class_indices, classes)
    return Points(**fields, times=_concatenate_arrays(times))


def _build_event_fields(
    videos: Sequence[str], class_indices: Sequence[ArrayLike], classes: Sequence[str]
) -> dict[str, Any]:
    """Return the constructor arguments that ``Points`` and ``Segments`` have in common."""
    video_names, video_ids = index_names(videos)
    event_counts = np.array([np.size(indices) for indices in class_indices], dtype=np.int64)
    return {
        'videos': video_names,
        'labels': list(classes),
        'video_ids': np.repeat(video_ids, event_counts),
        'label_ids': _concatenate_arrays(class_indices, np.int64),
    }


def _concatenate_arrays(arrays: Iterable[ArrayLike], dtype: DTypeLike = np.float64) -> NDArray[Any]:
    """Flatten and concatenate any number of arrays, including none."""
    flat_arrays = [np.asarray(array, dtype).ravel() for array in arrays]
    return np.concatenate([np.empty(0, dtype), *flat_arrays])

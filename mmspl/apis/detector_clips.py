"""Cropping of exported videos to the time whose labels are known.

A supervised detector reads a whole feature file, and takes all time outside the segments for
background. So each usable interval is exported as a video of its own, with its own features.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mmspl.datasets import PointDataset
from mmspl.datasets.feature_store import FeatureStore
from mmspl.datasets.video_record import VideoRecord
from mmspl.datasets.windows import compute_usable_mask
from mmspl.errors import InputError
from mmspl.fileio.outputs import reject_overwrite, stage_atomic_write
from mmspl.fileio.results.writing import encode_file_name
from mmspl.labeling.pseudo_labels import UNCERTAIN, ActionInstances
from mmspl.ops.intervals import count_coverage, find_overlapping, find_true_runs
from mmspl.scoring import collect_segments
from mmspl.structures import Segments

_MIN_OMITTED_PROBABILITY = 0.5


class Clip(NamedTuple):
    """The snippets ``start:stop`` of a dataset's video."""

    dataset: PointDataset
    video: VideoRecord
    start: int
    stop: int

    @property
    def name(self) -> str:
        """The exported video's name, which ends in the range of snippets."""
        return f'{encode_file_name(self.video.name)}_{self.start}-{self.stop}'


def find_clips(dataset: PointDataset, instances: ActionInstances | None = None) -> list[Clip]:
    """Return a clip for each run of snippets that are reviewed, valid and not uncertain.

    Args:
        dataset: The videos.
        instances: Their pseudo labels. An uncertain one that is probably an action is no
            background, so it is omitted unless it overlaps a pseudo label.
    """
    clips = []
    for video_index, video in enumerate(dataset.videos):
        is_usable = compute_usable_mask(video)
        if instances is not None:
            video_instances = instances[instances.video_indices == video_index]
            spans = np.rint(video_instances.spans).astype(np.int64).clip(0, video.length)
            is_certain = video_instances.point_snippets != UNCERTAIN
            is_probable = ~is_certain & (video_instances.probabilities >= _MIN_OMITTED_PROBABILITY)
            is_probable &= find_overlapping(spans, spans[is_certain]) < 0
            is_usable &= count_coverage(spans[is_probable], video.length) == 0
        clips += [Clip(dataset, video, *run) for run in find_true_runs(is_usable).tolist()]
    return clips


def crop_segments(segments: Segments, clips: Sequence[Clip]) -> Segments:
    """Return the parts of segments that lie in each clip, on the clip's own time axis.

    Args:
        segments: The segments of the clips' videos.
        clips: The clips, which become the videos of the result.
    """
    rows_by_video = dict(segments.iter_video_rows())
    spans_by_clip, classes_by_clip, durations = [], [], {}
    for clip in clips:
        time_base = clip.video.time_base
        start, end = time_base.to_seconds([clip.start, clip.stop]).clip(0, clip.video.duration)
        shift = clip.start * time_base.stride
        rows = rows_by_video.get(clip.video.name, np.empty(0, np.int64))
        spans = (segments.spans[rows].clip(start, end) - shift).clip(min=0).round(6)
        is_inside = spans[:, 0] < spans[:, 1]
        spans_by_clip.append(spans[is_inside])
        classes_by_clip.append(segments.label_ids[rows[is_inside]])
        durations[clip.name] = round(float(end - shift), 6)
    cropped = collect_segments(list(durations), spans_by_clip, classes_by_clip, segments.labels)
    return replace(cropped, durations=durations)


def write_clip_features(clips: Sequence[Clip], directory: Path, force: bool) -> None:
    """Write each clip's pooled snippets as a (T, D) float32 ``.npy`` file.

    Args:
        clips: The clips.
        directory: The output directory.
        force: Allow overwriting existing files.

    Raises:
        InputError: If a dataset has no feature files, or a file exists without ``force``.
    """
    if not all(isinstance(clip.dataset.store, FeatureStore) for clip in clips):
        raise InputError(
            'Videos with unreviewed, invalid or uncertain time are exported as cropped feature '
            'files, but this config reads none. Use a config with features from `mmspl extract`.',
            code='unsupported_dataset',
        )
    paths = [directory / f'{clip.name}.npy' for clip in clips]
    for path in paths:
        reject_overwrite(path, force)
    for clip, path in zip(clips, paths, strict=True):
        features = clip.dataset.store.read_snippets(clip.video.name, clip.start, clip.stop)
        with stage_atomic_write(path) as temporary_path:
            np.save(temporary_path, np.asarray(features, np.float32))

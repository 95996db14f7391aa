"""Exporting pseudo labels to a fully supervised detector: the function behind ``mmspl label``."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch

from mmspl.apis.config import ConfigSource, load_config
from mmspl.apis.detector_clips import (
    crop_segments,
    find_clips,
    write_clip_features,
)
from mmspl.apis.inference import init_localizer
from mmspl.apis.label import ProgressCallback, build_training_set, generate_pseudo_labels
from mmspl.datasets import PointDataset
from mmspl.datasets.splits import build_split_datasets
from mmspl.datasets.validation import validate_splits
from mmspl.datasets.video_record import VideoRecord
from mmspl.errors import InputError
from mmspl.fileio.outputs import reject_overwrite, validate_suffix
from mmspl.fileio.results import write_segments
from mmspl.formatting import format_names
from mmspl.scoring import collect_segments
from mmspl.structures import Segments

# The subsets that each detector's THUMOS14 configs train and test on.
DETECTOR_SUBSETS = {'actionformer': ('validation', 'test'), 'opentad': ('training', 'validation')}
# The stride in frames that is reported for snippets whose time base is in seconds.
NOMINAL_STRIDE = 16


@dataclass(frozen=True)
class FrameGrid:
    """The timing of the stored snippets in frames, as the detectors' loaders expect it.

    Attributes:
        stride: Frames between consecutive snippets.
        first_center: Frames from the start of a video to the center of its first snippet.
        fps_by_video: Each video's real frame rate if the time base counts frames, and otherwise
            the rate at which ``stride`` frames last one snippet.
    """

    stride: int
    first_center: float
    fps_by_video: dict[str, float]


@dataclass(frozen=True)
class PseudoLabelExport:
    """The contents of the file that ``export_pseudo_labels`` wrote.

    Attributes:
        pseudo_labels: The segments of the training videos, in seconds.
        train_subset: The subset name of the training videos.
        test_segments: The ground truth of the test videos, or None if they were omitted.
        test_subset: The subset name of the test videos.
        classes: The class names, in the order of their ``label_id``.
        frame_grid: The stride and offset for the detector's config.
        notes: What was omitted or cropped, and why.
        clip_directory: If some time is unreviewed, invalid or uncertain, the file lists the other
            intervals as separate videos, and this directory has their features. Otherwise None.
    """

    pseudo_labels: Segments
    train_subset: str
    test_segments: Segments | None
    test_subset: str
    classes: list[str]
    frame_grid: FrameGrid
    notes: list[str]
    clip_directory: Path | None


def export_pseudo_labels(
    config: ConfigSource,
    checkpoint: str | Path,
    out: str | Path,
    *,
    detector: str = 'actionformer',
    out_subset: str | None = None,
    device: str | torch.device | None = None,
    force: bool = False,
    on_progress: ProgressCallback | None = None,
) -> PseudoLabelExport:
    """Write the training set's pseudo labels and the test set's ground truth as ActivityNet JSON.

    Args:
        config: A ``Config`` or the path of one.
        checkpoint: The path or URL of a checkpoint written by training.
        out: The .json file to write. Any cropped features go to the directory ``<out>_clips``.
        detector: ``'actionformer'`` or ``'opentad'``, which determines the subset names.
        out_subset: Another name for the subset of the training videos.
        device: Defaults to the config's ``device``, or else to CUDA if it is available.
        force: Allow ``out`` to overwrite an existing file.
        on_progress: Called with the number of labeled samples and their total.

    Returns:
        What was written, and the settings for the detector's config.
    """
    train_subset, test_subset = _resolve_subset_names(detector, out_subset)
    cfg = load_config(config)
    validate_suffix(out, '.json')
    reject_overwrite(out, force, [cfg.filename or checkpoint, checkpoint])

    model = init_localizer(cfg, checkpoint, device)
    train_set = build_training_set(model, checkpoint)
    pseudo_labels = generate_pseudo_labels(model, train_set, on_progress)
    test_set, notes = _build_test_set(cfg, train_set)

    subsets = {train_subset: pseudo_labels}
    datasets = [train_set]
    instances = model.labels.instances if model.labels else None
    clips_by_subset = {train_subset: find_clips(train_set, instances)}
    if test_set is not None:
        subsets[test_subset] = _collect_ground_truth(test_set)
        datasets.append(test_set)
        clips_by_subset[test_subset] = find_clips(test_set)
    test_segments = subsets.get(test_subset)
    clip_directory = None
    clips = [clip for subset_clips in clips_by_subset.values() for clip in subset_clips]
    snippet_count = sum(video.length for dataset in datasets for video in dataset.videos)
    if sum(clip.stop - clip.start for clip in clips) < snippet_count:
        clip_directory = Path(out).expanduser().with_name(f'{Path(out).stem}_clips')
        write_clip_features(clips, clip_directory, force)
        subsets = {name: crop_segments(subsets[name], clips_by_subset[name]) for name in subsets}
        frame_grid = _compute_frame_grid(
            train_set, {clip.name: clip.video for clip in clips}, is_pooled=True
        )
        notes.append(
            'Unreviewed, invalid and uncertain time is omitted: each remaining interval is a video '
            f'of its own. The detector must read their features from {clip_directory}.'
        )
    else:
        videos = {video.name: video for dataset in datasets for video in dataset.videos}
        frame_grid = _compute_frame_grid(train_set, videos, is_pooled=False)
    # ActionFormer's training fails on a video without segments, so those get their own subset.
    empty_video_subsets = {train_subset: 'background'} if detector == 'actionformer' else {}
    classes = write_segments(out, subsets, frame_grid.fps_by_video, empty_video_subsets)
    return PseudoLabelExport(
        pseudo_labels=pseudo_labels,
        train_subset=train_subset,
        test_segments=test_segments,
        test_subset=test_subset,
        classes=classes,
        frame_grid=frame_grid,
        notes=notes,
        clip_directory=clip_directory,
    )


def _resolve_subset_names(detector: str, out_subset: str | None) -> tuple[str, str]:
    """Return distinct subset names for the training videos and the test videos."""
    if detector not in DETECTOR_SUBSETS:
        raise InputError(
            f'`detector` must be one of {format_names(DETECTOR_SUBSETS)}, not {detector!r}.',
            code='invalid_value',
            option='detector',
        )
    train_subset, test_subset = DETECTOR_SUBSETS[detector]
    train_subset = out_subset or train_subset
    if train_subset.lower() == test_subset:
        test_subset = 'testing'
    return train_subset, test_subset


def _build_test_set(
    cfg: Mapping[str, Any], train_set: PointDataset
) -> tuple[PointDataset | None, list[str]]:
    """Return the config's test set, or None and a note on why it cannot be exported."""
    test_set = build_split_datasets(cfg, ['test']).get('test')
    if test_set is None or not test_set.annotation_config.segments:
        reason = 'the config has no test segments.'
    elif test_set.validation_report.errors:
        reason = str(test_set.validation_report.errors[0])
    elif {video.name for video in train_set.videos} & {video.name for video in test_set.videos}:
        reason = 'some have the same name as a training video.'
    elif (report := validate_splits({'train': train_set, 'test': test_set}, {}, ())).errors:
        reason = str(report.errors[0])
    else:
        test_set.videos = [video for video in test_set.videos if not video.is_training_video]
        return test_set, report.warnings
    return None, [f'The test videos are omitted: {reason}']


def _collect_ground_truth(dataset: PointDataset) -> Segments:
    videos = dataset.videos
    segments = collect_segments(
        [video.name for video in videos],
        [video.gt_segments for video in videos],
        [video.gt_segment_labels for video in videos],
        dataset.classes,
    )
    return replace(segments, durations={video.name: video.duration for video in videos})


def _compute_frame_grid(
    train_set: PointDataset, videos: Mapping[str, VideoRecord], is_pooled: bool
) -> FrameGrid:
    """Return the grid of the feature files that the detector reads, which may be pooled."""
    time_base_cfg = train_set.spec.time_base or {}
    is_in_frames = time_base_cfg.get('fps') and time_base_cfg['stride'] % 1 == 0
    stored_stride = int(time_base_cfg['stride']) if is_in_frames else NOMINAL_STRIDE
    pooled_stride = stored_stride * (train_set.spec.pool or 1)
    stride = pooled_stride if is_pooled else stored_stride
    fps_by_video = {
        name: round(pooled_stride / video.time_base.stride, 6) for name, video in videos.items()
    }
    time_base = train_set.videos[0].time_base
    center_seconds = float(time_base.to_seconds(0.5 * stride / pooled_stride))
    first_center = round(center_seconds * pooled_stride / time_base.stride, 3)
    return FrameGrid(stride, first_center, fps_by_video)

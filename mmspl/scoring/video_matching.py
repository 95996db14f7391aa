"""Matching of video names between results, ground truth and interval files."""

from collections.abc import Sequence

import numpy as np

from mmspl.errors import InputError
from mmspl.fileio.names import NameIndex
from mmspl.formatting import format_names
from mmspl.ops.intervals import IntervalSet
from mmspl.structures import Segments
from mmspl.structures.array_types import IntArray


def match_videos(result_videos: list[str], gt_videos: list[str]) -> IntArray:
    """Match the videos of the results to those of the ground truth.

    Args:
        result_videos: The video names in the results.
        gt_videos: The video names in the ground truth.

    Returns:
        The index into ``gt_videos`` of each of ``result_videos``, or -1.

    Raises:
        InputError: If no video matches, or several match the same ground-truth video.
    """
    gt_indices = _find_video_indices(result_videos, gt_videos)
    match_counts = np.bincount(gt_indices[gt_indices >= 0], minlength=len(gt_videos))
    if not match_counts.any():
        raise InputError(
            f'No video of the results ({format_names(result_videos, 3)}) is in the ground truth '
            f'({format_names(gt_videos, 3)}). Check the names and the subset.',
            code='no_matching_videos',
        )
    if match_counts.max() > 1:
        gt_index = match_counts.argmax()
        names = [result_videos[index] for index in np.flatnonzero(gt_indices == gt_index)]
        raise InputError(
            f'Several videos of the results ({format_names(names, 3)}) match the ground-truth '
            f'video {gt_videos[gt_index]!r}. Use the same names in both files.',
            code='ambiguous_video',
        )
    return gt_indices


def build_interval_set(
    segments: Segments | None, videos: list[str], description: str, option: str
) -> IntervalSet:
    """Return the union of ``segments`` in each video, grouped by the index into ``videos``.

    Args:
        segments: Intervals in seconds, or None for an empty set. Their labels are ignored, and so
            are the intervals of other videos.
        videos: Video names.
        description: A plural noun for the intervals, for the error message.
        option: The option that supplied ``segments``, for the error.

    Raises:
        InputError: If there are intervals, but none belongs to one of ``videos``.
    """
    if segments is None:
        return IntervalSet(np.empty(0, np.int64), np.empty((0, 2)), len(videos))
    video_ids = _find_video_indices(segments.videos, videos)[segments.video_ids]
    is_matched = video_ids >= 0
    if len(segments) and not is_matched.any():
        raise InputError(
            f'The videos of the {description} ({format_names(segments.videos, 3)}) match none of '
            f'{format_names(videos, 3)}.',
            code='no_matching_videos',
            option=option,
        )
    return IntervalSet(video_ids[is_matched], segments.spans[is_matched], len(videos))


def _find_video_indices(names: Sequence[str], videos: Sequence[str]) -> IntArray:
    """Return the index into ``videos`` that each name resolves to, or -1."""
    name_index = NameIndex(videos)
    indices: dict[str | None, int] = {video: index for index, video in enumerate(videos)}
    return np.array([indices.get(name_index.find_name(name), -1) for name in names], dtype=np.int64)

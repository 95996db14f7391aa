"""Selection of annotated videos for a held-out test set."""

import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence

from mmspl.errors import InputError

from .video_record import VideoRecord


def select_holdout_videos(
    videos: Sequence[VideoRecord],
    split_groups: Sequence[int],
    fraction: float,
    was_held_out: Mapping[str, bool],
) -> list[str]:
    """Return the sorted names of the videos to hold out.

    Videos keep their earlier split. New ones are held out in the order of their names' hashes
    until the fraction is reached, provided that every class stays in training.

    Args:
        videos: The videos of the undivided dataset.
        split_groups: A number for each video. Videos with the same number stay together: in
            training, if one of them was there.
        fraction: The target fraction of the videos that have points.
        was_held_out: The earlier split of the videos that had one, by name.

    Raises:
        InputError: If every group of videos is the only one with some class.
    """
    groups: dict[int, list[VideoRecord]] = {}
    for video, group_index in zip(videos, split_groups, strict=True):
        groups.setdefault(group_index, []).append(video)
    held_out: list[VideoRecord] = []
    new_groups = []
    for group in groups.values():
        earlier_splits = {was_held_out[video.name] for video in group if video.name in was_held_out}
        if earlier_splits == {True}:
            held_out += group
        elif not earlier_splits and _count_annotated(group):
            new_groups.append(group)

    target_count = max(1, round(fraction * _count_annotated(videos)))
    held_out_count = _count_annotated(held_out)
    training_counts = _count_labels(videos) - _count_labels(held_out)
    for group in sorted(new_groups, key=_hash_names):
        group_size, label_counts = _count_annotated(group), _count_labels(group)
        is_closer_to_target = held_out_count + group_size / 2 <= target_count
        keeps_classes = all(training_counts[label] > count for label, count in label_counts.items())
        if keeps_classes and (is_closer_to_target or not held_out_count):
            held_out += group
            held_out_count += group_size
            training_counts -= label_counts

    if held_out_count and training_counts:
        return sorted(video.name for video in held_out)
    if was_held_out:  # All videos of one split were removed, so the earlier division is unusable.
        return select_holdout_videos(videos, split_groups, fraction, {})
    raise InputError(
        'No video can be held out: each one, with its copies and the other videos of its animal, '
        'has a class that the rest lack. Annotate more videos, or omit `holdout`.',
        code='holdout_impossible',
        option='holdout',
    )


def _count_annotated(videos: Sequence[VideoRecord]) -> int:
    return sum(video.point_annotations.point_count > 0 for video in videos)


def _count_labels(videos: Sequence[VideoRecord]) -> Counter[int]:
    return Counter(label for video in videos for label in video.point_annotations.labels.tolist())


def _hash_names(videos: Sequence[VideoRecord]) -> bytes:
    return min(hashlib.sha256(ascii(video.name).encode()).digest() for video in videos)

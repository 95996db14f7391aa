"""Digests that identify the training data of a run.

Checkpoints store them and resuming compares them, so the hashed text must never change.
"""

import hashlib
from collections.abc import Sequence

import numpy as np

from .video_record import VideoRecord
from .windows import Window


def compute_points_digest(
    videos: Sequence[VideoRecord],
    windows: Sequence[Window],
    is_partially_annotated: bool,
    cooccurrence_groups: list[list[int]] | None,
) -> str:
    """Return the SHA-256 of a dataset's supervision.

    Args:
        videos: The annotated videos.
        windows: The window of each sample.
        is_partially_annotated: Whether only some action instances have a point.
        cooccurrence_groups: Groups of class indices that can co-occur, or None.
    """
    window_texts = [
        f'Piece(video={window.video_index}, start={window.start}, stop={window.stop})'
        for window in windows
    ]
    digest = hashlib.sha256(f'[{", ".join(window_texts)}]'.encode())
    if is_partially_annotated or cooccurrence_groups is not None:
        digest.update(repr((is_partially_annotated, cooccurrence_groups)).encode())
    for video in videos:
        annotations = video.point_annotations
        arrays: list[np.ndarray] = [annotations.snippets, annotations.labels]
        if len(annotations.negative_spans) or annotations.is_segment.any():
            arrays += [
                video.point_segment_times,
                annotations.negative_spans,
                annotations.negative_labels,
            ]
        digest.update(repr((video.name, *(array.tolist() for array in arrays))).encode())
    return digest.hexdigest()


def compute_features_digest(videos: Sequence[VideoRecord], fingerprints: Sequence[str]) -> str:
    """Return the SHA-256 of a dataset's inputs.

    Args:
        videos: The measured videos.
        fingerprints: The fingerprint of each video's input.
    """
    digest = hashlib.sha256()
    for video, fingerprint in zip(videos, fingerprints, strict=True):
        digest.update(f'{video.length} {fingerprint}'.encode())
    return digest.hexdigest()

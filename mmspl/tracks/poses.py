"""The pose tracks of one recording, independent of the file format.

Shapes use F frames, A animals, K body parts, L landmarks and D spatial dimensions.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from mmspl.fileio.names import normalize_label
from mmspl.structures.array_types import Float32Array
from mmspl.structures.json_values import reject_unknown_keys

from .validation import MAX_ANIMALS, TrackFileError, to_frame_indices, validate_track_size

# Sparser instances are a tracker's training annotations, not its predictions.
_MAX_MEDIAN_FRAME_GAP = 10
# An additional animal needs one of these fractions of the first animal's summed likelihood:
# over the whole recording, or in its best window.
_MIN_OVERALL_FRACTION = 0.05
_MIN_WINDOW_FRACTION = 0.5
_WINDOW_FRAMES = 500

Keypoints = Float32Array  # (..., D + 1): x, y, optionally z, and the likelihood.


@dataclass(frozen=True)
class Skeleton:
    """The names and dimensionality of the tracked keypoints.

    Attributes:
        parts: The K body parts of each animal.
        landmarks: The L keypoints that belong to no animal, such as an arena corner or a lever.
            DeepLabCut calls them unique body parts.
        dimensions: 2, or 3 for triangulated tracks.
    """

    parts: Sequence[str]
    landmarks: Sequence[str] = ()
    dimensions: int = 2

    def __post_init__(self) -> None:
        object.__setattr__(self, 'parts', tuple(self.parts))
        object.__setattr__(self, 'landmarks', tuple(self.landmarks))
        _reject_duplicate_names(self.parts)
        _reject_duplicate_names(self.landmarks)

    def to_dict(self) -> dict[str, Any]:
        """Return the stored form, whose keys are part of the sidecar and checkpoint formats."""
        return {
            'parts': list(self.parts),
            'landmarks': list(self.landmarks),
            'dimensions': self.dimensions,
        }

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> 'Skeleton':
        """Return the skeleton that ``to_dict`` serialized. Unknown keys raise ValueError."""
        reject_unknown_keys(stored, ('parts', 'landmarks', 'dimensions'))
        return cls(stored['parts'], stored['landmarks'], stored['dimensions'])

    def to_canonical_order(self) -> 'Skeleton':
        """Return a copy with sorted names, which does not depend on a file's column order."""
        return Skeleton(
            sorted(self.parts, key=normalize_label),
            sorted(self.landmarks, key=normalize_label),
            self.dimensions,
        )


@dataclass
class Poses:
    """The keypoints of every frame from the video's first, with NaN for undetected ones.

    Attributes:
        skeleton: The keypoint names.
        animals: (F, A, K, D + 1). Identities along A may switch between frames.
        landmarks: (F, L, D + 1).
        coverage: Which frames of the video the format has: ``'all'``; a ``'prefix'``, which may
            end at the last detection; or a ``'range'``, which may also start at the first one.
    """

    skeleton: Skeleton
    animals: Keypoints
    landmarks: Keypoints
    coverage: Literal['all', 'prefix', 'range'] = 'prefix'


def build_sleap_poses(
    parts: list[str], frame_numbers: np.ndarray, instances: Keypoints, min_frame_count: int = 0
) -> Poses:
    """Return 2D poses without landmarks, which is what SLEAP tracks.

    Args:
        parts: The K body part names.
        frame_numbers: (N,) frame of each instance.
        instances: Keypoints that reshape to (N, K, 3).
        min_frame_count: The video's length, if it is known.
    """
    instances = instances.reshape(-1, len(parts), 3)
    animals = group_instances(frame_numbers, instances, min_frame_count)
    return Poses(Skeleton(parts), animals, landmarks=animals[:, 0, :0])


def group_instances(
    frame_numbers: np.ndarray, instances: Keypoints, min_frame_count: int = 0
) -> Keypoints:
    """Return (F, A, K, D + 1) keypoints, with each frame's instances sorted by likelihood.

    Trackers start a new track after losing an animal, and allocate more tracks than there are
    animals. A is therefore estimated from the number of simultaneous instances, and each frame
    retains its A most likely ones.

    Args:
        frame_numbers: (N,) frame of each instance.
        instances: (N, K, D + 1) keypoints.
        min_frame_count: The minimum of F.
    """
    frame_indices = to_frame_indices(frame_numbers)
    frame_count = max(min_frame_count, int(frame_indices.max()) + 1)
    likelihoods = np.nan_to_num(instances[..., -1], nan=1).clip(0, 1)
    scores = np.where(np.isfinite(instances[..., 0]), likelihoods, 0).sum(axis=1)
    order = np.lexsort((-scores, frame_indices))
    order = order[scores[order] > 0]
    frame_indices = frame_indices[order]
    _validate_frame_coverage(frame_indices)

    ranks = np.arange(len(frame_indices)) - np.searchsorted(frame_indices, frame_indices)
    animal_count = _estimate_animal_count(frame_indices, ranks, scores[order])
    validate_track_size(frame_count, animal_count, instances.shape[1])
    animals = np.full((frame_count, animal_count, *instances.shape[1:]), np.nan, np.float32)
    is_retained = ranks < animal_count
    animals[frame_indices[is_retained], ranks[is_retained]] = instances[order[is_retained]]
    return animals


def build_no_animals_error() -> TrackFileError:
    """Return the error for tracks without any detection."""
    return TrackFileError('no animal is detected in any frame.', code='no_animals')


def _reject_duplicate_names(names: Sequence[str]) -> None:
    name_counts = Counter(map(normalize_label, names))
    if len(name_counts) < len(names):
        duplicate_name, _ = name_counts.most_common(1)[0]
        raise TrackFileError(
            f'has the body part {duplicate_name!r} twice.', code='duplicate_body_part'
        )


def _validate_frame_coverage(frame_indices: np.ndarray) -> None:
    if not len(frame_indices):
        raise build_no_animals_error()
    frame_gaps = np.diff(np.unique(frame_indices))
    if not len(frame_gaps) or np.median(frame_gaps) > _MAX_MEDIAN_FRAME_GAP:
        raise TrackFileError(
            "has animals only in isolated frames, as a pose tracker's training annotations do. "
            'Run inference on the entire video.',
            code='sparse_frames',
        )


def _estimate_animal_count(frame_indices: np.ndarray, ranks: np.ndarray, scores: np.ndarray) -> int:
    """Return the number of within-frame ranks with a high score overall, or in some window."""
    max_rank = MAX_ANIMALS + 1  # Enough to detect that the limit is exceeded.
    window_scores = np.zeros((frame_indices[-1] // _WINDOW_FRAMES + 1, max_rank + 1))
    np.add.at(window_scores, (frame_indices // _WINDOW_FRAMES, ranks.clip(max=max_rank)), scores)
    overall_scores = window_scores.sum(axis=0)
    peak_scores = window_scores.max(axis=0)
    is_frequent = overall_scores >= _MIN_OVERALL_FRACTION * overall_scores[0]
    is_locally_frequent = peak_scores >= _MIN_WINDOW_FRACTION * peak_scores[0]
    return int((is_frequent | is_locally_frequent).sum())

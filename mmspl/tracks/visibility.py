"""Which frames of a track file show an animal, and which of its animals are false detections.

Shapes use F frames, A animals, K body parts and D spatial dimensions.
"""

from dataclasses import dataclass, replace

import numpy as np

from mmspl.ops.intervals import count_coverage, find_true_runs
from mmspl.structures.array_types import BoolArray, Float32Array, FloatArray, IntArray

from .poses import Keypoints, Poses
from .preprocessing import (
    MIN_RELATIVE_LIKELIHOOD,
    assign_identities,
    estimate_body_size,
    estimate_reference_likelihood,
    mask_unlikely_keypoints,
)

# A keypoint jumps if it moves by more than both of these fractions from one frame to the next: of
# the body size, and of the standard deviation of all positions.
_MAX_STEP_BODY_SIZES = 0.25
_MAX_STEP_POSITION_STDS = 0.5
_JUMP_WINDOW_FRAMES = 31
_MIN_GAP_SECONDS = 2.0  # A shorter gap is interpolated.
_MIN_MISSING_ANIMAL_SECONDS = 15.0  # Trackers merge animals in contact for several seconds.
# Detections do not interrupt a gap if they are shorter than this, and the adjacent gaps are this
# many times longer.
_MIN_TRACKED_SECONDS = 0.5
_MIN_ISOLATION_RATIO = 8
# An additional animal is a false detection if it is below both limits.
_MAX_FALSE_FRAME_FRACTION = 0.25
_MAX_FALSE_RUN_FRAMES = 300


@dataclass(frozen=True)
class Visibility:
    """How well each frame of a recording is tracked.

    Attributes:
        likelihoods: (F, A) each persistent animal's best likelihood, in descending order; 0 if it
            has no keypoint, or if the keypoints jump around the image as in an empty arena.
        reference_likelihood: The likelihood of a good detection in this recording.
    """

    likelihoods: Float32Array
    reference_likelihood: float

    @classmethod
    def from_poses(cls, poses: Poses) -> 'Visibility':
        """Measure the visibility in each frame of ``poses``."""
        animals = mask_unlikely_keypoints(poses.animals)
        is_detected = np.isfinite(animals[..., 0])
        likelihoods = np.nan_to_num(poses.animals[..., -1], nan=1).clip(0, 1)
        best_likelihoods = np.where(is_detected, likelihoods, 0).max(axis=2)
        best_likelihoods = -np.sort(-best_likelihoods)[:, : count_persistent_animals(poses)]
        if is_detected.any():
            with np.errstate(over='ignore', invalid='ignore'):
                best_likelihoods[_detect_jumping_frames(animals)] = 0
        return cls(best_likelihoods, estimate_reference_likelihood(poses.animals))

    def find_gaps(
        self, fps: float, training_likelihood: float | None
    ) -> tuple[FloatArray, FloatArray]:
        """Return the (K, 2) seconds with no tracked animal, and those with only some.

        Args:
            fps: The frame rate.
            training_likelihood: The training files' ``reference_likelihood``, if it is known. A
                recording's own is too low if most of its detections are false.
        """
        reference = min(max(self.reference_likelihood, training_likelihood or 0), 1)
        is_lost = self.likelihoods < MIN_RELATIVE_LIKELIHOOD * reference
        gaps = _find_long_gaps(is_lost[:, 0], fps, min(_MIN_GAP_SECONDS * fps, len(is_lost)))
        min_frame_count = _MIN_MISSING_ANIMAL_SECONDS * fps
        partial_gaps = _find_long_gaps(is_lost[:, -1], fps, min_frame_count)
        is_valid = count_coverage(gaps, len(is_lost)) == 0
        is_long = [is_valid[start:stop].sum() >= min_frame_count for start, stop in partial_gaps]
        return gaps / fps, partial_gaps[is_long] / fps


def count_persistent_animals(poses: Poses) -> int:
    """Return the number of animals, without those that appear only rarely and briefly."""
    instance_counts = np.isfinite(poses.animals[..., 0]).any(axis=2).sum(axis=1)
    max_false_frame_count = _MAX_FALSE_FRAME_FRACTION * np.count_nonzero(instance_counts)
    for animal_count in range(poses.animals.shape[1], 1, -1):
        run_lengths = np.diff(find_true_runs(instance_counts >= animal_count))
        is_frequent = run_lengths.sum() > max_false_frame_count
        if is_frequent or run_lengths.max(initial=0) > _MAX_FALSE_RUN_FRAMES:
            return animal_count
    return 1


def has_separate_groups(poses: Poses) -> bool:
    """Return whether a line divides the animals into groups of at least two at all times."""
    animals = mask_unlikely_keypoints(poses.animals)[..., :2]
    animals = animals[np.all(np.isfinite(animals[..., 0]).any(axis=2), axis=1)]
    if animals.shape[1] < 4 or not len(animals):
        return False
    ordered_centers = np.sort(np.nanmean(animals, axis=2), axis=1)  # Along each axis separately.
    lower_bounds, upper_bounds = np.quantile(ordered_centers, [0.01, 0.99], axis=0)
    return bool((upper_bounds[1:-2] < lower_bounds[2:-1]).any())


def drop_false_animals(poses: Poses, max_animal_count: int) -> Poses:
    """Return the poses with at most ``max_animal_count`` animals, unless more are persistent.

    Args:
        poses: A recording's poses.
        max_animal_count: The number of animals that the recording is expected to have.
    """
    has_surplus = poses.animals.shape[1] > max_animal_count
    if not has_surplus or count_persistent_animals(poses) > max_animal_count:
        return poses
    animals = poses.animals[:, :max_animal_count].copy()
    is_detected = np.isfinite(poses.animals[..., 0]).any(axis=2)
    is_ambiguous = is_detected.sum(axis=1) > max_animal_count
    # A false detection may have the highest likelihood, so follow the animals into each run of
    # frames with one, starting from the preceding frame or else from the following one.
    for start, stop in find_true_runs(is_ambiguous):
        frames = np.arange(start - 1, stop) if start else np.arange(stop, -1, -1)
        trajectories = poses.animals[frames]
        assign_identities(trajectories)
        animals[frames] = trajectories[:, :max_animal_count]
    return replace(poses, animals=animals)


def _detect_jumping_frames(animals: Keypoints) -> BoolArray:
    """Return the (F,) mask of the frames around which most steps are too long for an animal."""
    positions = animals[..., :-1]
    frame_count, _, part_count, dimension_count = positions.shape
    if part_count == 1:  # Without a body size, jumps look like the jitter of a resting animal.
        return np.zeros(frame_count, bool)
    position_std = np.linalg.norm(np.nanstd(positions.reshape(-1, dimension_count), axis=0))
    max_step = max(
        _MAX_STEP_BODY_SIZES * estimate_body_size(positions),
        _MAX_STEP_POSITION_STDS * float(position_std),
    )
    # The distance of each keypoint to the same body part of the nearest animal in the last frame.
    steps = np.full(positions.shape[:-1], np.nan, np.float32)
    for previous_positions in positions[:-1].swapaxes(0, 1):
        distances = np.linalg.norm(positions[1:] - previous_positions[:, None], axis=-1)
        steps[1:] = np.fmin(steps[1:], distances)
    jump_surplus = (steps > max_step).sum(axis=(1, 2)) - (steps <= max_step).sum(axis=(1, 2))
    votes = np.pad(np.sign(jump_surplus), _JUMP_WINDOW_FRAMES // 2)
    return np.convolve(votes, np.ones(_JUMP_WINDOW_FRAMES, np.int64), 'valid') > 0


def _find_long_gaps(is_lost: BoolArray, fps: float, min_frame_count: float) -> IntArray:
    """Return the (K, 2) long runs of lost frames, ignoring isolated detections."""
    is_lost = is_lost.copy()
    runs = find_true_runs(~is_lost)
    lengths = runs[:, 1] - runs[:, 0]
    gap_lengths = np.append(runs[:, 0], len(is_lost)) - np.append(0, runs[:, 1])
    is_isolated = gap_lengths[:-1] + gap_lengths[1:] > _MIN_ISOLATION_RATIO * lengths
    for start, stop in runs[is_isolated & (lengths < _MIN_TRACKED_SECONDS * fps)]:
        is_lost[start:stop] = True
    gaps = find_true_runs(is_lost)
    return gaps[gaps[:, 1] - gaps[:, 0] >= min_frame_count]

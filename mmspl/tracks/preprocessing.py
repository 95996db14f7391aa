"""Filtering, identity assignment, interpolation and resampling of a tracker's keypoints.

Shapes use F frames, A animals, K body parts and D spatial dimensions.
"""

import numpy as np
from numba import njit

from mmspl.structures.array_types import Float32Array

from .poses import Keypoints

# Networks are calibrated differently, so likelihoods are divided by this quantile of the file's.
_REFERENCE_QUANTILE = 0.9
_MIN_REFERENCE_LIKELIHOOD = 0.2  # In an empty arena even the best detections are false.
MIN_RELATIVE_LIKELIHOOD = 0.5
_MAX_BODY_SIZE_FRAMES = 2000
_BODY_SIZE_QUANTILE = 0.25
# Assignment costs above any distance: start an empty trajectory, or assign an empty instance.
_NEW_TRAJECTORY_COST = 1e100
_UNDETECTED_COST = 1e200


def estimate_reference_likelihood(keypoints: Keypoints) -> float:
    """Return the likelihood of a good detection; 1 if the keypoints have no likelihoods."""
    likelihoods = keypoints[..., -1]
    is_detected = np.isfinite(keypoints[..., :-1]).all(axis=-1)
    valid_likelihoods = likelihoods[is_detected & (likelihoods > 0) & (likelihoods < np.inf)]
    if not len(valid_likelihoods):
        return 1.0
    reference = float(np.quantile(valid_likelihoods, _REFERENCE_QUANTILE))
    return max(reference, _MIN_REFERENCE_LIKELIHOOD)


def mask_unlikely_keypoints(keypoints: Keypoints) -> Keypoints:
    """Return a copy with likelihoods rescaled to [0, 1], and NaN for the unlikely keypoints.

    A keypoint that has coordinates but no likelihood gets the likelihood 1.
    """
    keypoints = keypoints.copy()
    likelihoods = keypoints[..., -1]
    is_detected = np.isfinite(keypoints[..., :-1]).all(axis=-1)
    likelihoods /= estimate_reference_likelihood(keypoints)
    likelihoods[:] = np.nan_to_num(likelihoods, nan=1).clip(0, 1)
    keypoints[~is_detected | (likelihoods < MIN_RELATIVE_LIKELIHOOD)] = np.nan
    return keypoints


@njit(cache=True)
def assign_identities(animals: Keypoints) -> None:
    """Permute the animals of each frame in place, by greedy nearest-neighbor matching.

    The file's identities are ignored, so identity switches have no effect.

    Args:
        animals: (F, A, K, D + 1) keypoints. Afterwards, each index along A is one trajectory.
    """
    animal_count = animals.shape[1]
    last_poses = np.full_like(animals[0], np.nan)  # The latest detection of each trajectory.
    costs = np.empty((animal_count, animal_count))
    for frame in animals:
        instances = frame.copy()
        for trajectory in range(animal_count):
            for instance in range(animal_count):
                costs[trajectory, instance] = _compute_assignment_cost(
                    last_poses[trajectory], instances[instance]
                )
        for _ in range(animal_count):
            trajectory, instance = divmod(costs.argmin(), animal_count)
            frame[trajectory] = instances[instance]
            if costs[trajectory, instance] < _UNDETECTED_COST:
                last_poses[trajectory] = instances[instance]
            costs[trajectory] = np.inf
            costs[:, instance] = np.inf


@njit(cache=True)
def _compute_assignment_cost(last_pose: Keypoints, pose: Keypoints) -> float:
    """Return the mean distance between corresponding parts or, if there are none, all pairs."""
    if np.isnan(np.nanmax(pose[:, 0])):
        return _UNDETECTED_COST
    for corresponding_only in (True, False):
        distance_sum, pair_count = 0.0, 0
        for i in range(len(last_pose)):
            for j in range(i, i + 1) if corresponding_only else range(len(pose)):
                squared_distance = 0.0
                for axis in range(pose.shape[1] - 1):
                    squared_distance += (last_pose[i, axis] - pose[j, axis]) ** 2
                if squared_distance < np.inf:  # False for NaN.
                    distance_sum += np.sqrt(squared_distance)
                    pair_count += 1
        if pair_count:
            return distance_sum / pair_count
    return _NEW_TRAJECTORY_COST


def estimate_body_size(positions: Float32Array) -> float:
    """Return the length unit that makes features independent of the camera distance.

    It is the lower quartile of the median distances between pairs of body parts. A low quantile is
    robust to keypoints that are arena corners or belong to another animal. Without any pair, it is
    a tenth of the norm of the positions' standard deviation.

    Args:
        positions: (F, A, K, D) coordinates, with NaN for undetected keypoints.
    """
    frame_indices = np.flatnonzero(np.isfinite(positions[..., 0]).any(axis=(1, 2)))
    frame_step = len(frame_indices) // _MAX_BODY_SIZE_FRAMES + 1
    poses = positions[frame_indices[::frame_step]].reshape(-1, *positions.shape[2:])
    median_distances = []
    for part in range(poses.shape[1]):
        offsets = poses[:, part + 1 :] - poses[:, part, None]
        for distances in np.linalg.norm(offsets, axis=-1).T:
            if (distances > 0).any():
                median_distances.append(np.median(distances[distances > 0]))
    if median_distances:
        return float(np.quantile(median_distances, _BODY_SIZE_QUANTILE))
    position_std = np.nanstd(poses.reshape(-1, poses.shape[-1]), axis=0)
    return float(np.linalg.norm(position_std)) / 10 or 1.0


def interpolate_missing_positions(positions: Float32Array) -> Float32Array:
    """Return one animal's (F, K, D) positions without NaN.

    The body's translation is the accumulated mean displacement of the visible parts. Each part's
    offset from it is interpolated linearly, so an occluded part moves with the body. A part that is
    never detected is set to the centroid of the others.

    Args:
        positions: (F, K, D) coordinates with at least one detected keypoint.
    """
    displacements = np.diff(positions, axis=0, prepend=positions[:1])
    visible_counts = np.isfinite(displacements).sum(axis=1, keepdims=True).clip(min=1)
    mean_displacements = np.nansum(displacements, axis=1, keepdims=True) / visible_counts
    translation = np.cumsum(mean_displacements, axis=0).astype(np.float32)
    offsets = np.ascontiguousarray(positions - translation)
    for series in offsets.reshape(len(offsets), -1).T:  # Views of `offsets`.
        is_missing = np.isnan(series)
        if is_missing.any() and not is_missing.all():
            series[is_missing] = np.interp(
                np.flatnonzero(is_missing), np.flatnonzero(~is_missing), series[~is_missing]
            )
    is_never_detected = np.isnan(offsets[0, :, 0])
    offsets[:, is_never_detected] = offsets[:, ~is_never_detected].mean(axis=1, keepdims=True)
    return offsets + translation


def resample_frames(values: Float32Array, step_count: int, frames_per_step: float) -> Float32Array:
    """Return (step_count, ...) values, resampled with a box filter.

    The filter is at least one frame wide, so upsampling interpolates linearly.

    Args:
        values: (F, ...) values per frame.
        step_count: The output length.
        frames_per_step: The length of an output step in frames, which may be fractional.
    """
    frame_count = len(values)
    width = min(max(frames_per_step, 1), frame_count)
    centers = (np.arange(step_count) + 0.5) * frames_per_step
    starts = (centers - width / 2).clip(0, frame_count - width)
    frame_edges = np.arange(frame_count + 1)
    means = np.empty((step_count, values[0].size), np.float32)
    for series, output in zip(values.reshape(frame_count, -1).T, means.T, strict=True):
        prefix_sums = np.concatenate([[0], np.cumsum(series, dtype=np.float64)])
        sums_at_start = np.interp(starts, frame_edges, prefix_sums)
        sums_at_end = np.interp(starts + width, frame_edges, prefix_sums)
        output[:] = (sums_at_end - sums_at_start) / width
    return means.reshape(step_count, *values.shape[1:])

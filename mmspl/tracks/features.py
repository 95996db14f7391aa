"""Kinematic snippet features of poses, in units of body sizes and seconds.

Trained models depend on these exact values, so any change to them needs a new ``VERSION``. Version
1 has the pose stream; version 2 appends the location and heading streams, which need an ``Arena``.

Shapes use T snippets, S resampled time steps, A animals, K body parts, L landmarks and D spatial
dimensions.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mmspl.structures.array_types import BoolArray, Float32Array, IntArray

from .arena import Arena, estimate_registration, is_arena_compatible, measure_occupancy
from .location_features import compute_anchor_kernels, compute_arena_coordinates, compute_headings
from .poses import Keypoints, Poses, Skeleton, build_no_animals_error
from .preprocessing import (
    assign_identities,
    estimate_body_size,
    interpolate_missing_positions,
    mask_unlikely_keypoints,
    resample_frames,
)
from .validation import TrackFileError, validate_keypoint_count

VERSION = 2
_STEPS_PER_SECOND = 16  # The resampling rate, independent of the video's frame rate.
_MIN_STEPS_PER_SNIPPET = 4
_NOISE_FLOOR = 0.1  # Added to norms; distances and speeds far below it are tracking jitter.
_ACCELERATION_SCALE = np.float32(8)
_ABSENCE_SECONDS = 10  # An animal with no detection this close to a snippet is absent from it.
_ABSENT_DISTANCE = 10  # The distance in body sizes to an absent animal or landmark.
_MAX_PART_PAIRS = 64  # Larger skeletons use about this many pairs of body parts.
_MIN_PAIRS_PER_PART = 3
_MAX_VALUES_PER_CHUNK = 1 << 21


class _Kinematics(NamedTuple):
    """Resampled trajectories. Every array has the time step as its first axis."""

    positions: Float32Array  # (S, A, K, D)
    velocities: Float32Array  # (S, A, K, D)
    accelerations: Float32Array  # (S, A, K, D)
    likelihoods: Float32Array  # (S, A, K)
    landmarks: Float32Array  # (S, L, D), NaN for a landmark that is never detected
    is_absent: BoolArray  # (S, A)
    arena_positions: Float32Array  # (S, A, K, D), registered to the arena if there is one

    def slice_steps(self, start: int, stop: int) -> '_Kinematics':
        return _Kinematics._make(array[start:stop] for array in self)


def compute_pose_features(
    poses: Poses,
    snippet_count: int,
    stride: float,
    fps: float,
    multi_animal: bool,
    arena: Arena | None = None,
) -> NDArray[np.float16]:
    """Return the (T, C) float16 features of a recording.

    Args:
        poses: The recording's keypoints.
        snippet_count: T.
        stride: The snippet stride in seconds.
        fps: The frame rate of ``poses``.
        multi_animal: Whether to add the distances to the nearest other animal, and to pool each
            feature by its minimum and maximum over the animals, which is invariant to their order.
        arena: The reference frame of the location stream; None for version 1.
    """
    steps_per_snippet = max(round(stride * _STEPS_PER_SECOND), _MIN_STEPS_PER_SNIPPET)
    step_count = snippet_count * steps_per_snippet
    step_seconds = stride / steps_per_snippet
    validate_keypoint_count(step_count * poses.animals[0, ..., 0].size)

    positions, likelihoods, landmarks = _compute_trajectories(poses, step_count, step_seconds * fps)
    velocities = np.gradient(positions, step_seconds, axis=0)
    accelerations = np.gradient(velocities, step_seconds, axis=0)
    is_absent = _detect_absence(likelihoods, steps_per_snippet, stride)
    arena_positions = _register_positions(positions, poses, arena) if arena else positions
    kinematics = _Kinematics(
        positions, velocities, accelerations, likelihoods, landmarks, is_absent, arena_positions
    )

    _, animal_count, part_count, _ = positions.shape
    values_per_step = animal_count * (part_count * (3 + landmarks.shape[1]) + _MAX_PART_PAIRS)
    snippets_per_chunk = max(1, _MAX_VALUES_PER_CHUNK // (steps_per_snippet * values_per_step))
    steps_per_chunk = snippets_per_chunk * steps_per_snippet
    chunks = [
        np.hstack(
            _compute_streams(
                kinematics.slice_steps(start, start + steps_per_chunk),
                steps_per_snippet,
                multi_animal,
                arena,
            )
        )
        for start in range(0, step_count, steps_per_chunk)
    ]
    features = np.concatenate(chunks, dtype=np.float16)
    if not np.isfinite(features).all():
        raise _build_overflow_error()
    return features


def compute_stream_widths(
    skeleton: Skeleton, multi_animal: bool, arena: Arena | None
) -> tuple[int, ...]:
    """Return the width of each stream of ``compute_pose_features``: pose, location and heading.

    Args:
        skeleton: The keypoints.
        multi_animal: As in ``compute_pose_features``.
        arena: As in ``compute_pose_features``. Without it there is only the pose stream.
    """
    vectors = np.zeros((1, 1, len(skeleton.parts), skeleton.dimensions), np.float32)
    landmarks = np.zeros((1, len(skeleton.landmarks), skeleton.dimensions), np.float32)
    is_absent = np.zeros((1, 1), dtype=bool)
    kinematics = _Kinematics(
        vectors, vectors, vectors, vectors[..., 0], landmarks, is_absent, vectors
    )
    return tuple(stream.shape[1] for stream in _compute_streams(kinematics, 1, multi_animal, arena))


def _build_overflow_error() -> TrackFileError:
    return TrackFileError('its coordinates are too large to be pixels.', code='coordinate_overflow')


def _register_positions(positions: Float32Array, poses: Poses, arena: Arena) -> Float32Array:
    """Convert (S, A, K, D) positions from body sizes to arena coordinates; NaN if unknown."""
    occupancy = measure_occupancy(poses.animals)
    if occupancy is None:
        raise _build_overflow_error()
    scale, shift = estimate_registration(occupancy, np.array(arena.bounds), arena.body_size)
    if not is_arena_compatible(occupancy, scale, arena):
        return np.full_like(positions, np.nan)
    return positions * (occupancy.body_size * scale) + shift.astype(np.float32)


def _compute_trajectories(
    poses: Poses, step_count: int, frames_per_step: float
) -> tuple[Float32Array, Float32Array, Float32Array]:
    """Return (S, A, K, D) positions, (S, A, K) likelihoods and (S, L, D) landmark positions.

    Positions are in body sizes. Animals that are never detected are omitted.
    """
    animals = mask_unlikely_keypoints(poses.animals)
    assign_identities(animals)
    detected_animals = [animal for animal in animals.swapaxes(0, 1) if np.isfinite(animal).any()]
    if not detected_animals:
        raise build_no_animals_error()
    body_size = estimate_body_size(animals[..., :-1])

    def resample_positions(keypoints: Keypoints) -> Float32Array:
        coordinates = keypoints[..., :-1]
        if np.isfinite(keypoints).any():
            coordinates = interpolate_missing_positions(coordinates)
        return resample_frames(coordinates, step_count, frames_per_step) / body_size

    positions = [resample_positions(animal) for animal in detected_animals]
    likelihoods = [
        resample_frames(np.nan_to_num(animal[..., -1]), step_count, frames_per_step)
        for animal in detected_animals
    ]
    landmarks = mask_unlikely_keypoints(poses.landmarks)
    _, landmark_count, channel_count = landmarks.shape
    landmark_positions = np.empty((step_count, landmark_count, channel_count - 1), np.float32)
    for index in range(landmark_count):
        landmark_positions[:, index] = resample_positions(landmarks[:, index, None])[:, 0]
    return np.stack(positions, axis=1), np.stack(likelihoods, axis=1), landmark_positions


def _detect_absence(likelihoods: Float32Array, steps_per_snippet: int, stride: float) -> BoolArray:
    """Return the (S, A) mask of absent animals. Where all would be absent, none is."""
    from scipy.ndimage import maximum_filter1d  # Deferred: it slows every `predict`'s start.

    by_snippet = likelihoods.reshape(-1, steps_per_snippet, *likelihoods.shape[1:])
    is_detected = by_snippet.any(axis=(1, 3))
    window_size = 2 * round(_ABSENCE_SECONDS / stride) + 1
    is_absent = ~maximum_filter1d(is_detected, window_size, axis=0)
    is_absent &= ~is_absent.all(axis=1, keepdims=True)
    return is_absent.repeat(steps_per_snippet, axis=0)


def _compute_streams(
    kinematics: _Kinematics, steps_per_snippet: int, multi_animal: bool, arena: Arena | None
) -> list[Float32Array]:
    """Return each stream's (T, C) features of whole snippets, pooled over time and animals."""

    def split_snippets(values: Float32Array) -> Float32Array:
        return values.reshape(-1, steps_per_snippet, *values.shape[1:])

    def pool_animals(values: Float32Array, with_minimum: bool = multi_animal) -> Float32Array:
        # fmin and fmax ignore NaN.
        values[kinematics.is_absent[::steps_per_snippet]] = np.nan
        reductions = [np.fmin, np.fmax] if with_minimum else [np.fmax]
        return np.hstack([reduction.reduce(values, axis=1) for reduction in reductions])

    positions = kinematics.positions
    speeds = _compute_log_norm(kinematics.velocities)
    step_features = [
        speeds,
        kinematics.likelihoods,
        _compute_log_norm(kinematics.accelerations / _ACCELERATION_SCALE),
        *_compute_body_features(positions, kinematics.velocities),
        _compute_landmark_distances(positions, kinematics.landmarks),
    ]
    neighbor_indices = None
    if multi_animal:
        neighbor_indices = _find_nearest_neighbors(positions, kinematics.is_absent)
        step_features.append(_compute_neighbor_distances(positions, neighbor_indices))
    means = split_snippets(np.concatenate(step_features, axis=2)).mean(axis=1)
    speed_stds = split_snippets(speeds).std(axis=1)
    pose_stream = pool_animals(np.concatenate([means, speed_stds], axis=2))
    if arena is None:
        return [pose_stream]

    kernels, coordinates, headings = (
        split_snippets(values).mean(axis=1)
        for values in (
            compute_anchor_kernels(kinematics.arena_positions, arena),
            compute_arena_coordinates(kinematics.arena_positions, arena),
            compute_headings(positions, arena.front_part, neighbor_indices),
        )
    )
    location_stream = np.hstack(
        [pool_animals(kernels, with_minimum=False), pool_animals(coordinates)]
    )
    return [pose_stream, location_stream, pool_animals(headings)]


def _compute_body_features(positions: Float32Array, velocities: Float32Array) -> list[Float32Array]:
    """Return (S, A, ...) features of each animal's posture and motion."""
    first_parts, second_parts = _select_part_pairs(positions.shape[2], same_animal=True)
    offsets = positions - positions.mean(axis=2, keepdims=True)
    radii = _compute_norm(offsets) + _NOISE_FLOOR
    directions = offsets / radii[..., None]
    centroid_velocity = velocities.mean(axis=2)
    relative_velocities = velocities - centroid_velocity[:, :, None]
    tangential_velocities = (
        directions[..., 0] * relative_velocities[..., 1]
        - directions[..., 1] * relative_velocities[..., 0]
    )
    radius_sum = radii.sum(axis=2, keepdims=True)
    angular_velocity = tangential_velocities.sum(axis=2, keepdims=True) / radius_sum
    # Its sign distinguishes forward from backward motion.
    radial_velocities = (velocities * directions).sum(axis=-1)
    return [
        _compute_log_norm(positions[:, :, first_parts] - positions[:, :, second_parts]),
        _compute_log_norm(relative_velocities),
        np.arcsinh(radial_velocities),
        np.arcsinh(angular_velocity),
        # These two use image axes: in a side view, rising differs from falling, and standing from
        # lying.
        np.arcsinh(centroid_velocity),
        np.square(directions[..., 1:]).mean(axis=2),
    ]


def _compute_landmark_distances(positions: Float32Array, landmarks: Float32Array) -> Float32Array:
    """Return the (S, A, K * L) log distances from body parts to landmarks."""
    distances = _compute_log_norm(positions[:, :, :, None] - landmarks[:, None, None])
    return np.nan_to_num(distances, nan=np.log(_ABSENT_DISTANCE)).reshape(*positions.shape[:2], -1)


def _find_nearest_neighbors(positions: Float32Array, is_absent: BoolArray) -> IntArray:
    """Return the (S, A) index of the nearest other animal, or -1 where there is none."""
    centroids = positions.mean(axis=2)
    distances = _compute_norm(centroids[:, :, None] - centroids[:, None])
    distances[np.eye(positions.shape[1], dtype=bool) | is_absent[:, None]] = np.inf
    return np.where(np.isinf(distances).all(axis=2), -1, distances.argmin(axis=2))


def _compute_neighbor_distances(
    positions: Float32Array, neighbor_indices: IntArray
) -> Float32Array:
    """Return the (S, A, pairs) log distances to the parts of the nearest other animal."""
    focal_parts, neighbor_parts = _select_part_pairs(positions.shape[2], same_animal=False)
    neighbors = positions[np.arange(len(positions))[:, None], neighbor_indices]
    distances = _compute_log_norm(positions[:, :, focal_parts] - neighbors[:, :, neighbor_parts])
    distances[neighbor_indices < 0] = np.log(_ABSENT_DISTANCE)
    return distances


def _select_part_pairs(part_count: int, same_animal: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices of all part pairs or, if too many, of each part and its next few."""
    pair_mask = np.ones((part_count, part_count))
    first_parts, second_parts = np.nonzero(np.triu(pair_mask, 1) if same_animal else pair_mask)
    if len(first_parts) <= _MAX_PART_PAIRS:
        return first_parts, second_parts
    pairs_per_part = max(_MIN_PAIRS_PER_PART, _MAX_PART_PAIRS // part_count)
    first_parts, offsets = np.indices((part_count, pairs_per_part)).reshape(2, -1)
    min_offset = 1 if same_animal else 0
    return first_parts, (first_parts + offsets + min_offset) % part_count


def _compute_norm(vectors: Float32Array) -> Float32Array:
    return np.sqrt(np.einsum('...i,...i', vectors, vectors))


def _compute_log_norm(vectors: Float32Array) -> Float32Array:
    return np.log(_compute_norm(vectors) + _NOISE_FLOOR)

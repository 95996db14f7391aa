"""The area that the animals occupy in the training recordings, and registration to it.

Coordinates are in the units of the track files, usually pixels. Shapes use N sampled poses, K body
parts, P anchors and D spatial dimensions.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec
import numpy as np

from mmspl.structures.array_types import Float32Array, FloatArray
from mmspl.structures.json_values import reject_unknown_keys

from .poses import Keypoints
from .preprocessing import assign_identities, estimate_body_size, mask_unlikely_keypoints

ANCHOR_COUNT = 64
_KERNEL_WIDTH_RATIO = 0.6  # Of the median distance from an anchor to the nearest other one.
_MIN_KERNEL_WIDTH = 0.1  # In body sizes.
_MAX_KMEANS_POSITIONS = 20_000
_MAX_SAMPLED_POSES = 1000
_BOUND_QUANTILES = 0.01, 0.99
_MAX_LOG_EXTENT_RATIO = 0.1  # Extents that agree within 10% are equal, up to sampling noise.
_MAX_LOG_BODY_SIZE_RATIO = 0.25  # Animals of one study differ by less.
_MAX_LOG_ASPECT_RATIO = 0.2  # One extent this much longer and one shorter is a rotation.
_MAX_LOG_OVERSIZE_RATIO = 0.5  # An extent this much longer belongs to another arena.
_MIN_SHIFT_FRACTION = 0.02  # Of the arena's longest extent. A smaller shift is sampling noise.


class Occupancy(NamedTuple):
    """Where the animals of one recording are.

    Attributes:
        bounds: (2, D) robust minimum and maximum of the animals' centers.
        body_size: As ``estimate_body_size`` returns it.
        poses: (N, K, D) evenly sampled poses, with NaN for undetected parts.
        forward_offsets: (K,) each part's offset from the center along the direction of motion,
            weighted by the speed and summed over the frames.
    """

    bounds: FloatArray
    body_size: float
    poses: Float32Array
    forward_offsets: FloatArray


@dataclass(frozen=True)
class Arena:
    """The reference frame of the location features. Its field names are stored keys.

    Attributes:
        bounds: (2, D) minimum and maximum of the animals' centers.
        body_size: The animals' median body size.
        front_part: The index of the body part that leads in locomotion, such as the nose.
        anchors: (P, D) k-means centers of that part's positions.
        kernel_width: The standard deviation of the Gaussian kernel around each anchor.
    """

    bounds: tuple[tuple[float, ...], tuple[float, ...]]
    body_size: float
    front_part: int
    anchors: tuple[tuple[float, ...], ...]
    kernel_width: float

    def to_dict(self) -> dict[str, Any]:
        """Return the stored form, whose keys are part of the sidecar and checkpoint formats."""
        return dict(vars(self))

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> 'Arena':
        """Return the arena that ``to_dict`` serialized. Invalid keys raise ValueError."""
        reject_unknown_keys(stored, cls.__annotations__)
        try:
            return msgspec.convert(stored, cls)
        except msgspec.ValidationError as error:
            raise ValueError(f'arena: {error}') from None


def measure_occupancy(animals: Keypoints) -> Occupancy | None:
    """Return the occupancy of (F, A, K, D + 1) keypoints; None if none of them is usable."""
    animals = mask_unlikely_keypoints(animals)
    assign_identities(animals)
    positions = animals[..., :-1]
    is_detected = np.isfinite(positions[..., 0])
    part_counts = is_detected.sum(axis=2)
    if not part_counts.any():
        return None
    with np.errstate(over='ignore', invalid='ignore'):
        centers = np.nansum(positions, axis=2) / part_counts[..., None]
        # False detections in an empty arena rarely include half of the body parts.
        is_reliable = 2 * part_counts >= part_counts.max()
        bounds = np.quantile(centers[is_reliable].astype(np.float64), _BOUND_QUANTILES, axis=0)
        body_size = estimate_body_size(positions)

        displacement_counts = (is_detected[1:] & is_detected[:-1]).sum(axis=2, keepdims=True)
        velocities = np.nansum(np.diff(positions, axis=0), axis=2) / displacement_counts
        # Tracking errors would outweigh locomotion.
        velocities = velocities.clip(-body_size / 4, body_size / 4)
        mean_centers = (centers[1:] + centers[:-1]) / 2
        offsets = (positions[1:] + positions[:-1]) / 2 - mean_centers[:, :, None]
        forward_offsets = np.nansum(offsets * velocities[:, :, None], axis=(0, 1, 3))
    if not np.isfinite([*bounds.ravel(), body_size, *forward_offsets]).all():
        return None
    poses = positions[is_reliable]
    poses = poses[:: len(poses) // _MAX_SAMPLED_POSES + 1].copy()
    return Occupancy(bounds, body_size, poses, forward_offsets / body_size**2)


def fit_arena(occupancies: Sequence[Occupancy]) -> Arena:
    """Return the arena of at least one training recording."""
    body_size = float(np.median([occupancy.body_size for occupancy in occupancies]))
    bounds = _estimate_arena_bounds(np.stack([occupancy.bounds for occupancy in occupancies]))
    front_part = int(np.argmax(sum(occupancy.forward_offsets for occupancy in occupancies)))

    registered_positions = []
    for occupancy in occupancies:
        scale, shift = estimate_registration(occupancy, bounds, body_size)
        positions = occupancy.poses[:, front_part]
        centers = np.nanmean(occupancy.poses, axis=1)
        registered_positions.append(
            np.where(np.isnan(positions), centers, positions) * scale + shift
        )
    anchors = _compute_anchors(np.concatenate(registered_positions))
    distances = np.linalg.norm(anchors[:, None] - anchors, axis=-1)
    anchor_spacing = np.median(np.sort(distances, axis=1)[:, 1])
    return Arena(
        bounds=(_round_values(bounds[0]), _round_values(bounds[1])),
        body_size=_round_values([body_size])[0],
        front_part=front_part,
        anchors=tuple(map(_round_values, anchors)),
        kernel_width=_round_values(
            [max(_KERNEL_WIDTH_RATIO * anchor_spacing, _MIN_KERNEL_WIDTH * body_size)]
        )[0],
    )


def estimate_registration(
    occupancy: Occupancy, arena_bounds: FloatArray, arena_body_size: float
) -> tuple[float, FloatArray]:
    """Return the scale, and then the (D,) shift, that map a recording's coordinates to the arena's.

    The transform is the identity unless the camera has evidently moved. An animal that visits only
    a part of the arena is no such evidence: a shift must show at both bounds of an axis, and a zoom
    in the body size.

    Args:
        occupancy: The recording's occupancy.
        arena_bounds: (2, D) as in ``Arena``.
        arena_body_size: As in ``Arena``.
    """
    arena_extents = _compute_extents(arena_bounds, arena_body_size)
    log_extent_ratios = np.log(
        arena_extents / _compute_extents(occupancy.bounds, occupancy.body_size)
    )
    log_scale = _estimate_log_scale(
        log_extent_ratios, np.log(arena_body_size / occupancy.body_size)
    )
    scale = float(np.exp(log_scale))

    bound_shifts = arena_bounds - scale * occupancy.bounds
    # The smallest shift after which either interval contains the other.
    min_shifts = np.clip(0, bound_shifts.min(axis=0), bound_shifts.max(axis=0))
    spans_arena = np.abs(log_extent_ratios - log_scale) < _MAX_LOG_EXTENT_RATIO
    # An animal that stays at one wall exceeds the arena's bounds, which are quantiles.
    tolerances = _MIN_SHIFT_FRACTION * arena_extents.max() + ~spans_arena * arena_body_size / 2
    if not log_scale and (np.abs(min_shifts) < tolerances).all():
        return 1.0, np.zeros_like(min_shifts)
    return scale, np.where(spans_arena, bound_shifts.mean(axis=0), min_shifts)


def is_arena_compatible(occupancy: Occupancy, scale: float, arena: Arena) -> bool:
    """Return whether a recording's extents are possible in the arena.

    They are not if the camera was turned by about 90 degrees, or if the arena is a larger one.

    Args:
        occupancy: The recording's occupancy.
        scale: Its scale, from ``estimate_registration``.
        arena: The arena of the training recordings.
    """
    extents = scale * _compute_extents(occupancy.bounds, occupancy.body_size)
    arena_extents = _compute_extents(np.array(arena.bounds), arena.body_size)
    # An axis along which the animals hardly move has no meaningful ratio.
    log_ratios = np.log((extents + arena.body_size) / (arena_extents + arena.body_size))[:2]
    is_rotated = min(log_ratios.max(), -log_ratios.min()) > _MAX_LOG_ASPECT_RATIO
    return not (is_rotated or log_ratios.max() > _MAX_LOG_OVERSIZE_RATIO)


def _compute_extents(bounds: FloatArray, body_size: float) -> FloatArray:
    """Return the (D,) positive side lengths of (2, D) bounds."""
    return bounds[1] - bounds[0] + _MIN_KERNEL_WIDTH * body_size


def _estimate_log_scale(log_extent_ratios: FloatArray, log_body_size_ratio: float) -> float:
    """Return the log of the zoom, from the precise extents if the body size confirms them."""
    log_extent_ratio = float(log_extent_ratios[:2].mean())
    is_isotropic = np.ptp(log_extent_ratios[:2]) < _MAX_LOG_EXTENT_RATIO
    if is_isotropic and abs(log_extent_ratio) < _MAX_LOG_EXTENT_RATIO / 2:
        return 0.0
    disagreement = abs(log_body_size_ratio - log_extent_ratio)
    if is_isotropic and disagreement < min(abs(log_extent_ratio) / 2, _MAX_LOG_BODY_SIZE_RATIO):
        return log_extent_ratio
    return log_body_size_ratio if abs(log_body_size_ratio) > _MAX_LOG_BODY_SIZE_RATIO else 0.0


def _estimate_arena_bounds(bounds: FloatArray) -> FloatArray:
    """Return the (2, D) arena bounds, given the (recordings, 2, D) bounds of each recording.

    Recordings with about equal extents each span the arena, so differences in their positions are
    camera shifts. Otherwise each shows a part of it, and the arena is their union.
    """
    extents = bounds[:, 1] - bounds[:, 0]
    median_extents = np.median(extents, axis=0)
    deviations = np.median(np.abs(extents - median_extents), axis=0)
    if (deviations > _MAX_LOG_EXTENT_RATIO * median_extents.max()).any():
        return np.stack([bounds[:, 0].min(axis=0), bounds[:, 1].max(axis=0)])
    return np.median(bounds.mean(axis=1), axis=0) + np.outer([-0.5, 0.5], median_extents)


def _compute_anchors(positions: FloatArray) -> FloatArray:
    """Return the (P, D) k-means centers of (N, D) positions; some repeat if N is less than P."""
    from scipy.cluster.vq import kmeans  # Deferred: `predict` fits no arena.

    positions = positions[:: len(positions) // _MAX_KMEANS_POSITIONS + 1]
    initial_indices = np.linspace(0, len(positions) - 1, ANCHOR_COUNT).astype(np.int64)
    anchors, _ = kmeans(positions, positions[initial_indices], thresh=1e-4 * positions.std())
    return np.resize(anchors, (ANCHOR_COUNT, positions.shape[1]))  # Empty clusters were dropped.


def _round_values(values: Sequence[float] | FloatArray) -> tuple[float, ...]:
    """Return floats with five significant digits, which keeps the stored identity short."""
    return tuple(float(f'{value:.5g}') for value in values)

"""The location and heading streams of the pose features.

Shapes use S resampled time steps, A animals, K body parts, P anchors and D spatial dimensions.
"""

import numpy as np

from mmspl.structures.array_types import Float32Array

from .arena import Arena

_MIN_DIRECTION_NORM = 0.1  # In body sizes. The direction of a far shorter vector is jitter.


def compute_anchor_kernels(positions: Float32Array, arena: Arena) -> Float32Array:
    """Return the (S, A, P) Gaussian kernels of the front part's distance to each anchor.

    An unknown (NaN) position gives 1 for every anchor. No real position does, so a model that uses
    this stream reports the recording as out of distribution.

    Args:
        positions: (S, A, K, D) positions in the arena's coordinates.
        arena: The arena of the training recordings.
    """
    offsets = positions[:, :, arena.front_part, None] - np.array(arena.anchors, dtype=np.float32)
    return np.exp(-np.nansum(np.square(offsets / arena.kernel_width), axis=-1) / 2)


def compute_arena_coordinates(positions: Float32Array, arena: Arena) -> Float32Array:
    """Return (S, A, 2 D) coordinates of the front part and the centroid.

    They are relative to the arena's center, and in units of its longest extent. An unknown
    (NaN) position gives 0.

    Args:
        positions: (S, A, K, D) positions in the arena's coordinates.
        arena: The arena of the training recordings.
    """
    bounds = np.array(arena.bounds, dtype=np.float32)
    unit = max(float(np.ptp(bounds, axis=0).max()), arena.body_size)
    offsets = np.nan_to_num(positions - bounds.mean(axis=0)) / unit
    return np.concatenate([offsets[:, :, arena.front_part], offsets.mean(axis=2)], axis=2)


def compute_headings(
    positions: Float32Array, front_part: int, neighbor_indices: np.ndarray | None
) -> Float32Array:
    """Return the (S, A, D) unit vectors from each animal's centroid to its front part.

    With ``neighbor_indices``, two cosines follow: of the angle to the direction in which the
    nearest other animal lies, and of the angle to that animal's heading.

    Args:
        positions: (S, A, K, D) positions in body sizes.
        front_part: The index of the front part.
        neighbor_indices: (S, A) the nearest other animal, or -1 where there is none.
    """
    centroids = positions.mean(axis=2)
    headings = _normalize_vectors(positions[:, :, front_part] - centroids)
    if neighbor_indices is None:
        return headings
    neighbors = np.arange(len(positions))[:, None], neighbor_indices
    directions = np.stack(
        [_normalize_vectors(centroids[neighbors] - centroids), headings[neighbors]], axis=2
    )
    cosines = (directions * headings[:, :, None]).sum(axis=-1)
    return np.concatenate([headings, cosines * (neighbor_indices >= 0)[..., None]], axis=2)


def _normalize_vectors(vectors: Float32Array) -> Float32Array:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + _MIN_DIRECTION_NORM)

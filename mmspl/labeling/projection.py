"""PCA of wide feature streams, since the labeler's cost is quadratic in the feature width."""

import math
from collections.abc import Callable, Iterable, Sequence

import numpy as np
from scipy.linalg import block_diag

from mmspl.structures.array_types import Float32Array

from .config import LabelerConfig

Projection = Callable[[Float32Array], Float32Array]


def fit_projection(
    samples: Iterable[Float32Array],
    sample_count: int,
    stream_widths: Sequence[int],
    config: LabelerConfig,
) -> Projection:
    """Return a function that replaces each wide stream of (T, D) features by its PCA components.

    Args:
        samples: (T, D) standardized features. They are consumed only if a stream is wide.
        sample_count: The number of ``samples``.
        stream_widths: The channel count of each stream; the streams are concatenated.
        config: The labeler's hyperparameters.
    """
    if max(stream_widths) <= config.max_stream_width:
        return lambda features: features

    def sample_snippets(features: Float32Array) -> Float32Array:
        step = math.ceil(len(features) * sample_count / config.projection_snippets)
        return features[::step].copy()  # A view would keep the whole sample in memory.

    snippets = np.vstack([sample_snippets(features) for features in samples])
    streams = np.hsplit(snippets, np.cumsum(stream_widths)[:-1])
    bases = [_compute_basis(stream, config) for stream in streams]
    matrix = block_diag(*bases).astype(np.float32)
    return lambda features: features @ matrix


def _compute_basis(stream: Float32Array, config: LabelerConfig) -> Float32Array:
    """Return a (D, K) principal subspace that preserves the stream's std; identity if narrow."""
    width = stream.shape[1]
    if width <= config.max_stream_width:
        return np.eye(width, dtype=np.float32)
    rng = np.random.default_rng(0)
    basis = rng.standard_normal((width, config.projection_components), np.float32)
    for _ in range(3):  # Randomized subspace iteration.
        basis = np.linalg.qr(stream.T @ (stream @ basis)).Q
    return basis * (stream.std() / ((stream @ basis).std() + 1e-9))

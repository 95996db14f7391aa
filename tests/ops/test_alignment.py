"""Ordered prototype alignment, compared with exhaustive search."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mmspl.ops.alignment import LEFT_BACKGROUND as LEFT
from mmspl.ops.alignment import RIGHT_BACKGROUND as RIGHT
from mmspl.ops.alignment import align_regions, align_sequence, build_prototype_sequence


def iter_paths(length, sequence, point_row):
    """Yield every monotonic path, by enumerating the row at which each state begins."""
    for edges in itertools.combinations(range(length + 1), len(sequence) + 1):
        if edges[0] <= point_row < edges[-1]:
            columns = np.repeat(sequence, np.diff(edges))
            yield [LEFT] * edges[0] + list(columns) + [RIGHT] * (length - edges[-1])


def score_path(path, similarities, background_similarities):
    """Return the sum of the similarities along a path."""
    table = np.concatenate([similarities, background_similarities[:, ::-1]], axis=1).astype(float)
    return table[np.arange(len(path)), path].sum()


@settings(max_examples=300)
@given(st.integers(0, 10**6), st.integers(1, 9), st.booleans(), st.booleans())
def test_align_sequence_finds_optimal_path(seed, length, has_ties, require_background):
    rng = np.random.default_rng(seed)
    cosines = rng.integers(0, 2, (length, 6)) if has_ties else rng.uniform(-1, 1, (length, 6))
    similarities = np.float32(cosines[:, :4]), np.float32(cosines[:, 4:])
    sequence = rng.integers(0, 4, rng.integers(1, length + 1))
    point_row = int(rng.integers(length))
    path = np.empty(length, dtype=np.int64)
    align_sequence(*similarities, sequence, point_row, path, require_background)

    valid_paths = list(iter_paths(length, sequence, point_row))
    if require_background:
        valid_paths = [other for other in valid_paths if other[-1] == RIGHT] or valid_paths
        valid_paths = [other for other in valid_paths if other[0] == LEFT] or valid_paths
    assert list(path) in valid_paths
    max_score = max(score_path(other, *similarities) for other in valid_paths)
    assert score_path(path, *similarities) == pytest.approx(max_score)


def test_prototype_sequence_drops_only_consecutive_repeats():
    similarities = np.eye(5, dtype=np.float32)[[1, 1, 2, 1, 3, 3]]
    similarities[:, [0, 4]] = 9  # Prototypes of other classes.
    assert list(build_prototype_sequence(similarities, 1, 4)) == [1, 2, 1, 3]


def test_align_regions_builds_one_sequence_per_class_and_skips_empty_class():
    paths, path_similarities = align_regions(
        np.float32([[0, 0, 0.1], [1, 0, 0.6], [0, 1, 0.6], [0, 1, 0.1], [0, 0, 0.1]]),
        np.full((5, 2), 0.5, dtype=np.float32),
        class_offsets=np.array([0, 2, 2, 3]),
        region_spans=np.array([[0, 5]]),
        proposal_spans=np.array([[1, 3]]),
        point_rows=np.array([2]),
    )
    assert paths.T.tolist() == [[LEFT, 0, 1, 1, RIGHT], [LEFT] * 5, [LEFT, 2, 2, RIGHT, RIGHT]]
    assert path_similarities[:, 0].tolist() == [0.5, 1, 1, 1, 0.5]

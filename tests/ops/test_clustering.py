"""Sub-action prototype clustering, compared with a vectorized reference."""

import itertools

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

from mmspl.ops.clustering import cluster_sub_actions, select_representative_snippets


def compute_reference_prototypes(features, count, gamma):
    """Return the centroids of soft k-means on the features and their scaled positions."""
    positions = (np.arange(len(features)) + 0.5) / len(features)
    vectors = np.column_stack([features, np.sqrt(gamma) * positions])
    edges = np.arange(count + 1) * len(features) // count
    centroids = np.stack([vectors[start:end].mean(0) for start, end in itertools.pairwise(edges)])
    for _ in range(6):
        weights = softmax(-np.linalg.norm(vectors[:, None] - centroids, axis=2) / 0.1, axis=1)
        centroids = weights.T @ vectors / weights.sum(0)[:, None]
    return centroids[:, :-1]


@given(st.integers(0, 10**6))
def test_cluster_sub_actions_matches_reference(seed):
    rng = np.random.default_rng(seed)
    lengths = rng.integers(1, 20, 3)
    counts = np.minimum(lengths, rng.integers(1, 6, 3))
    features = rng.normal(size=(lengths.sum(), 5)).astype(np.float32)
    features /= np.linalg.norm(features, axis=1, keepdims=True)
    all_prototypes = cluster_sub_actions(features, lengths, counts, 5, 3.0, 6, 0.1)
    proposals = np.split(features, lengths.cumsum()[:-1])
    for prototypes, count, proposal in zip(all_prototypes, counts, proposals, strict=True):
        expected = compute_reference_prototypes(proposal, count, 3.0)
        np.testing.assert_allclose(prototypes[:count], expected, atol=1e-3)
        assert not prototypes[count:].any()


def test_prototype_count_may_exceed_proposal_length():
    features, lengths, counts = np.float32([[1, 0]]), np.array([1]), np.array([5])
    prototypes = cluster_sub_actions(features, lengths, counts, 5, 1.0, 6, 0.1)
    np.testing.assert_allclose(prototypes[0], [[1, 0]] * 5, atol=1e-6)


def test_representative_snippets_have_highest_score_of_their_spans():
    features = np.arange(7, dtype=np.float32)[:, None]
    scores = np.float32([0, 1, 3, 2, 9, 1, 5])
    lengths, counts = np.array([4, 3]), np.array([2, 1])
    prototypes = select_representative_snippets(features, scores, lengths, counts, 2)
    assert prototypes[..., 0].tolist() == [[1, 2], [4, 0]]

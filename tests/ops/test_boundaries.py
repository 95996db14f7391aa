"""The semi-Markov boundary posterior, compared with exhaustive enumeration."""

import itertools

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from mmspl.ops.boundaries import infer_boundary_posterior

SUB_ACTION_COUNTS = np.array([1, 2])


def infer_from_points(
    evidence, snippets, class_indices, length_log_weights, transition_weights, sample_bounds=None
):
    """Return the posterior for plain points, by default in one sample."""
    return infer_boundary_posterior(
        evidence,
        SUB_ACTION_COUNTS,
        np.array(sample_bounds or [[0, len(evidence)]]),
        np.array(snippets)[:, None] + [0, 1],
        np.zeros(len(snippets), dtype=bool),
        np.array(class_indices),
        length_log_weights,
        transition_weights,
    )


def enumerate_posterior(evidence, snippets, class_indices, length_log_weights, transition_weights):
    """Return the sub-action and adjacency probabilities, by summing over all segmentations."""
    neighbors = [-1, *snippets, len(evidence)]
    candidate_spans = [
        itertools.product(range(previous + 1, snippet + 1), range(snippet + 1, following + 1))
        for previous, snippet, following in zip(neighbors, snippets, neighbors[2:], strict=False)
    ]
    sub_action_weights, adjacency_weights = np.zeros(evidence.shape), np.zeros(len(snippets))
    total_weight = 0
    for spans in itertools.product(*candidate_spans):
        gaps = np.array([right[0] - left[1] for left, right in itertools.pairwise(spans)], int)
        if (gaps < 0).any():
            continue
        mask = np.zeros(evidence.shape)
        weight = transition_weights[np.sign(gaps), class_indices[:-1], class_indices[1:]].prod()
        for (start, end), class_index in zip(spans, class_indices, strict=True):
            if class_index == 0:
                mask[start:end, 0] = 1
            else:
                middle = (start + end + 1) // 2
                mask[start:middle, 1] = mask[middle:end, 2] = 1
            weight *= np.exp(length_log_weights[class_index, end - start])
        weight *= np.exp((mask * evidence).sum())
        sub_action_weights += weight * mask
        adjacency_weights[:-1] += weight * (gaps == 0)
        total_weight += weight
    return sub_action_weights / total_weight, adjacency_weights / total_weight


@given(st.sets(st.integers(0, 8), min_size=1, max_size=3), st.integers(0, 99))
def test_posterior_matches_enumeration(snippets, seed):
    rng = np.random.default_rng(seed)
    problem = (
        rng.normal(size=(9, 3)),
        sorted(snippets),
        rng.integers(2, size=len(snippets)),
        rng.normal(size=(2, 10)),
        rng.uniform(0.01, 1, (2, 2, 2)),
    )
    posterior = infer_from_points(*problem)
    expected_sub_actions, expected_adjacency = enumerate_posterior(*problem)
    np.testing.assert_allclose(posterior.sub_action_probabilities, expected_sub_actions, atol=1e-4)
    np.testing.assert_allclose(posterior.adjacency_probabilities, expected_adjacency, atol=1e-6)


def test_long_instances_are_accurate_to_two_percent_and_stay_in_their_sample():
    evidence = np.full((6000, 3), -1.0)
    evidence[700:4000, 0] = 1
    flat_priors = np.zeros((2, 3001)), np.ones((2, 2, 2))
    sample_bounds = [[0, 3000], [3000, 6000]]
    spans = infer_from_points(evidence, [2000, 3005], [0, 0], *flat_priors, sample_bounds).spans
    np.testing.assert_allclose(spans, [[700, 3000], [3000, 4000]], atol=26)
    assert spans[0, 1] <= 3000 <= spans[1, 0]


def test_fixed_segment_keeps_its_boundaries_and_limits_its_neighbor():
    posterior = infer_boundary_posterior(
        evidence=np.full((20, 3), 20.0),
        sub_action_counts=SUB_ACTION_COUNTS,
        sample_bounds=np.array([[0, 20]]),
        positive_spans=np.array([[2, 3], [6, 9]]),
        is_fixed=np.array([False, True]),
        class_indices=np.array([0, 0]),
        length_log_weights=np.zeros((2, 21)),
        transition_weights=np.ones((2, 2, 2)),
    )
    expected = np.arange(20) < 9
    np.testing.assert_allclose(posterior.sub_action_probabilities[:, 0], expected, atol=1e-6)

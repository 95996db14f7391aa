"""Viterbi decoding, compared with exhaustive search."""

import itertools

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from mmspl.ops.viterbi import decode_viterbi

BACKGROUND = -1


@given(st.integers(1, 6), st.integers(0, 99))
def test_decode_viterbi_finds_optimal_segmentation(length, seed):
    rng = np.random.default_rng(seed)
    log_odds, penalties = rng.normal(size=(length, 2)).astype(np.float32), rng.uniform(0.1, 1, 2)

    def score_path(path):
        segment_classes = [state for state, _ in itertools.groupby(path) if state != BACKGROUND]
        gain = sum(log_odds[step, state] for step, state in enumerate(path) if state != BACKGROUND)
        return gain - penalties[segment_classes].sum()

    path = np.full(length, BACKGROUND)
    for start, end, class_index in decode_viterbi(log_odds, penalties):
        assert (path[start:] == BACKGROUND).all()
        path[start:end] = class_index
    assert tuple(path) == max(itertools.product([BACKGROUND, 0, 1], repeat=length), key=score_path)

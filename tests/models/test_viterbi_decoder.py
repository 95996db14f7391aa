import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter1d

from mmspl.models import ViterbiDecoder
from mmspl.models.class_priors import ClassPriors

# 'call' (2) can occur during 'walk' (0), but not during 'sit' (1).
PRIORS = ClassPriors(
    median_lengths=np.array([16.0, 16.0, 4.0]),
    cooccurrence=np.array([[0, 0, 1], [0, 0, 0], [1, 0, 0]], dtype=bool),
    exclusive_groups=np.array([0, 0, 1]),
    is_fixed=True,
    logit_offsets=np.zeros(3),
    penalty_scales=np.ones(3),
)


def decode_scores(scores, **options):
    """Return the primary spans and labels, and the number of secondary detections."""
    scores = np.column_stack([scores, (1 - scores.sum(1)).clip(min=0)]).astype(np.float32)
    decoder = ViterbiDecoder(**options)
    spans, labels, confidences = decoder(dict(scores=scores, fused=scores, class_priors=PRIORS))
    is_primary = confidences >= decoder.default_min_score
    return spans[is_primary], labels[is_primary], (~is_primary).sum()


def make_scores_with_dip():
    scores = np.zeros((100, 3))
    scores[10:40, 0] = scores[40:70, 1] = scores[30:34, 2] = 0.95
    scores[25, 0] = 0.1
    return scores


def test_each_instance_is_decoded_once_despite_score_dip():
    spans, labels, secondary_count = decode_scores(make_scores_with_dip())
    assert labels.tolist() == [0, 1, 2] and secondary_count > 0
    np.testing.assert_allclose(spans, [[10, 40], [40, 70], [30, 34]], atol=0.25)


def test_zero_penalty_splits_instance_at_score_dip():
    _, labels, secondary_count = decode_scores(
        make_scores_with_dip(), segment_penalty=0, secondary_type=None
    )
    assert labels.tolist() == [0, 0, 1, 2] and secondary_count == 0


@given(st.integers(0, 99))
def test_only_cooccurring_classes_overlap(seed):
    noise = gaussian_filter1d(np.random.default_rng(seed).normal(size=(300, 3)), 4, axis=0)
    spans, labels, _ = decode_scores(1 / (1 + np.exp(-12 * noise)))
    starts, ends = spans.T
    overlaps = np.minimum.outer(ends, ends) > np.maximum.outer(starts, starts)
    np.fill_diagonal(overlaps, False)
    assert len(spans) > 3 and not (overlaps & ~PRIORS.cooccurrence[np.ix_(labels, labels)]).any()

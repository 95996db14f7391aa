"""Calibration, the selection criterion and the class metrics, on scores with known instances."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter1d

from mmspl.cross_validation.assessment import calibrate_and_decode
from mmspl.cross_validation.calibration import calibrate_decoder
from mmspl.cross_validation.class_metrics import compute_class_metrics
from mmspl.cross_validation.held_out import HeldOutSequence
from mmspl.cross_validation.likelihood import compute_point_log_likelihoods
from mmspl.labeling.pseudo_labels import ActionInstances
from mmspl.models import ViterbiDecoder
from mmspl.models.class_priors import ClassPriors
from mmspl.models.task_modules.decoders.types import Detections
from mmspl.structures import PointAnnotations

DECODER = ViterbiDecoder(secondary_type=None)
PRIORS = ClassPriors(
    median_lengths=np.array([10.0]),
    cooccurrence=np.zeros((1, 1), dtype=bool),
    exclusive_groups=np.zeros(1, dtype=np.int64),
    is_fixed=True,
    logit_offsets=np.zeros(1),
    penalty_scales=np.ones(1),
)
INSTANCE_COUNT, INSTANCE_LENGTH, PERIOD = 100, 10, 50
STARTS = PERIOD * np.arange(INSTANCE_COUNT) + 20


def make_sequence(logit_bias=0.0, shift=0, unit_index=0):
    """Return noisy scores of periodic instances, with one uniform point in each."""
    rng = np.random.default_rng(0)
    is_action = np.zeros(INSTANCE_COUNT * PERIOD)
    is_action[STARTS[:, None] + np.arange(INSTANCE_LENGTH) + shift] = 1
    noise = gaussian_filter1d(rng.normal(size=len(is_action)), 2)
    logits = 8 * gaussian_filter1d(is_action, 3) - 4 + 2 * noise + logit_bias
    scores = 1 / (1 + np.exp(np.outer(logits, [-1, 1]), dtype=np.float32))
    snippets = STARTS + rng.integers(INSTANCE_LENGTH, size=INSTANCE_COUNT)
    points = PointAnnotations.from_arrays(len(scores), snippets, [0] * INSTANCE_COUNT)
    return HeldOutSequence(0, 0, 0, unit_index, scores, points)


@pytest.mark.parametrize('logit_bias', [-2.0, 2.0])
def test_calibration_removes_bias_of_duration_and_count(logit_bias):
    scores = make_sequence(logit_bias).scores
    targets = np.array([INSTANCE_COUNT * INSTANCE_LENGTH, INSTANCE_COUNT])

    def compute_ratios(priors):
        spans = DECODER.decode_primary(scores, priors).spans
        return np.array([np.diff(spans).sum(), len(spans)]) / targets

    assert abs(compute_ratios(PRIORS)[0] - 1) > 0.35
    calibrated = calibrate_decoder(DECODER, PRIORS, [[scores]], *targets[:, None, None])
    assert compute_ratios(calibrated) == pytest.approx([1, 1], abs=0.2)


def test_false_positives_of_fold_with_few_instances_do_not_shorten_other_folds():
    scores, lengths = make_sequence().scores, np.full((3, 1), INSTANCE_COUNT * INSTANCE_LENGTH)
    lengths[-1] //= 50  # Nearly all detections of the last fold are false.
    priors = calibrate_decoder(DECODER, PRIORS, [[scores]] * 3, lengths, lengths / INSTANCE_LENGTH)
    duration = np.diff(DECODER.decode_primary(scores, priors).spans).sum()
    assert duration / lengths[0, 0] == pytest.approx(1, abs=0.1)


def test_class_without_instances_stays_uncalibrated():
    priors = calibrate_decoder(DECODER, PRIORS, [[make_sequence().scores]], *np.zeros((2, 1, 1)))
    assert (priors.logit_offsets[0], priors.penalty_scales[0]) == (0, 1)


def test_class_that_occurs_in_one_fold_stays_uncalibrated():
    missed = make_sequence(logit_bias=-20)
    sequences = [missed, replace(missed, video_index=1, fold=1)]
    spans = np.add.outer(STARTS, [0, INSTANCE_LENGTH])
    instances = ActionInstances.from_spans(spans, missed.points.labels, 0)
    priors, _ = calibrate_and_decode(DECODER, PRIORS, sequences, instances)
    assert (priors.logit_offsets[0], priors.penalty_scales[0]) == (0, 1)


def test_point_likelihood_prefers_aligned_detections():
    aligned, shifted, disjoint, silent = (
        compute_point_log_likelihoods(DECODER, PRIORS, [make_sequence(**options)]).mean()
        for options in ({}, dict(shift=4), dict(shift=18), dict(logit_bias=-20))
    )
    exact = np.log(0.2 + 0.8 * PERIOD / INSTANCE_LENGTH)
    assert exact > aligned > shifted > 0 > disjoint
    assert aligned == pytest.approx(exact, abs=0.25)
    assert silent == pytest.approx(0)


@pytest.mark.parametrize(('is_partially_annotated', 'loss'), [(False, 1 - np.log(2)), (True, 0)])
def test_point_likelihood_penalizes_split_detections(is_partially_annotated, loss):
    def compute_mean(offsets):
        scores = np.tile(np.float32([0, 1]), (INSTANCE_COUNT * PERIOD, 1))
        scores[STARTS[:, None] + offsets] = 1, 0
        points = PointAnnotations.from_arrays(len(scores), STARTS + 2, [0] * INSTANCE_COUNT)
        sequences = [HeldOutSequence(0, 0, 0, 0, scores, points)]
        return compute_point_log_likelihoods(
            DECODER, PRIORS, sequences, is_partially_annotated
        ).mean()

    whole, split = compute_mean(np.r_[:10]), compute_mean(np.r_[:5, 10:15])
    assert whole - split == pytest.approx(loss, abs=0.01)


def compute_metrics(recalled_counts, is_partially_annotated=False):
    """Return the metrics of units that detect their first instances, and 10 that do not exist."""
    sequences = [make_sequence(unit_index=index) for index in range(len(recalled_counts))]
    detections = []
    for count in recalled_counts:
        starts = np.r_[STARTS[:count], STARTS[:10] + 15].astype(np.float64)
        spans = np.add.outer(starts, [0, INSTANCE_LENGTH])
        detections.append(Detections(spans, np.zeros(len(spans), np.int64), np.ones(len(spans))))
    return compute_class_metrics(sequences, detections, ['a', 'b'], is_partially_annotated)


def test_class_metrics_count_matches_and_widen_with_variation_between_units():
    uniform, absent = compute_metrics([50] * 6)
    assert (uniform.point_count, uniform.detection_count) == (600, 360)
    estimates = uniform.precision, uniform.recall, uniform.count_ratio
    assert [estimate.value for estimate in estimates] == pytest.approx([5 / 6, 0.5, 0.6])
    # Wilson's interval for 300 of 600, with Student's quantile at 5 degrees of freedom.
    assert (uniform.recall.low, uniform.recall.high) == pytest.approx((0.448, 0.552), abs=1e-3)
    assert (absent.precision, absent.recall, absent.count_ratio) == (None, None, None)

    varying, _ = compute_metrics([10, 90] * 3)
    assert varying.recall.value == 0.5
    assert varying.recall.low < 0.25 and varying.count_ratio.high > 1


def test_partial_annotation_has_only_recall():
    metrics, _ = compute_metrics([50] * 3, is_partially_annotated=True)
    assert (metrics.precision, metrics.count_ratio, metrics.recall.value) == (None, None, 0.5)

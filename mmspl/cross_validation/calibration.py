"""Fitting each class's logit offset and segment penalty, for unbiased durations and counts."""

from collections.abc import Sequence

import numpy as np

from mmspl.models import ViterbiDecoder
from mmspl.models.class_priors import ClassPriors
from mmspl.models.task_modules.decoders.viterbi_decoder import compute_log_odds
from mmspl.ops.runs import upsample_curve
from mmspl.ops.viterbi import decode_viterbi
from mmspl.structures.array_types import Float32Array, FloatArray

_ITERATIONS = 20
# The range of the logit offset, and of the logarithm of the penalty scale.
_LIMITS = np.array([[-3.0, -2.0], [3.0, 2.0]])
_INITIAL_STEP = 0.5
# Each unit of either parameter must be justified by a remaining log ratio of this, plus one over
# the class's number of points. The targets are estimates, and the final model is not a fold's, so a
# bias that hardly responds to a parameter is left in place.
_SHRINKAGE = 0.1
# Scores are upsampled as the decoder does, while they have at most this many values.
_MAX_UPSAMPLED_VALUES = 2**24
_SEPARATOR_LOG_ODDS = -1e6


def calibrate_decoder(
    decoder: ViterbiDecoder,
    priors: ClassPriors,
    fold_scores: Sequence[Sequence[Float32Array]],
    target_lengths: FloatArray,
    target_counts: FloatArray,
) -> ClassPriors:
    """Return ``priors`` with the calibration under which decoding reproduces each class's totals.

    Args:
        decoder: The decoder.
        priors: The uncalibrated priors.
        fold_scores: The (T_i, C + 1) out-of-fold scores of each of F folds.
        target_lengths: (F, C) the total length of each class's instances in them, in snippets.
        target_counts: (F, C) their number. A class with none is left uncalibrated.
    """
    value_count = sum(x.size for scores in fold_scores for x in scores)
    upsampling = int(np.clip(_MAX_UPSAMPLED_VALUES // value_count, 1, 4))
    penalties = decoder.compute_penalties(priors)
    targets = np.stack([target_lengths, target_counts], axis=2)
    parameters = np.zeros(targets.shape[1:])
    for group in np.unique(priors.exclusive_groups):
        classes = np.flatnonzero(priors.exclusive_groups == group)
        log_odds = [
            _concatenate_log_odds([x[:, classes] for x in scores], upsampling)
            for scores in fold_scores
        ]
        parameters[classes] = _fit_group(
            log_odds, upsampling, penalties[classes], targets[:, classes]
        )
    return priors._replace(logit_offsets=parameters[:, 0], penalty_scales=np.exp(parameters[:, 1]))


def _concatenate_log_odds(scores: Sequence[Float32Array], upsampling: int) -> Float32Array:
    """Return the log-odds of (T_i, G) scores, with a row that no segment covers after each."""
    separator = np.full((1, scores[0].shape[1]), _SEPARATOR_LOG_ODDS, dtype=np.float32)
    parts = []
    for curves in scores:
        if upsampling > 1:
            curves = np.stack([upsample_curve(x.copy(), upsampling) for x in curves.T], axis=1)
        parts += [compute_log_odds(curves), separator]
    return np.vstack(parts)


def _fit_group(
    log_odds: Sequence[Float32Array], upsampling: int, penalties: FloatArray, targets: FloatArray
) -> FloatArray:
    """Return the (G, 2) offsets and log penalty scales that reach (F, G, 2) lengths and counts.

    Each fold has its own model and bias, so the residual is the mean of the folds' log ratios,
    weighted by their instances. One fold's false positives would dominate a ratio of sums.

    The totals are step functions of the parameters, so this is a root search by signs: a
    parameter's step is halved whenever its residual changes sign.
    """
    point_counts = targets.sum(0)[:, 1:]
    divisors = point_counts.clip(min=1)
    fold_weights = targets[..., 1:] / divisors
    # One average instance is added to both sides, which keeps the logarithms finite.
    smoothing = (targets.sum(0) / divisors).clip(min=1)
    parameters, previous_signs = np.zeros((2, len(penalties), 2))
    steps = np.where(point_counts > 0, _INITIAL_STEP, 0) * np.ones(2)

    def decode_totals(fold_log_odds: Float32Array) -> FloatArray:
        gains = fold_log_odds + parameters[:, 0].astype(np.float32)
        runs = decode_viterbi(gains, penalties * np.exp(parameters[:, 1]) * upsampling)
        lengths = np.bincount(runs[:, 2], runs[:, 1] - runs[:, 0], len(penalties)) / upsampling
        return np.stack([lengths, np.bincount(runs[:, 2], minlength=len(penalties))], axis=1)

    for _ in range(_ITERATIONS):
        totals = np.stack([decode_totals(x) for x in log_odds])
        log_ratios = np.log((totals + smoothing) / (targets + smoothing))
        # Too much time lowers the offset; too many segments raise the penalty.
        residuals = (fold_weights * log_ratios).sum(0) * [-1, 1]
        signs = np.sign(residuals - (_SHRINKAGE + 1 / divisors) * parameters)
        steps[signs * previous_signs < 0] /= 2
        parameters, previous_signs = (parameters + steps * signs).clip(*_LIMITS), signs
    return parameters

"""The log-likelihood of held-out points, which compares detectors without any boundaries."""

from collections.abc import Sequence

import numpy as np

from mmspl.models import ViterbiDecoder
from mmspl.models.class_priors import ClassPriors
from mmspl.structures.array_types import FloatArray

from .held_out import HeldOutSequence

_UNIFORM_WEIGHT = 0.2
# Detections at several offsets are pooled, so that the result depends little on calibration, and
# a point just outside one boundary does not count as missed.
_LOGIT_OFFSETS = (-1.5, 0.0, 1.5)


def compute_point_log_likelihoods(
    decoder: ViterbiDecoder,
    priors: ClassPriors,
    sequences: Sequence[HeldOutSequence],
    is_partially_annotated: bool = False,
) -> FloatArray:
    """Return the (N,) log-likelihood of each point's time given its class, relative to uniform.

    Each detection of the class is equally likely to hold the point, and spreads it uniformly over
    its length. That density is mixed with a uniform one. Splitting every detection leaves it
    unchanged, so a class with more detections than points also gets the Poisson log-likelihood
    ratio of its number of points.

    Args:
        decoder: The model's decoder.
        priors: The model's priors.
        sequences: The sequences of one fold.
        is_partially_annotated: Whether instances were left without a point on purpose. The number
            of detections is then not penalized.
    """
    labels = np.concatenate([sequence.points.labels for sequence in sequences])
    total_length = sum(sequence.points.length for sequence in sequences)
    density_ratios, detection_counts_by_point = [], []
    for offset in _LOGIT_OFFSETS:
        shifted_priors = priors._replace(logit_offsets=priors.logit_offsets + offset)
        detection_counts = np.zeros(len(priors.median_lengths))
        intensities = []
        for sequence in sequences:
            spans, classes, _ = decoder.decode_primary(sequence.scores, shifted_priors)
            np.add.at(detection_counts, classes, 1)
            intensities.append(sequence.compute_intensities(spans, classes))
        counts = detection_counts[labels]
        ratios = total_length * np.concatenate(intensities) / counts.clip(min=1)
        density_ratios.append(np.where(counts > 0, ratios, 1))
        detection_counts_by_point.append(counts)
    densities = _UNIFORM_WEIGHT + (1 - _UNIFORM_WEIGHT) * np.mean(density_ratios, axis=0)
    if is_partially_annotated:
        return np.log(densities)
    count_ratios = np.mean(detection_counts_by_point, axis=0) / np.bincount(labels)[labels]
    count_ratios = count_ratios.clip(min=1)
    return np.log(densities * count_ratios) + 1 - count_ratios

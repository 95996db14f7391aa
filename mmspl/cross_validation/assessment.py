"""From out-of-fold scores to the decoder's calibration, and to detections with their metrics."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from mmspl.datasets import PointDataset
from mmspl.fileio.results import Results
from mmspl.labeling.pseudo_labels import UNCERTAIN, ActionInstances
from mmspl.models import ViterbiDecoder
from mmspl.models.class_priors import ClassPriors
from mmspl.models.task_modules.decoders.types import Detections
from mmspl.scoring import collect_detections
from mmspl.structures.array_types import FloatArray

from .calibration import calibrate_decoder
from .held_out import HeldOutSequence


def calibrate_and_decode(
    decoder: ViterbiDecoder,
    priors: ClassPriors,
    sequences: Sequence[HeldOutSequence],
    instances: ActionInstances | None,
) -> tuple[ClassPriors, list[Detections]]:
    """Calibrate the decoder on all folds, and decode each fold as the other folds calibrate it.

    Args:
        decoder: The final model's decoder.
        priors: Its uncalibrated priors.
        sequences: The held-out sequences of all folds.
        instances: The pseudo labels of the whole training set, whose lengths and counts the
            detections should have. None leaves the decoder uncalibrated.

    Returns:
        The priors of the final model, and the detections of each sequence in its snippets.
    """
    if instances is None:
        return priors, [decoder.decode_primary(x.scores, priors) for x in sequences]
    fold_indices = np.unique([sequence.fold for sequence in sequences])
    folds = [[x for x in sequences if x.fold == fold] for fold in fold_indices]
    totals = _sum_learnable_instances(instances, folds, len(priors.median_lengths))

    def calibrate_without(fold: int | None) -> ClassPriors:
        is_selected = fold_indices != fold
        scores = [[x.scores for x in members] for members in compress(folds, is_selected)]
        return calibrate_decoder(decoder, priors, scores, *totals[is_selected].swapaxes(0, 1))

    fold_priors = {fold: calibrate_without(fold) for fold in fold_indices}
    detections = [decoder.decode_primary(x.scores, fold_priors[x.fold]) for x in sequences]
    return calibrate_without(None), detections


def convert_to_results(
    dataset: PointDataset, sequences: Sequence[HeldOutSequence], detections: Sequence[Detections]
) -> Results:
    """Return the detections of all sequences in seconds.

    Args:
        dataset: The training set.
        sequences: The held-out sequences of all folds.
        detections: Those of each sequence, in its snippets.
    """
    names, predictions, durations = [], [], {}
    pairs = zip(sequences, detections, strict=True)
    for sequence, (spans, labels, scores) in sorted(
        pairs, key=lambda pair: (pair[0].video_index, pair[0].first_snippet)
    ):
        video = dataset.videos[sequence.video_index]
        segments = video.time_base.to_seconds(spans + sequence.first_snippet)
        segments = segments.clip(0, video.duration)
        mask = segments[:, 1] > segments[:, 0]
        predictions.append(dict(segments=segments[mask], labels=labels[mask], scores=scores[mask]))
        names.append(video.name)
        durations[video.name] = video.duration
    return collect_detections(names, predictions, dataset.classes, durations)


def _sum_learnable_instances(
    instances: ActionInstances, folds: Sequence[Sequence[HeldOutSequence]], num_classes: int
) -> FloatArray:
    """Return the (F, 2, C) totals of F folds; 0 for a class that a fold's model never saw.

    No calibration could recover those instances, and the final model needs none for them.
    """
    totals = np.array([
        np.sum([_sum_instances(instances, x, num_classes) for x in fold], axis=0) for fold in folds
    ])  # fmt: skip
    counts = totals[:, 1:]
    return totals * (counts < counts.sum(0))


def _sum_instances(
    instances: ActionInstances, sequence: HeldOutSequence, num_classes: int
) -> FloatArray:
    """Return the (2, C) total length and number of the instances centered in a sequence."""
    video_range = np.searchsorted(instances.video_indices, np.add(sequence.video_index, [0, 1]))
    instances = instances[np.arange(*video_range)]
    centers = instances.spans.mean(1) - sequence.first_snippet
    is_inside = (centers >= 0) & (centers < sequence.points.length)
    instances = instances[is_inside & (instances.point_snippets != UNCERTAIN)]
    lengths = np.bincount(instances.class_indices, np.diff(instances.spans)[:, 0], num_classes)
    return np.stack([lengths, np.bincount(instances.class_indices, minlength=num_classes)])

"""The scores of a fold's model on the time that it did not train on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mmspl.structures import PointAnnotations
from mmspl.structures.array_types import Float32Array, FloatArray, IntArray

from .folds import Folds


@dataclass(frozen=True)
class HeldOutSequence:
    """T consecutive snippets of one video, all in the same unit of the same fold.

    Attributes:
        video_index: The video's index in the dataset.
        first_snippet: The video's snippet at which the sequence starts.
        fold: The fold that holds it out.
        unit_index: Its group, recording or time block.
        scores: (T, C + 1) of the fold's model, background last.
        points: Its annotations, moved back by the lag that the fold's labeler estimated.
    """

    video_index: int
    first_snippet: int
    fold: int
    unit_index: int
    scores: Float32Array
    points: PointAnnotations

    def compute_intensities(self, spans: FloatArray, classes: IntArray) -> FloatArray:
        """Return the (N,) expected number of points of each point's class in its snippet.

        Args:
            spans: (K, 2) detections, each of which spreads one point uniformly over its length.
                Those of one class are disjoint and in temporal order.
            classes: (K,) their classes.
        """
        intensities = np.zeros(self.points.point_count)
        for label in np.intersect1d(classes, self.points.labels):
            edges = spans[classes == label].ravel()
            cumulative_counts = np.arange(1, len(edges) + 1) // 2
            is_label = self.points.labels == label
            snippet_edges = self.points.snippets[is_label, None] + [0, 1]
            intensities[is_label] = np.interp(snippet_edges, edges, cumulative_counts) @ [-1, 1]
        return intensities


def collect_sequences(
    folds: Folds, fold: int, window_scores: Sequence[Float32Array], lag_seconds: float
) -> list[HeldOutSequence]:
    """Join adjacent held-out windows, so that an instance between two is detected once.

    Args:
        folds: The folds.
        fold: One of them.
        window_scores: (T_i, C + 1) for each window that it holds out, in the dataset's order.
        lag_seconds: The time by which the points trail their instances.
    """
    dataset = folds.dataset
    runs: list[list[int]] = []
    scores = dict(zip(folds.list_held_out_indices(fold), window_scores, strict=True))
    for index in scores:
        window, previous = dataset.windows[index], dataset.windows[index - 1]
        is_adjacent = (previous.video_index, previous.stop) == (window.video_index, window.start)
        if is_adjacent and folds.unit_indices[index - 1] == folds.unit_indices[index]:
            runs[-1].append(index)
        else:
            runs.append([index])

    sequences = []
    for run in runs:
        first, last = dataset.windows[run[0]], dataset.windows[run[-1]]
        video = dataset.videos[first.video_index]
        points = video.point_annotations.slice(first.start, last.stop)
        lags = np.where(points.is_segment, 0, round(lag_seconds / video.time_base.stride))
        sequences.append(
            HeldOutSequence(
                video_index=first.video_index,
                first_snippet=first.start,
                fold=fold,
                unit_index=int(folds.unit_indices[run[0]]),
                scores=np.vstack([scores[index] for index in run]),
                points=replace(points, snippets=(points.snippets - lags).clip(min=0)),
            )
        )
    return sequences

"""The statistics of a training set from which a recipe's settings are derived."""

import numpy as np

from mmspl.apis.recipes import DataStatistics
from mmspl.datasets import PointDataset
from mmspl.structures.array_types import IntArray


def compute_data_statistics(dataset: PointDataset) -> DataStatistics:
    """Return the statistics of a valid training set."""
    annotations = [video.point_annotations for video in dataset.videos]
    gaps: IntArray = np.concatenate([np.diff(np.unique(points.snippets)) for points in annotations])
    if not len(gaps):  # No video has two points.
        gaps = dataset.lengths
    return DataStatistics(
        class_count=len(dataset.classes),
        stream_widths=tuple(dataset.spec.stream_widths),
        sample_count=len(dataset),
        snippet_count=int(dataset.lengths.sum()),
        point_count=sum(points.point_count for points in annotations),
        point_spacing=float(np.median(gaps)),
        extractor=dataset.spec.extractor,
    )

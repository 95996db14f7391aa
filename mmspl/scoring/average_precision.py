"""Interpolated average precision, as in the ActivityNet evaluator."""

import numpy as np

from mmspl.structures.array_types import BoolArray, FloatArray, IntArray


def compute_average_precision(
    label_ids: IntArray, is_true_positive: BoolArray, gt_counts: IntArray
) -> FloatArray:
    """Compute the area under each class's interpolated precision-recall curve.

    Args:
        label_ids: (N,) classes of the detections, in descending score order.
        is_true_positive: (K, N) whether each detection is matched, under each of K criteria.
        gt_counts: (C,) number of ground-truth instances of each class.

    Returns:
        (C, K) AP in percent; 0 for a class without ground truth.
    """
    class_count = len(gt_counts)
    # NumPy's stable sort is a linear-time radix sort for integers of up to 16 bits.
    order = np.argsort(label_ids.astype(np.min_scalar_type(class_count)), kind='stable')
    class_ends = np.cumsum(np.bincount(label_ids, minlength=class_count))
    masks_by_class = np.split(is_true_positive[:, order], class_ends[:-1], axis=1)

    precision_sums = np.zeros((class_count, len(is_true_positive)))
    for class_index, masks in enumerate(masks_by_class):
        for criterion, mask in enumerate(masks):
            ranks = np.flatnonzero(mask) + 1
            precisions = np.arange(1, len(ranks) + 1) / ranks
            precision_sums[class_index, criterion] = np.maximum.accumulate(precisions[::-1]).sum()
    return 100 * precision_sums / np.maximum(gt_counts, 1)[:, None]

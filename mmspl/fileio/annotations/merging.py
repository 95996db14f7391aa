"""Merging of duplicate events, of different annotators' events, and of overlapping ranges."""

import numpy as np

from mmspl.ops.intervals import find_merged_indices, merge_intervals
from mmspl.structures.array_types import BoolArray, IntArray

from .records import Records


def merge_duplicates(records: Records) -> None:
    """Keep the first of the events that have the same video, label and times."""
    rows, is_same_group = _sort_selected_rows(records)
    has_same_times = (np.diff(records.start[rows]) == 0) & (np.diff(records.end[rows]) == 0)
    is_duplicate = np.zeros_like(records.is_selected)
    is_duplicate[rows[1:]] = is_same_group & has_same_times
    records.drop_rows(is_duplicate, 'exact duplicates', verb='merged')


def merge_annotators(records: Records, annotator_ids: IntArray) -> None:
    """Merge different annotators' nearby points, or overlapping intervals, of one label.

    This is agglomerative clustering of neighbors in time, closest first, in which a cluster has at
    most one event per annotator. Each cluster keeps its median event, so no time is interpolated.

    Args:
        records: The events, which are modified in place.
        annotator_ids: (N,) ids of the annotators, subjects or their combinations.
    """
    rows, is_same_group = _sort_selected_rows(records)
    gaps = records.start[rows[1:]] - records.end[rows[:-1]]
    is_point = records.start[rows] == records.end[rows]
    is_point_pair = is_point[1:] & is_point[:-1]
    is_close = np.where(is_point_pair, gaps <= records.options.merge_seconds, gaps < 0)
    # Candidate i is the pair of the sorted rows i and i + 1.
    candidates = np.flatnonzero(is_same_group & is_close & ~records.is_negative[rows[1:]])

    # A cluster is a run of sorted rows. These two lists are valid at both ends of each run.
    cluster_annotators = [{annotator_id} for annotator_id in annotator_ids[rows].tolist()]
    opposite_ends = list(range(len(rows)))
    is_cluster_start = np.ones(len(rows), dtype=bool)
    for left in candidates[np.argsort(gaps[candidates], kind='stable')].tolist():
        right = left + 1
        if cluster_annotators[left].isdisjoint(cluster_annotators[right]):
            first, last = opposite_ends[left], opposite_ends[right]
            union = cluster_annotators[left] | cluster_annotators[right]
            cluster_annotators[first] = cluster_annotators[last] = union
            opposite_ends[first], opposite_ends[last] = last, first
            is_cluster_start[right] = False

    first_indices = np.flatnonzero(is_cluster_start)
    last_indices = np.array(opposite_ends, dtype=np.intp)[first_indices]
    is_redundant = records.is_selected.copy()
    is_redundant[rows[(first_indices + last_indices) // 2]] = False
    records.drop_rows(is_redundant, 'events into those of other annotators', verb='merged')


def merge_overlapping_ranges(records: Records) -> None:
    """Merge the ranges of a video that overlap or touch, into the row that starts last."""
    rows, _ = _sort_selected_rows(records)
    if len(rows) == 0:
        return
    video_ids = records.video.ids[rows]
    spans = np.stack([records.start[rows], records.end[rows]], axis=1)
    _, merged_spans = merge_intervals(video_ids, spans)
    is_last = np.append(np.diff(find_merged_indices(video_ids, spans)) != 0, True)
    records.start[rows[is_last]] = merged_spans[:, 0]
    records.end[rows[is_last]] = merged_spans[:, 1]
    records.is_selected[rows[~is_last]] = False


def _sort_selected_rows(records: Records) -> tuple[IntArray, BoolArray]:
    """Sort the M selected rows by video, label, start and end.

    Returns:
        The (M,) row indices, and the (M - 1,) mask of the adjacent pairs with the same video and
        label.
    """
    rows = np.flatnonzero(records.is_selected)
    group_ids = records.video.ids[rows] * len(records.label.names) + records.label.ids[rows]
    order = np.lexsort((records.end[rows], records.start[rows], group_ids))
    return rows[order], np.diff(group_ids[order]) == 0

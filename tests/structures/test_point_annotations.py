"""Slicing and concatenating point annotations."""

from dataclasses import asdict

import numpy as np

from mmspl.structures import ALL_CLASSES, PointAnnotations

NO_SEGMENT = [np.nan, np.nan]
ANNOTATIONS = PointAnnotations.from_arrays(
    length=20,
    snippets=[2, 9, 16],
    labels=[0, 1, 0],
    segments=[NO_SEGMENT, [6.2, 12], [16.1, 16.3]],
    negative_spans=[[3, 5], [13, 16]],
    negative_labels=[ALL_CLASSES, 1],
)


def test_positive_spans_have_at_least_one_snippet():
    assert ANNOTATIONS.positive_spans.tolist() == [[2, 3], [6, 12], [16, 17]]


def test_slice_crops_intervals_and_recenters_cut_segment():
    expected = PointAnnotations.from_arrays(5, [1], [1], [[0, 2]], [[3, 5]], [1])
    np.testing.assert_equal(asdict(ANNOTATIONS.slice(10, 15)), asdict(expected))


def test_concatenate_inverts_slice_between_annotations():
    parts = [ANNOTATIONS.slice(0, 5), ANNOTATIONS.slice(5, 13), ANNOTATIONS.slice(13, 20)]
    np.testing.assert_equal(asdict(PointAnnotations.concatenate(parts)), asdict(ANNOTATIONS))


def test_concatenate_shifts_parts_to_their_starts():
    empty = PointAnnotations.from_arrays(4)
    joined = PointAnnotations.concatenate([empty, ANNOTATIONS], starts=np.array([0, 100]))
    assert (joined.length, joined.snippets.tolist()) == (120, [102, 109, 116])
    assert joined.negative_spans.tolist() == [[103, 105], [113, 116]]


def test_drop_duplicates_sorts_points_and_prefers_segments():
    annotations = PointAnnotations.from_arrays(
        10, [5, 5, 5, 1], [1, 1, 0, 1], [NO_SEGMENT, [4, 7], NO_SEGMENT, NO_SEGMENT]
    ).drop_duplicates()
    assert annotations.snippets.tolist() == [1, 5, 5]
    assert annotations.labels.tolist() == [1, 0, 1]
    assert annotations.is_segment.tolist() == [False, False, True]

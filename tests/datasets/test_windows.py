"""Splitting long videos into training windows."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from mmspl.datasets.video_record import VideoRecord
from mmspl.datasets.windows import split_into_windows
from mmspl.structures import ALL_CLASSES, PointAnnotations, TimeBase


def make_video(length, points=(), segments=(), negative_spans=()):
    """Return a video in which each point and annotated segment has a different class."""
    video = VideoRecord('v', length, TimeBase(1), end_time=length)
    video.point_annotations = PointAnnotations.from_arrays(
        length,
        snippets=[*points, *((start + end) // 2 for start, end in segments)],
        labels=range(len(points) + len(segments)),
        segments=[*[(np.nan, np.nan)] * len(points), *segments],
        negative_spans=negative_spans,
        negative_labels=[ALL_CLASSES] * len(negative_spans),
    )
    return video


@given(st.integers(1, 600), st.lists(st.integers(0, 599), max_size=60), st.integers(4, 100))
def test_windows_cover_each_point_once_and_background_windows_keep_a_margin(
    length, snippets, max_snippets
):
    points = np.sort([snippet for snippet in snippets if snippet < length]).astype(int)
    margin = max_snippets // 4
    coverage = np.zeros(length, int)
    for start, stop in split_into_windows(make_video(length, points), max_snippets):
        assert 0 < stop - start <= max_snippets
        coverage[start:stop] += 1
        distances = np.maximum(start - points, points - (stop - 1))
        assert (distances <= 0).any() or (distances > margin).all()
    assert coverage.max() == 1 and coverage[points].all()
    for snippet in np.flatnonzero(coverage == 0):
        assert np.abs(points - snippet).min() <= margin


def test_window_boundary_is_centered_in_widest_gap():
    points = [5, 52, 58, 63, 84, 90, 96, 102, 140]
    assert split_into_windows(make_video(150, points), 100) == [(0, 74), (74, 150)]


@given(
    st.lists(st.tuples(st.integers(0, 30), st.integers(1, 60)), min_size=1, max_size=10),
    st.lists(st.integers(0, 899), max_size=5),
    st.integers(4, 50),
)
def test_windows_cut_only_oversized_segments_and_cover_all_negatives(
    gaps_and_lengths, negative_snippets, max_snippets
):
    segments = np.cumsum(gaps_and_lengths).reshape(-1, 2)
    negative_spans = [(snippet, snippet + 1) for snippet in negative_snippets]
    video = make_video(900, segments=segments, negative_spans=negative_spans)
    boundaries_by_segment = [[] for _ in segments]
    covered_negatives = []
    for start, stop in split_into_windows(video, max_snippets):
        assert stop - start <= max_snippets
        window = video.point_annotations.slice(start, stop)
        covered_negatives += (window.negative_spans[:, 0] + start).tolist()
        assert window.snippets.tolist() == (window.segments.sum(axis=1) // 2).tolist()
        for label, segment in zip(window.labels, window.segments, strict=True):
            boundaries_by_segment[label] += (segment + start).tolist()

    assert sorted(covered_negatives) == sorted(negative_snippets)
    for (start, end), boundaries in zip(segments, boundaries_by_segment, strict=True):
        assert [boundaries[0], boundaries[-1]] == [start, end]
        assert boundaries[1:-1:2] == boundaries[2::2]  # The parts are contiguous.
        assert len(boundaries) == 2 or end - start > max_snippets

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mmspl.scoring.time_budget import time_budget
from mmspl.structures import Points, Segments
from tests.assertions import raises_input_error


def make_segments(*spans, scores=None, duration=100):
    """Build segments of class ``a`` in the video ``v``."""
    segments = Segments.from_columns('v' * len(spans), spans, 'a' * len(spans), scores)
    segments.durations = {'v': duration} if duration else {}
    return segments


def compute_rows(*args, **kwargs):
    """Return the data rows of a time budget, without the video and label columns."""
    return [row[2:] for row in time_budget(*args, **kwargs).iter_rows()][1:]


def test_time_budget_has_row_for_every_video_and_class():
    events = Segments.from_columns('vvv', [[30, 34], [10, 12], [0, 1]], 'bba', all_videos='wv')
    events.durations = {'v': 100, 'w': 50}
    header, *rows = time_budget(events).iter_rows()
    assert ' '.join(header) == (
        'video label observed_seconds count total_seconds mean_seconds share latency_seconds'
    )
    assert rows == [
        ['w', 'a', 50, 0, 0, None, 0, None],
        ['w', 'b', 50, 0, 0, None, 0, None],
        ['v', 'a', 100, 1, 1, 1, 0.01, 0],
        ['v', 'b', 100, 2, 6, 3, 0.06, 10],
    ]
    assert time_budget(events).compute_class_totals()[2] == ['b', 2, 6, 3, 4]


def test_time_budget_merges_overlapping_but_not_touching_segments():
    events = make_segments([0, 0.1 + 0.2], [0.3, 1], [10, 20], [12, 13], [15, 29])
    assert compute_rows(events) == [[100, 3, 20, pytest.approx(20 / 3), 0.2, 0]]
    (note,) = time_budget(events).notes
    assert '5 rows' in note and '3 bouts' in note


def test_time_budget_requires_min_score_for_overlapping_detections():
    events = make_segments([10, 20], [15, 25], [0, 90], scores=[0.9, 0.5, 0.1])
    assert compute_rows(events, min_score=0.5) == [[100, 1, 15, 15, 0.15, 10]]
    assert compute_rows(events, min_score=1) == [[100, 0, 0, None, 0, None]]
    with raises_input_error('missing_score_threshold', option='min_score'):
        time_budget(events)


def test_time_budget_counts_bout_in_first_bin_and_splits_its_time():
    assert compute_rows(make_segments([30, 90], [95, 100]), bin_seconds=40) == [
        [1, 0, 40, 40, 1, 10, 60, 0.25, 30],
        [2, 40, 80, 40, 0, 40, None, 1, None],
        [3, 80, 100, 20, 1, 15, 5, 0.75, 15],
    ]


def test_time_budget_excludes_unreviewed_time_without_splitting_bouts():
    events = make_segments([0, 5], [18, 42], [48, 60])
    reviewed = make_segments([10, 20], [40, 50])
    assert compute_rows(events, reviewed) == [[20, 2, 6, 3, 0.3, 8]]
    assert compute_rows(events, reviewed, 10) == [
        [1, 10, 20, 10, 1, 2, 4, 0.2, 8],
        [4, 40, 50, 10, 1, 4, 2, 0.4, 8],
    ]
    exclusion_note, truncation_note = time_budget(events, reviewed).notes
    assert '1 bout' in exclusion_note
    assert '2 bouts' in truncation_note


def test_time_budget_clips_to_video_duration():
    events = make_segments([-5, 5], [95, 110])
    assert compute_rows(events, make_segments([0, 500])) == [[100, 2, 10, 5, 0.1, 0]]
    with raises_input_error('time_unit_mismatch', "'v'", option='reviewed'):
        time_budget(make_segments([0, 5]), make_segments([200, 500]))


def test_time_budget_does_not_infer_unknown_duration():
    events = make_segments([10, 20], duration=None)
    assert compute_rows(events) == [[None, 1, 10, 10, None, 10]]
    assert compute_rows(events, make_segments([0, 40])) == [[40, 1, 10, 10, 0.25, 10]]
    with raises_input_error('missing_duration', "'v'", option='durations'):
        time_budget(events, bin_seconds=5)


def test_time_budget_of_points_has_counts_and_latencies_but_no_totals():
    spans = [[np.nan] * 2, [np.nan] * 2, [2, 4]]
    events = Points.from_columns('vvv', [10, 50, 3], 'aab', 'vw', spans)
    events.durations = {'v': 50, 'w': 50}
    assert compute_rows(events) == [
        [50, 2, None, None, None, 10],
        [50, 1, 2, 2, 0.04, 2],
        [50, 0, None, None, None, None],
        [50, 0, 0, None, 0, None],
    ]
    counts = time_budget(events, make_segments([0, 10], [40, 50]), 10).columns['count']
    assert counts[:2].tolist() == [1, 1]


@pytest.mark.parametrize(
    ('bin_seconds', 'code'), [(0, 'invalid_value'), (-1, 'invalid_value'), (1e-3, 'limit_exceeded')]
)
def test_time_budget_rejects_invalid_bin_seconds(bin_seconds, code):
    with raises_input_error(code, option='bin_seconds'):
        time_budget(make_segments([0, 1], duration=1e7), bin_seconds=bin_seconds)


# The brute-force reference works on integer ticks.
TICK_SECONDS = 0.1
VIDEO_TICKS = 40
tick_spans = st.builds(
    lambda start, length: (start, start + length),
    st.integers(0, VIDEO_TICKS - 1),
    st.integers(1, 12),
)
event_rows = st.tuples(st.sampled_from('vw'), tick_spans, st.sampled_from('ab'))


def list_covered_ticks(spans):
    return sorted({tick for start, end in spans for tick in range(start, end)})


def compute_reference_rows(spans, observed_ticks, bin_ticks):
    """Return each bin's number, count, observed time, total, mean and latency, in ticks."""
    bouts = []  # The observed ticks of each bout.
    for tick in list_covered_ticks(spans):
        if not any(start < tick < end for start, end in spans):
            bouts.append([])
        if tick in observed_ticks:
            bouts[-1].append(tick)

    rows = []
    for number, bin_start in enumerate(range(observed_ticks[0], VIDEO_TICKS, bin_ticks), 1):
        ticks = [tick for tick in observed_ticks if bin_start <= tick < bin_start + bin_ticks]
        if not ticks:
            continue
        started = [bout for bout in bouts if bout and bout[0] in ticks]
        total = sum(tick in ticks for bout in bouts for tick in bout)
        mean = np.mean([len(bout) for bout in started]) if started else np.nan
        latency = ticks.index(started[0][0]) if started else np.nan
        rows.append([number, len(started), len(ticks), total, mean, latency])
    return rows


@settings(max_examples=150)
@given(
    st.lists(event_rows, min_size=1),
    st.lists(tick_spans, min_size=1, max_size=3),
    st.integers(1, 45),
)
def test_time_budget_matches_reference(rows, reviewed_spans, bin_ticks):
    videos, spans, labels = zip(*rows, strict=True)
    observed_ticks = {
        'v': [tick for tick in list_covered_ticks(reviewed_spans) if tick < VIDEO_TICKS],
        'w': list(range(VIDEO_TICKS)),
    }
    expected = []
    for video in 'vw':
        for label in sorted(set(labels)):
            class_spans = [row[1] for row in rows if (row[0], row[2]) == (video, label)]
            expected += compute_reference_rows(class_spans, observed_ticks[video], bin_ticks)

    events = Segments.from_columns(
        videos, np.multiply(spans, TICK_SECONDS), labels, all_videos='vw'
    )
    events.durations = {'v': 4, 'w': 4}
    reviewed = make_segments(*np.multiply(reviewed_spans, TICK_SECONDS))
    columns = time_budget(events, reviewed, bin_ticks * TICK_SECONDS).columns
    tick_columns = [
        columns[f'{name}_seconds'] / TICK_SECONDS
        for name in ('observed', 'total', 'mean', 'latency')
    ]
    actual = np.transpose([columns['bin'], columns['count'], *tick_columns])
    np.testing.assert_allclose(actual, expected, atol=1e-6)

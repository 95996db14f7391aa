from pathlib import Path

import numpy as np
import pytest

from mmspl.apis.merge import merge
from mmspl.apis.summarize import summarize
from mmspl.apis.validate import validate
from mmspl.fileio.results import RecordingInfo, Results, write_results
from mmspl.fileio.tables import format_csv
from mmspl.scoring.agreement import compute_agreement
from mmspl.scoring.paired_statistics import compare_pairs
from mmspl.structures import Points, Segments
from tests.assertions import raises_input_error

VIDEOS = list('abcdef')


def make_results(rows, durations, **fields):
    """Return results from rows of video, start, end and label."""
    videos, starts, ends, labels = zip(*rows, strict=True)
    spans = np.transpose([starts, ends])
    segments = Segments.from_columns(videos, spans, labels, np.ones(len(rows)), durations)
    return Results(**vars(segments) | dict(durations=durations, **fields))


def make_bouts(length):
    """Return 1 to 6 bouts in the recordings, the first of which starts later in each."""
    return [
        (video, 10 * step + 5 * index, 10 * step + 5 * index + length, 'run')
        for index, video in enumerate(VIDEOS)
        for step in range(index + 1)
    ]


def get_verdicts(entry):
    return entry.count.verdict, entry.duration.verdict, entry.latency.verdict


@pytest.mark.parametrize(
    ('reference', 'values', 'verdict'),
    [
        ([1, 5, 9, 14, 20], [2, 4, 10, 13, 19], 'reliable'),
        ([1, 5, 9, 14, 20], [2, 10, 18, 28, 40], 'unreliable'),  # r = 1, at twice the scale.
        ([1, 1, 1, 1, 1], [1, 1, 1, 1, 1], 'reliable'),
        ([1, 5, 9, 14, np.nan], [1, 5, 9, 14, 20], 'unchecked'),
    ],
)
def test_verdict_requires_enough_concordant_pairs(reference, values, verdict):
    assert compare_pairs('abcde', np.array(reference), np.array(values)).verdict == verdict


@pytest.mark.parametrize(
    ('segment_count', 'length', 'verdict'),
    [(0, 2, 'unchecked'), (5, 2, 'reliable'), (5, 4, 'unreliable')],
)
def test_few_segments_among_points_check_duration(segment_count, length, verdict):
    rows = make_bouts(2)
    spans = np.array([row[1:3] for row in rows], float)
    times = spans.mean(axis=1)
    spans[: len(rows) - segment_count] = np.nan
    points = Points.from_columns([row[0] for row in rows], times, ['run'] * len(rows), spans=spans)
    results = make_results(make_bouts(length), dict.fromkeys(VIDEOS, 100))
    [entry] = compute_agreement(results, points).classes
    assert get_verdicts(entry) == ('reliable', verdict, 'reliable')
    assert entry.duration.values == [length] * segment_count
    assert entry.frame_f1 is None


def test_only_reviewed_and_observed_time_is_compared():
    recordings = {'f': RecordingInfo(is_out_of_distribution=True)}
    results = make_results(make_bouts(2), dict.fromkeys(VIDEOS, 100), recordings=recordings)
    reviewed = Segments.from_columns('def', [(0, 30), (0, 100), (0, 100)], 'rrr')
    count = (
        compute_agreement(results, Points.from_columns('d', [16], ['run']), reviewed)
        .classes[0]
        .count
    )
    assert (count.videos, count.reference, count.values) == (['d', 'e'], [1, 0], [2, 5])


def test_second_rater_and_verdicts_in_summary_table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, length in ('first.csv', 2), ('second.csv', 6):
        Path(name).write_text(format_csv([('video', 'start', 'end', 'label'), *make_bouts(length)]))
    [entry] = validate('second.csv', 'first.csv').classes
    assert get_verdicts(entry) == ('reliable', 'unreliable', 'reliable')
    assert entry.frame_f1 == pytest.approx(0.5)

    results = make_results(make_bouts(6), dict.fromkeys(VIDEOS, 100))
    write_results('results.json', results, {'provenance': {'checkpoint_sha256': 'a1'}})
    validate('results.json', 'first.csv', 'validation.json')
    columns = summarize('results.json', validation='validation.json').columns
    assert (columns['count_check'][0], columns['duration_check'][0]) == ('reliable', 'unreliable')
    validate('results.json', 'second.csv', 'validation.json')
    Path('points.csv').write_text('video,time,label\na,1,run\n')
    merge('results.json', 'points.csv', 'final.json')
    columns = summarize('final.json', validation='validation.json').columns
    assert columns['duration_check'][:2].tolist() == ['unchecked', 'reliable']
    write_results('results.json', results, {'provenance': {'checkpoint_sha256': 'b2'}})
    with raises_input_error('checkpoint_mismatch', option='validation'):
        summarize('results.json', validation='validation.json')
    other_results = make_results([('g', 1, 2, 'run')], {'g': 100})
    write_results('other.json', other_results, {'provenance': {'checkpoint_sha256': 'a1'}})
    with raises_input_error('checkpoint_mismatch', option='validation'):
        summarize(['other.json', 'results.json'], validation='validation.json')
    with raises_input_error('malformed_file', location='first.csv'):
        summarize('results.json', validation='first.csv')
    write_results('results.json', results, {'provenance': {'training_videos': ['day/a', 'b']}})
    assert validate('results.json', 'first.csv').classes[0].count.videos == VIDEOS[2:]
    write_results('results.json', results, {'provenance': {'training_videos': VIDEOS}})
    with raises_input_error('overlap', option='accept_overlap'):
        validate('results.json', 'first.csv')
    with raises_input_error('already_merged'):
        validate('final.json', 'first.csv', accept_overlap=True)

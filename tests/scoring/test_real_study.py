"""Validation and merging of a model that is trained on the rats' tracks."""

import csv
import json
from collections import Counter

import numpy as np
import pytest
from scipy import stats

from mmspl.apis.merge import merge
from mmspl.apis.summarize import summarize
from mmspl.apis.validate import validate
from mmspl.cli import main
from mmspl.engine.checkpoints import read_cross_validation
from mmspl.fileio.results import write_results
from mmspl.fileio.tables import format_csv
from tests.test_tutorial import SHORT_TRAINING

VIDEOS = ['1', '2', '3', '5', '6', '7']
TICKS_PER_SECOND = 1000


@pytest.fixture(scope='module')
def rats(shared, tmp_path_factory):
    """A directory with points.csv, segments.json and the final.pth of a short training."""
    source, directory = shared / 'data/tracks/rats', tmp_path_factory.mktemp('rats')
    with (source / 'points.csv').open() as file:
        header, *rows = csv.reader(file)
    points = format_csv([header, *(row for row in rows if row[0] in VIDEOS)])
    (directory / 'points.csv').write_text(points)
    (directory / 'segments.json').symlink_to(source / 'train_segments.json')
    config = directory / 'rats.py'
    arguments = ['--tracks', source / 'train', '--points', directory / 'points.csv']
    assert main(['init', *map(str, arguments), '--snippet-fps', '30', '--out', str(config)]) == 0
    config.write_text(config.read_text() + SHORT_TRAINING)
    assert main(['train', str(config), '--work-dir', str(directory)]) == 0
    return directory


def read_points(directory):
    """Return (video, start, end, label) rows of zero length."""
    with (directory / 'points.csv').open() as file:
        return [(x['video'], *[float(x['time'])] * 2, x['label']) for x in csv.DictReader(file)]


def read_gt_segments(directory):
    database = json.loads((directory / 'segments.json').read_text())['database']
    return [
        (video, *annotation['segment'], annotation['label'])
        for video, record in database.items()
        for annotation in record['annotations']
    ]


def measure_class(rows, label, observed_masks):
    """Return each recording's count, duration and latency, and a mask of all the class's ticks."""
    measures, masks = [], []
    for video, is_observed in observed_masks.items():
        mask, onsets = np.zeros_like(is_observed), []
        for start, end in (row[1:3] for row in rows if (row[0], row[3]) == (video, label)):
            first, last = round(start * TICKS_PER_SECOND), round(end * TICKS_PER_SECOND)
            mask[first:last] = True
            if is_observed[first : max(last, first + 1)].any():
                onsets.append(is_observed[:first].sum())
        mask &= is_observed
        latency = min(onsets, default=is_observed.sum())
        measures.append((len(onsets), mask.sum() / TICKS_PER_SECOND, latency / TICKS_PER_SECOND))
        masks.append(mask)
    return dict(zip(('count', 'duration', 'latency'), np.transpose(measures), strict=True)), masks


def compute_observed_masks(detections):
    masks = {}
    for video in detections.videos:
        times = np.arange(round(detections.durations[video] * TICKS_PER_SECOND)) + 0.5
        times /= TICKS_PER_SECOND
        recording = detections.get_recording(video)
        masks[video] = np.zeros(len(times), bool)
        for start, end in recording.reviewed_intervals or [(0, np.inf)]:
            masks[video] |= (start < times) & (times < end)
        for start, end in recording.invalid_intervals:
            masks[video] &= (times < start) | (end < times)
    return masks


@pytest.mark.parametrize(
    ('file_name', 'read_rows', 'measure_names'),
    [
        ('points.csv', read_points, ('count', 'latency')),
        ('segments.json', read_gt_segments, ('count', 'duration', 'latency')),
    ],
)
def test_validation_equals_independent_calculation(rats, file_name, read_rows, measure_names):
    detections = read_cross_validation(rats / 'final.pth').detections
    detected_rows = [
        (video, *span, label)
        for video, rows in detections.iter_video_segments()
        for span, label, score in rows
        if score >= detections.meta['default_min_score']
    ]
    observed_masks = compute_observed_masks(detections)
    agreement = validate(rats / 'final.pth', rats / file_name)
    assert (agreement.recording_count, len(agreement.classes)) == (len(detections.videos), 3)
    for entry in agreement.classes:
        expected, gt_masks = measure_class(read_rows(rats), entry.name, observed_masks)
        actual, masks = measure_class(detected_rows, entry.name, observed_masks)
        for name in measure_names:
            pairs, differences = getattr(entry, name), actual[name] - expected[name]
            if pairs.unit == 'segment':  # Too few recordings have this class.
                continue
            limits = stats.norm.interval(0.95, differences.mean(), stats.tstd(differences))
            assert pairs.r == pytest.approx(
                stats.pearsonr(actual[name], expected[name])[0], abs=1e-3
            )
            assert [pairs.bias, *pairs.limits] == pytest.approx(
                [differences.mean(), *limits], abs=0.02
            )
        if 'duration' in measure_names:
            gt_mask, mask = np.concatenate(gt_masks), np.concatenate(masks)
            f1 = 2 * (gt_mask & mask).sum() / (gt_mask.sum() + mask.sum())
            assert entry.frame_f1 == pytest.approx(f1, abs=1e-4)
        else:
            assert (entry.duration.verdict, entry.frame_f1) == ('unchecked', None)


def test_merged_counts_equal_points_and_total_time_stays(rats, tmp_path):
    write_results(tmp_path / 'results.json', read_cross_validation(rats / 'final.pth').detections)
    merge(tmp_path / 'results.json', rats / 'points.csv', tmp_path / 'final.json')
    detected, merged = (
        summarize(tmp_path / name).columns for name in ('results.json', 'final.json')
    )
    point_counts = Counter((video, label) for video, _, _, label in read_points(rats))
    expected_counts = [
        point_counts[key] for key in zip(merged['video'], merged['label'], strict=True)
    ]
    assert merged['count'].tolist() == expected_counts != detected['count'].tolist()
    assert set(merged['count_check']) == {'annotated'}
    # The three classes fill the recordings, so removing a detection must not leave a gap.
    assert merged['total_seconds'].sum() > 0.95 * detected['total_seconds'].sum()

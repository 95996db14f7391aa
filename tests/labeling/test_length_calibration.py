"""The offsets that calibrate pseudo label lengths, and the resulting lengths on real features."""

import re
from dataclasses import replace

import numpy as np
import pytest

from mmspl.fileio.annotations import read_points, read_segments
from mmspl.labeling.boundary_em import BoundaryEM
from mmspl.labeling.config import LabelerConfig
from mmspl.labeling.cross_fitting import CrossFitter
from mmspl.labeling.instance_mining import HeldOutDetections
from mmspl.labeling.lag import remove_lag
from mmspl.labeling.length_calibration import compute_final_offset, update_length_offsets
from mmspl.labeling.shard_points import ShardPoints
from mmspl.structures import PointAnnotations

CONFIG = LabelerConfig()
INSTANCE_COUNT = 200


def build_points(period, gt_length):
    """Return one instance per period, with evenly distributed points, and the instances' spans."""
    starts = period * np.arange(INSTANCE_COUNT)
    snippets = starts + np.arange(INSTANCE_COUNT) % gt_length
    annotations = PointAnnotations.from_arrays(period * INSTANCE_COUNT, snippets, 0 * snippets)
    return ShardPoints.from_samples([annotations], 1), starts[:, None] + [0.0, gt_length]


def compute_converged_offset(points, period_scores, spans, unconstrained_spans=None):
    scores = np.tile(np.float32(period_scores), INSTANCE_COUNT)[:, None]
    offsets = np.zeros(1)
    for _ in range(20):
        offsets = update_length_offsets(offsets, points, scores, spans, unconstrained_spans, CONFIG)
    return offsets.item()


@pytest.mark.parametrize(('excess', 'expected'), [(0, 0), (4, -CONFIG.max_length_offset)])
def test_background_in_sparse_labels_lowers_offset(excess, expected):
    points, gt_spans = build_points(100, 4)
    offset = compute_converged_offset(
        points, [1, 3, 3, 1] + [0] * 96, gt_spans + np.array([0, excess])
    )
    assert offset == pytest.approx(expected, abs=0.01)


def test_points_moved_by_lag_removal_do_not_shorten_sparse_labels():
    points, gt_spans = build_points(100, 4)
    scores = [1, 3, 2, 1] + [0] * 96
    features = np.tile(np.float32(scores), INSTANCE_COUNT)[:, None]
    late_points = points.move_points(points.snippets + 2)
    moved_points = remove_lag(CrossFitter(features, late_points, CONFIG), late_points, 2)
    assert compute_converged_offset(replace(moved_points, is_uniform=True), scores, gt_spans) < -0.1
    assert compute_converged_offset(moved_points, scores, gt_spans) == 0


def test_gaps_that_contain_points_raise_offset_of_dense_labels():
    points, gt_spans = build_points(10, 10)
    spans = gt_spans.copy()
    spans[:, 1] = np.maximum(gt_spans[:, 0] + 9, points.snippets + 1)
    offset = compute_converged_offset(points, [1] * 9 + [-1], spans)
    assert offset == pytest.approx(CONFIG.max_length_offset, abs=0.01)


def test_central_points_do_not_shorten_dense_labels():
    points, gt_spans = build_points(7, 5)
    points = points.move_points(gt_spans[:, 0].astype(int) + 2)
    assert compute_converged_offset(points, [1, 2, 3, 2, 1, 0, 0], gt_spans) == 0


@pytest.mark.parametrize('length_error', [-1, 1])
def test_annotated_segments_correct_offset_in_either_direction(length_error):
    points, gt_spans = build_points(8, 4)
    segments = gt_spans.copy()
    segments[30:] = np.nan
    inferred_spans = gt_spans + np.array([0, length_error])
    offset = compute_converged_offset(
        replace(points, segments=segments), [0] * 8, gt_spans, inferred_spans
    )
    assert offset * length_error < -0.15


@pytest.mark.parametrize(('period', 'expected'), [(100, -CONFIG.final_length_offset), (5, 0)])
def test_final_offset_shortens_only_sparse_labels(period, expected):
    offset = compute_final_offset(*build_points(period, 4), CONFIG)
    assert offset == pytest.approx(expected, abs=0.01)


def run_em(directory, points_path, class_names, videos):
    """Return a finished EM run on the points of some classes in some training videos."""
    stride = float((directory / 'snippet_seconds.txt').read_text())
    points, arrays, annotations = read_points(points_path), [], []
    for name, rows in points.iter_video_rows():
        if name in videos:
            arrays.append(np.load(directory / f'train/{name}.npy'))
            snippets = (points.times[rows] / stride).astype(int).clip(max=len(arrays[-1]) - 1)
            labels = [class_names.index(points.labels[x]) for x in points.label_ids[rows]]
            annotations.append(PointAnnotations.from_arrays(len(arrays[-1]), snippets, labels))
    features = np.concatenate(arrays, dtype=np.float32)
    features = (features - features.mean(0)) / (features.std(0) + 1e-9)
    shard_points = ShardPoints.from_samples(annotations, len(class_names))
    shard_points = shard_points.select_classes(np.flatnonzero(shard_points.class_counts))
    shard_points = shard_points.select_points(shard_points.find_disjoint_points())
    em = BoundaryEM(CrossFitter(features, shard_points, CONFIG), shard_points, CONFIG)
    return em.run_iterations(CONFIG.em_iterations, CONFIG.phases), stride


@pytest.mark.parametrize(
    ('name', 'pattern', 'min_ratio'),
    [('breakfast', 'coffee|friedegg', 0.78), ('rats_pose', '', 0.89)],
)
def test_labels_of_dense_actions_have_ground_truth_length(shared, name, pattern, min_ratio):
    directory = shared / 'data/sets' / name
    gt_segments = read_segments(directory / 'train_segments.json')
    videos = [item for item in gt_segments.iter_video_rows() if re.search(pattern, item[0])]
    rows_by_video = dict(videos[::3])
    class_names = list(gt_segments.labels)
    em, stride = run_em(directory, directory / 'points.csv', class_names, rows_by_video)
    gt_seconds = sum(np.diff(gt_segments.spans[rows]).sum() for rows in rows_by_video.values())
    assert min_ratio < np.diff(em.posterior.spans).sum() * stride / gt_seconds < 1.05


def test_three_points_do_not_merge_unannotated_walk(shared):
    points_path = shared / 'cases/learning/three_walks/c.csv'
    em, stride = run_em(shared / 'data/sets/hapt', points_path, ['walking'], ['exp01_user01'])
    np.testing.assert_allclose(np.diff(em.posterior.spans)[:2, 0] * stride, [11.6, 17.9], atol=2.5)
    detections = HeldOutDetections(em)
    is_mined = detections.is_absorbed | (detections.estimate_missed_instances()[0] > 0.5)
    np.testing.assert_allclose(detections.spans[is_mined] * stride, [[215, 234.3]], atol=2)

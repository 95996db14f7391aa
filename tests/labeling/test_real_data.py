"""The default recipe on real features, with the accuracy that the test suite guards."""

import numpy as np

from mmspl.apis.inference import init_localizer
from mmspl.apis.init import init_config
from mmspl.apis.label import label
from mmspl.apis.test import test as evaluate_checkpoint
from mmspl.apis.train import train
from mmspl.fileio.annotations import read_segments
from mmspl.fileio.results import read_results
from mmspl.labeling.config import LabelerConfig
from mmspl.labeling.cross_fitting import CrossFitter
from mmspl.labeling.findings import class_findings
from mmspl.labeling.lag import estimate_lag
from mmspl.labeling.shard_points import ShardPoints
from mmspl.scoring import compute_mean_tiou, score_segments
from mmspl.structures import PointAnnotations


def test_default_recipe_localizes_golf_swings(shared, tmp_path):
    data_directory = shared / 'data/sets/golf_motion'
    checkpoint, results_path = tmp_path / 'final.pth', tmp_path / 'results.json'
    test_segments_path = data_directory / 'test_segments.json'
    config = init_config(
        tmp_path / 'golf.py',
        data_directory / 'train',
        data_directory / 'points.csv',
        snippet_seconds=0.0625,
        val_features=data_directory / 'test',
        val_segments=test_segments_path,
    )
    train(config, tmp_path, options={'cross_validation': None})
    model = init_localizer(checkpoint)
    for finding in class_findings(model.labels, model.classes):
        assert finding.is_validated and not finding.is_at_chance_level

    train_segments = read_segments(data_directory / 'train_segments.json')
    assert compute_mean_tiou(label(config, checkpoint), train_segments) > 80
    assert evaluate_checkpoint(config, checkpoint, out=results_path)['mAP@0.1:0.7'] > 94
    scores = score_segments(read_results(results_path), read_segments(test_segments_path))
    for metrics in scores.by_class(model.default_min_score).values():
        assert metrics['recall'] > 90
        assert 0.75 < metrics['time_ratio'] < 1.25


def test_central_points_have_no_lag_although_onsets_are_more_discriminative(shared):
    data_directory, stride = shared / 'data/sets/hapt', 0.64
    gt_segments = read_segments(data_directory / 'train_segments.json')
    snippets = (gt_segments.spans.mean(1) / stride).astype(int)
    videos, annotations = [], []
    for name, rows in gt_segments.iter_video_rows():
        videos.append(np.load(data_directory / f'train/{name}.npy'))
        class_indices = gt_segments.label_ids[rows]
        annotations.append(
            PointAnnotations.from_arrays(len(videos[-1]), snippets[rows], class_indices)
        )
    points, config = ShardPoints.from_samples(annotations, 12), LabelerConfig()
    features = np.concatenate(videos, dtype=np.float32)
    fitter = CrossFitter((features - features.mean(0)) / features.std(0), points, config)
    assert estimate_lag(fitter, points, stride, config) == 0
    late_points = points.move_points(points.snippets + 3)
    assert estimate_lag(fitter, late_points, stride / 2, config) in (2, 3, 4)

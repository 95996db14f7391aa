"""Self-training and detection for review, end to end on synthetic features."""

import numpy as np

from mmspl.active_learning.doubtful_detections import rank_doubtful_detections
from mmspl.active_learning.uncertainty_sampling import get_suggested_intervals
from mmspl.apis.active_learning import describe_validation, detect_for_review, run_self_training
from mmspl.apis.config import load_config
from mmspl.engine.checkpoints import read_cross_validation
from mmspl.fileio.annotations import read_points
from mmspl.scoring.merging import merge_annotations
from mmspl.structures.events import get_video_names
from tests.active_learning.tables import make_points, make_reviewed

ACTION_STARTS = range(5, 115, 12)
CROSS_VALIDATION = {'folds': 2, 'candidates': []}
VIDEO_NAMES = [*'abcde', 'empty']


def write_features(directory):
    """Write five videos with ten actions each and one without any, and return their points."""
    rng, rows = np.random.default_rng(0), []
    directory.mkdir()
    for name in VIDEO_NAMES:
        features = rng.normal(0, 0.2, (125, 8)).astype(np.float32)
        for index, start in enumerate(ACTION_STARTS if name != 'empty' else ()):
            class_index = index % 2
            features[start : start + 5, 4 * class_index : 4 * class_index + 4] += 2
            rows.append((name, start + 2.5, start + 2.5, ('run', 'sit')[class_index]))
        np.save(directory / f'{name}.npy', features)
    return rows


def test_self_training_adds_pseudo_points_and_feeds_review(tmp_path):
    work_dir, feature_directory = tmp_path / 'work', tmp_path / 'features'
    rows = write_features(feature_directory)
    points = make_points(('a', 122.5, 122.5, 'sit'), *rows[:30], ('d', 0, 3, 'not:*'))
    reviewed = make_reviewed(*[(name, 0, 125) for name in [*'abc', 'empty']])
    result = run_self_training(
        work_dir,
        feature_directory,
        points,
        reviewed,
        dict.fromkeys(VIDEO_NAMES, 125.0),
        {'device': 'cpu', 'train_cfg.max_iters': 40, 'cross_validation': CROSS_VALIDATION},
        snippet_seconds=1.0,
    )

    # The diagnostics cover the annotated points, and no pseudo point.
    (mislabel,) = result.suspected_mislabels
    assert (mislabel.video, mislabel.class_name) == ('a', 'sit')
    assert mislabel.start <= 122.5 <= mislabel.end

    assert read_cross_validation(result.checkpoint) is None
    validation = describe_validation(result.initial_checkpoint, points, reviewed)
    assert [metrics['point_count'] for metrics in validation['class_metrics']] == [15, 16]
    run_counts = validation['agreement']['classes'][0]['count']
    expected_counts = {'a': 5, 'b': 5, 'c': 5, 'empty': 0}
    assert dict(zip(run_counts['videos'], run_counts['reference'], strict=True)) == expected_counts
    assert describe_validation(result.initial_checkpoint, points, make_reviewed()) == {}

    dataset_config = load_config(result.checkpoint.with_name('config.py')).train_dataloader.dataset
    assert dataset_config.background_videos == ['empty']
    student_points = read_points(result.checkpoint.with_name('config_clicks.csv'))
    positives, negatives = student_points.split_negatives()
    assert len(negatives) == 1
    assert sorted(student_points.videos) == list('abcde')
    pseudo_times = positives.times[np.array(get_video_names(positives)) == 'e']
    np.testing.assert_allclose(np.sort(pseudo_times), np.add(ACTION_STARTS, 2.5), atol=1)

    progress = []
    detections = detect_for_review(
        work_dir,
        result.checkpoint,
        feature_directory,
        ['a', 'e'],
        points,
        reviewed,
        result.to_metadata(),
        lambda *update: progress.append(update),
    )
    assert progress == [('ranking', 0), ('ranking', 0.5), ('detecting', 0), ('detecting', 0.5)]
    assert detections.scores.min() < detections.meta['default_min_score']
    assert get_suggested_intervals(detections, reviewed) == [('e', 0, 125)]
    first_row = rank_doubtful_detections(merge_annotations(detections, points, reviewed))[0]
    assert first_row.video == 'a' and first_row.start <= 122.5 <= first_row.end

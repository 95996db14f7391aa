"""From MP4 files and points to detections in unseen videos, with pretrained weights.

The scenes are synthetic, so this verifies the pipeline and its time alignment, not its accuracy.
"""

import json
import shutil
from fractions import Fraction

import numpy as np
import pytest

from mmspl.apis.config import load_config
from mmspl.cli import main
from mmspl.fileio.results import read_results
from mmspl.scoring import score_segments
from mmspl.structures import Segments
from tests.video.scenes import CLASSES, write_annotations, write_scenes

STRIDE = 0.125


@pytest.fixture(scope='module')
def run_directory(tmp_path_factory):
    """A directory with a config and a trained model, without its training videos and features."""
    root = tmp_path_factory.mktemp('end_to_end')
    write_annotations(root, write_scenes(root / 'train', [25] * 6, 20, seed=0), [])
    commands = [
        f'init --videos {root}/train --points {root}/clicks.csv --out {root}/run/my.py',
        f'train {root}/run/my.py --work-dir {root}/work --cfg-options train_cfg.max_iters=100'
        ' cross_validation=None',
    ]
    for command in commands:
        assert main(command.split()) == 0
    sidecar = json.loads(next(root.rglob('train0.json')).read_text())
    assert sidecar['time_base']['stride'] == STRIDE
    assert load_config(root / 'run/my.py').model.stream_weights in {(0.1, 1), (1, 1), (1, 0.1)}
    for directory in {path.parent for path in root.rglob('train0.*')}:
        shutil.rmtree(directory)
    return root


def find_best_overlapping_span(results, video_name, class_name, gt_span):
    candidate_indices = np.flatnonzero(
        (results.video_ids == results.videos.index(video_name))
        & (results.label_ids == results.labels.index(class_name))
        & (results.spans[:, 0] < gt_span[1])
        & (results.spans[:, 1] > gt_span[0])
    )
    return results.spans[candidate_indices[results.scores[candidate_indices].argmax()]]


@pytest.mark.parametrize(('fps', 'seed'), [(25, 2), (Fraction(30000, 1001), 5), ('variable', 8)])
def test_predict_aligns_detections_in_unseen_videos(run_directory, tmp_path, fps, seed):
    gt_rows = write_scenes(tmp_path / 'new', [fps] * 3, 26, seed, start_time=4)
    command = (
        f'predict {run_directory}/run/my.py {run_directory}/work/final.pth {tmp_path}/new '
        f'--min-score 0 --out {tmp_path}/results.json'
    )
    assert main(command.split()) == 0
    results = read_results(tmp_path / 'results.json')

    center_errors = []
    for class_name in CLASSES:
        class_rows = [row for row in gt_rows if row[3] == class_name]
        video_names, starts, ends, class_names = zip(*class_rows, strict=True)
        gt_segments = Segments.from_columns(video_names, np.c_[starts, ends], class_names)
        assert score_segments(results, gt_segments).summary()['mAP@0.1:0.7'] > 60
        for video_name, gt_span in zip(video_names, gt_segments.spans, strict=True):
            span = find_best_overlapping_span(results, video_name, class_name, gt_span)
            center_errors.append(span.mean() - gt_span.mean())
    # Centers are unaffected by a bias in segment length. An offset of one snippet would fail.
    assert abs(np.median(center_errors)) < 0.8 * STRIDE

import json
import multiprocessing
import socket

import mmspl.upstream

# isort: split
import numpy as np
import pytest
import torch.distributed
from mmaction.registry import METRICS
from mmaction.structures import ActionDataSample
from mmengine.evaluator import Evaluator
from mmengine.structures import InstanceData

import mmspl.evaluation  # noqa: F401
from mmspl.fileio.results import read_results
from mmspl.scoring import collect_segments, score_segments

DATASET_META = {'classes': ['jump', 'sit'], 'label_set': 'manual2', 'protocol': 'three videos'}


def make_sample(index, **extra_metainfo):
    """Return a video with a jump at 0-10 s and a false positive at 50 s. Video 1 has no match."""
    sample = ActionDataSample(
        metainfo=dict(
            video_name=f'v{index}',
            video_index=index,
            duration=1200.0,
            gt_segments=np.array([[0.0, 10.0]]),
            gt_segment_labels=np.array([0]),
            gt_point_times=np.array([4.0]),
            gt_point_labels=np.array([0]),
            **extra_metainfo,
        )
    )
    spans = [[30.0, 40.0] if index == 1 else [0.0, 10.0], [50.0, 60.0]]
    # The scores tie across videos, so AP depends on the videos being in dataset order.
    sample.pred_instances = InstanceData(
        segments=np.array(spans), labels=np.array([0, 0]), scores=np.array([0.8, 0.2])
    )
    return sample


def make_samples(indices):
    return [make_sample(index) for index in indices]


def evaluate_samples(samples, dataset_size, **metric_config):
    evaluator = Evaluator(METRICS.build(metric_config))
    evaluator.dataset_meta = DATASET_META
    evaluator.process(samples)
    return evaluator.evaluate(dataset_size)


def test_segment_metric_saves_detections_and_metrics(tmp_path):
    metrics = evaluate_samples(
        make_samples(range(3)),
        3,
        type='SegmentMAPMetric',
        extra_info={'seed': 7},
        out_file=tmp_path / 'results.json',
        report_file=tmp_path / 'metrics.json',
    )
    assert metrics['mAP@0.5'] == pytest.approx(100 * (1 + 2 / 3) / 3)
    assert {type(value) for value in metrics.values()} == {float}
    saved = json.loads((tmp_path / 'metrics.json').read_text())
    assert (saved['seed'], saved['label_set'], saved['protocol']) == (7, 'manual2', 'three videos')
    ground_truth = collect_segments(['v0', 'v1', 'v2'], [[0, 10]] * 3, [[0]] * 3, ['jump'])
    rescored = score_segments(read_results(tmp_path / 'results.json'), ground_truth)
    assert saved['metrics'] == metrics == rescored.summary()


def test_point_metric_counts_false_alarms_above_min_score():
    samples = make_samples(range(3))
    metrics = evaluate_samples(samples, 3, type='ClickMetric', min_score=0.5, prefix='p')
    assert metrics == pytest.approx(
        {'p/click_mAP': 500 / 9, 'p/click_recall': 200 / 3, 'p/false_alarms_per_hour': 1}
    )


def test_metrics_apply_reviewed_and_ignored_intervals():
    samples = [
        make_sample(0, ignored=np.array([[59.0, 70.0]])),
        make_sample(1, reviewed=np.array([[600.0, 1200.0]])),
    ]
    assert evaluate_samples(samples, 2, type='SegmentMAPMetric')['mAP@0.7'] == 100
    assert evaluate_samples(samples, 2, type='ClickMetric')['false_alarms_per_hour'] == 0


def test_segmentation_metric_scores_reviewed_frames_above_min_score():
    samples = [make_sample(index, reviewed=np.array([[0.0, 100.0]])) for index in range(2)]
    metrics = evaluate_samples(samples, 2, type='SegmentationMetric', min_score=0.5)
    assert (metrics['frame_accuracy'], metrics['F1@50'], metrics['frame_F1']) == (90, 50, 50)
    assert {type(value) for value in metrics.values()} == {float}


def test_metric_rejects_missing_videos():
    with pytest.raises(RuntimeError, match='1 of 2'):
        evaluate_samples(make_samples([0, 0]), 2, type='SegmentMAPMetric')


def evaluate_on_rank(rank, directory):
    store = torch.distributed.FileStore(str(directory / 'store'), 2)
    torch.distributed.init_process_group('gloo', store=store, rank=rank, world_size=2)
    # The shards are uneven and unsorted, and video 0 is duplicated as by a padding sampler.
    samples = make_samples([[1, 0, 4, 3], [2, 0]][rank])
    results_path = directory / f'results{rank}.json'
    metrics = evaluate_samples(samples, 5, type='SegmentMAPMetric', out_file=results_path)
    (directory / f'metrics{rank}.json').write_text(json.dumps(metrics))


@pytest.mark.skipif('fork' not in multiprocessing.get_all_start_methods(), reason='needs fork')
def test_distributed_metrics_equal_single_process_metrics(tmp_path, monkeypatch):
    monkeypatch.setenv('GLOO_SOCKET_IFNAME', socket.if_nameindex()[0][1])  # Loopback.
    expected = evaluate_samples(make_samples(range(5)), 5, type='SegmentMAPMetric')
    context = multiprocessing.get_context('fork')
    processes = [
        context.Process(target=evaluate_on_rank, args=(rank, tmp_path), daemon=True)
        for rank in range(2)
    ]
    for process in processes:
        process.start()
    for rank, process in enumerate(processes):
        process.join(60)
        assert process.exitcode == 0
        assert json.loads((tmp_path / f'metrics{rank}.json').read_text()) == expected
    assert len(read_results(tmp_path / 'results0.json')) == 10
    assert not (tmp_path / 'results1.json').exists()

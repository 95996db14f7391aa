import json
import pickle

import pytest

from mmspl.cli import evaluate, main
from tests.assertions import raises_input_error
from tests.scoring.commands import run_subcommand


def test_evaluate_selects_segmentation_metrics(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    record = {'duration': 10, 'annotations': [{'segment': [2, 6], 'label': 'a'}]}
    (tmp_path / 'gt.json').write_text(json.dumps({'database': {'v': record}}))
    (tmp_path / 'results.csv').write_text('video,start,end,label,score\nv,0.2,6,a,0.9\n')
    flags = 'results.csv gt.json --metrics segmentation'
    run_subcommand(evaluate, f'{flags} --frame-rate 1 --background-is-class --out metrics.json')
    metrics = json.loads((tmp_path / 'metrics.json').read_text())['metrics']
    assert (metrics['frame_accuracy'], metrics['edit']) == pytest.approx((80, 200 / 3))
    with raises_input_error('unused_option', option='thresholds'):
        run_subcommand(evaluate, f'{flags} --tiou 0.5')
    with raises_input_error('unused_option', option='frame_rate'):
        run_subcommand(evaluate, 'results.csv gt.json --frame-rate 15')


def test_test_dumps_samples_and_ends_on_map(toy_run, tmp_path, capsys):
    dump_path = tmp_path / 'samples.pkl'
    command = ['test', *map(str, toy_run), '--work-dir', str(tmp_path), '--dump', str(dump_path)]
    assert main(command) == 0
    metrics = json.loads(next(tmp_path.rglob('metrics.json')).read_text())
    expected_line = f'mAP@0.1:0.7: {metrics["metrics"]["mAP@0.1:0.7"]:.2f}'
    assert capsys.readouterr().out.splitlines()[-1] == expected_line
    samples = pickle.loads(dump_path.read_bytes())
    detection_counts = [len(sample['pred_instances']['scores']) for sample in samples]
    assert (len(samples), sum(detection_counts)) == (metrics['videos'], metrics['detections'])
    assert main(command) == 1  # The dump exists.

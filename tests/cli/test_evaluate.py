import json
import subprocess
import sys
from pathlib import Path

import pytest

from mmspl.cli import evaluate, main
from mmspl.fileio.results import RecordingInfo, Results, write_results
from mmspl.scoring import collect_detections
from mmspl.scoring.files import score_files
from tests.assertions import raises_input_error
from tests.scoring.commands import run_subcommand

GROUND_TRUTH = {
    'a': ('Test', [('jump', 0, 10), ('sit', 20, 30)]),
    'b': ('Test', [('jump', 5, 15)]),
    'c': ('Validation', [('jump', 0, 10), ('wave', 20, 30)]),
}
PERFECT = ['a,0,10,jump,0.9', 'a,20,30,sit,0.8', 'b,5,15,jump,0.7']
RESPELLED = ['dir/A.mp4,0,10,Jump,1', 'dir/A.mp4,20,30,SIT,1', 'b.npy,5,15,jump,1']
WITH_FALSE_POSITIVE = [*PERFECT, 'a,50,60,sit,1']


@pytest.fixture(autouse=True)
def input_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    database = {}
    for video, (subset, rows) in GROUND_TRUTH.items():
        annotations = [dict(label=label, segment=span) for label, *span in rows]
        database[video] = dict(subset=subset, duration=100, annotations=annotations)
    Path('gt.json').write_text(json.dumps({'database': database}))
    Path('points.csv').write_text('video,time,label\na,5,jump\na,25,sit\nb,50,jump\n')
    Path('reviewed.csv').write_text('video,start,end\na,0,35\nb,0,100\nc,0,100\n')
    Path('ignored.csv').write_text('video,start,end\na,58,70\n')
    Path('other_video.csv').write_text('video,start,end\nz,0,35\n')


def run_evaluate(rows, arguments):
    Path('results.csv').write_text('\n'.join(['video,start,end,label,score', *rows]))
    run_subcommand(evaluate, f'results.csv --out metrics.json {arguments}')


def read_metrics():
    return json.loads(Path('metrics.json').read_text())


@pytest.mark.parametrize(
    ('rows', 'options', 'expected_map', 'expected_counts', 'noted_value'),
    [
        (PERFECT, '', 100, (3, 3), None),
        (PERFECT[:2], '', 75, (2, 3), "'b'"),
        (PERFECT[::2], '', 50, (2, 3), "'sit'"),
        ([*PERFECT, 'c,50,60,jump,1', 'd,0,1,sit,1'], '', 100, (3, 3), "'c', 'd'"),
        (RESPELLED, '', 100, (3, 3), None),
        ([*PERFECT, 'a,0,5,wave,1'], '', 100, (4, 3), "'wave'"),
        ([*PERFECT, 'a,0,5,other,1'], '--skip-label other', 100, (3, 3), None),
        (PERFECT[::2], '--skip-label sit', 100, (2, 2), None),
        (PERFECT, '--only-label jump', 100, (2, 2), None),
        (WITH_FALSE_POSITIVE, '', 75, (4, 3), None),
        (WITH_FALSE_POSITIVE, '--reviewed reviewed.csv', 100, (3, 3), '1 detection'),
        (WITH_FALSE_POSITIVE, '--ignore ignored.csv', 100, (3, 3), '1 detection'),
    ],
)
def test_evaluate_selects_detections_and_segments(
    capsys, rows, options, expected_map, expected_counts, noted_value
):
    run_evaluate(rows, f'gt.json --subset test {options}')
    metrics = read_metrics()
    gt_count = sum(row['true'] for row in metrics['per_class'].values())
    assert metrics['metrics']['mAP@0.1:0.7'] == pytest.approx(expected_map)
    assert (metrics['detections'], gt_count) == expected_counts
    assert metrics['videos'] == 2
    if noted_value:
        (note,) = [note for note in metrics['notes'] if noted_value in note]
        assert note in capsys.readouterr().out


def test_evaluate_applies_min_score_to_precision_but_not_to_ap(capsys):
    run_evaluate(PERFECT, 'gt.json --subset test --min-score 0.85')
    metrics = read_metrics()
    assert metrics['metrics']['mAP@0.1:0.7'] == pytest.approx(100)
    assert metrics['at_min_score'] == pytest.approx(
        {'precision': 100, 'recall': 100 / 3, 'F1': 50, 'false_alarms_per_hour': 0}
    )
    assert 'recall 33.3' in capsys.readouterr().out


def test_evaluate_scores_points_without_rate_if_durations_are_unknown():
    run_evaluate(PERFECT, 'points.csv')
    metrics = read_metrics()
    assert metrics['metrics'] == pytest.approx({'click_mAP': 75, 'click_recall': 200 / 3})
    assert metrics['per_class']['jump']['false_alarms'] == 1
    assert metrics['hours'] is None


@pytest.mark.parametrize(('saved_min_score', 'expects_note'), [(0, False), (0.4, True)])
def test_evaluate_uses_threshold_and_durations_of_json_results(saved_min_score, expects_note):
    prediction = dict(segments=[[0, 10], [40, 50], [60, 70]], labels=[0] * 3, scores=[1, 0.5, 0.1])
    detections = collect_detections(
        ['a', 'b'], [prediction] * 2, ['jump', 'sit'], {'a': 900, 'b': 900}, saved_min_score
    )
    write_results('results.json', detections, {'default_min_score': 0.4})
    assert main(['evaluate', 'results.json', 'points.csv', '--out', 'metrics.json']) == 0
    metrics = read_metrics()
    assert metrics['metrics']['false_alarms_per_hour'] == 4
    assert any('--min-score 0' in note for note in metrics['notes']) == expects_note


@pytest.mark.parametrize(
    ('rows', 'arguments', 'code', 'value'),
    [
        (PERFECT, 'gt.json', 'ambiguous_subset', "'Validation'"),
        (PERFECT, 'gt.json --subset testing', 'unknown_subset', "'testing'"),
        (PERFECT, 'gt.json --subset validation', 'no_matching_videos', "'c'"),
        ([*PERFECT, 'a,1,2,jmup,0.1'], 'gt.json --subset test', 'unknown_label', "'jump'"),
        (['a,500,750,sit,1'], 'gt.json --subset test', 'time_unit_mismatch', '1 of 1'),
        (['a,0,10,0,1'], 'points.csv', 'unknown_label', "'0'"),
        (PERFECT[:1], 'points.csv --only-label sit', 'unknown_label', "'sit'"),
        (PERFECT, 'points.csv --skip-label stand', 'unknown_label', "'stand'"),
        (PERFECT, 'points.csv --skip-label jump --skip-label sit', 'no_ground_truth', None),
        (PERFECT, 'points.csv --tiou 0.5', 'unused_option', 'points.csv'),
        (PERFECT, 'points.csv --reviewed other_video.csv', 'no_matching_videos', "'z'"),
        (['x/a,0,10,jump,1', 'y/a,0,10,jump,1'], 'points.csv', 'ambiguous_video', "'y/a'"),
        (PERFECT, 'points.csv --out gt.json', 'output_exists', 'gt.json'),
        (PERFECT, 'points.csv --out results.csv', 'output_is_input', 'results.csv'),
    ],
)
def test_evaluate_rejects_mismatched_inputs_without_output(capsys, rows, arguments, code, value):
    with raises_input_error(code, *([value] if value else [])):
        run_evaluate(rows, arguments)
    assert not capsys.readouterr().out
    assert not Path('metrics.json').exists()


@pytest.mark.parametrize(
    ('label', 'options', 'flag'), [('jump', ['--tiou', '0.5'], '--tiou'), ('x', [], '--skip-label')]
)
def test_evaluate_errors_name_flags(capsys, label, options, flag):
    Path('results.csv').write_text(f'video,start,end,label,score\na,0,10,{label},1\n')
    assert main(['evaluate', 'results.csv', 'points.csv', *options]) == 1
    assert flag in capsys.readouterr().err


def test_evaluate_and_report_do_not_import_torch():
    run_evaluate(PERFECT, 'points.csv')
    script = (
        'import sys; from mmspl.cli import main\n'
        'assert main(["evaluate", "results.csv", "points.csv", "--out", "metrics.json"]) == 0\n'
        'assert main(["report", "results.csv", "points.csv"]) == 0\n'
        'assert not {"torch", "mmengine", "matplotlib"} & sys.modules.keys()'
    )
    subprocess.run([sys.executable, '-c', script], check=True, capture_output=True)


def test_video_without_reviewed_interval_needs_a_policy():
    Path('reviewed.csv').write_text('video,start,end\na,0,35\n')
    rows, arguments = [*PERFECT[:2], 'b,5,15,sit,1'], 'points.csv --reviewed reviewed.csv'
    with raises_input_error('unlisted_video', "'b'", option='unlisted_videos'):
        run_evaluate(rows, arguments)
    for policy, expected in (('skip', 100), ('reviewed', 50)):
        run_evaluate(rows, f'{arguments} --unlisted-videos {policy}')
        assert read_metrics()['metrics']['click_mAP'] == expected


@pytest.mark.parametrize('arguments', ['--reviewed reviewed.csv', '--only-label jump'])
def test_reviewed_video_without_event_of_the_class_counts(arguments):
    other_class_row = 'c,5,sit' if 'label' in arguments else ''
    Path('points.csv').write_text(f'video,time,label\na,5,jump\n{other_class_row}')
    run_evaluate(['a,0,10,jump,0.4', 'c,0,10,jump,0.9'], f'points.csv {arguments}')
    assert read_metrics()['per_class_at_min_score']['jump']['precision'] == 50


def test_invalid_time_is_not_scored():
    results = Results.from_columns('ab', [[0, 10], [5, 15]], ['jump'] * 2, scores=[0.9, 0.1])
    results.durations = {'a': 100, 'b': 100}
    results.recordings['a'] = RecordingInfo(invalid_intervals=[(15, 79)])
    results.recordings['b'] = RecordingInfo(invalid_intervals=[(0, 100)])
    scores = score_files(results, 'points.csv')
    assert scores.summary()['click_recall'] == 100
    assert scores.scored_hours == pytest.approx(0.01)


@pytest.mark.parametrize(('lowest_score', 'expected'), [(0.6, True), (0.01, False)])
def test_ap_of_truncated_table_is_a_lower_bound(lowest_score, expected):
    results = Results.from_columns(
        'ab', [[0, 10], [5, 15]], ['jump'] * 2, scores=[0.9, lowest_score]
    )
    write_results('results.csv', results)
    scores = score_files('results.csv', 'points.csv')
    assert ('is_ap_lower_bound' in scores.to_dict()) == expected
    assert ('lower bound' in scores.build_ap_table()[-1][0]) == expected


def test_partial_annotation_has_no_false_alarm_count():
    results = Results.from_columns('aa', [[0, 10], [50, 60]], ['jump'] * 2, scores=[0.9, 0.01])
    results.durations = {'a': 100}
    results.recordings['a'] = RecordingInfo(is_test_video=True, is_partially_annotated=True)
    scores = score_files(results, 'points.csv')
    assert scores.summary() == {'click_mAP': 50, 'click_recall': 50}
    assert scores.to_dict()['per_class']['jump']['false_alarms'] is None
    assert scores.comparison.is_ap_lower_bound

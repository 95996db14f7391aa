import csv
from pathlib import Path

import pytest

from mmspl.apis.summarize import summarize
from mmspl.cli import main
from mmspl.cli import summarize as summarize_command
from mmspl.fileio.results import RecordingInfo, read_results, write_results
from mmspl.scoring import collect_detections
from tests.assertions import raises_input_error
from tests.scoring.commands import run_subcommand

INPUT_FILES = {
    'mixed.csv': 'video,start,end,label\na,10,20,sit\na,5,,=bark\nb,0,5,sit\n',
    'reviewed.csv': 'video,start,end\na.mp4,0,50\nb,0,50\nempty,0,50\n',
    'misspelled.csv': 'video,start,end\na,0,50\nbb,0,50\n',
    'invalid.csv': 'video,start,end,label,score\na,0,1,sit,0.9\na,2,3,sit,\n',
    'unrelated.json': '{"z": 10}',
}


@pytest.fixture(autouse=True)
def input_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in INPUT_FILES.items():
        Path(name).write_text(text)
    predictions = [
        dict(segments=[[10, 20], [5, 30], [40, 45]], labels=[1] * 3, scores=[0.9, 0.3, 0.5]),
        dict(segments=[], labels=[], scores=[]),
    ]
    detections = collect_detections('ab', predictions, ['run', 'sit'], {'a': 50, 'b': 100})
    write_results('results.json', detections, {'default_min_score': 0.5})
    write_results('ranked.csv', detections)


def run_summarize(arguments, column_count=8):
    """Return the data rows of the written table as text, with a dash for each empty cell."""
    assert main(['summarize', '--out', 'table.csv', *arguments.split()]) == 0
    with open('table.csv', encoding='utf-8-sig') as file:
        return [' '.join(cell or '-' for cell in row[:column_count]) for row in csv.reader(file)][
            1:
        ]


def test_summarize_uses_threshold_classes_and_durations_of_json_results():
    assert run_summarize('results.json') == [
        'a run 50.0 0 0.0 - 0.0 -',
        'a sit 50.0 2 15.0 7.5 0.3 10.0',
        'b run 100.0 0 0.0 - 0.0 -',
        'b sit 100.0 0 0.0 - 0.0 -',
    ]
    assert summarize('results.json').columns['total_seconds'].tolist() == [0, 15, 0, 0]


@pytest.mark.parametrize('name', ['lost.json', 'lost.csv'])
def test_summarize_leaves_cells_empty_for_unobserved_time(name):
    results = read_results('results.json')
    results.recordings = {
        'a': RecordingInfo(invalid_intervals=[(0, 5), (25, 50)]),
        'b': RecordingInfo(is_out_of_distribution=True),
    }
    write_results(name, results)
    assert read_results(name).recordings == results.recordings
    assert run_summarize(f'{name} --only-label sit', 10) == [
        'a sit 20.0 1 10.0 10.0 0.5 5.0 partly_observed unchecked',
        'b sit 0.0 - - - - - out_of_distribution -',
    ]
    assert run_summarize(f'{name} --min-score 0.5 --only-label sit --bin-seconds 25', 12)[:2] == [
        'a sit 1 0.0 25.0 20.0 1 10.0 10.0 0.5 5.0 partly_observed',
        'a sit 2 25.0 50.0 0.0 - - - - - unobserved',
    ]


@pytest.mark.parametrize('name', ['final.json', 'final.csv'])
def test_summarize_marks_measures_that_merge_took_from_annotations(name):
    Path('clicks.csv').write_text('video,start,end,label\na,1,3,run\na,12,,sit\na,30,,sit\n')
    arguments = f'merge results.json --annotations clicks.csv --out {name}'
    assert main(arguments.split()) == 0
    assert read_results(name).sources.tolist() == ['segment', 'point', 'point_only']
    assert run_summarize(name, 12)[:3] == [
        'a run 50.0 1 2.0 2.0 0.04 1.0 observed annotated annotated annotated',
        'a sit 50.0 2 17.5 8.75 0.35 10.0 observed annotated unchecked annotated',
        'b run 100.0 0 0.0 - 0.0 - observed unchecked unchecked unchecked',
    ]


def test_summarize_applies_each_results_file_its_own_threshold():
    prediction = dict(segments=[[1, 2], [3, 5]], labels=[0, 0], scores=[0.1, 0.3])
    detections = collect_detections('c', [prediction], ['sit', 'run'], {'c': 10})
    write_results('other.json', detections, {'default_min_score': 0.2})
    rows = run_summarize('results.json other.json --only-label sit', 4)
    assert rows == ['a sit 50.0 2', 'b sit 100.0 0', 'c sit 10.0 1']
    write_results('other.json', collect_detections('c', [prediction], ['sit']))
    with raises_input_error('class_mismatch', 'run', location='other.json'):
        summarize(['results.json', 'other.json'])


def test_summarize_applies_options():
    rows = run_summarize('results.json --min-score 0 --only-label Sit')
    assert rows[0] == 'a sit 50.0 2 30.0 15.0 0.6 5.0'
    assert len(run_summarize('results.json --bin-seconds 25')) == 2 * (2 + 4)
    rows = run_summarize('ranked.csv --min-score 0.5 --durations 50')
    assert rows[0] == 'a sit 50.0 2 15.0 7.5 0.3 10.0'


def test_summarize_merges_label_spellings():
    Path('edited.csv').write_text('video,start,end,label,score\na,0,1,sit,1\na,2,3,SIT,1\n')
    assert run_summarize('edited.csv') == ['a sit - 2 2.0 1.0 - 0.0']


def test_summarize_reads_scores_in_legacy_encoding():
    text = 'video,start,end,label,score\na,1,3,é,0.9\na,0,6,é,0.2\n'
    Path('excel.csv').write_text(text, 'cp1252')
    rows = run_summarize('excel.csv --encoding cp1252 --min-score 0.5')
    assert rows == ['a é - 1 2.0 2.0 - 1.0']


def test_summarize_adds_zero_rows_for_reviewed_video_without_annotations():
    rows = run_summarize('mixed.csv --reviewed reviewed.csv')
    assert rows[:2] == ["a '=bark 50.0 1 - - - 5.0", 'a sit 50.0 1 10.0 10.0 0.2 10.0']
    assert rows[-1] == 'empty sit 50.0 0 0.0 - 0.0 -'


def test_summarize_omits_reviewed_video_missing_from_results(capsys):
    rows = run_summarize('results.json --reviewed reviewed.csv')
    assert [row.split()[0] for row in rows] == ['a', 'a', 'b', 'b']
    assert "'empty'" in capsys.readouterr().out


def test_summarize_notes_name_flags(capsys):
    run_summarize('mixed.csv')
    assert '--durations' in capsys.readouterr().out


@pytest.mark.parametrize(
    ('arguments', 'code', 'expected_fields'),
    [
        ('ranked.csv', 'missing_score_threshold', dict(option='min_score')),
        ('invalid.csv', 'invalid_score', dict(location='invalid.csv:3')),
        ('mixed.csv --min-score 0.5', 'unused_option', dict(option='min_score')),
        ('mixed.csv --bin-seconds 10', 'missing_duration', dict(option='durations')),
        ('mixed.csv --durations 2', 'time_unit_mismatch', {}),
        ('mixed.csv --durations unrelated.json', 'no_matching_videos', dict(option='durations')),
        ('mixed.csv --reviewed misspelled.csv', 'unknown_video', dict(option='reviewed')),
        ('results.json --subset test', 'unused_option', dict(option='subset')),
        ('results.json ranked.csv --min-score 1', 'duplicate_video_name', {}),
        ('.', 'not_a_file', dict(location='.')),
        ('absent.csv', 'missing_file', dict(location='absent.csv')),
        ('mixed.csv --out reviewed.csv', 'output_exists', dict(location='reviewed.csv')),
        ('mixed.csv --out mixed.csv', 'output_is_input', dict(location='mixed.csv')),
        ('mixed.csv --out table.xlsx', 'unsupported_extension', dict(location='table.xlsx')),
    ],
)
def test_summarize_rejects_invalid_input_without_writing(arguments, code, expected_fields):
    with raises_input_error(code, **expected_fields):
        run_subcommand(summarize_command, f'--out table.csv {arguments}')
    assert not Path('table.csv').exists()
    assert all(Path(name).read_text() == text for name, text in INPUT_FILES.items())

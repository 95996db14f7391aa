from pathlib import Path

import pytest
from PIL import Image

from mmspl.apis.ethogram import write_ethogram
from mmspl.apis.summarize import summarize
from mmspl.fileio.results import RecordingInfo, write_results
from mmspl.fileio.study_sheet import read_study_sheet
from mmspl.scoring import collect_detections
from tests.assertions import raises_input_error

SHEET = """File;Animal ID;Group;Recording;Part;Notes
b.mp4;;;day 1;2;
a.mp4;007;=saline;day 1;1;calm
c.mp4;007;$drug$;;;
"""


@pytest.fixture(autouse=True)
def input_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path('study.csv').write_text(SHEET)
    spans = [[55, 60]], [[0.1, 5], [10, 12]], [[1, 2]]
    predictions = [
        dict(segments=rows, labels=[0] * len(rows), scores=[1] * len(rows)) for rows in spans
    ]
    results = collect_detections('abc', predictions, ['run'], dict(a=60, b=40, c=30))
    results.recordings['b'] = RecordingInfo(invalid_intervals=[(30, 40)])
    write_results('results.json', results)


def test_summary_joins_parts_and_has_study_columns():
    for _ in range(2):  # The table replaces an earlier one.
        columns = summarize('results.json', 'table.csv', study='study.csv').columns
    names = 'video', 'animal', 'group', 'observed_seconds', 'count', 'total_seconds'
    assert list(zip(*(columns[name] for name in names), strict=True)) == [
        ('day 1', '007', '=saline', 90, 2, 12),
        ('c', '007', '$drug$', 30, 1, 1),
    ]
    assert "'=saline" in Path('table.csv').read_text()


def test_reviewed_intervals_move_with_their_parts():
    Path('reviewed.csv').write_text('video,start,end\nb,8,20\n')
    options = dict(study='study.csv', reviewed='reviewed.csv')
    with raises_input_error('unlisted_video', 'a', 'c'):
        summarize('results.json', **options)
    columns = summarize('results.json', unlisted_videos='reviewed', **options).columns
    assert (columns['observed_seconds'][0], columns['total_seconds'][0]) == (72, 7)


def test_split_groups_keep_animals_and_recordings_together():
    Path('study.csv').write_text('video,animal,recording\na,M1,\nb,m1,\nc,,x\nd,,x\ne,,\n')
    keys = list(read_study_sheet('study.csv').get_split_groups('abcde').values())
    assert [keys.index(key) for key in keys] == [0, 0, 2, 2, 4]


@pytest.mark.parametrize(
    ('old', 'new', 'code', 'location'),
    [
        ('c.mp4', 'd.mp4', 'unlisted_video', 'study.csv'),
        ('c.mp4', 'A.avi', 'duplicate_video_name', 'study.csv:4'),
        ('b.mp4;;', 'b.mp4;8;', 'conflicting_parts', 'study.csv:3'),
        (';2;', ';1;', 'duplicate_part', 'study.csv:3'),
        ('day 1;2', ';2', 'missing_column', 'study.csv:2'),
        ('calm', '\nz;;;day 1;3', 'missing_part', 'study.csv'),
        ('day 1;2', 'day1;2', 'missing_part', 'study.csv'),
        ('Notes', 'Subject', 'ambiguous_column', 'study.csv:1'),
    ],
)
def test_inconsistent_sheet_is_rejected(old, new, code, location):
    Path('study.csv').write_text(SHEET.replace(old, new))
    with raises_input_error(code, location=location):
        summarize('results.json', study='study.csv')


def test_ethogram_names_rows_and_replaces_only_earlier_figures():
    for name in 'figure.svg', 'figure.pdf', 'figure.pdf', 'figure.png':
        write_ethogram('results.json', name, study='study.csv')
    for text in '007: day 1', '$drug$', 'run', 'not observed':
        assert f'>{text}</text>' in Path('figure.svg').read_text()
    Image.new('L', (1, 1)).save('photo.png')
    with raises_input_error('output_exists'):
        write_ethogram('results.json', 'photo.png')

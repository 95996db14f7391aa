import csv
import json
import re
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmspl.fileio.annotations import read_segments
from mmspl.fileio.names import NameIndex
from mmspl.fileio.results import (
    Results,
    encode_file_name,
    read_results,
    validate_results_path,
    write_results,
    write_segments,
)
from mmspl.fileio.results.frame_scores import write_frame_scores
from mmspl.scoring import collect_detections
from mmspl.structures import Segments, TimeBase
from mmspl.structures.events import get_label_names, get_video_names
from tests.assertions import raises_input_error
from tests.video.rendering import draw_clock, make_frame_times, write_video

SPECIAL_NAMES = ['007', 'NA', '=1+1', '+x', '-y', '@z', "'=q", "'tis", 'a,"b";c', '跳', '<b>--> &']
ROWS = [('clip', 1.5, 3.25, 'jump', 0.9), ('clip', 61.0, 62.5, 'sit', 0.25)]
CSV_HEADER = 'video,start,end,label,score\n'


def make_detections(rows, empty_videos=()):
    """Build detections from rows of video, start, end, label and score."""
    videos, starts, ends, labels, scores = zip(*rows, strict=True)
    spans = list(zip(starts, ends, strict=True))
    return Segments.from_columns(videos, spans, labels, scores, [*videos, *empty_videos])


def to_rows(segments):
    """Return rows of video, start, end, label and, for detections, score."""
    columns = [get_video_names(segments), *segments.spans.T.tolist(), get_label_names(segments)]
    if segments.scores is not None:
        columns.append(segments.scores.tolist())
    return list(zip(*columns, strict=True))


@pytest.mark.parametrize('file_name', ['out.json', 'out.csv', 'OUT.CSV'])
def test_results_round_trip(tmp_path, file_name):
    rows = [(name, i / 3, i + 1.0, name, 10.0**-i / 7) for i, name in enumerate(SPECIAL_NAMES)]
    write_results(tmp_path / file_name, make_detections(rows, ['empty']))
    results = read_results(tmp_path / file_name)
    assert to_rows(results) == rows
    assert results.videos == [*SPECIAL_NAMES, 'empty']


@pytest.mark.parametrize(
    ('name', 'scores', 'meta', 'expected'),
    [
        ('r.csv', [0.9, 0.3], {}, True),
        ('r.csv', [0.9, 0.001], {}, False),
        ('r.csv', [1, 1], {}, False),
        ('r.json', [0.9, 0.6], {'default_min_score': 0.5}, True),
        ('r.json', [0.9, 0.6], {'default_min_score': 0.5, 'min_score': 0}, False),
    ],
)
def test_results_know_whether_low_scores_were_dropped(tmp_path, name, scores, meta, expected):
    write_results(tmp_path / name, Segments.from_columns('vv', [0, 1, 2, 3], 'aa', scores), meta)
    assert read_results(tmp_path / name).is_truncated is expected


@pytest.mark.parametrize(('name', 'mime_type'), [('v.MTS', 'video/mp2t'), ('v.h264', 'video/*')])
def test_elan_mime_type_is_a_video_type(tmp_path, name, mime_type):
    results = Results(
        **vars(Segments.from_columns('v', [0, 1], 'a')), video_paths={'v': Path(name)}
    )
    [path] = write_results(tmp_path / 'r.eaf', results)
    assert f'MIME_TYPE="{mime_type}"' in path.read_text()


def test_json_follows_activitynet_schema_and_stores_metadata(tmp_path):
    predictions = [
        dict(segments=[[0.1 + 0.2, 2], [3, 4]], labels=[1, 0], scores=[0.5, 0.1]),
        dict(segments=[], labels=[], scores=[]),
    ]
    detections = collect_detections(['a', 'b'], predictions, ['x', 'y\nz'], {'a': 5, 'b': 6}, 0.5)
    write_results(tmp_path / 'r.json', detections, {'default_min_score': 0.5})
    document = json.loads((tmp_path / 'r.json').read_text())
    assert {'version', 'external_data'} < document.keys()
    assert document['results'] == {'a': [dict(label='y\nz', score=0.5, segment=[0.3, 2])], 'b': []}
    results = read_results(tmp_path / 'r.json')
    assert (results.labels, results.durations) == (['x', 'y\nz'], {'a': 5, 'b': 6})
    assert results.meta == {'classes': ['x', 'y\nz'], 'default_min_score': 0.5}


def test_csv_escapes_spreadsheet_formulas(tmp_path):
    rows = [(name, 0, 1, name, 1) for name in [*SPECIAL_NAMES, '\t=1', '\r=1']]
    write_results(tmp_path / 'r.csv', make_detections(rows))
    assert (tmp_path / 'r.csv').read_bytes().startswith(b'\xef\xbb\xbf')
    with open(tmp_path / 'r.csv', encoding='utf-8-sig', newline='') as file:
        cells = [row[key] for row in csv.DictReader(file) for key in ('video', 'label')]
    assert "'=1+1" in cells
    assert not [cell for cell in cells if cell[0] in '=+-@\t\r']


def test_webvtt_rounds_times_and_escapes_labels(tmp_path):
    rows = [('v', 3599.9996, 3725.5, 'a --> <b>\n\n&', 0.5), ('v', -0.2, 0.0, 'x', 1)]
    assert write_results(tmp_path / 'v.vtt', make_detections(rows)) == [tmp_path / 'v.vtt']
    assert (tmp_path / 'v.vtt').read_text().split('\n\n')[2:] == [
        '00:00:00.000 --> 00:00:00.001\nx (1.00)',
        '01:00:00.000 --> 01:02:05.500\na --&gt; &lt;b&gt; &amp; (0.50)\n',
    ]


def test_webvtt_writes_one_file_per_video(tmp_path):
    paths = write_results(tmp_path / 'r.vtt', make_detections(ROWS, ['../day1/cam']))
    assert sorted(tmp_path.iterdir()) == sorted(paths)
    assert ['-->' in path.read_text() for path in paths] == [True, False]
    validate_results_path(tmp_path / 'r.vtt')
    (tmp_path / 'r.en.vtt').write_text('WEBVTT\n\nsubtitles')
    with raises_input_error('output_exists', location='r.en.vtt'):
        validate_results_path(tmp_path / 'r.vtt')


@given(st.text(st.characters(codec='utf-8') | st.sampled_from('./\\%'), max_size=12))
def test_encode_file_name_returns_reversible_path_component(video):
    name = encode_file_name(video)
    assert not set(name) & set('/\\\0')
    assert not name.startswith('.')
    assert unquote(name) == video
    assert len(encode_file_name(video * 99).encode()) < 200


@pytest.mark.parametrize('file_name', ['r.json', 'r.csv', 'r.vtt'])
def test_validate_results_path_allows_overwriting_only_mmspl_results(tmp_path, file_name):
    path = tmp_path / file_name
    write_results(path, make_detections([('跳', 0, 1, 'x', 1)]))
    validate_results_path(path)
    with raises_input_error('output_is_input', location=file_name):
        validate_results_path(path, inputs=[path])
    for third_party_content in CSV_HEADER, '{"results": {}}':
        path.write_text(third_party_content)
        with raises_input_error('output_exists', location=file_name):
            validate_results_path(path)
        validate_results_path(path, force=True)


def test_validate_results_path_rejects_unknown_suffix(tmp_path):
    with raises_input_error('unsupported_extension', '.json', '.csv', '.vtt', '.eaf', '.boris'):
        validate_results_path(tmp_path / 'r.pkl', force=True)


def test_write_segments_writes_ground_truth_that_results_do_not_overwrite(tmp_path):
    pseudo_labels = make_detections(ROWS)
    pseudo_labels.durations = {'clip': 70}
    write_segments(tmp_path / 's.json', {'training': pseudo_labels}, {}, {})
    segments = read_segments(tmp_path / 's.json', {'subset': 'training'})
    assert segments.spans.tolist() == pseudo_labels.spans.tolist()
    assert segments.durations == {'clip': 70}
    with raises_input_error('output_exists', location='s.json'):
        validate_results_path(tmp_path / 's.json')


@pytest.mark.parametrize(
    'text',
    [
        '\ufeffVideo;Start;End;Label;Score\r\nclip;1,5;3,25;jump;0,9\r\n\r\nclip;61;62,5;sit;0,25\r\n',
        'Run 3\n\nvideo-id\tt-start\tt-end\tlabel\tscore\nclip\t1.5\t3.25\tjump\t.9\n'
        ' clip \t61\t62.5\t sit\t2.5e-1\n',
        'label,confidence,file,start,end\njump,0.9,clip,0:01.5,0:03.25\n'
        'label,confidence,file,start,end\nsit,0.25,clip,1:01,1:02.5\n',
        '[draft]\nvideo,start,end,label,score\nclip,1.5,3.25,jump,.9\nclip,61,62.5,sit,.25\n# end',
        '\ufeff {"results":{"clip":[{"label": "jump", "score": "0.9", "segment": ["1.5", "3.25"]},'
        '{"segment": [61, 62.5], "score": 0.25, "label": "sit", "more": {"score": 1}}]}}',
    ],
)
@pytest.mark.parametrize('encoding', ['utf-8', 'utf-16'])
def test_read_results_accepts_dialects(tmp_path, text, encoding):
    (tmp_path / 'r').write_bytes(text.encode(encoding))
    assert to_rows(read_results(tmp_path / 'r')) == ROWS


@pytest.mark.parametrize('file_name', ['r.json', 'r.csv'])
def test_read_results_uses_most_frequent_label_spelling(tmp_path, file_name):
    labels = ['PICK_UP', 'pick up', 'sit', 'pick up', ' pick up. ']
    rows = [('a', index, index + 1, label, 1) for index, label in enumerate(labels)]
    write_results(tmp_path / file_name, make_detections(rows))
    results = read_results(tmp_path / file_name)
    assert (results.labels, results.label_ids.tolist()) == (['pick up', 'sit'], [0, 0, 1, 0, 0])


def test_read_results_prefers_label_spelling_of_model(tmp_path):
    detections = make_detections([('a', 0, 1, 'SIT', 1), ('a', 1, 2, 'S', 1)])
    write_results(tmp_path / 'r.json', detections, {'classes': ['sit', 's', 'S']})
    assert get_label_names(read_results(tmp_path / 'r.json')) == ['sit', 'S']


def test_read_results_skips_markdown_code_fence(tmp_path):
    (tmp_path / 'r').write_text(f'```csv\n{CSV_HEADER}a,1,2,x,1\nempty\n```\n')
    assert read_results(tmp_path / 'r').videos == ['a', 'empty']


def test_read_results_requires_exactly_one_results_sheet(tmp_path):
    workbook, path = openpyxl.Workbook(), tmp_path / 'r.xlsx'
    workbook.active.append(['Notes on run 3'])
    sheet = workbook.create_sheet()
    for row in [('video', 'start', 'end', 'label', 'score'), *ROWS]:
        sheet.append(row)
    workbook.save(path)
    assert to_rows(read_results(path)) == ROWS
    workbook.copy_worksheet(sheet)
    workbook.save(path)
    with raises_input_error('ambiguous_sheet', '2 sheets', location='r.xlsx'):
        read_results(path)


def format_video(name='a', score='1', segment='[1, 2]'):
    """Return the JSON member of a video with one detection."""
    return f'"{name}": [{{"label": "x", "score": {score}, "segment": {segment}}}]'


def format_document(*members):
    return '{"results": {' + ', '.join(members) + '}}'


@pytest.mark.parametrize(
    ('text', 'code', 'location', 'values'),
    [
        ('', 'empty_file', 'r', []),
        (format_document(), 'no_videos', 'r', []),
        ('{"results":\n{"a": [', 'invalid_json', 'r:2', []),
        ('{"database": {}}', 'unexpected_annotations', 'r', []),
        ('{' + format_video() + '}', 'malformed_file', 'r', ['`results`']),
        (format_document(format_video(), '"a": []'), 'duplicate_key', 'r', ["'a'"]),
        (format_document(format_video(score='NaN')), 'invalid_json', 'r', ['NaN']),
        (format_document(format_video(score='null')), 'malformed_file', "video 'a'", ['.score']),
        (format_document(format_video(score='1e999')), 'malformed_file', "video 'a'", ['.score']),
        (format_document(format_video(segment='[1]')), 'malformed_file', "video 'a'", ['.segment']),
        (
            format_document(format_video(), format_video('b', segment='[2, 1]')),
            'end_before_start',
            "video 'b', detection 1",
            [],
        ),
        ('{"results": ' + '[' * 9999, 'nesting_too_deep', 'r', []),
        ('video,start,end,label\na,1,2,x', 'missing_column', 'r', []),
        ('video,start_frame,end_frame,label,score\na,1,2,x,1', 'missing_column', 'r', ['_frame']),
        (CSV_HEADER + 'a,1,2,x,high\na,,2,x,1', 'invalid_score', 'r:2', []),
        (CSV_HEADER + 'a,1,2,x,high\na,,2,x,1', 'missing_time', 'r:3', []),
        (CSV_HEADER + 'a,1,2,x,0,5', 'too_many_cells', 'r:2', []),
        (CSV_HEADER + ',1,2,x,1\na,1,2,,1', 'missing_video_name', 'r:2', []),
        (CSV_HEADER + ',1,2,x,1\na,1,2,,1', 'missing_label', 'r:3', []),
        (CSV_HEADER + 'a,1,2,x,1\nTotal,1,2,,1', 'totals_row', 'r:3', []),
        ('WEBVTT\n', 'unsupported_format', 'r', ['.json', '.csv']),
    ],
    ids=lambda value: str(value)[:30],
)
def test_read_results_rejects_invalid_file(tmp_path, text, code, location, values):
    (tmp_path / 'r').write_text(text)
    with raises_input_error(code, *values, location=location):
        read_results(tmp_path / 'r')


@pytest.mark.parametrize('suffix', ['.eaf', '.boris'])
@pytest.mark.parametrize('has_video_paths', [True, False])
def test_elan_and_boris_files_round_trip_as_annotations(tmp_path, suffix, has_video_paths):
    expected_rows = [
        ('day 1/cam', 0.5, 1.25, 'a <b> & "c"'),
        ('day 1/cam', 1.0, 2.0, 'größe'),
        ('day 1/cam', 1.25, 3.001, 'a <b> & "c"'),
        ('day2/cam', 4.0, 6.0, 'größe'),
    ]
    overlapping_row = ('day2/cam', 4.5, 5.0, 'größe')
    names, starts, ends, labels = zip(*expected_rows, overlapping_row, strict=True)
    videos = ['day 1/cam', 'day2/cam', 'empty']
    detections = Results.from_columns(names, np.transpose([starts, ends]), labels, [1] * 5, videos)
    if has_video_paths:
        detections.video_paths = {video: tmp_path / f'{video}.mp4' for video in videos}
    output_path = tmp_path / f'out/r{suffix}'
    paths = write_results(output_path, detections)
    assert len(paths) == (3 if suffix == '.eaf' else 1)
    assert '1 detection' in detections.notes[0]

    segments = read_segments(output_path.parent, video_index=NameIndex(videos))
    assert sorted(to_rows(segments)) == expected_rows
    assert sorted(segments.videos) == videos


@pytest.mark.parametrize('suffix', ['.eaf', '.boris'])
def test_validate_results_path_protects_files_saved_by_elan_or_boris(tmp_path, suffix):
    output_path = tmp_path / f'r{suffix}'
    path, *_ = write_results(output_path, make_detections(ROWS, ['empty']))
    validate_results_path(output_path)
    text = path.read_text()
    # BORIS normalizes the whitespace when it saves, and ELAN drops comments.
    resaved = json.dumps(json.loads(text)) if suffix == '.boris' else re.sub('<!--.*-->', '', text)
    path.write_text(resaved)
    with raises_input_error('output_exists', location=path.name):
        validate_results_path(output_path)


@pytest.mark.parametrize('suffix', ['.json', '.csv', '.vtt', '.eaf', '.boris'])
def test_write_results_accepts_zero_detections(tmp_path, suffix):
    detections = collect_detections(['a'], [dict(segments=[], labels=[], scores=[])], ['x'])
    assert write_results(tmp_path / f'r{suffix}', detections) == [tmp_path / f'r{suffix}']


def test_boris_project_has_media_info_of_readable_videos(tmp_path):
    detections = Results.from_columns(['a', 'b'], [(0, 0.5)] * 2, ['run'] * 2, [1, 1])
    detections.video_paths = {video: tmp_path / f'{video}.mp4' for video in 'ab'}
    detections.durations = {'a': 1.0}
    write_video(tmp_path / 'a.mp4', draw_clock, make_frame_times(1, 20), audio_span=(0, 1))
    (tmp_path / 'b.mp4').write_text('not a video')
    (path,) = write_results(tmp_path / 'r.boris', detections)
    observations = json.loads(path.read_text())['observations']
    expected = dict(length=1, fps=20, hasVideo=True, hasAudio=True)
    assert observations['a']['media_info'] == {
        key: {str(tmp_path / 'a.mp4'): value} for key, value in expected.items()
    }
    assert observations['b']['media_info'] == {'length': {}, 'fps': {}}


def test_frame_scores_are_interpolated_and_empty_where_unobserved(tmp_path):
    arguments = tmp_path / 's.csv', ['a'], np.array([[0, 1], [1, 0.0]]), TimeBase(1)
    write_frame_scores(*arguments, np.array([0, 0.75, 1.5, 1.75]), np.array([[1.7, np.inf]]))
    assert arguments[0].read_text().replace('"', '').split() == [
        'frame,time,score_a,background',
        '0,0.0,0.0,1.0',
        '1,0.75,0.25,0.75',
        '2,1.5,1.0,0.0',
        '3,1.75,,',
    ]
    write_frame_scores(*arguments, None, np.empty((0, 2)))
    assert arguments[0].read_text().split()[1:] == ['0,0.5,0.0,1.0', '1,1.5,1.0,0.0']

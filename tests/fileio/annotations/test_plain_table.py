"""Plain text tables: dialects, headers, time columns and invalid rows."""

import unicodedata

import pytest

from mmspl.fileio.annotations import read_events, read_points, read_ranges, read_segments
from tests.assertions import raises_input_error
from tests.fileio.annotations.helpers import collect_errors, has_note, read_rows

BASE_TABLE = 'video,time,label\n007,1.5,café\nNA,62.25,跳\n007,3,café\n'
BASE_ROWS = [('007', 1.5, 'café'), ('NA', 62.25, '跳'), ('007', 3, 'café')]
DIALECTS = {
    'base': BASE_TABLE,
    'byte-order mark': '\ufeff' + BASE_TABLE,
    'CRLF and blank rows': BASE_TABLE.replace('\n', '\r\n\r\n,,\r\n'),
    'old Mac line ends': BASE_TABLE.replace('\n', '\r'),
    'semicolons and decimal commas': BASE_TABLE.replace(',', ';').replace('.', ','),
    'decimal commas and no header': BASE_TABLE.replace(',', ';')
    .replace('.', ',')
    .partition('\n')[2],
    'quoted decimal commas': BASE_TABLE.replace('1.5', '"1,5"').replace('62.25', '"62,25"'),
    'Unicode text from Excel': BASE_TABLE.replace(',', '\t').replace('\n', '\r\n').encode('utf-16'),
    'separator line': 'sep=;\n' + BASE_TABLE.replace(',', ';'),
    'space delimiter': BASE_TABLE.replace(',', '  '),
    'extra spaces': BASE_TABLE.replace(',', ' ,\xa0'),
    'title': 'Study 3, second pass\nExported,2024-05-01\n\n' + BASE_TABLE,
    'title and no header': 'Clicks\n' + BASE_TABLE.partition('\n')[2],
    'comments': '# first pass\n' + BASE_TABLE + '# checked\n',
    'concatenated files': BASE_TABLE.replace('NA', 'video,time,label\nNA'),
    'decomposed accents': unicodedata.normalize('NFD', BASE_TABLE),
    'letter case': BASE_TABLE.upper().replace('CAFÉ', 'café').replace('3,café', '3,CAFÉ'),
    'clock times': BASE_TABLE.replace('1.5', '0:01.5').replace('62.25', '00:01:02.250'),
    'units in cells': BASE_TABLE.replace('1.5', '1500 ms').replace('62.25', '62.25s'),
    'compound times': BASE_TABLE.replace('1.5', '0m01.5s').replace('62.25', '1 min 2.25 s'),
    'compound times and no header': '007,0m1.5s,café\nNA,1m02.25s,跳\n007,0h0m3s,café',
    'h, m and s': 'video,h,m,s,label\n007,0,0,1.5,café\nNA,0,1,2.25,跳\n007,,,3,café',
    'named components': 'video,Seconds,ms,Minutes,label\n'
    '007,1,500,0,café\nNA,2,250,1,跳\n007,3,0,0,café',
    'height column': 'video,seconds,w,h,label\n007,1.5,9,1,café\nNA,62.25,9,1,跳\n007,3,9,1,café',
    'timecodes': 'video,Time (hh:mm:ss:ff),fps,label\n'
    '007,00:00:01:12,24,café\nNA,00:01:02:06,24,跳\n007,0:03,24,café',
    'other names and order': 'n,Behaviour,Notes,Time (s),File name\n'
    '1,café,"a, b\nc",1.5,007\n2,跳,,62.25,NA\n3,café,,3,007\n',
    'milliseconds': 'clip,time_ms,class\n007,1500,café\nNA,62250,跳\n007,3000,café\n',
    'frames': 'videoId,frameNumber,fps,action\n007,6,4,café\nNA,498,8,跳\n007,12,4,café',
    'time and frames': 'video,frame,timestamp,label\n007,9,1.5,café\nNA,9,62.25,跳\n007,9,3,café',
    'label before time': '007,café,1.5\nNA,跳,62.25\n007,café,3\n',
    'unnamed comment column': BASE_TABLE.replace('label', 'label,').replace('跳', '跳,unsure'),
}
# Content, error code, line number, and values in the message.
INVALID_TABLES = [
    ('video,frame,label\na,30,x\n', 'missing_frame_rate', 2, ['`fps=RATE`']),
    ('video,frame,label\na,1.5,x\n', 'fractional_frame', 2, [1.5, '`unit=seconds`']),
    ('video,start,end,label\na,1,2,x\n', 'unexpected_interval', 2, ['`intervals=keep`']),
    ('video,time,label\na,1,5,x\n', 'too_many_cells', 2, [' 3 ']),
    ('video,time,label,\na,1,5,x\n', 'too_many_cells', 2, [' 3 ']),
    ('video,time,label\na,"1,250",x\n', 'ambiguous_time', 2, ["'1,250'", '1.250', '1250']),
    ('video,time,label\na,1,"x\na,2,y\n', 'unclosed_quote', 2, []),
    ('video,time,label\na,1,x\nTotal,1,\n', 'totals_row', 3, ["'Total'"]),
    ('video,time,label\na,1,x\nthe end\n', 'invalid_row', 3, ["'the end'"]),
    ('a,1,x\nvideo,time,label\na,2,x\n', 'event_before_header', 1, []),
    ('video,time,label\na,1700000000,x\n', 'absolute_time', 2, []),
    ('video,time (mm:ss),label\na,1.30,x\n', 'time_unit_mismatch', 2, ["'1.30'"]),
    ('video,start_frame,end_ms,label\na,1,2,x\n', 'time_unit_mismatch', None, []),
    ('video,time,action,behavior\na,1,x,y\n', 'ambiguous_column', 1, ["'action', 'behavior'"]),
    ('video,min,sec,label\na,1.5,90,x\n', 'inconsistent_time_components', 2, ["'min', 'sec'"]),
    ('video,m,s,label\na,1,,x\n', 'missing_time', 2, ["'s'"]),
    ('video,m,s,label\na,1,5,x\nTotal,1,5,\n', 'totals_row', 3, ["'Total'"]),
    ('video,m,s,label\na,1,5,x\na,1,75,x\n', 'inconsistent_time_components', 3, []),
    ('video,time,label\na,0:01:05:12,x\n', 'missing_frame_rate', None, ['hh:mm:ss:ff']),
    ('video,time,label,fps\na,0:01:05:25,x,25\n', 'invalid_timecode', 2, ['25 fps']),
    ('video,time,label,fps\na,0:01:05;02,x,25\n', 'drop_frame_rate_mismatch', 2, [29.97]),
    (
        'video,time,label,fps\na,01:00:05:00,x,25\n',
        'ambiguous_timecode_origin',
        None,
        ['`first_frame=01:00:00:00`'],
    ),
    ('video,time,label\na,1,x\n,2,x\n', 'missing_video_name', 3, []),
    ('video,time (ticks),label\na,1,x\na,2,x\n', 'unknown_header', 1, ["'time (ticks)'"]),
    ('a,,x\na,2,x\na,3,x\n', 'unknown_header', 1, ["'a', '', 'x'"]),
    ('video,time,comment\na,1,x\n', 'missing_column', 1, ["'comment'", '`columns=label=NAME`']),
    ('a,3,7\nb,4,9\n', 'missing_header', 1, ["'a', '3', '7'"]),
    ('3,7.5,x\n9,12,y\n', 'missing_header', 1, ["'3', '7.5', 'x'"]),
    ('video,time,label,split\na,1,x,p\na,2,x,q\n', 'conflicting_subsets', None, ["'p'", "'q'"]),
    ('video,time,label\na,1,s\na,2,S\n', 'ambiguous_labels', None, ["'s', 'S'"]),
    ('video,time,label\n', 'no_annotations', None, []),
    ('video,time,label\na,1,café\n'.encode('cp1252'), 'invalid_encoding', 2, ['UTF-8']),
]


@pytest.mark.parametrize('content', DIALECTS.values(), ids=DIALECTS)
def test_table_dialects_yield_same_events(write_file, content):
    assert read_rows(write_file(content)) == BASE_ROWS


@pytest.mark.parametrize(('content', 'code', 'line_number', 'values'), INVALID_TABLES)
def test_read_points_rejects_invalid_table(write_file, content, code, line_number, values):
    location = f'clicks.csv:{line_number}' if line_number else 'clicks.csv'
    with raises_input_error(code, *values, location=location):
        read_points(write_file(content))


def test_row_errors_are_reported_together_with_line_numbers(write_file):
    path = write_file(
        'video,time,label,note\na,soon,x\n\na,1,x,"two\nlines"\na,,x\na,-1,x\na,2,\n,3,x\n'
    )
    assert sorted(collect_errors(path)) == [
        ('clicks.csv:2', 'invalid_time', None),
        ('clicks.csv:6', 'missing_time', None),
        ('clicks.csv:7', 'negative_time', None),
        ('clicks.csv:8', 'missing_label', 'single_label'),
        ('clicks.csv:9', 'missing_video_name', None),
    ]


@pytest.mark.parametrize(
    ('content', 'options', 'expected'),
    [
        ('video,frame,label\na.mp4,30,x', dict(fps={'a': 20}), ('a.mp4', 1.5, 'x')),
        ('video,frame,label\na,31,x', dict(fps='60/3', first_frame=1), ('a', 1.5, 'x')),
        ('video,frame,label\na,"1,500",x', dict(fps=1000), ('a', 1.5, 'x')),
        ('a,30,x', dict(fps=20, unit='frames'), ('a', 1.5, 'x')),
        ('a,1.5,x', dict(fps=20), ('a', 1.5, 'x')),
        ('a,1500,x', dict(unit='ms'), ('a', 1.5, 'x')),
        ('video,time (s),label\na,1.5,x', dict(unit='ms'), ('a', 1.5, 'x')),
        ('a,10:00:01:12,x', dict(fps=24, first_frame='10:00:00:00'), ('a', 1.5, 'x')),
        ('a,01:00:01:12,x', dict(fps={'a': 24}, first_frame='00:00:00:00'), ('a', 3601.5, 'x')),
        ('a,00;01;00;02,x', dict(fps='30000/1001'), ('a', 60.06, 'x')),
        ('video,min,sec,label\na,1.5,90,x', dict(columns=dict(time='sec')), ('a', 90, 'x')),
        ('video,t,start,end,label\na,,1,2,x', dict(intervals='end'), ('a', 2, 'x')),
        ('007,1.5,0', {}, ('007', 1.5, '0')),
        ('video,start,end,label\na,1,2,x', dict(intervals='center'), ('a', 1.5, 'x')),
        ('video,time,end,label\na,1,1.5,x', dict(intervals='end'), ('a', 1.5, 'x')),
        ('video,start,end,label\na,1.5,,x\na,3,4,y', dict(intervals='skip'), ('a', 1.5, 'x')),
        ('video,onset,duration,label\na,1,1,x', dict(intervals='center'), ('a', 1.5, 'x')),
        ('time,label\n1.5,x', {}, ('clicks', 1.5, 'x')),
        ('video,time\na,1.5', dict(single_label='x'), ('a', 1.5, 'x')),
        ('video,wann,was\na,1.5,x', dict(columns=dict(time='Wann', label='was')), ('a', 1.5, 'x')),
        (
            'b,1.5,yy',
            dict(rename_videos={'b.mp4': 'a'}, rename_labels={'YY': 'x'}),
            ('a', 1.5, 'x'),
        ),
        ('a,1.5,é'.encode('cp1252'), dict(encoding='cp1252'), ('a', 1.5, 'é')),
    ],
)
def test_options_resolve_table_ambiguity(write_file, content, options, expected):
    assert read_rows(write_file(content), read_points, **options) == [expected]


def test_integer_times_with_fps_require_unit(write_file):
    with raises_input_error('ambiguous_time_unit', '`unit=frames`', option='unit'):
        read_events(write_file('a,30,x\n'), {'fps': 30})


def test_video_without_frame_rate_is_reported_once(write_file):
    path = write_file('video,frame,label\na,1,x\nb,1,x\nb,2,x\n')
    assert collect_errors(path, fps={'a': 25}) == [('clicks.csv:3', 'missing_frame_rate', 'fps')]
    with raises_input_error('invalid_value', "'b'", "'fast'", option='fps'):
        read_events(path, {'fps': {'a': 25, 'b': 'fast'}})


@pytest.mark.parametrize('boundaries', ['10,20', '900,3', 'junk,', ','])
def test_point_column_ignores_ground_truth_boundaries(write_file, boundaries):
    path = write_file(f'class,start_frame,stop_frame,video_id,point\nx,{boundaries},a,15\n')
    assert read_rows(path, read_points, fps=10) == read_rows(path, fps=10) == [('a', 1.5, 'x')]


def test_read_events_returns_segments_for_intervals(write_file):
    assert read_rows(write_file('a\t1\t2.5\tx\n')) == [('a', 1, 2.5, 'x')]


def test_read_segments_rejects_reversed_intervals_and_points(write_file):
    path = write_file('video,start,end,label\na,5,2,x\na,1,,x\n')
    assert collect_errors(path, read_segments) == [
        ('clicks.csv:2', 'end_before_start', None),
        ('clicks.csv:3', 'unexpected_point', 'labels'),
    ]


def test_start_and_end_components_are_summed(write_file):
    path = write_file('video,start_min,start_sec,End (m),End (s),label\na,1,5,2,10,x\n')
    assert read_rows(path) == [('a', 65, 130, 'x')]


def test_row_with_only_video_lists_video(write_file):
    points = read_points(write_file('video,time,label,video_duration\na,1,x,60\nquiet,,,\n'))
    assert (sorted(points.videos), len(points)) == (['a', 'quiet'], 1)
    assert points.durations == {'a': 60}
    assert has_note(points, 'clicks.csv:3', "'quiet'")


def test_read_ranges_merges_overlaps_without_labels(write_file):
    path = write_file('video,from,to\na,0,1:00\na,10,20\nb,5,6\na,50,70\na,80,90\nb,6,7\n')
    rows = read_rows(path, read_ranges, columns={'label': 'kind'})
    assert [row[:3] for row in rows] == [('a', 0, 70), ('a', 80, 90), ('b', 5, 7)]


def test_read_ranges_rejects_points_and_empty_ranges(write_file):
    assert collect_errors(write_file('video,start,end\na,1,\na,2,2\n'), read_ranges) == [
        ('clicks.csv:2', 'missing_end', None),
        ('clicks.csv:3', 'empty_range', None),
    ]


def test_read_ranges_rejects_full_totals_row(write_file):
    path = write_file('video,start,end\na,0,30\nb,5,20\nTotal,5,50\n', 'reviewed.csv')
    assert collect_errors(path, read_ranges) == [('reviewed.csv:4', 'totals_row', None)]

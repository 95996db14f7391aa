"""Parsing of times and timecodes."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmspl.fileio.times import parse_time_column, parse_timecode


@given(st.integers(0, 23 * 3_600_000))
def test_time_notations_yield_same_seconds(ms):
    seconds, hours, minutes = ms / 1000, ms // 3_600_000, ms // 60_000
    seconds_field = f'{ms % 60_000 / 1000:06.3f}'
    cells = [
        f'{seconds}',
        f'{ms} ms',
        f'{minutes}:{seconds_field}',
        f'{hours}:{minutes % 60:02}:{seconds_field}',
    ]
    for column in (cells, [cell.replace('.', ',') for cell in cells]):
        values, errors = parse_time_column(column, has_decimal_comma=True)
        assert (values.tolist(), errors) == (pytest.approx([seconds] * 4), {})


@pytest.mark.parametrize(
    ('cells', 'expected'),
    [
        (['1,250', '0,5'], [1.25, 0.5]),
        (['1,250.5', '1 250.5', "1'250.5"], [1250.5] * 3),
        (['1.250,5', '1,250,000'], [1250.5, 1250000]),
        (['\uff11.5', '1e1', ' 2 '], [1.5, 10, 2]),
        (['1m05s', '1 min 5 sec', '1M05', '1\'05"', '1\u203205\u2033', '0h1m5s'], [65] * 6),
        (['1h30m', '1.5 hours', '90 min', '1h 0s'], [5400, 5400, 5400, 3600]),
        (['25:10:00', '25:10:07'], [90600, 90607]),
    ],
)
def test_parse_time_column_accepts_unambiguous_cells(cells, expected):
    values, errors = parse_time_column(cells)
    assert (values.tolist(), errors) == (expected, {})


@pytest.mark.parametrize(
    ('cells', 'code'),
    [
        (['1,250'], 'ambiguous_time'),
        (['1,250', '2.5'], 'ambiguous_time'),
        (['1.250', '2,5'], 'ambiguous_time'),
        (['25:10:00', '23:10'], 'ambiguous_time'),
        (['25:10:00', '0:01:05.5'], 'ambiguous_time'),
        (['100:10:00', '1:05:30'], 'ambiguous_time'),
        (['1h30'], 'invalid_time'),
        (['1m75s'], 'invalid_time'),
        (['1:75'], 'invalid_time'),
        (['0:00:01:12'], 'invalid_time'),
        (['nan'], 'invalid_time'),
        (['1e999'], 'invalid_time'),
        (['2024-05-01 10:00:00'], 'invalid_time'),
    ],
)
def test_parse_time_column_rejects_only_first_cell(cells, code):
    _, errors = parse_time_column(cells)
    assert {index: error.code for index, error in errors.items()} == {0: code}


@pytest.mark.parametrize(
    ('text', 'fps', 'frame_index'),
    [
        ('00:01:05:12', 25, 1637),
        ('01:00:00:00', 30000 / 1001, 108_000),
        ('00:00:59;29', 30000 / 1001, 1799),
        ('00:01:00;02', 30000 / 1001, 1800),
        ('00;10;00;00', 30000 / 1001, 17_982),
        ('01:00:00;00', 60000 / 1001, 215_784),
    ],
)
def test_parse_timecode_counts_frames(text, fps, frame_index):
    assert parse_timecode(text, fps) == pytest.approx(frame_index / fps, abs=1e-9)

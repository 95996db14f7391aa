import pytest

from mmspl.fileio.annotations import read_points, read_segments
from tests.fileio.annotations.helpers import collect_errors, read_rows

OBSERVER = """Time_Relative_hmsf,Time_Relative_sf,Duration_sf,Observation,Behavior,Event_Type
00:00:02.000,2,3,m1,groom,State start
00:00:03.000,3,1,m1,rear,State start
00:00:04.000,4,0,m1,rear,State stop
00:00:05.000,5,0,m1,groom,State stop
00:00:01.000,1,5,m2,groom,State start
00:00:06.000,6,0,m2,groom,State stop
"""
EXPECTED = [('m1', 2, 5, 'groom'), ('m1', 3, 4, 'rear'), ('m2', 1, 6, 'groom')]


@pytest.mark.parametrize(
    'options',
    [{}, dict(columns=dict(time='Time_Relative_sf', video='Observation', label='Behavior'))],
)
def test_observer_rows_are_paired(write_file, options):
    assert read_rows(write_file(OBSERVER), **options) == EXPECTED


def test_status_rows_pair_in_time_order_and_keep_points(write_file):
    text = 'video,time,label,status\na,4,x,stop\na,1,x,start\na,2,y,point\na,4,x,start\na,6,x,end\n'
    points = read_points(write_file(text), dict(intervals='center'))
    assert points.times.tolist() == [2.5, 2, 5]


@pytest.mark.parametrize(
    ('row', 'code'),
    [
        ('00:00:09.000,9,0,m1,rear,State stop', 'unopened_interval'),
        ('00:00:09.000,9,0,m1,rear,State start', 'unclosed_interval'),
        ('00:00:09.000,9,0,m1,rear,Suspend', 'unknown_status'),
    ],
)
def test_unpaired_row_is_rejected(write_file, row, code):
    assert collect_errors(write_file(OBSERVER + row), read_segments)[0] == (
        'clicks.csv:8',
        code,
        None,
    )

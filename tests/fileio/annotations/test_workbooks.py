"""Annotation tables in .xlsx workbooks."""

from datetime import time, timedelta

import openpyxl
import pytest

from mmspl.fileio.annotations import read_events, read_points
from tests.assertions import raises_input_error
from tests.fileio.annotations.helpers import collect_errors, has_note, read_rows

HEADER = ['video', 'time', 'label']


@pytest.fixture
def write_workbook(tmp_path):
    """A function that writes rows by sheet name. A cell is a value or (value, number format)."""

    def write_sheets(**sheets):
        workbook = openpyxl.Workbook()
        for name, rows in sheets.items():
            sheet = workbook.create_sheet(name)
            for row_number, row in enumerate(rows, 1):
                for column_number, cell in enumerate(row, 1):
                    value, number_format = cell if isinstance(cell, tuple) else (cell, 'General')
                    sheet.cell(row_number, column_number, value).number_format = number_format
        workbook.save(tmp_path / 'clicks.xlsx')
        return tmp_path / 'clicks.xlsx'

    return write_sheets


def make_time_rows(time_cells):
    return [HEADER, *(['a', cell, 'x'] for cell in time_cells)]


def test_cells_are_read_as_displayed(write_workbook):
    path = write_workbook(
        clicks=[
            ['Video', 'Time', 'Label'],
            [(7, '000'), 1.5, 3.0, 'a comment'],
            ['a', (time(0, 1, 2, 250000), 'mm:ss.0'), 'x'],
            ['a', (time(1, 23), 'h:mm'), 'x'],
            ['a', (timedelta(hours=30, seconds=1), '[h]:mm:ss'), 'x'],
        ],
        legend=[['x', 'a jump']],
    )
    expected = [('007', 1.5, '3'), ('a', 62.25, 'x'), ('a', 83, 'x'), ('a', 108001, 'x')]
    assert read_rows(path) == expected
    assert has_note(read_points(path), 'clicks.xlsx[legend]')


def test_nonzero_hidden_seconds_imply_hours_and_minutes(write_workbook):
    path = write_workbook(a=make_time_rows([(time(0, 5), 'h:mm'), (time(0, 6, 30), 'h:mm')]))
    assert [seconds for _, seconds, _ in read_rows(path)] == [300, 390]


def test_sheet_name_is_default_video(write_workbook):
    path = write_workbook(a=[['time', 'label'], [1, 'x']], b=[['time', 'label'], [], ['?', 'x']])
    assert collect_errors(path) == [('clicks.xlsx[b]:3', 'invalid_time', None)]
    assert read_rows(path, tiers=['a']) == [('a', 1, 'x')]


def test_minutes_converted_to_hours_are_rejected(write_workbook):
    def write_middle_cell(cell):
        cells = [(time(1, 5), 'h:mm'), cell, (time(0, 1, 5, 500000), 'mm:ss.0')]
        return write_workbook(a=make_time_rows(cells))

    with raises_input_error('ambiguous_time', '75m10s', '75h10m', location='clicks.xlsx:3'):
        read_events(write_middle_cell((timedelta(hours=75, minutes=10), '[h]:mm:ss')))
    rows = read_rows(write_middle_cell('75m10s'))
    assert [seconds for _, seconds, _ in rows] == [65, 4510, 65.5]


def test_hidden_seconds_do_not_affect_other_columns(write_workbook):
    row = ['a', (time(1, 5), 'h:mm'), 'x', (time(9, 30, 17), 'h:mm')]
    assert read_rows(write_workbook(a=[[*HEADER, 'noted at'], row])) == [('a', 65, 'x')]


def test_sheet_without_events_lists_its_video(write_workbook):
    path = write_workbook(a=[['time', 'label'], [1, 'x']], quiet=[['time', 'label']])
    assert read_points(path).videos == ['a', 'quiet']

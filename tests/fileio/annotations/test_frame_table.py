import numpy as np
import pytest

from mmspl.fileio.annotations import read_events, read_points, read_ranges
from tests.fileio.annotations.helpers import collect_errors, read_rows

LABELS = ['other'] * 15 + ['groom'] * 15 + ['rear'] * 6 + ['other'] * 9 + ['groom'] * 15
EXPECTED = [('m1', 0.5, 1.0, 'groom'), ('m1', 1.5, 2.0, 'groom'), ('m1', 1.0, 1.2, 'rear')]


def format_frames(header, row_format, labels=LABELS):
    """Return a table of 30 rows a second; a row that ``row_format`` maps to None is omitted."""
    rows = [
        row_format(frame, label, int(label == 'groom'), int(label == 'rear'))
        for frame, label in enumerate(labels)
    ]
    return '\n'.join([header, *filter(None, rows)])


TABLES = {
    'labels': ('frame,behavior', lambda i, label, *_: f'{i},{label}'),
    'without_background': ('frame,label', lambda i, label, *_: label != 'other' and f'{i},{label}'),
    'boris': ('time,groom,rear', lambda i, _, g, r: f'{i / 30:.3f},{g},{r}'),
    'deepethogram': (',background,groom,rear', lambda i, _, g, r: f'{i},{1 - g - r},{g}.0,{r}'),
    'no_index': ('groom,rear', lambda i, _, g, r: f'{bool(g)},{bool(r)}'),
    'simba': (',nose_x,nose_p,groom,rear', lambda i, _, g, r: f'{i},{i * 1.5},1.0,{g},{r}'),
    'solomon': (
        'Time;Care;Posture',
        lambda i, _, g, r: f'{i / 30:.3f};{"groom" * g};{"rear" * r}'.replace('.', ','),
    ),
}


@pytest.mark.parametrize('name', TABLES)
def test_runs_of_frames_are_intervals(write_file, name):
    path = write_file(format_frames(*TABLES[name]), 'm1.csv')
    rows = [(v, round(a, 3), round(b, 3), label) for v, a, b, label in read_rows(path, fps=30)]
    assert sorted(rows) == sorted(EXPECTED)
    expected_durations = {} if name == 'without_background' else {'m1': pytest.approx(2, abs=1e-3)}
    assert read_events(path, dict(fps=30)).durations == expected_durations


def test_runs_do_not_cross_videos(write_file):
    rows = [f'{video},{frame},groom' for video in 'ab' for frame in range(30)]
    path = write_file('\n'.join(['video,frame,label', *rows]))
    assert read_rows(path, fps=30) == [('a', 0, 1, 'groom'), ('b', 0, 1, 'groom')]


def test_frame_table_gives_points_and_reviewed_ranges(write_file):
    path = write_file(format_frames(*TABLES['deepethogram']), 'm1_labels.csv')
    assert read_rows(path, read_points, fps=30, intervals='start')[0] == ('m1', 0.5, 'groom')
    assert read_rows(path, read_ranges, fps=30) == [('m1', 0, 2, 'reviewed')]


def test_class_may_have_name_of_role(write_file):
    path = write_file(format_frames('time,stop,step', TABLES['boris'][1]), 'm1.csv')
    assert read_events(path).labels == ['stop', 'step']


@pytest.mark.parametrize(
    'times', [np.arange(1, 41), np.arange(40) * 10, np.arange(40) * 0.5 + np.arange(40) % 3 * 0.03]
)
def test_regular_points_stay_points(write_file, times):
    path = write_file('\n'.join(['time,label', *(f'{time},lick' for time in times)]))
    assert len(read_points(path)) == 40


def test_rows_option_overrides_detection(write_file):
    assert len(read_rows(write_file(format_frames(*TABLES['labels'])), fps=30, rows='events')) == 60
    path = write_file('time,label\n0,sit\n5,sit\n10,run\n', 'a.csv')
    assert read_rows(path, rows='frames') == [('a', 0, 10, 'sit'), ('a', 10, 15, 'run')]


def test_unlabeled_and_repeated_frames_are_rejected(write_file):
    text = format_frames(*TABLES['deepethogram'])
    unlabeled = write_file(text + '\n60,-1,-1,-1')
    assert collect_errors(unlabeled, fps=30) == [('clicks.csv:62', 'unlabeled_frames', None)]
    repeated = write_file(text + '\n0,1,0,0')
    assert collect_errors(repeated, fps=30) == [('clicks.csv:62', 'repeated_frame', None)]


def test_run_continues_across_spellings(write_file):
    labels = ['Groom' if index == 20 else label for index, label in enumerate(LABELS)]
    path = write_file(format_frames(*TABLES['labels'], labels), 'm1.csv')
    assert sorted(read_rows(path, fps=30)) == sorted(EXPECTED)


@pytest.mark.parametrize('cell', ['NaN', '#DIV/0!', '11'])
def test_invalid_indicator_is_rejected(write_file, cell):
    path = write_file(format_frames(*TABLES['boris']) + f'\n2.000,{cell},0')
    assert collect_errors(path) == [('clicks.csv:62', 'invalid_indicator', None)]

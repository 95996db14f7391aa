import numpy as np
import pytest

from tests.assertions import raises_input_error
from tests.fileio.feature_files import read_features


@pytest.mark.parametrize(
    'text',
    [
        '\ufeffMy features\r\n\r\nf0;f1;\r\n1,5;-2;\r\n3;4e-1;\r\n;;\r\n',
        ',0,1\n0,1.5,-2\n1,3,0.4\n',
        'My report,\n,\n1.5,-2\n3,0.4\n',
        'time,a,b\n-,-,-\n0,1.5,-2\n0.5,3,0.4\n',
        'time,a,b\ns,m,kg\n0,1.5,-2\n0.5,3,0.4\n',
        ',Size,\ntime,a,b\n0,1.5,-2\n0.5,3,0.4\n',
        'a,b,\n1.5,-2,9\n3,0.4,9\n',
        '0,1\n1.5,-2\n  \n3,0.4\n',
        'f1,video,f0\n-2,a,1.5\n0.4,a,3\n',
        'Frame\ta\tb\n0\t1.5\t-2\n\n16\t3\t.4\n\n',
    ],
)
def test_read_number_table_skips_titles_headers_and_index_columns(tmp_path, text):
    (tmp_path / 'v.csv').write_bytes(text.encode())
    np.testing.assert_allclose(read_features(tmp_path / 'v.csv'), [[1.5, -2], [3, 0.4]])


@pytest.mark.parametrize(
    ('text', 'code', 'location', 'values'),
    [
        ('1,2\n3,4\n,\n5,6\n', 'empty_row', 'v.csv:3', []),
        ('1,2,3\n4,5\n', 'missing_value', 'v.csv:2', ['column 3']),
        ('1,x,3\n4,5,6\n', 'invalid_number', 'v.csv:1', ["'x'", 'column 2']),
        ('1,2\n3,nan\n', 'non_finite_features', 'v.csv', ['snippet 1']),
        ('1.5,2,3\n1,2,"1,234"\n', 'invalid_number', 'v.csv:2', ["'1,234'"]),
        ('video,time,label\na,1,jump\n', 'no_numeric_rows', 'v.csv', []),
        ('track,frame_idx,nose.x\na,0,1\n', 'tracks_as_features', 'v.csv', []),
    ],
)
def test_read_number_table_rejects_invalid_rows(tmp_path, text, code, location, values):
    (tmp_path / 'v.csv').write_text(text)
    with raises_input_error(code, *values, location=location):
        read_features(tmp_path / 'v.csv')


@pytest.mark.parametrize('last_row', ['Mean,2.5,-2', 'Max,5,1', 'Summe,15,-12', ',15.0,-12.0'])
def test_read_number_table_rejects_totals_row(tmp_path, last_row):
    text = ',a,b\n' + ''.join(f'{i},{i},{1 - 6 * (i % 2)}\n' for i in range(6))
    (tmp_path / 'v.csv').write_text(text + last_row)
    with raises_input_error('totals_row', location='v.csv:8'):
        read_features(tmp_path / 'v.csv')


@pytest.mark.parametrize('row', ['max,0,0\n', 'max,1,1\n'])
def test_read_number_table_accepts_constant_rows_of_video_named_max(tmp_path, row):
    (tmp_path / 'v.csv').write_text('video,a,b\n' + row * 9)
    assert read_features(tmp_path / 'v.csv').shape == (9, 2)


@pytest.mark.parametrize(
    ('second_row', 'expected'),
    [('2.5,0.5,3.5,1.5', [[0.5, 1.5, 2.5, 3.5]]), ('2,2,3,1', [[2, 0, 3, 1], [2, 2, 3, 1]])],
)
def test_permuted_column_numbers_are_header_unless_integers_follow(tmp_path, second_row, expected):
    (tmp_path / 'v.csv').write_text(f'2,0,3,1\n{second_row}\n')
    assert read_features(tmp_path / 'v.csv').tolist() == expected


def test_read_number_table_reads_wide_savetxt_output(tmp_path):
    values = np.arange(2 * 6000).reshape(2, -1) + 0.5
    np.savetxt(tmp_path / 'v.csv', values, delimiter=',')
    np.testing.assert_array_equal(read_features(tmp_path / 'v.csv'), values)

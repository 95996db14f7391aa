"""``mmspl points``, and the flags for reading annotations."""

import json
from pathlib import Path

import numpy as np
import pytest

from mmspl.cli import main
from mmspl.fileio.annotations import read_points
from mmspl.fileio.annotations.point_sampling import sample_points
from mmspl.structures import Segments
from tests.assertions import raises_input_error


@pytest.fixture
def gt_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    database = {
        '007': {'subset': 'train', 'annotations': [{'segment': [1, 2], 'label': '=跳, "x"'}]},
        'b': {'subset': 'test', 'annotations': [{'segment': [4, 8], 'label': 'run'}]},
    }
    (tmp_path / 'gt.json').write_text(json.dumps({'database': database}))
    return 'gt.json'


def test_points_round_trip_with_subsets(gt_file):
    assert main(['points', gt_file, '--mode', 'center']) == 0
    assert '"\'=跳' in Path('points.csv').read_text(encoding='utf-8')
    points = read_points('points.csv', {'subset': 'train'})
    assert (points.videos, points.times.tolist(), points.labels) == (['007'], [1.5], ['=跳, "x"'])
    with raises_input_error('ambiguous_subset', option='subset'):
        read_points('points.csv')


def test_flags_are_passed_to_reader(gt_file):
    flags = ['--subset', 'test', '--rename-label', 'run=jog', '--mode', 'center', '--out', 'p.tsv']
    assert main(['points', gt_file, *flags]) == 0
    assert Path('p.tsv').read_text() == 'video\ttime\tlabel\nb\t6.0\tjog\n'


def test_errors_and_notes_render_options_as_flags(gt_file, capsys):
    Path('unlabeled.csv').write_text('video,start,end,comment\na,1,2,x\n')
    assert main(['points', 'unlabeled.csv']) == 1
    stderr = capsys.readouterr().err
    assert '--column label=NAME' in stderr
    assert '--single-label NAME' in stderr
    assert main(['points', gt_file, '--fps', '25', '--rename-video', 'job 7=a']) == 0
    assert "--fps, --rename-video 'job 7'" in capsys.readouterr().err


def test_seed_is_reproducible_and_overwriting_requires_force(gt_file, capsys):
    def run_command(*flags):
        return main(['points', gt_file, *flags]), Path('points.csv').read_bytes()

    _, first_output = run_command('--seed', '1')
    assert run_command('--seed', '2') == (1, first_output)
    assert '--force' in capsys.readouterr().err
    assert run_command('--seed', '1', '--force') == (0, first_output)
    assert run_command('--seed', '2', '--force')[1] != first_output


@pytest.mark.parametrize(
    ('mode', 'expected_std'), [('uniform', 0.289), ('gaussian', 0.164), ('center', 0)]
)
def test_sample_points_stays_within_segment_and_video(mode, expected_std):
    segments = Segments.from_columns(['a'] * 5000, [[10, 12]] * 5000, ['x'] * 5000)
    segments.durations['a'] = 11
    times = sample_points(segments, mode).times
    assert 10 <= times.min() <= times.max() < 11
    np.testing.assert_allclose([times.mean(), times.std()], [10.5, expected_std], atol=0.012)

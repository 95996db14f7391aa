"""``mmspl init --project`` on a project that the page has edited."""

import json
from pathlib import Path

from mmspl.annotate.project_config import init_config_from_project
from mmspl.annotate.project_settings import Settings
from mmspl.annotate.schemas import Change, Edit, PointRow, ReviewedRow
from mmspl.annotate.session import open_session
from mmspl.apis.config import load_config
from mmspl.cli import main
from mmspl.datasets import PointDataset
from tests.annotate.servers import write_project
from tests.assertions import raises_input_error
from tests.tracks.synthetic_tracks import SCORER, simulate_animals, write_deeplabcut_csv

INIT_COMMAND = ['init', '--videos', 'videos', '--project', 'project', '--out']


def test_init_uses_all_points_and_excludes_unreviewed_time(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    tracked_names = ['partial', 'unreviewed', 'background', 'unannotated']
    write_project(tmp_path, [*tracked_names, 'untracked'])
    for name in tracked_names:
        write_deeplabcut_csv(tmp_path / f'tracks/{name}{SCORER}.csv', simulate_animals(8, fps=25))
    points = [
        *(PointRow('partial', time, time, 'groom') for time in (1, 2, 6)),
        PointRow('unreviewed', 3, 4, 'rear'),
        PointRow('unreviewed', 7, 7, 'not:*'),
        PointRow('unreviewed', 1, 1, 'not:dig'),
        PointRow('untracked', 1, 1, 'groom'),
    ]
    reviewed = [ReviewedRow('partial', 0, 3), ReviewedRow('background', 0, 8)]
    settings = Settings(track_directory=str(tmp_path / 'tracks'))
    with open_session(Path('videos'), Path('project'), settings) as session:
        session.project.apply_edit(Edit(points=Change(points), reviewed=Change(reviewed)))
    original_tables = {path: path.read_bytes() for path in Path('project').glob('*.csv')}

    assert main([*INIT_COMMAND, 'project/my.py', '--classes', 'groom']) == 1
    capsys.readouterr()
    assert main([*INIT_COMMAND, 'project/my.py']) == 0
    output = ''.join(capsys.readouterr())
    [note] = [line for line in output.splitlines() if "'untracked'" in line]
    assert '1 click in 1 video' in note
    assert {path: path.read_bytes() for path in original_tables} == original_tables
    assert json.loads(Path('project/features/unreviewed.json').read_text())['duration'] == 8

    dataset_config = dict(load_config('project/my.py').train_dataloader.dataset)
    del dataset_config['type']
    annotations = {
        video.name: (video.point_times.tolist(), video.reviewed.tolist())
        for video in PointDataset(**dataset_config).videos
    }
    assert annotations == {
        'partial': ([1, 2, 6], [[0, 3], [4.75, 7.25]]),
        'unreviewed': ([3.5], [[1.75, 5.25], [6.5, 7.5]]),
        'background': ([], [[0, 8]]),
    }


def test_init_rejects_directory_that_is_not_a_project(tmp_path):
    with raises_input_error('not_a_project', location='project', option='project'):
        init_config_from_project(tmp_path / 'my.py', tmp_path / 'videos', tmp_path / 'project')
    assert not list(tmp_path.iterdir())


def test_init_rejects_annotation_options_with_project(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main([*INIT_COMMAND, 'my.py', '--fps', '25']) == 1
    assert '--project' in capsys.readouterr().err
    assert not list(tmp_path.iterdir())

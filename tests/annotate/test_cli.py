"""The ``mmspl annotate`` command."""

import argparse
import functools
from concurrent.futures import ThreadPoolExecutor

import pytest

from mmspl.annotate import server as server_module
from mmspl.apis import demo_videos
from mmspl.cli import annotate, main
from tests.annotate.servers import read_rows, write_project
from tests.assertions import raises_input_error
from tests.video.rendering import draw_clock, make_frame_times, write_video


@pytest.fixture
def serve_calls(monkeypatch):
    """The arguments of each call of ``serve_page``, which returns at once."""
    calls = []
    monkeypatch.setattr(server_module, 'serve_page', lambda *arguments: calls.append(arguments))
    return calls


def run_annotate(directory, project_name, *arguments):
    """Run the command without the top-level handler, so that it raises its errors."""
    parser = argparse.ArgumentParser()
    annotate.add_arguments(parser)
    locations = [str(directory / 'videos'), '--project', str(directory / project_name)]
    annotate.run(parser.parse_args([*locations, *arguments]))


def test_annotate_rejects_locked_project_conflicting_directory_and_used_port(server, tmp_path):
    with raises_input_error('project_locked', server.address.format_url(), location='project'):
        run_annotate(tmp_path, 'project')
    (tmp_path / 'study/training').mkdir(parents=True)
    with raises_input_error('project_directory_conflict', location='study', option='project'):
        run_annotate(tmp_path, 'study')
    with raises_input_error('port_unavailable', server.address.port, option='port'):
        run_annotate(tmp_path, 'new', '--port', str(server.address.port))


@pytest.mark.parametrize(
    ('arguments', 'code', 'option'),
    [
        (['--partly-watched'], 'missing_option', 'import'),
        (['--tracks', 'missing'], 'missing_file', 'tracks'),
        (['--tracks', '.', '--backbone', 'motion'], 'conflicting_options', 'tracks'),
    ],
)
def test_annotate_rejects_invalid_options(tmp_path, arguments, code, option):
    with raises_input_error(code, option=option):
        run_annotate(tmp_path, 'project', *arguments)


@pytest.mark.parametrize('is_partly_reviewed', [False, True])
def test_annotate_imports_points_and_stores_options(tmp_path, serve_calls, is_partly_reviewed):
    write_project(tmp_path)
    (tmp_path / 'old.csv').write_text('video,frame,label\nb.avi,50,rear\n')
    arguments = ['--import', str(tmp_path / 'old.csv'), '--fps', '25', '--backbone', 'motion']
    if is_partly_reviewed:
        arguments.append('--partly-watched')
    run_annotate(tmp_path, 'project', *arguments)
    run_annotate(tmp_path, 'project')
    assert len(serve_calls) == 2
    assert read_rows(tmp_path) == [('b', 2, '', 'rear')]
    assert (tmp_path / 'project/reviewed.csv').exists() != is_partly_reviewed
    assert 'motion' in (tmp_path / 'project/settings.json').read_text()


def import_csv(directory, text, *arguments):
    (directory / 'import.csv').write_text(text)
    run_annotate(directory, 'project', '--import', str(directory / 'import.csv'), *arguments)


@pytest.mark.parametrize('other_name', ['day2/cam1', 'Cam1'])
def test_points_of_deleted_video_keep_its_name(tmp_path, serve_calls, capsys, other_name):
    write_project(tmp_path, ['cam1', other_name], duration=3)
    import_csv(tmp_path, f'video,time,label\ncam1,1,groom\n{other_name},2,rear\n')
    (tmp_path / 'videos/cam1.mp4').unlink()
    import_csv(tmp_path, f'video,time,label\n{other_name},0.5,groom\n')
    assert "1 missing video are kept, but left out of training: 'cam1'" in capsys.readouterr().err
    assert [row for row in read_rows(tmp_path) if row[0] == 'cam1'] == [('cam1', 1, '', 'groom')]
    assert ('cam1', 0, 3) in read_rows(tmp_path, 'reviewed')
    with raises_input_error('unknown_video'):
        import_csv(tmp_path, 'video,time,label\ncam1,2,groom\n')


def test_points_are_not_used_with_another_file_of_the_same_name(tmp_path, serve_calls):
    def get_usable_names():
        run_annotate(tmp_path, 'project')
        return serve_calls[-1][0].catalog.get_usable_names()

    write_project(tmp_path, ['a', 'b'], duration=2)
    import_csv(tmp_path, 'video,time,label\na,1,groom\n')
    original_content = (tmp_path / 'videos/a.mp4').read_bytes()
    for name in 'a', 'b':
        write_video(tmp_path / f'videos/{name}.mp4', draw_clock, make_frame_times(3))
    assert get_usable_names() == {'b'}
    (tmp_path / 'videos/a.mp4').write_bytes(original_content)
    assert get_usable_names() == {'a', 'b'}


@pytest.mark.parametrize(
    ('mode', 'expected_rows'),
    [
        ('keep', [(1, 3), (4, 5), (6, 7), (7.4, '')]),
        ('center', [(1.2, ''), (4, 5), (6.5, ''), (7.4, '')]),
    ],
)
def test_import_gives_no_action_a_second_annotation(
    tmp_path, serve_calls, capsys, mode, expected_rows
):
    write_project(tmp_path, ['a'])
    header = 'video,start,end,label\n'
    import_csv(tmp_path, f'{header}a,1.2,,groom\na,4,5,groom\na,7.4,,groom', '--intervals', 'keep')
    import_csv(tmp_path, f'{header}a,1,3,groom\na,4.2,5.5,groom\na,6,7,groom', '--intervals', mode)
    assert [row[1:3] for row in read_rows(tmp_path)] == expected_rows
    notes = capsys.readouterr().err
    assert 'Merged 2 actions' in notes
    assert 'Check 1 imported click' in notes


def test_task_errors_name_flags_in_any_thread(tmp_path, serve_calls):
    write_project(tmp_path, ['a'], duration=1)
    assert main(['annotate', str(tmp_path / 'videos'), '--project', str(tmp_path / 'project')]) == 0
    [(*_, format_error)] = serve_calls
    with ThreadPoolExecutor(1) as executor:
        assert executor.submit(format_error, 'Set `unit`.').result() == 'Set --unit.'


def test_demo_opens_project_with_only_training_videos_annotated(tmp_path, monkeypatch, serve_calls):
    write_videos = functools.partial(demo_videos.write_demo_videos, video_counts=(1, 1), duration=8)
    monkeypatch.setattr(demo_videos, 'write_demo_videos', write_videos)
    assert main(['demo', '--annotate', '--out', str(tmp_path)]) == 0
    [(session, *_)] = serve_calls
    points, reviewed = session.project.load_annotations()
    assert list(session.catalog.video_paths) == ['test/test_1', 'train/train_1']
    assert {row.video for row in points} == {'train/train_1'}
    assert reviewed == [('train/train_1', 0, 8)]

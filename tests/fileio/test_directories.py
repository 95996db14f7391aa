import pytest

from mmspl.errors import InputError
from mmspl.fileio.directories import find_videos


def create_files(directory, *names):
    for name in names:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).touch()


def test_find_videos_names_by_relative_path_and_skips_hidden_files(tmp_path):
    create_files(tmp_path, 'day1/cam.MP4', 'day2/cam.mov', 'take.1.mkv')
    create_files(tmp_path, '._take.mp4', '.trash/a.mp4', 'a.txt')
    (tmp_path / 'day1/cycle').symlink_to(tmp_path)
    assert list(find_videos(tmp_path)) == ['day1/cam', 'day2/cam', 'take.1']
    same_file_twice = [tmp_path / 'take.1.mkv', tmp_path / 'day1/../take.1.mkv']
    assert list(find_videos(same_file_twice)) == ['take.1']


def test_find_videos_reports_all_collisions_and_missing_inputs(tmp_path):
    create_files(tmp_path, 'day1/cam.mp4', 'day2/cam.mp4', 'notes/a.txt')
    with pytest.raises(InputError) as caught:
        find_videos([tmp_path / name for name in ('day1', 'day2', 'notes', 'day3')])
    diagnostics = caught.value.diagnostics
    assert [(diagnostic.code, diagnostic.location) for diagnostic in diagnostics] == [
        ('duplicate_video_name', str(tmp_path / 'day2/cam.mp4')),
        ('empty_directory', str(tmp_path / 'notes')),
        ('missing_file', str(tmp_path / 'day3')),
    ]
    assert str(tmp_path / 'day1/cam.mp4') in diagnostics[0].message

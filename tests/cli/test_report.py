"""The files that ``mmspl report`` reads and writes. tests/visualization tests the page."""

from pathlib import Path

import pytest

from mmspl.apis.report import TRANSCODE_DIRECTORY
from mmspl.cli import main, report
from mmspl.fileio.directories import find_videos
from tests.assertions import raises_input_error
from tests.scoring.commands import run_subcommand
from tests.video.rendering import draw_clock, write_video

USER_PAGE = '<!DOCTYPE html>\n<p>Not a report'


@pytest.fixture(autouse=True)
def input_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path('results.csv').write_text('video,start,end,label,score\na,0,1,x,1\nb,,,,\n')
    Path('user.html').write_text(USER_PAGE)
    for name in 'videos/a.mp4', 'unrelated/z.mp4':
        write_video(Path(name), draw_clock, [0])


def test_report_overwrites_earlier_report_and_lists_missing_videos(capsys):
    assert main(['report', 'results.csv']) == 0
    assert main(['report', 'results.csv', '--videos', 'videos']) == 0
    assert "'b'" in capsys.readouterr().out
    assert '"videos/a.mp4"' in Path('report.html').read_text(encoding='utf-8')


def test_report_lists_unreadable_videos_and_hides_transcoded_copies(capsys):
    write_video(Path('videos/a.mp4'), draw_clock, [0], codec='mpeg4')
    Path('videos/b.mp4').write_text('not a video')
    assert main(['report', 'results.csv', '--videos', 'videos', '--out', 'videos/report.html']) == 0
    stdout = capsys.readouterr().out
    assert 'videos/b.mp4' in stdout
    assert TRANSCODE_DIRECTORY in stdout
    assert list(Path('videos', TRANSCODE_DIRECTORY).glob('*.mp4'))
    assert list(find_videos('videos')) == ['a', 'b']


@pytest.mark.parametrize(
    ('arguments', 'code', 'location'),
    [
        ('--out user.html', 'output_exists', 'user.html'),
        ('--out results.csv --force', 'unsupported_extension', 'results.csv'),
        ('--videos unrelated', 'no_matching_videos', 'unrelated'),
        ('--subset test', 'unused_option', None),
    ],
)
def test_report_rejects_invalid_arguments_without_writing(arguments, code, location):
    with raises_input_error(code, location=location):
        run_subcommand(report, f'results.csv {arguments}')
    assert Path('user.html').read_text() == USER_PAGE
    assert not Path('report.html').exists()

import functools
import subprocess
import sys

from mmspl.apis import demo_videos
from mmspl.cli import COMMANDS, main


def test_demo_trains_model_and_writes_report(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_fewer_videos = functools.partial(
        demo_videos.write_demo_videos, video_counts=(3, 1), duration=20
    )
    monkeypatch.setattr(demo_videos, 'write_demo_videos', write_fewer_videos)
    (tmp_path / 'work_dirs/demo').mkdir(parents=True)
    assert main(['demo', '--steps', '60']) == 0
    lines = capsys.readouterr().out.splitlines()
    assert 'not how accurate' in lines[0]
    assert 'work_dirs/demo_2/report.html' in lines[-1]
    mean_ap_line = next(line for line in lines if line.startswith('mAP'))
    assert float(mean_ap_line.split()[-1]) > 50
    assert 'test/test_1.mp4' in (tmp_path / 'work_dirs/demo_2/report.html').read_text()
    assert main(['demo', '--out', 'work_dirs/demo_2']) == 1


def test_help_does_not_import_torch():
    script = f"""
import contextlib, sys
from mmspl.cli import main
for command in {list(COMMANDS)}:
    with contextlib.suppress(SystemExit):
        main([command, '--help'])
assert not {{'torch', 'mmengine', 'numba'}} & set(sys.modules)
"""
    process = subprocess.run([sys.executable, '-c', script], capture_output=True, text=True)
    assert (process.returncode, process.stderr) == (0, '')
    assert process.stdout.count('usage: mmspl') == len(COMMANDS)

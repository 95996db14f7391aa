"""The manual's commands and examples, run as written."""

import csv
import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from mmspl.apis import inference_localizer, init_localizer
from mmspl.apis.demo_videos import write_demo_videos
from mmspl.apis.train import train
from mmspl.cli import main
from tests.conftest import REPOSITORY_ROOT
from tests.datasets.custom_data import write_custom_data
from tests.toy import make_config


def read_code_blocks(page, language):
    return re.findall(rf'```{language}\n(.*?)```', (REPOSITORY_ROOT / page).read_text(), re.DOTALL)


def run_commands(block, **extra_arguments):
    """Run a block's commands, with a short training."""
    extra_arguments['train'] = ['--cfg-options', 'train_cfg.max_iters=5']
    for line in block.splitlines():
        program, *arguments = shlex.split(line)
        assert (
            program == 'mmspl' and main([*arguments, *extra_arguments.get(arguments[0], [])]) == 0
        )


@pytest.fixture
def own_data(tmp_path, monkeypatch):
    monkeypatch.chdir(write_custom_data(tmp_path))
    Path('train').rename('features')
    Path('test').rename('new')


def test_custom_data_commands_produce_detections(own_data):
    run_commands(''.join(read_code_blocks('docs/own_data.md', 'bash')))
    with open('detections.csv', encoding='utf-8-sig') as file:
        assert {row['video'] for row in csv.DictReader(file)} == {'emil', 'farah'}


def test_readme_commands_produce_table_and_report(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_demo_videos(tmp_path, video_counts=(2, 1), duration=12)
    Path('train').rename('videos')
    Path('test').rename('new')
    run_commands(
        read_code_blocks('README.md', 'bash')[0], init=['--backbone', 'motion']
    )  # It needs no download.
    assert set(json.loads(Path('results.json').read_text())['results']) == {'test_1'}
    assert 'test_1' in Path('table.csv').read_text()
    assert 'new/test_1.mp4' in Path('report.html').read_text()


def test_readme_commands_score_gtea(shared, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    run_commands(
        read_code_blocks('README.md', 'bash')[1], prepare=['--from', str(shared / 'data/published')]
    )
    assert re.search(r' 7 videos.*\nmAP ', capsys.readouterr().out, re.DOTALL)


@pytest.mark.parametrize('recipe', ['paper', 'plus'])
def test_documented_head_and_loss_train(tmp_path, monkeypatch, recipe):
    parts, config = read_code_blocks('docs/extending.md', 'python')[2:]
    make_config(tmp_path, recipe).rename(tmp_path / 'my.py')
    (tmp_path / 'my_parts.py').write_text(parts)
    (tmp_path / 'extended.py').write_text(config)
    monkeypatch.syspath_prepend(tmp_path)
    runner = train(tmp_path / 'extended.py', tmp_path)
    assert type(runner.model.loss_pseudo).__name__ == 'SquaredLabelLoss'
    assert 'loss_actionness' in next(tmp_path.glob('*/vis_data/scalars.json')).read_text()


def test_documented_assigner_trains_with_viterbi_decoding(tmp_path):
    assigner, config = read_code_blocks('docs/extending.md', 'python')[:2]
    make_config(tmp_path, 'plus').rename(tmp_path / 'my.py')
    (tmp_path / 'my_assigner.py').write_text(assigner)
    (tmp_path / 'windows.py').write_text(config)
    train(tmp_path / 'windows.py', tmp_path, options={'train_cfg.max_iters': 60})

    model = init_localizer(tmp_path / 'windows.py', tmp_path / 'final.pth')
    assert model.labeler is None and type(model.decoder).__name__ == 'ViterbiDecoder'
    assert model.class_priors.get_priors().median_lengths == pytest.approx(7, abs=0.5)
    detections = inference_localizer(model, tmp_path / 'train/train_00.npy').pred_instances
    assert len(detections) > 0 and detections.scores.min() >= 0.5


def test_api_reference_is_current():
    script = 'from tools.generate_api_reference import build_reference; print(build_reference())'
    # In a new process, whose registries hold no component of another test.
    output = subprocess.check_output([sys.executable, '-c', script], cwd=REPOSITORY_ROOT, text=True)
    assert output.strip() == (REPOSITORY_ROOT / 'docs/api.md').read_text().strip(), 'Run make docs.'


def test_links_between_pages_resolve():
    def find_anchors(page):
        headings = re.findall(r'^#+ (.*)', page.read_text(), re.MULTILINE)
        return {re.sub(r'[^\w -]', '', text.lower()).replace(' ', '-') for text in headings}

    for page in (REPOSITORY_ROOT / 'README.md', *REPOSITORY_ROOT.glob('docs/*.md')):
        for file, anchor in re.findall(r'\]\((?!http)([^)#]*)#?([^)]*)\)', page.read_text()):
            target = page.parent / file if file else page
            assert target.exists() and (not anchor or anchor in find_anchors(target)), (
                page,
                file,
                anchor,
            )

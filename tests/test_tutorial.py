"""The tutorial's commands, run as written on simulated tracks."""

import csv
import json
import shlex
from collections import Counter
from pathlib import Path

import numpy as np

from mmspl.cli import main
from mmspl.fileio.results.provenance import hash_checkpoint
from tests.test_manual import read_code_blocks
from tests.tracks.synthetic_tracks import simulate_animals, write_deeplabcut_csv

SHORT_TRAINING = """
train_cfg.update(max_iters=20)
cross_validation = dict(folds=2, candidates=[])
"""


def read_records(path):
    with open(path) as file:
        return list(csv.DictReader(file))


def test_tutorial_produces_table_validation_and_figures(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    points, sheet = [], ['video,animal,group']
    for index in range(6):
        run_count = 3 + index
        keypoints = simulate_animals(4 * run_count, animals=1)
        keypoints[..., :2] += random.normal(0, 0.3, keypoints[..., :2].shape)
        write_deeplabcut_csv(Path(f'tracks/v{index}.csv'), keypoints)
        sheet.append(f'v{index},rat{index // 2},{"drug" if index > 3 else "saline"}')
        if index:  # The first recording has no points.
            points += [
                (f'v{index}', 4 * run + random.uniform(2.2, 3.8)) for run in range(run_count)
            ]
    rows = [f'{video},{time:.2f},run' for video, time in points]
    Path('clicks.csv').write_text('\n'.join(['video,time,label', *rows]))
    Path('study.csv').write_text('\n'.join(sheet))

    for line in ''.join(read_code_blocks('docs/tutorial.md', 'bash')).splitlines():
        arguments = shlex.split(line)[1:]
        assert main(arguments) == 0
        if arguments[0] == 'init':
            with open('rats.py', 'a') as file:
                file.write(SHORT_TRAINING)

    point_counts = Counter(video for video, _ in points)
    unclicked, *clicked = read_records('table.csv')
    assert {row['video']: int(row['count']) for row in clicked} == point_counts
    assert {row['count_check'] for row in clicked} == {'annotated'}
    assert (unclicked['animal'], unclicked['duration_check']) == ('rat0', 'unchecked')
    validation = json.loads(Path('validation.json').read_text())
    count = validation['classes'][0]['count']
    assert dict(zip(count['videos'], count['reference'], strict=True)) == point_counts
    assert unclicked['count_check'] == count['verdict'] != 'unchecked'

    assert 'run: count' in Path('validation.svg').read_text()
    assert 'rat2: v5' in Path('ethogram.svg').read_text()
    assert hash_checkpoint('model/final.pth')[:12] in Path('report.html').read_text()
    scores = read_records('scores/v0.csv')
    assert (len(scores), scores[30]['frame'], scores[30]['time']) == (360, '30', '1.0')
    assert float(scores[90]['score_run']) > float(scores[30]['score_run'])  # It runs from 2 to 4 s.

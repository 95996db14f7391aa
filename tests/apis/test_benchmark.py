import csv
import json
import runpy
import shutil

import numpy as np
import pytest

from mmspl.apis.benchmark import BenchmarkRun, format_benchmark_tables, load_benchmark_datasets
from mmspl.apis.benchmark import runs as runs_module
from mmspl.apis.complexity import compute_model_complexity
from mmspl.datasets import build_validated_dataset
from tests.assertions import raises_input_error
from tests.conftest import REPOSITORY_ROOT


def run_tool(name, *arguments):
    return runpy.run_path(REPOSITORY_ROOT / 'tools' / name)['main'](list(map(str, arguments)))


def test_tables_show_mean_deviation_and_missing_seeds():
    runs = [
        BenchmarkRun('a_1', 'plus', 0, {'mAP': 10.0, 'edit': 5.0}),
        BenchmarkRun('a_1', 'plus', 1, {'mAP': 12.0, 'edit': 5.0}),
        BenchmarkRun('a_1', 'hr_pro', 0, {'mAP': 7.0}),
        BenchmarkRun('a_1', 'hr_pro', 1),
    ]
    tables = format_benchmark_tables(runs, ['mAP', 'edit'])
    assert tables['.md'].splitlines() == [
        '| method | a_1 mAP | a_1 edit |',
        '| --- | --: | --: |',
        '| plus | 11.0 ± 1.4 | 5.0 ± 0.0 |',
        '| hr_pro | 7.0 (1 of 2 seeds) | - |',
    ]
    assert r'method & a\_1 mAP & a\_1 edit \\' in tables['.tex'].splitlines()
    assert r'plus & 11.0 $\pm$ 1.4 & 5.0 $\pm$ 0.0 \\' in tables['.tex'].splitlines()
    rows = list(csv.reader(tables['.csv'].splitlines()))
    assert rows[1] == ['a_1', 'plus', 'mAP', '11.0', '1.4142', '2']


def test_benchmark_resumes_and_never_reports_stale_metrics(toy_run, tmp_path, monkeypatch):
    data_directory = shutil.copytree(toy_run[0].parent, tmp_path / 'data')
    work_dir = tmp_path / 'runs'
    trained_seeds, train = [], runs_module.train

    def record_training(cfg, run_directory, seed, resume):
        trained_seeds.append(seed)
        train(cfg, run_directory, seed, resume=resume)

    def run_benchmark(*seeds):
        arguments = [f'toy={data_directory / "paper.py"}', '--methods', 'paper', '--seeds', *seeds]
        options = ['--cfg-options', 'device=cpu', 'train_cfg.max_iters=3']
        return run_tool('benchmark.py', *arguments, '--work-dir', work_dir, *options)

    monkeypatch.setattr(runs_module, 'train', record_training)
    assert run_benchmark(0) == run_benchmark(0, 1) == 0 and trained_seeds == [0, 1]
    expected = [
        json.loads(path.read_text())['metrics']['mAP@0.1:0.7']
        for path in work_dir.glob('toy/paper/seed_*/final.metrics.json')
    ]
    *_, row = csv.DictReader((work_dir / 'table.csv').read_text().splitlines())
    assert (row['metric'], row['seeds']) == ('mAP', '2')
    assert float(row['mean']) == pytest.approx(sum(expected) / 2, abs=1e-4)

    points_path = data_directory / 'clicks.csv'
    header, first_row, *other_rows = points_path.read_text().splitlines()
    cells = dict(zip(header.split(','), first_row.split(','), strict=True))
    cells['time'] = str(float(cells['time']) + 1)
    points_path.write_text('\n'.join([header, ','.join(cells.values()), *other_rows]))
    assert run_benchmark(0) == 1
    assert (work_dir / 'table.md').read_text().splitlines()[-1] == '| paper | - |'


def test_directory_dataset_trains_on_segments_only_if_fully_supervised(shared):
    source = str(shared / 'data/sets/gtea_s1')
    (dataset,) = load_benchmark_datasets([source])
    assert dataset.name == 'gtea_s1'
    for is_fully_supervised in (False, True):
        settings = dataset.build_data_settings(is_fully_supervised)
        video = build_validated_dataset(settings, 'train', skip_other_splits=True).videos[0]
        assert np.isfinite(video.point_annotations.segments).any() == is_fully_supervised
    with raises_input_error('invalid_value', 'gtea_s1', option='datasets'):
        load_benchmark_datasets([source, source])


def test_get_flops_counts_convolutions(capsys):
    options = ['--snippets', 2000, '--cfg-options', 'model.embedding.channels=100']
    assert run_tool('get_flops.py', 'mmspl::spl_loc_gtea_cnn.py', *options) == 0
    *table_lines, _, flop_line = capsys.readouterr().out.splitlines()
    weight_count = 128 * 100 * 3 + 100 * 8
    assert table_lines[-1].split() == ['all', f'{weight_count + 100 + 8:,}']
    # The tolerance covers the padding of a batch.
    assert float(flop_line.split()[0]) == pytest.approx(weight_count * 2000 / 1e9, rel=0.03)


def test_flop_count_includes_attention():
    config = 'mmspl::hr_pro/hr_pro_gtea_cnn.py'
    counts = [compute_model_complexity(config, length).flop_count for length in (400, 800, 1200)]
    # The second difference is the quadratic term: two blocks with two products over 128 channels.
    assert np.diff(counts, 2)[0] == pytest.approx(2 * 400**2 * 2 * 2 * 128, rel=0.1)

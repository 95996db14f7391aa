"""Results files of release 0.1.0 are read, scored, summarized and written as that release did."""

import json
import re
import shutil
from pathlib import Path

import pytest

from mmspl.cli import main
from mmspl.fileio.results import read_results, validate_results_path, write_results

FIXTURE_DIRECTORY = Path(__file__).parent / 'format_2' / 'results'


@pytest.fixture(autouse=True)
def fixture_copy(tmp_path, monkeypatch):
    """Run each test in a copy of the fixture directory."""
    monkeypatch.chdir(shutil.copytree(FIXTURE_DIRECTORY, tmp_path / 'results'))


def load_metrics(path):
    """Return a metrics file without the package version and the notes."""
    metrics = json.loads(path.read_text(encoding='utf-8'))
    metrics['version'] = metrics['version'].rsplit(' ', 1)[0]
    del metrics['notes']
    return metrics


def read_without_version_and_date(path):
    """Return the bytes of a results file without the parts that differ between runs."""
    return re.sub(rb'(?<=mmspl results )\d[^"]*|\d{4}-\d\d-\d\dT[\d:]{8}', b'', path.read_bytes())


def test_read_results_restores_metadata():
    results = read_results('results.json')
    assert results.durations == {'day1/a': 60, 'b': 45.5, 'quiet': 30}
    assert results.meta == {
        'classes': ['jump', 'sit', '=wave', 'größe'],
        'label_set': 'manual',
        'protocol': 'synthetic',
        'checkpoint': 'final.pth',
        'seed': 0,
        'steps': 8,
        'default_min_score': 0.4,
    }


@pytest.mark.parametrize('suffix', ['.json', '.csv', '.vtt', '.eaf', '.boris'])
def test_write_results_reproduces_stored_files(suffix):
    validate_results_path(f'results{suffix}')  # The stored file is recognized as replaceable.
    written_paths = write_results(f'results{suffix}', read_results('results.json'))
    stored_paths = sorted(FIXTURE_DIRECTORY.glob(f'results*{suffix}'))
    assert sorted(path.name for path in written_paths) == [path.name for path in stored_paths]
    for stored_path in stored_paths:
        actual = read_without_version_and_date(Path(stored_path.name))
        assert actual == read_without_version_and_date(stored_path)


@pytest.mark.parametrize(
    ('name', 'arguments'),
    [
        ('metrics_segments.json', 'results.json segments.json'),
        (
            'metrics_segments_partial.json',
            'results.json segments.json --reviewed reviewed.csv --ignore ignored.csv '
            '--unlisted-videos reviewed --tiou 0.5 0.75',
        ),
        ('metrics_segments_from_csv.json', 'results.csv segments.json --skip-label sit'),
        ('metrics_points.json', 'results.json points.csv'),
    ],
)
def test_evaluate_reproduces_stored_metrics(name, arguments):
    Path(name).write_bytes(Path(name).read_bytes()[:100])  # Only the file signature remains.
    assert main(['evaluate', *arguments.split(), '--out', name]) == 0
    metrics = load_metrics(Path(name))
    assert metrics.pop('is_ap_lower_bound', False) == arguments.startswith('results.csv')
    assert metrics == load_metrics(FIXTURE_DIRECTORY / name)


@pytest.mark.parametrize(
    ('name', 'arguments'),
    [
        ('summary.csv', 'results.json'),
        (
            'summary_binned.csv',
            'results.json --bin-seconds 20 --reviewed reviewed.csv --unlisted-videos reviewed',
        ),
        ('summary_from_csv.csv', 'results.csv --min-score 0.4'),
        ('summary_from_boris.csv', 'results.boris'),
        ('summary_from_elan.csv', 'results.b.eaf'),
        ('summary_from_points.csv', 'points.csv --durations 60'),
    ],
)
def test_summarize_reproduces_stored_table(name, arguments):
    Path(name).write_bytes(Path(name).read_bytes().splitlines(keepends=True)[0])  # The header.
    assert main(['summarize', *arguments.split(), '--out', name]) == 0
    stored_lines = (FIXTURE_DIRECTORY / name).read_text().splitlines()
    for line, stored_line in zip(Path(name).read_text().splitlines(), stored_lines, strict=True):
        assert f'{line},'.startswith(f'{stored_line},')  # Later columns are appended.

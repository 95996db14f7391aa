"""Evaluate the default recipe on the routes that users take: `init`, `train` and `predict`.

    python benchmarks/defaults.py [DATASET ...] [--seeds 0 1 2] [--keep DIR]

Every setting is the default, so each run is cross-validated. With --keep, the features and the
finished runs are reused. It needs the public data (see real_datasets.py).
"""

import argparse
import json
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
from markdown_table import format_mean_and_std, print_table
from real_datasets import SHARED_DIR, get_dataset_dir, read_stride
from timing import suppress_output, time_call

from mmspl.apis import init_localizer
from mmspl.apis.extract import extract
from mmspl.apis.init import init_config, init_config_from_tracks, init_config_from_videos
from mmspl.apis.predict import predict
from mmspl.apis.train import train
from mmspl.cross_validation.config import format_settings
from mmspl.cross_validation.result import CrossValidationResult
from mmspl.engine.checkpoints import read_cross_validation
from mmspl.fileio.annotations import read_segments
from mmspl.fileio.annotations.point_sampling import sample_points, write_point_table
from mmspl.fileio.results import Results
from mmspl.models import PointLocalizer
from mmspl.scoring import score_clicks, score_segmentation, score_segments
from mmspl.structures import Segments

TRACK_FRAME_RATES = {'rats': 30, 'mouse_objects': 25, 'mouse_pair': 30}
VIDEO_DATASETS = ('golf', 'ucf')
FEATURE_DATASETS = ('gaze', 'hapt', 'gtea_s1', 'gtea_s2', 'breakfast')
# `NAME:N` replaces a dataset's points by a uniform draw with seed N.
DATASETS = (*TRACK_FRAME_RATES, 'mouse_pair:1', 'mouse_pair:2', *VIDEO_DATASETS, *FEATURE_DATASETS)
# The published protocol of Breakfast. Other datasets are compared at 1,000 frames per second.
FRAME_OPTIONS: dict[str, dict[str, Any]] = {
    'breakfast': {'frame_rate': 15, 'background_is_class': True}
}
MIN_TEST_INSTANCES = 5
MAX_LISTED_CLASSES = 4
TEST_POINT_DRAWS = 10
STATEMENT_TOLERANCE = 0.1

Metrics = dict[str, Any]


def get_data_dir(name: str) -> Path:
    """Return the directory of a dataset's recordings or features."""
    if name in TRACK_FRAME_RATES:
        return SHARED_DIR / 'data/tracks' / name
    return SHARED_DIR / 'data/videos' / name if name in VIDEO_DATASETS else get_dataset_dir(name)


def write_config(data_dir: Path, point_seed: str, directory: Path) -> Path:
    """Run `mmspl init` on a training split, and return the config's path."""
    name, config = data_dir.name, directory / 'config.py'
    inputs, points = data_dir / 'train', data_dir / 'points.csv'
    if point_seed:
        points = directory / 'points.csv'
        segments = read_segments(data_dir / 'train_segments.json')
        write_point_table(points, sample_points(segments, 'uniform', int(point_seed)))
    if name in TRACK_FRAME_RATES:
        return init_config_from_tracks(config, inputs, points, TRACK_FRAME_RATES[name], force=True)
    if name in VIDEO_DATASETS:
        return init_config_from_videos(config, inputs, points, force=True)
    return init_config(config, inputs, points, read_stride(data_dir), force=True)


def predict_test_split(model: PointLocalizer, data_dir: Path, feature_dir: Path) -> Results:
    """Return the ranked detections on a test split."""
    name, inputs, time_base = data_dir.name, data_dir / 'test', None
    if name in TRACK_FRAME_RATES:
        time_base = model.reader.time_base(TRACK_FRAME_RATES[name])
    elif name in VIDEO_DATASETS:  # All seeds share the features.
        extract(inputs, feature_dir, model.reader.extractor)
        inputs = feature_dir
    detections, errors = predict(model, [inputs], 0, time_base)
    if errors:
        raise RuntimeError('\n'.join(map(str, errors)))
    return detections


def score_detections(detections: Results, data_dir: Path, min_score: float) -> Metrics:
    """Return the metrics on a test split, for ranked detections and a default score threshold."""
    ground_truth = read_segments(data_dir / 'test_segments.json')
    scores = score_segments(detections, ground_truth)
    frame_options = FRAME_OPTIONS.get(data_dir.name, {'frame_rate': 1000})
    classes = {
        class_name: row
        for class_name, row in sorted(scores.by_class(min_score).items())
        if row['true'] >= MIN_TEST_INSTANCES
    }
    return {
        'mAP': scores.summary()['mAP@0.1:0.7'],
        **score_segmentation(detections, ground_truth, min_score, **frame_options).summary(),
        'classes': list(classes),
        'count_ratios': [row['found'] / row['true'] for row in classes.values()],
        'duration_ratios': [row['time_ratio'] for row in classes.values()],
    }


def check_statements(
    result: CrossValidationResult,
    detections: Results,
    ground_truth: Segments,
    min_score: float,
    class_names: list[str],
) -> list[bool]:
    """Return whether each out-of-fold precision and recall holds for points in the test split."""
    draws = [
        score_clicks(detections, sample_points(ground_truth, 'uniform', seed)).by_class(min_score)
        for seed in range(TEST_POINT_DRAWS)
    ]
    agreements = []
    for row in result.class_metrics:
        for key, estimate in (('precision', row.precision), ('recall', row.recall)):
            if estimate and row.name in class_names:
                value = np.mean([draw[row.name][key] or 0 for draw in draws]) / 100
                is_close = abs(value - estimate.value) <= STATEMENT_TOLERANCE
                agreements.append(bool(is_close or estimate.low <= value <= estimate.high))
    return agreements


def run_experiment(data_dir: Path, config: Path, seed: int) -> Metrics:
    """Train with one seed, and evaluate the predictions on the test split."""
    work_dir = config.with_name(f'seed_{seed}')
    start_time = time.process_time()
    wall_seconds, _ = time_call(lambda: train(config, work_dir, seed, {'device': 'cpu'}))
    cpu_seconds = time.process_time() - start_time
    checkpoint = work_dir / 'final.pth'
    result = read_cross_validation(checkpoint)
    assert result is not None

    model = init_localizer(checkpoint, device='cpu')
    detections = predict_test_split(model, data_dir, config.with_name('test_features'))
    min_score = model.default_min_score
    metrics = score_detections(detections, data_dir, min_score)
    ground_truth = read_segments(data_dir / 'test_segments.json')
    statements = check_statements(result, detections, ground_truth, min_score, metrics['classes'])
    return {
        **metrics,
        'statements': statements,
        'selected': format_settings(result.selected_settings),
        'wall_seconds': wall_seconds,
        'cpu_seconds': cpu_seconds,
    }


def collect_runs(dataset: str, seeds: list[int], root_dir: Path) -> list[Metrics]:
    """Return the metrics of each seed, running only the seeds that ``root_dir`` lacks."""
    name, _, point_seed = dataset.partition(':')
    data_dir, directory = get_data_dir(name), root_dir / (name + point_seed)
    paths = {seed: directory / f'seed_{seed}.json' for seed in seeds}
    if missing_seeds := [seed for seed, path in paths.items() if not path.exists()]:
        with suppress_output():
            config = write_config(data_dir, point_seed, directory)
            for seed in missing_seeds:
                paths[seed].write_text(json.dumps(run_experiment(data_dir, config, seed)))
    return [json.loads(path.read_text()) for path in paths.values()]


def format_ratios(runs: list[Metrics], key: str) -> str:
    """Return each class's mean ratio over seeds; for many classes, their median and range."""
    ratios = np.mean([metrics[key] for metrics in runs], axis=0)
    if len(ratios) <= MAX_LISTED_CLASSES:
        return ', '.join(f'{ratio:.2f}' for ratio in ratios)
    return f'{np.median(ratios):.2f} ({ratios.min():.2f} to {ratios.max():.2f})'


def format_row(dataset: str, runs: list[Metrics]) -> list[str]:
    """Return the table row of one dataset."""

    def collect_values(key: str) -> list[Any]:
        return [metrics[key] for metrics in runs]

    statements = np.concatenate(collect_values('statements'))
    selections = Counter(filter(None, collect_values('selected')))
    return [
        dataset,
        *(format_mean_and_std(collect_values(x)) for x in ('mAP', 'frame_F1', 'frame_accuracy')),
        format_ratios(runs, 'count_ratios'),
        format_ratios(runs, 'duration_ratios'),
        f'{statements.sum()} of {len(statements)}',
        ' / '.join(f'{np.mean(collect_values(x)):.0f}' for x in ('wall_seconds', 'cpu_seconds')),
        '; '.join(f'{count} x {settings}' for settings, count in selections.items()),
    ]


def main() -> None:
    """Print the table."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument('datasets', nargs='*', default=DATASETS, help=f'of {", ".join(DATASETS)}')
    parser.add_argument('--seeds', type=int, nargs='+', default=[0, 1, 2], help='the seeds')
    parser.add_argument('--keep', type=Path, metavar='DIR', help='store the runs here')
    args = parser.parse_args()
    header = ['dataset', 'mAP', 'frame F1', 'frame accuracy', 'count / true', 'duration / true']
    header += ['stated', 'wall / CPU s', 'selected']
    with tempfile.TemporaryDirectory() as temporary_dir:
        root_dir = args.keep or Path(temporary_dir)
        rows = (format_row(x, collect_runs(x, args.seeds, root_dir)) for x in args.datasets)
        print_table('The default recipe', header, rows)


if __name__ == '__main__':
    main()

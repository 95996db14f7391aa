"""Measure the time and memory of the commands at one and ten times the size, along each axis.

    python benchmarks/scaling.py [--recipe paper]

The features are generated, in float16 at 10 snippets per second, with 32 channels unless the row
gives another number. Each command runs in a new process, so the times include startup, which the
first row shows. Training runs a fixed number of steps, enough to get past the warmup.
"""

import argparse
import csv
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
from markdown_table import print_table
from timing import describe_cpu, measure_mmspl

from mmspl.fileio.results import write_results
from mmspl.structures import Segments

STEP_COUNT = 20
SNIPPET_SECONDS = 0.1
DETECTION_COUNTS = (100_000, 1_000_000)


class DatasetSize(NamedTuple):
    """The dimensions of a generated dataset."""

    video_count: int
    snippets_per_video: int
    points_per_video: int
    class_count: int
    feature_width: int = 32


DATASET_SIZES = {
    'startup: 4 short videos': DatasetSize(4, 200, 4, 4),
    'one video of 1 hour': DatasetSize(1, 36_000, 360, 4),
    'one video of 10 hours': DatasetSize(1, 360_000, 3600, 4),
    'one point in 1 hour': DatasetSize(1, 36_000, 1, 1),
    'one point in 10 hours': DatasetSize(1, 360_000, 1, 1),
    '1 hour, 2,048 channels': DatasetSize(1, 36_000, 360, 4, 2048),
    '10 hours, 2,048 channels': DatasetSize(1, 360_000, 3600, 4, 2048),
    '1,000 videos, 200 classes': DatasetSize(1000, 100, 2, 200),
    '10,000 videos, 200 classes': DatasetSize(10_000, 100, 2, 200),
    '100 points per video': DatasetSize(8, 4000, 100, 4),
    '1,000 points per video': DatasetSize(8, 4000, 1000, 4),
}


def write_csv(path: Path, rows: list[tuple]) -> None:
    """Write rows, of which the first is the header."""
    with path.open('w', newline='') as file:
        csv.writer(file).writerows(rows)


def write_dataset(directory: Path, size: DatasetSize) -> None:
    """Write noise features with evenly spaced instances, and a point at the center of each."""
    rng = np.random.default_rng(0)
    class_signals = rng.normal(size=(size.class_count, size.feature_width))
    radius = min(15, size.snippets_per_video // size.points_per_video // 3)
    (directory / 'features').mkdir()
    rows: list[tuple] = [('video', 'time', 'label')]
    for video_index in range(size.video_count):
        features = rng.standard_normal((size.snippets_per_video, size.feature_width), np.float32)
        for point_index in range(size.points_per_video):
            center = int((point_index + 0.5) * size.snippets_per_video / size.points_per_video)
            class_index = len(rows) % size.class_count
            features[center - radius : center + radius + 1] += class_signals[class_index]
            time = (center + 0.5) * SNIPPET_SECONDS
            rows.append((f'v{video_index}', f'{time:.2f}', f'c{class_index}'))
        np.save(directory / f'features/v{video_index}.npy', features.astype(np.float16))
    write_csv(directory / 'points.csv', rows)


def measure_command(*arguments: object) -> str:
    """Run an ``mmspl`` command, and return its cost as a table cell."""
    cost = measure_mmspl(*arguments)
    return f'{cost.seconds:.1f} s, {cost.peak_gigabytes:.2f} GB'


def measure_model_commands(directory: Path, size: DatasetSize, recipe: str) -> list[str]:
    """Return the cost of init, check, train, predict and label on a generated dataset."""
    write_dataset(directory, size)
    config, checkpoint = directory / 'config.py', directory / 'final.pth'
    feature_dir = directory / 'features'
    init_flags = [
        f'--features={feature_dir}',
        f'--points={directory / "points.csv"}',
        f'--snippet-seconds={SNIPPET_SECONDS}',
        '--accept=early_events',
        '--layout=TD',
        f'--recipe={recipe}',
    ]
    train_flags = ['--work-dir', directory, '--cfg-options', f'train_cfg.max_iters={STEP_COUNT}']
    predict_flags = ['--out', directory / 'results.json']
    return [
        measure_command('init', *init_flags, '--out', config),
        measure_command('check', config),
        measure_command('train', config, *train_flags),
        measure_command('predict', config, checkpoint, feature_dir, *predict_flags),
        measure_command('label', config, checkpoint, '--out', directory / 'labels.json'),
    ]


def measure_evaluation_commands(directory: Path, detection_count: int) -> list[str]:
    """Return the cost of evaluate, report and points; every 20th detection is ground truth."""
    rng = np.random.default_rng(0)
    videos = [f'v{index // 100}' for index in range(detection_count)]
    class_names = [f'c{index}' for index in rng.integers(0, 200, detection_count)]
    spans = np.cumsum(rng.uniform(1, 300, (detection_count, 2)), axis=1).round(2)
    scores = rng.random(detection_count)
    results_path, gt_path = directory / 'results.json', directory / 'ground_truth.csv'
    write_results(results_path, Segments.from_columns(videos, spans, class_names, scores))
    gt_rows = [(videos[i], *spans[i], class_names[i]) for i in range(0, detection_count, 20)]
    write_csv(gt_path, [('video', 'start', 'end', 'label'), *gt_rows])
    return [
        measure_command('evaluate', results_path, gt_path),
        measure_command('report', results_path, gt_path, '--out', directory / 'report.html'),
        measure_command('points', gt_path, '--mode', 'uniform', '--out', directory / 'points.csv'),
    ]


def main() -> None:
    """Print the scaling tables."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument('--recipe', default='plus')
    recipe = parser.parse_args().recipe

    rows = []
    for name, size in DATASET_SIZES.items():
        with tempfile.TemporaryDirectory() as directory:
            rows.append([name, *measure_model_commands(Path(directory), size, recipe)])
    header = ['', 'init', 'check', 'train', 'predict', 'label']
    print_table(f'{describe_cpu()}, {recipe}', header, rows)

    rows = []
    for count in DETECTION_COUNTS:
        with tempfile.TemporaryDirectory() as directory:
            cells = measure_evaluation_commands(Path(directory), count)
        rows.append([f'{count:,} detections', *cells])
    print_table(describe_cpu(), ['', 'evaluate', 'report', 'points'], rows)


if __name__ == '__main__':
    main()

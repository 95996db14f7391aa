"""Measure the memory and time of training and testing at the size of ActivityNet-1.3.

    python benchmarks/activitynet.py [--data DIR] [--fraction 0.1]

The shipped config runs for a few steps on 10,000 training and 4,500 test videos of 200 classes.
They last 2 minutes on average, and their 2,048-d float16 features take 11 GB on disk. Those are
generated, so they measure cost only, not accuracy.
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
import torch
from markdown_table import print_table
from timing import REPOSITORY_ROOT, describe_cpu, measure_mmspl

from mmspl.apis.config import load_config

CONFIG_PATH = REPOSITORY_ROOT / 'configs/spl_loc_plus_activitynet.py'
VIDEO_COUNTS = {'train': 10_000, 'test': 4500}
FEATURE_WIDTH = 2048
SNIPPET_SECONDS = 0.64
MIN_SNIPPETS, MAX_SNIPPETS = 30, 340
# Each snippet is one of this many noise vectors, because drawing all values would take minutes.
NOISE_ROW_COUNT = 20_000
STEP_COUNT = 30


def write_dataset(data_root: Path, fraction: float) -> None:
    """Write videos with one or two instances of one class each, in HR-Pro's layout."""
    class_names = load_config(CONFIG_PATH).train_dataloader.dataset.classes
    rng, generator = np.random.default_rng(0), torch.Generator().manual_seed(0)
    noise = torch.randn(NOISE_ROW_COUNT, FEATURE_WIDTH, generator=generator).half()
    class_signals = 0.5 * torch.randn(len(class_names), FEATURE_WIDTH, generator=generator).half()
    database = {}
    for split, video_count in VIDEO_COUNTS.items():
        feature_directory = data_root / 'features' / split
        feature_directory.mkdir(parents=True, exist_ok=True)
        videos = [f'v_{split}_{index}' for index in range(round(fraction * video_count))]
        (data_root / f'split_{split}.txt').write_text('\n'.join(videos))
        for index, video in enumerate(videos):
            length, class_index = rng.integers(MIN_SNIPPETS, MAX_SNIPPETS), index % len(class_names)
            features = noise[rng.choice(NOISE_ROW_COUNT, length, replace=False)]
            edges = np.sort(rng.choice(length, 2 * rng.integers(1, 3), replace=False))
            annotations = []
            for start, end in edges.reshape(-1, 2).tolist():
                features[start:end] += class_signals[class_index]
                segment = [start * SNIPPET_SECONDS, end * SNIPPET_SECONDS]
                annotations.append({'segment': segment, 'label': class_names[class_index]})
            np.save(feature_directory / f'{video}.npy', features.numpy())
            duration = length * SNIPPET_SECONDS
            database[video] = {'subset': split, 'duration': duration, 'annotations': annotations}
    (data_root / 'gt_full.json').write_text(json.dumps({'database': database}))


def main() -> None:
    """Print the cost of ``mmspl train`` and ``mmspl test``."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument('--data', type=Path, help='cache the generated data here')
    parser.add_argument('--fraction', type=float, default=1, help='of the number of videos')
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as work_dir:
        data_root = args.data or Path(work_dir, 'data')
        if not (data_root / 'gt_full.json').exists():
            write_dataset(data_root, args.fraction)
        options = [
            f'data_root={data_root}',
            'label_set=uniform',
            f'train_cfg.max_iters={STEP_COUNT}',
        ]
        flags = ['--work-dir', work_dir, '--cfg-options', *options]
        costs = {
            'train': measure_mmspl('train', CONFIG_PATH, *flags),
            'test': measure_mmspl('test', CONFIG_PATH, Path(work_dir, 'final.pth'), *flags),
        }
    rows = [
        [command, f'{cost.seconds:.0f}', f'{cost.peak_gigabytes:.2f}']
        for command, cost in costs.items()
    ]
    print_table(describe_cpu(), ['', 'seconds', 'peak GB'], rows)


if __name__ == '__main__':
    main()

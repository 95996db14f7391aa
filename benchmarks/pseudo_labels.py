"""Measure the pseudo labels of each training set against its ground truth.

    python benchmarks/pseudo_labels.py [DATASET ...] [--ablation]

It needs the public data (see real_datasets.py). The labeler never reads the ground truth.
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from defaults import DATASETS, get_data_dir, write_config
from markdown_table import print_table
from timing import suppress_output

from mmspl.apis.label import label
from mmspl.apis.train import train
from mmspl.fileio.annotations import read_segments
from mmspl.scoring import compute_mean_tiou

# The stream weights that cross-validation selects, where they are not the default.
SELECTED_STREAM_WEIGHTS = {'mouse_objects': (1, 1, 1)}
LABELER_VARIANTS: dict[str, dict[str, Any]] = {
    'default': {},
    'uncalibrated, in-sample Gaussians': {
        'model.labeler.max_length_offset': 0,
        'model.labeler.cross_fit_gaussians': False,
    },
}


def measure_labels(dataset: str, variant_names: list[str], directory: Path) -> Iterator[str]:
    """Yield, for each variant, the mean tIoU and the total length relative to the ground truth."""
    # The labels are final before the first step.
    options: dict[str, Any] = {'train_cfg.max_iters': 2, 'cross_validation': None, 'device': 'cpu'}
    name, _, point_seed = dataset.partition(':')
    if name in SELECTED_STREAM_WEIGHTS:
        options['model.stream_weights'] = SELECTED_STREAM_WEIGHTS[name]
    config = write_config(get_data_dir(name), point_seed, directory)
    ground_truth = read_segments(get_data_dir(name) / 'train_segments.json')
    for index, variant_name in enumerate(variant_names):
        work_dir = directory / str(index)
        train(config, work_dir, 0, options | LABELER_VARIANTS[variant_name])
        labels = label(config, work_dir / 'final.pth', 'cpu')
        length_ratio = np.diff(labels.spans).sum() / np.diff(ground_truth.spans).sum()
        yield f'{compute_mean_tiou(labels, ground_truth):.1f} / {length_ratio:.2f}'


def build_row(name: str, variant_names: list[str]) -> list[str]:
    """Return the table row of one dataset."""
    with tempfile.TemporaryDirectory() as directory, suppress_output():
        return [name, *measure_labels(name, variant_names, Path(directory))]


def main() -> None:
    """Print the table."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument('datasets', nargs='*', default=DATASETS)
    parser.add_argument('--ablation', action='store_true', help='also run without calibration')
    args = parser.parse_args()
    variant_names = list(LABELER_VARIANTS) if args.ablation else ['default']
    rows = (build_row(name, variant_names) for name in args.datasets)
    print_table('Pseudo labels: tIoU / length ratio', ['dataset', *variant_names], rows)


if __name__ == '__main__':
    main()

"""Print how far the test recordings of configs are from their training data.

Usage: ``python benchmarks/distribution.py CONFIG...``, with configs from ``mmspl init``.
"""

import sys

import numpy as np
import torch

from mmspl.apis import load_config
from mmspl.datasets import PointDataset, get_dataset_config
from mmspl.models.input_distribution import InputDistribution
from mmspl.models.necks.standardizer import Standardizer


def build_dataset(cfg, split):
    """Return the dataset of a split."""
    settings = dict(get_dataset_config(cfg, split))
    del settings['type']
    return PointDataset(**settings)


def measure_config(path):
    """Return a table row with the distances and rejections of a config's test recordings."""
    cfg = load_config(path)
    train, test = build_dataset(cfg, 'train'), build_dataset(cfg, 'test')
    spec = train.spec
    standardizer = Standardizer(spec.width, cfg.model.get('stream_weights', ()), spec.stream_widths)
    standardizer.fit(torch.as_tensor(train[index]['inputs']) for index in range(len(train)))
    distribution = InputDistribution(spec.width)
    distribution.fit(train, standardizer)
    samples = []
    for index in range(len(test)):
        batch = test[index]
        distribution.check_sample(batch['inputs'], batch['data_samples'], 4096)
        samples.append(batch['data_samples'])
    max_distance = max(sample.distribution_distance or 0 for sample in samples)
    rejected_count = sum(sample.is_out_of_distribution for sample in samples)
    seconds = sum(np.diff(sample.invalid_intervals).sum() for sample in samples)
    return f'| {path} | {len(samples)} | {max_distance:.2f} | {rejected_count} | {seconds:.1f} |'


if __name__ == '__main__':
    print('| config | recordings | largest distance | out of distribution | invalid seconds |')
    for config_path in sys.argv[1:]:
        print(measure_config(config_path), flush=True)

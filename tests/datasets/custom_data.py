"""A small, valid custom dataset into which tests inject errors."""

import json

import numpy as np

from mmspl.datasets import PointDataset

STRIDE = 0.5
LENGTHS = {'anna': 200, 'boris': 240, 'chen': 160, 'dara': 220}
TEST_LENGTHS = {'emil': 180, 'farah': 210}
LABELS = ('jump', 'wave')


def write_custom_data(directory):
    """Write train/, test/, clicks.csv and truth.json, and return the directory."""
    rng = np.random.default_rng(0)
    for split, lengths in (('train', LENGTHS), ('test', TEST_LENGTHS)):
        (directory / split).mkdir(parents=True)
        for name, length in lengths.items():
            np.save(directory / split / f'{name}.npy', rng.normal(size=(length, 6)).astype('f4'))
    write_points(directory)
    database = {
        name: {
            'duration': length * STRIDE,
            'annotations': [
                {'segment': [time - 1, time + 1], 'label': LABELS[index % 2]}
                for index, time in enumerate(_make_event_times(length))
            ],
        }
        for name, length in TEST_LENGTHS.items()
    }
    (directory / 'truth.json').write_text(json.dumps({'database': database}))
    return directory


def write_points(directory, time_scale=1, extra_rows=()):
    """Write clicks.csv with 80 points on lines 2 to 81, followed by ``extra_rows``."""
    rows = [
        f'{name}.mp4,{time * time_scale:.4f},{LABELS[index % 2]}'
        for name, length in LENGTHS.items()
        for index, time in enumerate(_make_event_times(length))
    ]
    write_point_rows(directory, [*rows, *extra_rows])


def write_point_rows(directory, rows):
    """Write clicks.csv with these rows of video,time,label."""
    (directory / 'clicks.csv').write_text('\n'.join(['video,time,label', *rows]), 'utf-8')


def build_training_dataset(directory, **settings):
    """Return the dataset of train/ and clicks.csv, with ``settings`` over the defaults."""
    defaults = {'features': 'train', 'points': 'clicks.csv', 'time_base': {'stride': STRIDE}}
    return PointDataset(data_root=directory, **defaults | settings)


def _make_event_times(length):
    """Return 20 evenly spaced times in a video of ``length`` snippets."""
    return np.linspace(2, length * STRIDE - 2, 20).round(2).tolist()

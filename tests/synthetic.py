"""A small synthetic dataset. It exercises the code paths, and does not measure accuracy."""

import csv
from pathlib import Path

import numpy as np

CLASSES = ('jump', 'sit', 'throw', 'wave')
SNIPPET_SECONDS = 0.5
_SUB_ACTION_COUNT = 3


def write_synthetic_dataset(
    directory: Path, videos: tuple[int, int] = (24, 12), actions: int = 6, width: int = 32
) -> None:
    """Write features to ``train/`` and ``test/``, ``clicks.csv`` and ``test_segments.csv``.

    Each action consists of three sub-actions, each a mean feature vector plus Gaussian noise.

    Args:
        directory: The output directory.
        videos: The number of training videos and of test videos.
        actions: The number of action instances per video.
        width: The feature dimension.
    """
    rng = np.random.default_rng(0)
    class_means = rng.normal(size=(len(CLASSES), 1, width))
    sub_action_means = class_means + rng.normal(size=(len(CLASSES), _SUB_ACTION_COUNT, width))
    point_rows: list[tuple] = [('video', 'time', 'label')]
    segment_rows: list[tuple] = [('video', 'start', 'end', 'label')]
    for split, video_count in zip(('train', 'test'), videos, strict=True):
        (directory / split).mkdir(parents=True, exist_ok=True)
        for index in range(video_count):
            name = f'{split}_{index:02d}'
            # Background and actions alternate, beginning and ending with background.
            boundaries = np.cumsum(rng.integers(6, 24, size=2 * actions + 1))
            features = rng.normal(size=(boundaries[-1], width))
            labels = rng.permutation(np.arange(index, index + actions) % len(CLASSES))
            for label, (start, end) in zip(labels, boundaries[:-1].reshape(-1, 2), strict=True):
                sub_actions = np.arange(end - start) * _SUB_ACTION_COUNT // (end - start)
                features[start:end] += 0.5 * sub_action_means[label, sub_actions]
                start_time, end_time = start * SNIPPET_SECONDS, end * SNIPPET_SECONDS
                if split == 'train':
                    time = rng.uniform(start_time, end_time - 0.01)
                    point_rows.append((name, f'{time:.2f}', CLASSES[label]))
                else:
                    segment_rows.append((name, start_time, end_time, CLASSES[label]))
            np.save(directory / split / f'{name}.npy', features.astype(np.float32))
    for name, rows in (('clicks.csv', point_rows), ('test_segments.csv', segment_rows)):
        with (directory / name).open('w', newline='') as file:
            csv.writer(file).writerows(rows)

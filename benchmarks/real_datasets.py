"""The real datasets in the public data directory, and harder variants of them.

A dataset is a directory with ``train/`` and ``test/`` features, ``points.csv``,
``snippet_seconds.txt``, ``train_segments.json`` and ``test_segments.json``. Every variant keeps
real features and real ground truth.
"""

import csv
import json
import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.io import loadmat

from mmspl.fileio.annotations import read_points

SHARED_DIR = Path(os.environ.get('MMSPL_SHARED', Path(__file__).resolve().parents[2] / 'shared'))
CLEAN_DATASETS = ('gtea_s1', 'gtea_s2', 'hapt')
BASE_DATASETS = (*CLEAN_DATASETS, 'golf_motion', 'ucf_motion', 'rats_pose')
HAPT_TRANSITIONS = (
    'stand_to_sit',
    'sit_to_stand',
    'sit_to_lie',
    'lie_to_sit',
    'stand_to_lie',
    'lie_to_stand',
)
GTEA_FPS = 15


class Point(NamedTuple):
    """A point annotation, in seconds."""

    time: float
    class_name: str


class Segment(NamedTuple):
    """A ground-truth segment, in seconds."""

    start: float
    end: float
    class_name: str


@dataclass
class Recording:
    """The (T, D) features of one video, with its points and ground truth."""

    name: str
    features: np.ndarray
    points: list[Point]
    segments: list[Segment]


@dataclass
class Dataset:
    """The recordings of both splits, and their snippet stride in seconds."""

    stride: float
    train: list[Recording]
    test: list[Recording]

    def map_recordings(self, transform: Callable[[Recording], Recording]) -> 'Dataset':
        """Return a copy with ``transform`` applied to the training, then the test recordings."""
        train = [transform(recording) for recording in self.train]
        test = [transform(recording) for recording in self.test]
        return replace(self, train=train, test=test)

    def write_files(self, directory: Path) -> None:
        """Write the dataset's files, with annotations clipped to the length of the features."""
        self._write_split(directory, 'train', self.train)
        self._write_split(directory, 'test', self.test)
        point_rows = [
            (recording.name, *point)
            for recording in self.train
            for point in recording.points
            if point.time < len(recording.features) * self.stride
        ]
        with (directory / 'points.csv').open('w', newline='') as file:
            csv.writer(file).writerows([('video', 'time', 'label'), *point_rows])
        (directory / 'snippet_seconds.txt').write_text(repr(self.stride))

    def _write_split(self, directory: Path, split: str, recordings: list[Recording]) -> None:
        (directory / split).mkdir(parents=True)
        database = {}
        for recording in recordings:
            np.save(directory / split / f'{recording.name}.npy', recording.features)
            duration = len(recording.features) * self.stride
            annotations = [
                dict(segment=[start, min(end, duration)], label=class_name)
                for start, end, class_name in recording.segments
                if start < duration
            ]
            database[recording.name] = dict(duration=duration, annotations=annotations)
        (directory / f'{split}_segments.json').write_text(json.dumps(dict(database=database)))


def get_dataset_dir(name: str) -> Path:
    """Return the directory of one of ``BASE_DATASETS``."""
    return SHARED_DIR / 'data/sets' / name


def read_stride(dataset_dir: Path) -> float:
    """Return a dataset's snippet stride in seconds."""
    return float((dataset_dir / 'snippet_seconds.txt').read_text())


def load_dataset(name: str, suffix: str = '') -> Dataset:
    """Load one of ``BASE_DATASETS``, with the annotation files whose stems end in ``suffix``."""
    directory = get_dataset_dir(name)
    points_by_video = _read_points_by_video(directory / f'points{suffix}.csv')

    def load_split(split: str) -> list[Recording]:
        ground_truth = json.loads((directory / f'{split}_segments{suffix}.json').read_text())
        recordings = []
        for video, entry in ground_truth['database'].items():
            features = np.load(directory / split / f'{video}.npy')
            segments = [Segment(*x['segment'], x['label']) for x in entry['annotations']]
            recordings.append(Recording(video, features, points_by_video.get(video, []), segments))
        return recordings

    return Dataset(read_stride(directory), load_split('train'), load_split('test'))


def _read_points_by_video(path: Path) -> dict[str, list[Point]]:
    points = read_points(path)
    return {
        video: [Point(float(points.times[i]), points.labels[points.label_ids[i]]) for i in rows]
        for video, rows in points.iter_video_rows()
    }


def use_gtea_annotator(dataset: Dataset, annotator: int) -> Dataset:
    """Replace the points with those of another of SF-Net's annotators."""
    points = _read_points_by_video(SHARED_DIR / f'data/published/sf_net/GTEA{annotator}.txt')
    return dataset.map_recordings(lambda x: replace(x, points=points.get(x.name, [])))


def sample_uniform_points(dataset: Dataset) -> Dataset:
    """Replace the points with one uniform sample from each segment."""
    rng = np.random.default_rng(0)

    def sample_points(recording: Recording) -> Recording:
        points = [Point(rng.uniform(x.start, x.end), x.class_name) for x in recording.segments]
        return replace(recording, points=points)

    return dataset.map_recordings(sample_points)


def pool_gtea_frames(dataset: Dataset, frame_count: int) -> Dataset:
    """Rebuild GTEA's snippets as the mean of ``frame_count`` per-frame features."""

    def pool_features(recording: Recording) -> Recording:
        path = SHARED_DIR / f'data/published/tcn_gtea/Split_1/{recording.name}.mat'
        frames = loadmat(path)['A']
        snippet_count = len(frames) // frame_count
        snippets = frames[: snippet_count * frame_count].reshape(snippet_count, frame_count, -1)
        return replace(recording, features=snippets.astype(np.float32).mean(axis=1))

    return replace(dataset.map_recordings(pool_features), stride=frame_count / GTEA_FPS)


def keep_ten_recordings(dataset: Dataset) -> Dataset:
    """Keep every fourth training recording, up to ten."""
    return replace(dataset, train=dataset.train[::4][:10])


def add_point_noise(
    dataset: Dataset, mislabel_probability: float = 0, drop_probability: float = 0
) -> Dataset:
    """Drop points, and give points a random other class, each independently."""
    rng = np.random.default_rng(0)
    class_names = sorted({point.class_name for x in dataset.train for point in x.points})

    def add_noise(recording: Recording) -> Recording:
        points = []
        for time, class_name in recording.points:
            if rng.random() < drop_probability:
                continue
            if rng.random() < mislabel_probability:
                other_classes = [name for name in class_names if name != class_name]
                class_name = str(rng.choice(other_classes))
            points.append(Point(time, class_name))
        return replace(recording, points=points)

    return dataset.map_recordings(add_noise)


def keep_half_of_videos(dataset: Dataset) -> Dataset:
    """Keep a random half of the training recordings, with all their points."""
    count = len(dataset.train)
    selected_indices = np.random.default_rng(0).permutation(count)[: count // 2]
    return replace(dataset, train=[dataset.train[i] for i in sorted(selected_indices)])


def add_annotation_lag(dataset: Dataset, seconds: float) -> Dataset:
    """Delay each point by a normal sample with mean ``seconds`` and a quarter of that as std."""
    rng = np.random.default_rng(0)

    def shift_points(recording: Recording) -> Recording:
        points = [
            Point(time + rng.normal(seconds, seconds / 4), class_name)
            for time, class_name in recording.points
        ]
        return replace(recording, points=points)

    return dataset.map_recordings(shift_points)


def keep_classes(dataset: Dataset, class_names: tuple[str, ...]) -> Dataset:
    """Turn all other classes into background."""

    def filter_annotations(recording: Recording) -> Recording:
        return replace(
            recording,
            points=[x for x in recording.points if x.class_name in class_names],
            segments=[x for x in recording.segments if x.class_name in class_names],
        )

    return dataset.map_recordings(filter_annotations)


def make_rare_action_dataset(dataset: Dataset) -> Dataset:
    """Keep one short HAPT class, in recordings of over half an hour; one per split lacks it."""
    dataset = keep_classes(dataset, ('sit_to_stand',))
    group_size = 7

    def concatenate_split(split: str, recordings: list[Recording]) -> list[Recording]:
        groups = [recordings[i : i + group_size] for i in range(0, len(recordings), group_size)]
        groups[-1] = [_extract_trailing_background(x, dataset.stride) for x in groups[-1]]
        return [
            _concatenate_recordings(f'{split}_{index}', group, dataset.stride)
            for index, group in enumerate(groups)
        ]

    train, test = concatenate_split('train', dataset.train), concatenate_split('test', dataset.test)
    return Dataset(dataset.stride, train, test)


def pad_test_recordings(dataset: Dataset) -> Dataset:
    """Put half an hour of the test set's background before and after each test recording."""
    background = np.concatenate(
        [_extract_trailing_background(x, dataset.stride).features for x in dataset.test]
    )
    padding_shape = int(1800 / dataset.stride), background.shape[1]
    padding = Recording('', np.resize(background, padding_shape), [], [])
    test = [
        _concatenate_recordings(x.name, [padding, x, padding], dataset.stride) for x in dataset.test
    ]
    return replace(dataset, test=test)


def _concatenate_recordings(name: str, recordings: list[Recording], stride: float) -> Recording:
    result = Recording(name, np.concatenate([x.features for x in recordings]), [], [])
    first_snippet = 0
    for recording in recordings:
        offset = stride * first_snippet
        result.points += [Point(x.time + offset, x.class_name) for x in recording.points]
        result.segments += [
            Segment(x.start + offset, x.end + offset, x.class_name) for x in recording.segments
        ]
        first_snippet += len(recording.features)
    return result


def _extract_trailing_background(recording: Recording, stride: float) -> Recording:
    """Return the part of a recording that starts 10 snippets after its last segment."""
    last_end = max((segment.end for segment in recording.segments), default=0)
    return Recording(recording.name, recording.features[int(last_end / stride) + 10 :], [], [])


# The name of a base dataset, and a transform of it.
Variant = tuple[str, Callable[[Dataset], Dataset]]

ROBUSTNESS_VARIANTS: dict[str, Variant] = {
    **{
        f'GTEA, annotator {number}': ('gtea_s1', partial(use_gtea_annotator, annotator=number))
        for number in (2, 3, 4)
    },
    'GTEA, uniform points': ('gtea_s1', sample_uniform_points),
    **{
        f'GTEA, {count}-frame snippets': ('gtea_s1', partial(pool_gtea_frames, frame_count=count))
        for count in (1, 8, 16)
    },
    'GTEA, 5% mislabeled points': ('gtea_s1', partial(add_point_noise, mislabel_probability=0.05)),
    'HAPT, 10 recordings': ('hapt', keep_ten_recordings),
    'HAPT, 5% mislabeled points': ('hapt', partial(add_point_noise, mislabel_probability=0.05)),
    'HAPT, transitions only': ('hapt', partial(keep_classes, class_names=HAPT_TRANSITIONS)),
}
MISSING_POINT_VARIANTS: dict[str, Variant] = {
    f'{name}, 30% missing': (name, partial(add_point_noise, drop_probability=0.3))
    for name in BASE_DATASETS
}
HALF_POINT_VARIANTS: dict[str, Variant] = {
    f'{name}, half of the points': (name, partial(add_point_noise, drop_probability=0.5))
    for name in BASE_DATASETS
}
HALF_VIDEO_VARIANTS: dict[str, Variant] = {
    f'{name}, half of the videos': (name, keep_half_of_videos) for name in BASE_DATASETS
}
LAG_VARIANTS: dict[str, Variant] = {
    f'{name}, 1 s late': (name, partial(add_annotation_lag, seconds=1.0))
    for name in ('gtea_s1', 'hapt', 'rats_pose')
}
MULTI_LABEL_VARIANTS: dict[str, Variant] = {
    'rats_pose, nested': ('rats_pose', lambda _: load_dataset('rats_pose', '_nested'))
}
RARE_EVENT_VARIANTS: dict[str, Variant] = {
    'one rare action': ('hapt', make_rare_action_dataset),
    'HAPT, transitions only': ROBUSTNESS_VARIANTS['HAPT, transitions only'],
    'the same, each in an hour of background': (
        'hapt',
        lambda dataset: pad_test_recordings(keep_classes(dataset, HAPT_TRANSITIONS)),
    ),
}
ALL_VARIANTS = (
    ROBUSTNESS_VARIANTS
    | MISSING_POINT_VARIANTS
    | HALF_POINT_VARIANTS
    | HALF_VIDEO_VARIANTS
    | LAG_VARIANTS
    | MULTI_LABEL_VARIANTS
    | RARE_EVENT_VARIANTS
)


def prepare_dataset(name: str, temporary_dir: Path) -> Path:
    """Return the directory of a dataset. A variant is first written below ``temporary_dir``."""
    if name in BASE_DATASETS:
        return get_dataset_dir(name)
    base_name, transform = ALL_VARIANTS[name]
    directory = temporary_dir / 'dataset'
    transform(load_dataset(base_name)).write_files(directory)
    return directory

"""Evaluate the video features on real recordings: each stream, both, and transcoded test videos.

    python benchmarks/videos.py [DATASET ...] [--seeds 3] [--keep DIR]

Each run is `mmspl init --videos`, `train` and `test`, with all defaults. A single-stream row takes
its columns from the default features, which equals what `--backbone motion` or `appearance`
extracts. Motion from other videos simulates actions that only appearance discriminates. It needs
the public data (see real_datasets.py).
"""

import argparse
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import av
import cv2
import numpy as np
from experiments import compute_average_map, train_model
from markdown_table import format_mean_and_std, print_table
from real_datasets import SHARED_DIR
from timing import suppress_output

from mmspl.apis.extract import extract
from mmspl.apis.init import init_config, init_config_from_videos
from mmspl.fileio.features import read_sidecar, write_features
from mmspl.structures import TimeBase
from mmspl.video.decoding import open_video

DATASET_NAMES = ('golf', 'ucf')
STREAM_NAMES = ('appearance', 'motion')


class Transcoding(NamedTuple):
    """A transform of each (H, W, 3) frame, the output frame rate, and x264's CRF."""

    transform: Callable[[np.ndarray], np.ndarray] = np.copy
    fps: int = 30
    crf: int = 23


def pad_frame(frame: np.ndarray, vertical: int = 0, horizontal: int = 0) -> np.ndarray:
    """Add black borders, with these widths in pixels on each side."""
    return np.pad(frame, [(vertical, vertical), (horizontal, horizontal), (0, 0)])


def resize_frame(frame: np.ndarray, size: int) -> np.ndarray:
    """Resize a frame to a square."""
    return cv2.resize(frame, (size, size), interpolation=cv2.INTER_LANCZOS4)


# These apply to the golf clips, which are 160 x 160 at 30 fps.
TRANSCODINGS = {
    'CRF 32': Transcoding(crf=32),
    '15 fps': Transcoding(fps=15),
    '24 fps': Transcoding(fps=24),
    '60 fps': Transcoding(fps=60),
    '96 x 96': Transcoding(partial(resize_frame, size=96)),
    '480 x 480': Transcoding(partial(resize_frame, size=480)),
    'padded to 16:9': Transcoding(partial(pad_frame, horizontal=62)),
    'padded to portrait': Transcoding(partial(pad_frame, vertical=62)),
}


def transcode_video(source_path: Path, output_path: Path, transcoding: Transcoding) -> None:
    """Re-encode a video, taking the nearest source frame for each output frame."""
    with open_video(source_path) as video:
        frames = [(time, frame.to_ndarray(format='rgb24')) for time, frame in video.iter_frames()]
    source_times = np.array([time for time, _ in frames])
    images = [image for _, image in frames]
    transform, fps, crf = transcoding
    with av.open(str(output_path), 'w') as container:
        stream = container.add_stream('libx264', fps, {'preset': 'veryfast', 'crf': str(crf)})
        stream.codec_context.height, stream.codec_context.width = transform(images[0]).shape[:2]
        for time in np.arange(round(video.end_time * fps)) / fps:
            image = transform(images[np.abs(source_times - time).argmin()])
            frame = av.VideoFrame.from_ndarray(image, 'rgb24')
            container.mux(stream.encode(frame.reformat(format='yuv420p', threads=1)))
        container.mux(stream.encode())


def transcode_directory(source_dir: Path, output_dir: Path, transcoding: Transcoding) -> None:
    """Transcode each video that ``output_dir`` does not have yet."""
    output_dir.mkdir(exist_ok=True)
    for source_path in source_dir.glob('*.mp4'):
        output_path = output_dir / source_path.name
        if not output_path.exists():
            transcode_video(source_path, output_path, transcoding)


def write_single_stream(source_dir: Path, output_dir: Path, stream_index: int) -> None:
    """Copy the features of both splits, keeping only one of their two streams."""
    for path in source_dir.glob('*/*.npy'):
        sidecar = read_sidecar(path)
        streams = np.split(np.load(path), sidecar['stream_widths'][:1], axis=1)
        write_features(
            output_dir / path.relative_to(source_dir),
            streams[stream_index],
            TimeBase(**sidecar['time_base']),
            {'duration': sidecar['duration']},
        )


def write_unrelated_motion(source_dir: Path, output_dir: Path) -> None:
    """Copy the features, replacing each video's motion with a random window of its split's."""
    shutil.copytree(source_dir, output_dir, dirs_exist_ok=True)
    rng = np.random.default_rng(0)
    for split in ('train', 'test'):
        features_by_path = {x: np.load(x) for x in sorted(output_dir.glob(f'{split}/*.npy'))}
        all_features = np.vstack(list(features_by_path.values()))
        for path, features in features_by_path.items():
            appearance_width = read_sidecar(path)['stream_widths'][0]
            rows = (np.arange(len(features)) + rng.integers(len(all_features))) % len(all_features)
            appearance = features[:, :appearance_width]
            motion = all_features[rows, appearance_width:]
            np.save(path, np.hstack([appearance, motion]))


def iter_default_map_values(
    data_dir: Path, feature_dir: Path, seed_count: int, transcodings: dict[str, Transcoding]
) -> Iterator[tuple[str, float]]:
    """Extract the default features into ``feature_dir``; yield the mAP of each test set by name."""
    config = feature_dir.with_suffix('.py')
    init_config_from_videos(
        config, data_dir / 'train', data_dir / 'points.csv', features=feature_dir, force=True
    )
    # The video directory and the feature directory of each test set.
    test_sets = {'both': (data_dir / 'test', feature_dir / 'test')}
    for index, (name, transcoding) in enumerate(transcodings.items()):
        video_dir = feature_dir.with_name(f'transcoded_{index}')
        transcode_directory(data_dir / 'test', video_dir, transcoding)
        test_sets[name] = video_dir, feature_dir.with_name(f'transcoded_{index}_features')

    gt_path = data_dir / 'test_segments.json'
    for seed in range(seed_count):
        model = train_model(config, seed)
        for name, (video_dir, test_feature_dir) in test_sets.items():
            extract(video_dir, test_feature_dir, model.reader.extractor)
            yield name, compute_average_map(model, test_feature_dir, gt_path)


def iter_map_values(
    dataset_name: str, work_dir: Path, seed_count: int
) -> Iterator[tuple[str, float]]:
    """Yield the name and the mAP of each table row, for each seed."""
    data_dir = SHARED_DIR / 'data/videos' / dataset_name
    default_dir = work_dir / 'both'
    transcodings = TRANSCODINGS if dataset_name == 'golf' else {}
    yield from iter_default_map_values(data_dir, default_dir, seed_count, transcodings)

    feature_dirs = {}
    for stream_index, name in enumerate(STREAM_NAMES):
        feature_dirs[name] = work_dir / name
        write_single_stream(default_dir, work_dir / name, stream_index)
    feature_dirs['both, with the motion of other videos'] = work_dir / 'unrelated_motion'
    write_unrelated_motion(default_dir, work_dir / 'unrelated_motion')

    gt_path = data_dir / 'test_segments.json'
    for name, feature_dir in feature_dirs.items():
        config = feature_dir.with_suffix('.py')
        init_config(config, feature_dir / 'train', data_dir / 'points.csv', force=True)
        for seed in range(seed_count):
            yield (
                name,
                compute_average_map(train_model(config, seed), feature_dir / 'test', gt_path),
            )


def main() -> None:
    """Print one table for each dataset."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        'datasets', nargs='*', default=DATASET_NAMES, help=' or '.join(DATASET_NAMES)
    )
    parser.add_argument('--seeds', type=int, default=3, help='the number of seeds')
    parser.add_argument('--keep', type=Path, metavar='DIR', help='cache the features here')
    args = parser.parse_args()
    for dataset_name in args.datasets:
        values_by_row = defaultdict(list)
        with tempfile.TemporaryDirectory() as temporary_dir, suppress_output():
            work_dir = Path(args.keep or temporary_dir, dataset_name)
            for name, value in iter_map_values(dataset_name, work_dir, args.seeds):
                values_by_row[name].append(value)
        rows = [[name, format_mean_and_std(values)] for name, values in values_by_row.items()]
        print_table(dataset_name, ['', 'mAP over tIoU 0.1:0.7'], rows)


if __name__ == '__main__':
    main()

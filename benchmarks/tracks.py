"""Evaluate the pose track features on real recordings, and time them on an hour of tracks.

    python benchmarks/tracks.py [accuracy] [speed] [--seeds 3]

Each run is `mmspl init --tracks`, `train` and `predict`, with all defaults. The accuracy table
needs the public data (see real_datasets.py), and the speed table needs sleap-io.
"""

import argparse
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from experiments import compute_average_map, train_model
from markdown_table import format_mean_and_std, print_table
from real_datasets import SHARED_DIR, get_dataset_dir, read_stride
from timing import REPOSITORY_ROOT, describe_cpu, measure_python, suppress_output

from mmspl.apis.init import init_config, init_config_from_tracks
from mmspl.tracks.track_files import find_tracks, read_tracks

sys.path.insert(0, str(REPOSITORY_ROOT))
from tests.tracks import synthetic_tracks

TRACK_DIR = SHARED_DIR / 'data/tracks/rats'
BASELINE_DIR = get_dataset_dir('rats_pose')
FPS = 30
GAP_FRAMES = 15

# Extracts the track file in argv[1], whose keypoint names are the remaining arguments.
EXTRACTION_PROGRAM = """
import pathlib, sys
from mmspl.tracks.extractor import TrackExtractor
from mmspl.tracks.poses import Skeleton
TrackExtractor(Skeleton(sys.argv[2:]), 0.25, False, True)(pathlib.Path(sys.argv[1]), 30)
"""


def swap_identities(keypoints: np.ndarray) -> np.ndarray:
    """Reverse the order of the animals in a random half of the frames."""
    is_swapped = np.random.default_rng(0).random(len(keypoints)) < 0.5
    return np.where(is_swapped[:, None, None, None], keypoints[:, ::-1], keypoints)


def drop_keypoints(keypoints: np.ndarray) -> np.ndarray:
    """Set each keypoint to NaN in a random 20% of the blocks of ``GAP_FRAMES`` frames."""
    is_dropped = np.random.default_rng(0).random(keypoints[::GAP_FRAMES, ..., :1].shape) < 0.2
    return np.where(is_dropped.repeat(GAP_FRAMES, axis=0)[: len(keypoints)], np.nan, keypoints)


# A transform of the test set's (frames, animals, keypoints, 3) arrays, and the new frame rate.
PERTURBATIONS: dict[str, tuple[Callable[[np.ndarray], np.ndarray], float]] = {
    'camera twice as far': (lambda x: x * [0.5, 0.5, 1], FPS),
    'camera rotated by 90 degrees': (lambda x: x[..., [1, 0, 2]] * [-1, 1, 1], FPS),
    'identities swapped in half the frames': (swap_identities, FPS),
    'each keypoint missing for another 20% of the time': (drop_keypoints, FPS),
    '15 fps': (lambda x: x[::2], 15),
    '10 fps': (lambda x: x[1::3], 10),
}


def write_perturbed_tracks(directory: Path) -> None:
    """Write the test tracks under each perturbation, in a subdirectory of its name."""
    for video, path in find_tracks(TRACK_DIR / 'test').items():
        poses = read_tracks(path)
        for name, (transform, _) in PERTURBATIONS.items():
            synthetic_tracks.write_deeplabcut_csv(
                directory / name / f'{video}.csv',
                transform(poses.animals),
                parts=poses.skeleton.parts,
            )


def iter_map_values(directory: Path, seed_count: int) -> Iterator[tuple[str, float]]:
    """Yield the name and the mAP of each table row, for each seed."""
    gt_path = TRACK_DIR / 'test_segments.json'
    baseline_config = init_config(
        directory / 'baseline.py',
        BASELINE_DIR / 'train',
        BASELINE_DIR / 'points.csv',
        read_stride(BASELINE_DIR),
    )
    track_config = init_config_from_tracks(
        directory / 'tracks.py', TRACK_DIR / 'train', TRACK_DIR / 'points.csv', FPS
    )
    write_perturbed_tracks(directory)
    for seed in range(seed_count):
        model = train_model(baseline_config, seed)
        yield '`rats_pose`', compute_average_map(model, BASELINE_DIR / 'test', gt_path)
        model = train_model(track_config, seed)
        yield '`init --tracks`', compute_average_map(model, TRACK_DIR / 'test', gt_path)
        for name, (_, fps) in PERTURBATIONS.items():
            time_base = model.reader.time_base(fps)
            yield name, compute_average_map(model, directory / name, gt_path, time_base)


def print_accuracy_table(directory: Path, seed_count: int) -> None:
    """Print the mAP on the original and the perturbed test tracks."""
    values_by_row = defaultdict(list)
    with suppress_output():
        for name, value in iter_map_values(directory, seed_count):
            values_by_row[name].append(value)
    rows = [
        [name, format_mean_and_std(values), ', '.join(f'{value:.1f}' for value in values)]
        for name, values in values_by_row.items()
    ]
    print_table('rats: mAP over tIoU 0.1:0.7', ['', 'mAP', 'seeds'], rows)


def print_speed_table(directory: Path) -> None:
    """Print the cost of extracting the features of one file, in each format."""
    keypoint_names = [f'part{index}' for index in range(14)]
    rows = []
    for format_name, write_tracks, suffix, seconds in [
        ('DeepLabCut HDF5', synthetic_tracks.write_deeplabcut_table, '.h5', 1),
        ('DeepLabCut HDF5', synthetic_tracks.write_deeplabcut_table, '.h5', 3600),
        ('DeepLabCut HDF5', synthetic_tracks.write_deeplabcut_table, '.h5', 4 * 3600),
        ('DeepLabCut CSV', synthetic_tracks.write_deeplabcut_csv, '.csv', 3600),
        ('SLEAP analysis HDF5', synthetic_tracks.write_sleap_analysis, '.h5', 3600),
        ('SLEAP .slp', synthetic_tracks.write_sleap_project, '.slp', 3600),
    ]:
        keypoints = synthetic_tracks.simulate_animals(seconds, parts=len(keypoint_names))
        path = write_tracks(directory / f'long{suffix}', keypoints, parts=keypoint_names)
        cost = measure_python('-c', EXTRACTION_PROGRAM, path, *keypoint_names)
        rows.append(
            [
                format_name,
                f'{seconds // 3600} h' if seconds >= 3600 else f'{seconds} s',
                f'{path.stat().st_size / 1e6:.0f}',
                f'{cost.seconds:.1f}',
                f'{cost.peak_gigabytes:.2f}',
            ]
        )
    title = f'Feature extraction: 2 animals with 14 keypoints at 30 fps ({describe_cpu()})'
    print_table(title, ['format', 'length', 'MB', 'seconds', 'peak GB'], rows)


def main() -> None:
    """Print the selected tables."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument('tables', nargs='*', default=['accuracy', 'speed'])
    parser.add_argument('--seeds', type=int, default=3, help='the number of seeds')
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        if 'accuracy' in args.tables:
            print_accuracy_table(Path(directory), args.seeds)
        if 'speed' in args.tables:
            print_speed_table(Path(directory))


if __name__ == '__main__':
    main()

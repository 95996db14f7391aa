"""The benchmarks' real annotation files, with generated features of the true shapes."""

import json
import shutil

import numpy as np

DIRECTORY_NAMES = {'thumos14': 'THUMOS14', 'gtea': 'GTEA', 'beoid': 'BEOID'}
FEATURE_FPS = {'thumos14': 25, 'gtea': 15, 'beoid': 30}
STREAM_WIDTHS = {'hr_pro': {'': 2048}, 'lacp': {'rgb': 1024, 'flow': 1024}}


def get_snippet_counts(shared, name):
    """Return the split and the number of I3D snippets of each video."""
    directory = shared / 'data/published/hr_pro' / DIRECTORY_NAMES[name]
    database = json.loads((directory / 'gt_full.json').read_text())['database']
    return {
        video: (split, int(database[video]['duration'] * FEATURE_FPS[name]) // 16)
        for split in ('train', 'test')
        for video in (directory / f'split_{split}.txt').read_text().split()
    }


def write_i3d_features(shared, name, layout, directory, random_rows=1):
    """Write each video's features in a repository's layout; all but ``random_rows`` are zero."""
    rng = np.random.default_rng(0)
    for video, (split, snippet_count) in get_snippet_counts(shared, name).items():
        for stream, width in STREAM_WIDTHS[layout].items():
            path = directory / split / stream / f'{video}.npy'
            _write_sparse_array(path, (snippet_count, width), rng, random_rows)


def write_benchmark(shared, name, layout, data_root, random_rows=1):
    """Write and return a data root as HR-Pro or LACP publish it, with SF-Net's points added."""
    published = shared / 'data/published'
    source_directory = published / layout / DIRECTORY_NAMES[name]
    renamed_paths = {}
    if not source_directory.exists():  # LACP published only THUMOS14.
        source_directory = published / 'hr_pro' / DIRECTORY_NAMES[name]
        renamed_paths = {
            'gt_full.json': 'gt.json',
            'point_labels/point_gaussian.csv': 'point_gaussian/point_labels.csv',
        }
    sources = {
        path.relative_to(source_directory).as_posix(): path
        for path in source_directory.rglob('*.*')
    }
    point_files = published.glob(f'sf_net/{DIRECTORY_NAMES[name][:4]}*.txt')
    sources |= {path.name: path for path in point_files}
    for relative_path, source in sources.items():
        target = data_root / renamed_paths.get(relative_path, relative_path)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, target)
    write_i3d_features(shared, name, layout, data_root / 'features', random_rows)
    return data_root


def _write_sparse_array(path, shape, rng, random_rows):
    """Write a float16 array whose first rows are random. The rest are zeros in a file hole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    first_rows = rng.random((min(random_rows, shape[0]), shape[1]), np.float32).astype('<f2')
    with path.open('wb') as file:
        header = {'descr': '<f2', 'fortran_order': False, 'shape': shape}
        np.lib.format.write_array_header_1_0(file, header)
        file_size = file.tell() + 2 * shape[0] * shape[1]
        file.write(first_rows.tobytes())
        file.truncate(file_size)

"""Simulated animals, and writers for the track formats of DeepLabCut and SLEAP.

``keypoints`` is always a (frames, animals, body parts, 3) array of x, y and likelihood.
"""

import csv
import pickle

import h5py
import numpy as np

PARTS = ('nose', 'back', 'tail')
SCORER = 'DLC_resnet50_my_DLC_studyJan1shuffle1_1000'


def simulate_animals(seconds=8, fps=30, animals=2, parts=3, speed=1.0):
    """Return keypoints of 60-pixel animals on circles, running in the second half of every 4 s."""
    times = (np.arange(round(seconds * fps)) + 0.5)[:, None, None] / fps
    running_seconds = times // 4 * 2 + (times % 4 - 2).clip(0)
    animal_indices = np.arange(animals)[:, None]
    radii = 150 + 100 * animal_indices
    nose_angles = speed * (0.2 * times + running_seconds) * (1 + 0.3 * animal_indices)
    angles = nose_angles - np.linspace(0, 60, parts) / radii
    x, y = 400 + radii * np.cos(angles), 400 + radii * np.sin(angles)
    return np.stack([x, y, np.full_like(angles, 0.9)], axis=-1).astype(np.float32)


def draw_blank(time):
    """Return a frame for a video of which only the timestamps matter."""
    return np.zeros((16, 16, 3), np.uint8)


def build_columns(keypoints, parts=PARTS, axes=('x', 'y', 'likelihood')):
    """Return DeepLabCut's column names. A single animal has no level for the individual."""
    animal_count = keypoints.shape[1]
    individuals = [(f'rat{index}',) for index in range(animal_count)] if animal_count > 1 else [()]
    return [
        (SCORER, *individual, part, axis)
        for individual in individuals
        for part in parts
        for axis in axes
    ]


def write_deeplabcut_csv(path, keypoints, columns=None, parts=PARTS):
    levels = list(zip(*(columns or build_columns(keypoints, parts)), strict=True))
    level_names = ['scorer', 'individuals', 'bodyparts', 'coords']
    if len(levels) == 3:
        level_names.remove('individuals')
    header = [[name, *level] for name, level in zip(level_names, levels, strict=True)]
    rows = [[frame, *_format_cells(values)] for frame, values in enumerate(keypoints)]
    return _write_rows(path, header + rows)


def write_deeplabcut_table(path, keypoints, pickled_columns=None, parts=PARTS):
    """Write what pandas' ``to_hdf(format='table')`` does."""
    values = keypoints.reshape(len(keypoints), -1)
    rows = np.empty(len(values), [('index', 'i8'), ('values_block_0', 'f8', values.shape[1:])])
    rows['index'], rows['values_block_0'] = np.arange(len(values)), values
    pickled_columns = pickled_columns or pickle.dumps(build_columns(keypoints, parts), 0)
    with h5py.File(path, 'w') as file:
        file['df_with_missing/table'] = rows
        file['df_with_missing'].attrs['pandas_type'] = np.bytes_('frame_table')
        file['df_with_missing/table'].attrs['values_block_0_kind'] = np.bytes_(pickled_columns)
    return path


def write_deeplabcut_fixed(path, keypoints):
    """Write what pandas' ``to_hdf(format='fixed')`` does."""
    levels = list(zip(*build_columns(keypoints), strict=True))
    with h5py.File(path, 'w') as file:
        group = file.create_group('tracks')
        group.attrs.update(
            pandas_type=np.bytes_('frame'), nblocks=1, block0_items_nlevels=len(levels)
        )
        group['axis1'] = np.arange(len(keypoints))
        group['block0_values'] = keypoints.reshape(len(keypoints), -1)
        for index, level in enumerate(levels):
            names, name_indices = np.unique(np.array(level, 'S'), return_inverse=True)
            group[f'block0_items_level{index}'] = names
            group[f'block0_items_label{index}'] = name_indices
    return path


def write_sleap_analysis(path, keypoints, parts=PARTS):
    with h5py.File(path, 'w') as file:
        file['node_names'] = np.array(parts, 'S')
        file['tracks'] = keypoints[..., :2].transpose(1, 3, 2, 0)
        file['point_scores'] = keypoints[..., 2].transpose(1, 2, 0)
        file['track_occupancy'] = np.isfinite(keypoints[..., 0]).any(axis=2).astype(np.uint8)
    return path


def write_sleap_csv(path, keypoints):
    names = [f'{part}.{field}' for part in PARTS for field in ('x', 'y', 'score')]
    rows = [
        [f'track_{animal}', frame, 0.9, *_format_cells(keypoints[frame, animal])]
        for frame, animal in _find_instances(keypoints)
    ]
    return _write_rows(path, [['track', 'frame_idx', 'instance.score', *names], *rows])


def write_sleap_project(path, keypoints, video_count=1, parts=PARTS):
    import sleap_io

    skeleton = sleap_io.Skeleton(list(parts))
    videos = [sleap_io.Video(f'missing{i}.mp4', open_backend=False) for i in range(video_count)]
    labeled_frames = {}
    for frame, animal in _find_instances(keypoints):
        pose = keypoints[frame, animal]
        instance = sleap_io.PredictedInstance.from_numpy(
            pose[:, :2], skeleton, point_scores=pose[:, 2], score=0.9
        )
        if frame not in labeled_frames:
            labeled_frames[frame] = sleap_io.LabeledFrame(videos[frame % video_count], frame)
        labeled_frames[frame].instances.append(instance)
    sleap_io.save_slp(sleap_io.Labels(list(labeled_frames.values())), str(path))
    return path


def _find_instances(keypoints):
    """Return the (frame, animal) pairs that have a detected body part."""
    return np.argwhere(np.isfinite(keypoints[..., 0]).any(axis=2)).tolist()


def _format_cells(values):
    return ['' if np.isnan(value) else value for value in values.ravel().tolist()]


def _write_rows(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open('w', newline='') as file:
        csv.writer(file, lineterminator='\n').writerows(rows)
    return path

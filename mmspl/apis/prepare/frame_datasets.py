"""Import of a dataset in MS-TCN's layout, with the timestamps of Li et al. (2021) as points."""

import csv
import hashlib
import io
import json
from collections.abc import Collection, Mapping, Sequence
from itertools import groupby
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from mmspl.errors import InputError, ValidationReport
from mmspl.fileio.features.pickles import load_pickled_arrays, read_npy_header
from mmspl.fileio.read_errors import translate_read_errors
from mmspl.fileio.text import decode_text, read_bytes
from mmspl.formatting import format_count, format_names
from mmspl.structures.events import ANY_CLASS, NEGATIVE_PREFIX

from .archives import iter_members, translate_archive_errors
from .catalog import GROUND_TRUTH_FILE, FrameLayout
from .progress import ProgressCallback, iter_with_progress
from .staging import create_staging_directory, install_features, install_text_files, stage_member

POINT_FILE = 'timestamps.csv'
# MS-TCN's archive has these three datasets, each with the same subdirectories.
_DATASET_NAMES = ('breakfast', '50salads', 'gtea')
# Breakfast's participants are numbered from P03, and each split tests on 13 consecutive ones.
_FIRST_PARTICIPANT = 3
_PARTICIPANTS_PER_SPLIT = 13


def import_frame_dataset(
    download: Path | str,
    layout: FrameLayout,
    root: Path,
    force: bool,
    progress: ProgressCallback | None = None,
) -> None:
    """Install the features, and convert the frame labels, timestamps and splits.

    Args:
        download: An archive or a directory that contains the dataset at any depth; or, as a
            string, the URL of an archive.
        layout: The dataset's settings.
        root: The data root, which already has the timestamp file.
        force: Whether to replace existing files that differ.
        progress: Called after each file of the download.
    """
    timestamps = _read_timestamps(root / f'{layout.name}_annotation_all.npy', layout)
    file_names = _list_expected_files(timestamps, layout)
    with create_staging_directory(root) as staging_directory:
        with translate_archive_errors(download):
            members = iter_members(download, ['.npy', '.txt', '.bundle'])
            for member in iter_with_progress(members, progress, 'read'):
                name = '/'.join(member.path.parts[-2:])
                if name in file_names and not _is_other_dataset(member.path, layout):
                    stage_member(member, staging_directory / name)
        _validate_staged_files(download, file_names, layout, staging_directory)

        labels = {
            video: _read_words(staging_directory / 'groundTruth' / f'{video}.txt')
            for video in timestamps
        }
        _validate_lengths(download, labels, timestamps, layout, staging_directory)
        texts = _build_split_files(timestamps, layout, staging_directory)
        texts[POINT_FILE] = _format_points(labels, timestamps, layout)
        # The ground truth is installed last, so that it marks a complete import.
        texts[GROUND_TRUTH_FILE] = _format_ground_truth(labels, layout)
        install_features(staging_directory / 'features', root / 'features', force)
        install_text_files(texts, root, force)


def _read_timestamps(path: Path, layout: FrameLayout) -> dict[str, list[int]]:
    """Return each video's annotated frames, in name order, from a file with a verified checksum."""
    with path.open('rb') as file:
        read_npy_header(file)
        (indices_by_file,) = load_pickled_arrays(file).value
    return {
        name.removesuffix('.txt'): [int(index) * layout.timestamp_stride for index in indices]
        for name, indices in sorted(indices_by_file.items())
    }


def _list_expected_files(videos: Collection[str], layout: FrameLayout) -> set[str]:
    """Return the paths that the import needs, relative to the dataset's directory."""
    names = {f'features/{video}.npy' for video in videos}
    names |= {f'groundTruth/{video}.txt' for video in videos}
    if not layout.archive_path:
        names |= {_get_test_list_name(number) for number in range(1, layout.split_count + 1)}
    return names


def _get_test_list_name(split_number: int) -> str:
    return f'splits/test.split{split_number}.bundle'


def _is_other_dataset(path: PurePosixPath, layout: FrameLayout) -> bool:
    dataset_name = path.parent.parent.name
    return dataset_name in _DATASET_NAMES and dataset_name != layout.name


def _read_words(path: Path) -> list[str]:
    return decode_text(read_bytes(path), path.name).split()


def _validate_staged_files(
    download: Path | str, file_names: set[str], layout: FrameLayout, staging_directory: Path
) -> None:
    paths = {name: staging_directory / name for name in sorted(file_names)}
    if missing_names := [name for name, path in paths.items() if not path.exists()]:
        raise InputError(
            f'lacks {format_count(len(missing_names), "file")} of {layout.name}: '
            f'{format_names(missing_names, 3)}.',
            code='missing_features',
            location=download,
        )
    if layout.content_sha256:
        # A server generates the archive on request, so only its content has a stable checksum.
        digest = hashlib.sha256()
        for path in paths.values():
            digest.update(hashlib.sha256(path.read_bytes()).digest())
        if digest.hexdigest() != layout.content_sha256:
            raise InputError(
                f'the features and labels have the checksum {digest.hexdigest()}, which is not '
                'that of the published ones.',
                code='checksum_mismatch',
                location=download,
            )


def _validate_lengths(
    download: Path | str,
    labels: Mapping[str, Sequence[str]],
    timestamps: Mapping[str, Sequence[int]],
    layout: FrameLayout,
    staging_directory: Path,
) -> None:
    """Check that each video's features, labels and timestamps describe the same frames."""
    report = ValidationReport()
    for video, frames in timestamps.items():
        name, frame_count = f'features/{video}.npy', len(labels[video])
        with translate_read_errors(f'{download}: {name}'):
            shape = np.load(staging_directory / name, mmap_mode='r').shape
        has_width = len(shape) == 2 and shape[0] == layout.feature_width
        if not has_width or abs(shape[1] - frame_count) > layout.frame_rate:
            report.add_error(
                f'{name} has the shape {shape}, not {(layout.feature_width, frame_count)}.',
                code='invalid_shape',
                location=download,
            )
        elif max(frames) >= frame_count:
            report.add_error(
                f'groundTruth/{video}.txt has {frame_count} frames, but a timestamp is at frame '
                f'{max(frames)}.',
                code='time_base_mismatch',
                location=download,
            )
    report.raise_errors()


def _build_split_files(
    videos: Collection[str], layout: FrameLayout, staging_directory: Path
) -> dict[str, str]:
    """Return the content of each split's video lists, by path."""
    texts = {}
    for number in range(1, layout.split_count + 1):
        if layout.archive_path:
            test_videos = {video for video in videos if _compute_breakfast_split(video) == number}
        else:
            list_name = _get_test_list_name(number)
            words = _read_words(staging_directory / list_name)
            test_videos = {word.removesuffix('.txt') for word in words}
            if not test_videos or not test_videos < set(videos):
                raise InputError(
                    f'must list some of the videos of {layout.name}, and no others.',
                    code='unknown_video',
                    location=list_name,
                )
        for split, names in (('train', set(videos) - test_videos), ('test', test_videos)):
            texts[f'split{number}/split_{split}.txt'] = '\n'.join([*sorted(names), ''])
    return texts


def _compute_breakfast_split(video: str) -> int:
    """Return the split that tests on a video such as ``P16_cam01_P16_tea``."""
    return (int(video[1:3]) - _FIRST_PARTICIPANT) // _PARTICIPANTS_PER_SPLIT + 1


def _format_points(
    labels: Mapping[str, Sequence[str]],
    timestamps: Mapping[str, Sequence[int]],
    layout: FrameLayout,
) -> str:
    """Return a table of the timestamps at their frames' centers. Background is a negative."""
    table = io.StringIO()
    writer = csv.writer(table, lineterminator='\n')
    writer.writerow(['video', 'time', 'label'])
    for video, frames in timestamps.items():
        for frame in frames:
            label = labels[video][frame]
            if label == layout.background_label:
                label = NEGATIVE_PREFIX + ANY_CLASS
            writer.writerow([video, round((frame + 0.5) / layout.frame_rate, 6), label])
    return table.getvalue()


def _format_ground_truth(labels: Mapping[str, Sequence[str]], layout: FrameLayout) -> str:
    """Return the runs of equal frame labels as ActivityNet JSON."""
    database: dict[str, Any] = {}
    for video, frame_labels in labels.items():
        annotations, end = [], 0
        for label, run in groupby(frame_labels):
            start, end = end, end + len(list(run))
            if label != layout.background_label:
                span = [round(frame / layout.frame_rate, 6) for frame in (start, end)]
                annotations.append({'segment': span, 'label': label})
        duration = round(end / layout.frame_rate, 6)
        database[video] = {'duration': duration, 'annotations': annotations}
    return json.dumps({'database': database})

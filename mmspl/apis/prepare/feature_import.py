"""Import of a benchmark's I3D features from an archive, a directory or SF-Net's joint file."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from mmengine.config import Config

from mmspl.datasets.splits import build_split_datasets
from mmspl.errors import InputError, ValidationReport
from mmspl.fileio.features.pickles import PickledArray, load_pickled_arrays, read_npy_header
from mmspl.fileio.features.sources import DEFAULT_STREAMS
from mmspl.fileio.read_errors import translate_read_errors
from mmspl.upstream import get_shipped_config_dir

from .archives import Member, iter_members, translate_archive_errors
from .progress import ProgressCallback, iter_with_progress
from .staging import (
    create_staging_directory,
    install_features,
    prepare_target,
    stage_member,
    validate_member_size,
)

# SF-Net stores all videos in one joint file, named after the benchmark with this suffix.
JOINT_SUFFIX = '-I3D-JOINTFeatures.npy'
I3D_WIDTH = 2048
SPLITS = ('train', 'test')


def import_features(
    download: Path,
    benchmark: str,
    root: Path,
    force: bool,
    progress: ProgressCallback | None = None,
) -> None:
    """Unpack features, validate them with the benchmark's config, and move them into the root.

    Args:
        download: A zip or tar archive, a directory, or SF-Net's joint file.
        benchmark: The stem of the benchmark's dataset config.
        root: The data root, which already has the annotations. Features go to ``root/features``.
        force: Whether to replace existing features that differ.
        progress: Called after each file of the download.
    """
    split_by_video = {
        video: split
        for split in SPLITS
        for video in (root / f'split_{split}.txt').read_text().split()
    }
    with create_staging_directory(root) as staging_directory:
        with translate_archive_errors(download):
            for member in iter_with_progress(iter_members(download, ['.npy']), progress, 'read'):
                _unpack_member(member, download, benchmark, root, split_by_video, staging_directory)
        _validate_staged_features(download, benchmark, root, staging_directory)
        install_features(staging_directory, root / 'features', force)


def _unpack_member(
    member: Member,
    download: Path,
    benchmark: str,
    root: Path,
    split_by_video: Mapping[str, str],
    staging_directory: Path,
) -> None:
    """Unpack a member if it has features of the benchmark.

    Target paths consist only of known split, stream and video names, so a member's name cannot
    cause a path traversal.
    """
    path = member.path
    has_joint_name = path.name.startswith(benchmark.upper()) and path.name.endswith(JOINT_SUFFIX)
    is_joint_file = has_joint_name or member.content == download
    is_video_file = path.suffix == '.npy' and path.stem in split_by_video
    if is_joint_file:
        validate_member_size(member)
        for video, features in _read_joint_file(member, root).items():
            target = staging_directory / split_by_video[video] / f'{video}.npy'
            prepare_target(target, member)
            np.save(target, features)
    elif is_video_file:
        stream = next((part for part in path.parts[-3:] if part in DEFAULT_STREAMS), '')
        stage_member(member, staging_directory / split_by_video[path.stem] / stream / path.name)


def _read_joint_file(member: Member, root: Path) -> dict[str, np.ndarray]:
    """Return SF-Net's pickled list of arrays, by the video names in ``videoname.npy``."""
    names_path = root / 'videoname.npy'
    if not names_path.exists():
        raise InputError(
            "the video order of SF-Net's THUMOS14 features is unknown. Use HR-Pro's or LACP's "
            'archive.',
            code='unknown_video_order',
            location=member.name,
        )
    video_names = np.load(names_path).astype(str).tolist()
    content = member.content
    with (
        translate_read_errors(member.name),
        content.open('rb') if isinstance(content, Path) else content as file,
    ):
        _, dtype = read_npy_header(file)
        if not dtype.hasobject:
            raise ValueError('it is a single array, not a list of arrays')
        unpickled = load_pickled_arrays(file)
    arrays = unpickled.value if isinstance(unpickled, PickledArray) else None
    if not isinstance(arrays, list) or not all(isinstance(item, np.ndarray) for item in arrays):
        raise InputError(
            'does not contain a list of arrays.', code='no_feature_matrix', location=member.name
        )
    if len(arrays) != len(video_names):
        raise InputError(
            f'contains {len(arrays)} arrays, but there are {len(video_names)} videos.',
            code='video_count_mismatch',
            location=member.name,
        )
    return dict(zip(video_names, arrays, strict=True))


def _validate_staged_features(
    download: Path, benchmark: str, root: Path, staging_directory: Path
) -> None:
    if not all((staging_directory / split).is_dir() for split in SPLITS):
        raise InputError(
            f'does not contain the training and test features of {benchmark}.',
            code='missing_features',
            location=download,
        )
    cfg = Config.fromfile(get_shipped_config_dir() / '_base_' / 'datasets' / f'{benchmark}.py')
    cfg.data_root = str(root)
    for split in SPLITS:
        dataset_cfg = cfg[f'{split}_dataloader'].dataset
        dataset_cfg.features = staging_directory.absolute() / split
        dataset_cfg.missing_hint = ''

    report = ValidationReport()
    for split, dataset in build_split_datasets(cfg, SPLITS).items():
        dataset.validate_values()
        report.errors += dataset.validation_report.errors
        if dataset.videos and dataset.spec.width != I3D_WIDTH:
            report.add_error(
                f'The {split} features have {dataset.spec.width} channels, but RGB and flow I3D '
                f'features have {I3D_WIDTH}.',
                code='width_mismatch',
            )
    if report.errors:
        raise InputError(
            'was not imported, because the unpacked features have these errors:',
            code='invalid_benchmark_features',
            location=download,
            details=report.errors,
        )

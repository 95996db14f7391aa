"""Building the datasets of a config's splits."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

from mmaction.registry import DATASETS

from mmspl.errors import InputError

from .point_dataset import PointDataset
from .validation import find_input_mismatches, validate_splits

SPLITS = ('train', 'val', 'test')
# Top-level config keys that override the key of the same name in every dataset.
TOP_LEVEL_OPTIONS = ('data_root', 'label_set', 'label_seed', 'ignore_ambiguous')


def get_dataset_config(cfg: Mapping[str, Any], split: str) -> dict[str, Any]:
    """Return a split's dataset config, overridden by the ``TOP_LEVEL_OPTIONS``.

    mmengine substitutes a config's variables while it reads the file, so without the override a
    later change of the top-level ``data_root`` would have no effect.

    Args:
        cfg: The whole config.
        split: ``'train'``, ``'val'`` or ``'test'``.

    Returns:
        A deep copy of ``<split>_dataloader.dataset``.
    """
    dataloader_config = cfg.get(f'{split}_dataloader')
    if not dataloader_config or not dataloader_config.get('dataset'):
        message = f'the config has no {split} set.'
        if split == 'test':
            message += (
                ' Add one with `mmspl init --holdout F` or `mmspl init --val-features DIR '
                '--val-segments FILE`, or run `mmspl predict` on new videos.'
            )
        raise InputError(message, code='missing_dataset', location=f'{split}_dataloader.dataset')
    overrides = {name: cfg[name] for name in TOP_LEVEL_OPTIONS if cfg.get(name) is not None}
    return copy.deepcopy(dict(dataloader_config['dataset'])) | overrides


def build_split_datasets(
    cfg: Mapping[str, Any], splits: Sequence[str] = SPLITS
) -> dict[str, PointDataset]:
    """Build datasets without raising their errors, which stay in each ``validation_report``.

    Args:
        cfg: The whole config.
        splits: The splits to build. Those that are not a configured ``PointDataset`` are skipped.

    Returns:
        The datasets by split name.
    """
    datasets = {}
    for split in splits:
        if not cfg.get(f'{split}_dataloader'):
            continue
        settings = get_dataset_config(cfg, split)
        dataset_class = settings.get('type')
        if isinstance(dataset_class, str):
            dataset_class = DATASETS.get(dataset_class)
        if isinstance(dataset_class, type) and issubclass(dataset_class, PointDataset):
            datasets[split] = DATASETS.build(settings | {'strict': False})
    return datasets


def build_validated_dataset(
    cfg: Mapping[str, Any], split: str, skip_other_splits: bool = False
) -> PointDataset:
    """Build one split's dataset, and run the fast checks that precede training and testing.

    Errors within another split are not raised, so testing does not need the training files.

    Args:
        cfg: The whole config.
        split: ``'train'``, ``'val'`` or ``'test'``.
        skip_other_splits: Do not build the other splits, and do not scan feature values in advance.

    Returns:
        The dataset. Its notes and warnings have been logged.

    Raises:
        InputError: With all errors in this split and between the splits.
    """
    dataset_type = get_dataset_config(cfg, split).get('type')
    datasets = build_split_datasets(cfg, [split] if skip_other_splits else SPLITS)
    if split not in datasets:
        raise InputError(
            f'must be PointDataset or a subclass, not {dataset_type}.',
            code='invalid_value',
            location=f'{split}_dataloader.dataset.type',
        )
    # A test set is compared with the checkpoint instead, since the training set may have changed.
    same_input_splits = [] if split == 'test' else ['val']
    split_report = validate_splits(datasets, cfg.get('model') or {}, same_input_splits)

    dataset = datasets[split]
    if not skip_other_splits:
        dataset.validate_values(only_if_small=True)
    report = dataset.validation_report
    report.errors += split_report.errors
    report.warnings += split_report.warnings
    if split == 'train' and 'test' in datasets:
        test_errors = datasets['test'].validation_report.errors or find_input_mismatches(
            dataset, datasets['test'], 'test'
        )
        if test_errors:
            report.warnings.append(f'Testing will fail (see `mmspl check`): {test_errors[0]}')
    report.raise_errors()
    dataset.log_report()
    return dataset

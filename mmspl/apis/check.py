"""Validation and summary of a config's data, as ``mmspl check`` does it."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from mmspl.apis.config import ConfigSource, load_config, translate_config_errors
from mmspl.datasets import PointDataset
from mmspl.datasets.splits import build_split_datasets
from mmspl.datasets.validation import validate_splits
from mmspl.datasets.windows import count_invalid_snippets
from mmspl.errors import Diagnostic, InputError, ValidationReport
from mmspl.formatting import TableRow, format_count, format_table

_MAX_LISTED_CLASSES = 300


class DataCheckResult(NamedTuple):
    """The outcome of ``check_data``.

    Attributes:
        summary: Lines that describe each split, followed by the notes and warnings.
        errors: The distinct errors; empty if the data is valid.
    """

    summary: list[str]
    errors: list[Diagnostic]


def check_data(config: ConfigSource) -> DataCheckResult:
    """Run every check on a config's data, including a scan of all feature values.

    Args:
        config: A config or its path.

    Returns:
        The summary of the data, and its errors.
    """
    cfg = load_config(config)
    with translate_config_errors(cfg):
        datasets = build_split_datasets(cfg)
    if not datasets:
        raise InputError('The config has no PointDataset to check.', code='missing_dataset')
    split_report = validate_splits(datasets, cfg.model)
    errors = []
    for dataset in datasets.values():
        dataset.validate_values()
        errors += dataset.validation_report.errors
    errors += split_report.errors
    return DataCheckResult(format_data_summary(datasets, split_report), list(dict.fromkeys(errors)))


def format_data_summary(
    datasets: Mapping[str, PointDataset], split_report: ValidationReport
) -> list[str]:
    """Return lines with the size of each split, the class counts, and the notes and warnings.

    Args:
        datasets: The datasets by split name.
        split_report: The result of ``validate_splits``.
    """
    nonempty_datasets = {split: dataset for split, dataset in datasets.items() if dataset.videos}
    sections = [
        [f'{split}: {_format_dataset_size(data)}' for split, data in nonempty_datasets.items()],
        _format_class_table(nonempty_datasets),
        _format_remarks(datasets, split_report),
    ]
    lines: list[str] = []
    for section in filter(None, sections):
        if lines:
            lines.append('')
        lines += section
    return lines


def _format_dataset_size(dataset: PointDataset) -> str:
    videos = dataset.videos
    strides = sorted({f'{video.time_base.stride:.4g}' for video in videos}, key=float)
    stride_range = strides[0] if len(strides) == 1 else f'{strides[0]} to {strides[-1]}'
    invalid_count = sum(map(count_invalid_snippets, videos))
    # Only a training set's samples exclude the invalid snippets.
    snippet_count = dataset.lengths.sum() + (0 if dataset.test_mode else invalid_count)
    phrases = [
        format_count(len(videos), 'video'),
        f'{sum(video.duration for video in videos) / 3600:.2f} hours',
        f'{snippet_count:,} snippets of {stride_range} s',
    ]
    if invalid_count:
        phrases[-1] += f' ({invalid_count:,} invalid and not used)'
    if dataset.spec.width:
        phrases.append(format_count(dataset.spec.width, 'feature'))
    if negative_count := sum(len(video.point_annotations.negative_spans) for video in videos):
        phrases.append(format_count(negative_count, 'negative'))
    return ', '.join(phrases)


def _format_class_table(datasets: Mapping[str, PointDataset]) -> list[str]:
    """Return a table with a row per class, and a column per split and kind of annotation."""
    columns = {
        f'{split} {noun}': counts
        for split, dataset in datasets.items()
        for noun, counts in _count_annotations(dataset).items()
    }
    classes = list(dict.fromkeys(name for counts in columns.values() for name in counts))
    if not classes:
        return []
    rows: list[TableRow] = [['class', *columns]]
    for name in classes[:_MAX_LISTED_CLASSES]:
        rows.append([name, *(counts.get(name, 0) for counts in columns.values())])
    lines = format_table(rows).splitlines()
    if len(classes) > _MAX_LISTED_CLASSES:
        lines.append(f'... and {len(classes) - _MAX_LISTED_CLASSES} more')
    return lines


def _count_annotations(dataset: PointDataset) -> dict[str, dict[str, int]]:
    """Return the counts by class name of ``'points'`` and of ``'segments'``, if there are any."""
    point_labels, segment_labels = [], []
    for video in dataset.videos:
        annotations = video.point_annotations
        point_labels.append(annotations.labels[~annotations.is_segment])
        segment_labels += [annotations.labels[annotations.is_segment], video.gt_segment_labels]
    counts_by_noun = {}
    for noun, label_arrays in (('points', point_labels), ('segments', segment_labels)):
        labels = np.concatenate(label_arrays)
        if len(labels):
            # An unknown label has a negative index.
            counts = np.bincount(labels[labels >= 0], minlength=len(dataset.classes))
            counts_by_noun[noun] = dict(zip(dataset.classes, counts.tolist(), strict=True))
    return counts_by_noun


def _format_remarks(
    datasets: Mapping[str, PointDataset], split_report: ValidationReport
) -> list[str]:
    lines = []
    for split, dataset in datasets.items():
        report = dataset.validation_report
        lines += [f'note ({split}): {note}' for note in report.notes]
        lines += [f'warning ({split}): {warning}' for warning in report.warnings]
    return lines + [f'warning: {warning}' for warning in split_report.warnings]

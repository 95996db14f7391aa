"""Checks between the splits of a config, and between them and the model."""

from collections.abc import Collection, Mapping
from typing import Any, Protocol

import numpy as np

from mmspl.errors import Diagnostic, ValidationReport
from mmspl.formatting import format_count, format_names
from mmspl.structures import InputSpec
from mmspl.structures.json_values import find_class_differences

from ..content_ids import ContentIds, match_content
from ..signatures import Signature, SignatureIndex
from ..video_record import VideoRecord

_ORIGINS = ('in training', 'there')
_MAX_LISTED_VIDEOS = 10


class SplitDataset(Protocol):
    """The attributes of ``PointDataset`` that these checks read."""

    videos: list[VideoRecord]
    classes: list[str]
    validation_report: ValidationReport

    @property
    def spec(self) -> InputSpec:
        """The specification of the inputs."""

    @property
    def content_ids(self) -> ContentIds:
        """The IDs by which each video is recognized under any name."""

    @property
    def signatures(self) -> dict[str, Signature]:
        """The signatures by which altered copies are recognized."""


def validate_splits(
    datasets: Mapping[str, SplitDataset],
    model_config: Mapping[str, Any],
    same_input_splits: Collection[str] = ('val', 'test'),
) -> ValidationReport:
    """Check each split against the model and against the training set.

    Args:
        datasets: The datasets by split name. Those without videos are skipped.
        model_config: The config key ``model``; empty to skip the checks against the model.
        same_input_splits: The splits whose input specification must match the training set's.

    Returns:
        A new report. It accepts every heuristic check that one of the datasets accepts.
    """
    report = ValidationReport(
        [check for dataset in datasets.values() for check in dataset.validation_report.accept]
    )
    nonempty_datasets = {split: dataset for split, dataset in datasets.items() if dataset.videos}
    train_dataset = nonempty_datasets.get('train')
    for split, dataset in nonempty_datasets.items():
        _validate_model_config(dataset, model_config, report)
        if train_dataset is None or dataset is train_dataset:
            continue
        for difference in find_class_differences(train_dataset.classes, dataset.classes, _ORIGINS):
            report.add_error(
                f'In the {split} set, {difference}. Give both sets the same `classes`.',
                code='class_mismatch',
                option='classes',
            )
        if split in same_input_splits:
            report.errors += find_input_mismatches(train_dataset, dataset, split)
        _validate_no_leakage(train_dataset, dataset, split, report)
    return report


def find_input_mismatches(
    train_dataset: SplitDataset, dataset: SplitDataset, split: str
) -> list[Diagnostic]:
    """Compare the inputs of a split with those of the training set.

    Args:
        train_dataset: The training set.
        dataset: Another split. Its frame rate may differ.
        split: That split's name.

    Returns:
        A diagnostic for each difference; none if either dataset has no videos.
    """
    if not (train_dataset.videos and dataset.videos):
        return []
    differences = train_dataset.spec.find_differences(
        dataset.spec, allow_other_fps=True, origins=_ORIGINS
    )
    return [
        Diagnostic(f'The {split} set has different inputs: {difference}.', 'incompatible_input')
        for difference in differences
    ]


def _validate_model_config(
    dataset: SplitDataset, model_config: Mapping[str, Any], report: ValidationReport
) -> None:
    class_count = len(dataset.classes)
    if model_config.get('num_classes', class_count) != class_count:
        report.add_error(
            f'the value is {model_config["num_classes"]}, but the data has {class_count} classes.',
            code='model_mismatch',
            location='model.num_classes',
        )
    in_channels = (model_config.get('embedding') or {}).get('in_channels')
    width = dataset.spec.width
    if in_channels and width and not model_config.get('backbone') and np.sum(in_channels) != width:
        report.add_error(
            f'the value is {in_channels}, but the feature width is {width}.',
            code='model_mismatch',
            location='model.embedding.in_channels',
        )


def validate_no_shared_content(
    dataset: SplitDataset,
    training_ids: ContentIds,
    training_signatures: Mapping[str, Signature],
    prefix: str,
    report: ValidationReport,
) -> None:
    """Report the videos to be scored that are training videos, under any name.

    An identical video is an error. One that only has a matching signature, which is less certain,
    is marked as ``is_training_video`` and so is not scored, unless no other video would remain.

    Args:
        dataset: The videos to be scored.
        training_ids: The content IDs of the training videos.
        training_signatures: Their signatures.
        prefix: The start of the message, which continues with the number of videos.
        report: Receives an error of the heuristic check ``'overlap'``, or a warning.
    """
    identical = match_content(dataset.content_ids, training_ids)
    index = SignatureIndex(training_signatures)
    copies = {
        name: matches[0]
        for name, signature in dataset.signatures.items()
        if (matches := index.find_copies(signature))
    } | identical
    if not copies:
        return
    names = [name if name == other else f'{name} = {other}' for name, other in copies.items()]
    message = (
        f'{prefix} {format_count(len(names), "video")} to be scored: '
        f'{format_names(names, _MAX_LISTED_VIDEOS)}.'
    )
    if identical or len(copies) == len(dataset.videos) or 'overlap' in report.accept:
        report.add_heuristic_errors('overlap', [Diagnostic(message, 'split_overlap')])
        return
    report.warnings.append(
        f'{message} Such re-encoded or trimmed copies are not scored, unless `accept=overlap`.'
    )
    for video in dataset.videos:
        video.is_training_video |= video.name in copies


def _validate_no_leakage(
    train_dataset: SplitDataset, dataset: SplitDataset, split: str, report: ValidationReport
) -> None:
    """Report the videos and the animals of a split that are also in the training set."""
    content_ids, training_ids = dataset.content_ids, train_dataset.content_ids
    validate_no_shared_content(
        dataset, training_ids, train_dataset.signatures, 'The training set contains', report
    )

    training_groups = {video.group for video in train_dataset.videos} - {None}
    if names := [video.name for video in dataset.videos if video.group in training_groups]:
        message = (
            f'According to `study`, the training set has the same animal or recording as '
            f'{format_count(len(names), "video")} of the {split} set: '
            f'{format_names(names, _MAX_LISTED_VIDEOS)}.'
        )
        report.add_heuristic_errors('overlap', [Diagnostic(message, 'group_overlap')])

    # Two directories may each have a different video `001`.
    copies = match_content(content_ids, training_ids)
    if names := [name for name in content_ids if name in training_ids and name not in copies]:
        report.warnings.append(
            f'The training set and the {split} set both contain the names '
            f'{format_names(names, 3)}, with different content. If these are the same '
            'recordings, the scores will be too high.'
        )

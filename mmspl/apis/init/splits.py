"""The training and test sets of a new config."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from mmspl.datasets import PointDataset
from mmspl.datasets.holdout import select_holdout_videos
from mmspl.datasets.store import Store
from mmspl.datasets.validation import validate_splits
from mmspl.errors import InputError, ValidationReport
from mmspl.fileio.directories import Paths

from .holdout_history import HoldoutHistory
from .options import InitOptions

Settings = dict[str, Any]

_TRAINING_ONLY_SETTINGS = ('max_snippets', 'together')
# These describe the training annotations, which a hold-out shares and a separate test set does not.
_ANNOTATION_SETTINGS = ('background_videos', 'some_clicks')


class SplitInputs(NamedTuple):
    """The ``features`` and ``feature_videos`` arguments of each split's dataset.

    Attributes:
        train: The inputs of the training set.
        test: The inputs of the test set; None if they are among those of the training set.
        train_names: The current videos in ``train``, if it also contains leftovers.
        test_names: The same for ``test``.
    """

    train: Paths | Store
    test: Paths | Store | None = None
    train_names: list[str] | None = None
    test_names: list[str] | None = None


@dataclass(frozen=True)
class SplitSettings:
    """The arguments of each split's ``PointDataset``, with paths as the user passed them.

    Attributes:
        common: The arguments of both splits.
        train: The other arguments of the training set.
        test: The other arguments of the test set, if there is one.
        held_out: The held-out videos: the same list object as ``train['exclude_videos']`` and
            ``test['videos']``.
    """

    common: Settings
    train: Settings
    test: Settings | None = None
    held_out: list[str] = field(default_factory=list)


class ValidatedSplits(NamedTuple):
    """The data of a config, without errors.

    Attributes:
        settings: The settings to write.
        datasets: The datasets that they build, by split name.
        split_report: The warnings of the checks between the splits.
    """

    settings: SplitSettings
    datasets: dict[str, PointDataset]
    split_report: ValidationReport


def build_validated_splits(
    inputs: SplitInputs, options: InitOptions, history: HoldoutHistory | None
) -> ValidatedSplits:
    """Build and validate the training set and any test set.

    Args:
        inputs: The features, or the recordings from which they will be extracted.
        options: The annotations and the dataset settings.
        history: The earlier hold-outs, to which this one is added; None without ``holdout``.

    Returns:
        The datasets with their settings, including the inferred ``classes`` and ``layout``.

    Raises:
        InputError: With the errors of both splits.
    """
    _validate_test_options(inputs, options)
    settings = _build_training_settings(inputs, options)
    train_dataset = _build_dataset(settings.common, settings.train)
    datasets = {'train': train_dataset}
    if train_dataset.videos:
        layout = train_dataset.spec.layout
        common = {'classes': train_dataset.classes, **settings.common, 'layout': layout}
        settings = replace(settings, common=common)

    if options.has_test_annotations:
        test_settings = _build_file_settings(
            inputs.test or inputs.train,
            inputs.test_names if inputs.test else inputs.train_names,
            options.val_options,
            segments=options.val_segments,
            points=options.val_points,
            reviewed=options.val_reviewed,
        )
        test_settings['test_mode'] = True
        settings = replace(settings, test=test_settings)
        datasets['test'] = _build_dataset(settings.common, test_settings)
    elif options.holdout and history and not train_dataset.validation_report.errors:
        was_held_out = history.find_assignments(train_dataset.content_ids)
        held_out = select_holdout_videos(
            train_dataset.videos, train_dataset.split_groups, options.holdout, was_held_out
        )
        history.add_assignments(train_dataset.content_ids, set(held_out))
        settings, datasets = _build_holdout_splits(settings, held_out)

    split_report = validate_splits(datasets, model_config={})
    for dataset in datasets.values():
        dataset.validate_values(only_if_small=True)
    _raise_errors(datasets, split_report, options)
    return ValidatedSplits(settings, datasets, split_report)


def _validate_test_options(inputs: SplitInputs, options: InitOptions) -> None:
    if options.holdout and (options.has_test_annotations or inputs.test):
        raise InputError(
            'Use either `holdout` or a separate test set, not both.',
            code='conflicting_options',
            option='holdout',
        )
    if inputs.test and not options.has_test_annotations:
        raise InputError(
            'A test set needs `val_segments` or `val_points`.',
            code='missing_option',
            option='val_segments',
        )


def _build_training_settings(inputs: SplitInputs, options: InitOptions) -> SplitSettings:
    common = _drop_none_values(options.dataset_settings)
    train = _build_file_settings(
        inputs.train,
        inputs.train_names,
        options.point_options,
        points=options.points,
        reviewed=options.reviewed,
    )
    names = (*_ANNOTATION_SETTINGS, *_TRAINING_ONLY_SETTINGS)
    train |= {name: common.pop(name) for name in names if name in common}
    return SplitSettings(common, train)


def _build_file_settings(
    features: Paths | Store,
    feature_videos: list[str] | None,
    read_options: Mapping[str, Any] | None,
    **files: Paths | None,
) -> Settings:
    """Return the settings that name a split's files and the reader options of each."""
    files = {key: paths for key, paths in files.items() if paths}
    settings: Settings = _drop_none_values(
        {'features': features, 'feature_videos': feature_videos, **files}
    )
    if read_options := _drop_none_values(read_options or {}):
        # The keys are point_options, segment_options and reviewed_options.
        settings |= {f'{key.removesuffix("s")}_options': read_options for key in files}
    return settings


def _build_holdout_splits(
    settings: SplitSettings, held_out: list[str]
) -> tuple[SplitSettings, dict[str, PointDataset]]:
    """Divide a valid training set into the videos ``held_out`` and the rest."""
    common = settings.common
    train = settings.train | {'exclude_videos': held_out}
    test = {
        key: value for key, value in settings.train.items() if key not in _TRAINING_ONLY_SETTINGS
    }
    test |= {'videos': held_out, 'test_mode': True}
    datasets = {'train': _build_dataset(common, train), 'test': _build_dataset(common, test)}
    return SplitSettings(common, train, test, held_out), datasets


def _build_dataset(common_settings: Settings, split_settings: Settings) -> PointDataset:
    return PointDataset(**common_settings, **split_settings, strict=False)


def _raise_errors(
    datasets: Mapping[str, PointDataset], split_report: ValidationReport, options: InitOptions
) -> None:
    """Raise the errors of the training set, then those between the splits, then the test set's."""
    report = ValidationReport(
        errors=datasets['train'].validation_report.errors + split_report.errors
    )
    if 'test' in datasets:
        reported_errors = set(report.errors)
        test_errors = [
            error
            for error in datasets['test'].validation_report.errors
            if error not in reported_errors
        ]
        if test_errors and options.has_test_annotations:
            # The readers' messages name the options of the training files.
            report.add_error(
                'In the test set (for which `subset` and `unit` are `val_subset=NAME` and '
                '`val_unit=UNIT`):',
                code='invalid_test_set',
            )
        report.errors += test_errors
    report.raise_errors()


def _drop_none_values(settings: Mapping[str, Any]) -> Settings:
    return {name: value for name, value in settings.items() if value is not None}

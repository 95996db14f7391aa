"""The text of the config that ``init`` writes."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mmspl.datasets.config import ALL_UNANNOTATED
from mmspl.fileio.config_writer import CommentedDict, RawExpression, format_config
from mmspl.fileio.per_video import parse_positive_number

from .holdout_history import HELD_OUT_VARIABLE
from .splits import Settings, SplitSettings

_PATH_KEYS = ('features', 'points', 'segments', 'reviewed', 'study')
_VIDEO_LIST_KEYS = ('background_videos', 'videos', 'exclude_videos')
_PER_VIDEO_KEYS = ('durations', 'fps')
_METRIC_BY_GROUND_TRUTH_KEY = {'segments': 'SegmentMAPMetric', 'points': 'ClickMetric'}
# Comments are fixed text, so that no user input can escape from one.
_COMMENTS = {
    'time_base': 'Of the stored snippets: in seconds or, with fps, in frames.',
    'layout': 'TD: time is the first axis. DT: time is the second axis.',
    'pool': 'The number of stored snippets that are averaged into one.',
    'background_videos': 'Videos that contain no action.',
    'some_clicks': 'Partial annotation: only some action instances have a point.',
    'together': 'Groups of classes that can co-occur.',
    'accept': 'Checks whose errors are downgraded to warnings.',
    'reviewed': 'Time outside these intervals is neither trained on nor scored.',
    'unlisted_videos': 'How to treat a video that has no reviewed interval.',
    'study': 'Hold-outs and folds never separate the videos of one animal.',
    'feature_videos': 'The other files in the feature directory are leftovers.',
}
# mmengine substitutes the directory into the source text unescaped, which these would break.
_UNSAFE_DIRECTORY_PATTERN = re.compile(r'"""|\{\{|[\\\r]')


def format_new_config(
    directory: Path, splits: SplitSettings, recipe_settings: Settings, recipe_name: str
) -> str:
    """Return the source of a self-contained config: the data, followed by the recipe.

    Args:
        directory: The config's directory, to which paths are made relative.
        splits: The settings of the datasets.
        recipe_settings: The recipe's top-level keys. All but its ``test_*`` keys are written.
        recipe_name: The recipe's name.
    """
    directory = Path(os.path.abspath(directory))

    def to_dataset_config(leading_settings: Settings, settings: Settings) -> CommentedDict:
        dataset = leading_settings | _to_portable_settings(settings, directory)
        for key, value in settings.items():
            if value is splits.held_out:
                dataset[key] = RawExpression(HELD_OUT_VARIABLE)
        return CommentedDict(dataset, _COMMENTS)

    if _UNSAFE_DIRECTORY_PATTERN.search(directory.as_posix()):
        data_root = str(directory)
    else:
        data_root = RawExpression('"""{{ fileDirname }}/"""')
    common_prefix = {'type': 'PointDataset', 'data_root': RawExpression('data_root')}
    variables: Settings = {'common': to_dataset_config(common_prefix, splits.common)}
    if splits.held_out:
        variables[HELD_OUT_VARIABLE] = splits.held_out

    recipe = {key: value for key, value in recipe_settings.items() if not key.startswith('test_')}
    unpacked_common = {'**': RawExpression('common')}
    data: Settings = {
        'train_dataloader': {
            'dataset': to_dataset_config(unpacked_common, splits.train),
            **recipe.pop('train_dataloader', {}),
        }
    }
    if splits.test:
        metrics = [
            {'type': metric}
            for key, metric in _METRIC_BY_GROUND_TRUTH_KEY.items()
            if key in splits.test
        ]
        data['test_dataloader'] = {'dataset': to_dataset_config(unpacked_common, splits.test)}
        data['test_evaluator'] = metrics[0] if len(metrics) == 1 else metrics
        data['test_cfg'] = {'type': 'LocalizerTestLoop'}

    return f"""# Written by `mmspl init`. After editing the data, run `mmspl check` on this file.

# Paths are relative to this file's directory, so the project can be copied or moved.
{format_config({'data_root': data_root})}
# Settings of both the training set and the test set.
{format_config(variables)}
{format_config(data)}del {', '.join(variables)}

# The {recipe_name!r} recipe, scaled to this data.
{format_config(recipe)}"""


def _to_portable_settings(settings: Mapping[str, Any], directory: Path) -> Settings:
    """Return the settings that are not None, with paths as a config in ``directory`` has them."""
    return {
        key: _to_portable_value(key, value, directory)
        for key, value in settings.items()
        if value is not None
    }


def _to_portable_value(key: str, value: Any, directory: Path) -> Any:
    if key == 'time_base' or key.endswith('_options'):
        return _to_portable_settings(value, directory)
    if key in ('rename_videos', 'rename_labels'):
        # mmengine does not escape dict keys when it saves a config, so these are written as pairs.
        return list(dict(value).items())
    if key in _PATH_KEYS and isinstance(value, list | tuple):
        paths = [_to_portable_value(key, path, directory) for path in value]
        return paths[0] if len(paths) == 1 else paths
    if _is_path(key, value):
        return _to_portable_path(Path(os.path.expanduser(value)), directory)
    return value


def _is_path(key: str, value: Any) -> bool:
    if not isinstance(value, str | Path):
        return False
    if key in _VIDEO_LIST_KEYS:
        return value != ALL_UNANNOTATED
    if key in _PER_VIDEO_KEYS:
        return not parse_positive_number(value)
    return key in _PATH_KEYS


def _to_portable_path(path: Path, directory: Path) -> str:
    """Return ``path`` relative to ``directory``, unless it is absolute and lies outside it."""
    if '..' not in path.parts and path.absolute().is_relative_to(directory):
        return path.absolute().relative_to(directory).as_posix()
    # The OS applies ".." to a symlink's target, so a path that leaves `directory` must be resolved.
    real_directory = directory.resolve()
    real_path = path.parent.resolve() / path.name
    can_be_relative = not path.is_absolute() and real_path.drive == directory.drive
    if can_be_relative or real_path.is_relative_to(real_directory):
        return Path(os.path.relpath(real_path, real_directory)).as_posix()
    return str(path.absolute())

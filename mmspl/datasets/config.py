"""The annotation settings of a dataset, and type checks of dataset settings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import msgspec

from mmspl.errors import InputError, validate_count
from mmspl.fileio.annotations.options import to_name_list
from mmspl.fileio.per_video import PerVideoValue
from mmspl.formatting import format_suggestion

from .paths import DataRoot, PathSpec, SinglePathSpec

# The value of `background_videos` that selects every video without points.
ALL_UNANNOTATED = 'unclicked'

# Video names, or a text file with one name on each line.
VideoList = str | Path | Sequence[str]


@dataclass
class AnnotationConfig:
    """The annotation settings of a dataset. The field names are config keys.

    Files may have any supported annotation format.

    Attributes:
        data_root: The base directory of relative paths.
        test_mode: Whether the dataset is used for evaluation.
        points: The point annotations, including annotated segments and negatives.
        some_clicks: Partial annotation: only some action instances have a point, on purpose.
        together: Groups of classes that can co-occur; ``[]`` makes all classes mutually exclusive.
        segments: The ground-truth segments; only in test mode.
        reviewed: The reviewed intervals. Other time is neither trained on nor scored.
        unlisted_videos: What an annotated video that ``reviewed`` does not list is: ``'reviewed'``
            in full, or to ``'skip'``. By default it is an error.
        point_options: ``ReadOptions`` fields for ``points``.
        segment_options: ``ReadOptions`` fields for ``segments``.
        reviewed_options: ``ReadOptions`` fields for ``reviewed``.
        classes: The class names in order. By default, the sorted labels of the annotations.
        videos: Use only these videos.
        exclude_videos: Do not use these videos.
        background_videos: Videos that contain no action, or ``'unclicked'`` for all videos without
            points.
        study: A study sheet. Videos of one animal or recording are never in different splits.
        durations: Seconds by video name, or a file of them, to validate the time base against.
        missing_tail: Seconds by which features may end before their video. Later events are
            dropped.
        label_sets: Named alternatives to ``points``; see ``read_label_set``.
        label_set: The key of ``label_sets`` to use.
        label_seed: The random seed of a sampled label set.
        ambiguous: Intervals that can be excluded from evaluation.
        ignore_ambiguous: Whether to exclude them.
    """

    data_root: DataRoot
    test_mode: bool
    points: PathSpec | None = None
    some_clicks: bool = False
    together: Sequence[Sequence[str]] | None = None
    segments: PathSpec | None = None
    reviewed: PathSpec | None = None
    unlisted_videos: str | None = None
    point_options: Mapping[str, Any] | None = None
    segment_options: Mapping[str, Any] | None = None
    reviewed_options: Mapping[str, Any] | None = None
    classes: Sequence[str] | None = None
    videos: VideoList | None = None
    exclude_videos: VideoList = ()
    background_videos: VideoList = ()
    study: SinglePathSpec | None = None
    durations: PerVideoValue | SinglePathSpec = None
    missing_tail: float = 0.0
    label_sets: Mapping[str, Mapping[str, Any]] | None = None
    label_set: str | None = None
    label_seed: int = 0
    ambiguous: PathSpec | None = None
    ignore_ambiguous: bool = False

    def __post_init__(self) -> None:
        if not self.test_mode and self.segments:
            raise InputError(
                'A training set never reads ground-truth `segments`. For a test set, add '
                'test_mode=True.',
                code='conflicting_options',
                option='test_mode',
            )
        if not self.test_mode and not (self.points or self.label_sets):
            raise InputError(
                'A training set needs `points`.', code='missing_option', option='points'
            )
        self.label_seed = validate_count('label_seed', self.label_seed, minimum=0)
        self.some_clicks = convert_setting('some_clicks', self.some_clicks, bool, 'True or False')
        self.together = convert_setting(
            'together',
            self.together,
            list[list[Any]] | None,
            "a list of class groups, such as [['walk', 'call']]",
        )
        if self.classes is not None:
            self.classes = to_name_list(self.classes)
            if len(set(self.classes)) < len(self.classes):
                raise InputError(
                    f'`classes` has duplicate names: {self.classes}.',
                    code='invalid_value',
                    option='classes',
                )

    @classmethod
    def from_settings(cls, **settings: Any) -> 'AnnotationConfig':
        """Return the config for a dataset's keyword arguments, rejecting unknown ones."""
        valid_names = [field.name for field in fields(cls)]
        if unknown_names := sorted(settings.keys() - valid_names):
            name = unknown_names[0]
            raise InputError(
                f'The dataset has no setting {name!r}.{format_suggestion(name, valid_names)}',
                code='unknown_option',
                option=name,
            )
        return cls(**settings)

    @property
    def has_sampled_points(self) -> bool:
        """Whether the points are sampled from ground-truth segments."""
        label_set = (self.label_sets or {}).get(self.label_set or '', {})
        return not self.points and 'segments' in label_set

    @property
    def selects_videos(self) -> bool:
        """Whether the dataset may use only some of the annotated videos."""
        return self.videos is not None or bool(self.exclude_videos)

    @property
    def drops_late_events(self) -> bool:
        """Whether events that start after a video's last snippet are dropped."""
        return self.has_sampled_points or bool(self.missing_tail)


def convert_setting(name: str, value: Any, expected_type: Any, description: str) -> Any:
    """Return a setting's value as ``expected_type``.

    Args:
        name: The config key.
        value: Its value.
        expected_type: A type annotation that ``msgspec`` supports.
        description: The valid values, for the error message.

    Raises:
        InputError: If ``value`` does not have that type.
    """
    try:
        return msgspec.convert(value, expected_type)
    except msgspec.ValidationError:
        raise InputError(
            f'`{name}` must be {description}, not {value!r}.', code='invalid_value', option=name
        ) from None

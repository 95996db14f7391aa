"""The options of ``init`` that do not depend on the kind of input."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from mmspl.apis.recipes import DEFAULT_RECIPE, RECIPES
from mmspl.errors import InputError
from mmspl.fileio.directories import Paths


@dataclass(frozen=True, kw_only=True)
class InitOptions:
    """The annotations, the test set and the recipe of a new config.

    Args:
        points: The point annotations of the training set.
        reviewed: Its reviewed intervals, if some videos were not reviewed in full.
        point_options: ``ReadOptions`` fields for these two.
        val_segments: The ground-truth segments of the test set.
        val_points: The point annotations of the test set.
        val_reviewed: Its reviewed intervals.
        val_options: ``ReadOptions`` fields for these three.
        holdout: The fraction of the annotated videos to test on, instead of a separate test set.
        recipe: ``'plus'`` or ``'paper'``.
        force: Overwrite an existing config.
        dataset_settings: Further arguments of ``PointDataset``, such as ``time_base``, ``pool``,
            ``classes``, ``some_clicks`` and ``together``. Those that are None are omitted.
    """

    points: Paths
    reviewed: Paths | None = None
    point_options: Mapping[str, Any] | None = None
    val_segments: Paths | None = None
    val_points: Paths | None = None
    val_reviewed: Paths | None = None
    val_options: Mapping[str, Any] | None = None
    holdout: float | None = None
    recipe: str = DEFAULT_RECIPE
    force: bool = False
    dataset_settings: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.recipe not in RECIPES:
            raise InputError(
                f'`recipe` must be one of {", ".join(RECIPES)}, not {self.recipe!r}.',
                code='invalid_value',
                option='recipe',
            )
        if self.holdout is not None and not 0 < self.holdout < 1:
            raise InputError(
                f'`holdout` must be a fraction between 0 and 1, such as 0.2, not {self.holdout:g}.',
                code='invalid_value',
                option='holdout',
            )
        if self.dataset_settings.get('data_root') is not None:
            raise InputError(
                "A new config's `data_root` is its own directory. Pass the files' full paths.",
                code='unused_option',
                option='data_root',
            )

    @classmethod
    def from_keywords(cls, **keywords: Any) -> 'InitOptions':
        """Return options from flat keywords. Those that are not fields are dataset settings."""
        field_names = {option.name for option in fields(cls)} - {'dataset_settings'}
        return cls(
            **{name: value for name, value in keywords.items() if name in field_names},
            dataset_settings={
                name: value for name, value in keywords.items() if name not in field_names
            },
        )

    @property
    def has_test_annotations(self) -> bool:
        """Whether a separate test set is configured."""
        return bool(self.val_segments or self.val_points)

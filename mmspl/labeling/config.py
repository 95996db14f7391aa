"""The hyperparameters of the labeler. Importing this module loads neither SciPy nor numba."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Annotated, Any, NamedTuple, get_args

from mmspl.errors import InputError, validate_count
from mmspl.formatting import format_suggestion


class _Range(NamedTuple):
    """The valid values of a float field, which must also be finite."""

    description: str
    minimum: float
    maximum: float = math.inf


PositiveInt = Annotated[int, 1]
NonNegativeInt = Annotated[int, 0]
IntAboveOne = Annotated[int, 2]
PositiveFloat = Annotated[float, _Range('a positive number', math.ulp(0))]
NonNegativeFloat = Annotated[float, _Range('a non-negative number', 0)]
UnitFloat = Annotated[float, _Range('a number from 0 to 1', 0, 1)]


@dataclass(frozen=True, kw_only=True)
class LabelerConfig:
    """The hyperparameters of the labeler, which are the config keys of ``ClickLabeler``.

    The defaults are those of the default recipe. docs/method.md has the formulas.

    Attributes:
        phases: Maximum number of ordered sub-actions per class.
        find_late: Estimate the annotation lag, and move the points back by it.
        find_missed: Mine instances that have no point, and label them too.
        max_total_sub_actions: Budget of sub-actions for all classes, which bounds the run time.
            Each class gets at most an equal part of it, and at least one.
        max_shard_floats: Memory budget of one shard of the training set, in floats.
        max_stream_width: Feature streams with more channels than this are reduced by PCA.
        projection_components: Number of principal components of such a stream.
        projection_samples: Maximum number of training samples read to fit the PCA.
        projection_snippets: Approximate number of their snippets that the PCA is fitted on.
        fold_count: Number of cross-fitting folds.
        random_feature_count: Number of random ReLU features appended to the input features.
        ridge_penalty: Added to the diagonal of the feature covariance, which is about 1.
        score_ridge_penalty: Added to the diagonal of the covariance of the held-out scores.
        cross_fit_gaussians: Cross-fit the means of the Gaussian model too. Otherwise it overfits
            the points' snippets where there are many classes, and pseudo labels are too short.
        calibration_snippets: Number of snippets on which the likelihoods are calibrated.
        em_iterations: Number of EM iterations. Sub-actions are introduced halfway.
        initial_extent_fraction: Fraction of the distance to the midpoint between neighboring
            points that an instance initially covers on each side.
        class_regression_anchoring: Weight of a class's points, against its current posterior,
            in the targets of the ridge regression.
        class_gaussian_anchoring: The same weight in the Gaussian model of the held-out scores.
        sub_action_regression_anchoring: As ``class_regression_anchoring``, for sub-actions.
        sub_action_gaussian_anchoring: As ``class_gaussian_anchoring``, for sub-actions.
        anchoring_pseudo_count: Number of points of a class at which its anchoring is halved.
        local_background_radius: Background within this multiple of a class's mean length from
            an instance is that class's local background.
        local_weight: Weight of the local background, against the global one, in the log-odds.
        local_weight_with_mining: Replaces ``local_weight`` where many points are mined.
        max_mined_fraction: Fraction of mined points from which that replacement is complete.
            Below it, the two weights are interpolated.
        likelihood_floor: Fraction of the total likelihood that is added to both sides of the
            odds. It bounds the log-odds, so that a few outliers cannot end an instance.
        evidence_scale: Inverse temperature of the log-odds, whose errors are autocorrelated.
        detrending_weight: Fraction of the log-odds' local mean that is subtracted. That mean
            mostly reflects the scene or the actor.
        max_length_offset: Largest offset on the evidence, in nats per snippet, with which the
            points calibrate the pseudo labels' lengths. 0 disables the calibration.
        final_length_offset: Largest further offset, in the last E-step only, that shortens sparse
            actions' pseudo labels. It applies only with a positive ``max_length_offset``.
        log_length_prior_std: Prior standard deviation of a class's log length.
        log_length_prior_count: Number of points that this prior is worth.
        same_class_adjacency: Probability that two instances of one class have no gap between
            them, in which case they would be decoded as one.
        max_lag_seconds: Largest annotation lag that is tested.
        lag_candidate_count: Maximum number of lags that are tested.
        min_lag_points: Minimum number of points from which a lag is estimated.
        min_lag_z_score: Improvement over zero lag, in standard errors, that a lag must exceed.
        cooccurrence_iterations: Number of EM iterations of the runs that test co-occurrence.
        min_cooccurrence_points: Minimum number of a class's points that show co-occurrence.
        min_cooccurrence_fraction: The same minimum, as a fraction of the class's points.
        detection_penalty: Viterbi cost of one held-out detection, in nats.
        min_miss_rate: Estimated fraction of instances without a point from which they are
            mined. Below it, detections without a point are mostly false positives.

    Raises:
        InputError: If a value has the wrong type or is out of range.
    """

    phases: PositiveInt = 5
    find_late: bool = True
    find_missed: bool = True

    max_total_sub_actions: PositiveInt = 160
    max_shard_floats: PositiveFloat = 1.2e8

    max_stream_width: PositiveInt = 256
    projection_components: PositiveInt = 192
    projection_samples: PositiveInt = 200
    projection_snippets: PositiveInt = 8192

    fold_count: IntAboveOne = 5
    random_feature_count: NonNegativeInt = 256
    ridge_penalty: PositiveFloat = 1.0
    score_ridge_penalty: PositiveFloat = 0.02
    cross_fit_gaussians: bool = True
    calibration_snippets: PositiveInt = 4000

    em_iterations: PositiveInt = 7
    initial_extent_fraction: UnitFloat = 0.6
    class_regression_anchoring: UnitFloat = 0.5
    class_gaussian_anchoring: UnitFloat = 1.0
    sub_action_regression_anchoring: UnitFloat = 0.2
    sub_action_gaussian_anchoring: UnitFloat = 0.75
    anchoring_pseudo_count: PositiveFloat = 3.0
    local_background_radius: NonNegativeFloat = 0.75
    local_weight: UnitFloat = 0.75
    local_weight_with_mining: UnitFloat = 0.3
    max_mined_fraction: PositiveFloat = 0.25
    likelihood_floor: PositiveFloat = 0.01
    evidence_scale: PositiveFloat = 0.6
    detrending_weight: UnitFloat = 0.7

    max_length_offset: NonNegativeFloat = 0.4
    final_length_offset: NonNegativeFloat = 0.25
    log_length_prior_std: PositiveFloat = 0.5
    log_length_prior_count: PositiveFloat = 3.0
    same_class_adjacency: UnitFloat = 1e-5

    max_lag_seconds: PositiveFloat = 1.5
    lag_candidate_count: PositiveInt = 13
    min_lag_points: PositiveInt = 12
    min_lag_z_score: NonNegativeFloat = 2.5

    cooccurrence_iterations: PositiveInt = 3
    min_cooccurrence_points: PositiveInt = 4
    min_cooccurrence_fraction: UnitFloat = 0.15

    detection_penalty: NonNegativeFloat = 3.0
    min_miss_rate: UnitFloat = 0.08

    def __post_init__(self) -> None:
        for field in fields(self):
            value = _validate_field(field.name, getattr(self, field.name), field.type)
            object.__setattr__(self, field.name, value)

    @classmethod
    def from_dict(cls, settings: Mapping[str, Any]) -> 'LabelerConfig':
        """Build a config in which ``settings`` override the defaults.

        Args:
            settings: Values by field name.

        Returns:
            The validated config.

        Raises:
            InputError: If a key is not a field, or a value is invalid.
        """
        valid_names = [field.name for field in fields(cls)]
        if unknown_names := sorted(set(settings) - set(valid_names)):
            name = unknown_names[0]
            raise InputError(
                f'The labeler has no setting {name!r}.{format_suggestion(name, valid_names)}',
                code='unknown_key',
                option=name,
            )
        return cls(**settings)


def _validate_field(name: str, value: object, annotation: Any) -> bool | int | float:
    """Return ``value`` as the annotated built-in type, if it satisfies the annotated constraint."""
    if annotation is bool:
        if value in (True, False):
            return bool(value)
        description = 'True or False'
    else:
        value_type, constraint = get_args(annotation)
        if value_type is int:
            return validate_count(name, value, minimum=constraint)
        description, minimum, maximum = constraint
        if isinstance(value, int | float) and math.isfinite(value) and minimum <= value <= maximum:
            return float(value)
    raise InputError(
        f'`{name}` must be {description}, not {value!r}.', code='invalid_value', option=name
    )

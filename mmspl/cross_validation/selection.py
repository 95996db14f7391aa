"""Selecting model settings by racing each candidate against the incumbent, fold by fold."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from mmspl.structures.array_types import FloatArray

from .config import Settings

FitT = TypeVar('FitT')

# A candidate replaces the incumbent if its mean gain reaches this many standard errors, and this
# many nats for each point. The second bound covers the variance between seeds, which does not
# shrink with the number of points.
_MIN_Z_SCORE = 2.0
_MIN_GAIN = 0.03
# With few points hardly any gain is significant, so this gain suffices for a smaller network. It
# does not for weaker regularization, whose cost on recordings that differ from all training
# recordings the folds cannot show.
_SUFFICIENT_SMALLER_GAIN = 0.1
# From both of these, a candidate is selected without the remaining folds.
_DECISIVE_Z_SCORE = 4.0
_DECISIVE_GAIN = 0.2
# A few points cannot estimate their own variance, so it is shrunk toward a typical one.
_PRIOR_VARIANCE = 1.0
_PRIOR_POINT_COUNT = 2


class Candidate(NamedTuple):
    """Settings to try, and whether they give fewer parameters than the configured model has."""

    settings: Settings
    is_smaller: bool = False


class Trial(NamedTuple):
    """The comparison of one candidate with the incumbent, on the folds that it ran on.

    Attributes:
        settings: The candidate.
        fold_count: The number of those folds.
        gain: The mean difference of the held-out points' log-likelihoods, in nats.
        standard_error: That of ``gain``.
        is_selected: Whether the candidate became the incumbent.
    """

    settings: Settings
    fold_count: int
    gain: float
    standard_error: float
    is_selected: bool


@dataclass(frozen=True)
class Selection(Generic[FitT]):
    """The selected settings, their fit on each fold, and every comparison."""

    settings: Settings
    fits: list[FitT]
    trials: list[Trial]


def select_settings(
    candidates: Sequence[Candidate],
    fold_count: int,
    fit_fold: Callable[[Settings, int], tuple[FitT, FloatArray]],
    on_trial: Callable[[Trial], object],
) -> Selection[FitT]:
    """Keep the configured settings, except where a candidate is clearly better.

    A trial stops at the first fold that decides it. Rejected settings train on no further fold.

    Args:
        candidates: Each is tried on top of those that were selected before it.
        fold_count: The number of folds; at least 2.
        fit_fold: Returns the fit of some settings on a fold, and the log-likelihoods of that fold's
            points.
        on_trial: Receives each comparison when it ends.
    """

    def create_fitter(settings: Settings) -> Callable[[int], tuple[FitT, FloatArray]]:
        return functools.cache(functools.partial(fit_fold, settings))

    settings: Settings = {}
    fit_incumbent = create_fitter(settings)
    trials = []
    for candidate in candidates:
        fit_challenger = create_fitter(settings | candidate.settings)
        differences = np.empty(0)
        for fold in range(fold_count):
            incumbent_values = fit_incumbent(fold)[1]
            differences = np.append(differences, fit_challenger(fold)[1] - incumbent_values)
            gain = float(differences.mean())
            standard_error = _estimate_standard_error(differences)
            is_ahead = gain >= _compute_min_gain(candidate, standard_error, fold / (fold_count - 1))
            if not is_ahead or gain >= max(_DECISIVE_GAIN, _DECISIVE_Z_SCORE * standard_error):
                break
        trials.append(Trial(candidate.settings, fold + 1, gain, standard_error, is_ahead))
        on_trial(trials[-1])
        if is_ahead:
            settings, fit_incumbent = settings | candidate.settings, fit_challenger
    return Selection(settings, [fit_incumbent(fold)[0] for fold in range(fold_count)], trials)


def _compute_min_gain(candidate: Candidate, standard_error: float, progress: float) -> float:
    """Return the threshold on the gain, which rises as ``progress`` goes from 0 to 1."""
    min_gain = max(_MIN_GAIN, progress * _MIN_Z_SCORE * standard_error)
    if candidate.is_smaller:
        return min(min_gain, _SUFFICIENT_SMALLER_GAIN - (1 - progress) * standard_error)
    return min_gain


def _estimate_standard_error(differences: FloatArray) -> float:
    """Return the standard error of the mean of (N,) differences; positive even for one point."""
    count = len(differences)
    scatter = count * differences.var() + _PRIOR_POINT_COUNT * _PRIOR_VARIANCE
    return float(np.sqrt(scatter / (count - 1 + _PRIOR_POINT_COUNT) / count))

"""Racing candidates against the incumbent, on constructed log-likelihoods."""

import numpy as np
import pytest

from mmspl.cross_validation.selection import Candidate, select_settings


def run_selection(gains, is_smaller=False):
    """Return the selection among candidates with these gains, and the fits that it computed."""
    fits = []

    def fit_fold(settings, fold):
        fits.append((tuple(settings), fold))
        noise = np.resize([1.0, -1.0], 50) * ('noisy' in settings)
        return fits[-1], noise + sum(gains[key] for key in settings)

    candidates = [Candidate({key: 1}, is_smaller) for key in gains]
    return select_settings(candidates, 3, fit_fold, lambda trial: None), fits


def test_selection_stops_losers_and_accumulates_clear_winners():
    gains = dict(worse=-0.3, noisy=0.04, better=0.1, negligible=0.01, best=0.1)
    selection, fits = run_selection(gains)
    assert selection.settings == dict(better=1, best=1)
    assert selection.fits == [(('better', 'best'), fold) for fold in range(3)]
    assert [trial.fold_count for trial in selection.trials] == [1, 2, 3, 1, 3]
    assert len(fits) == 13


def test_decisive_winner_skips_remaining_folds_of_incumbent():
    selection, fits = run_selection(dict(decisive=0.5))
    assert selection.fits == [(('decisive',), fold) for fold in range(3)]
    assert fits == [((), 0), *selection.fits]


@pytest.mark.parametrize('is_smaller', [False, True])
def test_only_smaller_network_wins_by_large_insignificant_gain(is_smaller):
    selection, _ = run_selection(dict(noisy=1.5 / 150**0.5), is_smaller)
    assert [trial.is_selected for trial in selection.trials] == [is_smaller]


@pytest.mark.parametrize(('gain', 'fold_count'), [(0.08, 3), (-0.02, 2), (-0.2, 1)])
def test_smaller_network_is_rejected_later_if_its_deficit_is_uncertain(gain, fold_count):
    (trial,) = run_selection(dict(noisy=gain), is_smaller=True)[0].trials
    assert (trial.is_selected, trial.fold_count) == (False, fold_count)


def test_configured_model_is_fitted_without_candidates():
    assert run_selection({})[0].fits == [((), fold) for fold in range(3)]


def test_one_point_per_fold_does_not_select_candidate():
    def fit_fold(settings, fold):
        return None, np.array([0.6 * len(settings)])

    assert not select_settings([Candidate({'a': 1})], 3, fit_fold, lambda trial: None).settings

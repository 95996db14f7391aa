"""Correlation and Bland-Altman statistics of paired values, and the verdict that follows."""

from collections.abc import Sequence

import numpy as np

from mmspl.fileio.results.agreement import MeasureAgreement
from mmspl.structures.array_types import FloatArray

MIN_PAIR_COUNT = 5
MIN_CONCORDANCE = 0.8
# Correlation is low where the reference hardly varies, however small the errors are. The limits
# of agreement then decide: they must be within this fraction of the reference's mean.
MAX_RELATIVE_LIMIT = 0.25
_LIMIT_Z_SCORE = 1.96


def compare_pairs(
    videos: Sequence[str], reference: FloatArray, values: FloatArray
) -> MeasureAgreement:
    """Return the statistics and the verdict of N pairs. A pair with a NaN is dropped.

    Args:
        videos: The recording of each pair.
        reference: (N,) the reference's values.
        values: (N,) the values under test.
    """
    rows = np.flatnonzero(np.isfinite(reference) & np.isfinite(values))
    reference, values = reference[rows].astype(float), values[rows].astype(float)
    agreement = MeasureAgreement(
        videos=[videos[row] for row in rows.tolist()],
        reference=reference.tolist(),
        values=values.tolist(),
    )
    if not len(rows):
        return agreement
    differences = values - reference
    agreement.bias = bias = float(differences.mean())
    if len(rows) < 2:
        return agreement
    margin = _LIMIT_Z_SCORE * float(differences.std(ddof=1))
    agreement.limits = bias - margin, bias + margin
    if np.ptp(reference) > 0 and np.ptp(values) > 0:
        covariance = np.cov(reference, values, ddof=0)
        agreement.r = float(np.corrcoef(reference, values)[0, 1])
        agreement.concordance = float(2 * covariance[0, 1] / (covariance.trace() + bias**2))
    if len(rows) >= MIN_PAIR_COUNT:
        is_concordant = (agreement.concordance or 0) >= MIN_CONCORDANCE
        is_close = abs(bias) + margin <= MAX_RELATIVE_LIMIT * reference.mean()
        agreement.verdict = 'reliable' if is_concordant or is_close else 'unreliable'
    return agreement

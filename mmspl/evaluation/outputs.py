"""The outputs of a test run besides its tables: the headline metric and the prediction dump."""

from collections.abc import Mapping
from pathlib import Path

from mmengine.evaluator import DumpResults, Evaluator

from mmspl.fileio.outputs import reject_overwrite, validate_suffix


class _DumpMetric(DumpResults):
    default_prefix = ''  # mmengine warns about a metric without one.


def find_headline_metric(metrics: Mapping[str, float]) -> str | None:
    """Return the key of the mAP over all thresholds, or else of the point mAP, or None."""
    for prefix in ('mAP@', 'click_mAP'):
        if keys := [key for key in metrics if key.rpartition('/')[2].startswith(prefix)]:
            return keys[-1]
    return None


def validate_dump_path(path: str | Path, force: bool) -> None:
    """Check that a dump can be written, before any work is done.

    Args:
        path: The file to write.
        force: Whether an existing file may be replaced.

    Raises:
        InputError: If the extension is not one that mmengine pickles to, or the file exists.
    """
    validate_suffix(path, '.pkl', '.pickle')
    reject_overwrite(path, force)


def add_dump_metric(evaluator: Evaluator, path: str | Path) -> None:
    """Make an evaluator pickle every data sample as a dict, like MMAction2's ``--dump``.

    Args:
        evaluator: The evaluator of a test loop.
        path: A file that ``validate_dump_path`` has accepted.
    """
    evaluator.metrics.append(_DumpMetric(str(path)))

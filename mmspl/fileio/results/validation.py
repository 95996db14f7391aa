"""Validation and label normalization of parsed detections, for both input formats."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from mmspl.errors import Diagnostic, InputError
from mmspl.fileio.annotations.name_column import NameColumn
from mmspl.fileio.names import normalize_label
from mmspl.fileio.results.results import SOURCES, Results
from mmspl.fileio.totals import TOTAL_PATTERN


def validate_results(
    results: Results,
    source: str,
    format_location: Callable[[int], str],
    parse_errors: Mapping[int, Diagnostic] | None = None,
) -> None:
    """Check that every detection has a video, a label, a valid span and a finite score.

    Args:
        results: The parsed detections.
        source: The file name.
        format_location: Returns the location in the file of a row of ``results``.
        parse_errors: The errors that the parser found, by row. They take precedence.

    Raises:
        InputError: With the first error of each invalid row, or if no video is listed.
    """
    assert results.scores is not None
    videos = NameColumn(results.videos, results.video_ids)
    has_label = NameColumn(results.labels, results.label_ids).compute_mask(str.strip)
    is_totals_row = ~has_label & videos.compute_mask(TOTAL_PATTERN.fullmatch)
    has_times = np.isfinite(results.spans).all(axis=1)
    is_reversed = results.spans[:, 1] < results.spans[:, 0]
    checks = [  # In order of precedence.
        (is_totals_row, 'totals_row', 'this is a row of totals, not a detection. Remove it.'),
        (~videos.compute_mask(str.strip), 'missing_video_name', 'the video name is missing.'),
        (~has_label, 'missing_label', 'the label is missing.'),
        (~has_times, 'missing_time', 'the start or the end is missing.'),
        (is_reversed, 'end_before_start', 'the end is before the start.'),
        (~np.isfinite(results.scores), 'invalid_score', 'the score is missing or not finite.'),
    ]
    row_errors = dict(parse_errors or {})
    for is_invalid, code, message in checks:
        diagnostic = Diagnostic(message, code)
        for row in np.flatnonzero(is_invalid).tolist():
            row_errors.setdefault(row, diagnostic)
    if row_errors:
        raise InputError.from_diagnostics(
            replace(row_errors[row], location=format_location(row)) for row in sorted(row_errors)
        )
    if not results.videos:
        raise InputError('the file lists no video.', code='no_videos', location=source)


def parse_sources(values: Sequence[object]) -> NDArray[np.str_] | None:
    """Return ``Results.sources``, or None if no value is one, as in another method's files.

    Among valid values, any other counts as ``model``, which claims the least.
    """
    if not any(value in SOURCES for value in values if value):
        return None
    return np.array([value if value in SOURCES else 'model' for value in values])


def unify_label_spellings(results: Results) -> Results:
    """Return the results with one spelling per label: the model's, or else the most frequent."""
    model_classes = set(results.meta.get('classes') or ())
    counts = np.bincount(results.label_ids, minlength=len(results.labels)).tolist()
    by_ascending_priority = sorted(
        (label in model_classes, count, label)
        for label, count in zip(results.labels, counts, strict=True)
    )
    spellings = {normalize_label(label): label for _, _, label in by_ascending_priority}
    labels = NameColumn(results.labels, results.label_ids).map_names(
        lambda label: label if label in model_classes else spellings[normalize_label(label)]
    )
    return replace(results, labels=labels.names, label_ids=labels.ids)

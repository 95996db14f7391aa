"""Matching of class names between detections and ground truth."""

from collections.abc import Sequence

import numpy as np

from mmspl.errors import MAX_DISPLAYED_DIAGNOSTICS, Diagnostic, InputError
from mmspl.fileio.names import find_unknown_labels, to_class_indices
from mmspl.fileio.results import Results
from mmspl.formatting import format_suggestion
from mmspl.structures import Points, Segments
from mmspl.structures.array_types import IntArray

_RENAME_OR_SKIP = ' Rename it, or exclude it with `skip_labels`.'


def match_labels(
    detections: Segments, ground_truth: Points | Segments, skip_labels: Sequence[str]
) -> tuple[list[str], IntArray, IntArray]:
    """Build the list of classes to score.

    A misspelled label would get an AP of 0 and look like a poor model, so every label of the
    detections must occur in the ground truth. If the results list the model's classes, the check
    is reversed: the model may have a class without instances, but must have every annotated class.

    Args:
        detections: The detections.
        ground_truth: Segments or points.
        skip_labels: Labels to exclude on both sides.

    Returns:
        The class names; the index into them of each of ``detections.labels``; and the same for
        ``ground_truth.labels``. A skipped label has index -1.

    Raises:
        InputError: If a label has no counterpart.
    """
    all_labels = [*ground_truth.labels, *detections.labels]
    _reject_unknown_labels(
        find_unknown_labels(skip_labels, all_labels),
        all_labels,
        'The label {label!r} of `skip_labels` occurs in neither file.{suggestion}',
    )
    class_names = find_unknown_labels(ground_truth.labels, skip_labels)
    extra_labels = find_unknown_labels(detections.labels, [*class_names, *skip_labels])
    if isinstance(detections, Results) and detections.meta.get('classes'):
        annotated = [ground_truth.labels[index] for index in np.unique(ground_truth.label_ids)]
        _reject_unknown_labels(
            find_unknown_labels(annotated, [*detections.labels, *skip_labels]),
            detections.labels,
            'The ground-truth label {label!r} is not a class of the model.{suggestion}'
            + _RENAME_OR_SKIP,
        )
        class_names += extra_labels
    else:
        _reject_unknown_labels(
            extra_labels,
            class_names,
            'The label {label!r} of the results is not a ground-truth class.{suggestion}'
            + _RENAME_OR_SKIP,
        )
    return (
        class_names,
        to_class_indices(detections.labels, class_names),
        to_class_indices(ground_truth.labels, class_names),
    )


def find_unselected_labels(results: Results, selected_labels: list[str]) -> list[str]:
    """Return the labels of ``results`` that are not selected.

    Args:
        results: The detections.
        selected_labels: The value of the ``labels`` reading option.

    Raises:
        InputError: If a selected label is not a label of ``results``.
    """
    _reject_unknown_labels(
        find_unknown_labels(selected_labels, results.labels),
        results.labels,
        'The label {label!r} of `labels` does not occur in the results.{suggestion}',
        option='labels',
    )
    return find_unknown_labels(results.labels, selected_labels)


def _reject_unknown_labels(
    unknown_labels: list[str],
    valid_labels: Sequence[str],
    template: str,
    option: str = 'skip_labels',
) -> None:
    """Raise an error with one diagnostic per unknown label, if there is any."""
    diagnostics = []
    for index, label in enumerate(unknown_labels):
        # Fuzzy matching is slow, so it is limited to the diagnostics that are displayed.
        is_displayed = index < MAX_DISPLAYED_DIAGNOSTICS
        suggestion = format_suggestion(label, valid_labels) if is_displayed else ''
        message = template.format(label=label, suggestion=suggestion)
        diagnostics.append(Diagnostic(message, 'unknown_label', option=option))
    if diagnostics:
        raise InputError.from_diagnostics(diagnostics)

"""Checks of the classes of a training set."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from mmspl.errors import ValidationReport
from mmspl.formatting import format_names

from ..video_record import VideoRecord

# A label may be a typo for one with this many times as many points.
_MIN_TYPO_COUNT_RATIO = 5
# Below this fraction of distinct (snippet, class) pairs among the points, the stride is too long.
_MIN_DISTINCT_FRACTION = 0.9


def validate_classes(
    videos: Sequence[VideoRecord],
    classes: Sequence[str],
    are_declared: bool,
    report: ValidationReport,
) -> None:
    """Report classes without points, probable typos, and points that share a snippet.

    Args:
        videos: The training videos, whose labels are all valid.
        classes: The class names.
        are_declared: Whether the config lists the classes. A probable typo is then a warning.
        report: Receives the errors and warnings.
    """
    labels = np.concatenate([video.point_annotations.labels for video in videos])
    counts = np.bincount(labels, minlength=len(classes)).tolist()
    point_counts = dict(zip(classes, counts, strict=True))
    if empty_classes := [name for name, count in point_counts.items() if not count]:
        report.warnings.append(
            f'Without a training point, {format_names(empty_classes)} cannot be learned.'
        )
    for name, common_name in _iter_label_typos(point_counts):
        message = (
            f'The rare label {name!r} may be a typo for {common_name!r}. If it is, correct the '
            f'file or use `rename_labels={name}={common_name}`.'
        )
        if are_declared:
            report.warnings.append(message)
        else:
            message += ' Otherwise list all classes in `classes`.'
            report.add_error(message, code='probable_typo', option='rename_labels')

    distinct_count = sum(video.point_annotations.drop_duplicates().point_count for video in videos)
    if distinct_count < _MIN_DISTINCT_FRACTION * len(labels):
        report.warnings.append(
            f'{len(labels) - distinct_count:,} of {len(labels):,} points are in the same snippet '
            'as another point of their class, so their instances cannot be separated. Use a '
            'shorter stride.'
        )


def _iter_label_typos(point_counts: Mapping[str, int]) -> Iterator[tuple[str, str]]:
    """Yield each rare class with a common one whose name is one edit away."""
    from rapidfuzz import distance, process

    for name, count in point_counts.items():
        # Very short names and numbered names are often one edit apart on purpose.
        if not count or len(name) <= 2 or name[-1].isdigit():
            continue
        common_names = [
            other for other in point_counts if point_counts[other] >= _MIN_TYPO_COUNT_RATIO * count
        ]
        match = process.extractOne(
            name, common_names, scorer=distance.OSA.distance, processor=str.casefold, score_cutoff=1
        )
        if match:
            yield name, match[0]

"""Self-training: a teacher learns from the annotations, and a student also from its detections."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from mmspl.labeling.findings import ClassFinding
from mmspl.labeling.pseudo_labels import ActionInstances
from mmspl.structures import Points, Segments
from mmspl.structures.events import get_label_names, get_video_names

from .doubtful_detections import MISLABELS_KEY, LabeledInterval
from .pseudo_points import add_pseudo_points
from .reviewed_intervals import compute_reviewed_mask

# The names of the two training runs, which are also the directories that projects store.
TEACHER_RUN = 'clicks'
STUDENT_RUN = 'guesses'

# With this many points, or this fraction of all points, the reviewed intervals train a better
# teacher without the other points.
_SUFFICIENT_POINT_COUNT = 15
_SUFFICIENT_POINT_FRACTION = 0.2
# A point whose instance has a lower log-odds margin than this is a suspected mislabel.
_MISLABEL_LOG_ODDS = -1.0


@dataclass(frozen=True)
class Teacher:
    """What self-training needs from the model that was trained on the annotations.

    Attributes:
        findings: The cross-validation result of each class.
        suspected_mislabels: See :func:`find_suspected_mislabels`.
        detect_actions: Returns the detections in all videos that reach the score threshold.
    """

    findings: list[ClassFinding]
    suspected_mislabels: list[LabeledInterval]
    detect_actions: Callable[[], Segments]


@dataclass(frozen=True)
class SelfTrainingResult:
    """The trained models, and diagnostics of the annotations.

    Attributes:
        checkpoint: The final model: the student, or the teacher if no student was trained.
        initial_checkpoint: The teacher, which was trained without pseudo points.
        suspected_mislabels: Instances whose point seems to have the wrong class, worst first.
    """

    checkpoint: Path
    initial_checkpoint: Path
    suspected_mislabels: list[LabeledInterval]

    def to_metadata(self) -> dict[str, Any]:
        """Return the suspected mislabels as JSON values, for the ``meta`` of detections."""
        return {MISLABELS_KEY: [list(mislabel) for mislabel in self.suspected_mislabels]}


def train_teacher_and_student(
    points: Points,
    reviewed: Segments,
    train_model: Callable[[str, Points, Segments], Path],
    load_teacher: Callable[[Path], Teacher],
) -> SelfTrainingResult:
    """Train a teacher on the annotations, then a student on them and the teacher's pseudo points.

    Pseudo points supply the context that isolated annotations lack. They are added only if
    the teacher beats chance in some class, and the student is trained only if it has more
    annotations than the teacher. No earlier model is used, so its errors do not propagate.

    Args:
        points: Points, annotated segments and negative intervals, in reviewed time or not.
        reviewed: The reviewed intervals.
        train_model: Takes ``TEACHER_RUN`` or ``STUDENT_RUN``, the points and the reviewed
            intervals, trains a model from scratch, and returns its checkpoint.
        load_teacher: Loads the teacher from its checkpoint.

    Returns:
        Both checkpoints and the teacher's diagnostics.
    """
    teacher_points = select_teacher_points(points, reviewed)
    checkpoint = teacher_checkpoint = train_model(TEACHER_RUN, teacher_points, reviewed)
    teacher = load_teacher(teacher_checkpoint)
    if any(finding.is_validated and not finding.is_at_chance_level for finding in teacher.findings):
        points, reviewed = add_pseudo_points(points, reviewed, teacher.detect_actions())
    if len(points) > len(teacher_points):
        checkpoint = train_model(STUDENT_RUN, points, reviewed)
    return SelfTrainingResult(checkpoint, teacher_checkpoint, teacher.suspected_mislabels)


def select_teacher_points(points: Points, reviewed: Segments) -> Points:
    """Return the annotations in reviewed time if they suffice for every class, or else all.

    The short training intervals around the other points truncate their instances and contain
    unannotated ones.

    Args:
        points: Points, annotated segments and negative intervals.
        reviewed: The reviewed intervals.
    """
    reviewed_points = points.select_rows(compute_reviewed_mask(points, reviewed))
    reviewed_classes = get_label_names(reviewed_points.split_negatives()[0])
    all_classes = get_label_names(points.split_negatives()[0])
    min_count = min(_SUFFICIENT_POINT_COUNT, _SUFFICIENT_POINT_FRACTION * len(all_classes))
    if len(reviewed_classes) >= min_count and set(reviewed_classes) == set(all_classes):
        return reviewed_points
    return points


def find_suspected_mislabels(
    segments: Segments, instances: ActionInstances
) -> list[LabeledInterval]:
    """Return the instances whose held-out log-odds contradict their point's class, worst first.

    Args:
        segments: The instances that have a point, in the same order, in seconds.
        instances: The labeler's instances.
    """
    margins = instances.log_odds_margins[instances.point_snippets >= 0]
    mislabel_count = np.count_nonzero(margins < _MISLABEL_LOG_ODDS)
    mislabels = segments.select_rows(np.argsort(margins)[:mislabel_count])
    starts, ends = mislabels.spans.T.tolist()
    rows = zip(get_video_names(mislabels), starts, ends, get_label_names(mislabels), strict=True)
    return [LabeledInterval(*row) for row in rows]

"""What cross-validation found, and its serialization in checkpoints."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np

from mmspl.errors import InputError
from mmspl.fileio.results import Results
from mmspl.formatting import format_count
from mmspl.labeling.findings import ClassFinding, format_findings
from mmspl.models.task_modules.decoders.viterbi_decoder import MIN_PRIMARY_SCORE

from .class_metrics import ClassMetrics, format_class_metrics
from .config import Settings, format_settings
from .folds import FoldUnit
from .selection import Trial


class _StoredResult(msgspec.Struct, forbid_unknown_fields=True):
    """The stored form. Its field names, and those of its parts, belong to the checkpoint format."""

    fold_count: int
    fold_unit: FoldUnit
    selected_settings: Settings
    trials: list[Trial]
    class_metrics: list[ClassMetrics]
    durations: dict[str, float]
    # Each row has the index in `durations`, the class index, the start, the end and the score.
    detections: list[tuple[int, int, float, float, float]]


@dataclass(frozen=True)
class CrossValidationResult:
    """The outcome of cross-validating a training run.

    Attributes:
        fold_count: The number of folds, whose models are part of the final ensemble.
        fold_unit: What no fold splits.
        selected_settings: The model settings that replaced the config's, by dotted key.
        trials: The comparison of each candidate.
        class_metrics: The metrics of ``detections`` for each class.
        detections: The primary detections in the time that training used. Each comes from a model
            and a calibration that were fitted without its fold.
    """

    fold_count: int
    fold_unit: FoldUnit
    selected_settings: Settings
    trials: list[Trial]
    class_metrics: list[ClassMetrics]
    detections: Results

    def format_summary(self) -> list[str]:
        """Return the lines that end a training run's log."""
        lines = []
        if self.selected_settings:
            lines.append(f'Cross-validation selected {format_settings(self.selected_settings)}')
        lines.append(
            f'Held-out detections against the points, in {format_count(self.fold_count, "fold")}'
            f' by {self.fold_unit}, with 95% confidence intervals:'
        )
        lines += format_class_metrics(self.class_metrics)
        return lines + format_findings(self._list_findings())

    def _list_findings(self) -> list[ClassFinding]:
        """Return the finding of each class that has points."""
        detections = self.detections
        time_fractions = np.diff(detections.spans)[:, 0] / sum(detections.durations.values())
        findings = []
        for index, row in enumerate(self.class_metrics):
            if row.recall is not None:
                matches = row.point_count * row.recall.value
                # A detection would match one of as many random points with these probabilities.
                rates = row.point_count * time_fractions[detections.label_ids == index]
                chance_matches = -np.expm1(-rates).sum()
                counts = row.point_count, matches, chance_matches, row.detection_count, matches
                findings.append(ClassFinding(row.name, *counts))
        return findings

    def to_json(self) -> str:
        """Return the text that checkpoints store."""
        detections = self.detections
        assert detections.scores is not None
        columns = detections.video_ids, detections.label_ids, *detections.spans.T, detections.scores
        stored = _StoredResult(
            self.fold_count,
            self.fold_unit,
            self.selected_settings,
            self.trials,
            self.class_metrics,
            {name: detections.durations[name] for name in detections.videos},
            list(zip(*(column.tolist() for column in columns), strict=True)),
        )
        return msgspec.json.encode(stored).decode()

    @classmethod
    def from_checkpoint(cls, checkpoint: Mapping[str, Any]) -> 'CrossValidationResult | None':
        """Return a checkpoint's result, or None if its run was not cross-validated."""
        if 'cross_validation' not in checkpoint:
            return None
        try:
            stored = msgspec.json.decode(checkpoint['cross_validation'], type=_StoredResult)
        except (msgspec.DecodeError, TypeError) as error:
            raise InputError(
                f'{error}.', code='invalid_checkpoint', location='cross_validation'
            ) from None
        rows = np.array(stored.detections, dtype=np.float64).reshape(-1, 5)
        classes = checkpoint['meta']['data']['classes']  # They may have been renamed since.
        class_metrics = [
            msgspec.structs.replace(metrics, name=name)
            for metrics, name in zip(stored.class_metrics, classes, strict=True)
        ]
        detections = Results(
            videos=list(stored.durations),
            video_ids=rows[:, 0].astype(np.int64),
            labels=classes,
            label_ids=rows[:, 1].astype(np.int64),
            spans=rows[:, 2:4],
            scores=rows[:, 4],
            durations=stored.durations,
            meta={'classes': classes, 'default_min_score': MIN_PRIMARY_SCORE},
        )
        return cls(
            stored.fold_count,
            stored.fold_unit,
            stored.selected_settings,
            stored.trials,
            class_metrics,
            detections,
        )

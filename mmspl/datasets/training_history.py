"""The record of the videos that a checkpoint and its warm-start ancestors were trained on."""

import base64
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from mmengine.logging import MMLogger

from mmspl.errors import ValidationReport
from mmspl.fileio.features import FeatureVideo
from mmspl.fileio.fingerprints import compute_file_fingerprint

from .content_ids import hash_feature_values, hash_text
from .point_dataset import PointDataset
from .signatures import Signature, SignatureIndex, compute_signature
from .validation.splits import validate_no_shared_content

# The key of a checkpoint's `meta` that holds the content IDs by video name.
TRAINING_VIDEOS_KEY = 'training_videos'
_SIGNATURES_KEY = 'training_signatures'  # In Base64, by video name.
# Set if an ancestor has a checkpoint format that lacks that key.
_IS_INCOMPLETE_KEY = 'has_unrecorded_training_videos'


class TrainingVideoMatcher:
    """Recognizes a model's training videos among new inputs, whatever their names.

    Args:
        meta: The ``meta`` of the model's checkpoint.
    """

    def __init__(self, meta: Mapping[str, Any]) -> None:
        self._content_ids = set().union(*meta.get(TRAINING_VIDEOS_KEY, {}).values())
        signatures = _decode_signatures(meta)
        self._index = SignatureIndex(signatures) if signatures else None

    def is_training_video(self, source: FeatureVideo | Path) -> bool:
        """Return whether features, or the file of a recording's clips, were trained on."""
        if isinstance(source, Path):
            return hash_text(compute_file_fingerprint(source)) in self._content_ids
        if self._content_ids and hash_feature_values(source) in self._content_ids:
            return True
        return bool(self._index and self._index.find_copies(compute_signature(source)))


def describe_training_videos(dataset: PointDataset) -> dict[str, Any]:
    """Return the entries of a checkpoint's ``meta`` that identify the training set's videos."""
    return {
        TRAINING_VIDEOS_KEY: {name: list(ids) for name, ids in dataset.content_ids.items()},
        _SIGNATURES_KEY: {
            name: base64.b64encode(signature.astype('<u8').tobytes()).decode()
            for name, signature in dataset.signatures.items()
        },
    }


def inherit_training_videos(run_meta: dict[str, Any], stored_meta: Mapping[str, Any]) -> None:
    """Add to a run's record the videos of the checkpoint that it resumes or warm-starts from.

    Args:
        run_meta: The ``meta`` of the run's checkpoints, which is modified in place.
        stored_meta: The ``meta`` of the initial checkpoint.
    """
    if _is_incomplete(stored_meta):
        run_meta[_IS_INCOMPLETE_KEY] = True
    videos = run_meta[TRAINING_VIDEOS_KEY]
    for name, stored_ids in stored_meta.get(TRAINING_VIDEOS_KEY, {}).items():
        videos[name] = list(dict.fromkeys([*videos.get(name, ()), *stored_ids]))
    signatures = run_meta[_SIGNATURES_KEY]
    for name, text in stored_meta.get(_SIGNATURES_KEY, {}).items():
        while signatures.setdefault(name, text) != text:
            name += ' (earlier)'


def validate_held_out(meta: Mapping[str, Any], dataset: PointDataset, source: str | Path) -> None:
    """Check that a model was not trained on any video of a validation or test set.

    Args:
        meta: The ``meta`` of the model's checkpoint.
        dataset: The dataset to score. With ``accept=['overlap']``, the error becomes a warning.
        source: The checkpoint's path or URL, for messages.

    Raises:
        InputError: Names the videos that the model or one of its ancestors was trained on.
    """
    report = ValidationReport(dataset.validation_report.accept)
    subject = f'{source}, or a model that it was warm-started from,'
    training_ids = meta.get(TRAINING_VIDEOS_KEY, {})
    validate_no_shared_content(
        dataset, training_ids, _decode_signatures(meta), f'{subject} was trained on', report
    )
    if _is_incomplete(meta):
        report.warnings.append(
            f'{subject} has checkpoint format 1 or 2, which does not record the training videos. '
            'Whether it was trained on the videos to be scored cannot be checked.'
        )
    report.raise_errors()
    for warning in report.warnings:
        MMLogger.get_current_instance().warning(warning)


def _decode_signatures(meta: Mapping[str, Any]) -> dict[str, Signature]:
    texts = meta.get(_SIGNATURES_KEY, {})
    return {name: np.frombuffer(base64.b64decode(text), '<u8') for name, text in texts.items()}


def _is_incomplete(meta: Mapping[str, Any]) -> bool:
    return TRAINING_VIDEOS_KEY not in meta or _IS_INCOMPLETE_KEY in meta

"""Extraction of snippet features from one track file."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mmspl.errors import InputError, ValidationReport
from mmspl.fileio.names import find_unknown_labels, normalize_label
from mmspl.formatting import format_count, format_names
from mmspl.structures import TimeBase
from mmspl.structures.json_values import reject_unknown_keys, to_json_value
from mmspl.structures.time_base import convert_frames_to_seconds

from .arena import Arena
from .features import VERSION, compute_pose_features, compute_stream_widths
from .poses import Poses, Skeleton
from .track_files import read_tracks
from .validation import TrackFileError, locate_track_errors
from .visibility import drop_false_animals, has_separate_groups

DEFAULT_STRIDE = 0.25  # In seconds, as are the limits.
MIN_STRIDE = 0.01
MAX_STRIDE = 60


@dataclass(frozen=True)
class TrackExtractor:
    """Extracts features from track files that are compatible with the training files.

    Attributes:
        skeleton: The keypoints of the training files.
        stride: The snippet stride in seconds.
        single_animal: Whether any training file has one animal.
        multi_animal: Whether any training file has several animals.
        fps: The frame rate of the training files, or None if they have several.
        arena: The reference frame of the location stream; None for features of version 1.
        max_animal_count: The most animals in a training file, if it is known.
        reference_likelihood: The likelihood of a good detection in them, if it is known.
    """

    skeleton: Skeleton
    stride: float
    single_animal: bool
    multi_animal: bool
    fps: float | None = None
    arena: Arena | None = None
    max_animal_count: int | None = None
    reference_likelihood: float | None = None

    def __post_init__(self) -> None:
        if not MIN_STRIDE <= self.stride <= MAX_STRIDE:
            raise InputError(
                f'`snippet_seconds` must be between {MIN_STRIDE} and {MAX_STRIDE}, not '
                f'{self.stride:g}.',
                code='invalid_value',
                option='snippet_seconds',
            )

    @property
    def stream_widths(self) -> tuple[int, ...]:
        """The widths of the pose, location and heading streams; version 1 has only the first."""
        return compute_stream_widths(self.skeleton, self.multi_animal, self.arena)

    @property
    def identity(self) -> dict[str, Any]:
        """The stored form, whose keys are part of the sidecar and checkpoint formats."""
        settings = {
            'version': VERSION if self.arena else 1,
            'skeleton': self.skeleton.to_dict(),
            'stride': self.stride,
            'alone': self.single_animal,
            'together': self.multi_animal,
        }
        if self.arena:
            settings['arena'] = self.arena.to_dict()
        identity: dict[str, Any] = {'fps': self.fps, 'tracks': settings}
        if self.max_animal_count:
            identity['training_files'] = {
                'max_animal_count': self.max_animal_count,
                'reference_likelihood': self.reference_likelihood,
            }
        return to_json_value(identity)

    @classmethod
    def from_identity(cls, identity: Mapping[str, Any]) -> 'TrackExtractor':
        """Return the extractor with this ``identity``. Unknown keys raise InputError."""
        try:
            settings = dict(identity['tracks'])
            if (version := settings.pop('version')) not in (1, VERSION):
                raise ValueError(f'pose features of version {version} require a newer mmspl')
            arena = Arena.from_dict(settings.pop('arena')) if version == VERSION else None
            training_files = identity.get('training_files', {})
            reject_unknown_keys(identity, ('fps', 'tracks', 'training_files'))
            reject_unknown_keys(training_files, ('max_animal_count', 'reference_likelihood'))
            reject_unknown_keys(settings, ('skeleton', 'stride', 'alone', 'together'))
            return cls(
                skeleton=Skeleton.from_dict(settings['skeleton']),
                stride=settings['stride'],
                single_animal=settings['alone'],
                multi_animal=settings['together'],
                fps=identity['fps'],
                arena=arena,
                max_animal_count=training_files.get('max_animal_count'),
                reference_likelihood=training_files.get('reference_likelihood'),
            )
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(
                f'The stored track extractor is invalid: {error}', code='invalid_extractor_identity'
            ) from None

    def __call__(self, path: Path, fps: float) -> tuple[NDArray[np.float16], TimeBase, float]:
        """Extract the features of one recording.

        Args:
            path: Its track file.
            fps: The frame rate of its video.

        Returns:
            The (T, D) features, their time base, and the recording's duration in seconds.

        Raises:
            InputError: If the file is invalid, or incompatible with the training files.
        """
        return self.compute_features(read_tracks(path), fps, path)

    def compute_features(
        self, poses: Poses, fps: float, path: Path
    ) -> tuple[NDArray[np.float16], TimeBase, float]:
        """Return the same as calling the extractor, for poses that were already read.

        Args:
            poses: The recording's poses, at a constant frame rate.
            fps: That frame rate.
            path: Their file, for errors.
        """
        if max_animal_count := self.max_animal_count if self.multi_animal else 1:
            poses = drop_false_animals(poses, max_animal_count)
        self._validate_compatibility(poses, path)
        part_order = _find_name_indices(self.skeleton.parts, poses.skeleton.parts)
        landmark_order = _find_name_indices(self.skeleton.landmarks, poses.skeleton.landmarks)
        poses = Poses(
            self.skeleton, poses.animals[:, :, part_order], poses.landmarks[:, landmark_order]
        )
        time_base = TimeBase(self.stride)
        duration = float(convert_frames_to_seconds(len(poses.animals), fps))
        # The snippets whose centers are inside the recording.
        snippet_count = max(1, math.ceil(time_base.to_positions(duration) - 0.5))
        with locate_track_errors(path), np.errstate(over='ignore', invalid='ignore'):
            features = compute_pose_features(
                poses, snippet_count, self.stride, fps, self.multi_animal, self.arena
            )
        return features, time_base, duration

    def _validate_compatibility(self, poses: Poses, path: Path) -> None:
        expected, actual = self.skeleton, poses.skeleton
        report = ValidationReport()
        for kind, expected_names, actual_names in (
            ('body parts', expected.parts, actual.parts),
            ('unique body parts', expected.landmarks, actual.landmarks),
        ):
            if difference := _describe_name_difference(expected_names, actual_names):
                report.add_error(
                    f'its {kind} differ from those of the training files: {difference}.',
                    code='skeleton_mismatch',
                    location=path,
                )
        if actual.dimensions != expected.dimensions:
            report.add_error(
                f'is {actual.dimensions}D, but the training files are {expected.dimensions}D.',
                code='dimension_mismatch',
                location=path,
            )
        animal_count = poses.animals.shape[1]
        is_supported = self.multi_animal if animal_count > 1 else self.single_animal
        if not is_supported:
            report.add_error(
                f'has {format_count(animal_count, "animal")}, but each training file has '
                f'{"one" if self.single_animal else "several"}.',
                code='animal_count_mismatch',
                location=path,
            )
        elif animal_count > (self.max_animal_count or animal_count):
            report.add_error(
                f'has {animal_count} animals, but the training files have at most '
                f'{self.max_animal_count}. If it shows several arenas, track each one separately.',
                code='animal_count_mismatch',
                location=path,
            )
        elif not self.max_animal_count and has_separate_groups(poses):
            report.add_error(
                f'has {animal_count} animals in groups that never meet, as in several arenas, and '
                'this checkpoint does not record its animal count. Track each arena separately, or '
                'train again.',
                code='animal_count_mismatch',
                location=path,
            )
        if report.errors:
            raise TrackFileError.from_diagnostics(report.errors)


def _describe_name_difference(expected_names: Sequence[str], actual_names: Sequence[str]) -> str:
    """Return the missing and unexpected names for a message; empty if there are none."""
    clauses = []
    if missing_names := find_unknown_labels(expected_names, actual_names):
        clauses.append(f'missing {format_names(missing_names)}')
    if unexpected_names := find_unknown_labels(actual_names, expected_names):
        clauses.append(f'unexpected {format_names(unexpected_names)}')
    return '; '.join(clauses)


def _find_name_indices(expected_names: Sequence[str], actual_names: Sequence[str]) -> list[int]:
    actual_keys = list(map(normalize_label, actual_names))
    return [actual_keys.index(normalize_label(name)) for name in expected_names]

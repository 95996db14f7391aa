"""The feature cache: a ``.npy`` array and a JSON sidecar for each recording."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from mmspl.errors import InputError
from mmspl.extraction.protocol import FeatureExtractor
from mmspl.fileio.features import read_sidecar, write_features
from mmspl.fileio.features.openers import get_file_signature
from mmspl.fileio.outputs import reject_overwrite, write_text
from mmspl.structures import TimeBase
from mmspl.structures.input_spec import find_extractor_differences
from mmspl.structures.recording_features import RecordingFeatures
from mmspl.structures.recording_quality import RecordingQuality

_TIMING_KEYS = ('fps', 'timing')


class FeatureCacheEntry:
    """The stored features of one video or track file.

    Args:
        directory: The feature directory.
        name: The recording's name, which may contain slashes.
        source_path: The recording's file.
        timing: The extractor's ``describe_timing`` of the recording.

    Attributes:
        path: The feature file, ``<directory>/<name>.npy``.
    """

    def __init__(
        self, directory: Path, name: str, source_path: Path, timing: Mapping[str, Any]
    ) -> None:
        self.path = directory / f'{name}.npy'
        self.source_path = source_path.resolve()
        self._timing = timing
        self._source_signature = _read_source_signature(self.source_path)
        # Exists during a write, and identifies an array that a crash left without its sidecar.
        self._write_marker_path = self.path.with_name(f'.{self.path.stem}.writing')
        try:
            self._sidecar = read_sidecar(self.path) or {}
        except InputError:
            self._sidecar = {'source': {}}  # A corrupt mmspl sidecar may be replaced.
        stored_source = self._sidecar.get('source')
        self._stored_source: dict[str, Any] = (
            stored_source if isinstance(stored_source, dict) else {}
        )

    @property
    def stored_identity(self) -> Mapping[str, Any]:
        """The extractor identity in the sidecar; empty if there is none."""
        return self._sidecar.get('extractor') or {}

    @cached_property
    def _source_digest(self) -> str:
        import pooch

        return pooch.file_hash(str(self.source_path))

    def revalidate_features(self, extractor: FeatureExtractor) -> bool:
        """Return whether the entry has complete features of this source and extractor.

        If the source or the weights were only copied or moved, the entry is valid and is rewritten
        with their new locations, so that the next check does not hash the source again.
        """
        identity = extractor.identity
        if find_extractor_differences(self.stored_identity, identity):
            return False
        if any(self._stored_source.get(key) != self._timing.get(key) for key in _TIMING_KEYS):
            return False
        try:
            # The mapping is released at once, since Windows cannot replace a mapped file.
            shape = np.load(self.path, mmap_mode='r').shape
        except (OSError, ValueError, EOFError):
            return False
        if list(shape) != self._sidecar.get('shape'):
            return False
        has_same_signature = self._stored_source.get('stamp') == self._source_signature
        if has_same_signature and self.stored_identity == identity:
            return True
        if self._stored_source.get('sha256') != self._source_digest:
            return False
        if not extractor.can_reuse(self.source_path, self.stored_identity):
            return False
        recording = RecordingFeatures(
            np.load(self.path),
            TimeBase.from_dict(self._sidecar['time_base']),
            self._sidecar['duration'],
            RecordingQuality.from_dict(self._sidecar),
        )
        self.write_features(recording, identity, self._sidecar.get('stream_widths', ()))
        return True

    def validate_replaceable(self, overwrite: bool) -> None:
        """Raise ``InputError`` if writing would replace files not extracted from this source.

        Args:
            overwrite: Allow replacing any file.
        """
        was_extracted = 'source' in self._sidecar or self._write_marker_path.exists()
        for path in (self.path, self.path.with_suffix('.json')):
            reject_overwrite(path, overwrite or was_extracted)
        stored_source_path = self._stored_source.get('path', str(self.source_path))
        if (
            overwrite
            or stored_source_path == str(self.source_path)
            or self._stored_source.get('sha256') == self._source_digest
        ):
            return
        raise InputError(
            f'Contains the features of another recording, {stored_source_path}. Extract '
            f'{self.source_path} to another directory, or use `force`.',
            code='feature_source_mismatch',
            location=self.path,
            option='force',
        )

    def write_features(
        self,
        recording: RecordingFeatures,
        identity: Mapping[str, Any],
        stream_widths: Sequence[int] = (),
    ) -> None:
        """Write the array and its sidecar, each atomically.

        Args:
            recording: The features and their timing.
            identity: The extractor's identity.
            stream_widths: The width of each stream; empty for a single stream.

        Raises:
            InputError: If the source has changed since this entry was created.
        """
        features, time_base, duration, quality = recording
        source = {
            'path': str(self.source_path),
            'stamp': self._source_signature,
            'sha256': self._source_digest,
            **self._timing,
        }
        if _read_source_signature(self.source_path) != self._source_signature:
            raise InputError(
                'The file changed during extraction. Is it still being written?',
                code='file_changed',
                location=self.source_path,
            )
        metadata = {
            'duration': duration,
            'shape': features.shape,
            'source': source,
            'extractor': identity,
            'stream_widths': stream_widths or features.shape[1:],
            **quality.to_dict(),
        }
        write_text(self._write_marker_path, '')
        write_features(self.path, features, time_base, metadata)
        self._write_marker_path.unlink(missing_ok=True)


def _read_source_signature(path: Path) -> list[int]:
    """Return a file's size and timestamps. The inode is omitted, since a remount may change it."""
    return list(get_file_signature(path)[:3])

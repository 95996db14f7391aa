"""Keeping a project's annotations with the videos that they were made on."""

from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from typing_extensions import override

from mmspl.annotate.json_files import read_json_file
from mmspl.fileio.directories import VIDEO_SUFFIXES
from mmspl.fileio.fingerprints import compute_file_fingerprint
from mmspl.fileio.names import NameIndex, clean_text
from mmspl.fileio.outputs import write_json


class ExactNameIndex(NameIndex):
    """Matches only a video's whole name, with or without an extension.

    A looser match would give the rows of a deleted ``cam1`` to ``day2/cam1``.

    Args:
        known_names: The project's video names.
    """

    def __init__(self, known_names: Iterable[str]) -> None:
        super().__init__(known_names)
        self._names_by_text = {clean_text(name): name for name in self.names}

    @override
    def find_name(self, name: str) -> str | None:
        if name in self.names:
            return name
        text = clean_text(name).replace('\\', '/')
        stem, separator, extension = text.rpartition('.')
        if text not in self._names_by_text and (separator + extension).lower() in VIDEO_SUFFIXES:
            text = stem
        return self._names_by_text.get(text)


class FingerprintStore:
    """The fingerprint that each annotated video had when it was first annotated.

    Args:
        path: A JSON file, which need not exist.
        video_paths: The current video files by name.
    """

    def __init__(self, path: Path, video_paths: Mapping[str, Path]) -> None:
        self._path = path
        self._video_paths = video_paths
        self._fingerprints = read_json_file(path, dict[str, str], {})

    def find_replaced_videos(self, annotated_names: Collection[str]) -> list[str]:
        """Return the annotated videos whose file now has other content."""
        return [
            name
            for name, fingerprint in self._fingerprints.items()
            if name in annotated_names and self._compute_fingerprint(name) not in ('', fingerprint)
        ]

    def record_videos(self, annotated_names: Collection[str]) -> None:
        """Store the fingerprints of newly annotated videos, and drop those of all others."""
        fingerprints = {
            name: fingerprint
            for name in sorted(annotated_names)
            if (fingerprint := self._fingerprints.get(name) or self._compute_fingerprint(name))
        }
        if fingerprints != self._fingerprints:
            with suppress(OSError):  # The next call tries again.
                write_json(self._path, fingerprints)
                self._fingerprints = fingerprints

    def _compute_fingerprint(self, name: str) -> str:
        """Return a video's fingerprint, or an empty string if its file cannot be read."""
        try:
            return compute_file_fingerprint(self._video_paths[name])
        except (KeyError, OSError):
            return ''

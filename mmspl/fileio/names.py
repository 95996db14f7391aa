"""Normalization and matching of video names and labels."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from mmspl.errors import Diagnostic, InputError
from mmspl.fileio.directories import VIDEO_SUFFIXES
from mmspl.formatting import format_names, format_suggestion
from mmspl.structures.array_types import IntArray

# Only known extensions are removed: the "5" of "trial1.5" is part of the name.
_EXTENSION_PATTERN = re.compile(
    rf'(?<=.)(\.({"|".join(suffix[1:] for suffix in VIDEO_SUFFIXES)}|gif'
    r'|wav|mp3|m4a|flac|ogg|np[yz]|pth?|safetensors|mat|h5|hdf5?|pkl|csv)){1,3}$',
    re.IGNORECASE,
)
_DLC_NETWORKS = 'resnet|mobnet|mobilenet|effnet|dlcrnet|hrnet|dekr|topdown|rtmpose|cspnext|ctd|3d'
# The stems that pose trackers give their output files. Group 1 is the video's name.
_TRACK_STEM_PATTERNS = [
    re.compile(pattern, re.DOTALL)
    for pattern in (
        r'(.+?)_DLC_3D(?:_filtered)?',  # The default name of triangulated tracks.
        # DeepLabCut. The network comes first, as video and project names may contain "DLC_".
        rf'(.+?)(?:DLC|DeepCut)_(?i:{_DLC_NETWORKS}).*(?<!\.analysis)',
        r'(.+?)(?:DLC_|DeepCut_|_superanimal_).*(?<!\.analysis)',
        # SLEAP: <project>.<video index>_<video>.analysis, and <video>.<timestamp>.predictions.
        r'.*?\.\d{3}_(.+)\.analysis',
        r'(.+?)(?:\.\d{6}_\d{6})?(?:\.predictions|\.slp|\.analysis){1,3}',
    )
]
_MAX_STEM_LENGTH = 255  # Bounds the backtracking of those patterns.
_MAX_PATH_DEPTH = 32  # Every suffix of a path is indexed, at a cost quadratic in its depth.
_PATH_SEPARATOR_PATTERN = re.compile(r'[/\\]')
_INVISIBLE_PATTERN = re.compile(
    '\x1b\\[[0-9;]*m|[\x00-\x08\x0e-\x1b\x7f\xad\u200b\u200e\u200f\u2060\ufeff\ud800-\udfff]'
)
# A trailing period, or the ".0" that spreadsheets append to a one- or two-digit number.
_LABEL_SUFFIX_PATTERN = re.compile(r'(?<=\w)\.$|(?<=^\d)\.0$|(?<=^\d\d)\.0$')

NameParts = tuple[str, ...]


def clean_text(text: str) -> str:
    """Return text in NFC form, with whitespace collapsed and invisible characters removed."""
    return unicodedata.normalize('NFC', ' '.join(_INVISIBLE_PATTERN.sub('', text).split()))


def normalize_text(text: str) -> str:
    """Return text for comparisons that ignore case, character width and spacing."""
    return unicodedata.normalize('NFKC', clean_text(text)).casefold()


def normalize_label(label: str) -> str:
    """Return a label's canonical form, in which ``Pick_up`` equals ``pick up.``."""
    return _LABEL_SUFFIX_PATTERN.sub('', normalize_text(label).replace('_', ' '))


def find_unknown_labels(labels: Iterable[str], known_labels: Iterable[str]) -> list[str]:
    """Return the labels that match no known label after normalization.

    Args:
        labels: The labels to look up.
        known_labels: The valid labels.
    """
    known_keys = set(map(normalize_label, known_labels))
    return [label for label in labels if normalize_label(label) not in known_keys]


def to_class_indices(
    labels: Iterable[str], class_names: Sequence[str], unknown_index: int = -1
) -> IntArray:
    """Return the (N,) class index of each label. An exact match precedes a normalized one.

    Args:
        labels: N labels in any spelling.
        class_names: The classes, in index order.
        unknown_index: The index for a label that matches no class.
    """
    index_by_name = {normalize_label(name): index for index, name in enumerate(class_names)}
    index_by_name |= {name: index for index, name in enumerate(class_names)}
    indices = [
        index_by_name.get(label, index_by_name.get(normalize_label(label), unknown_index))
        for label in labels
    ]
    return np.array(indices, np.int64)


def has_extension(name: str) -> bool:
    """Return whether a name has the extension of a video, audio or feature file."""
    return _EXTENSION_PATTERN.search(name) is not None


def parse_tracked_video_name(stem: str) -> str:
    """Return the video name in a track file's stem, such as ``12`` in ``12DLC_resnet50_...``."""
    if len(stem) <= _MAX_STEM_LENGTH:
        for pattern in _TRACK_STEM_PATTERNS:
            if match := pattern.fullmatch(stem):
                return _remove_extension(match[1])
    return _remove_extension(stem)


def split_video_name(name: str) -> NameParts:
    """Return the normalized directories and stem of a video name."""
    parts = _PATH_SEPARATOR_PATTERN.split(_remove_extension(normalize_text(name)))
    named_parts = tuple(part for part in parts[-_MAX_PATH_DEPTH:] if part not in ('', '.', '..'))
    return named_parts or (name,)


class NameIndex:
    """Looks up videos by name, with or without directories and extension, in any letter case.

    The directories that both names have must match: ``day1/cam.mp4`` matches ``cam``, but not
    ``day2/cam``.

    Args:
        known_names: The video names to index.

    Attributes:
        names: The known names, as the keys of an ordered dict.
    """

    def __init__(self, known_names: Iterable[str]) -> None:
        self.names = dict.fromkeys(known_names)
        self._names_by_path: dict[NameParts, list[str]] = defaultdict(list)
        self._names_by_path_suffix: dict[NameParts, list[str]] = defaultdict(list)
        for name in self.names:
            parts = split_video_name(name)
            self._names_by_path[parts].append(name)
            for start in range(1, len(parts)):
                self._names_by_path_suffix[parts[start:]].append(name)

    def find_name(self, name: str) -> str | None:
        """Return the known name that ``name`` matches, or None.

        Raises:
            InputError: If it matches several.
        """
        if name in self.names:
            return name
        parts = split_video_name(name)
        candidates = self._find_candidates(name, parts)
        if len(candidates) > 1:
            raise InputError(
                f'The name {name!r} matches several videos: {format_names(candidates)}. '
                'Use the full name.',
                code='ambiguous_video',
            )
        if candidates:
            return candidates[0]
        # Annotations may name a track file, or the video that a tracker rendered its tracks on.
        stem = _get_stem(name)
        video_name = parse_tracked_video_name(stem)
        return None if video_name == stem else self.find_name('/'.join([*parts[:-1], video_name]))

    def resolve_name(self, name: str) -> str:
        """Return the known name that ``name`` matches.

        Raises:
            InputError: If it matches several, or none. The message suggests the closest name.
        """
        known_name = self.find_name(name)
        if known_name is None:
            suggestion = format_suggestion(_get_stem(name), self.names)
            raise InputError(f'There is no video named {name!r}.{suggestion}', code='unknown_video')
        return known_name

    def match_names(
        self, names: Iterable[str], get_location: Callable[[str], str] | None = None
    ) -> dict[str, str | None]:
        """Return :meth:`find_name` of each distinct name.

        Args:
            names: The names to look up.
            get_location: Returns where a name was read, for errors.

        Raises:
            InputError: With every ambiguous name, and every two different videos (``day1/cam``,
                ``day2/cam``) that match the same known name (``cam``).
        """
        matches: dict[str, str | None] = {}
        longest_matches: dict[str, str] = {}  # By known name.
        diagnostics: list[Diagnostic] = []
        for name in sorted(dict.fromkeys(names), key=lambda name: -len(split_video_name(name))):
            try:
                matches[name] = known_name = self.find_name(name)
                if known_name:
                    longest_match = longest_matches.setdefault(known_name, name)
                    _validate_same_video(name, longest_match, known_name)
            except InputError as error:
                location = str(get_location(name)) if get_location else None
                diagnostics.append(replace(error.diagnostics[0], location=location))
        if diagnostics:
            raise InputError.from_diagnostics(diagnostics)
        return matches

    def _find_candidates(self, name: str, parts: NameParts) -> list[str]:
        """Return the known names with the same path, else a longer one, else a shorter one."""
        if same_path := self._names_by_path.get(parts):
            if len(same_path) == 1:
                return same_path
            # These known names differ only in case.
            same_case = [other for other in same_path if _get_stem(other) == _get_stem(name)]
            return same_case or same_path
        if longer_paths := self._names_by_path_suffix.get(parts):
            return longer_paths
        for start in range(1, len(parts)):
            if shorter_paths := self._names_by_path.get(parts[start:]):
                return shorter_paths
        return []


def _validate_same_video(name: str, longest_match: str, known_name: str) -> None:
    parts = split_video_name(name)
    if split_video_name(longest_match)[-len(parts) :] != parts:
        raise InputError(
            f'{longest_match!r} and {name!r} both match the video {known_name!r}. If they are the '
            'same video, use `ignore_folders`; otherwise preserve their directories or rename one.',
            code='conflicting_video_names',
            option='ignore_folders',
        )


def _remove_extension(name: str) -> str:
    return _EXTENSION_PATTERN.sub('', name)


def _get_stem(name: str) -> str:
    """Return the last path component without its extension, in its original case."""
    return _remove_extension(_PATH_SEPARATOR_PATTERN.split(clean_text(name))[-1])

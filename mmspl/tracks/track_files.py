"""Discovery of each recording's track file, and dispatch to the reader of its format."""

import re
from collections import defaultdict
from pathlib import Path

from mmspl.errors import InputError
from mmspl.fileio.directories import Paths, find_recordings, walk_files
from mmspl.fileio.names import parse_tracked_video_name
from mmspl.fileio.read_errors import translate_read_errors

from .csv_tracks import has_csv_tracks, read_csv_tracks
from .hdf5_tracks import has_hdf5_tracks, read_hdf5_tracks
from .poses import Poses
from .slp_tracks import read_slp_tracks
from .validation import locate_track_errors

# In order of preference, if a recording has the same tracks in several formats.
_READERS = {
    '.h5': read_hdf5_tracks,
    '.hdf5': read_hdf5_tracks,
    '.csv': read_csv_tracks,
    '.slp': read_slp_tracks,
}
TRACK_SUFFIXES = tuple(_READERS)
_FILTERED_SUFFIX = '_filtered'
# DeepLabCut's ellipse, box and skeleton trackers, and its re-identification transformer.
_STITCHED_PATTERN = re.compile(r'_(?:el|bx|sk)(?:_tr)?$')
# DeepLabCut's video_adapt writes tracks before and after it fine-tunes a SuperAnimal model.
_ADAPTED_PATTERN = re.compile(r'_superanimal_[a-z]+_snapshot-')
_SNAPSHOT_PATTERN = re.compile(r'snapshot-([^-]+)-\d+')


def is_track_file(path: str | Path) -> bool:
    """Return whether a path has the extension of a track file."""
    return Path(path).suffix.lower() in _READERS


def read_tracks(path: Path) -> Poses:
    """Return the poses in a DeepLabCut or SLEAP file.

    The file cannot execute code, or cause another file to be read.

    Raises:
        InputError: If the file is missing, unreadable or invalid.
    """
    if not is_track_file(path):
        raise InputError(
            f'not a track file ({", ".join(TRACK_SUFFIXES)}).',
            code='unsupported_extension',
            location=path,
        )
    if not path.is_file():
        raise InputError('no such file.', code='missing_file', location=path)
    with translate_read_errors(path), locate_track_errors(path):
        return _READERS[path.suffix.lower()](path)


def find_tracks(inputs: Paths) -> dict[str, Path]:
    """Return the track files among files and directories, by the name of their video."""
    return find_recordings(
        inputs,
        scan_directory=list_track_files,
        parse_stem=parse_tracked_video_name,
        description=f'DeepLabCut or SLEAP tracks ({", ".join(TRACK_SUFFIXES)})',
    )


def list_track_files(directory: Path) -> list[Path]:
    """Return the preferred track file of each tracker run below a directory.

    A run's output may exist in several formats and at several stages of processing. The runs of
    two networks on one video are both returned, so that the user is asked to choose.
    """
    paths_by_run = defaultdict(list)
    for path in filter(_is_track_candidate, walk_files(directory, TRACK_SUFFIXES)):
        video_name = parse_tracked_video_name(path.stem)
        paths_by_run[path.parent, video_name, _parse_run(path)].append(path)

    preferred_paths = []
    for paths in paths_by_run.values():
        best_rank = min(map(_get_preference_rank, paths))
        preferred_paths += [path for path in paths if _get_preference_rank(path) == best_rank]
    return preferred_paths


def _parse_run(path: Path) -> str:
    """Return the part of a file's name that all outputs of one tracker run share."""
    if path.suffix.lower() == '.slp' or path.stem.endswith('.analysis'):
        return ''
    stem = _STITCHED_PATTERN.sub('', path.stem.removesuffix(_FILTERED_SUFFIX))
    if _ADAPTED_PATTERN.search(stem):
        return _SNAPSHOT_PATTERN.sub(r'\1', stem)
    return stem


def _get_preference_rank(path: Path) -> tuple[bool, bool, bool, int]:
    stem = path.stem.removesuffix(_FILTERED_SUFFIX)
    is_adapted = _ADAPTED_PATTERN.search(stem) is not None
    is_stitched = _STITCHED_PATTERN.search(stem) is not None
    is_filtered = stem != path.stem
    suffix_rank = TRACK_SUFFIXES.index(path.suffix.lower())
    return not is_adapted, not is_stitched, not is_filtered, suffix_rank


def _is_track_candidate(path: Path) -> bool:
    """Return False for the other tables that a directory of tracks may contain."""
    stem, suffix = path.stem, path.suffix.lower()
    if stem.startswith(('CollectedData_', 'machinelabels')) or stem.endswith('_skeleton'):
        return False
    has_tracker_name = parse_tracked_video_name(stem) != stem
    if suffix == '.slp' or has_tracker_name:
        return True
    try:
        return has_csv_tracks(path) if suffix == '.csv' else has_hdf5_tracks(path)
    except Exception:
        # A corrupt HDF5 file remains a candidate, so that reading it reports the error.
        return suffix != '.csv'

"""Resolution of video names, so that each video has exactly one."""

import re
from collections import defaultdict
from collections.abc import Callable

import numpy as np

from mmspl.fileio.names import NameIndex, clean_text, normalize_text, split_video_name
from mmspl.formatting import format_names

from .name_column import NameColumn
from .records import Records


def resolve_video_names(records: Records, video_index: NameIndex | None) -> None:
    """Apply the options on video names, then merge the spellings of each video.

    Args:
        records: The events, which are modified in place.
        video_index: The existing videos, whose spellings take priority. By default the most
            specific spelling in the files is used.
    """
    renames = {str(old): str(new) for old, new in records.options.rename_videos.items()}
    rename_index = NameIndex(renames)

    def apply_options(name: str) -> str:
        name = clean_text(name)
        if renames and name and (old_name := rename_index.find_name(name)):
            records.mark_used(f'rename_videos={old_name}')
            name = renames[old_name]
        return re.split(r'[/\\]', name)[-1] if records.options.ignore_folders else name

    _assign_missing_videos(records, renames)
    if video_index is not None and records.uploaded_videos:
        _restore_upload_names(records, video_index, rename_index)
    _rename_videos(records, apply_options)
    if records.has_exact_paths and _match_exact_paths(records, video_index):
        return
    if video_index is not None or not records.has_unique_videos:
        _merge_spellings(records, video_index)


def _match_exact_paths(records: Records, video_index: NameIndex | None) -> bool:
    """Match whole relative paths, so that ``cam`` is never ``day2/cam``.

    Returns:
        False if no video matches, in which case the index has another root directory.
    """
    if video_index is None:
        return True
    known_names = {split_video_name(name): name for name in video_index.names}
    if not any(split_video_name(name) in known_names for name in records.video.names):
        return False

    def get_known_name(name: str) -> str:
        return name if name in video_index.names else known_names.get(split_video_name(name), name)

    _rename_videos(records, get_known_name)
    return True


def _merge_spellings(records: Records, video_index: NameIndex | None) -> None:
    names = [name for name in records.video.names if name]
    video_ids, rows = np.unique(records.video.ids, return_index=True)
    first_rows = {
        records.video.names[video_id]: row
        for video_id, row in zip(video_ids, rows.tolist(), strict=True)
    }

    def get_location(name: str) -> str:
        return records.locations[first_rows[name]] if name in first_rows else records.origin

    if video_index is None:
        video_index = NameIndex(_find_canonical_names(names))
    with records.collect_errors():
        matches = video_index.match_names(names, get_location)
        _rename_videos(records, lambda name: matches.get(name) or name)
    if merged_count := len(names) - sum(map(bool, records.video.names)):
        records.add_note(f'merged {merged_count} alternative spellings of video names.')


def _assign_missing_videos(records: Records, renames: dict[str, str]) -> None:
    """Name the video of events that have none. Each job or observation may have another video."""
    is_unnamed = ~records.video.compute_mask(clean_text)
    if not is_unnamed.any():
        return
    part_ids, first_indices = np.unique(records.part.ids[is_unnamed], return_index=True)
    parts = [records.part.names[part_id] for part_id in part_ids]
    default_video = ''
    if len(parts) == 1 and records.options.single_video:
        default_video = str(records.options.single_video)
        records.mark_used('single_video')
    records.mark_used(*(f'rename_videos={part}' for part in parts))
    part_videos = {part: renames.get(part) or default_video for part in parts}
    row_videos = [
        part_videos[records.part[row]] if is_row_unnamed else records.video[row]
        for row, is_row_unnamed in enumerate(is_unnamed.tolist())
    ]
    records.video = NameColumn.from_names(row_videos, records.video.names)

    first_rows = np.flatnonzero(is_unnamed)[first_indices].tolist()
    for part, row in zip(parts, first_rows, strict=True):
        if part_videos[part]:
            continue
        if len(parts) > 1:
            option, remedy = 'rename_videos', f'Name it with `rename_videos={part}=VIDEO`.'
        elif is_unnamed.all() and (part or len(records.file.names) == 1):
            option, remedy = 'single_video', 'Name it with `single_video=VIDEO`.'
        else:
            option, remedy = None, 'Enter it in every row.'
        problem = f'{part!r} has no video name.' if part else 'the video name is missing.'
        records.add_error(
            f'{problem} {remedy} {records.missing_video_hint}'.rstrip(),
            code='missing_video_name',
            location=records.locations[row],
            option=option,
        )
    records.is_selected &= records.video.compute_mask(clean_text)


def _restore_upload_names(
    records: Records, video_index: NameIndex, rename_index: NameIndex
) -> None:
    """Undo Django's file name sanitization, which stores ``My clip (1)`` as ``My_clip_1``."""
    videos_by_upload_stem = defaultdict(list)
    for video in video_index.names:
        stem = split_video_name(video)[-1]
        videos_by_upload_stem[re.sub(r'[^-\w.]', '', stem.replace(' ', '_'))].append(video)
    original_names = {}
    for upload in sorted(records.uploaded_videos):
        candidates = videos_by_upload_stem.get(split_video_name(upload)[-1])
        if not candidates or rename_index.find_name(upload):
            continue
        original_names[upload] = candidates[0]
        if len(candidates) > 1:
            records.add_error(
                f'the upload {upload!r} may be any of {format_names(candidates)}. Select one with '
                f'`rename_videos={upload}=VIDEO`.',
                code='ambiguous_upload',
                location=records.origin,
                option='rename_videos',
            )
    _rename_videos(records, lambda name: original_names.get(name, name))


def _rename_videos(records: Records, rename: Callable[[str], str]) -> None:
    records.video = records.video.map_names(rename)
    records.durations = {rename(video): seconds for video, seconds in records.durations.items()}
    records.subsets = {rename(video): subset for video, subset in records.subsets.items()}


def _find_canonical_names(names: list[str]) -> list[str]:
    """Return the names that are not another name without its directories or extension."""
    spellings: dict[tuple[str, ...], dict[str, str]] = defaultdict(dict)
    for name in names:
        components = split_video_name(name)
        extension = normalize_text(name).rpartition(components[-1])[2]
        spellings[components].setdefault(extension, name)
    path_suffixes = {
        components[start:] for components in spellings for start in range(1, len(components))
    }
    canonical_names = []
    for components, names_by_extension in spellings.items():
        if components in path_suffixes:
            continue
        for extension, name in names_by_extension.items():
            if extension or len(names_by_extension) == 1:
                canonical_names.append(name)
    return canonical_names

"""Selection among several annotators or subjects of one video.

Both are handled alike. ``role`` is the name of the option: ``annotator`` or ``subject``.
"""

from pathlib import PurePath

import numpy as np

from mmspl.fileio.names import normalize_text
from mmspl.formatting import format_count, format_names
from mmspl.structures.array_types import BoolArray, IntArray

from .name_column import NameColumn
from .options import to_name_list
from .records import Records

# The option values that include every annotator or subject.
_INCLUSIVE_VALUES = (['merge'], ['all'])


def identify_annotators(records: Records) -> NameColumn:
    """Return each event's annotator, or its file and part if it has no named annotator."""
    has_annotator = records.annotator.compute_mask(bool)
    file_part_ids = records.file.ids * len(records.part.names) + records.part.ids
    source_ids = np.where(has_annotator, -1, file_part_ids)
    keys = source_ids * len(records.annotator.names) + records.annotator.ids
    _, first_rows, ids = np.unique(keys, return_index=True, return_inverse=True)

    def get_name(row: int) -> str:
        file = records.file[row] if len(records.file.names) > 1 else ''
        return records.annotator[row] or '/'.join(filter(None, [file, records.part[row]]))

    return NameColumn(list(map(get_name, first_rows)), ids)


def select_by_priority(records: Records, column: NameColumn, role: str) -> None:
    """Keep in each video the events of the first name in the option that occurs in it.

    Args:
        records: The events, which are modified in place.
        column: Each event's annotator or subject.
        role: The option's name.
    """
    requested_names = to_name_list(getattr(records.options, role))
    if not requested_names or requested_names in _INCLUSIVE_VALUES:
        return
    unmatched_rank = len(requested_names)
    ranks = np.full(len(column.ids), unmatched_rank)
    for rank, name in reversed(list(enumerate(requested_names))):
        is_match = _match_name(column, name)
        ranks[is_match] = rank
        if not is_match.any():
            records.add_error(
                f'there is no {role} {name!r}. '
                f'Available: {format_names(filter(None, column.names)) or "none"}.',
                code=f'unknown_{role}',
                location=records.origin,
                option=role,
            )

    best_ranks = np.full(len(records.video.names), unmatched_rank + 1)
    np.minimum.at(best_ranks, records.video.ids[records.is_selected], ranks[records.is_selected])
    # These videos are unannotated for the requested names, which differs from having no events.
    unmatched_video_ids = np.flatnonzero(best_ranks == unmatched_rank)
    records.excluded_videos |= {records.video.names[video_id] for video_id in unmatched_video_ids}
    description = f'events of other {role}s'
    if len(unmatched_video_ids):
        description += f', and {format_count(len(unmatched_video_ids), "video")} with no others'
    is_superseded = ranks > best_ranks[records.video.ids]
    records.drop_rows(is_superseded | (ranks == unmatched_rank), description)


def reject_conflicts(records: Records, column: NameColumn, role: str, is_named: BoolArray) -> None:
    """Report an error if a video has several annotators or subjects and the option is not set.

    Args:
        records: The events.
        column: Each event's annotator or subject.
        role: The option's name.
        is_named: (N,) mask of the events with an explicit name. Implicit annotators, such as files
            and tiers, conflict only if they use the same label in a video.
    """
    if len(column.names) < 2 or to_name_list(getattr(records.options, role)) in _INCLUSIVE_VALUES:
        return
    video_ids = records.video.ids
    video_label_ids = video_ids * len(records.label.names) + records.label.ids
    is_positive = records.is_selected & ~records.is_negative
    has_conflict = _find_mixed_groups(video_ids, column.ids, records.is_selected & is_named)
    has_conflict |= _find_mixed_groups(video_label_ids, column.ids, is_positive)
    if not has_conflict.any():
        return

    row = int(has_conflict.argmax())
    conflicting_ids = np.unique(column.ids[has_conflict & (video_ids == video_ids[row])])
    names = format_names(column.names[name_id] or '(none)' for name_id in conflicting_ids)
    message = f'{records.video[row]!r} has events from several {role}s: {names}.'
    video_count = len(np.unique(video_ids[has_conflict]))
    if video_count > 1:
        message += f' This applies to {video_count} videos.'
    message += (
        f' Two points in one action would split it. Use `{role}=NAME` to select one, '
        f'`{role}=merge` to merge events that agree, or `{role}=all` if they never annotate the '
        'same action.'
    )
    if '.eaf' in records.file[row]:
        message += ' If the tier names are the classes, use `columns=label=tier`.'
    records.add_error(
        message, code=f'multiple_{role}s', location=records.locations[row], option=role
    )


def compute_merge_ids(records: Records, annotators: NameColumn) -> IntArray:
    """Return (N,) ids that distinguish the annotators and subjects whose option is ``merge``.

    Args:
        records: The events.
        annotators: The result of :func:`identify_annotators`.
    """
    merge_ids = np.zeros_like(annotators.ids)
    for role, column in (('annotator', annotators), ('subject', records.subject)):
        if to_name_list(getattr(records.options, role)) == ['merge']:
            records.mark_used('merge_seconds')
            merge_ids = merge_ids * len(column.names) + column.ids
    return merge_ids


def _match_name(column: NameColumn, requested_name: str) -> BoolArray:
    """Return the (N,) mask of the rows with this name or, if there are none, with this alias."""
    key = normalize_text(requested_name)
    if key in map(normalize_text, column.names):
        return column.compute_mask(lambda name: normalize_text(name) == key)
    return column.compute_mask(lambda name: key in _list_aliases(name))


def _list_aliases(name: str) -> set[str]:
    """Return the directories, file name, stem, sheet and tier in an implicit annotator's name."""
    components = PurePath(normalize_text(name).replace('[', '/').replace(']', '')).parts
    return {*components, *(PurePath(component).stem for component in components)}


def _find_mixed_groups(group_ids: IntArray, name_ids: IntArray, mask: BoolArray) -> BoolArray:
    """Return the (N,) mask of the masked rows whose group has several names among these rows."""
    _, first_indices, groups = np.unique(group_ids[mask], return_index=True, return_inverse=True)
    masked_name_ids = name_ids[mask]
    differs_from_first = masked_name_ids != masked_name_ids[first_indices][groups]
    is_mixed = np.zeros_like(mask)
    is_mixed[mask] = np.isin(groups, groups[differs_from_first])
    return is_mixed

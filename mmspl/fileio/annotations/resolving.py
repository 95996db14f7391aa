"""The format-independent steps that turn the records of any reader into events or ranges."""

import numpy as np

from mmspl.fileio.names import normalize_text
from mmspl.formatting import format_count, format_names

from .annotators import (
    compute_merge_ids,
    identify_annotators,
    reject_conflicts,
    select_by_priority,
)
from .event_times import (
    convert_frame_times,
    convert_to_points,
    has_only_segments,
    validate_segments,
    validate_times,
)
from .labels import resolve_labels, select_labels
from .merging import merge_annotators, merge_duplicates, merge_overlapping_ranges
from .options import to_name_list
from .records import Records


def resolve_ranges(records: Records) -> None:
    """Validate reviewed ranges, and merge those that overlap or touch."""
    records.label = records.label.map_names(lambda _: 'reviewed')
    if any(records.annotator.names):
        select_by_priority(records, records.annotator, 'annotator')
    convert_frame_times(records)
    validate_times(records)
    records.reject_rows(
        ~np.isfinite(records.end), 'a range needs a start and an end.', code='missing_end'
    )
    records.reject_rows(
        records.end == records.start, 'the range has zero length.', code='empty_range'
    )
    merge_overlapping_ranges(records)


def resolve_events(records: Records) -> bool:
    """Filter, validate and merge events. Return True if they are points, False if segments."""
    resolve_labels(records)
    _select_subset(records)
    select_labels(records)
    if records.kind != 'points':
        records.drop_rows(records.is_negative, 'negative annotations')

    annotators = identify_annotators(records)
    select_by_priority(records, annotators, 'annotator')
    select_by_priority(records, records.subject, 'subject')
    reject_conflicts(records, annotators, 'annotator', records.annotator.compute_mask(bool))
    reject_conflicts(records, records.subject, 'subject', records.is_selected)
    records.reject_rows(
        ~records.label.compute_mask(bool),
        'the label is missing. Add it or, if all missing labels are the same, use '
        '`single_label=NAME`.',
        code='missing_label',
        option='single_label',
    )

    convert_frame_times(records)
    validate_times(records)
    if records.kind == 'events':
        are_points = not has_only_segments(records)
    else:
        are_points = records.kind == 'points'
    if are_points:
        convert_to_points(records)
    else:
        validate_segments(records)

    merge_ids = compute_merge_ids(records, annotators)
    if merge_ids.any():
        merge_annotators(records, merge_ids)
    merge_duplicates(records)
    return are_points


def _select_subset(records: Records) -> None:
    """Apply the ``subset`` option, which is required if the files have several subsets."""
    subsets = {normalize_text(subset): subset for subset in records.subsets.values()}
    selected_subset = normalize_text(''.join(to_name_list(records.options.subset)))
    if selected_subset in subsets:
        records.excluded_videos |= {
            video
            for video in records.video.names
            if normalize_text(records.subsets.get(video, '')) != selected_subset
        }
        is_excluded = records.video.compute_mask(lambda video: video in records.excluded_videos)
        records.is_selected &= ~is_excluded
        if unassigned_videos := records.excluded_videos - records.subsets.keys():
            count = format_count(len(unassigned_videos), 'video')
            records.add_note(f'skipped {count} without a subset.')
        return
    if selected_subset == 'all' or (not selected_subset and len(subsets) <= 1):
        return

    if subsets:
        message = (
            f'the subsets are {format_names(subsets.values())}. Select one with `subset=NAME`, '
            'or use `subset=all`.'
        )
    else:
        message = 'the file has no subsets. Remove `subset`.'
    code = 'ambiguous_subset'
    if selected_subset:
        code = 'unknown_subset'
        message = f'there is no subset {records.options.subset!r}: {message}'
    records.add_error(message, code=code, location=records.origin, option='subset')

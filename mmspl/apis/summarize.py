"""The time budget of a results or annotation file."""

import math
from collections.abc import Mapping
from itertools import compress, product
from pathlib import Path
from typing import Any

import numpy as np

from mmspl.apis.action_files import (
    add_durations,
    add_unlisted_intervals,
    read_actions,
)
from mmspl.errors import InputError
from mmspl.fileio.annotations import ReadOptions, read_ranges
from mmspl.fileio.directories import Paths, to_path_list
from mmspl.fileio.names import NameIndex
from mmspl.fileio.outputs import reject_overwrite, validate_suffix, write_text
from mmspl.fileio.results import Results
from mmspl.fileio.study_sheet import read_study_sheet
from mmspl.fileio.tables import format_csv
from mmspl.formatting import format_count, format_names
from mmspl.scoring.check_columns import CHECK_COLUMNS
from mmspl.scoring.events import validate_time_unit
from mmspl.scoring.study import STUDY_COLUMNS, StudyLayout
from mmspl.scoring.time_budget import BIN_COLUMNS, STATISTIC_COLUMNS, TimeBudget, time_budget
from mmspl.structures import Points, Segments


def summarize(
    source: Paths,
    out: str | Path | None = None,
    *,
    bin_seconds: float | None = None,
    reviewed: str | Path | None = None,
    unlisted_videos: str | None = None,
    study: str | Path | None = None,
    validation: str | Path | None = None,
    min_score: float | None = None,
    options: Mapping[str, Any] | None = None,
    force: bool = False,
) -> TimeBudget:
    """Compute the count, duration, fraction of time and latency of each class in each video.

    Args:
        source: Results files, or annotations with segments, points or both.
        out: A CSV file to which to write the table.
        bin_seconds: Divide each video into bins of this length.
        reviewed: A file of the observed intervals.
        unlisted_videos: ``reviewed`` or ``skip``, for the videos that ``reviewed`` lacks.
        study: A study sheet, by which parts are joined and rows get their animal and group.
        validation: A file of ``validate``, whose verdicts mark the measures.
        min_score: The score threshold. By default the one that each results file records.
        options: ``ReadOptions`` for annotations and ``reviewed``. Its ``durations`` sets the
            videos' durations.
        force: Overwrite ``out`` even if it is not an earlier summary.

    Returns:
        The table, with notes on what was merged or excluded.

    Raises:
        InputError: If an input is invalid, or ``out`` would overwrite a user's file.
    """
    if out is not None:
        validate_suffix(out, '.csv')
        reject_overwrite(out, force, (*to_path_list(source), reviewed, study), *_list_headers())

    read_options = ReadOptions.from_config(options)
    events = read_actions(source, read_options, min_score, bool(reviewed), validation)
    notes = list(events.notes)
    intervals = None
    if reviewed:
        intervals = read_ranges(reviewed, read_options, NameIndex(events.videos))
        notes += intervals.notes
        notes += _add_reviewed_videos(events, intervals, read_options)
    add_durations(events, read_options)
    validate_time_unit(events, 'events')
    if intervals is not None:
        intervals, skipped_videos = add_unlisted_intervals(
            intervals, events.videos, events, unlisted_videos, notes
        )
        events = _drop_videos(events, skipped_videos)

    layout = StudyLayout(read_study_sheet(study, read_options.encoding), events) if study else None
    if layout:
        events = layout.join_events(events)
        intervals = None if intervals is None else layout.shift_events(intervals)
        notes += layout.notes
    budget = time_budget(events, intervals, bin_seconds, min_score=-math.inf)  # Already applied.
    budget.notes[:0] = notes
    if layout:
        for name, values in layout.get_columns().items():
            budget.text_columns[name] = np.array(values, object)[budget.video_ids]
    if out is not None:
        write_text(out, format_csv(budget.iter_rows()))
    return budget


def _drop_videos(events: Points | Segments, names: list[str]) -> Points | Segments:
    is_kept = ~np.isin(events.videos, names)
    kept = events.select_rows(is_kept[events.video_ids])
    kept.videos = list(compress(events.videos, is_kept))
    kept.video_ids = (np.cumsum(is_kept) - 1)[kept.video_ids]
    return kept


def _list_headers() -> list[str]:
    """Return every header of a summary, by which an earlier one is safe to overwrite."""
    return [
        format_csv([['video', 'label', *bins, *STATISTIC_COLUMNS, *checks, *study]])
        for bins, checks, study in product(
            ((), BIN_COLUMNS), ((), CHECK_COLUMNS), ((), STUDY_COLUMNS)
        )
    ]


def _add_reviewed_videos(
    events: Points | Segments, reviewed: Segments, options: ReadOptions
) -> list[str]:
    """Add to annotations the reviewed videos that have no event, and return notes on them.

    Annotation files omit such videos, although their counts are known to be zero. Nothing is known
    about a video that is missing from results or excluded by a filter.
    """
    listed_videos = set(events.videos)
    extra_videos = [video for video in reviewed.videos if video not in listed_videos]
    if not extra_videos:
        return []
    description = (
        f'{format_count(len(extra_videos), "reviewed video")} ({format_names(extra_videos, 3)})'
    )
    if isinstance(events, Results) or options.subset or options.annotator or options.subject:
        return [f'No rows for {description} outside the summarized set.']
    if unreviewed_videos := sorted(listed_videos - set(reviewed.videos)):
        raise InputError(
            f'There is no annotation for {description}, and no reviewed interval for '
            f'{format_names(unreviewed_videos, 3)}. Correct any misspelled name, or add an '
            'interval for every video.',
            code='unknown_video',
            option='reviewed',
        )
    events.videos = events.videos + extra_videos
    return [f'Zero counts for {description} without annotations.']

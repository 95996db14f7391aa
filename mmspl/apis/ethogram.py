"""The ethogram of results or annotation files."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mmspl.apis.action_files import add_durations, read_actions
from mmspl.fileio.annotations import Paths, ReadOptions
from mmspl.fileio.study_sheet import read_study_sheet
from mmspl.scoring.events import validate_time_unit
from mmspl.scoring.study import StudyLayout
from mmspl.visualization.ethogram import plot_ethogram
from mmspl.visualization.figure_files import save_figure, validate_figure_path


def write_ethogram(
    source: Paths,
    out: str | Path,
    *,
    study: str | Path | None = None,
    min_score: float | None = None,
    options: Mapping[str, Any] | None = None,
    force: bool = False,
) -> list[str]:
    """Draw the actions of all recordings over time.

    Args:
        source: Results files, or annotations with segments, points or both.
        out: The SVG, PDF or PNG file to write.
        study: A study sheet, by which parts are joined and rows are grouped and named.
        min_score: The score threshold. By default the one that each results file records.
        options: ``ReadOptions`` for annotations. Its ``durations`` sets the videos' durations.
        force: Overwrite ``out`` even if it is not an earlier figure.

    Returns:
        Notes on what the figure includes.

    Raises:
        InputError: If an input is invalid, or ``out`` would overwrite a user's file.
    """
    validate_figure_path(out, force)
    read_options = ReadOptions.from_config(options)
    events = read_actions(source, read_options, min_score)
    add_durations(events, read_options)
    validate_time_unit(events, 'events')
    notes, row_names, groups = list(events.notes), events.videos, [''] * len(events.videos)
    if study:
        layout = StudyLayout(read_study_sheet(study, read_options.encoding), events)
        events = layout.join_events(events)
        notes += layout.notes
        groups = [recording.group for recording in layout.recordings]
        row_names = [
            f'{recording.animal}: {recording.name}' if recording.animal else recording.name
            for recording in layout.recordings
        ]
    save_figure(plot_ethogram(events, row_names, groups), out)
    return notes

"""Conversion of the readers' results and errors to values that tests can compare."""

import os

import pytest

from mmspl.errors import InputError
from mmspl.fileio.annotations import read_events
from mmspl.structures import Points


def read_rows(path, reader=read_events, video_index=None, **options):
    """Return a file's events as (video, time, label) or (video, start, end, label) tuples."""
    events = reader(path, options, video_index)
    times = events.times[:, None] if isinstance(events, Points) else events.spans
    columns = events.video_ids, times.round(6).tolist(), events.label_ids
    return [
        (events.videos[video_id], *row_times, events.labels[label_id])
        for video_id, row_times, label_id in zip(*columns, strict=True)
    ]


def collect_errors(path, reader=read_events, **options):
    """Return the (location without directories, code, option) of each error that a file has."""
    with pytest.raises(InputError) as caught:
        reader(path, options)
    return [
        (os.path.basename(diagnostic.location), diagnostic.code, diagnostic.option)
        for diagnostic in caught.value.diagnostics
    ]


def has_note(events, *values):
    """Return whether one note contains all the values."""
    return any(all(value in note for value in values) for note in events.notes)

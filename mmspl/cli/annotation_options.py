"""The flags for reading annotation files, one for each field of ``ReadOptions``."""

import argparse
from pathlib import Path
from typing import Any

# A flag's `dest` is this prefix and the field's name, which `cli.messages` relies on.
_DEST_PREFIX = 'reading_'
_MAPPING_FIELDS = ('columns', 'rename_videos', 'rename_labels')


def _parse_key_value(text: str) -> tuple[str, str]:
    key, separator, value = text.rpartition('=')
    if not (key and separator):
        raise argparse.ArgumentTypeError(f'{text!r} does not have the form NAME=VALUE')
    return key, value


def _parse_first_frame(text: str) -> int | str:
    """Return a frame number as an integer, and a timecode unchanged."""
    return int(text) if text.isdecimal() else text


def parse_number_or_file(text: str) -> float | str:
    """Return the positive number or the path of an existing file that an argument specifies."""
    from mmspl.fileio.per_video import parse_positive_number  # Deferred: it imports NumPy.

    if number := parse_positive_number(text):
        return number
    if not Path(text).is_file():
        raise argparse.ArgumentTypeError(f'{text!r} is neither a positive number nor a file')
    return text


def add_annotation_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the flags to ``parser`` as one argument group."""
    group = parser.add_argument_group(
        'reading annotations', 'Needed only if a file is ambiguous; the error then names the flag.'
    )

    def add_flag(flag: str, help_text: str, field: str | None = None, **kwargs: Any) -> None:
        field = field or flag.removeprefix('--').replace('-', '_')
        group.add_argument(flag, dest=_DEST_PREFIX + field, help=help_text, default=None, **kwargs)

    repeated_name: dict[str, Any] = dict(action='append', metavar='NAME')
    repeated_pair: dict[str, Any] = dict(action='append', type=_parse_key_value)

    add_flag('--subset', 'the subset to read, or "all"', metavar='NAME')
    add_flag(
        '--fps',
        'frame rate, or a JSON file with one per video',
        metavar='RATE|FILE',
        type=parse_number_or_file,
    )
    add_flag('--unit', "unit of a table's times", choices=('seconds', 'ms', 'minutes', 'frames'))
    add_flag('--rows', "what each of a table's rows is", choices=('events', 'frames'))
    add_flag(
        '--first-frame',
        "number or timecode of a video's first frame (default: 0)",
        metavar='N',
        type=_parse_first_frame,
    )
    add_flag(
        '--intervals',
        'which time of an interval becomes its point; or keep or skip intervals',
        choices=('start', 'center', 'end', 'keep', 'skip'),
    )
    add_flag('--annotator', 'one name, several by priority, "merge" or "all"', **repeated_name)
    add_flag('--subject', 'like --annotator, for subjects', **repeated_name)
    add_flag(
        '--merge-seconds',
        'maximum distance of points that "merge" combines (default: 10)',
        metavar='S',
        type=float,
    )
    add_flag('--only-label', 'read only this label (repeatable)', 'labels', **repeated_name)
    add_flag('--tier', 'read only this tier or sheet (repeatable)', 'tiers', **repeated_name)
    add_flag(
        '--column',
        'the column that has a role, as in time=Zeit (repeatable)',
        'columns',
        metavar='ROLE=NAME',
        **repeated_pair,
    )
    add_flag(
        '--rename-video',
        'replace a video name (repeatable)',
        'rename_videos',
        metavar='OLD=NEW',
        **repeated_pair,
    )
    add_flag(
        '--rename-label',
        'replace a label (repeatable)',
        'rename_labels',
        metavar='OLD=NEW',
        **repeated_pair,
    )
    add_flag('--ignore-folders', 'match videos by file name only', action='store_true')
    add_flag('--single-video', 'the video of events that have none', metavar='NAME')
    add_flag('--single-label', 'the label of events that have none', metavar='NAME')
    add_flag(
        '--durations',
        'a JSON file with the duration of each video, in seconds',
        metavar='FILE',
        type=parse_number_or_file,
    )
    add_flag('--encoding', 'encoding of a non-Unicode file, such as cp1252', metavar='NAME')


def get_annotation_options(args: argparse.Namespace) -> dict[str, Any]:
    """Return the ``ReadOptions`` fields that the command line sets, as plain values."""
    options = {}
    for dest, value in vars(args).items():
        if dest.startswith(_DEST_PREFIX) and value is not None:
            field = dest.removeprefix(_DEST_PREFIX)
            options[field] = dict(value) if field in _MAPPING_FIELDS else value
    return options

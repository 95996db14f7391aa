"""Export of detections as a BORIS project (format 7.0)."""

import json
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from mmspl.fileio.results.bouts import BoutsByClass

# BORIS omits the space after the brace when it saves, so a project that the user has edited is
# not overwritten.
BORIS_SIGNATURE = '{ "project_description": "mmspl results'
_PLAYER_COUNT = 8


def format_boris(
    bouts_by_video: dict[str, BoutsByClass],
    class_names: list[str],
    video_paths: dict[str, Path],
    durations: dict[str, float],
) -> str:
    """Return a project with one state behavior per class and one observation per video.

    Args:
        bouts_by_video: The bouts of every video.
        class_names: All class names.
        video_paths: The video files by name, where known.
        durations: Seconds by video name, where known.
    """
    date = datetime.now().isoformat(timespec='seconds')
    observations = {
        video: _build_observation(bouts, video, video_paths.get(video), durations.get(video), date)
        for video, bouts in bouts_by_video.items()
    }
    project = {
        'project_description': 'mmspl results',
        'project_name': '',
        'project_date': date,
        'project_format_version': '7.0',
        'time_format': 'hh:mm:ss',
        'behaviors_conf': {
            str(index): _build_behavior(name) for index, name in enumerate(class_names)
        },
        'observations': observations,
        'subjects_conf': {},
        'independent_variables': {},
        'converters': {},
        'behavioral_categories': [],
        'behaviors_coding_map': [],
    }
    return '{ ' + json.dumps(project).removeprefix('{') + '\n'


def _build_behavior(class_name: str) -> dict[str, Any]:
    empty_fields = dict.fromkeys(('key', 'description', 'category', 'excluded', 'coding map'), '')
    return {'type': 'State event', 'code': class_name, 'modifiers': {}, **empty_fields}


def _build_observation(
    bouts: BoutsByClass, video: str, video_path: Path | None, duration: float | None, date: str
) -> dict[str, Any]:
    media = video if video_path is None else str(video_path.absolute())
    media_by_player: dict[str, list[str]] = {
        str(player): [] for player in range(1, _PLAYER_COUNT + 1)
    }
    media_by_player['1'] = [media]

    # BORIS fills in missing entries when it opens the video.
    media_info: dict[str, dict[str, Any]] = {'length': {}, 'fps': {}}
    if duration:
        media_info['length'] = {media: duration}
    if video_path is not None:
        media_info |= {key: {media: value} for key, value in _probe_media(video_path).items()}

    events = []  # Each is [time, subject, behavior, modifiers, comment].
    for label, class_bouts in bouts.items():
        for bout in class_bouts:
            comment = f'score {bout.score:.2f}' + (f', {bout.source}' if bout.source else '')
            events.append([bout.start_ms / 1000, '', label, '', comment])
            events.append([bout.end_ms / 1000, '', label, '', ''])
    return {
        'type': 'MEDIA',
        'file': media_by_player,
        'date': date,
        'description': '',
        'time offset': 0,
        'independent_variables': {},
        'close_behaviors_between_videos': False,
        'media_info': media_info,
        'events': sorted(events),
    }


def _probe_media(video_path: Path) -> dict[str, float | bool]:
    """Return the frame rate and the stream flags, or nothing if the video cannot be read.

    Without them, BORIS's tabular export fails until the observation has been opened.
    """
    # PyAV is slow to import, and only this export needs it.
    from av import FFmpegError

    from mmspl.fileio.containers import open_container

    with suppress(FFmpegError), open_container(video_path) as container:
        for stream in container.streams.video:
            if stream.guessed_rate:
                has_audio = bool(container.streams.audio)
                return {'fps': float(stream.guessed_rate), 'hasVideo': True, 'hasAudio': has_audio}
    return {}

"""Reader of BORIS projects (.boris)."""

from typing import Any

from mmspl.errors import InputError
from mmspl.fileio.names import clean_text, normalize_text
from mmspl.fileio.per_video import parse_positive_number

from .boris_observation import Observation
from .records import Records, text_of, time_of


def recognises(document: Any) -> bool:
    """Return whether a JSON document is a BORIS project."""
    return isinstance(document, dict) and {'observations', 'behaviors_conf'} <= document.keys()


def read(project: dict[str, Any], records: Records) -> None:
    """Read the observations of media files or, if there are none, the live observations.

    Args:
        project: The parsed JSON.
        records: Receives the events and errors.
    """
    behavior_types = {
        clean_text(behavior['code']): normalize_text(text_of(behavior.get('type')))
        for behavior in project['behaviors_conf'].values()
    }
    observation_types = {entry['type'] for entry in project['observations'].values()}
    selected_type = 'MEDIA' if 'MEDIA' in observation_types else 'LIVE'
    for name, entry in project['observations'].items():
        with records.reading(f'observation {name!r}'):
            if entry['type'] == selected_type:
                _read_observation(name, entry, behavior_types, records)
            else:
                event_count = len(entry['events'])
                records.skipped_counts['events of observations without a video'] += event_count


def _read_observation(
    name: str, entry: dict[str, Any], behavior_types: dict[str, str], records: Records
) -> None:
    media_info = entry.get('media_info', {})
    has_media = entry['type'] == 'MEDIA'
    videos = list(map(text_of, entry['file']['1'])) if has_media else ['']
    durations = [parse_positive_number(media_info.get('length', {}).get(video)) for video in videos]
    for video, duration in zip(videos, durations, strict=True):
        records.add_video(video, duration)
    if not entry['events']:
        return
    if time_of(media_info.get('offset', {}).get('1', 0)):
        raise InputError(
            'player 1 has a nonzero offset, so the times cannot be mapped to its videos.',
            code='unsupported_player_offset',
        )
    creation_times = None
    if has_media and entry.get('media_creation_date_as_offset'):
        creation_times = [time_of(media_info['media_creation_time'][video]) for video in videos]
    offset = time_of(entry['time offset'])
    observation = Observation(records, name, videos, durations, offset, creation_times)

    events = []
    for number, event in enumerate(entry['events'], 1):
        position = f'observation {name!r}, event {number}'
        with records.reading(position):
            # An event is [time, subject, behavior, modifiers, ...].
            key = tuple(clean_text(text_of(field)) for field in event[1:4])
            if not behavior_types.get(key[1], '').startswith(('point', 'state')):
                raise InputError(
                    f'the ethogram has no point or state event {key[1]!r}.', code='unknown_behavior'
                )
            events.append((time_of(event[0]), number, position, key))
    for time, _, position, key in sorted(events):
        subject, label = key[0], key[1]
        if behavior_types[label].startswith('state'):
            observation.toggle_state(position, key, time)
        else:
            observation.add_event(position, subject, label, time)
    observation.flush_open_states()

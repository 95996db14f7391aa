"""Reader of Label Studio's JSON exports: timeline labels, and labels on audio or video."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any
from urllib.parse import unquote

from mmspl.errors import InputError
from mmspl.fileio.names import has_extension, normalize_text
from mmspl.fileio.per_video import parse_positive_number
from mmspl.formatting import format_names

from .records import (
    NO_END,
    OPEN_END,
    UNKNOWN_FPS,
    WHOLE_FILE,
    Records,
    parse_media_path,
    text_of,
    time_of,
)

_DEFAULT_FRAME_RATE = '24'  # Of a Video tag without a frameRate attribute.
_FPS_KEY_PATTERN = re.compile(r'fps|frame.?rate', re.IGNORECASE)
_UPLOAD_PATTERN = re.compile(r'\bupload/(?:\d+/)?[0-9a-f]{8}-([^/?]*)')
_LOCAL_FILE_PATTERN = re.compile(r'/data/local-files/?\?d=([^&]*)')


def recognises(document: Any) -> bool:
    """Return whether a JSON document is a list of tasks, one task, or a webhook message."""
    task = document[0] if isinstance(document, list) and document else document
    if not isinstance(task, dict):
        return False
    return {'data', 'annotations'} <= task.keys() or {'task', 'annotation'} <= task.keys()


def read(document: Any, records: Records) -> None:
    """Read the submitted annotations of each task, without predictions and drafts.

    Args:
        document: The parsed JSON.
        records: Receives the events and errors.
    """
    records.has_label_vocabulary = True
    records.missing_video_hint = "Or name the key of the tasks' data, with `columns=video=KEY`."
    frame_rate_setting = ''
    if isinstance(document, dict) and 'annotation' in document:  # A webhook message.
        label_config = document.get('project', {}).get('label_config', '')
        frame_rate_setting = _parse_frame_rate_setting(label_config)
        document = {**document['task'], 'annotations': [document['annotation']]}
    tasks = document if isinstance(document, list) else [document]

    video_urls: dict[str, str] = {}
    for number, task in enumerate(tasks, 1):
        with records.reading(f'task number {number}'):
            task_name = f'task {task.get("id", number)}'
            url = _find_media_url(task['data'], records)
            video = _parse_video_name(url)
            if video_urls.setdefault(video, url) != url and '/upload/' in url:
                raise InputError(
                    f'two uploads are named {video!r}: {video_urls[video]} and {url}.',
                    code='duplicate_upload',
                )
            if _UPLOAD_PATTERN.search(url):
                records.uploaded_videos.add(video)
            # Evaluated lazily, because only timeline labels need a frame rate.
            get_fps = partial(_resolve_fps, task['data'], video, frame_rate_setting, records)
            _read_task(task, task_name, video, get_fps, records)


def _read_task(
    task: dict[str, Any], task_name: str, video: str, get_fps: Callable[[], float], records: Records
) -> None:
    annotations = [entry for entry in task['annotations'] if not entry.get('was_cancelled')]
    records.skipped_counts['canceled annotations'] += len(task['annotations']) - len(annotations)
    if not annotations:
        records.skipped_counts['unannotated tasks'] += 1
    annotators: list[str] = []
    for annotation in annotations:
        records.add_video(video)
        annotator = _make_annotator_name(annotation, annotators)
        annotators.append(annotator)
        for number, result in enumerate(annotation['result'], 1):
            position = f'{task_name}, result {result.get("id", number)}'
            with records.reading(position):
                for label, times in _parse_result(result, video, get_fps, records):
                    records.add(
                        position, video, label, annotator=annotator, part=task_name, **times
                    )


def _parse_result(
    result: dict[str, Any], video: str, get_fps: Callable[[], float], records: Records
) -> list[tuple[str, dict[str, float]]]:
    """Return the label and the time columns of each event in a result."""
    value = result.get('value', {})
    result_type = 'timelinelabels' if 'timelinelabels' in value else normalize_text(result['type'])
    # A bounding box on a video leaves a timeline label without ranges.
    has_span = value.get('ranges') if result_type == 'timelinelabels' else result_type == 'labels'
    # The spans of text and image labels are not times.
    if not has_span or value.keys() & {'text', 'startOffset', 'x'}:
        records.skipped_counts[f'results of type {result_type!r} without a time'] += 1
        return []
    if not records.select_tier(text_of(result.get('from_name'))):
        return []
    if result_type == 'labels':
        spans = [dict(start=time_of(value['start']), end=time_of(value['end']))]
        records.add_video(video, result.get('original_length'))
    else:
        spans = [dict(_parse_frame_range(entry), fps=get_fps()) for entry in value['ranges']]
    labels = value[result_type]
    if not isinstance(labels, list):
        labels = [labels]
    return [(text_of(label), span) for label in labels or [''] for span in spans]


def _parse_frame_range(frame_range: dict[str, Any]) -> dict[str, float]:
    """Convert Label Studio's 1-based inclusive range to a 0-based half-open one, or a point."""
    first_frame, last_frame = frame_range.get('start'), frame_range.get('end')
    if first_frame is None or first_frame == last_frame:
        return dict(start=time_of(last_frame) - 1, end=NO_END)
    start = time_of(first_frame) - 1
    return dict(start=start, end=OPEN_END if last_frame is None else time_of(last_frame))


def _parse_frame_rate_setting(label_config: str) -> str:
    """Return the Video tag's frameRate: a number, a ``$key`` of the task data, or ''."""
    video_tag = re.search(r'<Video\s[^<>]*>', label_config)
    if not video_tag:
        return ''
    attribute = re.search(r'framerate\s*=\s*["\']([^"\']*)', video_tag[0], re.IGNORECASE)
    return attribute[1] if attribute else _DEFAULT_FRAME_RATE


def _resolve_fps(
    data: dict[str, Any], video: str, frame_rate_setting: str, records: Records
) -> float:
    """Return the frame rate that the project used for a task, or ``UNKNOWN_FPS``."""
    records.mark_used('columns=fps')
    configured_key = frame_rate_setting[1:] if frame_rate_setting.startswith('$') else None
    fps_key = records.options.columns.get('fps', configured_key)
    if fps_key:
        if fps := parse_positive_number(data[fps_key]):
            return fps
        raise InputError(f'{data[fps_key]!r:.60} is not a frame rate.', code='invalid_frame_rate')
    if fps := parse_positive_number(frame_rate_setting):
        return fps
    if fps_key is not None:  # An empty key disables the frame rates of the tasks.
        return UNKNOWN_FPS
    for key in filter(_FPS_KEY_PATTERN.search, data):
        task_fps = parse_positive_number(data[key])
        if task_fps and task_fps != records.fps_lookup(video):
            records.report_error(
                WHOLE_FILE,
                f'the tasks have a frame rate, {key!r}, which the project may or may not use. If '
                f'its Video tag has frameRate="${key}", use `columns=fps={key}`. Otherwise use '
                "`columns=fps=` and set `fps` to the tag's frameRate (24 if it has none).",
                code='ambiguous_frame_rate',
                option='columns',
            )
            return task_fps
    return UNKNOWN_FPS


def _make_annotator_name(annotation: dict[str, Any], previous_names: list[str]) -> str:
    """Return the user's email or id, numbered if the user annotated the task repeatedly."""
    user = annotation.get('completed_by')
    if isinstance(user, dict):
        user = user.get('email', user.get('id'))
    name = text_of(user) or 'unnamed'
    return f'{name} #{len(previous_names) + 1}' if name in previous_names else name


def _find_media_url(data: dict[str, Any], records: Records) -> str:
    """Return the URL of a task's media file, preferring keys that contain "video"."""
    if video_key := records.options.columns.get('video'):
        records.mark_used('columns=video')
        return text_of(data[video_key])
    strings = {key: value for key, value in data.items() if isinstance(value, str)}
    media_urls = {key: url for key, url in strings.items() if has_extension(_parse_video_name(url))}
    video_urls = {key: url for key, url in media_urls.items() if 'video' in key.lower()}
    candidates = video_urls or media_urls
    if len(set(candidates.values())) > 1:
        raise InputError(
            f'{format_names(candidates)} each name a file. Select one with `columns=video=KEY`.',
            code='ambiguous_column',
            option='columns',
        )
    if candidates:
        return next(iter(candidates.values()))
    return strings.get('video') or strings.get('video_url', '')


def _parse_video_name(url: str) -> str:
    if match := _LOCAL_FILE_PATTERN.search(url):
        return parse_media_path(unquote(match[1]))
    if match := _UPLOAD_PATTERN.search(url):
        return unquote(match[1])
    return parse_media_path(url)

"""Reader of frame tags in CVAT's XML 1.1."""

import re
from collections import Counter
from typing import NamedTuple
from xml.etree.ElementTree import Element

from mmspl.errors import InputError

from .records import UNKNOWN_FPS, Records


class _TaskFrames(NamedTuple):
    """A task's frame numbers in its video, and the offset that a project export adds to them."""

    offset: int
    frames: range


def read(root: Element, records: Records) -> None:
    """Read each frame tag of a task, project or job export as a point.

    Args:
        root: The ``annotations`` element.
        records: Receives the events and errors.
    """
    if root.find('image') is None:
        raise InputError(
            f'the file has no frame tags ({len(root.findall("track"))} object tracks). Export as '
            '"CVAT for images 1.1", because "CVAT for video 1.1" omits tags.',
            code='no_frame_tags',
        )
    records.has_label_vocabulary = True
    records.missing_video_hint = 'Or export the task or the project, which name their videos.'
    tasks = [*root.iterfind('meta/task'), *root.iterfind('meta/project/tasks/task')]
    source = root.findtext('meta/source', '')
    task_videos = {}
    for task in tasks:
        video = task.findtext('source') or source or task.findtext('name', '')
        task_videos[_get_task_id(task)] = video
        records.add_video(video, subset=task.findtext('subset', '').strip())
    task_frames = _compute_task_frames(tasks) if len(tasks) > 1 else {}
    default_video = next(iter(task_videos.values()), source)
    job_id = root.findtext('meta/job/id', '').strip()
    default_part = f'job {job_id}' if job_id else ''

    for image in root.iterfind('image'):
        tags = image.findall('tag')
        records.skipped_counts['shapes'] += len(image) - len(tags)
        for tag in tags:
            line_number = int(tag.attrib['_line'])
            with records.reading(line_number):
                video, part, frame = default_video, default_part, int(image.attrib['id'])
                if task_frames:
                    task_id = int(image.attrib['task_id'])
                    video, part = task_videos[task_id], f'task {task_id}'
                    frame = _convert_to_video_frame(frame, task_id, task_frames[task_id])
                label = tag.attrib['label']
                records.add(line_number, video, label, frame, fps=UNKNOWN_FPS, part=part)


def _get_task_id(task: Element) -> int:
    return int(task.findtext('id') or 0)


def _compute_task_frames(tasks: list[Element]) -> dict[int, _TaskFrames]:
    """Return the frames of a project's tasks, by id.

    A project export numbers the frames of each subset consecutively, in order of task id.
    """
    task_frames = {}
    subset_offsets: Counter[str] = Counter()
    for task in sorted(tasks, key=_get_task_id):
        subset = task.findtext('subset', '')
        first_frame = int(task.findtext('start_frame') or 0)
        step_match = re.search(r'step\s*=\s*(\d+)', task.findtext('frame_filter', ''))
        step = int(step_match[1]) if step_match else 1
        frames = range(first_frame, first_frame + step * int(task.findtext('size', '')), step)
        task_frames[_get_task_id(task)] = _TaskFrames(subset_offsets[subset], frames)
        subset_offsets[subset] += frames.stop
    return task_frames


def _convert_to_video_frame(project_frame: int, task_id: int, task_frames: _TaskFrames) -> int:
    frame = project_frame - task_frames.offset
    if frame not in task_frames.frames:
        raise InputError(
            f'frame {project_frame} is outside task {task_id}, according to the task sizes. '
            'Export each task separately.',
            code='frame_outside_task',
        )
    return frame

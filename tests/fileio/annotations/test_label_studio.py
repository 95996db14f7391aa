"""Label Studio exports."""

import copy

from mmspl.fileio.annotations import read_events, read_points
from mmspl.fileio.names import NameIndex
from tests.assertions import raises_input_error
from tests.fileio.annotations.documents import LABEL_STUDIO_TASKS
from tests.fileio.annotations.helpers import collect_errors, has_note, read_rows


def make_timeline_task(video, frame, *extra_values, **data):
    """Return a task with one single-frame timeline label, and a result for each extra value."""
    point_value = {'ranges': [{'start': frame, 'end': frame}], 'timelinelabels': ['x']}
    results = [{'type': 'timelinelabels', 'value': value} for value in (point_value, *extra_values)]
    return {'data': {'video': video, **data}, 'annotations': [{'result': results}]}


def test_submitted_timeline_labels_are_read(write_file):
    path = write_file(LABEL_STUDIO_TASKS, 'export.json')
    with raises_input_error('missing_frame_rate', 'frameRate', option='fps'):
        read_events(path, {'intervals': 'skip'})
    assert read_rows(path, fps=24, intervals='skip') == [('my dog.mp4', 1, 'bark')]
    assert read_rows(path, fps=24, labels=['dig']) == [('my dog.mp4', 2, 4, 'dig')]
    points = read_points(path, dict(fps=24, intervals='start'))
    assert points.videos == ['my dog.mp4', 'day1/quiet.mp4']
    assert len(points.notes) == 3


def test_users_count_as_annotators(write_file):
    tasks = copy.deepcopy(LABEL_STUDIO_TASKS)
    tasks[0]['annotations'].append({**tasks[0]['annotations'][1], 'completed_by': {'email': 'b@x'}})
    path, options = write_file(tasks, 'export.json'), dict(fps=24, intervals='start')
    with raises_input_error('multiple_annotators', "'1', 'b@x'"):
        read_events(path, options)
    assert len(read_rows(path, annotator=1, **options)) == 2


def test_two_uploads_with_one_name_are_rejected(write_file):
    tasks = copy.deepcopy(LABEL_STUDIO_TASKS)
    tasks[2]['data']['clip'] = '/data/upload/3/ffffffff-my%20dog.mp4'
    with raises_input_error('duplicate_upload', "'my dog.mp4'", location='task number 3'):
        read_events(write_file(tasks, 'export.json'), dict(fps=24, intervals='start'))


def test_upload_matches_original_video_name(write_file):
    path = write_file([make_timeline_task('/data/upload/1/0a1b2c3d-Dog_park_2.mp4', 25)])
    rows = read_rows(path, video_index=NameIndex(['may/Dog park (2)', 'b']), fps=24)
    assert rows == [('may/Dog park (2)', 1, 'x')]

    video_index = NameIndex(['Dog park (2)', 'Dog park #2'])
    with raises_input_error('ambiguous_upload', '`rename_videos=Dog_park_2.mp4=VIDEO`'):
        read_events(path, {'fps': 24}, video_index)
    renames = {'Dog_park_2.mp4': 'Dog park #2'}
    rows = read_rows(path, video_index=video_index, fps=24, rename_videos=renames)
    assert rows == [('Dog park #2', 1, 'x')]


def test_timeline_label_without_ranges_is_skipped(write_file):
    path = write_file([make_timeline_task('a.mp4', 25, {'timelinelabels': ['x'], 'sequence': []})])
    points = read_points(path, {'fps': 24})
    assert points.times.tolist() == [1]
    assert has_note(points, ' 1 ', "'timelinelabels'")


def test_task_frame_rates_require_confirmation(write_file):
    tasks = [make_timeline_task('a.mp4', 101, fps=25), make_timeline_task('b.mp4', 201, fps='50')]

    def read_times(document, **options):
        return [time for _, time, _ in read_rows(write_file(document), **options)]

    for options in {}, {'fps': 25}:
        errors = collect_errors(write_file(tasks), **options)
        assert errors == [('clicks.csv', 'ambiguous_frame_rate', 'columns')]
    assert read_times(tasks, columns={'fps': 'fps'}) == [4, 4]
    assert read_times(tasks, fps={'a': 25, 'b': 50}) == [4, 4]
    assert read_times(tasks, columns={'fps': ''}, fps=25) == [4, 8]
    project = {'label_config': '<Video name="v" frameRate="$fps"/>'}
    webhook_message = dict(task=tasks[1], annotation=tasks[1]['annotations'][0], project=project)
    assert read_times(webhook_message) == [4]

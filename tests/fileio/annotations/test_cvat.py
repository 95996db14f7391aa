"""CVAT exports of projects, tasks and jobs."""

from mmspl.fileio.annotations import read_events, read_points
from tests.assertions import raises_input_error
from tests.fileio.annotations.documents import CVAT_PROJECT
from tests.fileio.annotations.helpers import collect_errors, read_rows


def make_job(job_id):
    return (
        f'<annotations><meta><job><id>{job_id}</id></job></meta>'
        f'<image id="{job_id}"><tag label="x{job_id}"/></image></annotations>'
    )


def test_project_tags_are_read_with_frame_rates(write_file):
    path = write_file(CVAT_PROJECT, 'annotations.xml')
    assert read_rows(path, fps={'a': 10, 'b': 20}) == [('a.mp4', 1.3, 'bark'), ('b', 2, 'dig')]
    assert collect_errors(path) == [('annotations.xml:6', 'missing_frame_rate', 'fps')]
    with raises_input_error('missing_frame_rate', '2 events'):
        read_events(path)


def test_frame_numbers_restart_in_each_subset(write_file):
    project = CVAT_PROJECT.replace('<name>b</name>', '<name>b</name><subset>Test</subset>')
    options = dict(fps=10, subset='all')
    with raises_input_error('frame_outside_task', 'frame 65', 'task 2', location='clicks.csv:8'):
        read_events(write_file(project), options)
    assert read_rows(write_file(project.replace('"65"', '"40"')), **options)[1] == ('b', 4, 'dig')


def test_jobs_require_video_names(write_file, tmp_path):
    first_path = write_file(make_job(5), '5/a.xml')
    write_file(make_job(7), '7/a.xml')
    assert collect_errors(first_path, fps=1) == [('a.xml:1', 'missing_video_name', 'single_video')]
    assert read_rows(first_path, fps=1, single_video='a') == [('a', 5, 'x5')]
    with raises_input_error('missing_video_name', '`rename_videos=job 7=VIDEO`'):
        read_events(tmp_path, dict(fps=1, single_video='a'))
    rows = read_rows(tmp_path, fps=1, rename_videos={'job 5': 'a', 'job 7': 'b'})
    assert rows == [('a', 5, 'x5'), ('b', 7, 'x7')]


def test_tasks_without_tags_are_listed(write_file, tmp_path):
    write_file(CVAT_PROJECT, 'a.xml')
    task = '<annotations><meta><task><name>c</name></task></meta><image id="0"/></annotations>'
    write_file(task, 'c.xml')
    assert read_points(tmp_path, {'fps': 1}).videos == ['a.mp4', 'b', 'c']

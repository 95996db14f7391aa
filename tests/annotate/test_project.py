"""The project's CSV files and settings."""

import itertools
import os
import threading
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmspl.annotate.model_files import finish_model_replacement, replace_model
from mmspl.annotate.page_errors import reword_options
from mmspl.annotate.project import Project
from mmspl.annotate.project_paths import ProjectPaths
from mmspl.annotate.project_settings import Settings, update_settings
from mmspl.annotate.schemas import Change, ClassRow, Edit, PointRow, ReviewedRow
from mmspl.errors import InputError
from mmspl.fileio.results import read_results
from tests.active_learning.tables import make_detections
from tests.assertions import raises_input_error

# Names that a reader could mistake for numbers, headers, paths or formulas.
VIDEOS = ['1', '007', 'video', 'cam', 'day 1/cam', 'a.b', 'e\u0301  x ', '=a;b', 'x.mp4', "'-1"]
CLASS_NAMES = st.sampled_from(['1', 'NA', 'label', 'start', '1:30', '-', '#x', 'not']) | st.text(
    'aA1 .,;:|"\'=_*é', min_size=1, max_size=4
)
MILLISECONDS = st.integers(0, 36_000_000)
TIMES = MILLISECONDS.map(lambda count: count / 1000) | st.sampled_from([0.0, 60.0, 2.5])
DURATIONS = st.sampled_from([0, 0, 1.5])
ANNOTATIONS = st.tuples(st.sampled_from(VIDEOS), TIMES, DURATIONS, CLASS_NAMES, st.booleans())


def build_video_paths(names):
    return dict.fromkeys(names, Path('missing.mp4'))


def test_apply_edit_waits_for_external_write_in_progress(tmp_path):
    paths = ProjectPaths(tmp_path)
    project = Project(paths, build_video_paths(['a']))
    first_row, external_row, last_row = (PointRow('a', time, time, 'groom') for time in (1, 2, 3))
    project.apply_edit(Edit(points=Change([first_row])))
    with paths.points.open('wb', buffering=0) as file:
        delayed_write = threading.Timer(0.05, file.write, [b'video,time,label\na,2,groom\n'])
        delayed_write.start()
        project.apply_edit(Edit(points=Change([last_row])))
        delayed_write.join()
    assert project.load_annotations()[0] == [external_row, last_row]


@given(st.lists(ANNOTATIONS, min_size=1, max_size=5))
def test_accepted_edits_round_trip_through_csv(tmp_path_factory, annotations):
    paths = ProjectPaths(tmp_path_factory.mktemp('project'))
    project = Project(paths, build_video_paths(VIDEOS))
    for video, start, duration, class_name, is_negative in annotations:
        label = f'not:{class_name}' if is_negative else class_name
        edit = Edit(
            classes=Change([ClassRow(class_name, '', '')]),
            points=Change([PointRow(video, start, start + duration, label)]),
            reviewed=Change([ReviewedRow(video, 0, 2.5)]),
        )
        with suppress(InputError):
            project.apply_edit(edit)
    reopened_project = Project(paths, build_video_paths(VIDEOS))
    assert reopened_project.load_annotations() == project.load_annotations()
    assert reopened_project.classes.rows == project.classes.rows
    assert reopened_project.notices == []


@pytest.mark.parametrize(
    ('text', 'code', 'location'),
    [
        ('class,key\ngroom,g\n', 'missing_column', 'classes.csv'),
        ('name,key,color\ngroom,gg,\n', 'invalid_class_key', 'classes.csv:2'),
        ('name,key,color\ngroom,g,\nGroom,r,\n', 'duplicate_class', 'classes.csv:3'),
    ],
)
def test_load_annotations_locates_error_in_classes_file(tmp_path, text, code, location):
    paths = ProjectPaths(tmp_path)
    paths.classes.write_text(text)
    with raises_input_error(code, location=location):
        Project(paths, {}).load_annotations()


def test_class_columns_are_read_by_name(tmp_path):
    paths = ProjectPaths(tmp_path)
    paths.classes.write_text('Key,note,Name\ng,first,groom\n')
    assert Project(paths, {}).classes.rows == [ClassRow('groom', 'g', '')]


def test_totals_row_in_reviewed_file_is_rejected(tmp_path):
    paths = ProjectPaths(tmp_path)
    paths.reviewed.write_text('video,start,end\na,0,8\nb,0,4\nTotal,0,12\n')
    with raises_input_error('totals_row', location='reviewed.csv:4'):
        Project(paths, build_video_paths('ab')).load_annotations()


@pytest.mark.parametrize(
    ('message', 'expected'),
    [
        ('No rate. Use `fps=RATE`, or `fps=FILE` with each rate.', 'No rate. Use “Rate”.'),
        ('No header. Add one, or use `columns=time=NAME`.', 'No header. Add one.'),
        ('Two raters. Use `annotator=all`.', 'Two raters. Edit the file to resolve this.'),
    ],
)
def test_reword_options_keeps_only_reachable_remedies(message, expected):
    error = reword_options(InputError(message, code='invalid_value'), {'fps': 'Rate'})
    assert (str(error), error.code) == (expected, 'invalid_value')


def test_table_error_names_no_option(tmp_path):
    paths = ProjectPaths(tmp_path)
    paths.points.write_text('video,frame,label\na,50,groom\n')
    [error] = Project(paths, build_video_paths('a')).get_state(None)['errors']
    assert error.code == 'missing_frame_rate'
    assert 'fps' not in error.diagnostics[0].message


@pytest.mark.parametrize('completed_step_count', range(4))
def test_interrupted_model_replacement_keeps_model_and_detections_together(
    tmp_path, monkeypatch, completed_step_count
):
    paths = ProjectPaths(tmp_path)

    def install_model(class_name):
        (tmp_path / 'final.pth').write_text(class_name)
        replace_model(paths, tmp_path / 'final.pth', make_detections(('a', 1, 2, class_name, 1)))

    def rename_until_interrupt(source, target):
        if next(step_indices) == completed_step_count:
            raise KeyboardInterrupt
        os.replace(source, target)

    install_model('old')
    step_indices = itertools.count()
    monkeypatch.setattr(Path, 'replace', rename_until_interrupt)
    with pytest.raises(KeyboardInterrupt):
        install_model('new')
    finish_model_replacement(paths)
    expected_name = 'old' if completed_step_count < 2 else 'new'
    assert [paths.model.read_text()] == read_results(paths.detections).labels == [expected_name]


def test_update_settings_rejects_unknown_key(tmp_path):
    paths = ProjectPaths(tmp_path)
    paths.settings.write_text('{"format": "mmspl project 1", "trainig": {}}')
    with raises_input_error('invalid_settings', 'trainig', location='settings.json'):
        update_settings(paths, Settings())


def test_update_settings_rejects_tracks_for_video_features(tmp_path):
    paths = ProjectPaths(tmp_path)
    paths.features.mkdir()
    with raises_input_error('feature_source_mismatch', location='features', option='tracks'):
        update_settings(paths, Settings(track_directory='tracks'))

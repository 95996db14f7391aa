"""The whole workflow from videos to exported results, in Chromium."""

import json
import shutil
import signal

import numpy as np

from mmspl.annotate.project_paths import ProjectPaths
from mmspl.annotate.schemas import convert_rows_to_points, convert_rows_to_segments
from mmspl.annotate.training_jobs import update_detections
from mmspl.apis.demo_videos import CLASSES, write_demo_videos
from mmspl.cli import main
from mmspl.fileio.annotations import read_points, read_segments
from mmspl.fileio.results import read_results
from tests.annotate.exported_files import (
    assert_exports_have_rows,
    download_exports,
    list_video_rows,
    read_records,
)
from tests.annotate.page_actions import (
    expect,
    press_key_at,
    press_keys,
    read_displayed_results,
    wait_until,
    wait_until_open,
    wait_until_saved,
)
from tests.annotate.servers import spawn_annotate

TEST_VIDEO = 'test/test_1'
DOUBLE_PRESS_MILLISECONDS = 500
TRAINING_TIMEOUT = 300  # Seconds. The worker has the lowest priority on a busy machine.


def get_spans(records):
    return [(float(record['start']), float(record['end'])) for record in records]


def write_inputs(directory):
    write_demo_videos(directory / 'videos', video_counts=(3, 1), duration=20)
    (directory / 'videos/truncated.mp4').write_bytes(b'\0' * 100)
    (directory / 'project').mkdir()
    overrides = {'train_cfg.max_iters': 60, 'cross_validation': None}
    settings = {'format': 'mmspl project 1', 'training': overrides}
    (directory / 'project/settings.json').write_text(json.dumps(settings))


def enter_classes(page):
    for name in CLASSES:
        page.keyboard.type(name)
        press_keys(page, *['Tab'] * 4)
    page.get_by_role('button', name='Save').click()


def annotate_training_videos(page):
    points = read_records('videos/clicks.csv')
    press_keys(page, 'PageDown')
    for video in sorted({point['video'] for point in points}):
        wait_until_open(page, f'train/{video}')
        for point in points:
            if point['video'] == video:
                press_key_at(page, float(point['time']), str(CLASSES.index(point['label']) + 1))
        press_keys(page, 'Shift+D')
    wait_until_open(page, TEST_VIDEO)


def cancel_and_restart_training(page):
    press_keys(page, 'Shift+T')
    page.locator('#cancel').click(delay=DOUBLE_PRESS_MILLISECONDS)
    page.locator('#train').click(delay=DOUBLE_PRESS_MILLISECONDS)
    expect(page.locator('#training')).to_be_visible()
    press_key_at(page, 0.2, '0')  # Editing works during training.
    wait_until_saved(page)
    is_finished = 'serverState.model?.video_count === 4 || serverState.training.error'
    wait_until(page, is_finished, TRAINING_TIMEOUT)
    expect(page.locator('#task-error')).to_be_hidden()
    expect(page.locator('#class-metrics')).to_contain_text('not checked')


def correct_detections(page, gt_segments):
    """Delete the first detection, and set the times of the second; return the displayed rows."""
    rows = read_displayed_results(page)
    np.testing.assert_allclose([row[:2] for row in rows], get_spans(gt_segments), atol=0.5)
    start, end, label = rows[1]
    corrected_row = round(start + 0.04, 3), round(end + 0.05, 3), label
    press_keys(page, 'Home', '.', '.', 'Delete', '.')  # The first is the negative point.
    press_key_at(page, corrected_row[0], '[')
    press_key_at(page, corrected_row[1], ']')
    press_keys(page, 'Shift+A')
    corrected_rows = read_displayed_results(page)
    assert corrected_rows[0] == corrected_row
    accepted_spans, detected_spans = (
        [row[:2] for row in x] for x in (corrected_rows[1:], rows[2:])
    )
    np.testing.assert_allclose(accepted_spans, detected_spans, atol=1e-3)
    return corrected_rows


def assert_exports_after_training_have_rows(page, directory, expected_rows):
    version = page.evaluate('serverState.model.version')
    press_keys(page, 'Shift+D', 'Shift+T')
    is_finished = f"serverState.model.version !== '{version}' || serverState.training.error"
    wait_until(page, is_finished, TRAINING_TIMEOUT)
    expect(page.locator('#task-error')).to_be_hidden()
    download_exports(page, directory, ['validation.svg', 'ethogram.svg'])
    assert_exports_have_rows(page, directory, TEST_VIDEO, expected_rows)
    training_rows = read_points('project/training/clicks/config_clicks.csv', {'intervals': 'keep'})
    assert {row[:2] for row in expected_rows} <= set(map(tuple, training_rows.spans.tolist()))


def assert_new_video_is_ranked(paths):
    for path in list(paths.features.glob(f'{TEST_VIDEO}.*')):
        shutil.copy(path, paths.features / f'new{path.suffix}')
    no_annotations = convert_rows_to_points([]), convert_rows_to_segments([])
    update_detections(lambda *_: None, paths, paths.model, {}, ['new'], *no_annotations)
    assert {row[0] for row in read_results(paths.detections).meta['stretches']} == {'new'}


def test_annotate_train_correct_retrain_and_export(open_page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_inputs(tmp_path)
    gt_segments = read_records('videos/test_segments.csv')
    with spawn_annotate(tmp_path, '--backbone', 'motion') as process:
        page = open_page(process.url)
        enter_classes(page)
        press_keys(page, 'Shift+T')
        expect(page.locator('#task-error')).to_contain_text('nothing to learn from')
        annotate_training_videos(page)
        expect(page.locator('#task-error')).to_be_hidden()
        cancel_and_restart_training(page)
        press_keys(page, 'Shift+W')
        wait_until(page, f"suggestions.interval?.[0] === '{TEST_VIDEO}' && viewer.isPlaying")
        press_keys(page, 'Space', 'Escape')
        expected_rows = correct_detections(page, gt_segments)
        download_exports(page, tmp_path, ['validation.svg', 'ethogram.svg'])
        assert_exports_have_rows(page, tmp_path, TEST_VIDEO, expected_rows)
        assert_exports_after_training_have_rows(page, tmp_path, expected_rows)
        process.send_signal(signal.SIGINT)
        assert process.wait(20) == 0

    # The other commands read the exported model and the project's files.
    assert main(['predict', 'model.pth', 'videos/test', '--out', 'new.eaf']) == 0
    assert (tmp_path / 'videos/test/test_1.mp4').as_uri() in (tmp_path / 'new.eaf').read_text()
    detections = read_results('project/detections.json')
    detections = detections.select_rows(detections.scores >= detections.meta['default_min_score'])
    assert len(read_segments('new.eaf')) == len(list_video_rows(detections, TEST_VIDEO))
    assert main(['check', 'project/training/clicks/config.py']) == 0
    assert main(['summarize', 'project/clicks.csv', '--out', 'annotation_summary.csv']) == 0
    assert_new_video_is_ranked(ProjectPaths(tmp_path / 'project'))

"""The whole workflow in Firefox, with a cross-validated model."""

import json
import time
from collections import Counter

import pytest

from mmspl.apis.demo_videos import CLASSES, write_demo_videos
from mmspl.fileio.results import read_results
from tests.annotate.exported_files import list_video_rows, read_records
from tests.annotate.firefox import launch_firefox
from tests.annotate.servers import read_rows, spawn_annotate

TEST_VIDEO = 'test/test_1'
TRAINING_TIMEOUT = 300  # Seconds. The worker has the lowest priority on a busy machine.
RESULTS_LANE_Y = 60  # Pixels below the timeline's top.


def write_inputs(directory):
    write_demo_videos(directory / 'videos', video_counts=(5, 1), duration=14)
    (directory / 'project').mkdir()
    overrides = {'train_cfg.max_iters': 60, 'cross_validation': {'folds': 2, 'candidates': []}}
    settings = {'format': 'mmspl project 1', 'training': overrides}
    (directory / 'project/settings.json').write_text(json.dumps(settings))


def wait_until_open(tab, video):
    tab.wait_until(f"$('#title').textContent === '{video}' && !$('#overlay').textContent")
    tab.wait_until("$('video').readyState > 1")


def annotate_training_videos(tab, points):
    tab.wait_until("$('#class-dialog').open")
    for name in CLASSES:
        tab.press_keys(*name, *['Tab'] * 4)
    tab.click_element('#class-dialog .primary')
    tab.press_keys('PageDown')
    for video in sorted({point['video'] for point in points}):
        wait_until_open(tab, f'train/{video}')
        for point in points:
            if point['video'] == video:
                tab.seek_to(float(point['time']))
                tab.press_keys(str(CLASSES.index(point['label']) + 1))
        tab.press_keys('Shift+D')
    wait_until_open(tab, TEST_VIDEO)


def download_export(tab, directory, name):
    tab.click_element(f'#downloads [value="{name}"]')
    path, deadline = directory / name, time.monotonic() + 60
    while not (path.exists() and path.stat().st_size) or any(directory.glob('*.part')):
        assert time.monotonic() < deadline, tab.evaluate("$('#export-error').textContent")
        time.sleep(0.1)
    return path


def correct_detections(tab, directory):
    """Delete the first detection, drag the end of the second, and accept all."""
    tab.press_keys('Shift+E')
    path = download_export(tab, directory, 'detections.csv')
    tab.press_keys('Escape')
    _, (start, end, label), *other_rows = list_video_rows(read_results(path), TEST_VIDEO)
    path.unlink()
    tab.press_keys('Home', '.', 'Delete')
    tab.wait_for_text('#toast', 'Deleted')
    tab.drag_on_timeline(end, end + 0.5, RESULTS_LANE_Y)
    tab.wait_for_text('#toast', 'Moved')
    tab.press_keys('Shift+A')
    tab.wait_for_text('#toast', 'Accepted')
    dragged_row = pytest.approx((start, end + 0.5, label), abs=0.05)
    return [dragged_row, *(pytest.approx(row, abs=0.002) for row in other_rows)]


def test_annotate_train_validate_correct_and_export(tmp_path):
    write_inputs(tmp_path)
    points = read_records(tmp_path / 'videos/clicks.csv')
    with (
        spawn_annotate(tmp_path, '--backbone', 'motion') as server,
        launch_firefox(tmp_path) as tab,
    ):
        tab.open_url(server.url)
        annotate_training_videos(tab, points)
        tab.press_keys('Shift+T')
        tab.wait_until(
            "$('#class-metrics h3') && $('#training').hidden || $('#task-error').textContent",
            TRAINING_TIMEOUT,
        )
        assert tab.evaluate("$('#task-error').textContent") == ''
        assert [row[1] for row in read_rows(tmp_path)] == pytest.approx(
            [float(point['time']) for point in points], abs=0.05
        )

        tab.press_keys('Shift+V')
        tab.wait_for_text('#agreement', 'out-of-fold detections against the annotations, in 5')
        assert tab.evaluate("$('#agreement figure').querySelectorAll('circle').length") == 5
        tab.press_keys('Escape', 'Shift+W')
        tab.wait_until("!$('#suggestion-banner').hidden && $('video').played.length")
        tab.press_keys('1')  # During playback.
        tab.wait_for_text('#toast', CLASSES[0])
        tab.press_keys('Space', 'Control+z', 'Escape')

        expected_rows = correct_detections(tab, tmp_path)
        tab.press_keys('Shift+E')
        detections = read_results(download_export(tab, tmp_path, 'detections.csv'))
        assert list_video_rows(detections, TEST_VIDEO) == expected_rows
        counts = {
            (row['video'], row['label']): int(row['count'])
            for row in read_records(download_export(tab, tmp_path, 'summary.csv'))
            if row['count_check'] == 'annotated'
        }
        assert Counter(counts) == Counter((f'train/{x["video"]}', x['label']) for x in points)

        tab.open_url(download_export(tab, tmp_path, 'report.html').as_uri())
        tab.wait_for_text('body', f'{len(detections)} detections in 6 videos')
        tab.wait_until("$('canvas') && $('#validation circle')")

"""Helpers that operate the page in a browser. Importing them skips a test without Playwright."""

import pytest

from tests.annotate.servers import read_rows, write_detections

expect = pytest.importorskip('playwright.sync_api').expect
expect.set_options(timeout=15_000)


def wait_until(page, condition, timeout=15):
    """Wait for a JavaScript expression to be truthy, for at most ``timeout`` seconds."""
    page.wait_for_function(f'() => {condition}', timeout=1000 * timeout)


def wait_until_saved(page):
    wait_until(page, "$('#save-status').textContent === '✓ Saved'")


def wait_until_open(page, video_name):
    page.wait_for_function('name => viewer.videoName === name && viewer.isReady', arg=video_name)


def press_keys(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def seek_to(page, time):
    page.evaluate('time => viewer.seek(time)', time)


def press_key_at(page, time, key):
    seek_to(page, time)
    press_keys(page, key)


def read_saved_points(page, directory):
    """Return the (start, end, label) rows of clicks.csv, once every edit is saved."""
    wait_until_saved(page)
    return [row[1:] for row in read_rows(directory)]


def wait_for_results(page):
    """Wait until the timeline shows the server's merge of every edit."""
    is_current = 'videoResults.remoteValue.loadedKey === videoResults.remoteValue.getKey()'
    wait_until(page, f'serverState.model && !outbox.length && {is_current}', timeout=60)


def read_displayed_results(page):
    """Return the sorted (start, end, label) rows of the timeline's results band."""
    wait_for_results(page)
    return sorted(tuple(row[1:4]) for row in page.evaluate('displayedResults'))


def publish_detections(page, directory, rows, **options):
    write_detections(directory, rows, **options)
    wait_for_results(page)


def locate_on_timeline(page, time, lane_index):
    """Return the page's x and y of a time. Lanes 0 and 1 are points; 2 and 3 are results."""
    box = page.locator('.track canvas').bounding_box()
    x = box['x'] + page.evaluate('time => timeline.timeToX(time)', time)
    return x, box['y'] + 12 + 24 * lane_index


def click_on_timeline(page, time, lane_index=0):
    page.mouse.click(*locate_on_timeline(page, time, lane_index))


def drag_on_timeline(page, start_time, end_time, lane_index=0):
    page.mouse.move(*locate_on_timeline(page, start_time, lane_index))
    page.mouse.down()
    page.mouse.move(*locate_on_timeline(page, end_time, lane_index), steps=2)
    page.mouse.up()

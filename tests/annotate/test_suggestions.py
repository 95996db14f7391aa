"""Suggested intervals, in Chromium."""

from tests.annotate.page_actions import (
    expect,
    press_key_at,
    press_keys,
    publish_detections,
    seek_to,
    wait_until,
    wait_until_saved,
)
from tests.annotate.servers import read_rows


def wait_until_playing(page, video_name, min_time=0):
    condition = f"viewer.videoName === '{video_name}' && viewer.isPlaying"
    wait_until(page, f'{condition} && viewer.time >= {min_time}')


def test_suggested_intervals_are_played_annotated_and_marked_in_order(page, tmp_path):
    banner = page.locator('#suggestion-banner')
    intervals = [('missing', 0, 8), ('b', 2, 3), ('a', 0, 4), ('a', 4, 7.96)]
    publish_detections(page, tmp_path, [('b', 3, 4, 'groom', 0.6)], stretches=intervals)
    press_keys(page, 'Shift+W')
    expect(banner).to_contain_text('Stretch 1 of 3, 0:02 to 0:03')
    wait_until(page, "viewer.videoName === 'b' && viewer.time >= 3 && !viewer.isPlaying")
    assert page.evaluate('viewer.time') < 4
    assert page.evaluate('[timeline.viewStart, timeline.viewEnd]') == [1, 4]
    press_key_at(page, 2.5, 'g')  # This adds a point, and does not label the whole interval.
    press_keys(page, 'Shift+D')
    wait_until_playing(page, 'a')
    press_keys(page, 'Shift+W')
    wait_until_playing(page, 'a', min_time=4)
    press_keys(page, 'Shift+D')
    expect(banner).to_be_hidden()
    wait_until_saved(page)
    assert read_rows(tmp_path) == [('b', 2.5, '', 'groom')]
    assert read_rows(tmp_path, 'reviewed') == [('a', 4, 8), ('b', 2, 3)]
    assert page.evaluate("fetchJson('suggested-intervals')") == [['a', 0, 4]]

    press_keys(page, 'Control+z')
    expect(banner).to_contain_text('Stretch 3 of 3')
    # Opening another video ends the suggestions, so that Done cannot mark the previous video.
    press_keys(page, 'PageDown')
    expect(banner).to_be_hidden()


def test_second_point_in_an_action_is_pointed_out(page, tmp_path):
    press_key_at(page, 2.2, 'g')
    publish_detections(page, tmp_path, [('a', 2, 5, 'groom', 0.6)], stretches=[('a', 1, 8)])
    press_keys(page, 'Shift+W')
    expect(page.locator('#suggestion-banner')).to_contain_text('It has 1 click already')
    wait_until_playing(page, 'a')
    press_key_at(page, 4.5, 'Space')
    seek_to(page, 4.5)
    expect(page.locator('#active-labels')).to_have_text('clicked: groom')
    press_keys(page, 'g')
    expect(page.locator('#toast')).to_contain_text('Clicked at 0:02.20 too')

"""Timing, focus, stale state and layout of the page, in Chromium."""

from tests.annotate.exported_files import read_records
from tests.annotate.page_actions import (
    expect,
    press_key_at,
    press_keys,
    publish_detections,
    read_saved_points,
    wait_until,
    wait_until_open,
    wait_until_saved,
)
from tests.annotate.servers import fetch_bytes, read_rows, send_request

# Dispatches the key inside the page, so that the load of the machine cannot delay it.
DISPATCH_KEY = "document.body.dispatchEvent(new KeyboardEvent('keydown', {bubbles: true, ...key}))"


def select_range(page, start, end):
    press_key_at(page, start, '[')
    press_key_at(page, end, ']')


def test_selection_ends_when_playhead_leaves_it(page, tmp_path):
    press_key_at(page, 1, 'g')
    press_keys(page, 'Home', '.')
    press_key_at(page, 7, 'r')
    select_range(page, 2, 3)
    press_key_at(page, 5, 'g')
    assert read_saved_points(page, tmp_path) == [
        (1, '', 'groom'),
        (5, '', 'groom'),
        (7, '', 'rear'),
    ]


def test_point_splits_negative_interval_and_segment_absorbs_point(page, tmp_path):
    select_range(page, 0.5, 7.5)
    press_keys(page, '0')
    press_key_at(page, 4, 'g')
    negatives = [(0.5, 3, 'not:*'), (5, 7.5, 'not:*')]
    assert read_saved_points(page, tmp_path) == [negatives[0], (4, '', 'groom'), negatives[1]]
    select_range(page, 3.5, 5.5)
    press_keys(page, 'g')
    press_key_at(page, 4.5, 'g')
    expected_rows = [negatives[0], (3.5, 5.5, 'groom'), (5.5, 7.5, 'not:*')]
    assert read_saved_points(page, tmp_path) == expected_rows


def test_class_keys_work_while_speed_menu_has_focus(page, tmp_path):
    page.locator('#speed').focus()  # Where Esc leaves it after closing the menu.
    press_keys(page, 'Space')
    wait_until(page, 'viewer.isPlaying')
    press_keys(page, 'g')
    assert [row[2] for row in read_saved_points(page, tmp_path)] == ['groom']


def test_double_press_acts_once(page, tmp_path):
    # The second event has the first one's time, and arrives when the next video is ready.
    page.evaluate("""async () => {
        const key = {bubbles: true, key: 'D', shiftKey: true};
        for (const event of [key, key].map(init => new KeyboardEvent('keydown', init))) {
            document.body.dispatchEvent(event);
            while (!viewer.isReady) await waitMilliseconds(5);
        }
    }""")
    wait_until_saved(page)
    assert read_rows(tmp_path, 'reviewed') == [('a', 0, 8)]

    routes = page.evaluate("""async () => {
        const routes = [];
        sendTrainingCommand = route => routes.push(route);
        for (const id of ['#train', '#cancel']) $(id).click();
        await waitMilliseconds(0);
        return routes;
    }""")
    assert routes == ['train']


def test_reaction_time_applies_just_after_playback_ends(page, tmp_path):
    page.evaluate(
        f"""key => new Promise(resolve => {{
        viewer.video.onended = () => resolve({DISPATCH_KEY});
        viewer.speed = 4;
        viewer.seek(5);
        viewer.togglePlayback();
    }})""",
        {'key': 'g'},
    )
    [(time, _, _)] = read_saved_points(page, tmp_path)
    assert 8 - 4 * 0.25 <= time <= 8 - 4 * 0.125


def test_point_after_pause_lies_in_displayed_frame(page):
    trials = page.evaluate("""async () => {
        const trials = [];
        for (let trial = 0; trial < 8; trial++) {
            viewer.togglePlayback();
            await new Promise(resolve => viewer.video.requestVideoFrameCallback(resolve));
            await waitMilliseconds(45 + 7 * trial);
            viewer.togglePlayback();
            // A busy browser reports the last frame late, so poll for up to two seconds.
            let start, time, pollCount = 0;
            do {
                do await waitMilliseconds(60); while (viewer.video.seeking);
                const frame = new VideoFrame(viewer.video);
                [start, time] = [frame.timestamp / 1e6, viewer.getEventTime(new Event('keydown'))];
                frame.close();
            } while (!(start <= time && time < start + 0.04) && ++pollCount < 33);
            trials.push([start, time]);
        }
        return trials;
    }""")
    assert all(start <= time < start + 0.04 for start, time in trials), trials


def test_each_video_resumes_at_its_last_position(page):
    for time, key, name in (3, 'PageDown', 'b'), (5, 'PageUp', 'a'):
        press_key_at(page, time, key)
        wait_until_open(page, name)
    wait_until(page, 'viewer.time === 3')
    press_keys(page, 'PageDown')
    wait_until(page, "viewer.videoName === 'b' && viewer.isReady && viewer.time === 5")


def test_renamed_class_is_one_class_in_other_tabs_and_exports(server, page, open_page, tmp_path):
    publish_detections(page, tmp_path, [('a', 3, 4, 'groom', 0.9)])
    other_page = open_page(server.address.format_url())
    for tab in other_page, page:
        press_keys(tab, 'Shift+C')
    page.locator('[name=name]').first.fill('wash')
    press_keys(page, 'Enter')
    expect(other_page.locator('#classes span')).to_have_text(['wash', 'rear'])
    other_page.locator('[name=key]').first.fill('c')
    press_keys(other_page, 'Enter')
    wait_until_saved(other_page)
    # A point that a tab made before it learned of the new name.
    send_request(server, 'api/edit', {'clicks': {'add': [['b', 1, 1, 'groom']]}})
    expect(page.locator('#classes button')).to_have_text(['cwash1', 'rrear0'])
    assert read_rows(tmp_path) == [('b', 1, '', 'wash')]

    (tmp_path / 'summary.csv').write_bytes(fetch_bytes(server, 'api/download?name=summary.csv'))
    counts = {(x['video'], x['label']): x['count'] for x in read_records(tmp_path / 'summary.csv')}
    assert counts == {
        ('a', 'wash'): '1',
        ('a', 'rear'): '0',
        ('b', 'wash'): '1',
        ('b', 'rear'): '0',
    }

"""Editing annotations on the page, in Chromium."""

import io
import os
from time import monotonic

import numpy as np
import pytest
from PIL import Image

from mmspl.video.decoding import open_video
from mmspl.video.frame_transform import FrameTransform
from tests.annotate.page_actions import (
    drag_on_timeline,
    expect,
    press_key_at,
    press_keys,
    read_saved_points,
    seek_to,
    wait_until,
    wait_until_open,
    wait_until_saved,
)
from tests.annotate.servers import read_rows, run_server, write_project
from tests.video.rendering import (
    draw_clock,
    make_frame_times,
    read_clock,
    set_track_matrix,
    write_video,
)


def test_keyboard_edits_are_saved_undone_and_redone(page, tmp_path):
    for time, key in (1, 'g'), (2, 'g'), (3, 'r'), (4, '0'):
        press_key_at(page, time, key)
    initial_points = [(1, '', 'groom'), (2, '', 'groom'), (3, '', 'rear'), (4, '', 'not:*')]
    assert read_saved_points(page, tmp_path) == initial_points

    press_keys(page, 'Home', '.', 'r')  # Relabel the first point.
    press_keys(page, '.', '.', 'Delete')  # Delete the second.
    press_keys(page, '.', 'Shift+ArrowRight', 'Shift+M', 'Escape')  # Move the third.
    for start, end, key in (5, 6, 'g'), (0, 4.5, 'Shift+D'):
        press_key_at(page, start, '[')
        press_key_at(page, end, ']')
        press_keys(page, key)
    edited_points = [(1, '', 'rear'), (4, '', 'not:*'), (5, 6, 'groom'), (8, '', 'rear')]
    assert read_saved_points(page, tmp_path) == edited_points
    assert read_rows(tmp_path, 'reviewed') == [('a', 0, 4.5)]

    press_keys(page, *['Control+z'] * 5)
    assert read_saved_points(page, tmp_path) == initial_points
    assert read_rows(tmp_path, 'reviewed') == []

    press_keys(page, *['Control+y'] * 5, 'Shift+D')
    wait_until_open(page, 'b')
    assert read_saved_points(page, tmp_path) == edited_points
    assert read_rows(tmp_path, 'reviewed') == [('a', 0, 8)]
    expect(page.locator('#videos small')).to_have_text(['✓ done · 3 clicks', '0:08'])

    press_keys(page, 'PageUp')
    wait_until_open(page, 'a')
    press_keys(page, 'Delete', 'Delete')
    wait_until_saved(page)
    assert read_rows(tmp_path, 'reviewed') == []


def test_dragging_edits_rows_and_negatives_never_contradict_points(page, tmp_path):
    press_key_at(page, 1, 'g')
    drag_on_timeline(page, 1, 2)
    page.keyboard.down('Shift')
    drag_on_timeline(page, 1.5, 4, lane_index=1)
    page.keyboard.up('Shift')
    press_keys(page, '0')  # A negative over a point is rejected.
    expect(page.locator('#toast')).to_contain_text('There is a click there')
    press_keys(page, 'r')
    drag_on_timeline(page, 4, 5)
    press_keys(page, 'Escape')
    press_key_at(page, 7, '0')
    press_keys(page, 'g')  # A point replaces a negative.
    wait_until_saved(page)
    points = [
        (round(start, 1), end and round(end, 1), label)
        for _, start, end, label in read_rows(tmp_path)
    ]
    assert points == [(1.5, 5, 'rear'), (2, '', 'groom'), (7, '', 'groom')]


def test_view_shortcuts_zoom_toggle_sound_and_open_help(page):
    seek_to(page, 4)
    press_keys(page, '+', '+', '-')
    assert page.evaluate('[timeline.viewStart, timeline.viewEnd]') == [2, 6]
    press_keys(page, 'End')  # The view follows the playhead.
    assert page.evaluate('[timeline.viewStart, timeline.viewEnd]') == [4, 8]
    press_keys(page, 'Shift+S')
    assert page.evaluate('viewer.video.muted')
    page.get_by_role('button', name='Keys').click()
    expect(page.locator('#shortcuts h3')).to_have_text(['Watch', 'Click', 'Correct', 'Project'])


def test_point_time_subtracts_reaction_time_scaled_by_speed(page, tmp_path):
    page.evaluate("""addEventListener('keydown', ({timeStamp}) => window.keyPressTime =
        viewer.time - viewer.speed * (performance.now() - timeStamp) / 1000, true)""")
    seek_to(page, 0.5)
    press_keys(page, 'ArrowUp', 'ArrowUp', 'Space', 'r')
    wait_until(page, 'viewer.time > 2')
    press_keys(page, 'g')
    wait_until_saved(page)
    first_time, second_time = (row[1] for row in read_rows(tmp_path))
    assert first_time >= 0.5  # Clamped to the start of playback.
    assert second_time == pytest.approx(page.evaluate('keyPressTime') - 2 * 0.25, abs=0.08)


def test_renaming_class_relabels_points_and_names_are_escaped(open_page, tmp_path):
    video_name, class_name = '=<img src=x onerror=alert(1)> #?&%41é', '=<b>1</b>+"é", x'
    write_project(tmp_path, [video_name])
    with run_server(tmp_path) as server:
        page = open_page(server.address.format_url())
        press_key_at(page, 1, 'g')
        press_key_at(page, 2, 'r')
        press_keys(page, 'Shift+C')
        page.locator('[name=name]').first.fill('Rear')
        press_keys(page, 'Enter')
        expect(page.locator('#class-error')).to_contain_text('“rear”')
        page.locator('[name=name]').first.fill(class_name)
        page.get_by_label('Remove this class').nth(1).click()
        page.get_by_role('button', name='Save').click()
        wait_until_saved(page)
    # The apostrophes keep a spreadsheet from evaluating the cells as formulas.
    assert read_rows(tmp_path) == [(f"'{video_name}", 1, '', f"'{class_name}")]
    with run_server(tmp_path):
        page.reload()
        expect(page.locator('#classes button')).to_have_text([f'g{class_name}1'])
        expect(page.locator('#videos b')).to_have_text([video_name])
        assert page.locator('img, #classes b, #alerts p').count() == 0


def test_video_list_is_virtualized_filters_and_reveals_open_video(open_page, tmp_path):
    write_project(tmp_path, ['v0'], duration=1)
    for index in range(1, 60):
        os.link(tmp_path / 'videos/v0.mp4', tmp_path / f'videos/v{index}.mp4')
    with run_server(tmp_path) as server:
        page = open_page(server.address.format_url())
        names = page.locator('#videos b')
        assert names.count() < 30
        page.locator('#videos').evaluate('list => list.scrollTop = list.scrollHeight')
        expect(page.get_by_text('v59')).to_be_in_viewport()
        press_keys(page, '/', '3', '3')
        expect(names).to_have_text(['v33'])
        expect(names).to_be_in_viewport()
        press_keys(page, 'Enter', '/', 'Escape', 'PageDown')
        assert page.evaluate('filteredVideoNames.length') == 60
        expect(page.locator('[aria-current=true] b')).to_have_text('v34')
        expect(page.locator('[aria-current=true]')).to_be_in_viewport()


def test_import_dialog_validates_times_adds_classes_and_merges_duplicates(page, tmp_path):
    def upload_csv(text):
        (tmp_path / 'old.csv').write_text(text)
        page.locator('[name=file]').set_input_files(tmp_path / 'old.csv')
        page.get_by_role('button', name='Import', exact=True).click()

    press_keys(page, 'Shift+I')
    upload_csv('video;time;label\nb.mp4;250;Groom\n')
    expect(page.locator('#import-error')).to_contain_text('8.0 s')
    expect(page.locator('#import-error')).to_contain_text('set “Its times are”')
    page.locator('[name=unit]').select_option('seconds')
    expect(page.locator('#import-error')).to_be_hidden()
    upload_csv('video;time;label\nb.mp4;2,5;Groom\nb.mp4;4;dig\n')
    expect(page.locator('#classes button')).to_have_text(['1dig1', 'ggroom1', 'rrear0'])
    wait_until_saved(page)
    assert read_rows(tmp_path) == [('b', 2.5, '', 'groom'), ('b', 4, '', 'dig')]
    assert read_rows(tmp_path, 'reviewed') == [('b', 0, 8)]

    press_keys(page, 'Shift+I')
    page.locator('[name=intervals]').select_option('keep')
    upload_csv('video,start,end,label,score\nb,2,3,groom,0.9\n')  # As in exported detections.
    expect(page.locator('#alerts')).to_contain_text('Merged 1 action')
    assert read_saved_points(page, tmp_path) == [(2, 3, 'groom'), (4, '', 'dig')]


# The frame rate and the options of write_video(), by file name.
VIDEO_VARIANTS = {
    'plain.mp4': (25, {}),
    'variable.mp4': ('variable', {}),
    'offset.mp4': ('variable', dict(start_time=1.4)),
    'part2.avi': (25, dict(codec='mpeg4')),
    'hevc.mp4': (25, dict(codec='libx265')),
    'stream.ts': ('variable', dict(start_time=7.2)),
    'rotated.mp4': (25, {}),
}


def draw_rotated_clock(time):
    return np.rot90(draw_clock(time))


def write_video_variants(directory):
    for name, (frame_rate, options) in VIDEO_VARIANTS.items():
        draw_frame = draw_rotated_clock if name == 'rotated.mp4' else draw_clock
        write_video(directory / name, draw_frame, make_frame_times(2, frame_rate), **options)
    set_track_matrix(directory / 'rotated.mp4', 0, 1, -1, 0)


def decode_clock_values(path):
    """Return the frames' times and the values that they encode, as the extractor decodes them."""
    with open_video(path) as video:
        transform = FrameTransform((128, 32))
        frames = [(time, read_clock(transform(frame))) for time, frame in video.iter_frames()]
    return np.transpose(frames)


def read_displayed_clock(page):
    box = page.locator('video').bounding_box()  # The frame fills the element's width.
    center_line = dict(box, y=box['y'] + box['height'] / 2, height=2)
    screenshot = Image.open(io.BytesIO(page.screenshot(clip=center_line)))
    return read_clock(screenshot.convert('RGB').resize((128, 1)))


def read_files(directory):
    return {path: path.read_bytes() for path in directory.iterdir()}


def test_displayed_frame_matches_extractor_frame_at_point_time(open_page, tmp_path):
    write_video_variants(tmp_path / 'videos')
    write_project(tmp_path, ())
    original_files = read_files(tmp_path / 'videos')
    with run_server(tmp_path) as server:
        page = open_page(server.address.format_url())
        for path in original_files:
            frame_times, clock_values = decode_clock_values(path)
            page.locator('#videos button', has_text=path.stem).click()
            wait_until_open(page, path.stem)
            seek_to(page, (frame_times[8] + frame_times[9]) / 2)
            press_keys(page, *['ArrowRight'] * 9, 'ArrowLeft')
            page.evaluate('viewer.stepQueue')
            wait_until(page, '!viewer.video.seeking && viewer.player.pendingSeekTime === undefined')
            # The frame is painted shortly after the seek has ended.
            deadline = monotonic() + 15
            while (displayed_value := read_displayed_clock(page)) != clock_values[16]:
                assert monotonic() < deadline, (path.name, displayed_value)
            press_keys(page, 'g')
            wait_until_saved(page)
            [point_time] = [row[1] for row in read_rows(tmp_path) if row[0] == path.stem]
            assert frame_times[16] <= point_time < frame_times[17], path.name
    assert read_files(tmp_path / 'videos') == original_files

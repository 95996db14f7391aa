"""Browser tests of the report page, in Chromium."""

import io
import json
import re
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from mmspl.cli import main
from mmspl.fileio.results import RecordingInfo, read_results, write_results
from mmspl.scoring.files import score_files
from mmspl.structures import Segments
from tests.video.rendering import draw_clock, make_frame_times, read_clock, write_video

sync_api = pytest.importorskip('playwright.sync_api')
expect = sync_api.expect

VIDEO_SECONDS = 8
GUTTER_WIDTH = 70
# In order: correct, duplicate, poor boundaries, wrong class, background.
DETECTIONS = [
    ('jump', 1, 2, 0.9),
    ('jump', 1.1, 2, 0.2),
    ('jump', 3, 3.3, 0.7),
    ('jump', 5, 5.5, 0.5),
    ('sit', 6, 6.5, 0.3),
]
# In order: found, partly found, other class, missed.
GROUND_TRUTH = [('jump', 1, 2), ('jump', 3, 4), ('sit', 5, 5.5), ('sit', 7, 8)]


@pytest.fixture
def open_report(browser, tmp_path, monkeypatch):
    """Yield a function that runs ``mmspl report`` and opens the page.

    The test fails if the page raises an error, opens a dialog or requests a network resource.
    """
    monkeypatch.chdir(tmp_path)
    page = browser.new_page(viewport={'width': 1300, 'height': 1000}, offline=True)
    violations = []

    def record_dialog(dialog):
        violations.append(dialog.message)
        dialog.dismiss()

    def record_request(request):
        if not request.url.startswith(('file:', 'data:')):
            violations.append(request.url)

    def open_page(*arguments):
        assert main(['report', 'results.json', *arguments, '--out', 'pages/report.html']) == 0
        page.goto((tmp_path / 'pages/report.html').as_uri())
        return page

    page.on('pageerror', violations.append)
    page.on('dialog', record_dialog)
    page.on('request', record_request)
    yield open_page
    page.close()
    assert not violations


def write_default_inputs(video='clip', rename_label=str):
    """Write DETECTIONS to results.json and GROUND_TRUTH to gt.json."""
    detections = [
        dict(label=rename_label(label), segment=[start, end], score=score)
        for label, start, end, score in DETECTIONS
    ]
    Path('results.json').write_text(json.dumps({'results': {video: detections}}))
    annotations = [dict(label=rename_label(label), segment=span) for label, *span in GROUND_TRUTH]
    database = {video: dict(duration=VIDEO_SECONDS, annotations=annotations)}
    Path('gt.json').write_text(json.dumps({'database': database}))


def write_inputs(detection_rows, gt_rows):
    """Write results.json and gt.csv from rows of video, label, start, end and optional score."""
    for file_name, rows in ('results.json', detection_rows), ('gt.csv', gt_rows):
        videos, labels, starts, ends, *scores = zip(*rows, strict=True)
        events = Segments.from_columns(videos, np.transpose([starts, ends]), labels, *scores)
        events.durations = dict.fromkeys(videos, VIDEO_SECONDS)
        write_results(file_name, events)


def locate_time(page, seconds, band='detections'):
    """Return the viewport position of a time in the top lane of a band of the first video."""
    canvas = page.locator('canvas').first
    canvas.scroll_into_view_if_needed()
    box = canvas.bounding_box()
    x = box['x'] + GUTTER_WIDTH + (box['width'] - GUTTER_WIDTH) * seconds / VIDEO_SECONDS
    return x, box['y'] + (36 if band == 'detections' else 10)


def read_pixel(page, seconds):
    """Return a screenshot of the pixel at a time in the detections band."""
    x, y = locate_time(page, seconds)
    return page.screenshot(clip=dict(x=x, y=y, width=1, height=1))


def test_slider_updates_metrics_and_timelines(open_report):
    write_default_inputs()
    page = open_report('gt.json')
    summary = score_files('results.json', 'gt.json').summary()
    expect(page.locator('#ap .total td')).to_have_text(
        ['4', *(f'{value:.2f}' for value in summary.values())]
    )
    expect(page.locator('#errors .count')).to_have_text(list('411113111'))
    expect(page.locator('[data-error] td:last-child')).to_have_text(
        ['0.00', '25.00', '25.00', '0.00', '25.00', '0.00', '0.00']
    )
    expect(page.locator('#lengths .count')).to_have_text(['0 of 1', '1 of 3'])
    expect(page.locator('#filtered-metrics dd')).to_have_text(['5', '20.0%', '25.0%', '22.2%'])
    lane_pixel = read_pixel(page, 6.8)
    assert read_pixel(page, 6.45) != lane_pixel

    page.locator('#slider').fill('0.7')  # A detection with exactly this score is included.
    expect(page.locator('#filtered-metrics dd')).to_have_text(['2', '50.0%', '25.0%', '33.3%'])
    expect(page.locator('#errors .count')).to_have_text(list('100103102'))
    assert read_pixel(page, 6.45) == lane_pixel
    page.locator('#threshold').fill('0.95')
    expect(page.locator('#lengths .count')).to_have_text(['0 of 1', '0 of 3'])


def test_tooltip_follows_pointer_keys_and_zoom(open_report):
    write_default_inputs()
    page = open_report('gt.json')
    page.mouse.move(*locate_time(page, 3.15))
    expect(page.locator('#tooltip')).to_have_text(
        'jump 0:03.00 to 0:03.30 (0.30 s) score 0.700 · poor boundaries: the class is right, '
        'but its tIoU is under 0.5'
    )
    page.locator('canvas').press('ArrowLeft')
    expect(page.locator('#tooltip')).to_contain_text('0:07.00 to 0:08.00 (1.00 s) missed')
    page.mouse.move(*locate_time(page, 5))
    page.mouse.down()
    page.mouse.move(*locate_time(page, 5.5))
    page.mouse.up()
    page.mouse.move(*locate_time(page, 1))
    expect(page.locator('#tooltip')).to_contain_text('wrong class')
    page.get_by_role('button', name='Zoom out').click()
    page.mouse.move(*locate_time(page, 1.5))
    expect(page.locator('#tooltip')).to_contain_text('correct')


def test_keyboard_navigation_respects_filters(open_report):
    write_video(Path('videos/clip.mp4'), draw_clock, make_frame_times(8))
    write_default_inputs()
    page = open_report('gt.json', '--videos', 'videos')
    canvas, tooltip = page.locator('canvas'), page.locator('#tooltip')
    canvas.press('ArrowRight')
    for _ in range(3):
        canvas.press('+')
    page.locator('#error').select_option('wrong_class')
    canvas.press('Enter')
    expect(page.locator('#player')).to_have_count(0)
    for _ in range(2):  # The only matching event is outside the view.
        canvas.press('ArrowRight')
        expect(tooltip).to_contain_text('0:05.00 to 0:05.50 (0.50 s) score 0.500 · wrong class')
        canvas.press('Escape')
        expect(tooltip).to_be_hidden()
    expect(page.get_by_role('button', name='Zoom out')).to_be_visible()
    canvas.press('0')
    expect(page.get_by_role('button', name='Zoom out')).to_be_hidden()
    canvas.press('Enter')
    expect(page.locator('#caption')).to_contain_text('wrong class')


@pytest.mark.parametrize(
    ('name', 'rate', 'encoder_options'),
    [
        ('a #1?%20é.mp4', 25, {}),
        ('a.webm', 25, dict(codec='libvpx')),
        ('a.mp4', 25, dict(codec='mpeg4')),
        ('a.mkv', 'variable', dict(start_time=1.4)),
    ],
)
def test_clicking_segment_plays_its_interval(open_report, name, rate, encoder_options):
    times = make_frame_times(8, rate)
    write_video(Path('my videos/day 1', name), draw_clock, times, **encoder_options)
    write_default_inputs(Path(name).stem)
    page = open_report('gt.json', '--videos', 'my videos')
    page.add_style_tag(content='video { object-fit: fill; }')
    video = page.locator('video')
    for seconds, band, (start, end) in (5.2, 'detections', (5, 5.5)), (1.5, 'ground truth', (1, 2)):
        page.mouse.click(*locate_time(page, seconds, band))
        page.wait_for_function('playerPanel.video.paused && playerPanel.video.played.length')
        played = video.evaluate('v => [v.played.start(0), v.currentTime]')
        assert played == pytest.approx([start, end], abs=0.4)
        # Each frame displays its timestamp.
        video.evaluate(
            '(v, time) => new Promise(resolve => '
            'Object.assign(v, {controls: false, onseeked: resolve, currentTime: time}))',
            seconds + 0.01,
        )
        frame = Image.open(io.BytesIO(video.screenshot())).convert('RGB').resize((128, 32))
        assert read_clock(frame) == pytest.approx(times[times <= seconds + 0.01][-1], abs=0.006)
        expect(page.locator('#player-error')).to_be_hidden()
        expect(page.locator('.playhead')).to_be_visible()
    page.keyboard.press('Escape')
    expect(page.locator('#player')).to_be_hidden()


def test_back_and_reload_restore_controls(open_report, tmp_path):
    write_default_inputs()
    page = open_report('gt.json', '--min-score', '0.8')
    page.locator('#threshold').fill('0.4')
    page.locator('#class').select_option(label='jump')
    page.locator('#error').select_option('wrong_class')
    page.locator('#search').fill('cl')
    page.goto((tmp_path / 'gt.json').as_uri())
    for navigate in page.go_back, page.reload:
        navigate()
        for control, value in dict(slider='0.4', threshold='0.4', search='cl').items():
            expect(page.locator(f'#{control}')).to_have_value(value)
        expect(page.locator('#filtered-metrics dd')).to_have_text(['3', '33.3%', '50.0%', '40.0%'])
        expect(page.locator('.counts')).to_have_text('3 detections · 1 of 2 found · wrong class: 1')


def test_false_negative_counts_follow_filters(open_report):
    gt_rows = [
        ('v', 'a', 0, 1),
        ('v', 'a', 2, 3),
        ('v', 'b', 4, 5),
        ('v', 'b', 7, 8),
        ('w', 'b', 0, 1),
    ]
    write_inputs([('v', 'a', 0, 5, 0.5), ('w', 'b', 0, 1, 0.9)], gt_rows)
    page = open_report('gt.csv')
    counts = page.locator('#errors tbody').last.locator('.count')
    expect(counts).to_have_text(['4', '2', '1', '1'])
    page.locator('#class').select_option(label='b')
    expect(counts).to_have_text(['2', '0', '1', '1'])
    page.get_by_role('button', name='other class').click()
    expect(page.locator('h3')).to_have_text(['v'])
    page.locator('#threshold').fill('0.6')
    expect(counts).to_have_text(['2', '0', '0', '2'])
    page.locator('#search').fill('w')
    expect(counts).to_have_text(['0'] * 4)


def test_row_counts_hidden_detections(open_report):
    write_inputs([('v', 'a', 0, 5, 1)] * 6 + [('v', 'a', 7, 7.001, 1)] * 3, [('v', 'a', 0, 5)])
    expect(open_report().locator('.counts')).to_contain_text('9 detections · 4 more hidden')


def test_click_plays_correct_video_after_threshold_reorders_rows(open_report):
    for name in 'vw':
        write_video(Path(f'videos/{name}.mp4'), draw_clock, make_frame_times(3))
    true_positives = [(name, 'a', 1, 2, 0.9) for name in 'vw']
    false_positives = [('v', 'a', 3, 4, 0.2), ('v', 'a', 5, 6, 0.2), ('w', 'a', 3, 4, 0.6)]
    write_inputs(true_positives + false_positives, [row[:4] for row in true_positives])
    page = open_report('gt.csv', '--videos', 'videos')
    page.locator('#order').select_option('errors')
    expect(page.locator('.counts')).to_contain_text(['2 errors', '1 error'])
    page.locator('#threshold').fill('0.5')
    expect(page.locator('h3')).to_have_text(['w', 'v'])
    page.mouse.click(*locate_time(page, 1.5))
    page.wait_for_function('document.querySelector("video")?.played.length')
    assert page.locator('video').get_attribute('src').endswith('w.mp4')


def test_class_table_collapses_and_sorts(open_report):
    gt_rows = [('v', f'class {i:02}', i / 4, (i + 1) / 4) for i in range(24)]
    write_inputs([(*gt_rows[-1], 1)], gt_rows)
    page = open_report('gt.csv')
    names = page.locator('#ap tbody th:visible')
    expect(names).to_have_count(20)
    page.locator('#ap').get_by_role('button', name='0.1:0.7').click()
    expect(names.first).to_have_text('class 23')
    page.locator('#ap').get_by_role('button', name='Show all 24 classes').click()
    expect(names).to_have_count(24)


def test_summary_tables_show_time_budget(open_report):
    write_default_inputs()
    page = open_report('gt.json', '--min-score', '0.4')
    assert page.locator('#summary tbody tr').first.inner_text().split() == (
        ['jump', '3', '1.80', '0.60', '22.50', '2.00', '0.90']
    )
    page.get_by_role('button', name='Summary').click()
    expect(page.locator('.time-budget td')).to_have_text(['3', '1.80', '0.60', '22.50', '1.00'])
    expect(page.locator('.time-budget')).to_contain_text('Count 0: sit.')
    expect(page.locator('#validation figcaption').first).to_have_text('jump: count n = 1')
    expect(open_report().locator('#summary')).to_contain_text('--min-score')


@pytest.mark.parametrize(('width', 'height'), [(320, 568), (800, 620), (1280, 620)])
def test_layout_has_no_overlap_or_horizontal_overflow(open_report, width, height):
    write_video(Path('videos/clip.mp4'), draw_clock, make_frame_times(8))
    write_default_inputs(rename_label=lambda label: f'a_very_long_name_{"x" * 60}_{label}')
    page = open_report('gt.json', '--videos', 'videos')
    page.set_viewport_size({'width': width, 'height': height})
    page.mouse.click(*locate_time(page, 1.5))
    boxes = [page.locator(selector).bounding_box() for selector in ('#toolbar', 'canvas', 'video')]
    edges = [y for box in boxes for y in (box['y'], box['y'] + box['height'])]
    assert edges == sorted(edges)
    assert boxes[1]['y'] >= 0
    assert edges[-1] <= height + 1
    assert page.evaluate('document.documentElement.scrollWidth') <= width


def test_page_escapes_names_and_reports_missing_video(open_report):
    video = 'javascript:alert(1) <img src=x onerror=alert(2)>"\' {{7*7}}'
    video_path = write_video(Path('videos', f'{video}.mp4'), draw_clock, [0])
    labels = {'jump': '</script><!--<script>alert(3)</script>"><b id=injected>', 'sit': '__proto__'}
    write_default_inputs(video, labels.get)
    page = open_report('gt.json', '--videos', 'videos', '--min-score', '0.1')
    video_path.unlink()
    expect(page.locator('h3')).to_have_text(video)
    expect(page.locator('#ap tbody th')).to_have_text(sorted(labels.values()))
    page.mouse.move(*locate_time(page, 1.5))
    expect(page.locator('#tooltip')).to_contain_text(labels['jump'])
    page.mouse.click(*locate_time(page, 1.5))
    page.get_by_role('button', name='Summary').click()
    for selector in '#caption', '#legend', '.time-budget':
        expect(page.locator(selector)).to_contain_text(labels['jump'])
    expect(page.locator('#player-error')).to_contain_text(f'Cannot play ../videos/{video}.mp4')
    page.keyboard.press('Escape')
    page.locator('#ap tbody button').first.click()
    expect(page.locator('.counts')).to_have_text('4 detections · 1 of 2 found · 4 errors')
    expect(page.locator('img, #injected')).to_have_count(0)


def test_page_supports_points_and_missing_ground_truth(open_report):
    write_default_inputs()
    Path('points.csv').write_text('video,time,label\nclip,1.5,jump\nclip,7.5,sit\n')
    Path('reviewed.csv').write_text('video,start,end\nclip,0,4\nclip,6,8\n')
    page = open_report('points.csv', '--reviewed', 'reviewed.csv')
    expect(page.locator('#filtered-metrics dd')).to_have_text(['4', '50.0%', '1200.0'])
    expect(page.locator('#errors .count')).to_have_text(list('32111'))
    assert read_pixel(page, 4.7) != read_pixel(page, 2.7)
    page = open_report('--min-score', '0.5')
    expect(page.locator('.counts')).to_have_text('3 detections')
    expect(page.locator('header')).to_contain_text('3 detections in 1 video')
    expect(page.locator('#ap, #errors')).to_have_count(0)
    expect(page.locator('#legend span')).to_have_text(['jump'])


def test_video_list_is_paginated(open_report):
    videos = [f'v{i}' for i in range(2000) for _ in range(3)]
    spans = np.tile([[0, 1], [2, 3], [4, 5]], (2000, 1))
    labels = [f'c{i % 300}' for i in range(6000)]
    write_results('gt.csv', Segments.from_columns(videos, spans, labels))
    spans[3 * 1500] = 7, 8
    write_results('results.json', Segments.from_columns(videos, spans, labels))
    page = open_report('gt.csv')
    expect(page.locator('h3')).to_have_text([f'v{i}' for i in range(20)])
    page.get_by_role('button', name='Next').click()
    expect(page.locator('#page')).to_have_text('21 to 40 of 2,000 videos')
    page.locator('#order').select_option('errors')
    expect(page.locator('h3').first).to_have_text('v1500')
    page.locator('#class').select_option(label='c299')
    expect(page.locator('#page')).to_have_text('1 to 20 of 20 videos')
    page.locator('#class').select_option('-1')
    page.locator('#search').fill('V199')
    expect(page.locator('h3')).to_have_count(11)
    page.locator('#search').fill('')
    page.get_by_role('button', name='background').click()
    expect(page.locator('h3')).to_have_text(['v1500'])


def test_player_seeks_on_server_without_range_requests(open_report, browser, tmp_path):
    write_video(Path('videos/clip.mp4'), draw_clock, make_frame_times(8))
    write_default_inputs()
    open_report('gt.json', '--videos', 'videos')
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(('127.0.0.1', 0), handler) as server, browser.new_page() as page:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            page.goto(f'http://127.0.0.1:{server.server_port}/pages/report.html')
            page.mouse.click(*locate_time(page, 5.2))
            page.wait_for_function('document.querySelector("video").played.length')
            assert page.evaluate('playerPanel.video.played.start(0)') == pytest.approx(5, abs=0.1)
        finally:
            server.shutdown()


def test_toolbar_and_keyboard_keep_position_caption_and_focus(open_report):
    videos = [str(number) for number in range(490, 505)]
    write_video(Path('videos/494.mp4'), draw_clock, make_frame_times(3))
    gt_rows = [(video, 'a', 1, 2) for video in videos]
    write_inputs([(*row, 0.3 if row[0] == '494' else 0.9) for row in gt_rows], gt_rows)
    page = open_report('gt.csv', '--videos', 'videos')
    page.locator('#timelines-link').press('Enter')
    expect(page.locator('#timelines')).to_be_focused()
    page.locator('#order').select_option('errors')
    canvas = page.get_by_label('Timeline of 494')
    for key in 'ArrowRight', 'Enter':  # Play the ground-truth segment.
        canvas.press(key)
    expect(page.locator('#caption')).to_contain_text('found')
    top = canvas.bounding_box()['y']

    box = page.locator('#threshold').bounding_box()
    page.mouse.click(box['x'] + 10, box['y'] + 10, click_count=3)
    page.keyboard.type('0.500')
    expect(page.locator('#caption')).to_contain_text('missed')
    assert canvas.bounding_box()['y'] == pytest.approx(top, abs=1)
    page.get_by_label('Close the player').press('Enter')
    expect(canvas).to_be_focused()
    for query in '494.m', '494.MP4':
        page.locator('#search').fill(query)
        expect(page.locator('h3')).to_have_text(['494'])


def test_class_colors_have_contrast_in_both_themes(open_report):
    def compute_luminance(color):
        channels = np.array(re.findall(r'\d+', color)[:3], float) / 255
        linear = np.where(
            channels <= 0.04045, channels / 12.92, ((channels + 0.055) / 1.055) ** 2.4
        )
        return linear @ [0.2126, 0.7152, 0.0722] + 0.05

    gt_rows = [('v', f'class {i}', i / 4, (i + 1) / 4) for i in range(24)]
    write_inputs([(*row, 1) for row in gt_rows], gt_rows)
    page = open_report()
    # The shaded lane is the background with the least contrast.
    page.evaluate("$('#legend').style.background = 'var(--shaded-lane-background)'")
    for scheme in 'light', 'dark':
        page.emulate_media(color_scheme=scheme)
        background, *colors = page.locator('#legend, #legend .swatch').evaluate_all(
            'elements => elements.map(element => getComputedStyle(element).backgroundColor)'
        )
        ratios = np.array(list(map(compute_luminance, colors))) / compute_luminance(background)
        assert np.maximum(ratios, 1 / ratios).min() >= 3
        assert len(set(colors)) == 24


def test_page_shows_unobserved_time_validation_and_methods(open_report):
    gt_rows = [(f'v{i}', '<b>a', start, start + 0.5) for i in range(7) for start in range(i + 1)]
    write_inputs([(*row, 0.9) for row in gt_rows], gt_rows)
    results = read_results('results.json')
    results.recordings = {
        'v0': RecordingInfo(is_out_of_distribution=True),
        'v1': RecordingInfo(invalid_intervals=[(5, 8)], frame_rate=30),
    }
    write_results('results.json', results, {'provenance': {'version': '1.2', 'seed': 7}})
    assert main(['validate', 'results.json', 'gt.csv', '--out', 'validation.json']) == 0
    page = open_report('--validation', 'validation.json')
    expect(page.locator('.counts')).to_contain_text(['out of distribution', '0:03.0 not observed'])
    page.get_by_role('button', name='Summary').first.click()
    expect(page.locator('.time-budget')).to_contain_text('unknown')
    expect(page.locator('#validation tbody tr > *')).to_have_text(
        ['<b>a', *['reliable'] * 3, '1.00']
    )
    expect(page.locator('#validation figure').first.locator('circle')).to_have_count(6)
    for text in 'mmspl 1.2', 'seed 7', '30 frames per second', 'count 1.00':
        expect(page.locator('#methods')).to_contain_text(text)
    expect(open_report('gt.csv').locator('#validation circle')).to_have_count(18)

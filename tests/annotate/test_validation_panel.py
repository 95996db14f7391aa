"""The validation panel, and the layout of a page with a model, in Chromium."""

import pytest

from mmspl.scoring.agreement import compute_agreement
from tests.active_learning.tables import make_detections, make_points
from tests.annotate.page_actions import (
    expect,
    press_key_at,
    press_keys,
    publish_detections,
    read_saved_points,
    wait_until,
)
from tests.annotate.servers import fetch_bytes, send_request

CLASS_NAMES = ('dig', 'groom', 'rear')


def build_validation():
    """Return metadata in which the counts of groom agree, and those of the others do not."""
    instances = [
        (f'v{index}', 10 * start + index, 10 * start + index + 2, name)
        for index in range(6)
        for start in range(index + 1)
        for name in CLASS_NAMES
    ]
    found_rows = [(*row, 0.9) for row in instances if row[3] == 'groom' or row[1] < 10]
    points = make_points(*[(video, end - 1, end - 1, name) for video, _, end, name in instances])
    estimate = {'value': 0.75, 'low': 0.5, 'high': 0.9}
    estimates = dict.fromkeys(('recall', 'precision', 'count_ratio'), estimate)
    return {
        'agreement': compute_agreement(make_detections(*found_rows), points).to_dict(),
        'class_metrics': [{'name': name, 'point_count': 21, **estimates} for name in CLASS_NAMES],
    }


@pytest.fixture
def validated_page(server, page, tmp_path):
    edit = {'clicks': {'add': [['b', 3, 3, 'groom']]}, 'reviewed': {'add': [['b', 0, 8]]}}
    send_request(server, 'api/edit', edit | {'classes': {'add': [['dig', 'd', '#6cc79b']]}})
    rows = [('a', 1, 2, name, 0.9) for name in CLASS_NAMES]
    publish_detections(page, tmp_path, rows, stretches=[('a', 0, 8)], **build_validation())
    return page


def test_panel_shows_verdicts_and_asks_for_segments(server, validated_page, tmp_path):
    page = validated_page
    verdicts = ['counts differ', 'counts agree', 'counts differ']
    expect(page.locator('#class-metrics h3 span')).to_have_text(verdicts)
    press_keys(page, 'Shift+V')
    expect(page.locator('#validation td').nth(2)).to_have_text('75% (50 to 90)')
    expect(page.locator('#agreement figure').first.locator('circle')).to_have_count(6)
    assert b'groom' in fetch_bytes(server, 'api/download?name=validation.svg')
    page.get_by_role('button', name='groom: 5 more').click()
    wait_until(page, "viewer.videoName === 'b' && viewer.isReady && viewer.time === 3")
    expect(page.locator('#toast')).to_contain_text('start of this groom')
    press_key_at(page, 2.5, '[')
    press_key_at(page, 3.75, ']')
    press_keys(page, 'g', 'Shift+V')
    assert read_saved_points(page, tmp_path) == [(2.5, 3.75, 'groom')]
    expect(page.get_by_role('button', name='groom: 4 more')).to_be_visible()


def test_player_class_keys_and_verdicts_fit_small_windows(validated_page):
    page = validated_page
    expect(page.locator('#class-metrics h3')).to_have_count(3)
    press_keys(page, 'Shift+W')
    expect(page.locator('#suggestion-banner')).to_be_visible()
    selectors = 'video, .track canvas, .class, #class-metrics > div, .button-row button'
    for width, height in (640, 720), (1366, 650):
        page.set_viewport_size({'width': width, 'height': height})
        for element in page.locator(selectors).all():
            expect(element).to_be_in_viewport(ratio=0.99)

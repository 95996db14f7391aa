"""Correcting detections on the timeline, in Chromium."""

import pytest

from mmspl.fileio.results import RecordingInfo
from tests.annotate.exported_files import assert_exports_have_rows, download_exports, read_records
from tests.annotate.page_actions import (
    click_on_timeline,
    drag_on_timeline,
    expect,
    press_key_at,
    press_keys,
    publish_detections,
    read_displayed_results,
    read_saved_points,
    wait_until,
)

RESULTS_LANE = 2
MODEL_EXPORTS = ('model.pth', 'validation.svg')  # These tests write only detections.


def test_keyboard_corrections_reach_every_export(page, tmp_path):
    spans = [(0.25, 0.75), (1, 1.5), (2, 2.25), (3, 4), (4.5, 5), (5.25, 5.5), (6, 6.5), (7, 7.5)]
    rows = [('a', *span, 'groom', 0.9) for span in spans]
    publish_detections(page, tmp_path, [*rows, ('a', 7.6, 7.9, 'rear', 0.1)])
    press_keys(page, '.', 'Delete', '.', 'r', '.')
    press_key_at(page, 2.04, '[')
    press_key_at(page, 2.3, ']')
    press_keys(page, '.')
    press_key_at(page, 3.4, 'Shift+B')
    press_keys(page, '.', 'Shift+J', '.', 'Enter')
    expected_rows = [(1, 1.5, 'rear')] + [
        (*span, 'groom')
        for span in [(2.04, 2.3), (3, 3.4), (3.4, 4), (4.5, 5.5), (6, 6.5), (7, 7.5)]
    ]
    assert read_displayed_results(page) == expected_rows
    download_exports(page, tmp_path, MODEL_EXPORTS)
    assert_exports_have_rows(page, tmp_path, 'a', expected_rows)
    sources = [row['source'] for row in read_records(tmp_path / 'detections.csv') if row['label']]
    assert sorted(sources) == ['model'] + ['segment'] * 6

    press_keys(page, *['Control+z'] * 7)
    assert read_displayed_results(page) == [row[1:4] for row in rows]


def test_mouse_corrections_replace_the_points_of_their_actions(page, tmp_path):
    for time in 1.5, 4.2, 5.5:  # The second lags its action.
        press_key_at(page, time, 'g')
    spans = [(1, 2), (3, 4), (5.25, 6), (6.5, 7), (7.25, 8)]
    publish_detections(page, tmp_path, [('a', *span, 'groom', 0.9) for span in spans])
    drag_on_timeline(page, 2, 2.5, RESULTS_LANE)
    click_on_timeline(page, 3.5, RESULTS_LANE)
    page.get_by_role('button', name='Split').click()
    page.get_by_role('button', name='Delete').click()
    click_on_timeline(page, 5.5, RESULTS_LANE)
    page.get_by_role('button', name='Delete').click()
    drag_on_timeline(page, 6.2, 7.5, lane_index=1)  # Zoom, so that the last one is partly in view.
    page.get_by_role('button', name='Accept all in view').click()
    dragged_end, split_time = pytest.approx(2.5, abs=0.03), pytest.approx(3.5, abs=0.03)
    assert read_saved_points(page, tmp_path) == [
        (1, dragged_end, 'groom'),
        (3, split_time, 'groom'),
        (split_time, 4, 'not:groom'),
        (5.25, 6, 'not:groom'),
        (6.5, 7, 'groom'),
    ]
    assert [row[0] for row in read_displayed_results(page)] == [1, 3, 6.5, 7.25]


def test_next_doubtful_visits_suspected_mislabels_and_then_low_scores(page, tmp_path):
    def assert_next_selection(video, start):
        press_keys(page, 'Shift+R')
        wait_until(page, f"selection.item?.row[0] === '{video}' && viewer.time === {start}")

    press_key_at(page, 6.5, 'g')
    rows = [('a', 1, 2, 'rear', 0.9), ('b', 3, 4, 'rear', 0.6), ('a', 6, 7, 'groom', 0.95)]
    publish_detections(page, tmp_path, rows, suspects=[('a', 6, 7, 'groom')])
    assert_next_selection('a', 6)
    press_keys(page, 'r')
    assert_next_selection('b', 3)
    assert_next_selection('a', 1)
    press_keys(page, 'Enter')
    assert read_saved_points(page, tmp_path) == [
        (1, 2, 'rear'),
        (6, 7, 'not:groom'),
        (6, 7, 'rear'),
    ]
    assert page.evaluate("fetchJson('doubtful-detections')") == [['b', 3, 4, 'rear']]


def test_invalid_time_and_out_of_distribution_video_are_shown_and_exported(page, tmp_path):
    recordings = {
        'a': RecordingInfo(invalid_intervals=[(4, 8)]),
        'b': RecordingInfo(is_out_of_distribution=True),
    }
    publish_detections(page, tmp_path, [('a', 1, 2, 'groom', 0.9)], recordings=recordings)
    hatching = page.locator('.hatching')
    expect(hatching).to_have_text('no usable data')
    assert hatching.evaluate('box => timeline.xToTime(box.offsetLeft)') == pytest.approx(
        4, abs=0.05
    )
    expect(page.locator('#videos small').last).to_contain_text('unlike the others')
    expect(page.locator('#distribution-warning')).to_be_hidden()
    press_keys(page, 'PageDown')
    expect(page.locator('#distribution-warning')).to_be_visible()
    expect(hatching).to_have_count(0)

    download_exports(page, tmp_path, (*MODEL_EXPORTS, 'ethogram.svg', 'report.html'))
    records = {row['video']: row for row in read_records(tmp_path / 'summary.csv')}
    assert float(records['a']['observed_seconds']) == 4
    assert (records['b']['count'], records['b']['status']) == ('', 'out_of_distribution')

"""Recovery from failures without losing an edit, in Chromium."""

import resource

import pytest

from tests.annotate.page_actions import (
    expect,
    press_key_at,
    press_keys,
    wait_until,
    wait_until_open,
    wait_until_saved,
)
from tests.annotate.servers import read_rows, run_server, spawn_annotate, write_project

EDIT_ROUTE = '**/api/edit*'


def read_point_times(directory):
    return [row[1] for row in read_rows(directory)]


@pytest.mark.skipif(not hasattr(resource, 'prlimit'), reason='needs prlimit to limit file sizes')
def test_edits_survive_full_disk_and_killed_server(open_page, tmp_path):
    write_project(tmp_path)
    with spawn_annotate(tmp_path, '--backbone', 'motion') as process:
        page = open_page(process.url)
        press_key_at(page, 1, 'g')
        wait_until_saved(page)

        soft_limit, hard_limit = resource.prlimit(process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (40, hard_limit))
        press_key_at(page, 2, 'g')
        expect(page.locator('#save-status')).to_have_text('1 change not saved')
        expect(page.locator('#alerts')).to_contain_text('File too large')
        assert read_point_times(tmp_path) == [1]
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (soft_limit, hard_limit))
        wait_until_saved(page)
        process.kill()
    assert read_point_times(tmp_path) == [1, 2]

    press_key_at(page, 3, 'r')
    expect(page.locator('#alerts')).to_contain_text('The connection to mmspl is lost')
    expect(page.locator('#save-status')).to_have_text('1 change not saved')
    with run_server(tmp_path):  # The open tab reconnects without a reload.
        wait_until_saved(page)
        press_keys(page, 'ArrowRight')
        wait_until(page, 'viewer.time > 3.03')
        expect(page.locator('#alerts')).to_be_empty()
    assert read_point_times(tmp_path) == [1, 2, 3]


def test_pending_edits_survive_reload(page, tmp_path):
    page.route(EDIT_ROUTE, lambda route: route.abort())
    press_key_at(page, 1, 'g')
    press_key_at(page, 2, 'r')
    expect(page.locator('#save-status')).to_have_text('2 changes not saved')
    dialog_types = []
    page.on('dialog', lambda dialog: dialog_types.append(dialog.type))
    page.reload()
    expect(page.locator('#classes small')).to_have_text(['1', '1'])
    assert dialog_types == ['beforeunload']
    assert not (tmp_path / 'project/clicks.csv').exists()
    page.unroute(EDIT_ROUTE)
    wait_until_saved(page)
    assert read_point_times(tmp_path) == [1, 2]
    wait_until(page, 'viewer.isReady && viewer.time === 2')


def test_resent_edit_does_not_revert_edit_of_another_tab(server, page, open_page, tmp_path):
    def drop_response(route):
        route.fetch()
        route.abort()

    other_page = open_page(server.address.format_url())
    page.route(EDIT_ROUTE, drop_response)
    press_key_at(page, 1, 'g')
    expect(page.locator('#save-status')).to_have_text('1 change not saved')
    expect(other_page.locator('#classes small')).to_have_text(['1', '0'])
    press_keys(other_page, '.', 'Delete')
    press_key_at(other_page, 2, 'r')
    wait_until_saved(other_page)
    expect(page.locator('#classes small')).to_have_text(['1', '1'])

    page.unroute(EDIT_ROUTE)  # The deleted point is sent again.
    press_key_at(page, 3, 'r')
    for tab in page, other_page:
        expect(tab.locator('#classes small')).to_have_text(['0', '2'])
    assert read_point_times(tmp_path) == [2, 3]


def test_external_edits_are_merged_and_invalid_file_is_not_overwritten(page, tmp_path):
    path = tmp_path / 'project/clicks.csv'
    alerts = page.locator('#alerts')
    press_key_at(page, 1, 'g')
    wait_until_saved(page)

    invalid_text = 'video,start,end,label\na,soon,,groom\n'
    path.write_text(invalid_text)
    press_key_at(page, 2, 'g')
    expect(page.locator('#save-status')).to_have_text('1 change not saved')
    expect(alerts).to_contain_text('clicks.csv:2')
    assert path.read_text() == invalid_text

    # As saved by a spreadsheet that was opened before the first point, with an extra column.
    edited_text = 'video;start;end;label;note\nb.mp4;4,5;;Rear;unsure\n'
    path.write_text(edited_text)
    wait_until_saved(page)
    expect(alerts).to_contain_text('1 row added, 1 removed')
    assert read_rows(tmp_path) == [('a', 2, '', 'groom'), ('b', 4.5, '', 'rear')]
    backup_directory = tmp_path / 'project/backups'
    assert '"a",1.0' in next(backup_directory.glob('clicks*before.csv')).read_text()
    assert next(backup_directory.glob('clicks*edited.csv')).read_text() == edited_text
    page.get_by_role('button', name='OK').click()
    expect(alerts).to_be_empty()


def test_unreadable_video_is_flagged_and_others_work(open_page, tmp_path):
    write_project(tmp_path, ('b', 'c'))
    (tmp_path / 'videos/a.mp4').write_text('not a video')
    with run_server(tmp_path) as server:
        page = open_page(server.address.format_url())
        expect(page.locator('#videos small')).to_have_text(['⚠ cannot be used', '0:08', '0:08'])
        wait_until_open(page, 'b')
        press_keys(page, 'PageUp', 'g')
        expect(page.locator('#overlay')).to_contain_text('a.mp4')
        press_keys(page, 'PageDown')
        wait_until_open(page, 'b')
        press_key_at(page, 1, 'g')
        wait_until_saved(page)
    assert read_rows(tmp_path) == [('b', 1, '', 'groom')]


def test_cross_origin_page_cannot_edit_even_with_token(server, page, tmp_path):
    url = server.address.format_url()
    other_page = page.context.browser.new_page()
    other_page.route('**/other', lambda route: route.fulfill(body='', content_type='text/html'))
    other_page.goto(url.replace('127.0.0.1', 'localhost') + 'other')  # A different origin.
    request = [f'{url}api/edit', '{"clicks": {"add": [["a", 1, 1, "groom"]]}}']
    script = "([url, body]) => fetch(url, {method: 'POST', mode: 'no-cors', body}).catch(() => {})"
    other_page.evaluate(script, request)
    other_page.close()
    assert not (tmp_path / 'project/clicks.csv').exists()
    page.evaluate(script, request)
    assert read_point_times(tmp_path) == [1]

"""Readers of the page's exports."""

import csv
import zipfile

import pytest

from mmspl.fileio.annotations import read_segments
from mmspl.fileio.names import NameIndex
from mmspl.fileio.results import read_results


def download_exports(page, directory, skipped_names=()):
    page.keyboard.press('Shift+E')
    for button in page.locator('#downloads button').all():
        if button.get_attribute('value') not in skipped_names:
            with page.expect_download(timeout=120_000) as download:
                button.click()
            download.value.save_as(directory / download.value.suggested_filename)
    page.keyboard.press('Escape')


def read_records(path):
    with open(path, encoding='utf-8-sig') as file:
        return list(csv.DictReader(file))


def list_video_rows(segments, video):
    """Return the sorted (start, end, label) rows of one video, in whole milliseconds."""
    rows = dict(segments.iter_video_segments())[NameIndex(segments.videos).resolve_name(video)]
    return sorted((round(start, 3), round(end, 3), label) for (start, end), label, _ in rows)


def read_report(page, path, video):
    """Return the report's number of detections, and their sorted spans in one video."""
    report_page = page.context.browser.new_page()
    report_page.goto(path.as_uri())
    script = """name => {
        const spans = [];
        const videoIndex = data.videos.findIndex(video => (video.name ?? video) === name);
        const {start, end} = detections;
        forEachFilteredRow(detections, videoIndex, row => spans.push([start[row], end[row]]));
        return [start.length, spans];
    }"""
    count, spans = report_page.evaluate(script, video)
    report_page.close()
    return count, sorted((round(start, 3), round(end, 3)) for start, end in spans)


def assert_exports_have_rows(page, directory, video, expected_rows):
    """Assert that every downloaded export has exactly these (start, end, label) rows in a video."""
    results = read_results(directory / 'detections.csv')
    assert list_video_rows(results, video) == expected_rows
    with zipfile.ZipFile(directory / 'elan.zip') as archive:
        archive.extractall(directory / 'elan')
    for name in 'elan', 'detections.boris':
        assert list_video_rows(read_segments(directory / name), video) == expected_rows, name
    report_count, report_spans = read_report(page, directory / 'report.html', video)
    assert report_spans == [row[:2] for row in expected_rows]
    assert report_count == len(results)
    assert page.locator('#export-summary').text_content().startswith(f'{report_count} actions')

    for record in read_records(directory / 'summary.csv'):
        if record['video'] == video:
            spans = [row[:2] for row in expected_rows if row[2] == record['label']]
            assert int(record['count']) == len(spans)
            total_seconds = sum(end - start for start, end in spans)
            assert float(record['total_seconds']) == pytest.approx(total_seconds, abs=1e-3)
            if spans:
                assert float(record['latency_seconds']) == spans[0][0]

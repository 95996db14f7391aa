"""Measure the startup time and the input latency of the page of `mmspl annotate`.

    python -m benchmarks.annotate

The videos are rendered, and play in headless Chromium while their features are being extracted.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from playwright.sync_api import Browser, Page, sync_playwright

from benchmarks.markdown_table import print_table
from benchmarks.synthetic_videos import repeat_video
from benchmarks.timing import describe_cpu
from mmspl.annotate.schemas import PointRow, format_points_csv
from mmspl.apis.demo_videos import CLASSES, write_demo_videos

POINT_COUNT = 10_000
KEY_PRESS_COUNT = 60
STARTUP_COUNT = 3
SHORT_VIDEO_COUNT = 1000
SHORT_VIDEO_SECONDS = 30
LONG_VIDEO_SECONDS = 36_000
OFFLINE_BROWSER_FLAGS = [
    '--disable-background-networking',
    '--disable-component-update',
    '--disable-sync',
    '--disable-quic',
]

IS_VIDEO_READY = '() => viewer.isReady && viewer.video.readyState > 1'
ARE_EDITS_SAVED = '() => !outbox.length'
START_PLAYBACK = """() => {
  timeline.setView(0, Infinity);
  viewer.seek(0);
  viewer.video.loop = true;
  viewer.togglePlayback();
}"""
# Event Timing measures from a key press to the next rendered frame. It rounds to 8 ms, and reports
# nothing below 16 ms, which therefore counts as 16.
RECORD_KEY_PRESSES = """() => {
  window.keyPresses = [];
  addEventListener('keydown', ({timeStamp}) => keyPresses.push({timeStamp, renderMs: 16}), true);
  new PerformanceObserver(list => list.getEntriesByName('keydown').forEach(entry => {
    const press = keyPresses.find(({timeStamp}) => Math.abs(timeStamp - entry.startTime) < 1);
    press.renderMs = entry.duration;
  })).observe({type: 'event', durationThreshold: 16});
  const unsavedPresses = [];  // A press makes no edit if the same point already exists.
  eventBus.on('edit', () => unsavedPresses.push(keyPresses.at(-1)));
  eventBus.on('saved', () => {
    const press = unsavedPresses.shift();
    press.saveMs = performance.now() - press.timeStamp;
  });
}"""


def write_project(video_dir: Path, video_seconds: float) -> None:
    """Write a project of random points for a directory of equally long videos."""
    rng = np.random.default_rng(0)
    video_names = [path.stem for path in video_dir.iterdir()]
    times = rng.uniform(0, video_seconds, POINT_COUNT).round(3).tolist()
    points = [PointRow(str(rng.choice(video_names)), x, x, str(rng.choice(CLASSES))) for x in times]
    project_dir = video_dir.with_name(f'{video_dir.name}_mmspl')
    project_dir.mkdir()
    (project_dir / 'clicks.csv').write_text(format_points_csv(points))


def write_projects(directory: Path) -> dict[str, Path]:
    """Write both projects, and return their video directories by name."""
    write_demo_videos(directory, (1, 0), SHORT_VIDEO_SECONDS)
    clip_path = directory / 'train/train_1.mp4'

    short_video_dir = directory / 'short'
    short_video_dir.mkdir()
    for index in range(SHORT_VIDEO_COUNT):
        os.link(clip_path, short_video_dir / f'video_{index}.mp4')
    write_project(short_video_dir, SHORT_VIDEO_SECONDS)

    long_video_dir = directory / 'long'
    long_video_dir.mkdir()
    repeat_video(clip_path, long_video_dir / 'day.mp4', LONG_VIDEO_SECONDS // SHORT_VIDEO_SECONDS)
    write_project(long_video_dir, LONG_VIDEO_SECONDS)
    return {'1,000 videos of 30 s': short_video_dir, 'one video of 10 hours': long_video_dir}


@contextmanager
def serve_project(video_dir: Path) -> Iterator[str]:
    """Run `mmspl annotate` during the block, and yield the URL that it prints."""
    command = [sys.executable, '-m', 'mmspl', 'annotate', video_dir]
    command += ['--no-browser', '--backbone', 'motion']
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            matches = (re.match(r'Open (\S+)', line) for line in process.stdout or ())
            yield next(filter(None, matches))[1]
        finally:
            process.terminate()


def record_key_presses(page: Page, count: int) -> list[dict[str, float]]:
    """Press class keys during playback, and return the latencies of each in milliseconds."""
    page.wait_for_function(ARE_EDITS_SAVED)
    page.evaluate(START_PLAYBACK)
    page.evaluate(RECORD_KEY_PRESSES)
    for index in range(count):
        page.wait_for_timeout(250)
        page.keyboard.press(str(1 + index % len(CLASSES)))
    page.wait_for_function(ARE_EDITS_SAVED)
    page.wait_for_timeout(1000)  # The last Event Timing entry arrives late.
    return page.evaluate('keyPresses')


def measure_session(
    browser: Browser, video_dir: Path, press_count: int
) -> tuple[float, list[dict[str, float]]]:
    """Return the seconds from the command until a video accepts points, and the key presses."""
    page = browser.new_page(viewport={'width': 1280, 'height': 720})
    start_time = time.perf_counter()
    with serve_project(video_dir) as url:
        page.goto(url)
        page.wait_for_function(IS_VIDEO_READY)
        startup_seconds = time.perf_counter() - start_time
        key_presses = record_key_presses(page, press_count)
        page.close()
    return startup_seconds, key_presses


def measure_project(browser: Browser, video_dir: Path) -> list[str]:
    """Return the table cells of one project: its slowest startup, and its latencies."""
    startup_seconds, key_presses = measure_session(browser, video_dir, KEY_PRESS_COUNT)
    for _ in range(STARTUP_COUNT - 1):
        startup_seconds = max(startup_seconds, measure_session(browser, video_dir, 0)[0])
    render_latencies = [press['renderMs'] for press in key_presses]
    save_latencies = [press['saveMs'] for press in key_presses if 'saveMs' in press]
    return [
        f'{startup_seconds:.1f} s',
        format_percentiles(render_latencies, [50, 95, 100]),
        format_percentiles(save_latencies, [50, 95]),
    ]


def format_percentiles(milliseconds: list[float], percentiles: list[int]) -> str:
    """Return a table cell such as ``24 / 40 ms``."""
    return ' / '.join(f'{value:.0f}' for value in np.percentile(milliseconds, percentiles)) + ' ms'


def main() -> None:
    """Print the latency table."""
    argparse.ArgumentParser(description=__doc__.splitlines()[0]).parse_args()
    with tempfile.TemporaryDirectory() as directory, sync_playwright() as playwright:
        video_dirs = write_projects(Path(directory))
        browser = playwright.chromium.launch(
            executable_path=shutil.which('chromium'), args=OFFLINE_BROWSER_FLAGS
        )
        rows = [[name, *measure_project(browser, path)] for name, path in video_dirs.items()]
    header = [
        'project',
        'startup',
        'input latency: median / 95th percentile / maximum',
        'saved to disk: median / 95th percentile',
    ]
    print_table(describe_cpu(), header, rows)


if __name__ == '__main__':
    main()

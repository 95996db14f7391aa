"""The time estimate and the progress bar of ``extract`` and ``init``."""

import sys
from contextlib import suppress
from datetime import timedelta

from tqdm import tqdm

from mmspl.errors import InputError
from mmspl.extraction import ExtractionPlan, ExtractionProgress
from mmspl.formatting import format_count
from mmspl.video.video_extractor import VideoExtractor

_BYTES_PER_VALUE = 2  # float16
# Seconds between redraws. A log file keeps every redraw.
_TERMINAL_REFRESH_INTERVAL = 0.5
_LOG_REFRESH_INTERVAL = 30


class ExtractionProgressBar:
    """A progress callback that shows one bar for each run of the extraction loop.

    Use it as a context manager. For videos, it first prints the expected time and disk space.
    """

    def __init__(self) -> None:
        self._plan: ExtractionPlan | None = None
        self._bar = tqdm(disable=True)

    def __enter__(self) -> 'ExtractionProgressBar':
        return self

    def __exit__(self, *exception_info: object) -> None:
        self._bar.close()

    def __call__(self, progress: ExtractionProgress) -> None:
        """Update the bar, and open a new one if the event belongs to a new run."""
        if progress.plan is not self._plan:
            self._plan = progress.plan
            self._bar = _open_bar(progress.plan)
        self._bar.update(progress.completed_snippet_count - self._bar.n)
        if progress.completed_snippet_count == progress.total_snippet_count:
            self._bar.close()


def _open_bar(plan: ExtractionPlan) -> tqdm:
    total = plan.total_snippet_count
    if not isinstance(plan.extractor, VideoExtractor):
        # Tracks take seconds, so their bar is transient and shown only on a terminal.
        return tqdm(total=total, unit=' snippets', leave=False, disable=None)
    print(_format_estimate(plan, plan.extractor), flush=True)
    interval = _TERMINAL_REFRESH_INTERVAL if sys.stderr.isatty() else _LOG_REFRESH_INTERVAL
    return tqdm(total=total, unit=' snippets', mininterval=interval, position=0)


def _format_estimate(plan: ExtractionPlan, extractor: VideoExtractor) -> str:
    snippet_count = plan.total_snippet_count
    time_estimate = 'an unknown time'
    for path in plan.paths.values():
        with suppress(InputError):  # The extraction loop reports it.
            seconds = snippet_count * extractor.measure_seconds_per_snippet(path)
            time_estimate = f'about {_format_duration(seconds)}'
            break
    stride = extractor.sampling.stride
    disk_space = tqdm.format_sizeof(snippet_count * extractor.width * _BYTES_PER_VALUE, 'B')
    return (
        f'Extracting {format_count(len(plan.paths), "video")} '
        f'({_format_duration(snippet_count * stride)}) '
        f'with {extractor.name}, a snippet every {stride:g} s: '
        f'{time_estimate} on {extractor.device}, and {disk_space} of disk.'
    )


def _format_duration(seconds: float) -> str:
    return str(timedelta(seconds=max(1, round(seconds))))

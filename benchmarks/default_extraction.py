"""Time the default extraction against decoding only with PyAV, on the same cores.

    python benchmarks/default_extraction.py [CASE ...] [--threads 2] [--video FILE]

The decoding baseline neither converts nor stores frames. Extraction is timed from the file to the
features, with 0.25 s snippets and the network already built. The memory is the process's peak so
far, so the one-hour case runs last and shows what the length adds.
"""

import argparse
import resource
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import av
import torch
from markdown_table import print_table
from synthetic_videos import render_video, repeat_video
from timing import describe_cpu, measure_median_seconds, time_call

from mmspl.apis.extract import make_extractor
from mmspl.video.decoding import measure_duration

CLIP_SECONDS = 5
# Longer videos are timed once, without a warmup run.
MAX_REPEATED_SECONDS = 100


class VideoFormat(NamedTuple):
    """The size, frame rate and duration of a rendered video."""

    height: int
    fps: int
    seconds: int


CASES = {
    '720p30': VideoFormat(720, 30, 30),
    '720p60': VideoFormat(720, 60, 30),
    '1080p30': VideoFormat(1080, 30, 30),
    'hour': VideoFormat(720, 30, 3600),
}


def decode_video(path: Path, thread_count: int) -> None:
    """Decode and discard every frame."""
    with av.open(str(path)) as container:
        stream = container.streams.video[0]
        stream.codec_context.thread_type = 'AUTO'
        stream.codec_context.thread_count = thread_count
        for _ in container.decode(stream):
            pass


def iter_case_videos(case_names: list[str], directory: Path) -> Iterator[tuple[str, Path]]:
    """Yield the name and the video of each case. Each video overwrites the previous one."""
    for name in case_names:
        height, fps, seconds = CASES[name]
        clip_path = render_video(directory / 'clip.mp4', CLIP_SECONDS, height, fps)
        yield name, repeat_video(clip_path, directory / 'video.mp4', seconds // CLIP_SECONDS)


def measure_video(path: Path, extractor: Callable[[Path], object], thread_count: int) -> list[str]:
    """Return the table cells of one video."""
    duration = measure_duration(path)

    def measure_seconds(function: Callable[[], object]) -> float:
        if duration < MAX_REPEATED_SECONDS:
            return measure_median_seconds(function)
        return time_call(function)[0]

    decoding_seconds = measure_seconds(partial(decode_video, path, thread_count))
    extraction_seconds = measure_seconds(partial(extractor, path))
    peak_gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    return [
        f'{duration:.0f} s',
        f'{decoding_seconds:.2f} s',
        f'{extraction_seconds:.2f} s',
        f'{extraction_seconds / decoding_seconds:.1f}',
        f'{duration / extraction_seconds:.0f}x',
        f'{peak_gigabytes:.2f} GB',
    ]


def main() -> None:
    """Print the extraction table."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument('cases', nargs='*', default=CASES, metavar='CASE', help=', '.join(CASES))
    parser.add_argument('--threads', type=int, default=2)
    parser.add_argument('--precision', default='auto')
    parser.add_argument('--video', type=Path, help='a video to time instead of the cases')
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    extractor = make_extractor(snippet_seconds=0.25, device='cpu', precision=args.precision)

    with tempfile.TemporaryDirectory() as directory:
        if args.video:
            videos = iter([(args.video.name, args.video)])
        else:
            videos = iter_case_videos(args.cases, Path(directory))
        header = ['video', 'length', 'decoding', 'extraction', 'ratio', 'real time', 'peak memory']
        rows = ([name, *measure_video(path, extractor, args.threads)] for name, path in videos)
        print_table(describe_cpu(), header, rows)


if __name__ == '__main__':
    main()

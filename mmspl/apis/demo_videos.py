"""Synthetic videos for the demo. They demonstrate the workflow, not its accuracy."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import av
import cv2
import numpy as np
from numpy.typing import NDArray

from mmspl.fileio.outputs import stage_atomic_write, write_text
from mmspl.fileio.tables import format_csv

# A wheel is always visible and only its motion differs, so no single frame identifies the class.
CLASSES = ('bounce', 'shake', 'spin')

_WIDTH, _HEIGHT = 256, 192
_FPS = 25
_WHEEL_RADIUS = 30  # Pixels.
_SECTOR_COUNT = 8
_OSCILLATION_AMPLITUDE = 14  # Pixels.
_OSCILLATION_HZ = 2
_ROTATION_HZ = 0.6
_SUBPIXEL_BITS = 4  # OpenCV's fixed-point precision for drawing.


class _Action(NamedTuple):
    start: float
    end: float
    class_name: str


def write_demo_videos(
    directory: Path, video_counts: tuple[int, int] = (6, 3), duration: float = 30
) -> None:
    """Write MP4 files to ``train/`` and ``test/``, and ``clicks.csv`` and ``test_segments.csv``.

    Args:
        directory: The output directory.
        video_counts: The numbers of training videos and test videos.
        duration: Each video's duration in seconds.
    """
    rng = np.random.default_rng(0)
    point_rows: list[tuple] = [('video', 'time', 'label')]
    segment_rows: list[tuple] = [('video', 'start', 'end', 'label')]
    for split, video_count in zip(('train', 'test'), video_counts, strict=True):
        for index in range(video_count):
            name = f'{split}_{index + 1}'
            actions = list(_sample_actions(duration, rng))
            _write_video(directory / split / f'{name}.mp4', _render_frames(actions, duration, rng))
            for start, end, class_name in actions:
                if split == 'train':
                    point_rows.append((name, f'{rng.uniform(start, end):.2f}', class_name))
                else:
                    segment_rows.append((name, f'{start:.2f}', f'{end:.2f}', class_name))
    write_text(directory / 'clicks.csv', format_csv(point_rows, quote_text=False))
    write_text(directory / 'test_segments.csv', format_csv(segment_rows, quote_text=False))


def _sample_actions(duration: float, rng: np.random.Generator) -> Iterator[_Action]:
    """Yield actions of 2 to 6 oscillations (1 to 3 s), separated by gaps of 1.5 to 3.5 s."""
    end = 0.0
    while True:
        for class_name in rng.permutation(CLASSES).tolist():
            start = end + rng.uniform(1.5, 3.5)
            end = start + int(rng.integers(2, 7)) / _OSCILLATION_HZ
            if end > duration - 0.5:
                return
            yield _Action(start, end, class_name)


def _render_frames(
    actions: Sequence[_Action], duration: float, rng: np.random.Generator
) -> Iterator[NDArray[np.uint8]]:
    """Yield RGB images of a wheel that drifts over a textured background."""
    background = cv2.resize(rng.integers(150, 220, (12, 16, 3), np.uint8), (_WIDTH, _HEIGHT))
    sector_colors = rng.integers(0, 110, (_SECTOR_COUNT, 3))
    sector_colors[1::2] += 130  # Dark and light sectors alternate.
    drift_phases = rng.uniform(0, 2 * np.pi, 2)
    angle = 0.0
    for time in np.arange(round(duration * _FPS)) / _FPS:
        center = (0.5 + 0.2 * np.sin(time / np.array([5, 7]) + drift_phases)) * (_WIDTH, _HEIGHT)
        for start, end, class_name in actions:
            if not start <= time < end:
                continue
            offset = _OSCILLATION_AMPLITUDE * np.sin(2 * np.pi * _OSCILLATION_HZ * (time - start))
            if class_name == 'shake':
                center[0] += offset
            elif class_name == 'bounce':
                center[1] += offset
            else:
                angle += 360 * _ROTATION_HZ / _FPS
        image = background.astype(np.uint8)
        _draw_wheel(image, center, angle, sector_colors)
        yield image


def _draw_wheel(image: NDArray[np.uint8], center: NDArray, angle: float, colors: NDArray) -> None:
    """Draw a wheel in place, at ``center`` (x, y) in pixels and rotated by ``angle`` degrees."""
    scale = 2**_SUBPIXEL_BITS
    fixed_point_center = np.rint(scale * center).astype(int).tolist()
    axes = (scale * _WHEEL_RADIUS, scale * _WHEEL_RADIUS)
    sector_degrees = 360 // _SECTOR_COUNT
    for index, color in enumerate(colors.tolist()):
        cv2.ellipse(
            image,
            fixed_point_center,
            axes,
            angle,
            sector_degrees * index,
            sector_degrees * (index + 1),
            color,
            cv2.FILLED,
            cv2.LINE_AA,
            _SUBPIXEL_BITS,
        )


def _write_video(path: Path, images: Iterator[NDArray[np.uint8]]) -> None:
    with (
        stage_atomic_write(path) as staging_path,
        av.open(f'file:{staging_path}', 'w', 'mp4') as container,
    ):
        stream = container.add_stream('libx264', _FPS, {'preset': 'veryfast'})
        stream.codec_context.width, stream.codec_context.height = _WIDTH, _HEIGHT
        for image in images:
            frame = av.VideoFrame.from_ndarray(image, 'rgb24')
            container.mux(stream.encode(frame.reformat(format='yuv420p', threads=1)))
        container.mux(stream.encode())

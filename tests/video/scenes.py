"""Synthetic scenes with known motion, and with actions at known times."""

import csv

import cv2
import numpy as np

from tests.video.rendering import make_frame_times, write_video

CLASSES = ['ball', 'bars']
_WIDTH, _HEIGHT = 160, 64

_texture_rng = np.random.default_rng(0)
BACKGROUND = cv2.resize(_texture_rng.integers(40, 220, (24, 64, 3), np.uint8), (512, 192))
PATCH = cv2.resize(_texture_rng.integers(0, 255, (8, 8, 3), np.uint8), (64, 64))


def draw_moving_patch(time):
    """Return a 256 x 192 image of a patch that moves right from 1 to 2 s, then down until 3 s."""
    image = BACKGROUND[:, :256].copy()
    x = 20 + round(120 * np.clip(time - 1, 0, 1))
    y = 10 + round(90 * np.clip(time - 2, 0, 1))
    image[y : y + 64, x : x + 64] = PATCH
    return image


def _sample_actions(duration, rng):
    """Return (start, end, class name) of actions of 1.5 to 3 s, with gaps of 1.5 to 2.5 s."""
    actions = []
    start = rng.uniform(0.7, 2)
    class_index = rng.integers(2)
    while (end := start + rng.uniform(1.5, 3)) < duration - 0.4:
        actions.append((start, end, CLASSES[class_index % 2]))
        start = end + rng.uniform(1.5, 2.5)
        class_index += rng.choice([1, 1, 2])
    return actions


def _make_renderer(actions, rng):
    """Return a function that draws the actions over a drifting texture."""
    texture = cv2.resize(rng.integers(60, 180, (4, 24, 3), np.uint8), (2 * _WIDTH, _HEIGHT))

    def draw_frame(time):
        left = round(_WIDTH / 2 * (1 + np.sin(time / 3)))
        image = texture[:, left : left + _WIDTH].copy()
        for start, end, class_name in actions:
            if not start <= time < end:
                continue
            if class_name == 'ball':
                cv2.circle(image, (80, round(32 + 8 * np.sin(6 * time))), 20, (240, 30, 30), -1)
            else:  # At the left edge, which a center crop (columns 48 to 112) would remove.
                image[:, :28] = 255 * ((np.arange(_HEIGHT) + 30 * time) // 8 % 2)[:, None, None]
        return image

    return draw_frame


def write_scenes(directory, frame_rates, duration, seed, **options):
    """Write one video for each frame rate, and return rows of (video, start, end, class name)."""
    rng = np.random.default_rng(seed)
    rows = []
    for index, frame_rate in enumerate(frame_rates):
        name = f'{directory.name}{index}'
        actions = _sample_actions(duration, rng)
        times = make_frame_times(duration, frame_rate, seed + index)
        write_video(directory / f'{name}.mp4', _make_renderer(actions, rng), times, **options)
        rows += [(name, *action) for action in actions]
    return rows


def write_annotations(directory, training_rows, test_rows):
    """Write clicks.csv, with a random point in each training action, and segments.csv."""
    rng = np.random.default_rng(0)
    point_rows = [
        (name, rng.uniform(start + 0.2, end - 0.2), class_name)
        for name, start, end, class_name in training_rows
    ]
    for filename, header, rows in (
        ('clicks.csv', ('video', 'time', 'label'), point_rows),
        ('segments.csv', ('video', 'start', 'end', 'label'), test_rows),
    ):
        with (directory / filename).open('w', newline='') as file:
            csv.writer(file).writerows([header, *rows])

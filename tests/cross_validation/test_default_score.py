"""A regression guard on the default recipe's score, from generated pose tracks to detections."""

import numpy as np
import pytest

from mmspl.apis import init_localizer
from mmspl.apis.init import init_config_from_tracks
from mmspl.apis.predict import predict
from mmspl.apis.train import train
from mmspl.engine.checkpoints import read_cross_validation
from mmspl.fileio.annotations.point_sampling import sample_points, write_point_table
from mmspl.scoring import score_segments
from mmspl.structures import Segments
from tests.tracks.synthetic_tracks import write_deeplabcut_csv

FPS = 10
STOP_COUNT = 30
SITES = np.array([[100, 100], [500, 100], [500, 400], [100, 400]])


def write_recordings(directory, count, rng):
    """Write an animal that stops at four sites, and return its stops at the first as segments."""
    rows = []
    for name in (f'{directory.name}{index}' for index in range(count)):
        site_indices = np.cumsum(rng.integers(1, len(SITES), STOP_COUNT)) % len(SITES)
        edges = np.cumsum(rng.uniform(1, 3, 2 * STOP_COUNT))
        times = np.arange(round(edges[-1] * FPS)) / FPS
        stops = SITES[site_indices] + rng.normal(0, 10, (STOP_COUNT, 2))
        centers = np.stack([np.interp(times, edges, x) for x in stops.repeat(2, axis=0).T], axis=1)
        headings = np.exp(1j * np.cumsum(rng.normal(0, 0.2, len(times))))
        offsets = (headings[:, None] * [30, 0, -30])[..., None].view(float)
        positions = centers[:, None] + offsets + rng.normal(0, 2, offsets.shape)
        keypoints = np.pad(positions, [(0, 0), (0, 0), (0, 1)], constant_values=0.9)
        write_deeplabcut_csv(directory / f'{name}.csv', keypoints[:, None])
        rows += [(name, span, 'visit') for span in edges.reshape(-1, 2)[site_indices == 0]]
    names, spans, labels = zip(*rows, strict=True)
    return Segments.from_columns(names, np.array(spans), labels)


def test_default_recipe_finds_actions_that_only_location_defines(tmp_path):
    rng = np.random.default_rng(0)
    points = sample_points(write_recordings(tmp_path / 'train', 6, rng))
    write_point_table(tmp_path / 'points.csv', points)
    ground_truth = write_recordings(tmp_path / 'test', 3, rng)
    config = init_config_from_tracks(
        tmp_path / 'config.py', tmp_path / 'train', tmp_path / 'points.csv', FPS
    )
    train(config, tmp_path, 0, {'device': 'cpu', 'train_cfg.max_iters': 80})
    checkpoint = tmp_path / 'final.pth'
    assert read_cross_validation(checkpoint).selected_settings['stream_weights'] == [1, 1, 1]

    model = init_localizer(checkpoint, device='cpu')
    detections, _ = predict(model, [tmp_path / 'test'], None, model.reader.time_base(FPS))
    scores = score_segments(detections, ground_truth)
    metrics = scores.by_class()['visit']
    assert scores.summary()['mAP@0.1:0.7'] > 85
    assert metrics['found'] / metrics['true'] == pytest.approx(1, abs=0.1)
    assert 0.9 < metrics['time_ratio'] < 1.45  # The approach to the site is partly included.

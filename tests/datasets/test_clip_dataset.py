"""Datasets of video and skeleton clips."""

import numpy as np
import pytest
import torch

from mmspl.datasets import ClipPointDataset
from tests.assertions import raises_input_error
from tests.datasets.custom_data import write_point_rows
from tests.video.rendering import draw_clock, make_frame_times, read_clock, write_video

POINT_TIMES = [1.1, 1.9, 20.3, 39.9]


@pytest.fixture
def points_path(tmp_path):
    write_point_rows(tmp_path, [f'a,{time},wave' for time in POINT_TIMES])
    return str(tmp_path / 'clicks.csv')


def test_training_windows_contain_points_and_test_samples_are_whole(tmp_path, points_path):
    write_video(tmp_path / 'a.mp4', draw_clock, make_frame_times(40, rate=10), start_time=2)
    settings = dict(points=points_path, clips=dict(stride=0.5, size=(128, 16)), max_snippets=12)
    lazy_clips = ClipPointDataset(str(tmp_path), test_mode=True, **settings)[0]['inputs']
    assert len(lazy_clips) == 80 and not isinstance(lazy_clips, torch.Tensor)
    all_clips = torch.cat(list(lazy_clips.split(7)))

    dataset = ClipPointDataset(str(tmp_path), **settings)
    frame_times = []
    for index in range(len(dataset)):
        data = dataset[index]
        clips, sample = data['inputs'], data['data_samples']
        assert len(clips) <= 12 and sample.point_annotations.point_count
        assert torch.equal(clips, all_clips[sample.first_snippet :][: len(clips)])
        frame_times += read_clock(clips[sample.point_annotations.snippets, 0].numpy()).tolist()
    assert frame_times == pytest.approx([1.2, 1.7, 20.2, 39.7])
    assert dataset.lengths.sum() <= 36


def test_skeleton_clips_are_sampled_by_time(tmp_path, points_path):
    poses = np.broadcast_to(np.arange(400.0)[:, None, None] / 10, (400, 17, 2)).copy()
    poses[:, 3] = np.nan
    np.save(tmp_path / 'a.npy', poses)
    clips = dict(stride=0.5, window=1, frames=2, skeleton_fps=10)
    dataset = ClipPointDataset(str(tmp_path), clips, points=points_path, max_snippets=200)
    inputs = dataset[0]['inputs']
    assert inputs.shape == (80, 1, 2, 17, 2)
    assert inputs[40, 0, :, 0, 0].tolist() == [20, 20.5]
    assert inputs[:, :, :, 3].eq(0).all()


@pytest.mark.parametrize(
    ('array', 'code'),
    [
        (np.zeros((400, 34)), 'invalid_skeleton_file'),
        (np.zeros((400, 25, 3)), 'incompatible_input'),
        (np.array([{}]), 'invalid_skeleton_file'),
    ],
)
def test_invalid_skeleton_file_is_rejected(tmp_path, points_path, array, code):
    np.save(tmp_path / 'a.npy', np.zeros((400, 17, 2)))
    np.save(tmp_path / 'b.npy', array)
    with raises_input_error(code, location='b.npy'):
        ClipPointDataset(
            str(tmp_path), dict(skeleton_fps=10), points=points_path, background_videos=['b']
        )


def test_unknown_clip_setting_is_rejected(tmp_path, points_path):
    with raises_input_error('unknown_key', "'strid'", 'stride'):
        ClipPointDataset(str(tmp_path), dict(strid=1), points=points_path)

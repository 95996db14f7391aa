from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmspl.structures import Points
from mmspl.video.decoding import open_video
from mmspl.video.sampling import ClipSampling, select_stride_for_points
from tests.assertions import raises_input_error
from tests.video.rendering import draw_clock, make_frame_times, read_clock, write_video

FRAME_TIMES = {
    '25': make_frame_times(4),
    '29.97': make_frame_times(4, Fraction(30000, 1001)),
    'variable': make_frame_times(4, 'variable'),
    'long gap': np.r_[make_frame_times(0.4), 3.5 + make_frame_times(0.4)],
    'one frame': make_frame_times(0.04),
}


@pytest.fixture(scope='module')
def video_paths(tmp_path_factory):
    directory = tmp_path_factory.mktemp('clock_videos')
    return {
        name: write_video(directory / f'{name}.mp4', draw_clock, times, start_time=3)
        for name, times in FRAME_TIMES.items()
    }


@pytest.mark.parametrize('name', FRAME_TIMES)
@given(
    stride=st.sampled_from([0.04, 0.125, 0.5, 16 / 30, 3]),
    window=st.sampled_from([0, 0.107, 2, 9]),
    frame_count=st.integers(1, 5),
    start_fraction=st.floats(0, 0.99),
)
def test_iter_clips_samples_displayed_frame(
    video_paths, name, stride, window, frame_count, start_fraction
):
    sampling = ClipSampling(stride, window, frame_count, (128, 16))
    with open_video(video_paths[name]) as video:
        clock_times = read_clock(list(sampling.iter_clips(video)))
    snippet_count = len(clock_times)
    assert abs(snippet_count - max(video.end_time / stride, 1)) <= 0.51

    time_base = sampling.time_base
    window_starts = time_base.offset + np.arange(snippet_count)[:, None] * time_base.stride
    sample_times = window_starts + (np.arange(frame_count) + 0.5) * time_base.window / frame_count
    frame_indices = np.searchsorted(FRAME_TIMES[name], sample_times + 1e-3, 'right') - 1
    np.testing.assert_allclose(clock_times, FRAME_TIMES[name][frame_indices.clip(0)], atol=0.0051)

    start = int(start_fraction * snippet_count)
    stop = min(start + 3, snippet_count)
    with open_video(video_paths[name]) as video:
        clips = list(sampling.iter_clips(video, start, stop))
    np.testing.assert_array_equal(read_clock(clips), clock_times[start:stop])


def test_iter_clips_reuses_images_of_overlapping_clips(video_paths):
    with open_video(video_paths['25']) as video:
        clips = list(ClipSampling(0.5, 2, 8, (16, 16)).iter_clips(video))
    assert list(map(id, clips[3][2:])) == list(map(id, clips[4][:-2]))


def test_clip_sampling_reports_all_invalid_values():
    with raises_input_error('invalid_value', '100 50 640 480') as caught:
        ClipSampling(stride=float('nan'), window=1, frame_count=0, region=(100, 50, 640, 480))
    options = [diagnostic.option for diagnostic in caught.value.diagnostics]
    assert options == ['snippet_seconds', 'clip_frames', 'region']


@pytest.mark.parametrize(
    ('gap', 'expected_stride'), [(600, 0.5), (4, 0.5), (3, 0.25), (1, 0.125), (0.1, 0.0625)]
)
def test_select_stride_follows_point_spacing(gap, expected_stride):
    times = np.arange(10)[::-1] * gap
    points = Points.from_columns(['a'] * 10 + ['b'] * 10, np.r_[times, times + 0.01], ['x'] * 20)
    assert select_stride_for_points(points) == expected_stride


def test_select_stride_uses_default_with_one_point_per_video():
    assert select_stride_for_points(Points.from_columns('ab', [1, 1.1], 'xx')) == 0.5

import numpy as np
import pytest

from mmspl.cross_validation.folds import split_into_folds, split_long_windows
from mmspl.cross_validation.held_out import collect_sequences
from mmspl.datasets import PointDataset
from tests.synthetic import SNIPPET_SECONDS, write_synthetic_dataset


def build_dataset(directory, video_count, actions=12):
    write_synthetic_dataset(directory, videos=(video_count, 0), actions=actions, width=4)
    return PointDataset(
        directory / 'train',
        time_base=dict(stride=SNIPPET_SECONDS),
        points=directory / 'clicks.csv',
        layout='TD',
    )


def list_points(dataset):
    """Return the video and snippet of each point that a dataset's samples contain."""
    infos = map(dataset.get_data_info, range(len(dataset)))
    return [
        (info['video_index'], info['first_snippet'] + snippet)
        for info in infos
        for snippet in info['point_annotations'].snippets.tolist()
    ]


@pytest.mark.parametrize(
    ('video_count', 'unit'),
    [(7, 'recording'), (3, 'recording'), (2, 'time block'), (1, 'time block')],
)
def test_each_point_is_held_out_exactly_once(tmp_path, video_count, unit):
    dataset = build_dataset(tmp_path, video_count)
    folds = split_into_folds(dataset, 3)
    assert (folds.count, folds.unit) == (3, unit)
    assert folds.dataset.lengths.sum() == dataset.lengths.sum()
    points = set(list_points(dataset))
    held_out = [points - set(list_points(folds.build_training_set(fold))) for fold in range(3)]
    assert sorted(point for fold in held_out for point in fold) == sorted(points)
    assert max(map(len, held_out)) <= 2 * min(map(len, held_out))


def test_folds_never_split_a_group(tmp_path):
    dataset = build_dataset(tmp_path, 6)
    dataset.split_groups = [0, 1, 0, 1, 0, 1]
    folds = split_into_folds(dataset, 3)
    assert (folds.count, folds.unit) == (2, 'group')
    assert folds.fold_indices.tolist() in ([0, 1] * 3, [1, 0] * 3)


@pytest.mark.parametrize('point_count', [1, 5])
def test_few_points_have_no_folds(tmp_path, point_count):
    assert split_into_folds(build_dataset(tmp_path, 1, actions=point_count), 3) is None


def test_held_out_windows_of_one_recording_are_joined(tmp_path):
    dataset = build_dataset(tmp_path, 3)
    folds = split_into_folds(split_long_windows(dataset, 50), 3)
    lengths = folds.dataset.lengths[folds.fold_indices == 0]
    assert len(lengths) > 1 and lengths.max() <= 50
    scores = [np.zeros((length, 5), dtype=np.float32) for length in lengths]
    (sequence,) = collect_sequences(folds, 0, scores, lag_seconds=SNIPPET_SECONDS)
    video = dataset.videos[sequence.video_index]
    assert len(sequence.scores) == video.length
    assert sequence.points.snippets.tolist() == (video.point_annotations.snippets - 1).tolist()

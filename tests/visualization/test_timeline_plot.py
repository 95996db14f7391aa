import mmspl.upstream  # noqa: F401

# isort: split
import numpy as np
import pytest
from mmaction.structures import ActionDataSample
from mmengine.structures import InstanceData
from PIL import ImageColor

from mmspl.structures import PointAnnotations, TimeBase
from mmspl.visualization.timeline_plot import (
    LANE_COLORS,
    PLOT_LEFT,
    PLOT_WIDTH,
    SCORE_COLOR,
    SUB_ACTION_COLORS,
)
from mmspl.visualization.visualizer import TimelineVisualizer

HEADER_PIXELS = 55


def draw_sample(sample, classes, **options):
    visualizer = TimelineVisualizer()
    visualizer.dataset_meta = {'classes': classes}
    return visualizer.add_datasample('name', sample, **options)


def assert_color_extent(image, color, expected):
    """Check where a color starts and ends below the header, as fractions of the time axis."""
    has_color = (image[HEADER_PIXELS:] == ImageColor.getrgb(color)).all(axis=-1)
    columns = np.flatnonzero(has_color.any(axis=0))
    extent = (columns[[0, -1]] / image.shape[1] - PLOT_LEFT) / PLOT_WIDTH
    assert extent == pytest.approx(expected, abs=0.003)


def make_prediction(snippet_scores, spans, scores, **metainfo):
    metainfo |= dict(video_name='$\\x$', time_base=TimeBase(0.5))
    sample = ActionDataSample(metainfo=metainfo)
    sample.snippet_scores = snippet_scores
    sample.pred_instances = InstanceData(
        segments=np.array(spans), labels=np.zeros(len(spans), int), scores=np.array(scores)
    )
    return sample


@pytest.mark.filterwarnings('error::UserWarning')
def test_plot_positions_events_with_arbitrary_class_names():
    snippet_scores = np.zeros((200, 3))
    snippet_scores[100:140, 0] = 1
    sample = make_prediction(
        snippet_scores,
        [[10, 20], [80, 90]],
        [0.9, 0.1],
        gt_segments=np.array([[30.0, 45.0]]),
        gt_segment_labels=np.array([1]),
        reviewed=np.array([[0.0, 95.0]]),
    )
    image = draw_sample(sample, ['$\\frac{$', '跳\n' * 40], min_score=0.5)
    assert_color_extent(image, LANE_COLORS['detection'], [0.1, 0.2])
    assert_color_extent(image, LANE_COLORS['ground truth'], [0.3, 0.45])
    assert_color_extent(image, SCORE_COLOR, [0.5, 0.7])


def test_plot_shows_short_action_in_long_video_with_many_classes():
    snippet_scores = np.zeros((72_000, 201), np.float16)
    snippet_scores[18_001, 150] = 1
    sample = make_prediction(snippet_scores, [[27_000, 27_001]], [1])
    image = draw_sample(sample, [str(index) for index in range(200)])
    assert_color_extent(image, LANE_COLORS['detection'], [0.75, 0.75])
    assert_color_extent(image, SCORE_COLOR, [0.25, 0.25])
    assert image.shape[0] < 500


def test_plot_positions_pseudo_labels_of_training_window():
    metainfo = dict(
        video_name='v',
        time_base=TimeBase(0.5, 2),
        first_snippet=1000,
        point_annotations=PointAnnotations.from_arrays(20, [5], [0]),
    )
    step_output = dict(
        scores=np.zeros((20, 2)),
        pseudo_spans=np.array([[4, 10]]),
        pseudo_labels=np.array([0]),
        sub_actions=np.repeat([-1, 0, 1, -1], [4, 2, 4, 10]),
    )
    image = draw_sample(ActionDataSample(metainfo=metainfo), ['a'], step_output=step_output)
    assert_color_extent(image, LANE_COLORS['pseudo label'], [0.2, 0.5])
    assert_color_extent(image, SUB_ACTION_COLORS[1], [0.3, 0.5])

import io

import numpy as np
import pytest
from PIL import Image, ImageColor

from mmspl.cli import main
from mmspl.visualization.timeline_plot import LANE_COLORS, SUB_ACTION_COLORS
from tests.toy import make_config

LEGEND_HEIGHT = 55


def contains_color(image_file, color):
    """Return whether a color occurs below the legend."""
    pixels = np.array(Image.open(image_file).convert('RGB'))[LEGEND_HEIGHT:]
    return (pixels == ImageColor.getrgb(color)).all(axis=-1).any()


def test_timeline_hook_draws_training_and_test_images(tmp_path):
    events = pytest.importorskip('tensorboard.backend.event_processing.event_accumulator')
    config = str(make_config(tmp_path, 'paper', videos=(4, 3), actions=4))
    work_dir = tmp_path / 'work'
    train_flags = ['--tensorboard', '--cfg-options', 'default_hooks.visualization.train_interval=8']
    assert main(['train', config, f'--work-dir={work_dir}', *train_flags]) == 0
    (event_file,) = work_dir.glob('*/vis_data/events.*')
    image_events = events.EventAccumulator(str(event_file)).Reload().Images('timeline')
    assert [event.step for event in image_events] == [8, 12]
    last_image = io.BytesIO(image_events[-1].encoded_image_string)
    assert contains_color(last_image, LANE_COLORS['pseudo label'])
    assert any(contains_color(last_image, color) for color in SUB_ACTION_COLORS)
    assert not contains_color(last_image, LANE_COLORS['ground truth'])

    test_flags = [f'--work-dir={work_dir}', f'--show-dir={tmp_path / "show"}', '--interval=2']
    assert main(['test', config, str(work_dir / 'final.pth'), *test_flags]) == 0
    image_paths = sorted((tmp_path / 'show').iterdir())
    assert [path.name for path in image_paths] == ['test_00.timeline.png', 'test_02.timeline.png']
    assert all(contains_color(path, LANE_COLORS['ground truth']) for path in image_paths)

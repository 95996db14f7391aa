"""The hook that draws timelines during training and testing."""

from pathlib import Path
from typing import Any

from mmaction.registry import HOOKS
from mmaction.structures import ActionDataSample
from mmengine.hooks import Hook
from mmengine.runner import Runner
from typing_extensions import override

from mmspl.engine.checkpoints import unwrap_localizer
from mmspl.engine.dataloader import Batch
from mmspl.fileio.results import encode_file_name
from mmspl.visualization.visualizer import TimelineVisualizer


@HOOKS.register_module()
class TimelineHook(Hook):
    """Draws the timelines of test videos and, periodically, a training sample's pseudo labels.

    Args:
        enable: Whether to draw. The commands' options for drawing set it.
        out_dir: The directory for each test video's ``<video>.timeline.png``. Without it, the
            images go to the visualizer's backends, as training images always do.
        interval: Draw every ``interval``-th test video.
        train_interval: Steps between training images. The last step is always drawn.
        show: Also show each test video's timeline in a window.
        wait_time: Seconds to show each window.
    """

    def __init__(
        self,
        enable: bool = False,
        out_dir: str | None = None,
        interval: int = 1,
        train_interval: int = 50,
        show: bool = False,
        wait_time: float = 0,
    ) -> None:
        self.enable = enable
        self.out_dir = out_dir
        self.interval = max(interval, 1)
        self.train_interval = max(train_interval, 1)
        self.show = show
        self.wait_time = wait_time

    @override
    def before_train_iter(self, runner: Runner, **_: Any) -> None:
        if self._should_draw_step(runner):
            unwrap_localizer(runner.model).records_step_outputs = True

    @override
    def after_train_iter(self, runner: Runner, data_batch: Batch, **_: Any) -> None:
        if not self._should_draw_step(runner):
            return
        model = unwrap_localizer(runner.model)
        model.records_step_outputs = False
        samples = data_batch['data_samples']
        index = _select_sample_index(samples)
        visualizer: TimelineVisualizer = runner.visualizer
        visualizer.add_datasample(
            'timeline', samples[index], model.step_outputs[index], step=runner.iter + 1
        )

    @override
    def after_test_iter(self, runner: Runner, outputs: list[ActionDataSample], **_: Any) -> None:
        if not self.enable:
            return
        for sample in outputs:
            if sample.video_index % self.interval != 0:
                continue
            image_name = f'{encode_file_name(sample.video_name)}.timeline'
            runner.visualizer.add_datasample(
                image_name,
                sample,
                min_score=unwrap_localizer(runner.model).default_min_score,
                out_file=Path(self.out_dir, f'{image_name}.png') if self.out_dir else None,
                show=self.show,
                wait_time=self.wait_time,
            )

    def _should_draw_step(self, runner: Runner) -> bool:
        if not self.enable or runner.rank != 0:
            return False
        is_interval_step = self.every_n_train_iters(runner, self.train_interval)
        return is_interval_step or self.is_last_train_iter(runner)


def _select_sample_index(samples: list[ActionDataSample]) -> int:
    """Return the index of the sample with the lowest video index, preferring those with points.

    On a small dataset, successive images then mostly show the same video.
    """
    sort_keys = [(x.point_annotations.point_count == 0, x.video_index) for x in samples]
    return sort_keys.index(min(sort_keys))

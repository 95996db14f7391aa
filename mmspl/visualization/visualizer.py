"""The registered visualizer."""

from pathlib import Path
from typing import Any

import mmspl.upstream  # noqa: F401

# isort: split
import numpy as np
from mmaction.registry import VISUALIZERS
from mmaction.structures import ActionDataSample
from mmengine.visualization import Visualizer
from numpy.typing import NDArray
from PIL import Image

from mmspl.fileio.outputs import stage_atomic_write
from mmspl.ops.intervals import find_gaps


@VISUALIZERS.register_module()
class TimelineVisualizer(Visualizer):
    """A visualizer that plots a video's timeline to a PNG file or a backend such as TensorBoard.

    It takes the arguments of mmengine's ``Visualizer``, and the class names from
    ``dataset_meta['classes']``.
    """

    def add_datasample(  # type: ignore[override]
        self,
        name: str,
        data_sample: ActionDataSample,
        step_output: dict[str, Any] | None = None,
        min_score: float = 0.0,
        out_file: str | Path | None = None,
        step: int = 0,
        show: bool = False,
        wait_time: float = 0,
    ) -> NDArray[np.uint8]:
        """Plot one video.

        Args:
            name: The image's name in the backends.
            data_sample: A prediction or a training sample.
            step_output: For a training sample, its entry in the model's ``step_outputs``.
            min_score: Detections with a lower score are not drawn.
            out_file: A PNG file to write instead of sending the image to the backends.
            step: The training iteration, for the backends.
            show: Also display the image in a window.
            wait_time: Seconds for which to display it; 0 waits for a key press.

        Returns:
            The (H, W, 3) RGB image.
        """
        # matplotlib is slow to import, and a run without visualization does not need it.
        from mmspl.visualization.timeline_plot import Timeline, draw_timeline

        if step_output is None:
            fields = _get_prediction_fields(data_sample, min_score)
        else:
            fields = _get_training_fields(data_sample, step_output)
        class_names = list(self.dataset_meta['classes'])
        timeline = Timeline(title=data_sample.video_name, class_names=class_names, **fields)
        image = draw_timeline(timeline)
        if out_file is None:
            self.add_image(name, image, step)
        else:
            with stage_atomic_write(out_file) as temporary_path:
                Image.fromarray(image).save(temporary_path)
        if show:
            self.show(image, win_name=data_sample.video_name, wait_time=wait_time)
        return image


def _get_prediction_fields(sample: ActionDataSample, min_score: float) -> dict[str, Any]:
    """Return the ``Timeline`` fields of a prediction."""
    detections = sample.pred_instances
    edges = sample.time_base.to_seconds(np.arange(len(sample.snippet_scores) + 1))
    is_selected = detections.scores >= min_score
    lanes = {'detection': (detections.segments[is_selected], detections.labels[is_selected])}
    if sample.get('gt_segments') is not None:
        lanes['ground truth'] = (sample.gt_segments, sample.gt_segment_labels)
    points = None
    if sample.get('gt_point_times') is not None:
        points = (sample.gt_point_times, sample.gt_point_labels)

    unscored_spans = [np.empty((0, 2))]
    if sample.get('ignored') is not None:
        unscored_spans.append(sample.ignored)
    if sample.get('reviewed') is not None:
        unscored_spans.append(find_gaps(sample.reviewed, edges[0], edges[-1]))
    return {
        'edges': edges,
        'scores': sample.snippet_scores,
        'points': points,
        'lanes': lanes,
        'unscored_spans': np.concatenate(unscored_spans),
    }


def _get_training_fields(sample: ActionDataSample, step_output: dict[str, Any]) -> dict[str, Any]:
    """Return the ``Timeline`` fields of a training sample, which may be a window of a video."""

    def to_video_seconds(snippet_positions: NDArray) -> NDArray:
        return sample.time_base.to_seconds(sample.first_snippet + snippet_positions)

    lanes = {}
    if step_output['pseudo_spans'] is not None:
        pseudo_spans = to_video_seconds(step_output['pseudo_spans'])
        lanes['pseudo label'] = (pseudo_spans, step_output['pseudo_labels'])
    annotations = sample.point_annotations
    return {
        'edges': to_video_seconds(np.arange(len(step_output['scores']) + 1)),
        'scores': step_output['scores'],
        'points': (to_video_seconds(annotations.snippets + 0.5), annotations.labels),
        'lanes': lanes,
        'sub_actions': step_output['sub_actions'],
    }

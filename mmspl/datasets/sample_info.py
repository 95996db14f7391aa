"""The input of a dataset's pipeline."""

from typing import TypedDict

from mmspl.structures import PointAnnotations, TimeBase

from .store import Store


class SampleInfo(TypedDict):
    """A window of a video, as the first transform receives it.

    In test mode there are further keys, with times in seconds: ``reviewed``, ``ignored``,
    ``quality`` and ``is_training_video`` (see ``VideoRecord``), ``ignores_distribution``,
    ``gt_segments`` and ``gt_segment_labels`` if the dataset has segments, and ``gt_point_times``,
    ``gt_point_labels`` and ``is_partially_annotated`` if it has points.

    Attributes:
        store: The source of the inputs.
        num_snippets: The window's length.
        test_mode: Whether the dataset is used for evaluation.
        video_name: The video's name.
        video_index: Its index in ``dataset.videos``.
        sample_index: The sample's index in the dataset.
        time_base: The video's time base.
        duration: The video's duration in seconds.
        first_snippet: The video's snippet at which the window starts.
        split_start: Whether the window starts after the start of the video.
        split_end: Whether the window ends before the end of the video.
        point_annotations: The window's annotations, counted from ``first_snippet``.
    """

    store: Store
    num_snippets: int
    test_mode: bool
    video_name: str
    video_index: int
    sample_index: int
    time_base: TimeBase
    duration: float
    first_snippet: int
    split_start: bool
    split_end: bool
    point_annotations: PointAnnotations

"""Synthetic training sets with known instances, for testing the labeler."""

from dataclasses import replace

import numpy as np

from mmspl.labeling.config import LabelerConfig
from mmspl.labeling.pseudo_labels import UNCERTAIN
from mmspl.labeling.training_set import label_training_set
from mmspl.structures import PointAnnotations, TimeBase

FEATURE_WIDTH = 16


def make_periodic_layout(length, gap, num_classes=1, count=5):
    """Return a function that draws a video's (start, end, class) instances, with a mean gap."""

    def draw_instances(rng):
        instances = []
        for index in range(count):
            start = index * (length + gap) + rng.integers(gap // 4, 3 * gap // 4 + 1)
            instances.append((start, start + length, index % num_classes))
        return instances

    return draw_instances


def draw_uniform_point(rng, start, end):
    """Return a random snippet of an instance."""
    return rng.integers(start, end)


class SyntheticDataset:
    """The part of PointDataset that the labeler reads. Each class shifts four noise channels.

    Args:
        draw_instances: Takes a generator, and returns one video's (start, end, class) instances.
        length: Snippets per video.
        video_count: The number of videos.
        draw_point: Takes a generator, a start and an end. Returns a snippet, or None for a miss.
        distance: The distance between a class's mean and the background's.
    """

    is_partially_annotated = False
    cooccurrence_groups = None

    def __init__(
        self, draw_instances, length, video_count=6, draw_point=draw_uniform_point, distance=4.0
    ):
        rng = np.random.default_rng(0)
        self.gt_instances = [np.array(draw_instances(rng)) for _ in range(video_count)]
        self.classes = range(np.concatenate(self.gt_instances)[:, 2].max() + 1)
        self.features, self.annotations = [], []
        for instances in self.gt_instances:
            features = rng.normal(size=(length, FEATURE_WIDTH))
            for start, end, class_index in instances:
                features[start:end, 4 * class_index : 4 * class_index + 4] += distance / 2
            self.features.append(features.astype(np.float32))
            points = [(draw_point(rng, start, end), index) for start, end, index in instances]
            points = sorted(point for point in points if point[0] is not None)
            self.annotations.append(
                PointAnnotations.from_arrays(length, *zip(*points, strict=True))
            )

    def __len__(self):
        return len(self.features)

    def __getitem__(self, index):
        return {'inputs': self.features[index]}

    def get_data_info(self, index):
        """Return the sample info of one video."""
        return {
            'sample_index': index,
            'video_index': index,
            'first_snippet': 0,
            'num_snippets': len(self.features[index]),
            'time_base': TimeBase(0.5),
            'point_annotations': self.annotations[index],
        }

    def update_annotations(self, index, **arrays):
        """Replace fields of one video's annotations."""
        self.annotations[index] = replace(self.annotations[index], **arrays)

    def run_labeler(self, **settings):
        """Return the pseudo labels for the standardized features, under LabelerConfig settings."""
        all_features = np.vstack(self.features)
        mean, std = all_features.mean(0), all_features.std(0)
        return label_training_set(
            self,
            lambda index: (self.features[index] - mean) / std,
            [len(mean)],
            LabelerConfig(**settings),
        )

    def compute_tious(self, labels):
        """Return each ground-truth instance's highest tIoU with a pseudo label of its class."""
        instances = labels.instances[labels.instances.point_snippets != UNCERTAIN]
        tious = []
        for video_index, gt_instances in enumerate(self.gt_instances):
            in_video = instances[instances.video_indices == video_index]
            for gt_start, gt_end, class_index in gt_instances:
                starts, ends = in_video.spans[in_video.class_indices == class_index].T
                intersections = np.minimum(ends, gt_end) - np.maximum(starts, gt_start)
                unions = np.maximum(ends, gt_end) - np.minimum(starts, gt_start)
                tious.append((intersections / unions).max(initial=0))
        return np.array(tious)

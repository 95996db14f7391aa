"""The labeler on each kind of annotation, with features whose ground truth is unambiguous."""

import numpy as np
import pytest
import torch

from mmspl.labeling.findings import class_findings, format_estimates, format_findings
from mmspl.labeling.pseudo_labels import MINED, UNCERTAIN
from mmspl.structures import ALL_CLASSES, PointAnnotations
from tests.labeling.synthetic_dataset import (
    FEATURE_WIDTH,
    SyntheticDataset,
    draw_uniform_point,
    make_periodic_layout,
)


def make_two_class_dataset(**options):
    """Return videos in which two classes alternate, with instances and gaps of 20 snippets."""
    return SyntheticDataset(make_periodic_layout(20, 20, num_classes=2), 200, **options)


def make_late_dataset():
    """Return videos whose points lie just after their short instances."""
    layout = make_periodic_layout(2, 30, num_classes=2)
    return SyntheticDataset(layout, 170, draw_point=lambda rng, _, end: end + rng.integers(2))


def make_dataset_with_misses():
    """Return videos in which 30% of the instances have no point."""

    def draw_point(rng, start, end):
        return draw_uniform_point(rng, start, end) if rng.random() > 0.3 else None

    layout = make_periodic_layout(15, 25, num_classes=2, count=10)
    return SyntheticDataset(layout, 400, draw_point=draw_point)


def draw_nested_instances(rng):
    """Return instances of class 0 that each contain a short instance of class 1."""
    outer_instances = make_periodic_layout(40, 40, count=4)(rng)
    inner_starts = [start + rng.integers(4, 32) for start, _, _ in outer_instances]
    return outer_instances + [(start, start + 4, 1) for start in inner_starts]


def draw_crossing_instances(rng):
    """Return pairs of equally long instances of two classes that partly overlap."""
    instances = []
    for class_index in (0, 1):
        starts = [80 * index + rng.integers(36) for index in range(4)]
        instances += [(start, start + 40, class_index) for start in starts]
    return instances


@pytest.mark.parametrize(('length', 'gap'), [(5, 495), (20, 20), (60, 20), (90, 10)])
def test_labeler_is_accurate_for_any_foreground_fraction(length, gap):
    dataset = SyntheticDataset(make_periodic_layout(length, gap), 5 * (length + gap))
    labels = dataset.run_labeler()
    assert dataset.compute_tious(labels).mean() > 0.9
    assert not class_findings(labels, 'a')[0].is_at_chance_level
    assert not labels.lag_seconds.any()
    assert MINED not in labels.instances.point_snippets


def test_labeler_needs_only_three_points_in_one_video():
    dataset = SyntheticDataset(make_periodic_layout(25, 60, count=3), 400, video_count=1)
    assert dataset.compute_tious(dataset.run_labeler()).min() > 0.85


def test_unannotated_instance_is_not_merged_with_annotated_neighbor():
    instances = [(40, 65, 0), (120, 145, 0), (200, 225, 0), (231, 256, 0)]

    def draw_point(rng, start, end):
        return start + 9 if start < 231 else None

    dataset = SyntheticDataset(lambda _: instances, 400, video_count=1, draw_point=draw_point)
    assert dataset.compute_tious(dataset.run_labeler()).min() > 0.8


def test_class_with_one_point_is_labeled_but_not_validated():
    def draw_instances(rng):
        return [*make_periodic_layout(20, 20)(rng), (230, 250, 1)]

    dataset = SyntheticDataset(draw_instances, 280, video_count=1, distance=8)
    labels = dataset.run_labeler()
    assert dataset.compute_tious(labels).min() > 0.8
    assert [finding.is_validated for finding in class_findings(labels, 'ab')] == [True, False]
    assert "'b'" in format_findings(class_findings(labels, 'ab'))[-1]


def test_late_points_are_moved_back():
    dataset = make_late_dataset()
    labels = dataset.run_labeler()
    assert dataset.compute_tious(labels).mean() > 0.75
    assert labels.lag_seconds.tolist() == [1]
    assert ' 1 s' in format_estimates(labels, 'ab')[0]


@pytest.mark.parametrize('settings', [{'find_late': False}, {'min_lag_points': 100}])
def test_config_can_disable_lag_estimation(settings):
    assert make_late_dataset().run_labeler(**settings).lag_seconds.tolist() == [0]


def test_mislabeled_point_has_lowest_log_odds_margin():
    dataset = make_two_class_dataset()
    dataset.annotations[3].labels[0] = 1
    margins = dataset.run_labeler().instances.log_odds_margins
    assert margins[15] < -1 < np.delete(margins, 15).min()


@pytest.mark.parametrize('draw_instances', [draw_nested_instances, draw_crossing_instances])
def test_cooccurring_classes_are_detected_and_keep_their_length(draw_instances):
    dataset = SyntheticDataset(draw_instances, 320)
    labels = dataset.run_labeler()
    assert labels.cooccurrence.tolist() == [[False, True], [True, False]]
    assert dataset.compute_tious(labels).mean() > 0.9


def test_adjacent_classes_are_mutually_exclusive():
    dataset = SyntheticDataset(make_periodic_layout(20, 4, num_classes=2, count=10), 240)
    assert not dataset.run_labeler().cooccurrence.any()


def test_configured_cooccurrence_overrides_inference():
    dataset = SyntheticDataset(draw_nested_instances, 320)
    dataset.cooccurrence_groups = []
    assert not dataset.run_labeler().cooccurrence.any()
    dataset = make_two_class_dataset()
    dataset.cooccurrence_groups = [[0, 1]]
    assert sorted(dataset.run_labeler().exclusive_groups) == [0, 1]


def test_missed_instances_are_mined_outside_negative_intervals():
    dataset = make_dataset_with_misses()
    labels = dataset.run_labeler()
    assert (dataset.compute_tious(labels) > 0.7).mean() > 0.9

    mined = labels.instances[labels.instances.point_snippets == MINED]
    video_index, span = mined.video_indices[0], mined.spans[0]
    dataset.update_annotations(
        video_index,
        negative_spans=span[None].round().astype(int),
        negative_labels=np.array([ALL_CLASSES]),
    )
    instances = dataset.run_labeler().instances
    mask = (instances.video_indices == video_index) & (instances.point_snippets != UNCERTAIN)
    starts, ends = instances.spans[mask].T
    assert not ((starts < span.mean()) & (span.mean() < ends)).any()


def test_config_can_disable_mining():
    instances = make_dataset_with_misses().run_labeler(find_missed=False).instances
    assert (instances.point_snippets >= 0).all()


def test_partial_annotation_marks_sample_without_points_uncertain():
    dataset = SyntheticDataset(make_periodic_layout(20, 20), 200)
    dataset.annotations[2] = PointAnnotations.from_arrays(200)
    assert 2 not in dataset.run_labeler().instances.video_indices
    dataset.is_partially_annotated = True
    instances = dataset.run_labeler().instances
    instances = instances[instances.video_indices == 2]
    assert instances.spans.tolist() == [[0, 200]]
    assert instances.point_snippets.tolist() == [UNCERTAIN]


def test_annotated_segments_keep_their_boundaries():
    layout = make_periodic_layout(20, 20)
    dataset = SyntheticDataset(layout, 200, draw_point=lambda _, start, end: (start + end) // 2)
    segments = dataset.gt_instances[0][:, :2] + [3.0, -2.0]
    dataset.update_annotations(0, segments=segments)
    labels = dataset.run_labeler()
    np.testing.assert_array_equal(labels.instances.spans[:5], segments)
    assert dataset.compute_tious(labels)[5:].mean() > 0.9


def test_classes_with_random_points_are_reported_at_chance_level():
    layout = make_periodic_layout(8, 52, num_classes=2)
    dataset = SyntheticDataset(layout, 300, draw_point=lambda rng, *_: rng.integers(300))
    labels = dataset.run_labeler()
    assert all(finding.is_at_chance_level for finding in class_findings(labels, 'ab'))
    assert "'a', 'b'" in format_findings(class_findings(labels, 'ab'))[-1]


def test_labels_do_not_depend_on_thread_count(monkeypatch):
    dataset, spans = make_two_class_dataset(video_count=12), []
    for thread_count in (1, 3):
        monkeypatch.setattr(torch, 'get_num_threads', lambda count=thread_count: count)
        labels = dataset.run_labeler(max_shard_floats=1000 * 620)
        assert len(labels.lag_seconds) > 1
        spans.append(labels.instances.spans)
    np.testing.assert_array_equal(*spans)


def test_labeler_is_accurate_with_projection_and_several_shards():
    dataset = make_two_class_dataset(video_count=12)
    mixing = np.random.default_rng(0).normal(size=(FEATURE_WIDTH, 600)).astype(np.float32)
    dataset.features = [features @ mixing for features in dataset.features]
    labels = dataset.run_labeler(max_shard_floats=1000 * 620)
    assert len(labels.lag_seconds) == 3
    assert dataset.compute_tious(labels).mean() > 0.9

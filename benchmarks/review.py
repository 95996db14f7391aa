"""Compare active learning strategies by mAP against the seconds of video that are reviewed.

    python benchmarks/review.py [DATASET ...] [--seeds 3] [--steps N] [--runs FILE]

A simulated annotator fully annotates an eighth of the training time, in a seeded order of the
videos. The budget then doubles twice, and is spent on further videos or on the intervals from
uncertainty sampling. It needs the public data (see real_datasets.py), and plots the
results.
"""

import argparse
import json
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import real_datasets
from experiments import compute_average_map
from markdown_table import format_mean_and_std, print_table
from matplotlib.figure import Figure
from timing import suppress_output

from mmspl.active_learning.uncertainty_sampling import (
    RANKED_INTERVALS_KEY,
    get_suggested_intervals,
    rank_unreviewed_intervals,
)
from mmspl.annotate.schemas import (
    PointRow,
    ReviewedRow,
    convert_rows_to_points,
    convert_rows_to_segments,
)
from mmspl.apis import inference_localizer, init_localizer
from mmspl.apis.active_learning import run_self_training
from mmspl.apis.predict import predict
from mmspl.fileio.results import Results

DATASET_NAMES = ('golf_motion', 'ucf_motion', 'rats_pose', 'gtea_s1', 'hapt')
BUDGET_FRACTIONS = (1 / 8, 1 / 4, 1 / 2, 1)

# The strategies, under their labels in the plot.
SEQUENTIAL_WITHOUT_SELF_TRAINING = 'in order, no self-training'
SEQUENTIAL = 'in order'
UNCERTAINTY_SAMPLING = 'watch next'
# The matplotlib color, and the marker and line style, of each.
STRATEGY_STYLES = {
    SEQUENTIAL_WITHOUT_SELF_TRAINING: ('C7', 'o--'),
    SEQUENTIAL: ('C0', 'o-'),
    UNCERTAINTY_SAMPLING: ('C2', 'D-'),
}


class Measurement(NamedTuple):
    """The test mAP of one strategy at one budget."""

    dataset: str
    seed: int
    strategy: str
    budget_fraction: float
    reviewed_seconds: float
    average_map: float


@dataclass
class Annotations:
    """The rows of an annotation project."""

    points: list[PointRow]
    reviewed: list[ReviewedRow]


class RoundResult(NamedTuple):
    """The test mAP before and after self-training, and the detections in the training videos."""

    teacher_map: float
    student_map: float
    detections: Results


class SimulatedAnnotator:
    """An oracle that reveals the ground truth only inside the intervals that it is shown.

    Args:
        dataset_name: One of the base datasets.
        seed: The seed of the video order and of the sampled points.
    """

    def __init__(self, dataset_name: str, seed: int) -> None:
        dataset = real_datasets.load_dataset(dataset_name)
        order = np.random.default_rng(seed).permutation(len(dataset.train))
        self.recordings = {dataset.train[i].name: dataset.train[i] for i in order}
        self.stride = dataset.stride
        self.durations = {
            name: len(recording.features) * dataset.stride
            for name, recording in self.recordings.items()
        }
        self.rng = np.random.default_rng(seed)

    def annotate_videos(self, budget_fraction: float) -> Annotations:
        """Return the dataset's points in the first videos, whose time is closest to the budget."""
        cumulative_seconds = np.cumsum(list(self.durations.values()))
        budget_seconds = budget_fraction * sum(self.durations.values())
        video_count = np.abs(cumulative_seconds - budget_seconds).argmin() + 1
        names = list(self.recordings)[:video_count]
        points = [
            PointRow(name, time, time, class_name)
            for name in names
            for time, class_name in self.recordings[name].points
        ]
        return Annotations(points, [ReviewedRow(name, 0, self.durations[name]) for name in names])

    def annotate_uncertain_intervals(
        self, detections: Results, annotations: Annotations, budget_seconds: float
    ) -> float:
        """Annotate the suggested intervals for about ``budget_seconds``; return the time used."""
        used_seconds = 0.0
        reviewed = convert_rows_to_segments(annotations.reviewed)
        for video, start, end in get_suggested_intervals(detections, reviewed):
            if used_seconds + (end - start) / 2 > budget_seconds:
                break
            used_seconds += end - start
            interval = ReviewedRow(video, start, end)
            annotations.reviewed.append(interval)
            self._annotate_interval(interval, annotations.points)
        return used_seconds

    def _annotate_interval(self, interval: ReviewedRow, points: list[PointRow]) -> None:
        """Add a point to each instance without one: the dataset's, if that lies in the interval."""
        recording = self.recordings[interval.video]
        for segment in recording.segments:
            has_point = any(
                (row.video, row.label) == (recording.name, segment.class_name)
                and segment.start <= row.start < segment.end
                for row in points
            )
            if has_point:
                continue
            start, end = max(segment.start, interval.start), min(segment.end, interval.end)
            dataset_times = [
                point.time
                for point in recording.points
                if point.class_name == segment.class_name and start <= point.time < end
            ]
            if dataset_times or end - start > self.stride:
                time = dataset_times[0] if dataset_times else self.rng.uniform(start, end)
                points.append(PointRow(recording.name, time, time, segment.class_name))


def run_round(
    dataset_dir: Path,
    durations: dict[str, float],
    annotations: Annotations,
    options: dict[str, Any],
) -> RoundResult:
    """Run self-training on the current annotations, then evaluate and detect."""
    feature_dir = dataset_dir / 'train'
    points, reviewed = (
        convert_rows_to_points(annotations.points),
        convert_rows_to_segments(annotations.reviewed),
    )
    stride = real_datasets.read_stride(dataset_dir)
    with TemporaryDirectory() as work_dir, suppress_output():
        result = run_self_training(
            Path(work_dir),
            feature_dir,
            points,
            reviewed,
            durations,
            options,
            snippet_seconds=stride,
        )
        teacher = init_localizer(result.initial_checkpoint, device='cpu')
        student = init_localizer(result.checkpoint, device='cpu')
        detections, _ = predict(student, [feature_dir], 0)
        teacher_map, student_map = (
            compute_average_map(model, dataset_dir / 'test', dataset_dir / 'test_segments.json')
            for model in (teacher, student)
        )
    teacher_predictions = (
        inference_localizer(teacher, feature_dir / f'{name}.npy', name=name) for name in durations
    )
    detections.meta |= {
        **result.to_metadata(),
        RANKED_INTERVALS_KEY: rank_unreviewed_intervals(teacher_predictions, points, reviewed),
        'default_min_score': student.default_min_score,
    }
    return RoundResult(teacher_map, student_map, detections)


def simulate_strategies(name: str, seed: int, step_count: int | None) -> Iterator[Measurement]:
    """Yield the measurement of every strategy at every budget, for one dataset and seed."""
    annotator = SimulatedAnnotator(name, seed)
    dataset_dir = real_datasets.get_dataset_dir(name)
    options: dict[str, Any] = {'device': 'cpu', 'randomness.seed': seed}
    if step_count:
        options['train_cfg.max_iters'] = step_count

    budgets, sequential_results = {}, {}
    for fraction in BUDGET_FRACTIONS:
        annotations = annotator.annotate_videos(fraction)
        seconds = budgets[fraction] = sum(row.end for row in annotations.reviewed)
        result = run_round(dataset_dir, annotator.durations, annotations, options)
        sequential_results[fraction] = result
        yield Measurement(
            name, seed, SEQUENTIAL_WITHOUT_SELF_TRAINING, fraction, seconds, result.teacher_map
        )
        yield Measurement(name, seed, SEQUENTIAL, fraction, seconds, result.student_map)

    # Uncertainty sampling starts from the first sequential round, and stops before the full budget.
    initial_fraction, *later_fractions = BUDGET_FRACTIONS[:-1]
    annotations = annotator.annotate_videos(initial_fraction)
    seconds, result = budgets[initial_fraction], sequential_results[initial_fraction]
    yield Measurement(
        name, seed, UNCERTAINTY_SAMPLING, initial_fraction, seconds, result.student_map
    )
    for fraction in later_fractions:
        seconds += annotator.annotate_uncertain_intervals(
            result.detections, annotations, budgets[fraction] - seconds
        )
        result = run_round(dataset_dir, annotator.durations, annotations, options)
        yield Measurement(name, seed, UNCERTAINTY_SAMPLING, fraction, seconds, result.student_map)


def collect_curve(
    measurements: list[Measurement], dataset: str, strategy: str
) -> dict[float, np.ndarray]:
    """Return, by budget fraction, the (seeds, 2) reviewed seconds and mAP of one strategy."""
    curve: dict[float, list[tuple[float, float]]] = {}
    for x in measurements:
        if (x.dataset, x.strategy) == (dataset, strategy):
            curve.setdefault(x.budget_fraction, []).append((x.reviewed_seconds, x.average_map))
    return {fraction: np.array(curve[fraction]) for fraction in sorted(curve)}


def print_results(measurements: list[Measurement], dataset_names: list[str]) -> None:
    """Print the mAP of each dataset and strategy at each budget."""
    rows = []
    for dataset, strategy in product(dataset_names, STRATEGY_STYLES):
        curve = collect_curve(measurements, dataset, strategy)
        cells = [
            format_mean_and_std(curve[fraction][:, 1].tolist()) if fraction in curve else ''
            for fraction in BUDGET_FRACTIONS
        ]
        rows.append([dataset, strategy, *cells])
    header = ['', '', *(f'{fraction:.1%}' for fraction in BUDGET_FRACTIONS)]
    print_table('mAP by the fraction reviewed', header, rows)


def plot_results(measurements: list[Measurement], dataset_names: list[str], path: Path) -> None:
    """Plot one panel per dataset, with the mean curves and the values of each seed."""
    figure = Figure(figsize=(2.5 * len(dataset_names), 3), layout='constrained')
    panels = figure.subplots(1, len(dataset_names), squeeze=False)[0]
    for axes, dataset in zip(panels, dataset_names, strict=True):
        for strategy, (color, line_style) in STRATEGY_STYLES.items():
            values_by_budget = list(collect_curve(measurements, dataset, strategy).values())
            means = np.array([values.mean(axis=0) for values in values_by_budget])
            axes.plot(*means.T, line_style, color=color, label=strategy, markersize=4)
            axes.plot(
                *np.concatenate(values_by_budget).T, '.', color=color, alpha=0.4, markersize=3
            )
        axes.set(title=dataset, xlabel='seconds reviewed', xlim=(0, None))
        axes.spines[['top', 'right']].set_visible(False)
    panels[0].set_ylabel('test mAP, tIoU 0.1:0.7')
    figure.legend(*panels[0].get_legend_handles_labels(), loc='outside lower center', ncols=4)
    figure.savefig(path, dpi=100)


def main() -> None:
    """Run the simulations that are not cached, then print and plot the results."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument('datasets', nargs='*', default=list(DATASET_NAMES))
    parser.add_argument('--seeds', type=int, default=3, help='the number of seeds')
    parser.add_argument('--steps', type=int, help="training steps per run (default: the recipe's)")
    parser.add_argument('--runs', type=Path, help='a JSON file that caches finished runs')
    parser.add_argument('--out', type=Path, default=Path('review.png'), help='the plot to write')
    args = parser.parse_args()

    measurements = []
    if args.runs and args.runs.exists():
        measurements = [Measurement(**record) for record in json.loads(args.runs.read_text())]
    for seed, dataset in product(range(args.seeds), args.datasets):
        if any((x.dataset, x.seed) == (dataset, seed) for x in measurements):
            continue
        measurements += simulate_strategies(dataset, seed, args.steps)
        if args.runs:
            args.runs.write_text(json.dumps([x._asdict() for x in measurements]))
    print_results(measurements, args.datasets)
    plot_results(measurements, args.datasets, args.out)


if __name__ == '__main__':
    main()

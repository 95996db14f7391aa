"""Test whether the default recipe's design transfers to a dataset that did not inform it.

    python benchmarks/transfer.py [DATASET ...] [--keep DIR]

Each design choice is varied on a validation split, which is a third of each training split. For
each dataset, the choices are then made from the other datasets alone, and the resulting recipe is
scored on its test split. All runs have seed 0. It reuses the runs of defaults.py in DIR.
"""

import argparse
import csv
import json
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from defaults import Metrics, get_data_dir, predict_test_split, score_detections, write_config
from markdown_table import print_table
from timing import suppress_output

from mmspl.apis import init_localizer
from mmspl.apis.train import train

# gtea_s2 is left out, because it has the videos of gtea_s1.
DATASETS = ('rats', 'mouse_objects', 'mouse_pair', 'ucf', 'gaze', 'hapt', 'gtea_s1')


class Recipe(NamedTuple):
    """The design choices, which default to the shipped ones."""

    selection: bool = True
    truncation: str = 'few points'
    length_calibration: bool = True
    decoder_calibration: bool = True
    fold_weight: float = 0.5

    def format_changes(self) -> str:
        """Return the choices that differ from the shipped ones."""
        changes = self._asdict().items() - self._field_defaults.items()
        return ', '.join(f'{name}={value}' for name, value in sorted(changes)) or 'as shipped'


ALTERNATIVES: dict[str, list[Any]] = {
    'selection': [False],
    'truncation': ['never', 'always'],
    'length_calibration': [False],
    'decoder_calibration': [False],
    'fold_weight': [0, 0.25, 0.75],
}
# The config overrides of the alternatives that affect training.
TRAINING_OPTIONS: dict[tuple[str, Any], dict[str, Any]] = {
    ('selection', False): {'cross_validation.candidates': []},
    ('truncation', 'never'): {'model.embedding.truncation_rate': 0.0},
    ('truncation', 'always'): {'model.embedding.truncation_rate': 0.5},
    ('length_calibration', False): {'model.labeler.max_length_offset': 0},
}


def write_validation_dataset(source_dir: Path, data_dir: Path) -> None:
    """Write a dataset whose test split is a third of another one's training split.

    That is the last third by name, which keeps a subject's recordings together, of the recordings
    whose first point has the same class.
    """
    with (source_dir / 'points.csv').open(newline='') as file:
        header, *rows = csv.reader(file)
    database = json.loads((source_dir / 'train_segments.json').read_text())['database']
    first_labels = {video: label for video, _, label in reversed(rows)}
    strata = defaultdict(list)
    for video in sorted(database):
        strata[first_labels.get(video)].append(video)
    held_out = {x for videos in strata.values() for x in videos[round(len(videos) * 2 / 3) :]}

    for split in ('train', 'test'):
        (data_dir / split).mkdir(parents=True)
    for path in (source_dir / 'train').iterdir():
        is_held_out = path.stem.partition('DLC')[0] in held_out
        (data_dir / ('test' if is_held_out else 'train') / path.name).symlink_to(path)
    with (data_dir / 'points.csv').open('w', newline='') as file:
        csv.writer(file).writerows([header, *(row for row in rows if row[0] not in held_out)])
    segments = {'database': {video: database[video] for video in sorted(held_out)}}
    (data_dir / 'test_segments.json').write_text(json.dumps(segments))
    for path in source_dir.glob('snippet_seconds.txt'):
        (data_dir / path.name).symlink_to(path)


def evaluate_recipe(recipe: Recipe, data_dir: Path, directory: Path) -> Metrics:
    """Return a recipe's metrics on a test split, reusing what ``directory`` has."""
    metrics_path = directory / f'{recipe.format_changes()}.json'
    if not metrics_path.exists():
        changes = [x for x in recipe._asdict().items() if x in TRAINING_OPTIONS]
        run_name = 'seed_0' + ''.join(f'_{name}={value}' for name, value in changes)
        checkpoint = directory / run_name / 'final.pth'
        with suppress_output():
            if not checkpoint.exists():
                options = {k: v for x in changes for k, v in TRAINING_OPTIONS[x].items()}
                config = write_config(data_dir, '', directory)
                train(config, checkpoint.parent, 0, {**options, 'device': 'cpu'})
            model = init_localizer(checkpoint, device='cpu')
            model.fold_weight = recipe.fold_weight
            if not recipe.decoder_calibration:
                offsets = np.zeros(model.num_classes)
                model.class_priors.set_calibration(offsets, np.ones_like(offsets))
            detections = predict_test_split(model, data_dir, directory / 'test_features')
        metrics = score_detections(detections, data_dir, model.default_min_score)
        metrics_path.write_text(json.dumps(metrics))
    return json.loads(metrics_path.read_text())


def compute_validation_score(recipe: Recipe, name: str, root_dir: Path) -> float:
    """Return the mean of mAP and frame F1 on a dataset's validation split."""
    data_dir = root_dir / 'validation_data' / name
    if not data_dir.exists():
        write_validation_dataset(get_data_dir(name), data_dir)
    metrics = evaluate_recipe(recipe, data_dir, root_dir / 'validation' / name)
    return (metrics['mAP'] + metrics['frame_F1']) / 2


def compute_gain(recipe: Recipe, name: str, root_dir: Path) -> float:
    """Return a recipe's validation score minus the shipped recipe's."""
    shipped, score = (compute_validation_score(x, name, root_dir) for x in (Recipe(), recipe))
    return score - shipped


def select_recipe(names: list[str], root_dir: Path) -> Recipe:
    """Return the recipe in which each choice has the highest mean gain on some datasets."""
    choices = {}
    for choice, values in ALTERNATIVES.items():
        mean_gains = {
            value: np.mean([compute_gain(Recipe(**{choice: value}), x, root_dir) for x in names])
            for value in [getattr(Recipe(), choice), *values]
        }
        choices[choice] = max(mean_gains, key=lambda value: mean_gains[value])
    return Recipe(**choices)


def format_gain_row(recipe: Recipe, names: list[str], root_dir: Path) -> list[str]:
    """Return a recipe's gain on each dataset, and their mean."""
    gains = [compute_gain(recipe, name, root_dir) for name in names]
    return [recipe.format_changes(), *(f'{gain:+.1f}' for gain in [*gains, np.mean(gains)])]


def format_test_row(name: str, names: list[str], root_dir: Path) -> list[str]:
    """Return the test scores of the recipe that the other datasets select, and of the shipped."""
    recipe = select_recipe([other for other in names if other != name], root_dir)
    runs = [evaluate_recipe(x, get_data_dir(name), root_dir / name) for x in (recipe, Recipe())]
    scores = (f'{metrics["mAP"]:.1f} / {metrics["frame_F1"]:.1f}' for metrics in runs)
    return [name, recipe.format_changes(), *scores]


def main() -> None:
    """Print both tables."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument('datasets', nargs='*', default=DATASETS, help='as in defaults.py')
    parser.add_argument('--keep', type=Path, metavar='DIR', help='store the runs here')
    args = parser.parse_args()
    names = list(args.datasets)
    with tempfile.TemporaryDirectory() as temporary_dir:
        root_dir = args.keep or Path(temporary_dir)
        recipes = [Recipe(**{name: x}) for name, values in ALTERNATIVES.items() for x in values]
        rows = (format_gain_row(recipe, names, root_dir) for recipe in recipes)
        print_table('Validation gain over the shipped recipe', ['change', *names, 'mean'], rows)
        if len(names) > 1:
            header = ['dataset', 'selected without it', 'mAP / frame F1', 'as shipped']
            print_table('Test splits', header, (format_test_row(x, names, root_dir) for x in names))


if __name__ == '__main__':
    main()

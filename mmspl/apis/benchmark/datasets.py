"""The datasets of a benchmark, from configs or from directories with a fixed layout."""

import copy
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mmspl.apis.config import load_config
from mmspl.datasets import get_dataset_config
from mmspl.errors import InputError
from mmspl.fileio.per_video import parse_positive_number
from mmspl.fileio.text import decode_text, read_bytes
from mmspl.upstream import SHIPPED_PREFIX

# `NAME=SOURCE`. A name is also a directory name.
_NAMED_SOURCE = re.compile(r'(\w[\w.+-]*)=(.+)')

Settings = dict[str, Any]


@dataclass
class BenchmarkDataset:
    """The data of one column of the table.

    Attributes:
        name: The column's heading.
        train: The training dataset's config.
        test: The test dataset's config.
        evaluator: The config of the metrics.
        train_segments: The settings ``points`` and ``point_options`` that read the training set's
            ground truth, or None if it has none.
    """

    name: str
    train: Settings
    test: Settings
    evaluator: Any
    train_segments: Settings | None

    def build_data_settings(self, is_fully_supervised: bool) -> Settings:
        """Return the top-level config keys of the data, to train on points or on segments."""
        train = self.train
        if is_fully_supervised:
            if self.train_segments is None:
                raise InputError(
                    "has no training segments. A config names them in the label set 'uniform'.",
                    code='missing_boundaries',
                    location=self.name,
                )
            train = train | self.train_segments | {'label_sets': None, 'label_set': None}
        settings = {
            'train_dataloader': {'dataset': train},
            'test_dataloader': {'dataset': self.test},
            'test_evaluator': self.evaluator,
            'test_cfg': {'type': 'LocalizerTestLoop'},
        }
        return copy.deepcopy(settings)


def load_benchmark_datasets(
    sources: Sequence[str], options: Mapping[str, Any] | None = None
) -> list[BenchmarkDataset]:
    """Read the settings of each dataset. No data is read yet.

    Args:
        sources: Each is ``SOURCE`` or ``NAME=SOURCE``. A source is a config with a test set, whose
            model and schedule are ignored. Or it is a directory with the features in ``train/`` and
            ``test/``, ``points.csv``, ``snippet_seconds.txt``, ``test_segments.json`` and,
            optionally, ``train_segments.json``.
        options: Overrides for the configs, such as ``{'label_set': 'uniform'}``.

    Returns:
        The datasets, in order.

    Raises:
        InputError: If a source is invalid, or two have the same name.
    """
    datasets: dict[str, BenchmarkDataset] = {}
    for source in sources:
        if match := _NAMED_SOURCE.fullmatch(source):
            name, source = match.groups()
        else:
            name = Path(source.removeprefix(SHIPPED_PREFIX)).resolve().name.removesuffix('.py')
        if name in datasets:
            raise InputError(
                f'Two datasets are named {name!r}. Name one with NAME={source}.',
                code='invalid_value',
                option='datasets',
            )
        if Path(source).is_dir():
            datasets[name] = _load_directory(name, Path(source).resolve())
        else:
            datasets[name] = _load_config(name, load_config(source, options))
    return list(datasets.values())


def _load_config(name: str, cfg: Mapping[str, Any]) -> BenchmarkDataset:
    train, test = get_dataset_config(cfg, 'train'), get_dataset_config(cfg, 'test')
    label_set = (train.get('label_sets') or {}).get('uniform', {})
    train_segments = None
    if 'segments' in label_set:
        train_segments = _build_segment_settings(label_set['segments'], label_set.get('options'))
    return BenchmarkDataset(name, train, test, cfg.get('test_evaluator'), train_segments)


def _load_directory(name: str, directory: Path) -> BenchmarkDataset:
    stride_path = directory / 'snippet_seconds.txt'
    stride = parse_positive_number(decode_text(read_bytes(stride_path), str(stride_path)).strip())
    if stride is None:
        raise InputError('must be a positive number.', code='invalid_value', location=stride_path)
    common = {'type': 'PointDataset', 'data_root': str(directory), 'time_base': {'stride': stride}}
    has_train_segments = (directory / 'train_segments.json').exists()
    return BenchmarkDataset(
        name,
        train=common | {'features': 'train', 'points': 'points.csv'},
        test=common | {'features': 'test', 'segments': 'test_segments.json', 'test_mode': True},
        evaluator=[{'type': 'SegmentationMetric'}, {'type': 'SegmentMAPMetric'}],
        train_segments=_build_segment_settings('train_segments.json')
        if has_train_segments
        else None,
    )


def _build_segment_settings(path_spec: Any, options: Settings | None = None) -> Settings:
    return {'points': path_spec, 'point_options': {**(options or {}), 'intervals': 'keep'}}

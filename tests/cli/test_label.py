import json
from dataclasses import replace

import numpy as np
import pytest

from mmspl.apis import export_pseudo_labels, load_config
from mmspl.apis.detector_clips import find_clips
from mmspl.apis.train import train
from mmspl.cli import main
from mmspl.fileio.annotations import read_segments
from mmspl.fileio.results import write_segments
from mmspl.labeling.pseudo_labels import UNCERTAIN, ActionInstances
from mmspl.structures import Segments
from tests.assertions import raises_input_error
from tests.datasets.custom_data import build_training_dataset, write_custom_data
from tests.synthetic import SNIPPET_SECONDS


@pytest.mark.parametrize(
    ('flags', 'train_subset', 'test_subset', 'detector_settings'),
    [
        ([], 'validation', 'test', 'feat_stride: 16, num_frames: 16,'),
        (['--for', 'opentad'], 'training', 'validation', 'feature_stride=16, offset_frames=8,'),
        (['--out-subset', 'test'], 'test', 'testing', 'feat_stride: 16'),
    ],
)
def test_label_command_writes_fields_that_detectors_read(
    toy_run, tmp_path, capsys, flags, train_subset, test_subset, detector_settings
):
    output_path, data_dir = tmp_path / 'segments.json', toy_run[0].parent
    assert main(['label', *map(str, toy_run), '--out', str(output_path), *flags]) == 0
    assert detector_settings in capsys.readouterr().out

    database = json.loads(output_path.read_text())['database']
    for split, subset in [('train', train_subset), ('test', test_subset)]:
        for feature_path in (data_dir / split).glob('*.npy'):
            record = database.pop(feature_path.stem)
            assert record['subset'] == subset
            assert record['fps'] == pytest.approx(16 / SNIPPET_SECONDS)
            assert record['frame'] == 16 * len(np.load(feature_path))
    assert not database

    exported = read_segments(output_path, {'subset': test_subset})
    ground_truth = read_segments(data_dir / 'test_segments.csv')
    assert sorted(exported.spans.tolist()) == sorted(ground_truth.spans.tolist())


def test_export_reports_frames_of_unpooled_snippets(toy_run, tmp_path):
    fps = 4 / SNIPPET_SECONDS
    cfg = load_config(toy_run[0], {'train_cfg.max_iters': 1})
    cfg.train_dataloader.dataset.update(
        time_base=dict(stride=4, window=16, offset=-2, fps=fps), pool=2
    )
    cfg.test_dataloader.dataset.update(segments='absent.csv')
    train(cfg, tmp_path)

    progress = []
    export = export_pseudo_labels(
        cfg,
        tmp_path / 'final.pth',
        tmp_path / 'segments.json',
        on_progress=lambda *counts: progress.append(counts),
    )
    assert (export.frame_grid.stride, export.frame_grid.first_center) == (4, 6)
    assert list(export.frame_grid.fps_by_video.values()) == pytest.approx([fps] * 6)
    assert export.test_segments is None
    assert 'absent.csv' in export.notes[0]
    assert progress[-1] == (6, 6)


def test_probable_action_without_label_is_not_exported_as_background(tmp_path):
    dataset = build_training_dataset(write_custom_data(tmp_path))
    spans = np.array([[10, 20], [18, 24], [50, 60], [80, 90]])
    instances = replace(
        ActionInstances.from_spans(spans, np.zeros(4, np.int64), UNCERTAIN),
        point_snippets=np.array([15, UNCERTAIN, UNCERTAIN, UNCERTAIN]),
        probabilities=np.array([1, 0.9, 0.9, 0.2]),
    )
    names = [clip.name for clip in find_clips(dataset, instances)]
    assert names[:3] == ['anna_0-50', 'anna_60-200', 'boris_0-240']


def test_export_rejects_unknown_detector(toy_run, tmp_path):
    with raises_input_error('invalid_value', 'tridet', option='detector'):
        export_pseudo_labels(*toy_run, tmp_path / 'segments.json', detector='tridet')


def test_write_segments_compacts_label_ids_and_separates_empty_videos(tmp_path):
    segments = Segments.from_columns('aa', [[1, 2], [3, 4]], 'xy', all_videos='ab').select_rows([1])
    assert write_segments(tmp_path / 's.json', {'s': segments}, {}, {'s': 'none'}) == ['y']
    database = json.loads((tmp_path / 's.json').read_text())['database']
    assert database['a']['annotations'] == [{'segment': [3, 4], 'label': 'y', 'label_id': 0}]
    assert (database['a']['subset'], database['b']['subset']) == ('s', 'none')

"""Time mmspl and its baselines in one run, on data with the shape of THUMOS14.

    python benchmarks/speed.py [--device cuda] [--precision fp32] [--data DIR]

The timelines and points are the real ones, from the public data (see real_datasets.py). The
features are generated: 2 x 1024 in fp32, with a weak signal for each class, so that regions and
proposals have realistic lengths. They measure speed only, not accuracy.
"""

import argparse
import json
import statistics
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import torch
from markdown_table import print_table
from real_datasets import SHARED_DIR
from timing import (
    REPOSITORY_ROOT,
    describe_cpu,
    measure_median_seconds,
    measure_mmspl,
    measure_python,
    suppress_output,
)
from torch import nn

from mmspl.apis.test import test
from mmspl.cli import main as run_mmspl
from mmspl.ops.precision import has_native_bf16
from mmspl.scoring.files import score_files

# MMAction2 is importable only after mmspl has patched it.
# isort: split
from mmaction.evaluation import ActivityNetLocalization

STEP_COUNT = 100
UNTIMED_STEP_COUNT = 40
FEATURE_WIDTH = 2048
FPS = 25
SNIPPET_FRAMES = 16
BATCH_SIZE = 16

Row = list[str]


def write_thumos_data(data_root: Path) -> None:
    """Write THUMOS14's real annotations, with generated features."""
    source_flag = f'--from={SHARED_DIR}/data/published'
    if run_mmspl(['prepare', 'thumos14', f'--root={data_root}', source_flag]) != 0:
        raise RuntimeError(f'mmspl prepare thumos14 {source_flag} failed.')
    database = json.loads((data_root / 'gt_full.json').read_text())['database']
    rng = np.random.default_rng(0)
    class_signals: dict[str, np.ndarray] = {}
    for split in ('train', 'test'):
        feature_dir = data_root / 'features' / split
        feature_dir.mkdir(parents=True, exist_ok=True)
        for video in (data_root / f'split_{split}.txt').read_text().split():
            snippet_count = int(database[video]['duration'] * FPS) // SNIPPET_FRAMES
            features = rng.random((snippet_count, FEATURE_WIDTH), np.float32)
            for annotation in database[video]['annotations']:
                start, end = (round(float(x) * FPS / SNIPPET_FRAMES) for x in annotation['segment'])
                new_signal = 0.3 * (rng.random(FEATURE_WIDTH) < 0.2)
                features[start:end] += class_signals.setdefault(annotation['label'], new_signal)
            np.save(feature_dir / f'{video}.npy', features)


def time_reference_step(data_root: Path, device: torch.device) -> float:
    """Time a batch of average total length through LACP's layers, one video at a time."""
    paths = sorted((data_root / 'features/train').glob('*.npy'))
    lengths = np.array([len(np.load(path, mmap_mode='r')) for path in paths])
    rng = np.random.default_rng(0)
    batches = [rng.choice(len(paths), BATCH_SIZE, replace=False) for _ in range(1000)]
    average_batch = min(batches, key=lambda batch: abs(lengths[batch].mean() - lengths.mean()))
    videos = [torch.from_numpy(np.load(paths[index])).T[None] for index in average_batch]
    network = nn.Sequential(
        nn.Conv1d(FEATURE_WIDTH, FEATURE_WIDTH, 3, padding=1),
        nn.ReLU(),
        nn.Dropout(0.7),
        nn.Conv1d(FEATURE_WIDTH, 21, 1),
    ).to(device)
    optimizer = torch.optim.Adam(network.parameters(), lr=1e-4)

    def run_step() -> float:
        optimizer.zero_grad()
        loss = torch.stack([network(video.to(device)).sigmoid().mean() for video in videos]).mean()
        loss.backward()
        optimizer.step()
        return loss.item()  # Synchronizes with the device.

    return measure_median_seconds(run_step)


def time_training(config: Path, work_dir: Path, options: dict[str, object]) -> tuple[float, float]:
    """Return the mean logged seconds per step after warmup, and the run's peak memory in GB."""
    options = {**options, 'train_cfg.max_iters': STEP_COUNT}
    overrides = [f'{key}={value}' for key, value in options.items()]
    script = REPOSITORY_ROOT / 'tools/train.py'
    cost = measure_python(script, config, '--work-dir', work_dir, '--cfg-options', *overrides)
    (scalars_path,) = work_dir.glob('*/vis_data/scalars.json')
    records = map(json.loads, scalars_path.read_text().splitlines())
    step_times = [record['time'] for record in records if record['step'] > UNTIMED_STEP_COUNT]
    return statistics.fmean(step_times), cost.peak_gigabytes


def measure_recipes(data_root: Path, output_dir: Path, device: str, precision: str) -> list[Row]:
    """Time the reference step, and each recipe's training step and test pass."""
    options: dict[str, object] = {
        'data_root': str(data_root),
        'device': device,
        'model.precision': precision,
    }
    reference_seconds = time_reference_step(data_root, torch.device(device))
    rows = [['reference step', f'{reference_seconds:.3f}', '']]
    for title, name in [('SPL-Loc', 'spl_loc'), ('SPL-Loc+', 'spl_loc_plus')]:
        config, work_dir = REPOSITORY_ROOT / f'configs/{name}_thumos14.py', output_dir / name
        step_seconds, peak_gigabytes = time_training(config, work_dir, options)
        note = (
            f'{reference_seconds / step_seconds:.1f}x as fast as the reference step;'
            f' peak memory {peak_gigabytes:.2f} GB'
        )
        rows.append([f'{title} training step', f'{step_seconds:.3f}', note])

        run_test = partial(test, config, work_dir / 'final.pth', work_dir, options=options)
        test_seconds = measure_median_seconds(run_test, repeat_count=1)
        note = f'{test_seconds / reference_seconds:.2f} reference steps'
        rows.append([f'{title} test pass', f'{test_seconds:.2f}', note])
    return rows


def write_mmaction_ground_truth(source_path: Path, output_path: Path) -> None:
    """Convert the test subset for MMAction2: no ``database`` level, and names prefixed by v_."""
    ground_truth = {}
    for video, entry in json.loads(source_path.read_text())['database'].items():
        if entry['subset'].lower() == 'test':
            annotations = [
                dict(label=annotation['label'], segment=list(map(float, annotation['segment'])))
                for annotation in entry['annotations']
            ]
            ground_truth[f'v_{video}'] = dict(annotations=annotations)
    output_path.write_text(json.dumps(ground_truth))


def measure_evaluation(output_dir: Path) -> list[Row]:
    """Time MMAction2 and mmspl on reading and evaluating the same real detections."""
    gt_path = SHARED_DIR / 'data/published/lacp/THUMOS14/gt.json'
    results_path = SHARED_DIR / 'data/detections/pmil_thumos14_test.json'
    mmaction_gt_path = output_dir / 'ground_truth.json'
    write_mmaction_ground_truth(gt_path, mmaction_gt_path)
    mmaction_arguments = (str(mmaction_gt_path), str(results_path), np.arange(1, 8) / 10)
    mmaction_seconds = measure_median_seconds(
        lambda: ActivityNetLocalization(*mmaction_arguments).evaluate()
    )
    mmspl_seconds = measure_median_seconds(
        lambda: score_files(results_path, gt_path, dict(subset='test')).summary(), repeat_count=7
    )
    speedup = mmaction_seconds / mmspl_seconds
    return [
        ['`ActivityNetLocalization`', f'{mmaction_seconds:.2f}', ''],
        ['reading and evaluating', f'{mmspl_seconds:.3f}', f'{speedup:.1f}x as fast'],
    ]


def measure_startup(data_root: Path, output_dir: Path) -> list[Row]:
    """Time `mmspl --help`, and `mmspl predict` on one file with the trained SPL-Loc model."""
    help_seconds = measure_median_seconds(partial(measure_mmspl, '--help'))
    imports = 'import torch, numba, mmengine.runner, mmaction.structures, mmcv.transforms, av'
    import_seconds = measure_median_seconds(partial(measure_python, '-c', imports))
    predict_arguments = [
        REPOSITORY_ROOT / 'configs/spl_loc_thumos14.py',
        output_dir / 'spl_loc/final.pth',
        data_root / 'features/test/video_test_0000006.npy',
        f'--out={output_dir / "results.json"}',
    ]
    predict_seconds = measure_median_seconds(partial(measure_mmspl, 'predict', *predict_arguments))
    note = f'{predict_seconds - import_seconds:.2f} s more than importing its dependencies'
    return [
        ['`mmspl --help`', f'{help_seconds:.2f}', ''],
        ['`mmspl predict`, one file', f'{predict_seconds:.2f}', note],
    ]


def main() -> None:
    """Print the speed table."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument('--device', default='cpu')
    parser.add_argument('--precision', default='auto')
    parser.add_argument('--data', type=Path, help='cache the 1.1 GB of generated data here')
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as temporary_dir, suppress_output():
        output_dir = Path(temporary_dir)
        data_root = args.data or output_dir / 'thumos14'
        if not (data_root / 'features/test').exists():
            write_thumos_data(data_root)
        rows = measure_recipes(data_root, output_dir, args.device, args.precision)
        if args.device == 'cpu':
            rows += measure_evaluation(output_dir)
            rows += measure_startup(data_root, output_dir)

    device = torch.device(args.device)
    hardware = torch.cuda.get_device_name() if device.type == 'cuda' else describe_cpu()
    bf16_support = 'native bf16' if has_native_bf16(device) else 'no native bf16'
    title = f'{hardware}, {bf16_support}, precision {args.precision}, torch {torch.__version__}'
    print_table(title, ['', 'seconds', ''], rows)


if __name__ == '__main__':
    main()

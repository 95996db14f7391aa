"""Training a config and evaluating the model, through the public API."""

from pathlib import Path
from tempfile import TemporaryDirectory

from mmspl.apis import init_localizer
from mmspl.apis.predict import predict
from mmspl.apis.train import train
from mmspl.fileio.annotations import read_segments
from mmspl.models import PointLocalizer
from mmspl.scoring import score_segments
from mmspl.structures import TimeBase


def train_model(config: Path, seed: int) -> PointLocalizer:
    """Train on the CPU, and return the model of the last step."""
    with TemporaryDirectory() as work_dir:
        train(config, work_dir, seed, {'device': 'cpu', 'cross_validation': None})
        return init_localizer(Path(work_dir, 'final.pth'), device='cpu')


def compute_average_map(
    model: PointLocalizer,
    input_dir: Path,
    ground_truth_path: Path,
    time_base: TimeBase | None = None,
) -> float:
    """Return the mAP over tIoU 0.1:0.7 of ``mmspl predict`` on a directory, in percent."""
    detections, errors = predict(model, [input_dir], 0, time_base)
    if errors:
        raise RuntimeError('\n'.join(map(str, errors)))
    return score_segments(detections, read_segments(ground_truth_path)).summary()['mAP@0.1:0.7']

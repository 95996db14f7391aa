"""Conversion of ActivityNet-1.3's official annotations to HR-Pro's layout."""

import csv
import json
from pathlib import Path

from .catalog import GROUND_TRUTH_FILE
from .staging import install_text_files

# Feature files, splits and points have this prefix, and the official annotations do not.
VIDEO_PREFIX = 'v_'


def convert_activitynet(root: Path, force: bool) -> None:
    """Write the ground truth of the split files' videos, with the frame rates of the points.

    Args:
        root: The data root, which has the published files.
        force: Whether to replace a ground-truth file that differs.
    """
    official = json.loads((root / 'activity_net.v1-3.min.json').read_bytes())['database']
    last_frames = _read_last_frames(root / 'point_labels' / 'point_gaussian.csv')
    database = {}
    for split in ('train', 'test'):
        for video in (root / f'split_{split}.txt').read_text().split():
            record = official[video.removeprefix(VIDEO_PREFIX)]
            annotations = [
                annotation
                for annotation in record['annotations']
                if annotation['segment'][0] < annotation['segment'][1]
            ]
            database[video] = {
                'subset': split,
                'duration': record['duration'],
                'annotations': annotations,
            }
            if annotations and video in last_frames:
                # The table states no rate, but has each segment's end in the points' unit.
                last_end = max(annotation['segment'][1] for annotation in record['annotations'])
                database[video]['fps'] = round(last_frames[video] / last_end, 6)
    install_text_files({GROUND_TRUTH_FILE: json.dumps({'database': database})}, root, force)


def _read_last_frames(path: Path) -> dict[str, float]:
    """Return the largest ``stop_frame`` of each video in a table of Gaussian points."""
    last_frames: dict[str, float] = {}
    with path.open(newline='', encoding='utf-8') as file:
        for row in csv.DictReader(file):
            video = row['video_id']
            last_frames[video] = max(last_frames.get(video, 0), float(row['stop_frame']))
    return last_frames

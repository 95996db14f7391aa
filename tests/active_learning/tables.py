"""Builders of small detection and annotation tables."""

import numpy as np

from mmspl.fileio.results import Results
from mmspl.structures import Points, Segments


def make_detections(*rows, **meta):
    """Return (video, start, end, class, score) rows as detections in videos of 100 seconds."""
    videos, starts, ends, class_names, scores = zip(*rows, strict=True)
    detections = Results.from_columns(videos, np.c_[starts, ends], class_names, scores)
    detections.durations = dict.fromkeys(videos, 100.0)
    detections.meta = {'default_min_score': 0.5, **meta}
    return detections


def make_points(*rows):
    """Return (video, start, end, label) rows as annotations; equal ends give a plain point."""
    spans = np.array([row[1:3] for row in rows], dtype=float).reshape(-1, 2)
    segments = np.where(spans[:, :1] < spans[:, 1:], spans, np.nan)
    videos, labels = [row[0] for row in rows], [row[3] for row in rows]
    return Points.from_columns(videos, spans.mean(1), labels, spans=segments)


def make_reviewed(*rows):
    """Return (video, start, end) rows as reviewed intervals."""
    videos, spans = [row[0] for row in rows], [row[1:] for row in rows]
    return Segments.from_columns(videos, spans, ['reviewed'] * len(rows))

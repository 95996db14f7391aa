"""The time budget's and the validation's inputs, taken from a ``Comparison``."""

from dataclasses import replace

from mmspl.errors import InputError
from mmspl.fileio.names import NameIndex
from mmspl.fileio.results import Results
from mmspl.fileio.results.agreement import Agreement
from mmspl.fileio.results.provenance import find_training_videos
from mmspl.scoring.agreement import compute_agreement
from mmspl.scoring.collect import collect_segments
from mmspl.scoring.comparison import Comparison
from mmspl.scoring.observed_time import get_group_spans
from mmspl.structures import Segments

# With more pairs of a class and a video, the scatter plots' data would dominate a report's size.
_MAX_AGREEMENT_CELLS = 20_000


def extract_scored_results(
    comparison: Comparison, results: Results
) -> tuple[Results, Segments | None]:
    """Return the scored detections with their recordings' metadata, and the scored intervals.

    Args:
        comparison: The events that were scored.
        results: The results from which its detections were selected.

    Returns:
        The detections, and the intervals or None. A video without any is scored in full.
    """
    videos = comparison.detections.videos
    index = NameIndex(videos)
    recordings = {
        name: info for video, info in results.recordings.items() if (name := index.find_name(video))
    }
    scored = Results(**vars(comparison.detections))
    scored.recordings = recordings
    if not comparison.reviewed.has_intervals.any():
        return scored, None
    spans = [get_group_spans(comparison.reviewed, index) for index in range(len(videos))]
    return scored, collect_segments(videos, spans)


def compute_scored_agreement(
    comparison: Comparison, results: Results, min_score: float | None
) -> Agreement | None:
    """Return the agreement in the scored time of held-out videos; None if it is empty or too large.

    Args:
        comparison: The events that were scored.
        results: The results from which its detections were selected.
        min_score: The score threshold.
    """
    scored, reviewed = extract_scored_results(comparison, results)
    if len(scored.videos) * len(scored.labels) > _MAX_AGREEMENT_CELLS:
        return None
    training_videos = find_training_videos(replace(scored, meta=results.meta))
    videos = [video for video in scored.videos if video not in training_videos]
    try:
        return compute_agreement(scored, comparison.ground_truth, reviewed, min_score, videos)
    except InputError:  # Every recording was trained on, or is out of distribution.
        return None

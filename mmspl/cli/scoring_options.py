"""The arguments that the commands which read results files have in common."""

import argparse
import math
from pathlib import Path
from typing import Any

from mmspl.cli.annotation_options import add_annotation_arguments, get_annotation_options


def parse_finite_float(text: str) -> float:
    """Parse the value of a flag as a number, rejecting NaN and infinity."""
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise argparse.ArgumentTypeError(f'{text!r} is not a finite number')
    return value


def add_unlisted_videos_argument(parser: argparse.ArgumentParser) -> None:
    """Add the flag for the videos that a table of reviewed intervals does not list."""
    parser.add_argument(
        '--unlisted-videos',
        choices=('reviewed', 'skip'),
        help='treat videos that --reviewed does not list as fully reviewed, or skip them',
    )


def add_study_argument(parser: argparse.ArgumentParser) -> None:
    """Add the flag for a study sheet."""
    parser.add_argument(
        '--study', type=Path, metavar='FILE', help='a sheet of animals, groups and file parts'
    )


def add_results_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the score threshold, ``--force`` and the flags for reading annotations."""
    parser.add_argument(
        '--min-score',
        type=parse_finite_float,
        metavar='X',
        help='score threshold (default: the one that the input records)',
    )
    parser.add_argument('--force', action='store_true', help='let an output overwrite any file')
    add_annotation_arguments(parser)


def add_scoring_arguments(
    parser: argparse.ArgumentParser, requires_ground_truth: bool = True
) -> None:
    """Add RESULTS, SEGMENTS and the flags that select what is scored.

    Args:
        parser: The command's parser.
        requires_ground_truth: Whether SEGMENTS is required.
    """
    parser.add_argument(
        'results', metavar='RESULTS', type=Path, help='detections: ActivityNet JSON or a table'
    )
    parser.add_argument(
        'segments',
        metavar='SEGMENTS',
        type=Path,
        nargs=None if requires_ground_truth else '?',
        help='ground-truth segments or points, in any annotation format',
    )
    parser.add_argument(
        '--tiou',
        dest='thresholds',
        nargs='+',
        type=parse_finite_float,
        metavar='T',
        help='tIoU thresholds (default: 0.1 to 0.7)',
    )
    parser.add_argument(
        '--min-score',
        type=parse_finite_float,
        metavar='X',
        help='score threshold of every metric except AP (default: the one that RESULTS records)',
    )
    parser.add_argument(
        '--reviewed', type=Path, metavar='FILE', help='score only inside these intervals'
    )
    add_unlisted_videos_argument(parser)
    parser.add_argument(
        '--ignore',
        dest='ignored',
        type=Path,
        metavar='FILE',
        help='exclude detections that overlap these segments',
    )
    parser.add_argument(
        '--skip-label',
        dest='skip_labels',
        action='append',
        default=[],
        metavar='NAME',
        help='exclude this label from both files (repeatable)',
    )
    parser.add_argument(
        '--accept-overlap', action='store_true', help='also score videos that the model trained on'
    )
    parser.add_argument('--force', action='store_true', help='let --out overwrite any file')
    add_annotation_arguments(parser)


def get_scoring_options(args: argparse.Namespace) -> dict[str, Any]:
    """Return the keyword arguments of ``score_files``."""
    return {
        'options': get_annotation_options(args),
        'thresholds': args.thresholds,
        'min_score': args.min_score,
        'reviewed': args.reviewed,
        'unlisted_videos': args.unlisted_videos,
        'ignored': args.ignored,
        'skip_labels': args.skip_labels,
        'accept_overlap': args.accept_overlap,
    }

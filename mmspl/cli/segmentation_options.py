"""The arguments of ``evaluate`` that select and configure the segmentation metrics."""

import argparse
from typing import TYPE_CHECKING

from mmspl.cli.scoring_options import parse_finite_float
from mmspl.errors import InputError

if TYPE_CHECKING:
    from mmspl.scoring.scores import Scores
    from mmspl.scoring.segmentation import SegmentationScores


def add_segmentation_arguments(parser: argparse.ArgumentParser) -> None:
    """Add ``--metrics`` and the flags of the segmentation metrics to ``parser``."""
    group = parser.add_argument_group('metrics')
    group.add_argument(
        '--metrics',
        choices=('detection', 'segmentation'),
        default='detection',
        help='detection: mAP (default); segmentation: frame accuracy, edit score, F1@k, frame mAP',
    )
    group.add_argument(
        '--frame-rate',
        type=parse_finite_float,
        metavar='RATE',
        help='segmentation: compare labels at this rate (default: every millisecond)',
    )
    group.add_argument(
        '--background-is-class',
        action='store_true',
        help='segmentation: count background as segments in the edit score and F1@k',
    )


def select_metrics(
    detection_scores: 'Scores', args: argparse.Namespace
) -> 'Scores | SegmentationScores':
    """Return the metrics that ``--metrics`` selects.

    Args:
        detection_scores: The result of ``score_files``, whose events and score threshold are used.
        args: The parsed arguments.

    Raises:
        InputError: If a flag has no effect on the selected metrics.
    """
    from mmspl.scoring.segmentation import DEFAULT_FRAME_RATE, SegmentationScores

    is_segmentation = args.metrics == 'segmentation'
    for option in ['thresholds'] if is_segmentation else ['frame_rate', 'background_is_class']:
        if getattr(args, option):
            raise InputError(
                f'`{option}` has no effect with `metrics={args.metrics}`.',
                code='unused_option',
                option=option,
            )
    if not is_segmentation:
        return detection_scores
    return SegmentationScores(
        detection_scores.comparison,
        detection_scores.min_score,
        DEFAULT_FRAME_RATE if args.frame_rate is None else args.frame_rate,
        args.background_is_class,
    )

"""``mmspl evaluate``: score any method's results against ground-truth segments or points."""

import argparse
from pathlib import Path

from mmspl.cli.messages import render_flags
from mmspl.cli.scoring_options import add_scoring_arguments, get_scoring_options
from mmspl.cli.segmentation_options import add_segmentation_arguments, select_metrics


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments to ``parser``."""
    parser.add_argument('--out', type=Path, metavar='FILE', help='also save the metrics as JSON')
    add_scoring_arguments(parser)
    add_segmentation_arguments(parser)


def run(args: argparse.Namespace) -> None:
    """Print the metrics, and save them if ``--out`` is set."""
    from mmspl.fileio.outputs import reject_overwrite
    from mmspl.fileio.results.writing import METRICS_SIGNATURE, write_metrics
    from mmspl.scoring.files import score_files

    if args.out:
        inputs = args.results, args.segments, args.reviewed, args.ignored
        reject_overwrite(args.out, args.force, inputs, METRICS_SIGNATURE)
    scoring_options = get_scoring_options(args)
    scores = select_metrics(score_files(args.results, args.segments, **scoring_options), args)
    print(render_flags(scores.table()))
    if args.out:
        provenance = {
            'results': str(args.results),
            'truth': str(args.segments),
            'subset': scoring_options['options'].get('subset'),
        }
        write_metrics(args.out, provenance | scores.to_dict())

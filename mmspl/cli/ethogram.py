"""``mmspl ethogram``: draw the actions of all recordings over time."""

import argparse
from pathlib import Path

from mmspl.cli.annotation_options import get_annotation_options
from mmspl.cli.messages import render_flags
from mmspl.cli.scoring_options import add_results_arguments, add_study_argument


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments to ``parser``."""
    parser.add_argument(
        'source', metavar='RESULTS', nargs='+', type=Path, help='results files, or annotations'
    )
    parser.add_argument(
        '--out', required=True, type=Path, metavar='FILE', help='.svg, .pdf or .png'
    )
    add_study_argument(parser)
    add_results_arguments(parser)


def run(args: argparse.Namespace) -> None:
    """Write the figure and print its notes."""
    from mmspl.apis.ethogram import write_ethogram

    notes = write_ethogram(
        args.source,
        args.out,
        study=args.study,
        min_score=args.min_score,
        options=get_annotation_options(args),
        force=args.force,
    )
    for note in notes:
        print(render_flags(note))
    print(f'Wrote {args.out}')

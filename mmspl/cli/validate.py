"""``mmspl validate``: compare counts, durations and latencies with annotations."""

import argparse
from pathlib import Path

from mmspl.cli.annotation_options import get_annotation_options
from mmspl.cli.messages import render_flags
from mmspl.cli.scoring_options import (
    add_results_arguments,
    add_unlisted_videos_argument,
)
from mmspl.formatting import format_count, format_table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments to ``parser``."""
    parser.add_argument(
        'source',
        metavar='SOURCE',
        type=Path,
        help="a cross-validated final.pth, a results file, or a second rater's annotations",
    )
    parser.add_argument(
        'annotations', metavar='ANNOTATIONS', nargs='+', type=Path, help='points, segments or both'
    )
    parser.add_argument(
        '--out', type=Path, metavar='FILE', help='a .json file, for summarize and report'
    )
    parser.add_argument(
        '--figure', type=Path, metavar='FILE', help='scatter plots, as .svg, .pdf or .png'
    )
    parser.add_argument(
        '--reviewed', type=Path, metavar='FILE', help='compare only inside these intervals'
    )
    add_unlisted_videos_argument(parser)
    parser.add_argument(
        '--accept-overlap', action='store_true', help='include videos named like training videos'
    )
    add_results_arguments(parser)


def run(args: argparse.Namespace) -> None:
    """Print the statistics and the verdicts, and write the requested files."""
    from mmspl.apis.validate import validate
    from mmspl.scoring.agreement import tabulate_agreement

    agreement = validate(
        args.source,
        args.annotations,
        args.out,
        figure=args.figure,
        reviewed=args.reviewed,
        unlisted_videos=args.unlisted_videos,
        accept_overlap=args.accept_overlap,
        min_score=args.min_score,
        options=get_annotation_options(args),
        force=args.force,
    )
    recording_count = format_count(agreement.recording_count, 'recording')
    print(f'The {agreement.description} against the annotations, in {recording_count}:\n')
    print(format_table(tabulate_agreement(agreement)), end='\n\n')
    for note in agreement.notes:
        print(render_flags(note))
    for path in filter(None, (args.out, args.figure)):
        print(f'Wrote {path}')
